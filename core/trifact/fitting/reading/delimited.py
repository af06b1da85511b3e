"""Read text: a delimited table, or a format that its first line announces."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from trifact.fitting.reading.content import LabelledMatrix, ReadOptions, refuse_pick
from trifact.fitting.reading.grid import Line, find_grid
from trifact.fitting.reading.long_or_wide import read_table
from trifact.fitting.reading.long_signs import SAMPLED_LINES, WIDEST, ask_if_long
from trifact.fitting.reading.splitting import find_delimiter, open_text, split_lines


def read_text(path: Path, options: ReadOptions) -> LabelledMatrix:
    refuse_pick(options)
    with open_text(path, options.encoding) as file:
        head = list(islice(file, 50))
        opening = "".join(line[:100] for line in head).lstrip('" \t\n').lower()
        if opening.startswith(("%%matrixmarket", "%matrixmarket")):
            from trifact.fitting.reading.market import read_matrix_market

            return read_matrix_market(path, head, file, options)
        head += islice(file, SAMPLED_LINES)
        delimiter = find_delimiter(head)
        if path.name.lower().removesuffix(".gz").endswith((".mtx", ".mm")):
            raise ValueError("it lacks the first line of a Matrix Market file, %%MatrixMarket ...")
        lines = split_lines(chain(head, file), delimiter)
        if opening.startswith(("#1.2", "#1.3")) and head[0][4:].strip(",;\t \n") == "":
            return _read_gct(lines, options)
        if len(head) <= SAMPLED_LINES:
            return read_table(lines, options)

        # A long table is recognised by its first lines, and the others never become objects.
        first = list(islice(lines, SAMPLED_LINES))
        if options.long and first:
            rest = head[first[-1].number :]
            return _read_long_text(first, rest, file, delimiter, options)
        if all(len(line.cells) <= WIDEST for line in first[-20:]):
            ask_if_long(find_grid(first, options), options)
        return read_table(chain(first, lines), options)


def _read_long_text(
    first: list[Line], read_ahead: list[str], file: TextIO, delimiter: str, options: ReadOptions
) -> LabelledMatrix:
    from trifact.fitting.reading.blocks import block_of_lines, gathered, split_blocks, text_blocks
    from trifact.fitting.reading.long import find_layout, read_long

    grid = find_grid(first, options)
    layout = find_layout(grid, options)
    body = grid.lines[layout.header_rows :]
    # A last column may be blank so far.
    width = max(len(line.cells) for line in first if line.number >= grid.lines[-1].number)
    texts = text_blocks(file, "".join(read_ahead))
    chosen = [grid.positions[j] for j in layout.columns]
    blocks = chain(
        [block_of_lines(body, len(grid.positions), layout.columns)],
        split_blocks(texts, delimiter, first[-1].number + 1, width, chosen),
    )
    return read_long(gathered(blocks), grid, layout, options)


def _read_gct(lines: Iterator[Line], options: ReadOptions) -> LabelledMatrix:
    """A version, the sizes, and a table whose annotations follow its first column and line."""
    _, *table = (line for line in lines if any(line.cells))
    sizes = table.pop(0) if table else Line(2, [])
    counts = " ".join(sizes.filled).split()
    if len(counts) not in (2, 4) or not all(map(str.isdecimal, counts)) or not table:
        raise ValueError(f"line {sizes.number} must give the numbers of rows and columns of a GCT")
    n, m, row_notes, column_notes = [*map(int, counts), 1, 0][:4]
    del table[1 : 1 + column_notes]
    if (len(table) - 1, table[0].end - 1 - row_notes) != (n, m):
        raise ValueError(
            f"line {sizes.number} promises {n:,}×{m:,}, but it holds {len(table) - 1:,}×"
            f"{table[0].end - 1 - row_notes:,}; is it cut short?"
        )
    annotations = [str(position) for position in range(2, 2 + row_notes)]
    drop = ",".join([*annotations, *filter(None, [options.drop])])
    labels = options.label_columns or "1"
    return read_table(table, replace(options, header_rows=1, label_columns=labels, drop=drop))

"""Take columns from millions of lines, a block at a time, with no Python object a cell."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from io import StringIO
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from trifact.common.arrays import Integers
from trifact.fitting.reading.grid import Line
from trifact.fitting.reading.splitting import normalised, one_character, split_lines

_BLOCK_CHARACTERS = 1 << 20

# The number of each line in the file, and the chosen columns as trimmed text.
Block = tuple[Integers, list[pa.Array]]


@dataclass(frozen=True)
class Listing:
    """Whole columns, and the number in the file of each of their lines."""

    lines: Integers
    columns: list[pa.ChunkedArray]


def gathered(blocks: Iterable[Block]) -> Listing:
    lines, columns = zip(*blocks, strict=True)
    chunks = zip(*columns, strict=True)
    return Listing(np.concatenate(lines), [pa.chunked_array(parts) for parts in chunks])


def block_of_lines(lines: Iterable[Line], width: int, chosen: list[int]) -> Block:
    lines = [line for line in lines if not line.is_remark(width)]
    for line in lines:
        line.require_width(width)
    columns = [pa.array([line.cells[j] for line in lines], pa.string()) for j in chosen]
    return np.array([line.number for line in lines], np.int64), columns


def text_blocks(file: TextIO, read_ahead: str) -> Iterator[str]:
    """The rest of a file, cut only between lines and outside quotes."""
    while text := read_ahead + file.read(_BLOCK_CHARACTERS):
        parts, read_ahead = [text, file.readline()], ""
        open_quote = (text.count('"') + parts[1].count('"')) % 2
        # A quote that is still open this far on was an inch mark.
        while open_quote and parts[-1] and len(parts) < 1000:
            parts.append(file.readline())
            open_quote ^= parts[-1].count('"') % 2
        yield "".join(parts)


def split_blocks(
    texts: Iterable[str], delimiter: str, start: int, width: int, chosen: list[int]
) -> Iterator[Block]:
    """Arrow splits the regular blocks. Any other is split line by line, which names its fault."""
    for text in texts:
        count = text.count("\n") + (not text.endswith("\n"))
        table = _regular(normalised(text, delimiter), one_character(delimiter), width, count)
        if table is None:
            yield block_of_lines(split_lines(StringIO(text), delimiter, start), width, chosen)
        else:
            filled = np.zeros(count, bool)
            for column in table[:width]:
                if not filled.all():
                    filled |= pc.binary_length(column).to_numpy() > 0
            columns = [table[j] if filled.all() else table[j].filter(filled) for j in chosen]
            yield start + np.flatnonzero(filled), columns
        start += count


def _regular(text: str, delimiter: str, width: int, count: int) -> list[pa.Array] | None:
    """Every column, if each line is blank or has the same cells, and none needs more thought."""
    if ("#" in text or "%" in text) and re.search(r"^ *(#|% )", text, re.MULTILINE):
        return None
    if delimiter == " ":
        columns = _split(text, " ", width)
        if '"' not in text and (columns is None or any(map(_has_blanks, columns))):
            text = re.sub("  +", " ", text).replace("\n ", "\n").replace(" \n", "\n").strip(" ")
            columns = _split(text, " ", width)
        elif columns and any(map(_has_blanks, columns)):
            return None
    elif '"' in text and f'{delimiter} "' in text:  # Arrow sees a quote only at a cell's start
        return None
    else:
        cells = max(width, text.partition("\n")[0].count(delimiter) + 1)
        columns = _split(text, delimiter, width) or _split(text, delimiter, cells)
        if columns and " " in text:
            columns = [pc.utf8_trim_whitespace(column) for column in columns]
    if columns is None or len(columns[0]) != count:
        return None
    overflows = any(pc.max(pc.binary_length(column)).as_py() for column in columns[width:])
    return None if overflows else columns


def _has_blanks(column: pa.Array) -> bool:
    return pc.min(pc.binary_length(column)).as_py() == 0


def _split(text: str, delimiter: str, cells: int) -> list[pa.Array] | None:
    names = [str(j) for j in range(cells)]
    try:
        table = csv.read_csv(
            pa.py_buffer(text.encode()),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 30),
            csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    return [column.combine_chunks() for column in table.columns]

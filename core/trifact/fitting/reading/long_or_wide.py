"""Read lines of cells as a long table or a wide one."""

from collections.abc import Iterable

from trifact.fitting.reading.content import LabelledMatrix, ReadOptions
from trifact.fitting.reading.grid import Line, find_grid
from trifact.fitting.reading.long_signs import ask_if_long
from trifact.fitting.reading.wide import read_wide


def read_table(lines: Iterable[Line], options: ReadOptions) -> LabelledMatrix:
    grid = find_grid(lines, options)
    if not options.long:
        ask_if_long(grid, options)
        return read_wide(grid, options)

    # Imported here, because Arrow takes longer to load than most wide tables to read.
    from trifact.fitting.reading.blocks import block_of_lines, gathered
    from trifact.fitting.reading.long import find_layout, read_long

    layout = find_layout(grid, options)
    body = block_of_lines(grid.lines[layout.header_rows :], len(grid.positions), layout.columns)
    return read_long(gathered([body]), grid, layout, options)

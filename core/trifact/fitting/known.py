"""A matrix of which only some entries are known."""

from dataclasses import dataclass

from trifact.common.arrays import Floats, Integers


@dataclass(frozen=True)
class KnownEntries:
    """`values[i]` stands at (`rows[i]`, `columns[i]`), each pair once. The rest is unknown."""

    rows: Integers
    columns: Integers
    values: Floats
    shape: tuple[int, int]

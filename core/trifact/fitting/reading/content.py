"""What a reader is told, and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass

from trifact.common.errors import unknown
from trifact.solver.linear import Matrix


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Answers for an ambiguous file. None leaves the question to the file.

    Each is the option of `trifact fit` with the same name. `long`, `label_columns` and `drop` list
    columns between commas, by their headings or by their positions from 1.
    """

    pick: str | None = None
    long: str | None = None
    absent: str | None = None
    repeats: str | None = None
    wide: bool = False
    header: bool | None = None
    header_rows: int | None = None
    row_labels: bool | None = None
    label_columns: str | None = None
    drop: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"


@dataclass(frozen=True)
class LabelledMatrix:
    """A matrix, its labels if it has any, and remarks on what was taken from the file."""

    values: Matrix
    rows: Sequence[str] | None = None
    columns: Sequence[str] | None = None
    notes: tuple[str, ...] = ()


def pick_one(shapes: dict[str, tuple[int, ...]], pick: str | None) -> str:
    """The name of the matrix to read, out of those that a file holds."""
    if not shapes:
        raise ValueError("it holds no matrix of numbers")
    if pick in shapes:
        return pick
    if pick is None and len(shapes) == 1:
        return next(iter(shapes))
    listed = ", ".join(f"{name!r} ({rows}×{columns})" for name, (rows, columns) in shapes.items())
    if pick is None:
        raise ValueError(f"it holds {len(shapes)} matrices; choose one with --pick: {listed}")
    raise ValueError(f"--pick: {unknown('matrix', pick, shapes)}. It holds {listed}")

"""What a reader is told, and what it returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from trifact.common.errors import unknown
from trifact.solving.linear import Matrix

_CHOICES = {
    "decimal": (".", ","),
    "absent": ("zero", "unknown"),
    "repeats": ("mean", "sum", "last"),
}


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

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise ValueError(f"--{name} must be {' or '.join(choices)} and not {value!r}")
        if self.long is not None and self.long.count(",") not in (1, 2):
            raise ValueError(f"--long takes ROW,COLUMN or ROW,COLUMN,VALUE, not {self.long!r}")
        if self.long and (self.wide or self.label_columns):
            raise ValueError("--long cannot go with --wide or --label-columns")
        if None not in (self.header, self.header_rows) and self.header != bool(self.header_rows):
            raise ValueError("--header-rows contradicts --header or --no-header")
        if self.label_columns and self.row_labels is False:
            raise ValueError("--label-columns contradicts --no-row-labels")

    @property
    def has_header(self) -> bool | None:
        return self.header if self.header_rows is None else self.header_rows > 0


@dataclass(frozen=True)
class LabelledMatrix:
    """A matrix, its labels if it has any, and remarks on what was taken from the file.

    `values` is an array with NaN for an unknown entry, a sparse array, or `KnownEntries`.
    """

    values: Matrix
    rows: Sequence[str] | None = None
    columns: Sequence[str] | None = None
    notes: tuple[str, ...] = ()


def pick_one(shapes: Mapping[str, tuple[int, ...]], pick: str | None) -> str:
    """The name of the matrix to read, out of those that a file holds."""
    if not shapes:
        raise ValueError("it holds no matrix of numbers")
    listed = ", ".join(f"{name!r} ({'×'.join(map(str, shape))})" for name, shape in shapes.items())
    if pick is None and len(shapes) > 1:
        raise ValueError(f"it holds {len(shapes)} arrays; choose one with --pick: {listed}")
    if pick is not None and pick not in shapes:
        raise ValueError(f"--pick: {unknown('matrix', pick, shapes)}. It holds {listed}")
    name = next(iter(shapes)) if pick is None else pick
    if len(shapes[name]) > 2:
        raise ValueError(
            f"{name!r} has {len(shapes[name])} dimensions; save one slice of it as a matrix, and "
            f"name that with --pick. It holds {listed}"
        )
    return name


def refuse_pick(options: ReadOptions) -> None:
    if options.pick is not None:
        raise ValueError("it holds one matrix, so --pick has nothing to choose")


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"

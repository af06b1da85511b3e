"""The files that a fit writes."""

from __future__ import annotations

import csv
import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import ZipFile, is_zipfile

import numpy as np

from trifact.common.arrays import Floats
from trifact.common.spreadsheet import spreadsheet_text
from trifact_service.cli.fit.source import Source

if TYPE_CHECKING:
    from trifact.fitting.factors import Factors
    from trifact.fitting.reading import LabelledMatrix

# How each CSV file begins, by which an earlier fit's files are told from a user's own.
_FACTOR_FILES = {"A.csv": "row,a1", "S.csv": "component,b1", "B.csv": "column,b1"}
_OFFSETS = "offsets.csv"
_HEADINGS = _FACTOR_FILES | {_OFFSETS: "side,label,offset"}


def labels_of(matrix: LabelledMatrix) -> tuple[Sequence[str], Sequence[str]]:
    """The file's labels, or else positions counted from 1."""
    n, m = matrix.values.shape
    return matrix.rows or _numbered("", n), matrix.columns or _numbered("", m)


def _numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{i}" for i in range(1, count + 1)]


@dataclass(frozen=True)
class Outputs:
    source: Source
    factors: Path
    plot: Path | None
    spec: Path | None

    @property
    def _factor_files(self) -> list[Path]:
        archive = self.factors.suffix == ".npz"
        return [self.factors] if archive else [self.factors / name for name in _FACTOR_FILES]

    @property
    def files(self) -> list[Path]:
        return [*self._factor_files, *filter(None, (self.plot, self.spec))]

    def written(self, factors: Factors) -> list[Path]:
        apart = factors.offsets and self.factors.is_dir()
        return [*self.files, self.factors / _OFFSETS] if apart else self.files

    def check(self) -> None:
        """Refuse, before the fit, what could not be written or would destroy a user's file."""
        if self.factors.suffix.lower() in (".csv", ".tsv", ".txt", ".xlsx", ".npy", ".mat"):
            raise ValueError(f"--output takes a folder or an .npz file, not {self.factors}")
        if self.plot and self.plot.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise ValueError(f"--plot takes a .png, .svg or .pdf file, not {self.plot}")
        if self.spec and self.spec.suffix.lower() not in (".yaml", ".yml", ".json"):
            raise ValueError(f"--spec takes a .yaml or .json file, not {self.spec}")
        for path in self.files:
            if path.exists() and self.source.file.exists() and path.samefile(self.source.file):
                raise ValueError(f"{path} is the input; write the results somewhere else")
            if blocked := next((parent for parent in path.parents if parent.is_file()), None):
                raise ValueError(f"{path} cannot be written, because {blocked} is a file")
        for path in self._factor_files:
            _require_replaceable(path)

    def check_offsets(self) -> None:
        """Refuse, before a fit that may have offsets, to put them in place of a user's file."""
        _require_replaceable(self.factors / _OFFSETS)

    def write_fit(self, matrix: LabelledMatrix, factors: Factors) -> None:
        for path in self.files:
            path.parent.mkdir(parents=True, exist_ok=True)
        _write_factors(self._factor_files, matrix, factors)
        if self.factors.is_dir():
            _write_offsets(self.factors / _OFFSETS, matrix, factors)
            self.source.sign(self.factors)
        if self.plot:
            from trifact_service.cli.fit.picture import save_picture

            save_picture(matrix, factors, self.plot)

    def write_spec(self, matrix: LabelledMatrix, factors: Factors) -> None:
        if self.spec:
            try:
                _write_spec(self.spec, self.source.file, matrix, factors)
            except ValueError as error:
                reason = f"the factors are in {self.factors}, but no recovery spec matches them"
                raise ValueError(f"{reason}: {error}") from error


def read_fit(path: Path) -> tuple[Factors, list[str], list[str]]:
    """The factors that a fit wrote, and its row and column labels as CSV files have them."""
    from trifact.fitting.factors import Factors, Offsets

    files = [path] if path.suffix == ".npz" else [path / name for name in _FACTOR_FILES]
    if not all(file.exists() and _from_a_fit(file) for file in files):
        raise ValueError(f"{path} is not a folder or an .npz file that `trifact fit` wrote")
    offsets = None
    if path.is_dir():
        (rows, A), (_, S), (columns, B) = map(_read_csv, files)
        if (path / _OFFSETS).exists() and _from_a_fit(path / _OFFSETS):
            mean, *rest = np.split(_read_csv(path / _OFFSETS, 2)[1][:, 0], [1, 1 + len(A)])
            offsets = Offsets(mean[0], *rest)
    else:
        with np.load(path) as archive:
            A, S, B = (archive[name] for name in "ASB")
            labels = archive["row_labels"].tolist(), archive["column_labels"].tolist()
            rows, columns = (list(map(spreadsheet_text, side)) for side in labels)
            if "mean" in archive:
                offsets = Offsets(
                    archive["mean"], archive["row_offsets"], archive["column_offsets"]
                )
    offsets_fit = not offsets or (len(offsets.rows), len(offsets.columns)) == (len(A), len(B))
    if S.shape != (A.shape[1], B.shape[1]) or not offsets_fit:
        raise ValueError(f"the files of {path} are not all from one fit")
    return Factors(A, S, B, S.shape, np.nan, None, (0, 0), offsets=offsets), rows, columns


def _read_csv(path: Path, label_columns: int = 1) -> tuple[list[str], Floats]:
    with path.open(newline="", encoding="utf-8") as file:
        labels, values = [], []
        for line in islice(csv.reader(file), 1, None):
            labels.append(line[0])
            values.append(np.array(line[label_columns:], dtype=float))
    return labels, np.array(values, ndmin=2)


def _require_replaceable(path: Path) -> None:
    if path.exists() and not _from_a_fit(path):
        raise ValueError(f"{path} exists and is not from a fit; choose another --output")


def _from_a_fit(path: Path) -> bool:
    if is_zipfile(path):
        with ZipFile(path) as archive:
            return {"S.npy", "relative_error.npy"} <= set(archive.namelist())
    with path.open("rb") as file:
        return path.name in _HEADINGS and file.read(20).startswith(_HEADINGS[path.name].encode())


def _write_factors(paths: list[Path], matrix: LabelledMatrix, factors: Factors) -> None:
    rows, columns = labels_of(matrix)
    A, S, B = factors.A, factors.S, factors.B
    if len(paths) == 1:
        arrays: dict[str, Any] = {"A": A, "S": S, "B": B, "relative_error": factors.relative_error}
        if o := factors.offsets:
            arrays |= {"mean": o.mean, "row_offsets": o.rows, "column_offsets": o.columns}
        np.savez_compressed(paths[0], row_labels=rows, column_labels=columns, **arrays)
        return
    a, b = _numbered("a", len(S)), _numbered("b", len(S))
    _write_csv(paths[0], ["row", *a], rows, A)
    _write_csv(paths[1], ["component", *b], a, S)
    _write_csv(paths[2], ["column", *b], columns, B)


def _write_offsets(path: Path, matrix: LabelledMatrix, factors: Factors) -> None:
    if not (offsets := factors.offsets):
        # Those of an earlier fit would be added to this one's predictions.
        if path.exists() and _from_a_fit(path):
            path.unlink()
        return
    sides = zip(("row", "column"), labels_of(matrix), (offsets.rows, offsets.columns), strict=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerows([_HEADINGS[_OFFSETS].split(","), ["mean", "", offsets.mean]])
        for side, labels, values in sides:
            for label, value in zip(labels, values.tolist(), strict=True):
                writer.writerow([side, spreadsheet_text(label), value or 0])


def _write_csv(path: Path, header: list[str], labels: Sequence[str], values: Floats) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        for label, row in zip(labels, values, strict=True):
            writer.writerow([spreadsheet_text(label), *(value or 0 for value in row.tolist())])


def _write_spec(path: Path, source: Path, matrix: LabelledMatrix, factors: Factors) -> None:
    from ruamel.yaml import YAML

    from trifact.fitting.matching_spec import recovery_spec
    from trifact.kinds.built_in import BUILT_IN
    from trifact.study.plan import plan_experiment

    name = f"Recovery at the sizes of {source.name[:100]}"
    document = recovery_spec(matrix.values, factors, name)
    plan_experiment(document, BUILT_IN)
    if path.suffix.lower() == ".json":
        path.write_text(json.dumps(document, indent=2) + "\n", encoding="utf-8")
    else:
        YAML().dump(document, path)

"""The files that a fit writes."""

from __future__ import annotations

import csv
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import ZipFile, is_zipfile

import numpy as np

from trifact.common.arrays import Floats
from trifact.common.spreadsheet import spreadsheet_text
from trifact_service.cli.fit.source import Source

if TYPE_CHECKING:
    from trifact.fitting.factors import Factors
    from trifact.fitting.reading import LabelledMatrix

# How each CSV file begins, by which an earlier fit's files are told from a user's own.
_HEADINGS = {"A.csv": "row,a1", "S.csv": "component,b1", "B.csv": "column,b1"}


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
        return [self.factors] if archive else [self.factors / name for name in _HEADINGS]

    @property
    def files(self) -> list[Path]:
        return [*self._factor_files, *filter(None, (self.plot, self.spec))]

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
            if path.exists() and not _from_a_fit(path):
                raise ValueError(f"{path} exists and is not from a fit; choose another --output")

    def write_fit(self, matrix: LabelledMatrix, factors: Factors) -> None:
        for path in self.files:
            path.parent.mkdir(parents=True, exist_ok=True)
        _write_factors(self._factor_files, matrix, factors)
        if self.factors.is_dir():
            self.source.sign(self.factors)
        if self.plot:
            from trifact_service.cli.fit.picture import save_picture

            save_picture(matrix, factors, self.plot)

    def write_spec(self, factors: Factors) -> None:
        if self.spec:
            try:
                _write_spec(self.spec, self.source.file, factors)
            except ValueError as error:
                reason = f"the factors are in {self.factors}, but no recovery spec matches them"
                raise ValueError(f"{reason}: {error}") from error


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
        error = factors.relative_error
        np.savez_compressed(
            paths[0], A=A, S=S, B=B, row_labels=rows, column_labels=columns, relative_error=error
        )
        return
    a, b = _numbered("a", len(S)), _numbered("b", len(S))
    _write_csv(paths[0], ["row", *a], rows, A)
    _write_csv(paths[1], ["component", *b], a, S)
    _write_csv(paths[2], ["column", *b], columns, B)


def _write_csv(path: Path, header: list[str], labels: Sequence[str], values: Floats) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        for label, row in zip(labels, values, strict=True):
            writer.writerow([spreadsheet_text(label), *(value or 0 for value in row.tolist())])


def _write_spec(path: Path, source: Path, factors: Factors) -> None:
    from ruamel.yaml import YAML

    from trifact.fitting.trust import recovery_spec
    from trifact.kinds.built_in import BUILT_IN
    from trifact.study.plan import plan_experiment

    document = recovery_spec(factors, f"Recovery at the sizes of {source.name[:100]}")
    plan_experiment(document, BUILT_IN)
    if path.suffix.lower() == ".json":
        path.write_text(json.dumps(document, indent=2) + "\n", encoding="utf-8")
    else:
        YAML().dump(document, path)

"""Read the formats that hold arrays: Matrix Market, NumPy and MATLAB. Nothing is unpickled."""

import gzip
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import io, sparse

from trifact.fitting.inputs import MAX_SIDE
from trifact.fitting.reading.content import LabelledMatrix, ReadOptions, pick_one


def read_matrix_market(path: Path, options: ReadOptions) -> LabelledMatrix:
    """With the labels that 10x Genomics keeps in files beside `matrix.mtx`."""
    n, m, stored, *_ = io.mminfo(path)
    # The reader allocates what the header claims. An entry takes two bytes, or packs 1000 to 1.
    most = path.stat().st_size * (1000 if path.suffix == ".gz" else 2)
    if max(n, m) > MAX_SIDE or stored > most:
        raise ValueError(
            f"its header claims {n:,}×{m:,} with {stored:,} entries, which is more than the file "
            f"holds or past the limit of {MAX_SIDE:,} rows or columns"
        )
    values = io.mmread(path, spmatrix=False)
    if not path.name.startswith("matrix.mtx"):
        return LabelledMatrix(values)
    rows = _side_labels(path.parent, ("features", "genes"), n, options)
    return LabelledMatrix(values, rows, _side_labels(path.parent, ("barcodes",), m, options))


def _side_labels(
    folder: Path, stems: tuple[str, ...], count: int, options: ReadOptions
) -> list[str] | None:
    for path in (folder / f"{stem}.tsv{packed}" for stem in stems for packed in ("", ".gz")):
        if path.is_file():
            opener: Any = gzip.open if path.suffix == ".gz" else open
            with opener(path, "rt", encoding=options.encoding) as file:
                # An identifier comes first, and then the name if there is one.
                labels = [line.strip().split("\t")[:2][-1] for line in file if line.strip()]
            if len(labels) != count:
                raise ValueError(f"{path.name} beside it has {len(labels)} labels, not {count}")
            return labels
    return None


def read_numpy(path: Path, options: ReadOptions) -> LabelledMatrix:
    with path.open("rb") as file:
        if not file.read(6).startswith((np.lib.format.MAGIC_PREFIX, b"PK")):
            raise ValueError("it is not a NumPy file (pickles are never loaded)")
    loaded = np.load(path, allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return LabelledMatrix(loaded)
    with loaded:
        if {"format", "shape", "data"} <= set(loaded):
            return LabelledMatrix(_checked(sparse.load_npz(path)))
        return _choose(dict(_plain_arrays(loaded)), options.pick)


def _plain_arrays(archive: Any) -> Iterator[tuple[str, Any]]:
    for name in archive:
        try:
            yield name, archive[name]
        except ValueError as error:
            # Labels saved from pandas are pickled objects. The matrix beside them is still good.
            if "allow_pickle" not in str(error):
                raise


def read_matlab(path: Path, options: ReadOptions) -> LabelledMatrix:
    try:
        variables = io.loadmat(path, simplify_cells=True, spmatrix=False)
    except NotImplementedError:
        raise ValueError("MATLAB's v7.3 format is not read; save it with -v7") from None
    return _choose(dict(_fields("", variables)), options.pick)


def _fields(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Everything within structs and cell arrays, under the name that MATLAB would use."""
    if isinstance(value, dict):
        for field, inner in value.items():
            yield from _fields(f"{name}.{field}" if name else field, inner)
    elif isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
        yield name, value
        for index, inner in enumerate(value if isinstance(value, list) else value.ravel("F"), 1):
            if not isinstance(inner, str):
                yield from _fields(f"{name}{{{index}}}", inner)
    else:
        yield name, value


def _choose(variables: dict[str, Any], pick: str | None) -> LabelledMatrix:
    shapes = {
        name: value.shape
        for name, value in variables.items()
        if getattr(value, "ndim", 0) == 2 and value.dtype.kind in "biufc" and min(value.shape) > 1
    }
    name = pick_one(shapes, pick)
    notes, labels = [f"variable {name!r}"], []
    lists = {key: value for key, value in variables.items() if _is_strings(value)}
    for axis, kind in enumerate(("row", "col")):
        # A list of names labels the side whose length it alone has.
        fitting = [key for key, value in lists.items() if len(value) == shapes[name][axis]]
        if len(fitting) > 1:
            fitting = [key for key in fitting if kind in key.lower()]
        labels.append([text.strip() for text in lists[fitting[0]]] if len(fitting) == 1 else None)
        notes += [f"labels from {key!r}" for key in fitting if len(fitting) == 1]
    return LabelledMatrix(_checked(variables[name]), labels[0], labels[1], tuple(notes))


def _is_strings(value: Any) -> bool:
    vector = isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "OU"
    return vector and all(isinstance(item, str) for item in value)


def _checked(values: Any) -> Any:
    """SciPy trusts the indices of a compressed matrix, so a damaged one would crash it."""
    if hasattr(values, "check_format"):
        values.check_format(full_check=True)
    return values

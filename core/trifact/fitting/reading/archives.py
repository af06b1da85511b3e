"""Read the formats that hold arrays: NumPy, MATLAB and AnnData. Nothing is unpickled."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import io, sparse

from trifact.fitting.reading.content import LabelledMatrix, ReadOptions, pick_one, refuse_pick


def read_anndata(path: Path, options: ReadOptions) -> LabelledMatrix:
    """`X`, or the layer that is picked, with observations as rows."""
    with warnings.catch_warnings(action="ignore"):  # it remarks on repeated names and old files
        from anndata import read_h5ad

        data = read_h5ad(path)
    held = {"X": (data.X, data.var_names)} if data.X is not None else {}
    held |= {name: (layer, data.var_names) for name, layer in data.layers.items() if name}
    if data.raw is not None:
        held["raw.X"] = data.raw.X, data.raw.var_names
    shapes = {name: values.shape for name, (values, _) in held.items()}
    name = pick_one(shapes, options.pick or ("X" if "X" in held else None))
    others = ", ".join(repr(other) for other in held if other != name)
    notes = (f"matrix {name!r}; --pick reads {others}",) if others else ()
    values, columns = held[name]
    return LabelledMatrix(_checked(values), list(data.obs_names), list(columns), notes)


def read_numpy(path: Path, options: ReadOptions) -> LabelledMatrix:
    with path.open("rb") as file:
        if not file.read(6).startswith((np.lib.format.MAGIC_PREFIX, b"PK")):
            raise ValueError("it is not a NumPy file (pickles are never loaded)")
    loaded = np.load(path, allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        refuse_pick(options)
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
    arrays = {
        name: np.squeeze(value) if value.ndim > 2 else value
        for name, value in variables.items()
        if sum(side > 1 for side in getattr(value, "shape", ())) > 1 and value.dtype.kind in "biufc"
    }
    arrays |= dict(_masked(arrays))
    shapes = {name: value.shape for name, value in arrays.items()}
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
    return LabelledMatrix(_checked(arrays[name]), labels[0], labels[1], tuple(notes))


def _masked(arrays: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each array under a mask that is saved beside it. True may mean hidden or known."""
    dense = {name: value for name, value in arrays.items() if isinstance(value, np.ndarray)}
    for key in (key for key in dense if "mask" in key.lower()):
        mask = dense[key] != 0
        for name, value in dense.items():
            if name != key and value.shape == mask.shape:
                yield f"{name}[{key}]", np.ma.array(value, mask=~mask)
                yield f"{name}[~{key}]", np.ma.array(value, mask=mask)


def _is_strings(value: Any) -> bool:
    vector = isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "OU"
    return vector and all(isinstance(item, str) for item in value)


def _checked(values: Any) -> Any:
    """SciPy trusts the indices of a compressed matrix, so a damaged one would crash it."""
    if hasattr(values, "check_format"):
        values.check_format(full_check=True)
    return values

"""Read a relation matrix from a file, as people really save them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse

from trifact.fitting.inputs import float_matrix, require_finite
from trifact.fitting.known import KnownEntries
from trifact.fitting.reading.archives import read_anndata, read_matlab, read_numpy
from trifact.fitting.reading.content import LabelledMatrix, ReadOptions
from trifact.fitting.reading.delimited import read_text
from trifact.fitting.reading.grid import Grid, Line, cell_text
from trifact.fitting.reading.long_signs import ask_if_long, sampled
from trifact.fitting.reading.workbook import read_workbook

__all__ = ["LabelledMatrix", "ReadOptions", "read_matrix"]


def _read_parquet(path: Path, options: ReadOptions) -> LabelledMatrix:
    from trifact.fitting.reading.frames import read_parquet  # pandas is slow to load

    return read_parquet(path, options)


_TABLES = {".xlsx": read_workbook, ".xlsm": read_workbook, ".parquet": _read_parquet}
_ARRAYS = {".npy": read_numpy, ".npz": read_numpy, ".mat": read_matlab, ".h5ad": read_anndata}
_NOT_READ = (".xls", ".ods", ".pkl", ".pickle", ".h5", ".rds", ".zip", ".bz2", ".xz", ".tar")


def read_matrix(path: Path, options: ReadOptions | None = None) -> LabelledMatrix:
    """The matrix in a file, in double precision, with its labels.

    Args:
        path: The file, whose ending names its format. Any other ending means text.
        options: Answers for a file that could be read in two ways.

    Raises:
        ValueError: With the cause, and the option that settles it if there is one.

    Example:
        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as folder:
        ...     path = Path(folder, "likes.csv")
        ...     _ = path.write_text("user,item\\nann,tea\\nbob,tea\\nbob,jam\\n")
        ...     matrix = read_matrix(path, ReadOptions(long="user,item"))
        >>> matrix.rows, matrix.columns, matrix.values.toarray().tolist()
        (['ann', 'bob'], ['tea', 'jam'], [[1.0, 0.0], [1.0, 1.0]])
    """
    options = options or ReadOptions()
    if path.is_dir():
        if not (inside := sorted(path.glob("*matrix.mtx*"))):
            raise ValueError(f"{path} holds no matrix.mtx; name a file, or join a table's parts")
        if len({file.name.removesuffix(".gz") for file in inside}) > 1:
            raise ValueError(f"{path}: name one of {', '.join(file.name for file in inside)}")
        path = inside[0]
    if not path.is_fifo():
        path.open("rb").close()
    ending = path.suffix.lower()
    unpacked = Path(path.stem).suffix.lower() if ending == ".gz" else None
    try:
        if ending in _NOT_READ or unpacked in (*_NOT_READ, *_TABLES, *_ARRAYS):
            formats = ", ".join([".mtx", ".gct", *_TABLES, *_ARRAYS])
            raise ValueError(f"this format is not read; use text, which may be .gz, or {formats}")
        if ending in _ARRAYS:
            matrix = _array_under_options(_ARRAYS[ending](path, options), options)
        else:
            matrix = _TABLES.get(ending, read_text)(path, options)
        values = float_matrix(matrix.values)
        require_finite(values, matrix.rows, matrix.columns)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    except MemoryError:
        raise ValueError(f"{path}: its matrix does not fit in memory") from None
    except Exception as error:
        if ending not in (".gz", *_TABLES, *_ARRAYS):
            raise
        # Each library has its own errors for a damaged file, and they share no narrower base.
        raise ValueError(f"{path}: it is damaged, or not a {path.suffix} file ({error})") from error
    return replace(matrix, values=values)


def _array_under_options(matrix: LabelledMatrix, options: ReadOptions) -> LabelledMatrix:
    """An array has no label columns, but a narrow one may still list entries."""
    if options.label_columns or options.drop or (options.long and sparse.issparse(matrix.values)):
        raise ValueError("it is no table, so it has no columns to name")
    values = float_matrix(matrix.values)
    if sparse.issparse(values):
        if options.absent == "unknown":
            stored = values.tocoo()
            known = ~np.isnan(stored.data)
            rows, columns = (index[known].astype(np.int64) for index in stored.coords)
            values = KnownEntries(rows, columns, stored.data[known], stored.shape)
    elif options.long:
        from trifact.fitting.reading.frames import read_long_array

        listed = read_long_array(values, options)
        return replace(listed, notes=(*matrix.notes, *listed.notes))
    elif len(values) > 4 and values.shape[1] in (3, 4) and not (matrix.rows or matrix.columns):
        rows = enumerate(values[sampled(len(values))].tolist())
        lines = [Line(i, list(map(cell_text, row))) for i, row in rows]
        ask_if_long(Grid(lines, list(range(values.shape[1]))), options)
    return replace(matrix, values=values)

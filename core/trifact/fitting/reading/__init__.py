"""Read a relation matrix from a file, as people really save them."""

from dataclasses import replace
from pathlib import Path

from trifact.fitting.inputs import float_matrix, require_finite
from trifact.fitting.reading.arrays import read_matlab, read_matrix_market, read_numpy
from trifact.fitting.reading.content import LabelledMatrix, ReadOptions
from trifact.fitting.reading.delimited import read_text
from trifact.fitting.reading.workbook import read_workbook

__all__ = ["LabelledMatrix", "ReadOptions", "read_matrix"]

_READERS = {
    ".xlsx": read_workbook,
    ".xlsm": read_workbook,
    ".mtx": read_matrix_market,
    ".mtx.gz": read_matrix_market,
    ".mm": read_matrix_market,
    ".npy": read_numpy,
    ".npz": read_numpy,
    ".mat": read_matlab,
}
_NOT_READ = (".xls", ".ods", ".pkl", ".pickle", ".h5", ".h5ad", ".parquet", ".rds", ".gz", ".zip")


def read_matrix(path: Path, options: ReadOptions | None = None) -> LabelledMatrix:
    """The matrix in a file, as finite doubles. Any other ending than those above means text."""
    options = options or ReadOptions()
    if path.is_dir():
        path = next((p for p in sorted(path.glob("matrix.mtx*"))), path)
    path.open("rb").close()
    name = path.name.lower()
    reader = next((read for end, read in _READERS.items() if name.endswith(end)), read_text)
    try:
        if reader is read_text and name.endswith(_NOT_READ):
            raise ValueError(f"this format is not read; use text or {', '.join(_READERS)}")
        if options.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal must be . or , and not {options.decimal!r}")
        if options.pick is not None and reader in (read_text, read_matrix_market):
            raise ValueError("it holds one matrix, so --pick has nothing to choose")
        matrix = reader(path, options)
        values = float_matrix(matrix.values)
        require_finite(values, matrix.rows, matrix.columns)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    except MemoryError:
        raise ValueError(f"{path}: its matrix does not fit in memory") from None
    except Exception as error:
        if reader is read_text:
            raise
        # Each library has its own errors for a damaged file, and they share no narrower base.
        raise ValueError(f"{path}: it is damaged, or not a {path.suffix} file ({error})") from error
    return replace(matrix, values=values)

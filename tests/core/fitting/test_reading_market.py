import gzip
from contextlib import suppress

import numpy as np
import pytest
from scipy import io, sparse

from trifact.fitting.reading import ReadOptions, read_matrix

BANNER = "%%MatrixMarket matrix coordinate real general\n"
SYMMETRIC = BANNER.replace("general", "symmetric")
CLEAN = BANNER + "2 3 3\n1 1 0.9\n2 1 1.5e+02\n2 3 -4\n"


@pytest.fixture
def read(tmp_path):
    def read_text(text, name="R.mtx", **options):
        (tmp_path / name).write_bytes(text.encode())
        values = read_matrix(tmp_path / name, ReadOptions(**options)).values
        return values.toarray().tolist()

    return read_text


SAME = {
    "an integer banner": CLEAN.replace("real", "integer"),
    "a Fortran exponent": CLEAN.replace("e+02", "D+02"),
    "lower case": CLEAN.lower(),
    "a space and no line end": CLEAN[:-1] + " ",
    "aligned": CLEAN.replace("\n1 1 ", "\n  1   1  "),
    "saved by a spreadsheet": "\ufeff" + CLEAN.replace(" ", "\t").replace("\n", "\t\t\r\n"),
    "comments and blank lines": CLEAN.replace("\n", "\n% made\n\n"),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
@pytest.mark.parametrize("name", ["R.mtx", "R.txt"])
def test_values_are_read_as_written(read, text, name):
    assert read(text, name) == [[0.9, 0, 0], [150, 0, -4]]


@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric"])
@pytest.mark.parametrize("form", [np.array, sparse.coo_array])
def test_what_scipy_writes_is_read_back(tmp_path, symmetry, form):
    R = np.random.default_rng(0).normal(size=(4, 4))
    R = {"general": R[:3], "symmetric": R + R.T, "skew-symmetric": R - R.T}[symmetry]
    io.mmwrite(tmp_path / "R.mtx", form(R), symmetry=symmetry)
    values = read_matrix(tmp_path / "R.mtx").values
    np.testing.assert_array_equal(sparse.coo_array(values).toarray(), R)


def test_no_value_is_doubled_unless_that_is_asked_for(read):
    assert read(SYMMETRIC + "2 2 3\n1 1 1\n2 1 5\n1 2 5\n") == [[1, 5], [5, 0]]
    twice = BANNER + "1 2 2\n1 1 5\n1 1 5\n"
    with pytest.raises(ValueError, match="--repeats"):
        read(twice)
    assert read(twice, repeats="sum") == [[10, 0]]


REFUSED = {
    CLEAN.replace("-4\n", "1.25e"): "line 5: '1.25e' is not a number; is it cut short",
    CLEAN.replace("0.9", "0,9"): "line 3: '0,9' is not",
    CLEAN.replace("0.9", "0.9 7"): "line 3 has 4 cells",
    CLEAN.replace("1 1 0.9", "1  1"): "line 3 has 2 cells",
    CLEAN.replace("1 1 0.9", "0 1 0.9"): "line 3: 0 is not an index from 1 to 2",
    CLEAN.replace("1 1 0.9", "1 1.5 0.9"): "line 3: 1.5 is not an index",
    CLEAN + "1 2 1\n": "claims 3 entries",
    CLEAN.replace("real", "complex"): "no matrix of real numbers",
    CLEAN.removeprefix(BANNER): "lacks the first line",
    SYMMETRIC + "2 2 2\n2 1 5\n1 2 6\n": "line 4 contradicts line 3",
}


@pytest.mark.parametrize(("text", "message"), REFUSED.items(), ids=REFUSED.values())
def test_a_faulty_file_is_refused_with_its_line(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_a_file_that_ends_before_its_last_value_is_refused(read):
    accepted = []
    for end in range(len(CLEAN)):
        with suppress(ValueError):
            read(CLEAN[:end])
            accepted.append(end)
    assert accepted == [len(CLEAN) - 1]


def test_labels_come_from_packed_files_with_the_same_prefix(tmp_path):
    files = {"matrix.mtx": CLEAN, "features.tsv": "1\tx\n2\ty\n", "barcodes.tsv": "a\nb\nc\n"}
    for name, text in files.items():
        (tmp_path / f"GSM7_{name}.gz").write_bytes(gzip.compress(text.encode()))
    matrix = read_matrix(tmp_path / "GSM7_matrix.mtx.gz")
    assert (matrix.rows, matrix.columns) == (["x", "y"], ["a", "b", "c"])

import pickle

import numpy as np
import pytest
from scipy import io, sparse

from trifact.fitting.reading import ReadOptions, read_matrix

R = np.array([[200, 0, 3], [0, 255, 0], [1, 0, 0], [0, 7, 7]], dtype=np.uint8)

WRITERS = {
    "dense.npy": lambda path: np.save(path, R),
    "dense.npz": lambda path: np.savez(path, R=R, sizes=np.arange(3)),
    "sparse.npz": lambda path: sparse.save_npz(path, sparse.csc_matrix(R)),
    "dense.mtx": lambda path: io.mmwrite(path, R.astype(int)),
    "sparse.mtx": lambda path: io.mmwrite(path, sparse.coo_array(R.astype(int))),
    "dense.mat": lambda path: io.savemat(path, {"R": R, "year": 2024}),
    "sparse.mat": lambda path: io.savemat(path, {"R": sparse.csc_array(R.astype(float))}),
    "struct.mat": lambda path: io.savemat(path, {"study": {"inner": {"R": R}}}),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_matrix_and_keeps_it_sparse(tmp_path, name):
    WRITERS[name](tmp_path / name)
    values = read_matrix(tmp_path / name).values
    assert values.dtype == np.float64
    assert sparse.issparse(values) == name.startswith("sparse")
    np.testing.assert_array_equal(sparse.coo_array(values).toarray(), R)


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_cut_short_is_refused_by_name(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ValueError, match=name):
        read_matrix(path)


def test_a_symmetric_pattern_is_filled_in(tmp_path):
    path = tmp_path / "graph.mtx"
    path.write_text("%%MatrixMarket matrix coordinate pattern symmetric\n3 3 2\n2 1\n3 2\n")
    assert read_matrix(path).values.toarray().tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]


def test_a_header_that_claims_too_much_is_refused_before_reading(tmp_path):
    path = tmp_path / "huge.mtx"
    path.write_text("%%MatrixMarket matrix coordinate real general\n9 9 4000000000\n1 1 1\n")
    with pytest.raises(ValueError, match="more than the file holds"):
        read_matrix(path)


def test_labels_come_from_the_files_beside_a_10x_matrix(tmp_path):
    WRITERS["sparse.mtx"](tmp_path / "matrix.mtx")
    (tmp_path / "genes.tsv").write_text("".join(f"ID{name}\t{name}\n" for name in "wxyz"))
    (tmp_path / "barcodes.tsv").write_text("a\nb\nc\n")
    matrix = read_matrix(tmp_path)
    assert (matrix.rows, matrix.columns) == (list("wxyz"), list("abc"))
    (tmp_path / "barcodes.tsv").write_text("a\nb\n")
    with pytest.raises(ValueError, match="has 2 labels, not 3"):
        read_matrix(tmp_path)


def test_labels_come_from_the_same_struct(tmp_path):
    names = {"hosts": np.array(list("wxyz"), object), "phages": np.array(list("abc"), object)}
    io.savemat(tmp_path / "R.mat", {"study": {"weights": R, **names}})
    matrix = read_matrix(tmp_path / "R.mat")
    assert (matrix.rows, matrix.columns) == (list("wxyz"), list("abc"))


@pytest.mark.parametrize("name", ["two.npz", "two.mat"])
def test_several_matrices_are_listed_with_the_option_that_picks_one(tmp_path, name):
    path, both = tmp_path / name, {"before": R, "after": R.T}
    np.savez(path, **both) if name.endswith("npz") else io.savemat(path, both)
    with pytest.raises(ValueError, match=r"--pick: 'before' \(4×3\), 'after' \(3×4\)"):
        read_matrix(path)
    np.testing.assert_array_equal(read_matrix(path, ReadOptions(pick="after")).values, R.T)


def test_nothing_is_unpickled(tmp_path):
    witness = tmp_path / "unpickled"

    class Trap:
        def __reduce__(self):
            return witness.touch, ()

    np.save(tmp_path / "objects.npy", np.array([[Trap()]]))
    (tmp_path / "pickle.npy").write_bytes(pickle.dumps(Trap()))
    for name in ("objects.npy", "pickle.npy"):
        with pytest.raises(ValueError, match="pickle"):
            read_matrix(tmp_path / name)
    np.savez(tmp_path / "mixed.npz", R=R, extra=np.array([Trap()]))
    np.testing.assert_array_equal(read_matrix(tmp_path / "mixed.npz").values, R)
    assert not witness.exists()


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.ones(4), r"the shape is \(4,\)"),
        (np.ones((2, 2, 2)), "the shape is"),
        (np.ones((2, 2), complex), "real numbers"),
        (np.array([[1, 2], [np.inf, 4]]), "row 2, column 1 .* infinity"),
    ],
)
def test_an_array_that_is_no_real_matrix_is_refused(tmp_path, array, message):
    np.save(tmp_path / "R.npy", array)
    with pytest.raises(ValueError, match=message):
        read_matrix(tmp_path / "R.npy")

import gzip

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from trifact.fitting.known import KnownEntries
from trifact.fitting.reading import ReadOptions, blocks, read_matrix

NAN = np.nan


@pytest.fixture
def read(tmp_path):
    def read_text(text, **options):
        (tmp_path / "R.txt").write_bytes(text.encode())
        return read_matrix(tmp_path / "R.txt", ReadOptions(**options))

    return read_text


def ratings(count, users=6, items=5, named=False):
    rng = np.random.default_rng(count)
    user, item = np.divmod(rng.choice(users * items, count, replace=False), items)
    return pd.DataFrame(
        {
            "user": [f"user{i}" for i in user] if named else 10 * user + 3,
            "item": [f"item{j}" for j in item] if named else item + 1,
            "rating": rng.integers(0, 11, count) / 2,
            "when": rng.integers(9 * 10**8, 10**9, count),
        }
    )


def dense(values):
    if not isinstance(values, KnownEntries):
        return values.toarray()
    filled = np.full(values.shape, NAN)
    filled[values.rows, values.columns] = values.values
    return filled


def assert_is_the_pivot(matrix, frame):
    expected = frame.pivot_table("rating", "user", "item").rename(index=str, columns=str)
    assert matrix.values.shape == expected.shape
    np.testing.assert_array_equal(dense(matrix.values), expected.loc[matrix.rows, matrix.columns])


SAVED = {
    "commas": lambda text: text,
    "double colons": lambda text: text.replace(",", "::"),
    "spaces": lambda text: text.replace(",", " "),
    "aligned": lambda text: text.replace(",", " \t ").replace("\n", " \n "),
    "padded": lambda text: text.replace(",", ", "),
    "quoted and padded": lambda text: '"' + text.replace(",", '", "').replace("\n", '"\n"')[:-1],
    "European, on Windows": lambda text: (
        "\ufeff" + text.replace(",", ";").replace(".", ",").replace("\n", ";\r\n")
    ),
    "remarks": lambda text: "Ratings\n\n" + text.replace("7\n", "7\n,,,\n\n# more, below\n"),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize(
    ("count", "header", "named"), [(20, False, False), (20, False, True), (2600, True, True)]
)
def test_a_long_table_is_asked_about_and_then_read(read, monkeypatch, save, count, header, named):
    monkeypatch.setattr(blocks, "_BLOCK_CHARACTERS", 3000)
    frame = ratings(count, count // 3, 5, named)
    text = save(frame.to_csv(index=False, header=header))
    long = "user,item,rating" if header else "1,2,3"
    with pytest.raises(ValueError, match=f"such as --long {long}, or --wide"):
        read(text)
    assert_is_the_pivot(read(text, long=long), frame)


@pytest.mark.parametrize(
    "frame",
    [
        ratings(20).iloc[:, :2],
        ratings(2),
        ratings(3).iloc[:, :3].set_axis(["plant", "visitor", "visits"], axis=1),
        pd.DataFrame({"plant": ["rose", "iris"], "site": [7, 4], "visits": [2, 5]}),
        pd.DataFrame({"plant": [7, 8], "site": 0, "visits": [1.5, 4]}),
        ratings(20).iloc[:, ::-1],
        ratings(20).reset_index(),
        ratings(20).set_axis(["pupil", "question", "points", "when"], axis=1),
        ratings(20, named=True).set_axis(["plant", "visitor", "visits", "when"], axis=1),
        pd.DataFrame({"day": np.repeat([1, 2], 2100), "well": np.tile(range(2100), 2), "od": 0.5}),
        pd.DataFrame(np.ones((2100, 2))).add_prefix("g", axis=0).reset_index().melt("index"),
    ],
)
def test_other_shapes_of_long_table_are_asked_about(read, frame):
    with pytest.raises(ValueError, match="--long"):
        read(frame.to_csv(index=False))


@pytest.mark.parametrize("columns", [4, 8, 30])
@pytest.mark.parametrize("rows", [8, 200])
def test_counts_are_not_taken_for_keys(read, rows, columns):
    frame = pd.DataFrame(np.random.default_rng(rows).poisson(30, (rows, columns))).add_prefix("s")
    np.testing.assert_array_equal(read(frame.to_csv(index=False)).values, frame)


def test_a_table_that_only_looks_long_can_be_declared_wide(read):
    frame = ratings(20)
    np.testing.assert_array_equal(read(frame.to_csv(index=False), wide=True).values, frame)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"long": "1,2,3"}, [[3, 0], [NAN, NAN]]),
        ({"long": "1,2,3", "repeats": "last"}, [[5, 0], [NAN, NAN]]),
        ({"long": "1,2,3", "repeats": "sum", "absent": "zero"}, [[6, 0], [0, NAN]]),
        ({"long": "1,2"}, [[3, 1], [0, 1]]),
        ({"long": "1,2", "repeats": "mean", "absent": "unknown"}, [[1, 1], [NAN, 1]]),
    ],
)
def test_repeated_and_absent_pairs(read, options, expected):
    matrix = read("a,x,1\na,y,0\nb,y,NA\na,x,5\na,x,\n", **options)
    np.testing.assert_array_equal(dense(matrix.values), expected)
    assert any(note.startswith("2 repeated pairs") for note in matrix.notes)


def test_numeric_keys_are_put_in_order_and_keep_their_zeros(read):
    matrix = read("1.0e+01 007 1\n2.0 7 2\n2 007 3\n", long="1,2,3")
    assert (matrix.rows, matrix.columns) == (["2", "10"], ["007", "7"])


GOOD = ratings(2500, 100, 100).to_csv(index=False)
REFUSED = [
    (GOOD + "5,5\n", {}, "line 2502 has 2 cells"),
    (GOOD + "5,5,5,5,5\n", {}, "line 2502 has 5 cells"),
    (GOOD + "\n5,5,good,5\n", {}, "line 2503: 'good' is not"),
    (GOOD + "5,5,inf,5\n", {}, "line 2502: 'inf' is not"),
    (GOOD + ",5,5,5\n", {}, "line 2502 lacks a key"),
    (GOOD + "Total,9,9,9\n", {}, "line 2502 is a total"),
    (GOOD + GOOD, {"long": "1,2"}, "line 2502 repeats the header"),
    (GOOD, {"long": "user,itm"}, "the nearest is 'item'"),
    (GOOD, {"long": "1,2,5"}, "no column '5'"),
    (GOOD, {"long": "1,user"}, "names a column twice"),
    (GOOD, {"long": "user"}, "--long takes ROW,COLUMN"),
    (GOOD, {"absent": "none"}, "--absent must be zero or unknown"),
    ("a,x,1\na,x,2\n", {"absent": "zero"}, "1 repeated pair .* --repeats"),
    ("a;x;1,234\nb;x;2\n", {}, "line 1: '1,234' .* --decimal"),
    ("plant,visitor\nrose,bee\niris,bee\n", {"long": "1,2"}, "--header or --no-header"),
]


@pytest.mark.parametrize(("text", "options", "message"), REFUSED, ids=[r[2] for r in REFUSED])
def test_a_doubtful_long_table_is_refused_with_its_cause(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **{"long": "1,2,3"} | options)


def test_a_quoted_line_break_survives_the_cut_between_blocks(read, monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK_CHARACTERS", 500)
    frame = ratings(2300, 100, 100).assign(when="good,\nreally")
    assert_is_the_pivot(read(frame.to_csv(index=False), long="1,2,3"), frame)


@pytest.mark.parametrize("name", ["R.csv.gz", "R.parquet", "R.xlsx", "R.npy"])
def test_other_formats_may_be_long(tmp_path, name):
    frame, path = ratings(20), tmp_path / name
    {
        ".gz": lambda: path.write_bytes(gzip.compress(frame.to_csv(index=False).encode())),
        ".parquet": lambda: frame.astype({"item": "category"}).to_parquet(path),
        ".xlsx": lambda: frame.to_excel(path, index=False),
        ".npy": lambda: np.save(path, frame.to_numpy()),
    }[path.suffix]()
    with pytest.raises(ValueError, match="--long"):
        read_matrix(path)
    assert_is_the_pivot(read_matrix(path, ReadOptions(long="1,2,3")), frame)


def test_what_a_sparse_file_leaves_out_can_be_declared_unknown(tmp_path):
    sparse.save_npz(tmp_path / "R.npz", sparse.csr_array(([0.0, 2], ([0, 1], [0, 1]))))
    values = read_matrix(tmp_path / "R.npz", ReadOptions(absent="unknown")).values
    np.testing.assert_array_equal(dense(values), [[0, NAN], [NAN, 2]])

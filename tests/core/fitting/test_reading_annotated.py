"""Gaps, annotations and tall headers, and the formats that are made of them."""

import gzip

import h5py
import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook
from scipy import io, sparse

from trifact.fitting.reading import ReadOptions, read_matrix

NAN = np.nan
FRAME = pd.DataFrame(
    [[33, 32, 33, 31], [23, 30, 30, 40], [31, 31, 28, 25], [23, 35, 30, 27], [29, 25, 28, 25]],
    index=pd.Index(list("vwxyz"), name="gene"),
    columns=list("abcd"),
)
BODY = FRAME.to_csv(header=False)


@pytest.fixture
def read(tmp_path):
    def read_text(text, **options):
        (tmp_path / "R.txt").write_text(text)
        return read_matrix(tmp_path / "R.txt", ReadOptions(**options))

    return read_text


def assert_is(matrix, frame):
    np.testing.assert_array_equal(matrix.values, frame)
    assert (matrix.rows, matrix.columns) == (list(frame.index), list(frame.columns))


@pytest.mark.parametrize("mark", ["", "NA", "NaN", "#N/A", "null", "."])
@pytest.mark.parametrize(("sep", "decimal"), [(",", "."), ("\t", "."), (";", ",")])
def test_gaps_are_unknown_even_if_they_fill_a_row_or_a_column(read, mark, sep, decimal):
    frame = (FRAME / 4).where(np.eye(5, 4) == 0).assign(d=NAN)
    frame.loc["z"] = NAN
    assert_is(read(frame.to_csv(sep=sep, decimal=decimal, na_rep=mark)), frame)


def test_a_bare_matrix_may_begin_with_a_gap(read):
    values = read(",0.5,0.1\n0.9,,2\n0.2,3,4\n0.4,1,\n").values
    np.testing.assert_array_equal(values[:2], [[NAN, 0.5, 0.1], [0.9, NAN, 2]])


def test_blanks_and_dashes_can_be_declared_zero(read):
    text = "id,a,b,c\nx,1,,NA\ny,-,2,3\n"
    with pytest.raises(ValueError, match="'-' may be zero or a gap; pass --absent"):
        read(text)
    np.testing.assert_array_equal(read(text, absent="zero").values, [[1, 0, NAN], [0, 2, 3]])


@pytest.mark.parametrize("footer", ["Source: a survey,,,,\n", "\nNotes,,,,\n", "Counted in May\n"])
def test_a_footnote_is_no_row_of_gaps(read, footer):
    assert_is(read(FRAME.to_csv() + footer), FRAME)


def test_a_total_is_refused_among_gaps_and_under_years(read):
    with pytest.raises(ValueError, match="'Total' is the sum"):
        read(",2019,2020,2021\nx,1,,3\ny,4,5,6\nz,1,1,\nTotal,2025,2026,2030\n")


@pytest.mark.parametrize("heading", ["NO", "ID", "index", "heat index", "label", "time"])
@pytest.mark.parametrize("position", [0, 2])
def test_measurements_are_data_whatever_their_heading(read, heading, position):
    frame = FRAME + 0.25 if heading == "label" else FRAME
    frame = frame.rename(columns={frame.columns[position]: heading})
    np.testing.assert_array_equal(read(frame.to_csv(index=False)).values, frame)


@pytest.mark.parametrize(
    ("comment", "delimiter"), [("counts by gene", " "), ("counts, by gene", ","), ("a,b,c,d", ",")]
)
def test_what_savetxt_writes_above_a_matrix_takes_no_column(tmp_path, comment, delimiter):
    np.savetxt(tmp_path / "R.txt", FRAME / 4, header=comment, delimiter=delimiter)
    np.testing.assert_array_equal(read_matrix(tmp_path / "R.txt").values, FRAME / 4)


def annotated(position, **columns):
    frame = FRAME.copy()
    for name, values in reversed(columns.items()):
        frame.insert(position, name, values)
    return frame


def test_leading_columns_of_words_are_labels(read):
    frame = annotated(0, kind=list("ppqqp"), organ=["gut", "", "gut", "skin", "eye"], lab="north")
    assert_is(read(frame.to_csv()), FRAME)
    np.testing.assert_array_equal(read(frame.to_csv(header=False), header=False).values, FRAME)
    named = read(frame.to_csv(), label_columns="kind,1", drop="organ,lab")
    assert named.rows[:2] == ["p / v", "p / w"]


@pytest.mark.parametrize(
    ("position", "name", "values"),
    [
        (0, "Entrez_Gene_Id", [7157, 672, 675, 1956, 4609]),
        (4, "probeId", [12, 31, 25, 44, 18]),
        (0, "start", [91000, 52000, 73000, 14000, 25000]),
        (0, "zip", ["02134", "10001", "94110", "60601", "73301"]),
        (2, "ID", [1, 2, 3, 4, 5]),
        (4, "colour", ["red", "red", "blue", "red", "tan"]),
        (0, "mass", ["12 kg", "3 kg", "4 kg", "9 kg", "1 kg"]),
    ],
)
def test_any_other_annotation_is_asked_about(read, position, name, values):
    frame = annotated(position, **{name: values})
    with pytest.raises(ValueError, match=f"--drop {name} or --label-columns gene,{name}"):
        read(frame.to_csv())
    assert_is(read(frame.to_csv(), drop=name), FRAME)
    if isinstance(values[0], int):
        assert_is(read(frame.to_csv(), label_columns="gene"), frame)


@pytest.mark.parametrize("title", ["", "Counts\n"])
@pytest.mark.parametrize("groups", ["group,p,p,q,q\n", "group,p,,q,\n"])
def test_a_second_header_line_of_numbers_is_asked_about(read, title, groups):
    text = title + groups + "dose,5,50,5,50\n" + BODY
    with pytest.raises(ValueError, match="--header-rows 2 or --header-rows 1"):
        read(text)
    labels = ["p / 5", "p / 50", "q / 5", "q / 50"]
    assert_is(read(text, header_rows=2), FRAME.set_axis(labels, axis=1))


@pytest.mark.parametrize("header_rows", [None, 2])
@pytest.mark.parametrize(
    "header",
    [
        "gene,a,b,c,d\nunit,mg,mg,mg,mg\n",
        ",control,,treated,\ngene,a,b,c,d\n",
        "group,p,p,q,q\nsample,a,b,c,d\ngene,,,,\n",
    ],
)
def test_a_second_header_line_of_words_takes_no_row(read, header, header_rows):
    assert_is(read(header + BODY, header_rows=header_rows), FRAME)


def test_repeated_headings_alone_raise_no_question(read):
    np.testing.assert_array_equal(read("gene,p,p,q,q\n" + BODY).values, FRAME)


@pytest.mark.parametrize(
    ("opening", "below_header"),
    [("#1.2\n5\t4\n", ""), ("#1.3\n5\t4\t1\t1\n", "age\tna\t7\t8\t7\t9\n")],
)
def test_a_gct_file_is_read_to_the_size_that_it_states(read, opening, below_header):
    header, body = annotated(0, Description=range(5)).to_csv(sep="\t").split("\n", 1)
    text = f"{opening}{header}\n{below_header}{body}"
    assert_is(read(text), FRAME)
    with pytest.raises(ValueError, match="promises 5×4, but it holds 4×4"):
        read(text[: text.index("z\t")])


def test_packed_text_is_read_unless_it_is_cut_short(tmp_path):
    path = tmp_path / "R.csv.gz"
    path.write_bytes(gzip.compress(FRAME.to_csv().encode()))
    assert_is(read_matrix(path), FRAME)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ValueError, match="damaged"):
        read_matrix(path)


def test_parquet_keeps_labels_gaps_and_every_digit(tmp_path):
    path, frame = tmp_path / "R.parquet", (FRAME / 7).where(FRAME != 30)
    for saved in (frame, frame.reset_index(), frame.rename_axis(None)):
        saved.to_parquet(path)
        assert_is(read_matrix(path), frame)
    frame.assign(colour="red").to_parquet(path)
    with pytest.raises(ValueError, match="--drop colour"):
        read_matrix(path)
    assert_is(read_matrix(path, ReadOptions(drop="colour")), frame)


def test_anndata_keeps_its_labels_and_stays_sparse(tmp_path):
    from anndata.io import write_elem

    with h5py.File(tmp_path / "R.h5ad", "w") as file:
        write_elem(file, "X", sparse.csr_matrix(FRAME))
        write_elem(file, "layers", {"doubled": 2 * FRAME.to_numpy()})
        for name, labels in (("obs", FRAME.index), ("var", FRAME.columns)):
            write_elem(file, name, pd.DataFrame(index=pd.Index(list(labels), dtype=object)))
    matrix = read_matrix(tmp_path / "R.h5ad")
    np.testing.assert_array_equal(matrix.values.toarray(), FRAME)
    assert "'doubled'" in matrix.notes[0]
    assert_is(read_matrix(tmp_path / "R.h5ad", ReadOptions(pick="doubled")), 2 * FRAME)


def test_a_formula_without_its_value_is_no_gap(tmp_path):
    book, wide = Workbook(), ReadOptions(wide=True)
    for row in (["id", "a", "b"], ["x", 1, None], ["y", 2, 3]):
        book.active.append(row)
    book.save(tmp_path / "R.xlsx")
    np.testing.assert_array_equal(read_matrix(tmp_path / "R.xlsx", wide).values, [[1, NAN], [2, 3]])
    book.active["C2"] = "=B2*2"
    book.save(tmp_path / "R.xlsx")
    with pytest.raises(ValueError, match="formula in C2"):
        read_matrix(tmp_path / "R.xlsx", wide)


@pytest.mark.parametrize("name", ["R.npz", "R.mat"])
def test_an_array_of_three_dimensions_is_listed_and_never_passed_over(tmp_path, name):
    path, held = tmp_path / name, {"Rs": np.ones((6, 6, 3)), "side": np.eye(6, 5)}
    np.savez(path, **held) if name.endswith("npz") else io.savemat(path, held)
    with pytest.raises(ValueError, match=r"--pick: 'Rs' \(6×6×3\), 'side' \(6×5\)"):
        read_matrix(path)
    with pytest.raises(ValueError, match="'Rs' has 3 dimensions"):
        read_matrix(path, ReadOptions(pick="Rs"))


def test_a_saved_mask_hides_entries_in_the_sense_that_is_picked(tmp_path):
    np.savez(tmp_path / "R.npz", data=FRAME, mask=FRAME == 30)
    with pytest.raises(ValueError, match=r"'data\[mask\]' .* 'data\[~mask\]'"):
        read_matrix(tmp_path / "R.npz")
    values = read_matrix(tmp_path / "R.npz", ReadOptions(pick="data[~mask]")).values
    np.testing.assert_array_equal(values, FRAME.where(FRAME != 30))

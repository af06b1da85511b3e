import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook

from trifact.fitting.reading import ReadOptions, read_matrix

VALUES = [[1.5, 0, -2], [4, 1234.25, 0], [0, 8, 9]]
ROWS, COLUMNS = ["x", "y", "z"], ["a", "b", "c"]
CLEAN = "gene,a,b,c\nx,1.5,0,-2\ny,4,1234.25,0\nz,0,8,9\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read_text(text, saved_as="utf-8", **options):
        (tmp_path / "R.csv").write_bytes(text.encode(saved_as))
        return read_matrix(tmp_path / "R.csv", ReadOptions(**options))

    return read_text


def content(matrix):
    return matrix.values.tolist(), matrix.rows, matrix.columns


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "aligned with spaces": CLEAN.replace(",", "   ").replace("\n", " \n "),
    "padded": CLEAN.replace(",", " , "),
    "decimal commas": EUROPEAN,
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "grouped with points": EUROPEAN.replace("1234", "1.234"),
    "grouped with commas": CLEAN.replace("1234.25", '"1,234.25"'),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("1234.25", '"1234,25"'),
    "byte-order mark": "\ufeff" + CLEAN.removeprefix("gene"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n"),
    "title": "Counts\n\n" + CLEAN,
    "padded title": "Counts,,,\nof May,,,\n" + CLEAN,
    "title with commas": "Counts, by gene, 2024\n" + CLEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "comments": "# made by hand\n" + CLEAN + "# end\n",
    "no corner, as R writes": CLEAN.removeprefix("gene,"),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "typographic minus": CLEAN.replace("-", "−"),
    "exponents": CLEAN.replace("1234.25", "1.23425E+03"),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_ordinary_variations_give_the_clean_result(read, text):
    assert content(read(text)) == (VALUES, ROWS, COLUMNS)


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("header", [True, False])
def test_labels_are_optional_on_each_side(read, index, header):
    text = pd.DataFrame(VALUES, ROWS, COLUMNS).to_csv(index=index, header=header)
    assert content(read(text)) == (VALUES, ROWS if index else None, COLUMNS if header else None)


@pytest.mark.parametrize("corner", ["", "id"])
def test_numeric_labels_are_known_by_their_corner(read, corner):
    text = pd.DataFrame(VALUES, ["007", "12", "3"], [2019, 2020, 2021]).to_csv(index_label=corner)
    assert content(read(text)) == (VALUES, ["007", "12", "3"], ["2019", "2020", "2021"])


@pytest.mark.parametrize("seed", range(20))
def test_numeric_labels_are_never_taken_for_data(read, seed):
    rng = np.random.default_rng(seed)
    values = rng.poisson(3, (12, 9)) if seed % 2 else rng.normal(size=(12, 9)).round(4)
    rows, columns = (rng.choice(10 ** (2 + seed % 3), count, replace=False) for count in (12, 9))
    numbered, named = (
        pd.DataFrame(values, rows, columns),
        pd.DataFrame(values, rows).add_prefix("c"),
    )
    for text, option in [
        (numbered.to_csv(index=False), "header"),
        (numbered.set_axis(list("abcdefghijkl")).to_csv(index_label="site"), "header"),
        (named.to_csv(index_label="site"), "row_labels"),
    ]:
        with pytest.raises(ValueError, match=f"pass --{option.replace('_', '-')} or"):
            read(text)
        np.testing.assert_array_equal(read(text, **{option: True}).values, values)
    np.testing.assert_array_equal(read(numbered.to_csv(index=False, header=False)).values, values)


def test_a_line_that_looks_like_labels_can_be_declared_data(read):
    assert read("1,2,3\n0,5,0\n4,4,1", header=False, wide=True).values.shape == (3, 3)


@pytest.mark.parametrize(("mark", "value"), [(".", 1234), (",", 1.234)])
def test_a_separator_that_could_be_either_is_asked_about(read, mark, value):
    with pytest.raises(ValueError, match=r"line 2: '1,234'.*--decimal"):
        read("a;b\n1,234;7\n0;7\n")
    assert read("a;b\n1,234;7\n0;7\n", decimal=mark).values[0, 0] == value


REFUSED = {
    CLEAN.replace("1.5", "1e999"): "'1e999' is not a finite number",
    CLEAN.replace("1.5", "1_5"): "'1_5' is not",
    CLEAN.replace("8,9", "8"): "line 4 has 3 cells",
    CLEAN.replace("8,9", "8,9,10"): "line 4 has 5 cells",
    CLEAN.replace("y,", ","): "line 3 has no label",
    CLEAN + "Total,5.5,1242.25,7\n": "row 'Total' is the sum of the others",
    EUROPEAN.replace("1234,25", "12.5"): "'12.5' is not a finite number with the decimal mark ','",
    "a\tb\n2.541\t27\n0\t222\n": "'2.541' may hold a decimal mark or a thousands separator",
    "1,oops,3\n2,5,4\n": "line 1, column 2: 'oops'",
    "1,1,3\n(2),5,4\n(3),5,4\n": r"line 2, column 1: '\(2\)'",
    "1,2\n4,5,6\n7,8,9\n": "line 1 has 2 cells",
    "1\n2\n3\n": "only one column",
    "a,b,c\n": "only one line",
    "\n": "it is empty",
}


@pytest.mark.parametrize(("text", "message"), REFUSED.items(), ids=REFUSED.values())
def test_a_doubtful_file_is_refused_with_its_cause(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(read, encoding):
    text = CLEAN.replace("x", "é")
    with pytest.raises(ValueError, match="--encoding"):
        read(text, saved_as=encoding)
    assert read(text, saved_as=encoding, encoding=encoding).rows == ["é", "y", "z"]


def workbook(path, **sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path / "R.xlsx")
    return path / "R.xlsx"


SHEET = [[None, "a ", " b", "c"], *([label, *row] for label, row in zip(ROWS, VALUES, strict=True))]


def test_the_only_sheet_with_a_matrix_is_read_wherever_its_table_begins(tmp_path):
    offset = [["Counts"], [], *([None, *row] for row in SHEET)]
    path = workbook(tmp_path, Sites=[["site", "area"], ["p", 4], ["q", 7]], Web=offset)
    assert content(read_matrix(path)) == (VALUES, ROWS, COLUMNS)


def test_several_sheets_are_listed_even_if_one_has_a_bad_cell(tmp_path):
    path = workbook(tmp_path, May=[*SHEET, ["w", 1, "x", 2]], June=SHEET)
    with pytest.raises(ValueError, match=r"--pick: 'May' \(4×3\), 'June' \(3×3\)"):
        read_matrix(path)
    with pytest.raises(ValueError, match="sheet 'May': line 5, row 'w', column 'b': 'x' is not"):
        read_matrix(path, ReadOptions(pick="May"))
    with pytest.raises(ValueError, match="the nearest is 'June'"):
        read_matrix(path, ReadOptions(pick="june"))
    assert content(read_matrix(path, ReadOptions(pick="June"))) == (VALUES, ROWS, COLUMNS)


def test_a_sheet_s_numbers_are_never_doubted(tmp_path):
    path = workbook(tmp_path, R=[["a", "b"], [1.234, 27], [1e-5, 27]])
    assert read_matrix(path).values.tolist() == [[1.234, 27], [1e-5, 27]]

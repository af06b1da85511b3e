"""The exported table, through the real pdflatex."""

import re
import shutil
import subprocess

import pytest
from pylatexenc.latexencode import get_builtin_uni2latex_dict

from tests.support.rows import TINY
from trifact_service.common.formatting import rate_text, with_powers
from trifact_service.results import latex_table
from trifact_service.results.latex_text import to_latex, width_of

NAME = 'Größe Δ≤κ² S̃ Łódź ą Жук 行列 🙂 \\x {a} 50% #1 ~^ "q" a|b [c] ' + "W" * 120
LONG = "+".join(["sigma_min_a*d_coherence_b"] * 18) + "<=1e-3"


def compiled(folder, body, points=10):
    """The text of the PDF. Any error, missing glyph or overfull box fails the test."""
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("pdflatex or pdftotext is not installed")
    (folder / "paper.tex").write_text(
        f"\\documentclass[{points}pt]{{article}}\\usepackage{{longtable}}\n"
        f"\\begin{{document}}\n{body}\n\\end{{document}}\n",
        encoding="ascii",
    )
    for _ in range(2):  # a longtable learns its widths from the first run
        run = subprocess.run(
            ["pdflatex", "-interaction=batchmode", "-halt-on-error", "paper.tex"],
            cwd=folder,
            capture_output=True,
        )
        log = (folder / "paper.log").read_text(encoding="latin-1")
        assert run.returncode == 0, log[-1500:]
    assert re.findall(r"Overfull.*|Missing character.*", log) == []
    return subprocess.check_output(["pdftotext", "-layout", "paper.pdf", "-"], cwd=folder).decode()


def table_of(experiment, **query):
    return b"".join(experiment.stream("export/rates", format="latex", **query)).decode()


@pytest.mark.parametrize("points", [10, 11, 12])
def test_the_whole_catalogue_fits_with_the_digits_of_the_api(sweep, tmp_path, points):
    text = compiled(tmp_path, table_of(sweep, cell=0), points)
    rows = list(sweep.records("violation-rates", cell=0))
    assert "(1)" not in text
    assert len(re.findall(r" 300 +\d+ ", text)) == len(rows)
    assert all(row["interval_text"] in text for row in rows if "e" not in row["interval_text"])
    assert [row["rate_text"] for row in rows] == [rate_text(row["rate"]) for row in rows]


def test_long_inequalities_many_parameters_and_any_name_fit(shared_bench, tmp_path):
    swept = {"n": [60, 70], "amp_min_a": [1e-5, 0.1 + 0.2], "amp_max_b": [1.5, 1e12]}
    swept |= {"latent_seed": [1, 2**53 - 1], "perturbation": [0.1, 0.2], "rows": [3, 4]}
    spec = {"name": NAME, "trials": 3, "parameters": TINY | swept, "paired": [list(swept)]}
    table = table_of(shared_bench.run(spec), check=["lemma15.b", LONG, "l_s >= 1"])
    text = compiled(tmp_path, table)
    assert "$10^{-5}$" in table
    assert "e-05" not in table.partition("% trifact_provenance")[0]
    assert "[U+884C]" in text
    assert "9007199254740991" in text
    assert "".join(text.split()).count("coherence") == 18


def test_the_widest_numbers_fit(sweep, tmp_path, monkeypatch):
    (row,) = sweep.records("violation-rates", check="lemma15.b", cell=0, delta=0.1)
    row |= dict.fromkeys(["trials", "violations", "undefined", "errors"], 10**10)
    row |= {"rate": 1 - 1.23e-10, "ci_low": 1 - 4.56e-10, "ci_high": 1 - 7.89e-12}
    row |= {"vacuous": True, "interval": "confidence-sequence"}
    monkeypatch.setattr(latex_table, "rate_chunks", lambda *_: [[row]])
    assert rate_text(row["ci_high"]) in compiled(tmp_path, table_of(sweep, check="lemma15.b"))


def test_every_letter_compiles_and_is_no_wider_than_estimated(tmp_path):
    letters = map(
        chr,
        sorted(
            {*range(1, 0x500), *range(0x1E00, 0x2200), 0x10FFFF} | {*get_builtin_uni2latex_dict()}
        ),
    )
    forms = {to_latex(f"x{letter}x"): width_of(f"x{letter}x") for letter in letters}
    body = "\n".join(rf"\hbox to {width}em{{{latex}\hfil}}" for latex, width in forms.items())
    compiled(tmp_path, body)


@pytest.mark.parametrize(
    ("text", "latex"),
    [("1e-05", "$10^{-5}$"), ("3.69e-05", r"$3.69\times10^{-5}$"), ("1e+16", "$10^{16}$")],
)
def test_powers_of_ten_are_raised(text, latex):
    assert to_latex(with_powers(text)) == latex

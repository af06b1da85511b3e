"""Rates as a LaTeX table, in which users' text stays text."""

from collections.abc import Iterator, Sequence

from trifact.checks.check import Check
from trifact.inference.intervals import CONFIDENCE_SEQUENCE
from trifact_service.common.formatting import interval_text, rate_text, setting_text
from trifact_service.results.export import rate_chunks
from trifact_service.results.view import View

_LATEX_ESCAPES = str.maketrans(
    {letter: "\\" + letter for letter in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
    }
    | {"[": "{[}", "]": "{]}", "*": "{*}", "-": "-{}", "–": "--", "Δ": r"$\Delta$", "§": r"\S{}"}
)


def latex_table(view: View, checks: Sequence[Check]) -> Iterator[str]:
    """A `longtable`, with a column for each parameter that varies, and for Δ."""
    shown = list(dict.fromkeys([*view.row.outline["swept"], *view.evaluation_filters, "delta"]))

    def line(*cells: object) -> str:
        return " & ".join(str(cell).translate(_LATEX_ESCAPES) for cell in cells)

    point = next((point for _, point in view.targets()), {})
    fixed = setting_text(point, (name for name in point if name not in shown))
    title = line(
        f"{view.row.spec['name'] or 'Violation rates'} ({fixed}, seed={view.row.spec['seed']})"
    )
    yield (
        "% Needs \\usepackage{longtable}.\n"
        f"\\begin{{longtable}}{{l{'r' * (len(shown) + 6)}}}\n"
        f"\\caption{{{title}. Intervals are Clopper--Pearson, or a confidence sequence where "
        "marked $\\dagger$.}\\\\\n\\hline\n"
        + line(
            "check", *shown, "trials", "violations", "undefined", "errors", "rate", "95% interval"
        )
        + " \\\\\n\\hline\n\\endhead\n"
    )
    for rows in rate_chunks(view, checks):
        yield "".join(
            line(
                row["check"],
                *(row["parameters"].get(name, "") for name in shown),
                *(row[name] for name in ("trials", "violations", "undefined", "errors")),
                rate_text(row["rate"]) + " (vacuous)" * row["vacuous"],
                interval_text(row["ci_low"], row["ci_high"]),
            )
            + ("$^\\dagger$" if row["interval"] == CONFIDENCE_SEQUENCE else "")
            + " \\\\\n"
            for row in rows
        )
    yield "\\hline\n\\end{longtable}\n"

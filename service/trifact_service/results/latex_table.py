"""Rates as a LaTeX table that fits between an article's margins."""

import json
import tempfile
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from trifact.checks.check import Check
from trifact.inference.intervals import CONFIDENCE_SEQUENCE
from trifact_service.common.formatting import (
    estimate_text,
    interval_text,
    setting_text,
    with_powers,
)
from trifact_service.common.records import column_name
from trifact_service.results.export import rate_chunks
from trifact_service.results.latex_text import to_latex, width_of
from trifact_service.results.provenance import KEY, Provenance
from trifact_service.results.rates import Row
from trifact_service.results.view import View

# The ems in a line of the class `article`, whether at 10, 11 or 12 points.
_LINE_WIDTHS = {"small": 35.5, "footnotesize": 38.5, "scriptsize": 42, "tiny": 46.5}
_GAP, _SHORT_CHECK, _LONG_CHECK = 0.7, 3, 18  # in ems
_COUNTS = ("trials", "violations", "undefined", "errors")
_RESULTS = (*_COUNTS, "rate", "95% interval")

Cells = dict[str, str]  # a row's texts, by column


@dataclass(frozen=True)
class _Layout:
    size: str
    parameters: list[str]  # those with a column; the rest head their rows
    results: list[str]
    numbered: dict[str, str]  # checks too long for their column, which are listed at the foot

    @property
    def columns(self) -> list[str]:
        return ["check", *self.parameters, *self.results]

    def across(self, text: str) -> str:
        """A row of running text. Its box has no width, so it stretches no column."""
        box = rf"\makebox[0pt][l]{{\parbox[t]{{\linewidth}}{{\raggedright {text}\strut}}}}"
        return rf"\multicolumn{{{len(self.columns)}}}{{@{{}}l}}{{{box}}}"


def latex_table(view: View, checks: Sequence[Check], provenance: Provenance) -> Iterator[str]:
    """A `longtable`. Its rows wait in a file until the widest of them has decided the layout."""
    outline, first = view.row.outline, view.all_members[0].points[0]
    moving = [*outline["swept"], *outline.get("derived", ()), *view.evaluation_filters]
    taken = ("check", *_RESULTS)
    varied = list(
        dict.fromkeys(column_name(n, taken) for n in (*moving, *first.keys() & {"delta"}))
    )
    widths = {name: width_of(name) for name in (*varied, *_RESULTS)}
    unused = {"undefined", "errors"}
    with tempfile.TemporaryFile("w+", encoding="ascii") as waiting:
        for rows in rate_chunks(view, checks):
            chunk = [_cells(row, varied) for row in rows]
            for name in widths:
                widths[name] = max(widths[name], *map(width_of, {cells[name] for cells in chunk}))
            unused = {name for name in unused if not any(row[name] for row in rows)}
            print(json.dumps(chunk), file=waiting)
        layout = _layout(widths, varied, [n for n in _RESULTS if n not in unused], checks)
        yield _head(view, varied, layout)
        waiting.seek(0)
        for line in waiting:  # a chunk holds whole points, so it can begin with a heading
            yield "".join(_body(json.loads(line), varied, layout))
    yield "\\hline\n"
    for id, number in layout.numbered.items():
        yield layout.across(to_latex(f"{number} {id}")) + " \\\\\n"
    yield "\\end{longtable}\n\\endgroup\n"
    yield textwrap.indent(f"{KEY}\n{provenance.as_json(indent=1)}\n", "% ")


def _cells(row: Row, varied: Sequence[str]) -> Cells:
    dagger = "†" * (row["interval"] == CONFIDENCE_SEQUENCE and row["rate"] is not None)
    numbers = {name: str(row["parameters"].get(name.removesuffix("_"), "")) for name in varied}
    numbers |= {name: str(row[name]) for name in _COUNTS}
    numbers["rate"] = estimate_text(row["rate"], row.get("outcome")) + "*" * row["vacuous"]
    numbers["95% interval"] = interval_text(row["ci_low"], row["ci_high"]) + dagger
    return {"check": row["check"]} | {name: with_powers(text) for name, text in numbers.items()}


def _layout(
    widths: dict[str, float], varied: list[str], results: list[str], checks: Sequence[Check]
) -> _Layout:
    """The first that fits: every column; no columns of parameters; numbers in place of checks."""
    named = {check.id: width_of(check.id) for check in checks}
    usual = max([width for width in named.values() if width <= _LONG_CHECK] + [_SHORT_CHECK])
    sizes = list(_LINE_WIDTHS)
    choices = [(size, varied, usual) for size in sizes[:2]]
    choices += [(size, [], usual) for size in sizes[:3]]
    choices += [(size, [], _SHORT_CHECK) for size in sizes[1:]]
    for size, parameters, needed in choices:
        room = _LINE_WIDTHS[size] - sum(widths[name] + _GAP for name in (*parameters, *results))
        if room >= needed:
            break
    too_long = [id for id, width in named.items() if width > min(room, _LONG_CHECK)]
    return _Layout(size, parameters, results, {id: f"({n})" for n, id in enumerate(too_long, 1)})


def _line(texts: Iterable[str]) -> str:
    return " & ".join(map(to_latex, texts)) + " \\\\\n"


def _head(view: View, varied: Sequence[str], layout: _Layout) -> str:
    spec = view.row.spec
    fixed = {
        name: value
        for _, point in view.targets()
        for name, value in point.items()
        if name not in varied and f"{name}_" not in varied
    } | {"seed": spec["seed"]}
    title = ": ".join(filter(None, ["Failure rates", spec["name"]]))
    method = "Intervals are Clopper–Pearson, or a confidence sequence where marked †."
    if view.design.sampler:
        method = "Rates are by multilevel splitting, and the counts are of its independent runs."
    caption = to_latex(
        f"{title} ({with_powers(setting_text(fixed, fixed))}). {method} "
        "A bound marked * is vacuous."
    )
    names = "\\hline\n" + _line(layout.columns) + "\\hline\n"
    return (
        "% Needs \\usepackage{longtable}.\n"
        f"\\begingroup\\{layout.size}\n"
        f"\\setlength{{\\tabcolsep}}{{{_GAP / 4:g}em}}\\setlength{{\\LTcapwidth}}{{\\linewidth}}\n"
        "\\setlength{\\LTleft}{0pt}\\setlength{\\LTright}{0pt}\n"
        "\\renewcommand{\\arraystretch}{1.15}\n"
        "\\begin{longtable}"
        f"{{@{{\\extracolsep{{\\fill}}}}l{'r' * (len(layout.columns) - 1)}@{{}}}}\n"
        f"\\caption[{to_latex(title)}]{{\\raggedright {caption}}}\\\\\n"
        f"{names}\\endfirsthead\n{names}\\endhead\n"
    )


def _body(chunk: Sequence[Cells], varied: Sequence[str], layout: _Layout) -> Iterator[str]:
    last = None
    for cells in chunk:
        setting = setting_text(cells, (name for name in varied if cells[name]))
        if not layout.parameters and setting != last:
            heading = layout.across(rf"\slshape {to_latex(setting)}")
            yield f"\\noalign{{\\smallskip}}\n{heading} \\\\*\n"
        last = setting
        cells["check"] = layout.numbered.get(cells["check"], cells["check"])
        yield _line(cells[name] for name in layout.columns)

"""Failure rates against the printed exponent, with the fitted decay."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from trifact_service.common.formatting import with_powers
from trifact_service.figures import FigureOptions, arranging, scales
from trifact_service.figures.panels import COLOURS, MARKERS, Drawing, Panel, refuse_too_many_panels
from trifact_service.results.decay_rows import decay_row, forms_of
from trifact_service.results.rates import Row
from trifact_service.results.view import View

_CHECKS_BY_DEFAULT = 4


def against_exponent(view: View, options: FigureOptions) -> Drawing:
    targets = arranging.chosen_targets(view)
    forms, which = forms_of(view, options.check, options.exponent), ""
    if not options.check and len(forms) > _CHECKS_BY_DEFAULT:
        which = f"Shows {_CHECKS_BY_DEFAULT} of {len(forms)} checks; name others with `check`"
        forms = forms[:_CHECKS_BY_DEFAULT]
    refuse_too_many_panels(len(forms))
    rows = [decay_row(view, *pair) for pair in forms]
    is_ranged = len({p["parameters"].get("delta") for row in rows for p in row["points"]}) > 1
    swept = ["delta"] * is_ranged + arranging.varying(view, targets)
    x = arranging.axis_name(view, options.x, "x", targets, swept) if swept else ""
    apart = [name for name in dict.fromkeys(swept) if name != x]

    def draw(row: Row, part: SubFigure) -> None:
        axes, lines = part.subplots(), dict[str, list[Row]]()
        for point in _worth_showing(row["points"]):
            lines.setdefault(arranging.setting(point["parameters"], apart), []).append(point)
        if len(lines) > len(COLOURS):
            lines = {"": [point for line in lines.values() for point in line]}
        for number, (label, line) in enumerate(lines.items()):
            _draw_rates(axes, line, number, label)
        if row["constant"] is not None:
            _draw_fit(axes, row, lines)
        ends = [p["ci_low"] or p["ci_high"] for line in lines.values() for p in line]
        scales.log_scale(axes)
        formula = row["exponent"].replace(" ** ", "^").replace(" * ", "·").replace("delta^", "Δ^")
        axes.set(xlabel=formula if len(formula) < 50 else "printed exponent")
        axes.set(ylabel="failure rate", ylim=(min([*filter(None, ends), 0.1]) / 2, 1.4))
        if not lines:
            scales.say(axes, "No trial has a verdict here")

    fixed = [(member, {k: v for k, v in p.items() if k not in swept}) for member, p in targets]
    key = "Bars: 95% intervals. ▽: no violation, drawn at the upper limit. Pale: not fitted"
    title = "Decay of the failure rate" + f" of {rows[0]['check']}" * (len(rows) == 1)
    panels = [Panel(_heading(row, len(rows) > 1), partial(draw, row)) for row in rows]
    return Drawing(title, [arranging.fixed_setting(fixed), key, which], panels)


def _heading(row: Row, with_check: bool) -> str:
    found = f"C = {row['constant_text']} (95%: {row['interval_text']}) in {row['printed']}. "
    if row["printed_constant"]:
        found = f"{row['constant_text']} (95%: {row['interval_text']}) times the printed exponent. "
    return with_powers(
        f"{row['check']}: " * with_check + found * (row["fit"] != "none") + row["note"]
    )


def _worth_showing(points: list[Row]) -> list[Row]:
    """Those past the last that was fitted say nothing more."""
    last = max(
        (point["exponent"] for point in points if point["used"] and point["rate"]), default=np.inf
    )
    return [
        p
        for p in points
        if p["rate"] or (p["exponent"] <= 1.5 * last and (p["used"] or last == np.inf))
    ]


def _draw_rates(axes: Axes, line: list[Row], number: int, label: str) -> None:
    names = ("exponent", "rate", "ci_low", "ci_high", "used")
    x, rate, low, high, used = np.array([[point[name] for name in names] for point in line]).T
    for chosen, alpha, name in ((used == 1, 1, label or None), (used == 0, 0.3, None)):
        look: dict[str, Any] = {"color": COLOURS[number], "alpha": alpha}
        seen, unseen = chosen & (rate > 0), chosen & (rate == 0)
        axes.plot(x[seen], rate[seen], MARKERS[number], ms=4, label=name, **look)
        axes.vlines(x[seen], low[seen], high[seen], lw=1.2, **look)
        axes.plot(x[unseen], high[unseen], "v", ms=6, mfc="none", **look)


def _draw_fit(axes: Axes, row: Row, lines: dict[str, list[Row]]) -> None:
    """A line for each printed factor, such as each k, or else a mark for each point."""
    points = [point for line in lines.values() for point in line]
    factors = sorted({point["factor"] for point in points})
    x = np.linspace(0, 1.05 * max(point["exponent"] for point in points))
    look: dict[str, Any] = {"color": "#555555", "lw": 1, "zorder": 1}
    if len(factors) > len(COLOURS):
        places = ([point[name] for point in points] for name in ("exponent", "fitted"))
        axes.plot(*places, "_", label="fitted", **look)
        return
    for factor in factors:
        log_fitted = np.log(max(row["scale"], 1e-300) * factor) - row["constant"] * x
        axes.plot(x, np.exp(log_fitted.clip(-700, 5)), label="fitted", **look)
        if row["printed_constant"]:
            axes.plot(x, factor * np.exp(-x.clip(0, 700)), "--", label="printed", **look)

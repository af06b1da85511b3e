"""The figure `convergence`: the errors after each iteration."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trifact.common.errors import InputError, unknown
from trifact.study.parts import Replayed, Sketch

_BY_DEFAULT = (
    "d_error_mean_a",
    "d_error_mean_b",
    "x_error_mean_a",
    "x_error_mean_b",
    "s_error_relative",
)


def curves(replays: Sequence[Replayed], names: Sequence[str]) -> Sketch:
    known = [key.removeprefix("curve_") for key in replays[0].details if key.startswith("curve_")]
    tables = {}
    for name in names or _BY_DEFAULT:
        if name not in known:
            raise InputError("statistic", unknown("curve", name, known))
        found = [replay.details[f"curve_{name}"] for replay in replays]
        longest = max(map(len, found))
        tables[name] = np.array([np.pad(own, (0, longest - len(own)), "edge") for own in found])

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        for number, (name, table) in enumerate(tables.items()):
            steps, values = np.arange(1, table.shape[1] + 1), np.maximum(table, 1e-16)
            colour, marker = f"C{number}", "o" if len(steps) <= 30 else ""
            axes.plot(steps, np.median(values, 0), color=colour, marker=marker, ms=3, label=name)
            axes.fill_between(steps, values.min(0), values.max(0), color=colour, alpha=0.1, lw=0)
        axes.set_yscale("log")
        low, high = axes.get_ylim()
        axes.set(xlabel="iteration", ylabel="error", ylim=(min(low, 0.09), max(high, 1.1)))
        axes.locator_params("x", integer=True, min_n_ticks=1)

    several = f"Median and range of {len(replays)} trials"
    return several if len(replays) > 1 else f"Trial {replays[0].number}", draw

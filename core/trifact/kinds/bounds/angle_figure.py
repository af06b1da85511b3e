"""The figure `pairs` of a `bounds` experiment: Eq. 75 for each sampled pair of rows of A."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trifact.kinds.bounds import BOUNDS
from trifact.study.parts import Replayed, Sketch


def shifts(replays: Sequence[Replayed], _: Sequence[str]) -> Sketch:
    check, columns = BOUNDS.checks["theorem21.angle.a"], []
    for _number, values, details in replays:
        acute, obtuse = (claim.bound.evaluate(check.scope(values)) for claim in check.claims)
        before, after = details["cosine_original_a"], details["cosine_auxiliary_a"]
        columns.append([before, np.abs(after - before), np.where(before >= 0, acute, obtuse)])
    cosine, shift, bound = np.concatenate(columns, axis=1)
    moved, over = cosine != 0, shift > bound

    def draw(figure: Any) -> None:
        axes, dots = figure.subplots(), {"linestyle": "", "rasterized": True}
        axes.plot(cosine[moved], bound[moved], "_", ms=3, c="#888888", label="bound", **dots)
        axes.plot(cosine[moved], shift[moved], ".", ms=3, c="C0", label="shift", **dots)
        axes.plot(cosine[over], shift[over], "x", c="C1", label="violation")
        axes.set(xlabel="cosine of the pair in A", ylabel="change of the cosine in X_A")

    tally = f"{over.sum():,} of {len(shift):,} pairs violate Eq. 75"
    return f"{tally}; the {(~moved).sum():,} that share no atom do not move", draw

"""The figure `pairs` of a `spectral` experiment: the two thresholds of Algorithm 3 on Y_V."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trifact.study.parts import Replayed, Sketch


def thresholds(replays: Sequence[Replayed], _: Sequence[str]) -> Sketch:
    product, shared, score = (
        np.concatenate([replay.details[f"pair_{name}_b"] for replay in replays])
        for name in ("product", "shared_atoms", "score")
    )
    sizes = [len(replay.details["pair_product_b"]) for replay in replays]
    rho = np.repeat([replay.values["rho_b"] for replay in replays], sizes)  # each trial's own
    relative = product / np.where(rho > 0, rho, 1)
    groups = {"share no atom": shared == 0, "share one": shared == 1, "share more": shared > 1}

    def draw(figure: Any) -> None:
        upper, lower = figure.subplots(2)
        for colour, (label, chosen) in zip(("C7", "C0", "C1"), groups.items(), strict=True):
            look, span = {"color": colour, "alpha": 0.75}, (0, relative.max(initial=1e-300))
            upper.hist(relative[chosen], 80, range=span, label=label, **look)
            lower.hist(score[chosen & (product > rho)], 100, range=(0, 1), **look)
        upper.axvline(1, color="black", ls="--", lw=1, label="threshold")
        lower.axvline(replays[0].values["rho_p"], color="black", ls="--", lw=1)
        upper.set_xlabel("|inner product| / ρ")
        lower.set_xlabel("intersection score, if connected")
        for axes in (upper, lower):
            axes.set_ylim(0.7, max(axes.get_ylim()[1], 10) * 2)
            axes.set(ylabel="pairs", yscale="log")

    which = f"{len(replays)} trials" if len(replays) > 1 else f"trial {replays[0].number}"
    return f"{len(product):,} sampled pairs of rows of Y_V in {which}", draw

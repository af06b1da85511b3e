"""The sampler `splitting`: rare rates of the kind `bounds`. One independent run is one trial."""

import math
from collections.abc import Collection, Mapping
from contextlib import suppress

from trifact.checks.check import Check
from trifact.common.errors import InputError
from trifact.inference.splitting_runs import SPLITTING, STATISTICS
from trifact.kinds.bounds import BOUNDS
from trifact.kinds.shared import LATENT
from trifact.model.laws import LAWS
from trifact.study.aims import CHECK
from trifact.study.parameters import Setting
from trifact.study.parts import Code, Cost, Sampler
from trifact.study.selection import select_one

SPECTRAL = ("rank", "sigma_min", "sigma_max")
_FROM_GRAMS = {f"{name}_{side}" for name in SPECTRAL for side in "ab"}

_FEWEST_DRAWS, _MOST_DRAWS = 100, 600
_BYTES_FOR_DRAWS = 2**30
_USUAL_MOVES, _SAVED_BY_GRAMS = 50_000, 10


def gram_sides(statistics: Collection[str]) -> set[str]:
    """The sides whose Gram matrices give all of these statistics, if they do."""
    return {name[-1] for name in statistics} if _FROM_GRAMS.issuperset(statistics) else set()


def _bytes_of_draw(setting: Setting) -> int:
    k, size = setting["k"], 0
    for rows, side in ("na", "mb"):
        width = setting[f"s_{side}"]
        if setting[f"support_{side}"] == "bernoulli":
            width = min(k, width + 6 + round(6 * math.sqrt(width)))
        size += 12 * setting[rows] * width
    return int(size + 96 * k * k)


def draw_limits(setting: Setting) -> tuple[int, int]:
    """The fewest and the most draws that a run keeps at once."""
    fitting = _BYTES_FOR_DRAWS // _bytes_of_draw(setting)
    return _FEWEST_DRAWS, max(_FEWEST_DRAWS, min(fitting, _MOST_DRAWS))


def _cost(setting: Setting) -> Cost:
    size, seconds = BOUNDS.estimate(setting)
    with suppress(InputError):  # a check that reads a plug-in is not among these
        if gram_sides(select_one(BOUNDS, setting[CHECK]).statistics):
            seconds /= _SAVED_BY_GRAMS
    held = draw_limits(setting)[1] * _bytes_of_draw(setting)
    return Cost(size + 3 * held, _USUAL_MOVES * seconds)  # a move can redraw every row


def _objection(check: Check, setting: Setting, numbers: Mapping[str, float]) -> str:
    read = set[str]().union(*(claim.statistics for claim in check.claims))
    if read == {"rank_s"}:
        return "every S has the same rank"
    if read <= {statistic.name for statistic in LATENT}:
        if "latent_seed" in setting:
            return "it reads only S, which latent_seed fixes"
        if setting.get("perturbation") == 0:
            return "it reads only the lengths and angles of S, which is orthogonal"
        return ""
    for side in sorted(gram_sides(read) or "ab"):
        law = setting[f"values_{side}"]
        # Such a law has no known density, which the step on the largest value needs.
        if math.isnan(numbers[f"amp_max_{side}"]) and law not in (own.name for own in LAWS):
            return (
                f"the law {law} has no greatest magnitude, so the runs could miss the violations "
                "that one huge value causes. Declare its `amplitude`, or use plain trials"
            )
    return ""


PARTS = (
    Sampler(
        SPLITTING,
        (BOUNDS.name,),
        STATISTICS,
        Code(f"{__name__}.climb:measure_of"),
        cost=_cost,
        objection=_objection,
    ),
)

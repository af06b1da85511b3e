"""The kind `bounds`: the lemmas of §6, and Theorem 21."""

from trifact.kinds.bounds.gram_statistics import STATISTICS
from trifact.kinds.bounds.lemmas import CHECKS
from trifact.kinds.shared import model_kind
from trifact.model import model_parameters as model
from trifact.model.laws import LAWS
from trifact.study.parameters import Setting, count, tolerance
from trifact.study.parts import Code, Cost, Measure, ReplayFigure
from trifact.study.registry import Registry

_NAME, _HERE = "bounds", "trifact.kinds.bounds"

_SINGULAR_VALUES = tuple(f"{n}_{side}" for n in ("rank", "sigma_min", "sigma_max") for side in "ab")
_SHORTCUTS = (
    (_SINGULAR_VALUES, Code(f"{_HERE}.shortcuts:singular_values")),
    (("l_s", "u_s", "coherence_s"), Code(f"{_HERE}.shortcuts:latent_lengths")),
    (tuple(own.name for own in STATISTICS), Code(f"{_HERE}.shortcuts:everything")),
)


def _estimate(setting: Setting) -> Cost:
    n, m, k, s = setting["n"], setting["m"], setting["k"], max(setting["s_a"], setting["s_b"])
    words = 32 * k * k + 2**23 + (n + m) // 8 + 6 * min((n + m) * s, 2 * model.HELD_ENTRIES)
    words += 4 * setting["pairs"] * s + 4 * min(setting["rows"], max(n, m)) * k
    return Cost(8 * words, 2e-5 + 1e-9 * k**3 + 2e-9 * (n + m) * s * min(s + 3, 8 + k / 50))


PARTS = (
    model_kind(
        _NAME,
        "Checks the lemmas of §6, and Theorem 21",
        (
            *model.DATA,
            count(
                "rows",
                "Rows sampled for Lemma 18 (all, if there are fewer)",
                20,
                10**6,
                symbol="|I|",
            ),
            count("pairs", "Pairs of rows sampled for Theorem 21", 50, 10**6),
            *model.EVALUATION,
            tolerance(
                "column_slack",
                r"\delta",
                "Lemma 14's δ; by default, Theorem 19's value",
                greatest=1e100,
            ),
        ),
        estimate=_estimate,
        labels=(*model.LABELS, "delta"),
        catalogue=tuple(CHECKS),
        figures=(
            ReplayFigure(
                "pairs",
                "Angle shifts of sampled pairs of rows",
                Code(f"{_HERE}.angle_figure:shifts"),
                (200, 5000),
                by_point=True,
            ),
        ),
        plotted=("d_coherence_a", "d_coherence_b"),
        example="sigma_min_a >= 0.8 * sqrt(n * s_a / k)",
    ),
    Measure(
        _NAME, (_NAME,), STATISTICS, Code(f"{_HERE}.gram_trial:measure_trial"), shortcuts=_SHORTCUTS
    ),
)
BOUNDS = Registry(PARTS + LAWS).kind(_NAME)

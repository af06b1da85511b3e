"""What the report holds: the counterpart of each figure of the paper, and of each wrong bound."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

from trifact_service.report.comparisons import (
    Comparison,
    first_beyond,
    iterations_until,
    mean_of,
    share_held,
    typical,
    values_of,
)


@dataclass(frozen=True)
class Panel:
    spec: str
    figure: str
    options: dict[str, Any]


@dataclass(frozen=True)
class Section:
    number: int
    title: str
    text: str
    panels: list[Panel]
    comparisons: list[Comparison] = field(default_factory=list)

    @property
    def specs(self) -> list[str]:
        return [panel.spec for panel in self.panels] + [item.spec for item in self.comparisons]

    @property
    def counts_more_trials(self) -> bool:
        """Whether the table reads a longer run of a cell that the panels draw."""
        return any(f"{panel.spec} more" in self.specs for panel in self.panels)


@dataclass(frozen=True)
class WrongBound:
    spec: str
    check: str
    fault: str
    is_in_probability: bool = False


def _panel(spec: str, figure: str, **options: Any) -> Panel:
    return Panel(spec, figure, options)


def _bound(spec: str, check: str, delta: float) -> Panel:
    return _panel(spec, "bound", check=check, delta=delta)


def _stored(
    spec: str, statistic: str, paper: str, reading: tuple[float, float], **where: Any
) -> Comparison:
    setting = "".join(f", {name} = {value}" for name, value in where.items() if name != "method")
    return typical(
        spec, statistic + setting, paper, reading, partial(values_of, statistic=statistic, **where)
    )


_ERRORS = ["d_error_mean_a", "x_error_mean_a"]
_NEAR_ZERO = (0, 0.05)

SECTIONS = [
    Section(
        1,
        "Singular values of A, and row lengths of the scaled F (§6.1, §6.2)",
        "Lemma 9 at n = 5000 and k = 10, and Corollary 12 at the sizes of §6.2.",
        [_bound("6.1", "lemma9.both.a", 0.1), _bound("6.2", "corollary12.both.a", 0.1)],
        [
            share_held("6.1", "lemma9.lower.a", 0.1, 200),
            share_held("6.1", "lemma9.upper.a", 0.1, 199),
            share_held("6.2", "corollary12.lower.a", 0.1, 200),
            share_held("6.2", "corollary12.upper.a", 0.1, 200),
        ],
    ),
    Section(
        2,
        "Singular values and column norms of X (§6.2)",
        "The paper does not state Lemma 14's δ. These runs use 0.001, which was chosen because it "
        "fits the paper's counts, so agreement on Lemma 14 is no independent confirmation.",
        [
            _bound("6.2", f"{lemma}.both.{side}", delta)
            for lemma, delta in (("lemma13", 0.2), ("lemma14", 0.25))
            for side in "ab"
        ],
        [
            share_held("6.2", f"{lemma}.{part}", delta, held)
            for lemma, delta, counts in (
                ("lemma13", 0.2, (200, 200, 199, 198)),
                ("lemma14", 0.25, (200, 200, 199, 197)),
            )
            for part, held in zip(("lower.a", "lower.b", "upper.a", "upper.b"), counts, strict=True)
        ],
    ),
    Section(
        3,
        "Coherence and spectral norm of the dictionaries (§6.3)",
        "B has only 500 rows here, so the bounds on side b are the ones at risk.",
        [
            _bound("6.3", f"{lemma}.{side}", 0.05)
            for lemma in ("lemma15", "lemma16")
            for side in "ab"
        ],
        [
            share_held("6.3", check, 0.05, held)
            for check, held in {
                "lemma15.a": 200,
                "lemma15.b": 187,
                "lemma16.a": 200,
                "lemma16.b": 200,
            }.items()
        ],
    ),
    Section(
        4,
        "Rows and submatrices of Y (§6.4)",
        "Lemma 17, and Lemma 18 on 20 sampled rows.",
        [_bound("6.2", "lemma17.a", 0.01), _bound("6.2", "lemma18.a", 0.01)],
        [share_held("6.2", "lemma17.a", 0.01, 200), share_held("6.2", "lemma18.a", 0.01, 200)],
    ),
    Section(
        5,
        "Recovery against sparsity (Experiment 1)",
        "The paper's method from a random start, and our solver on the same matrices. The Lasso "
        "shrinks each coefficient by about a tenth, which limits the accuracy of X and S̃; "
        "the paper does not give its λ.",
        [
            _panel("exp1", "convergence", replays=5),
            _panel(
                "exp1 sweep",
                "statistics",
                method="paper",
                statistic=[*_ERRORS, "support_accuracy_a"],
            ),
            _panel("exp1 sweep", "statistics", statistic="d_error_mean_a"),
            _panel("exp1 sweep", "heatmap", check="recovery.approximate", x="s", y="method"),
        ],
        [
            typical(
                "exp1",
                "iterations until d_error_mean_a < 0.05",
                "about 8",
                (6, 10),
                partial(iterations_until, statistic="d_error_mean_a", level=0.05),
            ),
            _stored("exp1", "support_accuracy_a", "near 100%", (0.95, 1)),
            _stored("exp1", "x_error_mean_a", "near zero", _NEAR_ZERO),
            _stored("exp1", "s_error_relative", "about 0.17", (0.15, 0.19)),
            typical(
                "exp1 sweep",
                "least s with d_error_mean_a > 0.5",
                "past about 12",
                (11, 15),
                partial(
                    first_beyond,
                    statistic="d_error_mean_a",
                    level=0.5,
                    parameter="s",
                    method="paper",
                ),
            ),
        ],
    ),
    Section(
        6,
        "Convergence with denser rows (Experiment 1)",
        "The paper's method at s = 9 and at s = 45, over 200 iterations.",
        [_panel("exp1 sweep", "convergence", method="paper", s=s, replays=5) for s in (9, 45)],
        [
            _stored("exp1 sweep", "d_error_mean_a", "converges", _NEAR_ZERO, method="paper", s=9),
            _stored("exp1 sweep", "d_error_mean_a", "fails", (0.5, 1.42), method="paper", s=45),
        ],
    ),
    Section(
        7,
        "Starts with duplicated atoms (Experiment 2)",
        "The paper does not state the number of iterations; these runs have 50.",
        [
            _panel("exp2", "statistics", statistic="start_error_mean_a"),
            _panel("exp2", "statistics", statistic=_ERRORS),
        ],
        [
            _stored("exp2", "d_error_mean_a", "stable", (0, 0.1), duplicate_ratio=0.5),
            _stored("exp2", "d_error_mean_a", "sharply worse", (0.2, 1.42), duplicate_ratio=1),
        ],
    ),
    Section(
        8,
        "A rank-deficient S (Experiment 3)",
        "S = U Vᵀ for two independent Haar frames, since the paper's recipe does not determine S. "
        "Rank unset is the full-rank construction. The paper's method has 50 iterations.",
        [
            _panel("exp3", "convergence", method="paper", rank=40, replays=5),
            _panel("exp3", "statistics", x="rank", statistic=_ERRORS),
        ],
        [
            _stored("exp1", "coherence_s", "0.14", (0.135, 0.145)),
            _stored("exp3", "coherence_s", "0.59", (0.585, 0.595), method="paper", rank=40),
            _stored("exp3", "coherence_s", "0.92", (0.915, 0.925), method="paper", rank=10),
        ],
    ),
    Section(
        9,
        "The thresholds of Algorithms 3 and 4 (§7.2)",
        "ρ separates the pairs that share an atom from those that do not. Algorithm 4 then passes "
        "a pair only if its score is above 62/64.",
        [_panel("7.2", "pairs", s=s) for s in (2, 3)],
    ),
    Section(
        10,
        "Spectral atoms against a random guess (§7.2)",
        "An atom that is not found counts as √2 away. The second panel is not in the paper: it "
        "lowers Algorithm 4's threshold to 0.75.",
        [
            _panel(spec, "statistics", statistic=["d_error_mean_a", "random_error_a"])
            for spec in ("7.2", "7.2 lower")
        ],
        [_stored("7.2", "d_error_mean_a", "better than random", (0, 1.1), s=s) for s in (2, 3)],
    ),
    Section(
        11,
        "Structural shifts (§7.3)",
        "The paper counts 2 failing pairs among 10,000. That is read here as 2 failing trials of "
        "200, since the trial is the unit of every rate.",
        [
            _bound("6.2", "theorem21.norm.a", 0.05),
            _bound("6.2", "theorem21.condition", 0.05),
            _panel("6.2", "pairs", delta=0.05, replays=200),
        ],
        [
            share_held("6.2", "theorem21.norm.a", 0.05, 200),
            share_held("6.2", "theorem21.condition", 0.05, 200),
            share_held("6.2", "theorem21.angle.a", 0.05, 198),
            mean_of("6.2", "condition_shift", 0.9958, 0.0053),
            mean_of("6.2", "norm_shift_a", 1.1269, 0.0175),
        ],
    ),
]

SOLVER_SPECS = {"exp1 sweep": "s", "exp3": "rank"}

WRONG_BOUNDS = [
    WrongBound(
        "angle",
        "theorem21.angle.a",
        "The proof takes k nonzeros in each row, where there are only s.",
    ),
    WrongBound(
        "columns",
        "lemma14.both.a",
        "The proof bounds one column where the lemma claims all k, and takes σ⁴ for the fourth "
        "moment. Only the probability is repaired, so both rows fail alike. B has so many rows "
        "that Lemma 9 holds, and the term in C cannot account for the violations.",
        is_in_probability=True,
    ),
    WrongBound("low rank", "lemma16.a", "d - 1 stands where k - 1 is needed."),
    WrongBound("gamma", "lemma18.a", "γ inherits that d - 1."),
    WrongBound(
        "orthogonal",
        "lemma18.a",
        "The last exponent of the printed probability is k times too large. This repair changes "
        "only what is promised, so both rows fail alike: the repair promises nothing here.",
    ),
    WrongBound(
        "few rows",
        "lemma11.lower.b",
        "It needs A to have full column rank. Without that, the repair makes no claim.",
    ),
    WrongBound("few rows", "lemma15.b", "It needs the same precondition."),
    WrongBound(
        "scaled",
        "theorem20.error.a",
        "The bound shrinks with the scale of B, which cannot change the error.",
    ),
    WrongBound(
        "feasible",
        "theorem19.feasible.a",
        "A factor s is lost, so the Lasso's constraint excludes the true rows.",
    ),
    WrongBound(
        "dense",
        "theorem19.coefficients.a",
        "The same factor is lost in the bound on the coefficients.",
    ),
    WrongBound(
        "large slack",
        "lemma32.both.a",
        "The exponent δ²/4 holds only up to δ = 4.1. Only the probability is repaired, so both "
        "rows fail alike.",
        is_in_probability=True,
    ),
    WrongBound(
        "two directions",
        "lemma38.a",
        "It sets no condition on ρ. Without Assumption 36, the repair makes no claim.",
    ),
    WrongBound("far atoms", "lemma43.a", "A minimum stands where a maximum is needed."),
    WrongBound(
        "proof 19 model",
        "lemma45.support.a",
        "The rows that use one atom are taken for a fixed set, though that atom's column is full "
        "in them. The repair leaves that column out.",
    ),
    WrongBound("scaled", "lemma48.b", "It has Theorem 20's constant, which shrinks with B."),
]

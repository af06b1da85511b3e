"""How much each step of the proofs of Theorems 19 and 20 gives away."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from trifact_service.report.comparisons import Experiments


class Step(NamedTuple):
    """`check` is one-sided: an id, or an inequality with its observed side on the left."""

    where: str
    quantity: str
    check: str


class Stage(NamedTuple):
    title: str
    spec: str
    steps: list[Step]


@dataclass(frozen=True)
class Proof:
    theorem: int
    text: str
    stages: list[Stage]


@dataclass(frozen=True)
class Slack:
    """`factor` is bound over observed, or its inverse for a lower bound. Below 1 it fails."""

    step: Step
    factor: float | None
    least: float | None
    greatest: float | None
    held: int
    judged: int

    @property
    def decades(self) -> float:
        return math.log10(self.factor) if self.factor else 0.0


_START = "sqrt(s_a) * start_error_max_b"  # the proof's ε̃
PROOFS = [
    Proof(
        19,
        "One iteration of Algorithm 2 on Y_U, from atoms that are 0.001 off. S is nearly "
        "orthogonal and there are many rows, which brings the lemmas to the edge of their own "
        "conditions.",
        [
            Stage(
                "The model",
                "proof 19 model",
                [
                    Step("Lemma 9", "largest singular value of B", "lemma9.upper.b"),
                    Step("Corollary 12", "largest entry of X_A", "entries.upper.a"),
                    Step("Lemma 13", "least singular value of X_A", "lemma13.lower.a"),
                    Step("Lemma 13", "largest singular value of X_A", "lemma13.upper.a"),
                    Step("Lemma 14", "largest squared column of X_A", "lemma14.upper.a"),
                    Step("Lemma 15", "coherence of D_B", "lemma15.b"),
                    Step("Lemma 16", "norm of D_B", "lemma16.b"),
                    Step("Lemma 31", "norm of the support", "lemma31.a"),
                    Step("Lemma 32", "fullest column", "lemma32.upper.a"),
                    Step("Lemma 45", "support of one atom's rows", "lemma45.support.a"),
                    Step("Lemma 45, corrected", "the same", "lemma45.support.a.corrected"),
                    Step("Lemma 45", "one atom's rows of X_A", "lemma45.coefficients.a"),
                    Step("Lemma 45, corrected", "the same", "lemma45.coefficients.a.corrected"),
                ],
            ),
            Stage(
                "Each lemma on the estimate, given the measured values of its inputs",
                "proof 19",
                [
                    Step("Lemma 43, corrected", "isometry constant", "lemma43.a.corrected"),
                    Step("Theorem 33", "row error of the Lasso", "theorem33.error.a"),
                    Step("Lemma 42", "entry error of the Lasso", "lemma42.error.a"),
                    Step(
                        "Lemma 31",
                        "norm of the error of X_A",
                        "gap_norm_a <= 2 * gap_entry_a * sqrt(n * s_a**2 / k)",
                    ),
                    Step("Lemma 44", "G₂", "lemma44.a"),
                    Step("Lemma 46", "G₃", "lemma46.a"),
                    Step("Lemma 34, Eq. 94", "G₁", "lemma34.inverse.a"),
                    Step("Lemma 34, Eq. 92", "what is mixed into an atom", "lemma34.leak.a"),
                    Step("Lemma 34, Eq. 91", "distance of the new atom", "lemma34.distance.a"),
                ],
            ),
            Stage(
                "The lemmas chained, so that their slacks multiply",
                "proof 19",
                [
                    Step("Eq. 231", "entry error of X_A", "theorem19.coefficients.a.corrected"),
                    Step(
                        "Eq. 251",
                        "T₁",
                        "estimate_sigma_max_a * gap_norm_a / estimate_sigma_min_a**2"
                        f" <= theta6_a * s_a * {_START}",
                    ),
                    Step(
                        "Eq. 254",
                        "what is mixed into an atom",
                        f"leak_max_a <= (theta7_a + theta8_a) * sqrt(s_a**3 / k) * {_START}",
                    ),
                    Step(
                        "Eqs. 255-258",
                        "error of D_B after the iteration",
                        f"d_error_max_b <= sqrt(2) / 0.6 * theta9_a * sqrt(s_a**3 / k) * {_START}",
                    ),
                ],
            ),
        ],
    ),
    Proof(
        20,
        "Algorithm 3 on Y_U at the setting of §7.2. Condition (63) needs a Δ so small that "
        "Lemma 9 fails at this size, and with it the steps that rest on it. Lemma 37 needs "
        "k ≥ 1536 s³, so it promises nothing here.",
        [
            Stage(
                "The model",
                "proof 20 model",
                [
                    Step("Lemma 9", "largest singular value of B", "lemma9.upper.b"),
                    Step("Corollary 12", "least entry of X_A", "entries.lower.a"),
                    Step("Corollary 12", "largest entry of X_A", "entries.upper.a"),
                    Step("Lemma 15", "coherence of D_B", "lemma15.b"),
                    Step("Lemma 18", "norm of 20 rows of Y_U", "lemma18.a"),
                ],
            ),
            Stage(
                "The correlation graph, and the atom from one pair",
                "proof 20",
                [
                    Step("Lemma 47", "products of rows that share no atom", "lemma47.upper.a"),
                    Step("Lemma 47", "products of rows that share one", "lemma47.lower.a"),
                    Step(
                        "Assumption 36", "ρ above rows that share no atom", "assumption36.upper.a"
                    ),
                    Step("Assumption 36", "ρ below rows that share one", "assumption36.lower.a"),
                    Step("Lemma 37", "scores of pairs that share one atom", "lemma37.unique.a"),
                    Step("Lemma 37", "scores of other connected pairs", "lemma37.other.a"),
                    Step("Lemma 38", "neighbours with only that atom", "lemma38.a"),
                    Step("Lemma 48", "squared error of an atom", "lemma48.a"),
                    Step("Lemma 48, corrected", "the same", "lemma48.a.corrected"),
                ],
            ),
            Stage(
                "The theorem",
                "proof 20",
                [
                    Step("Theorem 20", "error of D_B", "theorem20.error.b"),
                    Step("Theorem 20, corrected", "the same", "theorem20.error.b.corrected"),
                ],
            ),
        ],
    ),
]


def slacks(experiments: Experiments, stage: Stage) -> Iterator[Slack]:
    """The median over the trials, and the extremes."""
    experiment, checks = experiments[stage.spec], [step.check for step in stage.steps]
    rates = experiment.records("violation-rates", check=checks)
    closeness = experiment.records("tightness", check=checks)
    for step, rate, row in zip(stage.steps, rates, closeness, strict=True):
        ratios = [row["ratio"][name] for name in ("median", "min", "max")]
        if row["direction"] == "at_most":
            ratios = [1 / ratios[at] if ratios[at] else None for at in (0, 2, 1)]
        judged = rate["trials"] - rate["undefined"] - rate["errors"]
        factor, least, greatest = ratios
        yield Slack(step, factor, least, greatest, judged - rate["violations"], judged)


def slack_text(factor: float | None) -> str:
    """Three significant digits.

    >>> slack_text(1223783.0), slack_text(20.24), slack_text(1.0)
    ('1,220,000', '20.2', '1.00')
    """
    if factor is None:
        return "-"
    return f"{float(f'{factor:.3g}'):,.0f}" if factor >= 99.95 else f"{factor:#.3g}"

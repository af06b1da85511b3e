"""One side of the auxiliary problem, as a trial hands it to a solver."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from trifact.checks.vocabulary import Scope
from trifact.model.auxiliary import AuxiliarySide
from trifact.model.constants import CONSTANTS
from trifact.model.generator import Keys
from trifact.model.laws import model_numbers
from trifact.model.trial import Trial

_CONSTANTS = {constant.name: constant for constant in CONSTANTS}


@dataclass(frozen=True)
class SideProblem:
    """Y = X D. The side of Y and X is `side`, and that of the dictionary is `other`.

    `sparsity` is the count of X's fullest row.
    """

    truth: AuxiliarySide
    side: str
    other: str
    parameters: Mapping[str, Any]
    sparsity: int
    numbers: Mapping[str, float]
    keys: Keys

    def key(self, purpose: str) -> int:
        return self.keys(f"{purpose} {self.side}")

    def constant(self, name: str) -> float:
        """A sided constant of Table 1 at the solver's own Δ, never at a check's."""
        scope = Scope(_CONSTANTS)
        scope |= {**self.parameters, **self.numbers}
        scope["delta"] = self.parameters["solver_delta"]
        return float(scope[f"{name}_{self.side}"])


def side_problems(trial: Trial, latent: Mapping[str, float]) -> tuple[SideProblem, SideProblem]:
    """Where the model has no greatest count or magnitude, thresholds take the trial's own."""
    p, numbers = trial.parameters, {**latent, **model_numbers(trial.parameters, trial.options)}
    s_a, s_b = numbers["s_max_a"], numbers["s_max_b"] = trial.sparsity
    for name, factor in (("amp_max_a", trial.A), ("amp_max_b", trial.B)):
        if math.isnan(numbers.get(name, 0)):
            numbers[name] = np.abs(factor).max()
    return (
        SideProblem(trial.auxiliary.u, "a", "b", p, s_a, numbers, trial.key),
        SideProblem(trial.auxiliary.v, "b", "a", p, s_b, numbers, trial.key),
    )

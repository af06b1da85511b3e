"""One side of the auxiliary problem, as a trial hands it to a solver."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from trifact.checks.vocabulary import Scope
from trifact.model.auxiliary import AuxiliarySide
from trifact.model.constants import CONSTANTS
from trifact.model.generator import Keys
from trifact.model.trial import Trial

_CONSTANTS = {constant.name: constant for constant in CONSTANTS}


@dataclass(frozen=True)
class SideProblem:
    """Y = X D. The side of Y and X is `side`, and that of the dictionary is `other`."""

    truth: AuxiliarySide
    side: str
    other: str
    parameters: Mapping[str, Any]
    latent_statistics: Mapping[str, float]
    keys: Keys

    @property
    def sparsity(self) -> int:
        return int(self.parameters[f"s_{self.side}"])

    def key(self, purpose: str) -> int:
        return self.keys(f"{purpose} {self.side}")

    def constant(self, name: str) -> float:
        """A sided constant of Table 1 at the solver's own Δ, never at a check's."""
        scope = Scope(_CONSTANTS)
        scope |= {**self.parameters, **self.latent_statistics}
        scope["delta"] = self.parameters["solver_delta"]
        return float(scope[f"{name}_{self.side}"])


def side_problems(trial: Trial, latent: Mapping[str, float]) -> tuple[SideProblem, SideProblem]:
    shared = trial.parameters, latent, trial.key
    u, v = trial.auxiliary.u, trial.auxiliary.v
    return SideProblem(u, "a", "b", *shared), SideProblem(v, "b", "a", *shared)

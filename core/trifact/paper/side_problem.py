"""One side of the auxiliary problem, as a trial hands it to a solver."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from trifact.checks.check import Scope
from trifact.model.auxiliary import Auxiliary, AuxiliarySide
from trifact.model.generator import Keys
from trifact.study.parameters import as_numbers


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
        scope = Scope(as_numbers("recovery", self.parameters), **self.latent_statistics)
        scope["delta"] = self.parameters["solver_delta"]
        return float(scope[f"{name}_{self.side}"])


def side_problems(
    auxiliary: Auxiliary, parameters: Mapping[str, Any], latent: Mapping[str, float], keys: Keys
) -> tuple[SideProblem, SideProblem]:
    return (
        SideProblem(auxiliary.u, "a", "b", parameters, latent, keys),
        SideProblem(auxiliary.v, "b", "a", parameters, latent, keys),
    )

"""The checks of each kind."""

from trifact.checks.check import Check
from trifact.kinds.bounds import lemmas
from trifact.kinds.recovery import theorem19
from trifact.kinds.spectral import theorem20

CATALOGUE: dict[str, dict[str, Check]] = {
    kind: {check.id: check for check in checks}
    for kind, checks in {
        "bounds": lemmas.CHECKS,
        "recovery": theorem19.CHECKS,
        "spectral": theorem20.CHECKS,
    }.items()
}

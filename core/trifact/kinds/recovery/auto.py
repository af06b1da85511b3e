"""`method: auto`: the function behind the estimator and `trifact fit`, on a trial's R."""

from trifact.common.arrays import Floats
from trifact.fitting.fit import fit_matrix
from trifact.kinds.recovery.estimate import Estimate, Watcher, timed, unit_atoms
from trifact.model.trial import Trial
from trifact.paper.alternating import least_squares
from trifact.solving.product import Product


def solve(trial: Trial, found: dict[str, float], watch: Watcher | None) -> Estimate:
    p = trial.parameters
    # Without noise or gaps R is only multiplied by, never formed, so n and m can be millions.
    R = Product(trial.A @ trial.latent, trial.B) if trial.is_plain_product else trial.R

    def observe(side: int, X: Floats) -> None:
        Y = (trial.auxiliary.u, trial.auxiliary.v)[side].observations
        assert watch is not None
        watch(side, *unit_atoms(X, least_squares(X, Y))[:2])

    sizes, rng = (p["k"], trial.sparsity), trial.rng_for("solver")
    with timed(found):
        factors = fit_matrix(R, *sizes, rng, observe=observe if watch else None)
    found["iterations_a"], found["iterations_b"] = factors.side_iterations
    return Estimate.of_factors(trial, factors.A, factors.S, factors.B)

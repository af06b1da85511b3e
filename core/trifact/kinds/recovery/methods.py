"""The solvers that a `recovery` trial can run on one side. A new method is one more function."""

from collections.abc import Callable

import numpy as np

from trifact.common.arrays import Floats
from trifact.kinds.spectral.atom_trial import run_algorithm_3
from trifact.paper.alignment import Alignment
from trifact.paper.alternating import alternate
from trifact.paper.fista import fista_code
from trifact.paper.lasso import constrained_lasso
from trifact.paper.side_problem import SideProblem
from trifact.paper.starts import perturbed_atoms, random_atoms, with_duplicates
from trifact.solver import learn_dictionary
from trifact.solver.coding import Observer

# Returns X and D, and adds its own statistics to the dictionary that it is given.
Method = Callable[[SideProblem, dict[str, float], Observer | None], tuple[Floats, Floats]]

# Theorem 19's threshold shrinks with the dictionary's error, and must stay above rounding.
_LEAST_DICTIONARY_ERROR = 1e-13


def _auto(
    problem: SideProblem, found: dict[str, float], observe: Observer | None
) -> tuple[Floats, Floats]:
    rng = np.random.default_rng(problem.key("solver") % 2**64)
    Y, k = problem.truth.observations, problem.parameters["k"]
    coding = learn_dictionary(Y, k, problem.sparsity, rng, observe)
    found[f"iterations_{problem.side}"] = coding.iterations
    return coding.coefficients, coding.dictionary


def _paper(
    problem: SideProblem, found: dict[str, float], observe: Observer | None
) -> tuple[Floats, Floats]:
    def code(D: Floats) -> Floats:
        return fista_code(problem.truth.observations, D, problem.sparsity)

    return _algorithm_2(problem, code, found, observe)


def _theorem19(
    problem: SideProblem, found: dict[str, float], observe: Observer | None
) -> tuple[Floats, Floats]:
    """ε_t = s·M·ε^D and ρ_t = 8.6·ε_t, with the factor s that §7.1.1 loses. ε^D needs the truth."""
    scale = problem.sparsity * problem.constant("entry_upper")

    def code(D: Floats) -> Floats:
        error = Alignment.of(D, problem.truth.dictionary).atom_errors.max()
        tolerance = scale * max(error, _LEAST_DICTIONARY_ERROR)
        found.setdefault(f"lasso_tolerance_{problem.side}", tolerance)
        found.setdefault(f"lasso_threshold_{problem.side}", 8.6 * tolerance)
        X = constrained_lasso(problem.truth.observations, D, tolerance)
        return np.where(np.abs(X) >= 8.6 * tolerance, X, 0.0)

    return _algorithm_2(problem, code, found, observe)


def _algorithm_2(
    problem: SideProblem,
    code: Callable[[Floats], Floats],
    found: dict[str, float],
    observe: Observer | None,
) -> tuple[Floats, Floats]:
    p, truth = problem.parameters, problem.truth
    start = random_atoms(problem.key("start"), *truth.dictionary.shape)
    if p["init"] == "perturbed":
        start = perturbed_atoms(problem.key("start"), truth.dictionary, p["init_error"])
    elif p["init"] == "spectral":
        atoms = run_algorithm_3(problem, found)[0][: p["k"]]
        start[: len(atoms)] = atoms  # random atoms make up any shortfall
    start = with_duplicates(problem.key("duplicates"), start, p["duplicate_ratio"])

    alignment = Alignment.of(start, truth.dictionary)
    residuals = truth.observations - truth.coefficients @ alignment.rows(start)
    found |= alignment.statistics("start_error", problem.other)
    found[f"start_residual_{problem.side}"] = np.linalg.norm(residuals, axis=1).max()
    found[f"iterations_{problem.side}"] = p["iterations"]
    return alternate(truth.observations, start, code, p["iterations"], observe)


METHODS: dict[str, Method] = {"auto": _auto, "paper": _paper, "theorem19": _theorem19}

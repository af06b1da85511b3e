"""Algorithm 2 as the paper's experiments run it, and as Theorem 19 states it."""

from collections.abc import Callable
from functools import partial

import numpy as np

from trifact.common.arrays import Floats
from trifact.kinds.recovery.estimate import Estimate, Watcher, timed
from trifact.kinds.spectral.atom_trial import run_algorithm_3
from trifact.model.trial import Trial
from trifact.paper.alignment import Alignment
from trifact.paper.alternating import alternate
from trifact.paper.fista import fista_code
from trifact.paper.lasso import constrained_lasso
from trifact.paper.side_problem import SideProblem, side_problems
from trifact.paper.starts import perturbed_atoms, random_atoms, with_duplicates
from trifact.solving.coding import Observer

# Returns X and D, and adds its own statistics to the dictionary that it is given.
_Method = Callable[[SideProblem, dict[str, float], Observer | None], tuple[Floats, Floats]]

# Theorem 19's threshold shrinks with the dictionary's error, and must stay above rounding.
_LEAST_DICTIONARY_ERROR = 1e-13


def _on_each_side(
    method: _Method, trial: Trial, found: dict[str, float], watch: Watcher | None
) -> Estimate:
    problems = side_problems(trial, found.copy())
    with timed(found):
        u, v = (
            method(problem, found, partial(watch, side) if watch else None)
            for side, problem in enumerate(problems)
        )
    return Estimate((u, v))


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


paper, theorem19 = partial(_on_each_side, _paper), partial(_on_each_side, _theorem19)

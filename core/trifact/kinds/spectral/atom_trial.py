"""A `spectral` trial: Algorithm 3 on each side, against the true dictionaries."""

from typing import Any

import numpy as np

from trifact.common.arrays import Floats
from trifact.model.coherence import measure_latent
from trifact.model.streams import distinct_pairs
from trifact.model.trial import Trial
from trifact.paper.alignment import Alignment
from trifact.paper.correlation_graph import Bits, correlation_graph, intersection_score
from trifact.paper.side_problem import SideProblem, side_problems
from trifact.paper.spectral import spectral_atoms, threshold_from_data
from trifact.paper.starts import random_atoms

_PLACE_IN_WINDOW = 0.95  # §7.2 takes ρ close to the window's upper end
_PAIRS_IN_DETAILS = 20_000


def choose_threshold(problem: SideProblem) -> tuple[float, bool]:
    """ρ, and whether it comes from the window of Eqs. 64-65."""
    low, high = problem.constant("rho_lower"), problem.constant("rho_upper")
    if low <= high:
        return low + _PLACE_IN_WINDOW * (high - low), True
    Y, p = problem.truth.observations, problem.parameters
    return threshold_from_data(Y, p["k"], p[f"s_{problem.side}"]), False  # the mean sets overlaps


def run_algorithm_3(problem: SideProblem, found: dict[str, float]) -> tuple[Floats, Bits]:
    """The atoms and the graph. Records the threshold, and how many atoms there were."""
    Y, p = problem.truth.observations, problem.parameters
    rho, from_window = choose_threshold(problem)
    graph = correlation_graph(Y, rho)
    atoms = spectral_atoms(Y, graph, p["xi"], p["rho_p"])
    found[f"rho_{problem.side}"], found[f"rho_from_window_{problem.side}"] = rho, from_window
    found[f"atoms_found_{problem.other}"] = len(atoms)
    return atoms, graph


def measure(trial: Trial, details: dict[str, Any] | None) -> dict[str, float]:
    found = measure_latent(trial.latent)
    for problem in side_problems(trial, found.copy()):
        truth = problem.truth.dictionary
        atoms, graph = run_algorithm_3(problem, found)
        found |= Alignment.of(atoms, truth).statistics("d_error", problem.other)
        guess = Alignment.of(random_atoms(problem.key("start"), *truth.shape), truth)
        found[f"random_error_{problem.other}"] = guess.atom_errors.mean()
        found[f"edges_{problem.side}"] = int(np.bitwise_count(graph).sum()) // 2
        if details is not None:
            details[f"D_{problem.other.upper()}_estimate"] = atoms
            details |= _sampled_pairs(problem, graph)
    return found


def _sampled_pairs(problem: SideProblem, graph: Bits) -> dict[str, Any]:
    Y, support = problem.truth.observations, problem.truth.coefficients != 0
    first, second = distinct_pairs(problem.key("pairs"), len(Y), _PAIRS_IN_DETAILS).reshape(-1, 2).T
    scores = [
        intersection_score(graph, graph[i] & graph[j], 0.0)
        for i, j in zip(first, second, strict=True)
    ]
    return {
        f"pair_product_{problem.side}": np.abs(np.vecdot(Y[first], Y[second])),
        f"pair_shared_atoms_{problem.side}": (support[first] & support[second]).sum(axis=1),
        f"pair_score_{problem.side}": np.array(scores),
    }

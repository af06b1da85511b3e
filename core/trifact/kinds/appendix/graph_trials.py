"""What the steps of Theorem 20's proof speak of, measured against the true supports."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from trifact.common.arrays import Flags, Floats, Integers
from trifact.kinds.appendix.proof20 import PAIRS
from trifact.kinds.spectral.atom_trial import choose_threshold
from trifact.model.coherence import measure_latent
from trifact.model.streams import distinct_pairs
from trifact.model.trial import Trial
from trifact.paper.correlation_graph import (
    Bits,
    correlation_graph,
    intersection_score,
    overlap,
    pack,
    unpack,
)
from trifact.paper.side_problem import SideProblem, side_problems
from trifact.paper.spectral import leading_direction

_PRODUCTS_AT_ONCE = 2**18
_CANDIDATES = 2**16

# Adds the pairs that it sampled to the dictionary that it is given.
_OfSide = Callable[[SideProblem, dict[str, Any]], dict[str, float]]


def _on_each_side(
    of_side: _OfSide, trial: Trial, details: dict[str, Any] | None
) -> dict[str, float]:
    found: dict[str, float] = {}
    for problem in side_problems(trial, measure_latent(trial.latent)):
        own = of_side(problem, {} if details is None else details)
        found |= {f"{name}_{problem.side}": value for name, value in own.items()}
    return found


def _products(problem: SideProblem, _: dict[str, Any]) -> dict[str, float]:
    Y, support = problem.truth.observations, (problem.truth.coefficients != 0).astype(np.float32)
    least, greatest, step = math.inf, 0.0, max(16, _PRODUCTS_AT_ONCE // len(Y))
    for start in range(0, len(Y), step):
        sizes = np.abs(Y[start : start + step] @ Y[start:].T)
        shared = support[start : start + step] @ support[start:].T
        np.fill_diagonal(shared, -1)  # a row and itself are no pair
        least = min(least, sizes[shared == 1].min(initial=math.inf))
        greatest = max(greatest, sizes[shared == 0].max(initial=0.0))
    return {"product_one_min": least, "product_none_max": greatest}


def _neighbours(problem: SideProblem, details: dict[str, Any]) -> dict[str, float]:
    Y, support = problem.truth.observations, problem.truth.coefficients != 0
    graph, atoms = correlation_graph(Y, choose_threshold(problem)[0]), pack(support)
    candidates = distinct_pairs(problem.key("lemma pairs"), len(Y), _CANDIDATES).reshape(-1, 2)
    first, second = candidates.T
    is_unique = np.bitwise_count(atoms[first] & atoms[second]).sum(axis=1) == 1
    is_edge = graph[first, second // 64] >> (second % 64).astype(np.uint64) & np.uint64(1) == 1

    found: dict[str, float] = {}
    samples, scores = {}, {}
    for name, chosen in (("unique", is_unique), ("other", is_edge & ~is_unique)):
        samples[name] = pairs = list(islice(_with_neighbours(graph, candidates[chosen]), PAIRS))
        shared = [graph[i] & graph[j] for i, j in pairs]
        scores[name] = [intersection_score(graph, own, 0.0) for own in shared]
        found[f"{name}_pairs"] = len(pairs)
        found[f"{name}_neighbours"] = min((overlap(own, own) for own in shared), default=0)
        details[f"{name}_sample_{problem.side}"] = np.array(pairs, np.int64).reshape(-1, 2)

    shares, errors = [], []
    for i, j in samples["unique"]:
        rows = unpack(graph[i] & graph[j], len(Y))
        shares.append(_pure_share(support[rows], support[i], support[j]))
        atom = problem.truth.dictionary[(support[i] & support[j]).argmax()]
        errors.append(_squared_error(Y[rows], atom))
    # Without a pair these have no value, and their checks are undefined.
    return found | {
        "unique_score_min": min(scores["unique"], default=math.nan),
        "other_score_max": max(scores["other"], default=math.nan),
        "unique_share_min": min(shares, default=math.nan),
        "unique_error_max": max(errors, default=math.nan),
    }


def _with_neighbours(graph: Bits, pairs: Integers) -> Iterator[tuple[int, int]]:
    """Algorithm 4 has no score for fewer than two shared neighbours."""
    return ((i, j) for i, j in pairs.tolist() if overlap(graph[i], graph[j]) >= 2)


def _pure_share(neighbours: Flags, first: Flags, second: Flags) -> float:
    """|Ñ|/|N| of Eq. 98, from the supports of the neighbours and of the pair."""
    either = first | second
    return float((neighbours[:, either] == (first & second)[either]).all(axis=1).mean())


def _squared_error(rows: Floats, atom: Floats) -> float:
    leading = leading_direction(rows)
    return min(float(np.sum((atom - sign * leading) ** 2)) for sign in (1, -1))


products, neighbours = partial(_on_each_side, _products), partial(_on_each_side, _neighbours)

"""Algorithm 3: one atom from each pair of rows that seems to share exactly one."""

import math

import numpy as np
from numba import njit
from scipy.linalg import eigh

from trifact.common.arrays import Floats
from trifact.paper.correlation_graph import (
    Bits,
    among,
    intersection_score,
    members,
    overlap,
    pack,
    restricted,
    unpack,
)

_ROWS_FOR_THRESHOLD = 1000


def threshold_from_data(Y: Floats, k: int, s: int) -> float:
    """The ρ that connects as many pairs as share an atom under Assumption 1."""
    rows = Y[:_ROWS_FOR_THRESHOLD]
    if len(rows) < 2:
        return 0.0
    products = np.abs(rows @ rows.T)[np.triu_indices(len(rows), 1)]
    return float(np.quantile(products, math.comb(k - s, s) / math.comb(k, s)))


def leading_direction(rows: Floats) -> Floats:
    """The first right singular vector."""
    d = rows.shape[1]
    return eigh(rows.T @ rows, subset_by_index=[d - 1, d - 1])[1][:, 0]


def spectral_atoms(Y: Floats, graph: Bits, xi: float, rho_p: float) -> Floats:
    """The atoms of the literal loop over the edges i < j, in its order. There may be any number."""
    n, d = Y.shape
    atoms = np.empty((0, d))
    clusters, energies = np.empty((0, graph.shape[1]), dtype=np.uint64), np.empty((0, 3))
    squared_lengths = np.vecdot(Y, Y)
    # ‖v ∓ a‖ ≤ 2ξ is |cos| ≥ 1 - 2ξ². See `_next_edge` for the ratio that guarantees it.
    least_cosine = max(1 - 2 * xi**2, 0)
    ratio = 1.001 * max(1, least_cosine**2 / max(1 - least_cosine**2, 1e-300))
    i = j = 0
    while True:
        i, j = _next_edge(graph, i, j, rho_p, clusters, energies, ratio)
        if i == n:
            return atoms
        rows = Y[unpack(graph[i] & graph[j], n)]
        atom = leading_direction(rows)
        distances = np.linalg.norm(np.vstack([atoms - atom, atoms + atom]), axis=1)
        if distances.min(initial=math.inf) > 2 * xi:
            along = Y @ atom
            inside = along**2 > 0.25 * np.median((rows @ atom) ** 2)
            inside[np.argmax(along**2)] = True
            across = Y[inside] - np.outer(along[inside], atom)
            spread = np.linalg.eigvalsh(across.T @ across)[-1]
            energy = [np.min(along[inside] ** 2), spread, squared_lengths.max()]
            atoms, energies = np.vstack([atoms, atom]), np.vstack([energies, energy])
            clusters = np.vstack([clusters, pack(inside)])


@njit(cache=True)
def _next_edge(
    graph: Bits, i: int, after: int, rho_p: float, clusters: Bits, energies: Floats, ratio: float
) -> tuple[int, int]:
    """The next edge that passes Algorithm 4 and might give a new atom, or (n, n).

    Let L = Σ yᵀy over an edge's shared neighbours, q = a L aᵀ for a known atom a, and μ the
    largest eigenvalue of L across a. If q > μ, the leading vector of L has cos² ≥ q/(q + μ) with
    a. Both follow from counting the neighbours in a's cluster, whose `energies` are the least
    (y·a)², the μ of the whole cluster, and the greatest ‖y‖² of any row.
    """
    n = len(graph)
    while i < n:
        near = np.flatnonzero(clusters[:, i // 64] >> np.uint64(i % 64) & np.uint64(1))
        # Shared neighbours are neighbours of i, and sets of those alone are much shorter.
        neighbours = members(graph[i])
        inner = among(graph, neighbours)
        own = restricted(clusters[near], neighbours)
        for place in range(np.searchsorted(neighbours, after, "right"), len(neighbours)):
            shared = inner[place]
            size, known = overlap(shared, shared), False
            for p, atom in enumerate(near):
                inside = overlap(shared, own[p])
                across = energies[atom, 1] + (size - inside) * energies[atom, 2]
                known |= inside * energies[atom, 0] > ratio * across
            if not known and intersection_score(inner, shared, rho_p) > rho_p:
                return i, neighbours[place]
        i += 1
        after = i
    return n, n

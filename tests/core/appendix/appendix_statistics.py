"""The appendix's statistics from dense matrices, by loops that follow the paper's words."""

from itertools import combinations, permutations
from math import comb, inf, nan, prod, sqrt

import numpy as np
from numpy.linalg import norm, pinv
from scipy.optimize import linear_sum_assignment


def chances(k, s, support, skew):
    """E[χᵀχ], over every order in which a row can draw its atoms."""
    weights, total = np.arange(1, k + 1) ** -float(skew), np.zeros((k, k))
    sizes = {s: 1}
    if support == "bernoulli":
        sizes = {c: comb(k, c) * (s / k) ** c * (1 - s / k) ** (k - c) for c in range(1, k + 1)}
    for size, chance in sizes.items():
        for order in permutations(range(k), size):
            left = (np.delete(weights, order[:at]).sum() for at in range(size))
            total[np.ix_(order, order)] += chance * prod(weights[list(order)]) / prod(left)
    return total


def of_coefficients(A, X, scales, moment):
    support, k = (A != 0) * 1.0, A.shape[1]
    values = np.linalg.svd(np.vstack([A, np.zeros((k, k))]), compute_uv=False)
    scaled = np.linalg.svd(np.diag(scales) @ moment @ np.diag(scales), compute_uv=False)
    found = {
        "atom_uses_min": support.sum(0).min(),
        "atom_uses_max": support.sum(0).max(),
        "support_norm": norm(support, 2),
        "moment_deviation": norm(A.T @ A / len(A) - moment, 2),
        "moment_norm": norm(moment, 2),
        "sigma_second": values[min(1, k - 1)],
        "x_moment_min": scaled[-1],
        "x_moment_max": scaled[0],
    }
    for name, Y in (("atom_support", support), ("atom_rows", X)):
        rows = [Y * support[:, [i]] for i in range(k)]
        found[f"{name}_norm"] = max(norm(own, 2) for own in rows)
        found[f"{name}_rest"] = max(
            norm(own * (np.arange(k) != i), 2) for i, own in enumerate(rows)
        )
    return found


def isometry(D, s):
    found = 0
    for rows in combinations(range(len(D)), min(s, len(D))):
        values = np.linalg.svd(np.hstack([D[list(rows)], np.zeros((len(rows), s))]))[1] ** 2
        found = max(found, values[0] - 1, 1 - values[-1])
    return found


def aligned(X, D, truth):
    order = linear_sum_assignment(-np.abs(truth @ D.T))[1]
    signs = np.where(np.sum(D[order] * truth, axis=1) < 0, -1, 1)
    return X[:, order] * signs, D[order] * signs[:, None]


def of_estimate(Y, X, D, X_hat, D_hat, s, lasso):
    (n, k), gap = X.shape, X - X_hat
    G1, G4 = norm(np.linalg.inv(X_hat.T @ X_hat), 2), norm(X_hat, 2) * norm(gap, 2)
    update, atoms = pinv(X_hat) @ X @ D, []
    for i in range(k):
        leak = norm(np.delete((pinv(X_hat) @ X)[i], i))
        cross = norm(np.delete((X_hat.T @ gap)[i], i))
        overlap = norm(X_hat[:, i] @ np.delete(X_hat, i, axis=1))
        distance = norm(update[i] - update[i] @ D[i] * D[i]) / norm(update[i])
        G = norm(X[:, i]) + 2 * abs(gap).max() * sqrt(n * s**2 / k)
        bound = leak * norm(D, 2) / (1 - G1 * G4 - leak * norm(D, 2))
        atoms.append((distance, leak, cross, overlap, G, bound))
    distance, leak, cross, overlap, G, bound = np.array(atoms).T
    assert (bound > 0).all()
    i, j = np.argmax(distance / bound), np.argmax(leak / (G1 * cross + G4 * G1**2 * overlap))
    fullest, shift = (X != 0).sum(1).max(), norm(D_hat - D, axis=1).max()
    noise, tolerance = norm(Y - X @ D_hat, axis=1).max(), fullest * abs(X).max() * shift
    coded = lasso(X @ D, D_hat, tolerance)
    coded = coded * (abs(coded) >= 8.6 * tolerance)
    found = {
        "gap_entry": abs(gap).max(),
        "gap_norm": norm(gap, 2),
        "gap_outside": ((X == 0) & (X_hat != 0)).sum(),
        "truth_sigma_min": norm(X, -2),
        "truth_sigma_max": norm(X, 2),
        "truth_d_norm": norm(D, 2),
        "estimate_rank": np.linalg.matrix_rank(X_hat),
        "estimate_sigma_min": G1**-0.5,
        "estimate_sigma_max": norm(X_hat, 2),
        "leak_max": leak.max(),
        "eq91_distance": distance[i],
        "eq91_leak": leak[i],
        "eq92_leak": leak[j],
        "eq92_cross": cross[j],
        "eq92_overlap": overlap[j],
        "cross_ratio": (cross / G).max(),
        "overlap_ratio": (overlap / G).max(),
        "isometry_order": fullest,
        "isometry_shift": shift,
        "lasso_noise": noise,
        "lasso_error": norm(lasso(Y, D_hat, noise) - X, axis=1).max(),
        "coding_order": fullest,
        "coding_shift": shift,
        "coding_least": abs(X[X != 0]).min(),
        "coding_greatest": abs(X).max(),
        "coding_coherence": max(abs(a @ b) for a, b in combinations(D, 2)),
        "coding_error": abs(coded - X).max(),
        "coding_wrong": sum(
            set(a.nonzero()[0]) != set(b.nonzero()[0]) for a, b in zip(coded, X, strict=True)
        ),
    }
    for name, matrix, order in (
        ("isometry", D, fullest),
        ("estimate_isometry", D_hat, fullest),
        ("double_isometry", D_hat, 2 * fullest),
    ):
        found[f"{name}_low"] = found[f"{name}_high"] = isometry(matrix, order)
    return found


def of_graph(Y, X, D, rho, samples):
    """`samples` has the sampled pairs of each class."""
    used, sizes = [set(row.nonzero()[0]) for row in X], abs(Y @ Y.T)
    products = {0: [0.0], 1: [inf]}
    for i, j in combinations(range(len(Y)), 2):
        products.setdefault(len(used[i] & used[j]), []).append(sizes[i, j])
    found = {"product_one_min": min(products[1]), "product_none_max": max(products[0])}
    scores, shares, errors = {"unique": [], "other": []}, [], []
    for name, pairs in samples.items():
        counts = []
        for i, j in pairs:
            near = [
                t for t in range(len(Y)) if t not in (i, j) and min(sizes[t, i], sizes[t, j]) > rho
            ]
            counts.append(len(near))
            scores[name].append(np.mean([sizes[t, u] > rho for t, u in combinations(near, 2)]))
            common = used[i] & used[j]
            assert len(common) == 1 if name == "unique" else len(common) != 1 and sizes[i, j] > rho
            if name == "unique":
                shares.append(
                    np.mean([used[t] & used[i] == used[t] & used[j] == common for t in near])
                )
                u, atom = np.linalg.svd(Y[near])[2][0], D[common.pop()]
                errors.append(min(norm(atom - u), norm(atom + u)) ** 2)
        found |= {f"{name}_pairs": len(pairs), f"{name}_neighbours": min(counts, default=0)}
    return found | {
        "unique_score_min": min(scores["unique"], default=nan),
        "other_score_max": max(scores["other"], default=nan),
        "unique_share_min": min(shares, default=nan),
        "unique_error_max": max(errors, default=nan),
    }

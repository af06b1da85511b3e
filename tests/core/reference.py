"""The paper taken literally: form R, take its dense SVD, and follow each definition.

Nothing here is shared with the product. The benchmarks use it as their slow baseline.
"""

from types import SimpleNamespace

import numpy as np
from numpy.linalg import norm


def rank(singular_values):
    return int(np.sum(singular_values > 1e-13 * singular_values[0]))


def spectrum(matrix):
    return np.linalg.svd(matrix, compute_uv=False)


def coherence(rows):
    unit = rows / norm(rows, axis=1, keepdims=True)
    return np.abs(unit @ unit.T - np.eye(len(rows)))[~np.eye(len(rows), dtype=bool)].max(initial=0)


def auxiliary(A, S, B):
    """Definition 5."""
    n, m = len(A), len(B)
    R = A @ S @ B.T
    U, sigma, Vt = np.linalg.svd(R, full_matrices=False)
    d = rank(sigma)
    U, sigma, V = U[:, :d], sigma[:d], Vt[:d].T
    F_A, F_B = S.T @ A.T @ U, S @ B.T @ V
    L_A, L_B = np.diag(1 / norm(F_A, axis=1)), np.diag(1 / norm(F_B, axis=1))
    return SimpleNamespace(
        R=R, sigma=sigma, F_A=F_A, F_B=F_B, D_A=L_A @ F_A, D_B=L_B @ F_B,
        Y_U=R @ V / np.sqrt(n * m), Y_V=R.T @ U / np.sqrt(n * m),
        X_A=A @ np.linalg.inv(L_B) / np.sqrt(n * m), X_B=B @ np.linalg.inv(L_A) / np.sqrt(n * m),
        S_tilde=n * m * L_B @ S @ L_A,
    )  # fmt: skip


def statistics(A, S, B, sampled):
    """Every statistic of a `bounds` trial. `sampled` holds the rows and pairs that it drew."""
    aux, k = auxiliary(A, S, B), len(S)
    d = rank(spectrum(S))
    lengths = np.r_[norm(S, axis=0), norm(S, axis=1)]

    def kappa(matrix):
        values = spectrum(matrix)
        return values[0] / values[d - 1]

    def cosine(x, y):
        return x @ y / (norm(x) * norm(y) or 1)

    found = {
        "l_s": lengths.min(),
        "u_s": lengths.max(),
        "coherence_s": max(coherence(S), coherence(S.T)),
        "rank_s": d,
        "rank_r": len(aux.sigma),
        "condition_shift": np.sqrt(kappa(aux.S_tilde) / kappa(S)),
        "support_changes": sum(
            ((C != 0) != (X != 0)).any(axis=0).sum() for C, X in ((A, aux.X_A), (B, aux.X_B))
        ),
    }
    for side, C, F, X, D, Y in (
        ("a", A, aux.F_A, aux.X_A, aux.D_A, aux.Y_U),
        ("b", B, aux.F_B, aux.X_B, aux.D_B, aux.Y_V),
    ):
        of_c, of_x = spectrum(C), spectrum(X)
        used = C.any(axis=1)
        ratios = norm(X[used], axis=1) / norm(C[used], axis=1)
        pairs = [(cosine(C[i], C[j]), cosine(X[i], X[j])) for i, j in sampled[f"pairs_{side}"]]
        own = {
            "rank": rank(of_c),
            "sigma_min": of_c[-1] if rank(of_c) == k else 0,
            "sigma_max": of_c[0],
            "f_norm_min": norm(F, axis=1).min(),
            "f_norm_max": norm(F, axis=1).max(),
            "x_entry_min": np.abs(X[C != 0]).min(),
            "x_entry_max": np.abs(X).max(),
            "x_sigma_min": of_x[-1] if rank(of_x) == k else 0,
            "x_sigma_max": of_x[0],
            "x_column_min": norm(X, axis=0).min() ** 2,
            "x_column_max": norm(X, axis=0).max() ** 2,
            "d_coherence": coherence(D),
            "d_norm": norm(D, 2),
            "y_row_norm": norm(Y, axis=1).max(),
            "y_submatrix_norm": norm(Y[sampled[f"sampled_rows_{side}"]], 2),
            "norm_shift": ratios.max() / ratios.min(),
            "angle_shift_acute": max((abs(x - c) for c, x in pairs if c >= 0), default=0),
            "angle_shift_obtuse": max((abs(x - c) for c, x in pairs if c < 0), default=0),
        }
        found |= {f"{name}_{side}": value for name, value in own.items()}
    return found


def fista(y, D, s, steps=30):
    lipschitz, penalty = norm(D, 2) ** 2, 0.1 * np.abs(D @ y).max()
    x = z = np.zeros(len(D))
    t = 1
    for _ in range(steps):
        moved = z - (z @ D - y) @ D.T / lipschitz
        new = np.sign(moved) * np.maximum(np.abs(moved) - penalty / lipschitz, 0)
        new_t = (1 + np.sqrt(1 + 4 * t * t)) / 2
        x, z, t = new, new + (t - 1) / new_t * (new - x), new_t
    x[np.argsort(-np.abs(x), kind="stable")[s:]] = 0
    return x


def algorithm_2(Y, D, s, iterations):
    for _ in range(iterations):
        X = np.array([fista(y, D, s) for y in Y])
        D = np.linalg.pinv(X) @ Y
        D = D / norm(D, axis=1, keepdims=True)
    return X, D


def algorithm_4(rows, rho, rho_p):
    size = len(rows)
    edges = np.count_nonzero(np.triu(np.abs(rows @ rows.T) > rho, 1))
    return size >= 2 and edges / (size * (size - 1) / 2) > rho_p


def graph_and_edges(Y, rho):
    connected = np.abs(Y @ Y.T) > rho
    np.fill_diagonal(connected, False)
    return connected, np.argwhere(np.triu(connected))


def algorithm_3(Y, rho, xi, rho_p, connected, edges):
    atoms = []
    for i, j in edges:
        shared = Y[connected[i] & connected[j]]
        if algorithm_4(shared, rho, rho_p):
            atom = np.linalg.eigh(shared.T @ shared)[1][:, -1]
            if all(min(norm(atom - known), norm(atom + known)) > 2 * xi for known in atoms):
                atoms.append(atom)
    return np.array(atoms).reshape(-1, Y.shape[1])

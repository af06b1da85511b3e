"""A `bounds` trial as a careful NumPy user would write it: vectorised, on Gram matrices."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.linalg import eigvalsh, norm


def draw(rng: np.random.Generator, p: Mapping[str, Any]) -> tuple[Any, Any, Any]:
    k = p["k"]

    def coefficients(count: int, s: int) -> Any:
        support = rng.random((count, k)).argpartition(s - 1, axis=1)[:, :s]
        signed, matrix = rng.uniform(-0.5, 0.5, (count, s)), np.zeros((count, k))
        np.put_along_axis(matrix, support, signed + np.sign(signed), axis=1)
        return matrix

    def frame(d: int) -> Any:
        q, r = np.linalg.qr(rng.standard_normal((k, d)))
        return q * np.sign(r.diagonal())

    if "rank" in p:
        S = frame(p["rank"]) @ frame(p["rank"]).T
    else:
        L = rng.standard_normal((k, k))
        S = frame(k) + p["perturbation"] * L / norm(L, axis=1, keepdims=True)
    return coefficients(p["n"], p["s_a"]), S, coefficients(p["m"], p["s_b"])


def sample(rng: np.random.Generator, p: Mapping[str, Any]) -> dict[str, Any]:
    sampled = {}
    for side, count in (("a", p["n"]), ("b", p["m"])):
        first = rng.integers(count, size=p["pairs"])
        second = (first + rng.integers(1, count, size=p["pairs"])) % count
        sampled[f"pairs_{side}"] = np.column_stack([first, second])
        sampled[f"sampled_rows_{side}"] = rng.choice(count, p["rows"], replace=False)
    return sampled


def statistics(A: Any, S: Any, B: Any, sampled: Mapping[str, Any]) -> dict[str, float]:
    """For A and B of full column rank."""
    k, size = len(S), len(A) * len(B)

    def cosines(gram: Any) -> tuple[Any, Any, float]:
        lengths = np.sqrt(gram.diagonal())
        scaled = gram / np.outer(lengths, lengths)
        return lengths, scaled, np.abs(scaled - np.eye(k)).max()

    def rank(values: Any) -> int:
        return int((values > k * 2.0**-52 * values[-1]).sum())

    grams = {"a": A.T @ A, "b": B.T @ B}
    forms = {"a": S.T @ grams["a"] @ S / size, "b": S @ grams["b"] @ S.T / size}
    scaled = {side: cosines(form) for side, form in forms.items()}
    by_rows = S @ S.T
    (rows, _, row_coherence), (columns, _, column_coherence) = cosines(by_rows), cosines(S.T @ S)
    auxiliary = S / np.outer(scaled["b"][0], scaled["a"][0])
    before, after = eigvalsh(by_rows), eigvalsh(auxiliary @ auxiliary.T)
    d = rank(before)
    found = {
        "l_s": min(rows.min(), columns.min()),
        "u_s": max(rows.max(), columns.max()),
        "coherence_s": max(row_coherence, column_coherence),
        "rank_s": d,
        "rank_r": d,
        "condition_shift": (after[-1] / after[-d] * before[-d] / before[-1]) ** 0.25,
        "support_changes": sum((lengths == 0).sum() for lengths, *_ in scaled.values()),
    }
    for side, other, C in (("a", "b", A), ("b", "a", B)):
        (lengths, dictionary, coherence), weights = scaled[side], scaled[other][0]
        x_gram, squares = grams[side] * np.outer(weights, weights), C * C
        own, of_x = eigvalsh(grams[side]), eigvalsh(x_gram)
        entries = np.abs((C * weights)[C != 0])
        ratios = (squares @ weights**2) / squares.sum(axis=1)
        block, pairs = C[sampled[f"sampled_rows_{side}"]], C[sampled[f"pairs_{side}"]]
        original, moved = (
            np.vecdot(x[:, 0], x[:, 1]) / norm(x, axis=2).prod(axis=1)
            for x in (pairs, pairs * weights)
        )
        shifts = np.abs(moved - original)
        measured = {
            "rank": rank(own),
            "sigma_min": max(own[0], 0) ** 0.5,
            "sigma_max": own[-1] ** 0.5,
            "f_norm_min": lengths.min() * size**0.5,
            "f_norm_max": lengths.max() * size**0.5,
            "x_entry_min": entries.min(),
            "x_entry_max": entries.max(),
            "x_sigma_min": max(of_x[0], 0) ** 0.5,
            "x_sigma_max": of_x[-1] ** 0.5,
            "x_column_min": x_gram.diagonal().min(),
            "x_column_max": x_gram.diagonal().max(),
            "d_coherence": coherence,
            "d_norm": eigvalsh(dictionary)[-1] ** 0.5,
            "y_row_norm": np.vecdot(C @ forms[other], C).max() ** 0.5,
            "y_submatrix_norm": eigvalsh(block @ forms[other] @ block.T)[-1] ** 0.5,
            "norm_shift": (ratios.max() / ratios.min()) ** 0.5,
            "angle_shift_acute": shifts[original >= 0].max(initial=0),
            "angle_shift_obtuse": shifts[original < 0].max(initial=0),
        }
        found |= {f"{name}_{side}": value for name, value in measured.items()}
    return found

"""The auxiliary problem of Definition 5, built without forming R."""

from dataclasses import dataclass

import numpy as np

from trifact.common.arrays import Floats
from trifact.model.ranks import Root, latent_rank, product_spaces, rank_tolerance


def loadings(a: Root, latent: Floats, b: Root) -> tuple[Floats, Floats, Floats]:
    """F_A, F_B (Eq. 9) and the nonzero singular values of R = Q_A (T_A S T_Bᵀ) Q_Bᵀ."""
    root_a, root_b = a.matrix, b.matrix
    left, values, right = np.linalg.svd(root_a @ latent @ root_b.T, full_matrices=False)
    kept = values**2 > rank_tolerance(len(latent)) * values[0] ** 2
    if not kept.all():  # the rest may be small and yet not 0
        kept[: product_spaces(a, latent, latent_rank(latent, 1), b)[0].shape[1]] = True
    return latent.T @ root_a.T @ left[:, kept], latent @ root_b.T @ right[kept].T, values[kept]


@dataclass(frozen=True)
class AuxiliarySide:
    """Y = X D: (Y_U, X_A, D_B) for the rows of R, and (Y_V, X_B, D_A) for its columns."""

    observations: Floats
    coefficients: Floats
    dictionary: Floats
    weights: Floats

    @classmethod
    def of(cls, original: Floats, loading: Floats, observed: Floats | None) -> "AuxiliarySide":
        """From A and F̂_B = F_B/√(nm). Under noise, `observed` differs from A F̂_B."""
        weights = np.linalg.norm(loading, axis=1)
        observations = original @ loading if observed is None else observed
        return cls(observations, original * weights, loading / weights[:, None], weights)


@dataclass(frozen=True)
class Auxiliary:
    u: AuxiliarySide
    v: AuxiliarySide
    latent: Floats
    singular_values: Floats

    @classmethod
    def exact(cls, A: Floats, S: Floats, B: Floats) -> "Auxiliary":
        f_a, f_b, values = loadings(Root.of_gram(A.T @ A), S, Root.of_gram(B.T @ B))
        scale = np.sqrt(len(A) * len(B))
        sides = AuxiliarySide.of(A, f_b / scale, None), AuxiliarySide.of(B, f_a / scale, None)
        return cls._of(*sides, S, values)

    @classmethod
    def observed(
        cls, A: Floats, S: Floats, B: Floats, left: Floats, values: Floats, right: Floats
    ) -> "Auxiliary":
        """The true factors in the coordinates of a noisy R's singular vectors."""
        scale = np.sqrt(len(A) * len(B))
        u = AuxiliarySide.of(A, S @ (B.T @ right) / scale, left * values / scale)
        v = AuxiliarySide.of(B, S.T @ (A.T @ left) / scale, right * values / scale)
        return cls._of(u, v, S, values)

    @classmethod
    def _of(cls, u: AuxiliarySide, v: AuxiliarySide, S: Floats, values: Floats) -> "Auxiliary":
        return cls(u, v, S / np.outer(u.weights, v.weights), values)  # S̃ = nm L_B S L_A

    def matrices(self) -> dict[str, Floats]:
        """Everything under the paper's names."""
        return {
            "Y_U": self.u.observations,
            "Y_V": self.v.observations,
            "X_A": self.u.coefficients,
            "X_B": self.v.coefficients,
            "D_A": self.v.dictionary,
            "D_B": self.u.dictionary,
            "S_tilde": self.latent,
            "singular_values": self.singular_values,
        }

"""Statistics from the roots of A and B, where a Gram matrix is singular or nearly so."""

import numpy as np

from trifact.common.arrays import Floats, Integers
from trifact.model.generator import Coefficients
from trifact.model.ranks import Root, dense_pieces, product_spaces, rank_tolerance


def rotated_loadings(a: Root, latent: Floats, rank_s: int, b: Root) -> tuple[Floats, Floats, int]:
    """F_A and F_B up to a rotation from the right, and the rank of R.

    R's own SVD is not used, since its condition number can be the product of all three.
    """
    left, right, rounding = product_spaces(a, latent, rank_s, b)
    return (
        _loading(a, latent, None if b.is_full else left, rounding),
        _loading(b, latent.T, None if a.is_full else right, rounding),
        left.shape[1],
    )


def _loading(root: Root, latent: Floats, space: Floats | None, rounding: float) -> Floats:
    """F_A = Sᵀ Aᵀ U_R. Without `space`, U_R spans all the columns of A S."""
    loading = (root.matrix @ latent).T
    noise = rank_tolerance(len(latent)) * root.values.max() * np.linalg.norm(latent, axis=0)
    if space is not None and space.shape[1] < root.rank:
        noise += rounding * np.linalg.norm(loading, axis=1)
        loading = loading @ np.linalg.qr(root.values[:, None] * space)[0]
    loading[np.linalg.norm(loading, axis=1) <= noise] = 0
    return loading


def rank_and_least(root: Root, weights: Floats) -> tuple[int, float]:
    """A cap on the rank of A·diag(weights), and its k-th singular value, squared."""
    rank = min(root.rank, int(np.count_nonzero(weights)))
    if rank < len(weights):
        return rank, 0.0
    # The norm of the inverse keeps its digits however uneven the weights are.
    return rank, float(np.linalg.norm(root.vectors / root.values / weights[:, None], 2)) ** -2


def observation_norms(rows: Coefficients, chosen: Integers, loading: Floats) -> tuple[float, float]:
    """The longest row of Y = A·loading, and the spectral norm of its `chosen` rows."""
    longest = max(np.linalg.norm(piece @ loading, axis=1).max() for piece in dense_pieces(rows))
    return float(longest), float(np.linalg.norm(rows.take(chosen).dense @ loading, 2))

"""A solver of your own. Run it against `auto` with:

trifact run examples/fastica.yaml --plugin examples/fastica.py
"""

import numpy as np
from sklearn.decomposition import FastICA
from sklearn.utils.extmath import randomized_svd

import trifact


@trifact.solver
def fastica(R, k, s_a, s_b, rng, *, tolerance=1e-4):
    """FastICA on each side of a truncated SVD, cut to s nonzeros a row."""
    U, _, Vt = randomized_svd(R, k, n_iter=0, random_state=int(rng.integers(2**32)))
    A, B = (_sparse_sources(Y, s, rng, tolerance) for Y, s in ((U, s_a), (Vt.T, s_b)))
    return A, np.linalg.pinv(A) @ R @ np.linalg.pinv(B).T, B


def _sparse_sources(Y, s, rng, tolerance):
    ica = FastICA(whiten=False, tol=tolerance, random_state=int(rng.integers(2**32)))
    X = ica.fit_transform(Y * len(Y) ** 0.5)
    return X * (np.abs(X) >= np.sort(np.abs(X))[:, [-s]])

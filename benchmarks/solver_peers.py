"""What one would write with today's libraries: an SVD, a dictionary for each side, then S."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np
import spams
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.extmath import randomized_svd

from benchmarks.table import Line
from benchmarks.timing import race
from trifact import SparseTriFactorization
from trifact.common.arrays import Floats

Learner = Callable[[Floats, int, int], Floats]


def against(
    peers: Mapping[str, Learner], what: str, R: Floats, k: int, s: int, repeats: int
) -> Iterator[Line]:
    """A line for each peer. R has rank k, so they are spared the SVD's power steps."""
    rivals = {name: partial(peer, learn, R, k, s, 0) for name, learn in peers.items()}
    timed = race({"ours": partial(ours, R, k, s), **rivals}, repeats)
    own = timed.pop("ours")
    for name, other in timed.items():
        yield Line(
            f"{what} (error {error_of(R, own.result):.0e})",
            own.seconds,
            f"{name} (error {error_of(R, other.result):.2g})",
            other.seconds,
        )


def ours(R: Floats, k: int, s: int) -> tuple[Floats, ...]:
    fit = SparseTriFactorization(k, s, random_state=0).fit(R)
    return fit.A_, fit.S_, fit.B_


def peer(learn: Learner, R: Floats, k: int, s: int, power_steps: int | str) -> tuple[Floats, ...]:
    U, values, Vt = randomized_svd(R, k, n_iter=power_steps, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        A, B = learn(U * values, k, s), learn(Vt.T * values, k, s)
    left, right = (np.linalg.pinv(X.T @ X) @ (X.T @ Q) for X, Q in ((A, U), (B, Vt.T)))
    return A, left * values @ right.T, B


def fast_ica(Y: Floats, k: int, s: int) -> Floats:
    X = FastICA(whiten=False, random_state=0).fit_transform(Y / np.sqrt(np.mean(Y**2, axis=0)))
    return X * (np.abs(X) >= np.sort(np.abs(X), axis=1)[:, [-s]])


def spams_learner(batches: int) -> Learner:
    def learn(Y: Floats, k: int, s: int) -> Floats:
        signals = np.asfortranarray(Y.T)
        train = partial(spams.trainDL, mode=3, batchsize=256, numThreads=1, verbose=False)
        atoms = train(signals, K=k, lambda1=s, iter=batches)
        return spams.omp(signals, atoms, L=s, numThreads=1).toarray().T

    return learn


def error_of(R: Floats, factors: tuple[Floats, ...]) -> float:
    A, S, B = factors
    return float(np.linalg.norm(R - A @ S @ B.T) / np.linalg.norm(R))

"""The estimator against its peers, from a dense 1500 × 1200 matrix with k = 50 and s = 3."""

from functools import partial

from benchmarks.solver_peers import error_of, fast_ica, mini_batch, peer, spams_learner
from benchmarks.timing import race
from tests.core.solving.planted import plant
from trifact import SparseTriFactorization
from trifact.common.arrays import Floats

K, S = 50, 3


def ours(R: Floats, k: int, s: int, seed: int = 0) -> tuple[Floats, ...]:
    fit = SparseTriFactorization(k, s, random_state=seed).fit(R)
    return fit.A_, fit.S_, fit.B_


def main() -> None:
    for seed in (1, 2, 3):
        R = plant(seed, k=K, s=S).matrix()
        # The matrix has rank k, so the peers are spared the SVD's power steps.
        peers = {
            "FastICA": partial(peer, fast_ica, R, K, S, 0),
            "SPAMS, 100 batches": partial(peer, spams_learner(100), R, K, S, 0),
        }
        timings = race({"trifact": partial(ours, R, K, S), **peers}, repeats=21)
        if seed == 1:
            timings |= race(
                {"MiniBatchDictionaryLearning": partial(peer, mini_batch, R, K, S, 0)}, 1
            )
        print(f"matrix {seed}{'ms':>29}{'× trifact':>11}{'relative error':>16}")
        for name, timing in timings.items():
            ratio = timing.seconds / timings["trifact"].seconds
            error = error_of(R, timing.result)
            print(f"  {name:28}{timing.seconds * 1e3:7.1f}{ratio:11.1f}{error:16.2g}")


if __name__ == "__main__":
    main()

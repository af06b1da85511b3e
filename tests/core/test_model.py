from collections import Counter

import numpy as np
import pytest
from scipy import stats

import trifact
from tests.support.built_in import cell_of, columns_of, matrices, run_trials
from trifact.model.generator import StreamedRows
from trifact.model.latent import haar_frames
from trifact.model.laws import Magnitudes
from trifact.model.row_law import RowLaw
from trifact.model.streams import distinct_pairs, normal, normals, sample


def draw(index=0, kind="bounds", seed=0, **given):
    found = matrices(cell_of(kind, seed, given), index)
    return found["A"], found["S"], found["B"]


def test_each_side_has_its_own_sparsity_and_amplitudes():
    A, _, B = draw(s_a=2, s_b=7, amp_min_b=3.0, amp_max_b=4.0)
    assert set(np.count_nonzero(A, axis=1)) == {2}
    assert set(np.count_nonzero(B, axis=1)) == {7}
    assert stats.kstest(np.abs(A[A != 0]), stats.uniform(1, 0.5).cdf).pvalue > 1e-3
    assert stats.kstest(np.abs(B[B != 0]), stats.uniform(3, 1).cdf).pvalue > 1e-3
    assert stats.binomtest(int((B > 0).sum()), int((B != 0).sum())).pvalue > 1e-3


def test_every_support_is_equally_likely():
    A, _, _ = draw(n=20_000, m=10, k=6, s=3)
    supports = Counter(map(bytes, A != 0))
    assert len(supports) == 20
    assert stats.chisquare(list(supports.values())).pvalue > 1e-3


def test_sampled_rows_and_pairs_are_uniform_and_distinct():
    subsets = Counter(frozenset(sample(key, 5, 2).tolist()) for key in range(0, 4000 * 977, 977))
    pairs = Counter(map(tuple, distinct_pairs(1, 4, 6000).reshape(-1, 2)))
    assert sorted(map(len, subsets)) == [2] * 10
    assert len(pairs) == 12
    assert all(i != j for i, j in pairs)
    for counts in (subsets, pairs):
        assert stats.chisquare(list(counts.values())).pvalue > 1e-3


def test_normal_values_are_normal():
    assert stats.kstest(normal(5, 50_001), "norm").pvalue > 1e-3


def test_frames_are_distributed_as_the_qr_of_a_gaussian_matrix():
    rng = np.random.default_rng(0)
    ours = haar_frames(normals(rng.integers(2**62, size=3000), 10), 4, 4).mT
    q, r = np.linalg.qr(rng.standard_normal((3000, 4, 4)))
    literal = q * np.sign(np.diagonal(r, axis1=1, axis2=2))[:, None, :]
    np.testing.assert_allclose(ours @ ours.mT, np.broadcast_to(np.eye(4), ours.shape), atol=1e-14)
    for feature in (
        np.linalg.trace,
        lambda x: x[:, 0, 0],
        lambda x: x[:, 3, 3],
        lambda x: x[:, 1, 2],
    ):
        assert stats.ks_2samp(feature(ours), feature(literal)).pvalue > 1e-3


def test_the_two_constructions_of_s():
    np.testing.assert_allclose(np.linalg.svd(draw(perturbation=0.0)[1])[1], 1)
    np.testing.assert_allclose(np.linalg.norm(draw(perturbation=1e6)[1], axis=1), 1e6, rtol=2e-6)
    np.testing.assert_allclose(np.linalg.svd(draw(rank=7)[1])[1], [1] * 7 + [0] * 43, atol=1e-13)


@pytest.mark.parametrize(
    ("kind", "more"),
    [
        ("bounds", {"rows": 5, "pairs": 9}),
        ("spectral", {"xi": 0.3}),
        ("recovery", {"noise": 0.1, "method": "paper"}),
    ],
)
def test_only_the_factors_own_parameters_change_them(kind, more):
    for plain, other in zip(draw(3), draw(3, kind, **more), strict=True):
        np.testing.assert_array_equal(plain, other)


def test_seeds_and_indices_give_new_matrices_unless_s_is_fixed():
    assert not any(np.array_equal(x, y) for x, y in zip(draw(0), draw(1), strict=True))
    assert not any(np.array_equal(x, y) for x, y in zip(draw(0), draw(0, seed=1), strict=True))
    first, second = draw(0, latent_seed=4), draw(1, seed=2, n=90, latent_seed=4)
    np.testing.assert_array_equal(first[1], second[1])
    assert not np.array_equal(first[2], second[2])


def test_the_draws_are_those_of_splitmix64_on_every_machine():
    def word(key, position):
        z = (key + (position + 1) * 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        return ((z ^ z >> 31) >> 11) / 2**53

    law = RowLaw.of(trifact.sample(k=50, s=1).parameters, "a", Magnitudes(0.0, 1.0))
    row = StreamedRows(-12345, 100, law).take(np.array([7]))
    assert row.columns[0, 0] == int(word(-12345, 14) * 50)
    assert row.values[0, 0] == 2 * word(-12345, 15) - 1


def test_stored_trials_keep_their_meaning():
    """If this fails, users' stored trials no longer replay: raise ENGINE_VERSION."""
    block = columns_of(cell_of("bounds", 0, {}), 1)
    found = [
        block[name][0] for name in ("l_s", "sigma_min_a", "d_coherence_b", "y_submatrix_norm_a")
    ]
    recorded = [0.9539413425234443, 9.983334443995066, 0.13931455767266232, 0.026461705372788854]
    np.testing.assert_allclose(found, recorded, rtol=1e-9)


def test_a_large_matrix_is_streamed_in_blocks():
    instance = trifact.sample(n=400_000, k=4)
    blocks = [block.dense for block in instance.a.blocks()]
    assert len(blocks) == 3
    np.testing.assert_array_equal(np.vstack(blocks), instance.a.dense)


@pytest.mark.parametrize("kind", ["bounds", "recovery", "spectral"])
def test_batches_do_not_change_a_bit(kind):
    cell = cell_of(kind, 1, {"n": 120, "m": 100, "k": 8, "s": 2})
    pieces = [run_trials(cell, *ends).values for ends in ((0, 1), (1, 4), (4, 6))]
    np.testing.assert_array_equal(np.vstack(pieces), run_trials(cell, 0, 6).values)

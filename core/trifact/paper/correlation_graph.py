"""The ρ-correlation graph (Definition 6) as bit sets, and Algorithm 4 on it."""

from typing import Any

import numpy as np
from numba import njit, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from trifact.common.arrays import Flags, Floats

Bits = NDArray[np.uint64]
_PRODUCTS_IN_CACHE = 2**18


def pack(flags: Flags) -> Bits:
    """Bit j % 64 of word j // 64 is `flags[..., j]`."""
    packed = np.packbits(flags, axis=-1, bitorder="little")
    words = np.zeros((*flags.shape[:-1], -(-flags.shape[-1] // 64)), dtype=np.uint64)
    words.view(np.uint8)[..., : packed.shape[-1]] = packed
    return words


def unpack(bits: Bits, size: int) -> Flags:
    return np.unpackbits(bits.view(np.uint8), count=size, bitorder="little").view(np.bool_)


def correlation_graph(Y: Floats, rho: float) -> Bits:
    """Row i is the set of j ≠ i with |y_i·y_j| > ρ."""
    n = len(Y)
    graph = np.empty((n, -(-n // 64)), dtype=np.uint64)
    step = max(64, _PRODUCTS_IN_CACHE // n)
    for start in range(0, n, step):
        products = Y[start : start + step] @ Y.T
        connected = np.abs(products, out=products) > rho
        np.fill_diagonal(connected[:, start:], False)
        graph[start : start + step] = pack(connected)
    return graph


@intrinsic
def _ones(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, words: builder.ctpop(words[0])


@njit(cache=True)
def lowest_bit(word: np.uint64) -> int:
    position: int = _ones(~word & (word - np.uint64(1)))
    return position


@njit(cache=True)
def overlap(first: Bits, second: Bits) -> int:
    total = 0
    for w in range(first.size):
        total += _ones(first[w] & second[w])
    return total


@njit(cache=True)
def intersection_score(graph: Bits, shared: Bits, give_up_below: float) -> float:
    """Algorithm 4's score: the share of pairs in `shared` that are connected.

    Returns 0 as soon as the score is sure to be below `give_up_below`, and for fewer than two rows.
    """
    size = overlap(shared, shared)
    pairs = size * (size - 1)
    if pairs == 0:
        return 0.0
    missing = 0
    for w in range(shared.size):
        word = shared[w]
        while word:
            missing += size - 1 - overlap(graph[64 * w + lowest_bit(word)], shared)
            if (pairs - missing) / pairs < give_up_below:
                return 0.0
            word &= word - np.uint64(1)
    return float((pairs - missing) / pairs)

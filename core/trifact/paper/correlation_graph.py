"""The ρ-correlation graph (Definition 6) as bit sets, and Algorithm 4 on it."""

from typing import Any

import numpy as np
from numba import njit, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from trifact.common.arrays import Flags, Floats, Integers

Bits = NDArray[np.uint64]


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
    for start in range(0, n, 64):
        products = Y[start : start + 64] @ Y[start:].T
        connected = np.abs(products, out=products) > rho
        connected[:, :64] = np.triu(connected[:, :64], 1)
        block = np.zeros((64, graph.shape[1] - start // 64), dtype=np.uint64)
        block[: len(connected)] = pack(connected)
        graph[start : start + 64, start // 64 :] = block[: len(connected)]
        # The other half of the graph is the mirror image.
        _transpose(block)
        graph[start : start + 64, start // 64] |= block[: len(connected), 0]
        graph[start + 64 :, start // 64] = block.T[1:].ravel()[: max(n - start - 64, 0)]
    return graph


@njit(cache=True)
def _transpose(block: Bits) -> None:
    """Transpose each column of 64 words as a square of bits, by swapping ever smaller quarters."""
    mask, flat = np.uint64(2**32 - 1), block.ravel()
    for size in (32, 16, 8, 4, 2, 1):
        shift, span = np.uint64(size), size * block.shape[1]
        for start in range(0, flat.size, 2 * span):
            upper, lower = flat[start : start + span], flat[start + span : start + 2 * span]
            for w in range(span):
                swapped = (upper[w] >> shift ^ lower[w]) & mask
                upper[w] ^= swapped << shift
                lower[w] ^= swapped
        mask ^= mask << (shift >> np.uint64(1))


@njit(cache=True)
def among(graph: Bits, rows: Integers) -> Bits:
    """The graph between these rows alone, which are numbered anew."""
    part = np.empty((len(rows), -(-len(rows) // 64)), dtype=np.uint64)
    block = np.empty((64, graph.shape[1]), dtype=np.uint64)
    for start in range(0, len(rows), 64):
        for p, row in enumerate(rows[start : start + 64]):
            for w in range(graph.shape[1]):
                block[p, w] = graph[row, w]
        block[len(rows) - start :] = 0
        _transpose(block)
        for p in range(len(rows)):
            part[p, start // 64] = block[rows[p] & 63, rows[p] >> 6]
    return part


@intrinsic
def _ones(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, words: builder.ctpop(words[0])


@njit(cache=True)
def lowest_bit(word: np.uint64) -> int:
    position: int = _ones(~word & (word - np.uint64(1)))
    return position


@njit(cache=True)
def members(bits: Bits) -> Integers:
    """The rows in a set, in order."""
    rows, count = np.empty(overlap(bits, bits), dtype=np.int64), 0
    for w in range(bits.size):
        word = bits[w]
        while word:
            rows[count] = 64 * w + lowest_bit(word)
            word &= word - np.uint64(1)
            count += 1
    return rows


@njit(cache=True)
def restricted(sets: Bits, rows: Integers) -> Bits:
    """Each set within these rows alone, numbered as in `among`."""
    parts = np.zeros((len(sets), -(-len(rows) // 64)), dtype=np.uint64)
    for at in range(len(sets)):
        for p, row in enumerate(rows):
            bit = sets[at, row >> 6] >> np.uint64(row & 63) & np.uint64(1)
            parts[at, p >> 6] |= bit << np.uint64(p & 63)
    return parts


@njit(cache=True)
def overlap(first: Bits, second: Bits) -> int:
    total = 0
    for w in range(first.size):
        total += _ones(first[w] & second[w])
    return total


@njit(cache=True)
def intersection_score(graph: Bits, shared: Bits, give_up_below: float) -> float:
    """Algorithm 4's score: the share of pairs in `shared` that are connected.

    Returns 0 once the score is sure to be below `give_up_below`, and for fewer than two rows.
    """
    size = overlap(shared, shared)
    pairs = size * (size - 1)
    if pairs == 0:
        return 0.0
    missing, later = 0, size
    for w in range(shared.size):
        word = shared[w]
        while word:
            # Each pair is counted in both orders when its first row is met.
            row = 64 * w + lowest_bit(word)
            word &= word - np.uint64(1)
            later -= 1
            connected = _ones(graph[row, w] & word)
            for v in range(w + 1, shared.size):
                connected += _ones(graph[row, np.uint64(v)] & shared[np.uint64(v)])
            missing += 2 * (later - connected)
            if pairs - missing < give_up_below * pairs - 1:
                return 0.0
    return float((pairs - missing) / pairs)

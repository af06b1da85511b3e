"""The keys of a trial's random streams, from its seed, its parameters and its index."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence

from trifact.common.arrays import Integers


def stream_family(*identity: object) -> bytes:
    """Digest the values that a family of streams depends on."""
    return hashlib.sha256(json.dumps(identity).encode()).digest()


def stream_keys(family: bytes, indices: Iterable[int], purpose: str) -> Integers:
    """The key of each trial's stream for one purpose: a keyed hash of `purpose:index`."""
    begun, digests = hashlib.blake2b(f"{purpose}:".encode(), key=family, digest_size=8), bytearray()
    for index in indices:
        own = begun.copy()
        own.update(b"%d" % index)
        digests += own.digest()
    return np.frombuffer(digests, "<i8")


def trial_rng(family: bytes, purpose: str, index: int) -> np.random.Generator:
    """A NumPy generator of one trial's own."""
    seed: Any = _Seed(family + f"{purpose}:{index}".encode())
    return np.random.Generator(np.random.PCG64(seed))


class _Seed(ISpawnableSeedSequence):
    """Seeds by one hash. NumPy's SeedSequence would take a tenth of a short trial's time."""

    def __init__(self, content: bytes) -> None:
        self._content, self._spawned = content, 0

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        size = n_words * np.dtype(dtype).itemsize
        return np.frombuffer(hashlib.shake_128(self._content).digest(size), dtype)

    def spawn(self, n_children: int) -> list[Any]:
        first, self._spawned = self._spawned, self._spawned + n_children
        return [_Seed(self._content + b"/%d" % child) for child in range(first, self._spawned)]

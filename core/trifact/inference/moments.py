"""Moments and exact quantiles of any number of values, in bounded memory."""

import math
from collections.abc import Iterator, Sequence
from tempfile import SpooledTemporaryFile
from typing import Any, Literal

import numpy as np

from trifact.common.arrays import Floats

QUANTILES = {"min": 0, "q01": 0.01, "q05": 0.05, "q25": 0.25, "median": 0.5}
QUANTILES |= {"q75": 0.75, "q95": 0.95, "q99": 0.99, "max": 1}
VALUES_IN_MEMORY = 2**20
_BITS = 16
_SIGN = np.uint64(2**63)


class Spool:
    """Values that are added a block at a time, without NaN. Those past memory wait in a file."""

    def __init__(self, *blocks: Floats) -> None:
        self._file = SpooledTemporaryFile(8 * VALUES_IN_MEMORY)  # noqa: SIM115
        self.count = self._infinite = 0
        for block in blocks:
            self.add(block)

    def __del__(self) -> None:
        self._file.close()

    def add(self, block: Floats) -> None:
        values = block[~np.isnan(block)]
        self._file.write(values.tobytes())
        self.count += len(values)
        self._infinite += int(np.isinf(values).sum())

    def _chunks(self) -> Iterator[Floats]:
        self._file.seek(0)
        while content := self._file.read(8 * VALUES_IN_MEMORY):
            yield np.frombuffer(content)

    @np.errstate(all="ignore")
    def summary(self) -> dict[str, Any]:
        count, mean, deviation = self.count, None, None
        if count:
            mean = sum(float(chunk.sum()) for chunk in self._chunks()) / count
        if mean is not None and count > 1:
            squares = sum(float(np.square(chunk - mean).sum()) for chunk in self._chunks())
            deviation = math.sqrt(squares / (count - 1))
        error = None if deviation is None else deviation / math.sqrt(count)
        moments = {"mean": mean, "std": deviation, "standard_error": error}
        return {"count": count, "infinite": self._infinite} | moments | self.quantiles()

    def quantiles(self, method: Literal["linear", "inverted_cdf"] = "linear") -> dict[str, Any]:
        """As NumPy's methods of those names. Between a number and infinity, the nearer."""
        if not self.count:
            return dict.fromkeys(QUANTILES)
        places = [level * (self.count - 1) for level in QUANTILES.values()]
        if method == "inverted_cdf":
            places = [max(math.ceil(level * self.count) - 1, 0) for level in QUANTILES.values()]
        ranks = sorted({end(place) for place in places for end in (math.floor, math.ceil)})
        at = dict(zip(ranks, self._order_statistics(ranks), strict=True))

        def between(place: float) -> float:
            low, high = at[math.floor(place)], at[math.ceil(place)]
            return (
                low + (high - low) * (place % 1) if math.isfinite(high - low) else at[round(place)]
            )

        return dict(zip(QUANTILES, map(between, places), strict=True))

    def _order_statistics(self, ranks: Sequence[int]) -> list[float]:
        if self.count <= VALUES_IN_MEMORY:
            ordered = np.sort(next(self._chunks()))  # faster than selecting so many ranks
            return [float(ordered[rank]) for rank in ranks]
        # Each pass finds sixteen more bits of each wanted value, by counting.
        prefixes, within = [0] * len(ranks), list(ranks)
        for shift in range(64 - _BITS, -1, -_BITS):
            counts = {prefix: np.zeros(2**_BITS, np.int64) for prefix in prefixes}
            for chunk in self._chunks():
                bits = chunk.view(np.uint64)
                keys = np.where(bits & _SIGN, ~bits, bits | _SIGN) >> np.uint64(shift)
                heads, digits = keys >> np.uint64(_BITS), keys.astype(np.uint16)
                for prefix, found in counts.items():
                    found += np.bincount(digits[heads == prefix], minlength=2**_BITS)
            for at, prefix in enumerate(prefixes):
                below = np.r_[0, counts[prefix].cumsum()]
                digit = int(np.searchsorted(below, within[at], "right")) - 1
                prefixes[at], within[at] = prefix << _BITS | digit, within[at] - int(below[digit])
        found = np.array(prefixes, dtype=np.uint64)
        return [float(v) for v in np.where(found & _SIGN, found ^ _SIGN, ~found).view(np.float64)]

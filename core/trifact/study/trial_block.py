"""One measure of consecutive trials of a cell, as it travels from a worker to the database."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from trifact.checks.vocabulary import failed
from trifact.common.arrays import Floats
from trifact.study.parts import Measure

_MAX_CAUSE_BYTES = 2000  # PostgreSQL indexes no more


@dataclass(frozen=True)
class TrialBlock:
    """`values` has a row for each trial from `start`. `errors` maps an index to its cause.

    `seconds` is each trial's CPU time, for a measure that is timed.
    """

    start: int
    values: Floats
    errors: dict[int, str]
    seconds: Floats | None = None

    @classmethod
    def failure(cls, measure: Measure, index: int, cause: str) -> "TrialBlock":
        values = np.full((1, len(measure.statistics)), math.nan)
        seconds = np.full(1, math.nan) if measure.timed else None
        return cls(index, values, {index: storable(cause)}, seconds)

    @classmethod
    def joined(cls, blocks: "Sequence[TrialBlock]") -> "TrialBlock":
        errors = {index: cause for block in blocks for index, cause in block.errors.items()}
        values = np.concatenate([block.values for block in blocks])
        timed = [block.seconds for block in blocks if block.seconds is not None]
        return cls(blocks[0].start, values, errors, np.concatenate(timed) if timed else None)

    @property
    def stop(self) -> int:
        return self.start + len(self.values)

    def between(self, start: int, stop: int) -> "TrialBlock":
        errors = {index: cause for index, cause in self.errors.items() if start <= index < stop}
        rows = slice(start - self.start, stop - self.start)
        seconds = None if self.seconds is None else self.seconds[rows]
        return TrialBlock(start, self.values[rows], errors, seconds)

    def columns(self, measure: Measure) -> dict[str, Any]:
        is_error = np.zeros(len(self.values), dtype=bool)
        is_error[[index - self.start for index in self.errors]] = True
        by_name = zip(measure.statistics, np.ascontiguousarray(self.values.T), strict=True)
        return dict(by_name) | {failed(measure.name): is_error}


def columns_of(measures: Sequence[Measure], blocks: Sequence[TrialBlock]) -> dict[str, Any]:
    """The columns of several measures of the same trials."""
    columns: dict[str, Any] = {}
    for measure, block in zip(measures, blocks, strict=True):
        columns |= block.columns(measure)
    return columns


def side_by_side(measures: Sequence[Measure], blocks: Sequence[TrialBlock]) -> TrialBlock:
    """Several measures of the same trials as one block. A later measure's causes name it."""
    if len(blocks) == 1:
        return blocks[0]
    errors = dict(blocks[0].errors)
    for measure, block in zip(measures[1:], blocks[1:], strict=True):
        for index, cause in block.errors.items():
            errors[index] = f"{errors.get(index, '')}\n{measure.name}: {cause}".lstrip()
    return TrialBlock(blocks[0].start, np.hstack([block.values for block in blocks]), errors)


def differing(measure: Measure, found: Floats, stored: Floats) -> list[str]:
    """The statistics in which two runs of one trial disagree."""
    # Another processor rounds differently. A statistic with a floor can be pure rounding itself.
    floors = [1e-9 if statistic.floor else 0.0 for statistic in measure.statistics.values()]
    same = np.isclose(found, stored, rtol=1e-9, atol=floors, equal_nan=True)
    return [name for name, agrees in zip(measure.statistics, same, strict=True) if not agrees]


def storable(cause: str) -> str:
    """Text that both databases take, whatever an exception held."""
    encoded = cause.replace("\0", "\\0").encode(errors="backslashreplace")
    return encoded[:_MAX_CAUSE_BYTES].decode(errors="ignore")

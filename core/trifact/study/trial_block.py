"""Consecutive trials of one cell, as they travel from a worker to the database."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from trifact.checks.check import FAILED
from trifact.checks.statistics import STATISTICS
from trifact.common.arrays import Floats

ATTEMPTS = 3  # a trial that fails alone this often becomes an error row


@dataclass(frozen=True)
class TrialBlock:
    """`values` has a row for each trial from `start`. `errors` maps an index to its cause."""

    kind: str
    start: int
    values: Floats
    errors: dict[int, str]

    @classmethod
    def failure(cls, kind: str, index: int, cause: str) -> "TrialBlock":
        return cls(kind, index, np.full((1, len(STATISTICS[kind])), math.nan), {index: cause})

    @classmethod
    def joined(cls, blocks: "list[TrialBlock]") -> "TrialBlock":
        errors = {index: cause for block in blocks for index, cause in block.errors.items()}
        values = np.concatenate([block.values for block in blocks])
        return cls(blocks[0].kind, blocks[0].start, values, errors)

    @property
    def stop(self) -> int:
        return self.start + len(self.values)

    def between(self, start: int, stop: int) -> "TrialBlock":
        errors = {index: cause for index, cause in self.errors.items() if start <= index < stop}
        return TrialBlock(
            self.kind, start, self.values[start - self.start : stop - self.start], errors
        )

    def columns(self) -> dict[str, Any]:
        failed = np.zeros(len(self.values), dtype=bool)
        failed[[index - self.start for index in self.errors]] = True
        by_name = zip(STATISTICS[self.kind], np.ascontiguousarray(self.values.T), strict=True)
        return dict(by_name) | {FAILED: failed}

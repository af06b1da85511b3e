"""A `bounds` trial under each built-in law, against the paper's model at the same size."""

from collections.abc import Iterator
from typing import Any

from benchmarks.table import Line
from benchmarks.timing import race
from benchmarks.trials import ours
from tests.support.built_in import cell_of

MODELS: list[dict[str, Any]] = [
    {"values": "gaussian"},
    {"values": "student_t"},
    {"signs": "positive"},
    {"support": "bernoulli"},
    {"atom_skew": 1},
    {"condition": 1e10},
    {"values": "gaussian", "support": "bernoulli"},
]
# Each with its number of trials.
SIZES = [
    ({}, 100),
    ({"s": 13}, 50),
    ({"n": 30_000, "m": 30_000}, 10),
    ({"n": 10**6, "m": 10**6}, 1),
]


def _label(setting: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in setting.items())


def measure() -> Iterator[Line]:
    for size, count in SIZES:
        cells = {_label(model): cell_of("bounds", 0, size | model) for model in ({}, *MODELS)}
        timed = race({label: ours(cell, count) for label, cell in cells.items()}, 3)
        default = timed.pop("").seconds / count
        for label, own in timed.items():
            name = f"trial, {label}, at {_label(size) or '§6.2'}"
            yield Line(name, own.seconds / count, "the paper's model", default, is_floor=True)

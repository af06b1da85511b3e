"""The report's section on Lemma 9's far tail, and the constant C that the paper can claim."""

import base64
from dataclasses import dataclass
from typing import Any

from trifact_service.client.experiment import Experiment

TAIL_SPEC = "tail"
_STATEMENT = "lemma9.both.a"


@dataclass(frozen=True)
class Tail:
    """For each s: its figure, and its deepest rate with the fitted decay and the largest C."""

    images: list[str]
    rows: list[dict[str, Any]]
    constant: float | None


def tail_of(experiment: Experiment) -> Tail:
    images, rows = [], []
    limits = list(experiment.records("tightness", check=_STATEMENT))
    for rate, limit in zip(experiment.records("violation-rates"), limits, strict=True):
        (decay,) = experiment.records("decay", cell=rate["cell"])
        rows.append(rate | {"decay": decay, "c_max": limit["c_max"]})
        figure = experiment.figure("decay", cell=rate["cell"])
        images.append(base64.b64encode(figure.content()).decode())
    return Tail(images, rows, limits[0]["c_max_overall"])

"""Run trials. Each is a pure function of its cell and its index."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from trifact.checks.statistics import STATISTICS
from trifact.model.auxiliary import Auxiliary
from trifact.model.generator import Generator, Instance
from trifact.study.cells import Cell
from trifact.study.trial_block import ATTEMPTS, TrialBlock

Measure = Callable[[Instance, Mapping[str, Any], dict[str, Any] | None], dict[str, float]]
_MODULES = {"bounds": "gram_trial", "recovery": "scoring", "spectral": "atom_trial"}


@cache
def _kind(kind: str) -> tuple[Measure, ThreadpoolController]:
    # Imported when needed, so that a `bounds` worker never loads the solvers. The controller
    # comes second, because it sees only the BLAS libraries that are already loaded.
    return import_module(f"trifact.kinds.{kind}.{_MODULES[kind]}").measure, ThreadpoolController()


@contextmanager
def _measuring(kind: str) -> Iterator[Measure]:
    """One BLAS thread, since the number of threads changes the last bits of a product."""
    measure, libraries = _kind(kind)
    with libraries.limit(limits=1):
        yield measure


def run_trials(cell: Cell, start: int, stop: int) -> TrialBlock:
    """Trials start..stop-1. One that keeps raising becomes an error, and the rest go on."""
    names = list(STATISTICS[cell.kind])
    values, errors = np.full((stop - start, len(names)), math.nan), {}
    with _measuring(cell.kind) as measure:
        generator = Generator(cell.seed, cell.parameters)
        for index in range(start, stop):
            for _ in range(ATTEMPTS):
                try:
                    found = measure(generator.draw(index), cell.parameters, None)
                except OSError:
                    raise  # a trial does no I/O, so this is the machine's fault
                except Exception as error:
                    cause = f"{type(error).__name__}: {error}"
                else:
                    values[index - start] = [found.get(name, math.nan) for name in names]
                    break
            else:
                errors[index] = cause[:500]
    values[np.isinf(values)] = math.nan
    return TrialBlock(cell.kind, start, values, errors)


def matrices(cell: Cell, index: int) -> dict[str, Any]:
    """A, S, B and the auxiliary matrices of one trial."""
    with _measuring(cell.kind):
        instance = Generator(cell.seed, cell.parameters).draw(index)
        A, S, B = instance.a.dense, instance.latent, instance.b.dense
        return {"A": A, "S": S, "B": B} | Auxiliary.exact(A, S, B).matrices()


def replay(cell: Cell, index: int) -> tuple[dict[str, float], dict[str, Any]]:
    """One trial's statistics, and what is too large to store: estimates, curves, sampled pairs."""
    details: dict[str, Any] = {}
    with _measuring(cell.kind) as measure:
        instance = Generator(cell.seed, cell.parameters).draw(index)
        found = measure(instance, cell.parameters, details)
    return {name: float(found.get(name, math.nan)) for name in STATISTICS[cell.kind]}, details

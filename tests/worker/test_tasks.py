from dataclasses import replace

import numpy as np
import pytest

from trifact.model.generator import Generator
from trifact.study.cells import Cell
from trifact.study.trials import run_trials
from trifact_worker.isolation import split_address
from trifact_worker.tasks import run_batch

SMALL, LARGE = (Cell.of("bounds", 0, {"n": n, "m": 30, "k": 4}) for n in (20, 40))


def test_a_batch_runs_each_of_its_ranges():
    (first, _), (second, _) = run_batch([(SMALL, 3, 5), (LARGE, 0, 1)])
    assert (first.start, first.stop, second.stop) == (3, 5, 1)
    np.testing.assert_array_equal(first.values, run_trials(SMALL, 0, 5).values[3:])


def test_a_cell_of_another_engine_is_refused():
    with pytest.raises(RuntimeError, match="engine version"):
        run_batch([(replace(SMALL, engine=0), 0, 1)])


def test_a_passing_fault_is_retried_and_a_fault_of_the_machine_makes_no_error_row(monkeypatch):
    draw, faults = Generator.draw, [MemoryError(), MemoryError()]

    def faulty(self, index):
        if faults:
            raise faults.pop()
        return draw(self, index)

    monkeypatch.setattr(Generator, "draw", faulty)
    assert run_batch([(SMALL, 0, 2)])[0][0].errors == {}
    faults.append(OSError("No space left on device"))
    with pytest.raises(OSError, match="No space"):
        run_batch([(SMALL, 0, 2)])


@pytest.mark.parametrize("address", ["head", "head:80", ":6379", "ray://head:10001"])
def test_an_address_must_be_a_host_and_a_port(address):
    with pytest.raises(ValueError, match="HOST:PORT"):
        split_address(address)

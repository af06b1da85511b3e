import secrets

import numpy as np
import pytest

from tests.support.built_in import cell_of, run_trials
from trifact.model.trial import Draws
from trifact_worker.isolation import split_address
from trifact_worker.tasks import Job, run_batch

SMALL, LARGE = (
    Job(cell_of("bounds", 0, {"n": n, "m": 30, "k": 4}), "bounds", 60) for n in (20, 40)
)


def blocks(*ranges, **options):
    return [block for block, _ in run_batch(secrets.token_hex(8), ranges, **options)]


def test_a_batch_runs_each_of_its_ranges():
    first, second = blocks((SMALL, 3, 5), (LARGE, 0, 1), seconds=1e9)
    assert (first.start, first.stop, second.stop) == (3, 5, 1)
    np.testing.assert_array_equal(first.values, run_trials(SMALL.cell, 0, 5).values[3:])


def test_a_batch_that_is_out_of_time_hands_back_the_rest():
    (block,) = blocks((SMALL, 3, 10**6), (LARGE, 0, 1), seconds=0)
    assert 3 < block.stop < 10_000


@pytest.mark.parametrize(
    ("faults", "errors"),
    [
        ([MemoryError(), OSError()], {}),
        (3 * [OSError("No space left")], {0: "OSError: No space left"}),
        ([SystemExit(3)], {0: "SystemExit: 3"}),
        ([ValueError("a\0\udc80")], {0: "ValueError: a\\0\\udc80"}),
    ],
)
def test_a_fault_that_may_pass_is_retried_and_any_other_is_an_error_row(
    monkeypatch, faults, errors
):
    draw = Draws.draw

    def faulty(self, index):
        if faults:
            raise faults.pop()
        return draw(self, index)

    monkeypatch.setattr(Draws, "draw", faulty)
    monkeypatch.setattr(Draws, "at_once", 0)
    (block,) = blocks((SMALL, 0, 2), seconds=1e9)
    assert (block.errors, block.stop) == (errors, 2)


@pytest.mark.parametrize("address", ["head", "head:80", ":6379", "ray://head:10001"])
def test_an_address_must_be_a_host_and_a_port(address):
    with pytest.raises(ValueError, match="HOST:PORT"):
        split_address(address)

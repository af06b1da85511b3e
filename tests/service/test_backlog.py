from collections import Counter

import numpy as np

from tests.support.bench import anywhere
from tests.support.built_in import cell_of, parts
from trifact.study.trial_block import TrialBlock
from trifact_service.scheduler.backlog import MAX_BATCH_TRIALS, MAX_WAITING_TRIALS, Backlog
from trifact_service.store.intake import Wanted
from trifact_worker.tasks import Job


def wanted(id, trials, kind="bounds", stored=0, retry=(), **setting):
    kind, measure, cell = parts(cell_of(kind, id, setting))
    cost = kind.cost(kind.setting(cell), measure)
    return Wanted(id, measure, Job(cell, measure.name, 60), cost, stored, trials, list(retry))


def results(batch, seconds_a_trial):
    return [
        (TrialBlock(piece.start, np.empty((piece.trials, 0)), {}), piece.trials * seconds_a_trial)
        for piece in batch.pieces
    ]


def next_of(backlog, fits=anywhere, **running):
    return backlog.next_batch(fits, Counter(running))


def test_many_small_cells_make_few_tasks():
    backlog, batches = Backlog(), []
    backlog.add("sweep", 1, [wanted(id, 2) for id in range(10_000)])
    while batch := next_of(backlog):
        batches.append(batch)
        backlog.receive(batch, results(batch, 0.0003))
    assert sum(batch.trials for batch in batches) == 20_000
    assert len(batches) < 50


def test_a_newcomer_goes_first_and_then_experiments_take_turns():
    backlog = Backlog()
    backlog.add("huge", 1, [wanted(1, 10**9)])
    next_of(backlog)
    backlog.add("new", 2, [wanted(2, 10**9)])
    assert [next_of(backlog).experiment for _ in range(4)] == ["new", "huge"] * 2
    assert next_of(backlog, new=3).experiment == "huge"


def test_retries_wait_for_their_experiments_turn():
    backlog = Backlog()
    backlog.add("retry", 1, [wanted(1, 0, stored=10**4, retry=range(10**4))])
    backlog.add("new", 2, [wanted(2, 10**9)])
    assert [next_of(backlog).experiment for _ in range(4)] == ["new", "retry"] * 2


def test_a_small_node_gets_only_what_fits():
    def small(work):
        return work.cost.bytes <= 2**28

    backlog = Backlog()
    backlog.add("mixed", 1, [wanted(1, 1, k=3000), wanted(2, 1)])
    assert [piece.work.cell_id for piece in next_of(backlog, small).pieces] == [2]
    assert next_of(backlog, small) is None
    assert next_of(backlog).pieces[0].work.cell_id == 1


def test_results_behind_a_slow_trial_pause_their_own_experiment_and_no_other():
    backlog = Backlog()
    backlog.add("stuck", 1, [wanted(1, 10**9)])
    slow = next_of(backlog)
    while batch := next_of(backlog):
        backlog.receive(batch, results(batch, 1e-6))
    assert MAX_WAITING_TRIALS < backlog.waiting_trials <= MAX_WAITING_TRIALS + MAX_BATCH_TRIALS
    backlog.add("other", 2, [wanted(2, 10**9)])
    assert [next_of(backlog).experiment for _ in range(3)] == ["other"] * 3

    backlog.receive(slow, results(slow, 1e-6))
    work = slow.pieces[0].work
    backlog.mark_stored(work, work.contiguous()[-1].stop)
    assert (backlog.waiting_trials, next_of(backlog, other=1).experiment) == (0, "stuck")


def test_a_slow_cell_is_not_sized_from_its_fast_neighbours():
    backlog, tiny = Backlog(), {"n": 60, "m": 50, "k": 6, "method": "paper"}
    cells = [wanted(t, 1000, "recovery", iterations=t, **tiny) for t in (1, 2, 3, 4, 5000)]
    backlog.add("sweep", 1, cells)
    while (batch := next_of(backlog)).pieces[-1].work.cell_id != 5000:
        backlog.receive(batch, results(batch, 0.001))
    assert batch.pieces[-1].trials == 1


def test_what_a_batch_did_not_get_to_is_run_later_in_batches_of_its_true_cost():
    backlog, done = Backlog(), []
    backlog.add("sweep", 1, [wanted(1, 20), wanted(2, 5)])
    first = next_of(backlog)
    backlog.receive(first, [(TrialBlock(0, np.empty((1, 0)), {}), 3.0)])
    while batch := next_of(backlog):
        done += [(p.work.cell_id, index) for p in batch.pieces for index in range(p.start, p.stop)]
        assert all(piece.trials == 1 for piece in batch.pieces if piece.work.cell_id == 1)
    assert sorted(done) == [(1, i) for i in range(1, 20)] + [(2, i) for i in range(5)]

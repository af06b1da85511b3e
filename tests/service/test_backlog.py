from collections import Counter

from trifact.study.cells import Cell
from trifact_service.scheduler.backlog import Backlog
from trifact_service.store.intake import WantedCell

PLENTY = 2**40


def wanted(id, trials, **setting):
    return WantedCell(id, Cell.of("bounds", id, setting), 0, trials, [])


def test_many_small_cells_make_few_tasks():
    backlog, batches = Backlog(), []
    backlog.add("sweep", 1, [wanted(id, 2) for id in range(10_000)])
    while batch := backlog.next_batch(PLENTY, Counter()):
        batches.append(batch)
        backlog.learn_speed(batch, [2 * 0.0003] * len(batch.pieces))
    assert sum(batch.trials for batch in batches) == 20_000
    assert len(batches) < 50


def test_a_newcomer_goes_first_and_then_experiments_take_turns():
    backlog = Backlog()
    backlog.add("huge", 1, [wanted(1, 10**9)])
    backlog.next_batch(PLENTY, Counter())
    backlog.add("new", 2, [wanted(2, 10**9)])
    assert [backlog.next_batch(PLENTY, Counter()).experiment for _ in range(4)] == [
        "new",
        "huge",
    ] * 2
    assert backlog.next_batch(PLENTY, Counter(new=3)).experiment == "huge"


def test_retries_wait_for_their_experiments_turn():
    backlog = Backlog()
    backlog.add("retry", 1, [WantedCell(1, Cell.of("bounds", 0, {}), 10**4, 0, list(range(10**4)))])
    backlog.add("new", 2, [wanted(2, 10**9)])
    assert [backlog.next_batch(PLENTY, Counter()).experiment for _ in range(4)] == [
        "new",
        "retry",
    ] * 2


def test_a_small_node_gets_only_what_fits():
    backlog = Backlog()
    backlog.add("mixed", 1, [wanted(1, 1, k=3000), wanted(2, 1)])
    assert [piece.work.id for piece in backlog.next_batch(2**28, Counter()).pieces] == [2]
    assert backlog.next_batch(2**28, Counter()) is None
    assert backlog.next_batch(PLENTY, Counter()).pieces[0].work.id == 1

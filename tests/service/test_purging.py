"""Deleting is done in steps, between which others write, and gives the space back."""

from tests.support.rows import TINY, assert_undisturbed
from trifact_service.store import purging

SPEC = {"trials": 300, "parameters": TINY | {"m": [40, 50, 60]}, "checks": ["lemma15.b"]}


def test_others_write_between_the_steps_and_never_see_half_an_experiment(bench, monkeypatch):
    doomed, seen, sharers = bench.run(SPEC), [], []

    def meanwhile(_):
        seen.append([experiment.id for experiment in bench.client.experiments()])
        if len(seen) in (1, 5):
            sharers.append(
                bench.run(SPEC | {"parameters": TINY | {"m": 30 + 10 * len(sharers) + 10}})
            )

    monkeypatch.setattr(purging, "_STEP_SECONDS", 0)
    monkeypatch.setattr(purging, "_TRIALS_AT_ONCE", 100)
    monkeypatch.setattr(purging, "ROWS_PER_STATEMENT", 1)
    monkeypatch.setattr(purging, "sleep", meanwhile)
    doomed.delete()
    assert len(seen) > 8
    assert all(doomed.id not in ids for ids in seen)
    for sharer in sharers:
        assert_undisturbed(sharer)
    assert bench.sql("SELECT count(*) FROM bounds_trials") == [(600,)]
    assert bench.sql("SELECT count(*) FROM experiments") == [(2,)]


def test_the_space_comes_back(bench):
    def size():
        if not bench.database.is_sqlite:
            return bench.sql("SELECT pg_relation_size('bounds_trials')")[0][0]
        return bench.sql("PRAGMA page_count")[0][0]

    experiment = bench.run(SPEC | {"trials": 1000})
    before = size()
    experiment.delete()
    assert size() < before / 2

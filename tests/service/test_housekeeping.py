"""Finding, renaming, repeating and shortening experiments, and ranking their counterexamples."""

import numpy as np
import pytest

from tests.support.rows import TINY
from trifact_service import InvalidRequest
from trifact_service.results import view

SPEC = {"trials": 40, "parameters": TINY, "checks": ["lemma15.b"]}


def test_the_list_is_searched_and_filtered_across_its_pages(bench):
    client = bench.client
    first = bench.run(SPEC | {"name": "Small Δ, 100%"})
    second = client.submit(SPEC | {"name": "small m", "seed": 1})
    third = client.submit({"kind": "spectral", "name": "large"}).cancel()

    def found(*search, **filters):
        return [experiment.id for experiment in client.experiments(*search, **filters)]

    assert found("SMALL") == [second.id, first.id]
    assert found("δ small") == found("%") == found(first.id) == [first.id]
    assert found(kind="spectral") == found(status="cancelled") == [third.id]
    assert found("small", status="queued") == [second.id]
    pages = client.transport.items("/v1/experiments", {"search": "small", "page_size": 1})
    assert [state["id"] for state in pages] == [second.id, first.id]

    assert third.rename("small after all").name == "small after all"
    assert found("small") == [third.id, second.id, first.id]
    with pytest.raises(InvalidRequest, match="one line"):
        third.rename("two\nlines")


def test_a_total_can_be_lowered_to_what_is_done(bench):
    experiment = bench.run(SPEC).extend(40_000).cancel()
    with pytest.raises(InvalidRequest, match="at least 40,"):
        experiment.extend(39)
    experiment.extend(40)
    assert (experiment.status, experiment.trials_total) == ("completed", 40)

    experiment.extend(40_000)
    bench.step()  # so that batches past the lower total are under way
    total = experiment.refresh().trials_done + 3
    experiment.extend(total)
    bench.finish()
    assert (experiment.refresh().status, experiment.trials_done) == ("completed", total)
    assert experiment.violation_rates()["interval"].tolist() == ["confidence-sequence"]


def test_the_yaml_of_a_spec_is_the_same_spec(shared_bench, tmp_path):
    parameters = TINY | {"n": {"from": 60, "to": 240, "factor": 2}, "m": "n", "delta": 1e-5}
    first = shared_bench.client.submit(SPEC | {"name": "no: §1", "parameters": parameters}).cancel()
    (tmp_path / "again.yaml").write_text(first.spec_yaml())
    again = shared_bench.client.validate(tmp_path / "again.yaml")["spec"]
    assert again == first.spec
    assert list(again["parameters"]) == list(first.spec["parameters"])


def test_counterexamples_come_worst_first_over_cells_blocks_and_pages(sweep, monkeypatch):
    monkeypatch.setattr(view, "TRIALS_PER_READ", 64)
    trials = sweep.trials()
    low, high = np.quantile(trials["l_s"], [0.1, 0.9])
    check = f"{low} <= l_s <= {high}"
    rows = list(sweep.records("counterexamples", check=check, delta=0.1, page_size=50))

    bounds = trials["l_s"].clip(low, high)
    gaps = abs(trials["l_s"] - bounds) / (trials["l_s"] + bounds)
    expected = trials.assign(bound=bounds, gap=gaps)[gaps > 0]
    expected = expected.sort_values("gap", ascending=False, kind="stable")
    assert len(rows) == sweep.violation_rates(check, delta=0.1)["violations"].sum() > 100
    assert [[row[key] for key in ("cell", "index", "observed", "bound")] for row in rows] == (
        expected[["cell", "index", "l_s", "bound"]].to_numpy().tolist()
    )
    assert all((row["direction"] == "at_most") == (row["bound"] == high) for row in rows)
    assert len(sweep.counterexamples(check, limit=7)) == 7

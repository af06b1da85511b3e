"""What the server puts on the pages, read without a browser."""

import html
import re

import pytest
from fastapi.testclient import TestClient

from tests.support.rows import TINY
from trifact.kinds.built_in import BUILT_IN
from trifact_service.results.columns import ColumnReader
from trifact_service.results.view import Archive
from trifact_service.runtime.app import create_app


@pytest.fixture(scope="module")
def http(shared_bench):
    archive = Archive(shared_bench.database, shared_bench.installed)
    yield TestClient(create_app(archive), "http://127.0.0.1", headers={"Accept": "text/html"})
    archive.worker.close()


def slots(http, experiment, query=""):
    """The address of each part and figure of a page, by its name."""
    page = http.get(f"/experiments/{experiment.id}?{query}")
    assert page.status_code == 200, page.text
    found = (page.url.join(html.unescape(s)) for s in re.findall(r'data-src="(.*?)"', page.text))
    return {url.path.rpartition("/")[2]: url for url in found}


def text_of(http, url):
    response = http.get(url)
    assert response.status_code == 200, response.text
    return " ".join(html.unescape(re.sub("<.*?>", " ", response.text)).split())


def labels(http, url):
    return set(re.findall(r"<!-- (.*?) -->", http.get(url).text))


def test_a_page_opens_without_reading_a_trial(http, sweep, monkeypatch):
    monkeypatch.setattr(ColumnReader, "read", None)
    found = slots(http, sweep)
    assert "of 300 trials" in text_of(http, found["rate"])
    assert "300" in text_of(http, found["overview"])
    assert "8 rows" in text_of(http, found["cells"])
    assert "rate" in slots(http, sweep, "delta=0.0123")


def test_the_folded_answers_are_the_apis(http, sweep):
    folds = "open=tightness&open=smallest-delta&open=compare&open=summary&by=m&share=0.9"
    found = slots(http, sweep, f"check=lemma15.b&cell=3&delta=0.03&{folds}")
    where = {"check": "lemma15.b", "cell": 3}
    (row,) = sweep.records("tightness", delta=0.03, **where)
    assert f"Trial {row['closest']['index']} " in text_of(http, found["tightness"])
    (row,) = sweep.records("smallest-delta", share=0.9, **where)
    shown = float(re.match(r"Δ = (\S+)", text_of(http, found["smallest_delta"]))[1])
    assert row["delta"] <= shown <= 1.001 * row["delta"]
    (row,) = sweep.records("compare", check="lemma15.b", by="m", s=2, delta=0.03)
    assert f" {row['only_first']} {row['only_second']} " in text_of(http, found["comparison"])
    (row,) = sweep.records("summary", cell=3, statistic="l_s")
    assert f"l_s 300 {row['statistics']['l_s']['mean']:.4g} " in text_of(http, found["summary"])


def test_recovery_opens_on_whether_it_worked(http, shared_bench):
    parameters = TINY | {"iterations": [1, 2], "method": ["paper", "auto"]}
    solvers = shared_bench.run({"kind": "recovery", "trials": 2, "parameters": parameters})
    found = slots(http, solvers, "open=time")
    assert found["rate"].params["check"] == "recovery.exact"
    passed = 6 - solvers.violation_rates("recovery.exact")["violations"].sum()
    assert f"{passed} of 6 trials pass recovery.exact" in text_of(http, found["headline"])
    assert {"method=auto", "method=paper"} <= labels(http, found["rates"])
    assert not {"unset", "-"} & labels(http, found["heatmap"])
    assert {"auto", "paper"} <= labels(http, found["time"])
    # A value leads to a cell on which it has an effect.
    assert slots(http, solvers, "cell=1&iterations=2")["rate"].params["cell"] == "2"


def test_paired_axes_move_together(http, shared_bench):
    parameters = TINY | {"n": [61, 72, 83], "m": [41, 52, 63]}
    paired = shared_bench.run({"trials": 5, "parameters": parameters, "paired": [["n", "m"]]})
    found = slots(http, paired, "cell=0&m=63")
    assert found["rate"].params["cell"] == "2"
    assert {"61", "72", "83", "41", "52", "63"} <= labels(http, found["rates"])
    assert "heatmap" not in found


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ("cell=4", "must be below 4"),
        ("cell=x", "valid integer"),
        ("delta=7", "between 0 and 1"),
        ("m=41", "no cell has these values"),
        ("check=lemma99", "unknown check"),
        ("where.m=x&colour=red", "colour"),
    ],
)
def test_a_faulty_address_gets_its_reason_and_no_numbers(http, sweep, query, reason):
    page = http.get(f"/experiments/{sweep.id}?{query}")
    assert (page.status_code, "data-src" in page.text) == (422, False)
    assert reason in page.text


def test_a_mistyped_address_is_a_page_for_a_browser_only(http):
    for path in ("/experiment", "/experiments/nothing", "/v1/a/b/c", "/new?clone=nothing"):
        page = http.get(path)
        assert (page.status_code, "<h1>Not found</h1>" in page.text) == (404, True)
        assert http.get(page.url.join(re.search(r'href="(\S+css)"', page.text)[1])).is_success
        assert http.get(path, headers={"Accept": "*/*"}).json()["status"] == 404


def test_an_answer_from_the_kept_rows_says_so(http, shared_bench):
    spec = {"trials": 90, "keep": 30, "seed": 5, "parameters": TINY, "checks": ["lemma15.b"]}
    kept = shared_bench.run(spec)
    assert "of 90 trials" in text_of(http, slots(http, kept)["rate"])
    assert "first 30 trials" in text_of(http, slots(http, kept, "delta=0.02")["rate"])


def test_a_search_opens_on_its_thresholds(http, shared_bench):
    solve = {"for": "m", "between": [10, 200], "check": "lemma15.b", "rate": 0.5}
    search = shared_bench.run(
        {"trials": 60, "solve": solve, "parameters": {"n": 60, "k": 6, "s": 2}}
    )
    found = slots(http, search, "open=decay")
    (row,) = search.records("thresholds")
    assert f" {row['value_text']} {row['interval_text']} " in text_of(http, found["thresholds"])
    assert found["rate"].params["check"] == "lemma15.b"
    (row,) = search.records("decay", check="lemma15.b")
    fitted = text_of(http, f"/experiments/{search.id}/parts/decay?check=lemma15.b")
    assert f"Constant {row['constant_text']} " in fitted


def test_splitting_shows_its_estimate_and_not_a_share_of_its_runs(http, shared_bench):
    parameters = {"n": 120, "m": 20, "k": 4, "s": 1, "amp_max": 1, "delta": 0.4}
    spec = {"sampler": "splitting", "trials": 2, "parameters": parameters}
    rare = shared_bench.run(spec | {"checks": ["lemma9.lower.a"]})
    found, (row,) = slots(http, rare, "open=tightness"), rare.records("violation-rates")
    assert f"Rate {row['rate_text']} · from 2 runs of splitting" in text_of(http, found["rate"])
    assert f"{row['rate_text']} {row['interval_text']} 2 " in text_of(http, found["overview"])
    assert all(http.get(url).is_success for url in found.values())


def test_every_check_has_an_entry_and_every_symbol_a_meaning(http, sweep):
    catalogue = http.get("/catalogue").text
    ids = re.findall(r' id="(.*?)"', catalogue)
    assert len(ids) == len(set(ids))
    assert {id for kind in BUILT_IN.kinds.values() for id in kind.checks} <= set(ids)
    page = http.get(f"/experiments/{sweep.id}?check=lemma15.b").text
    targets = set(re.findall(r'href="(?:../catalogue)?#(.*?)"', catalogue + page))
    assert {"lemma15.b", "name-d_coherence_b"} <= targets <= set(ids)
    assert 'data-href="../catalogue#name-d_coherence_b"' in page

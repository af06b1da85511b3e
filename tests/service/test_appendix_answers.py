import re

import numpy as np
import pytest

import trifact
from trifact.kinds.paper_specs import SPECS
from trifact.kinds.statements import STATEMENTS
from trifact_service.report.slack import PROOFS, slack_text, slacks
from trifact_service.web.templating import render


def test_lemma_32_keeps_its_promise_and_breaks_it_for_a_large_delta(shared_bench):
    setting = {"n": 600, "m": 10, "k": 4, "s": 1, "delta": 0.3}
    usual = shared_bench.run({"trials": 200, "parameters": setting, "checks": ["lemma32.both.a"]})
    (row,) = usual.records("tightness")
    assert row["promise"] == "kept"
    assert row["probability"] == pytest.approx(1 - 8 * np.exp(-0.09 * 150 / 4))
    twins = ["lemma32.both.a", "lemma32.both.a.corrected"]
    rows = shared_bench.run(SPECS["large slack"]).records("tightness", check=twins)
    assert [row["promise"] for row in rows] == ["broken", "empty"]


def test_the_report_gives_the_slack_of_every_step(shared_bench):
    experiments, small = {}, {"n": 400, "m": 400, "k": 12}
    for key in dict.fromkeys(stage.spec for proof in PROOFS for stage in proof.stages):
        parameters = SPECS[key]["parameters"] | small
        experiments[key] = shared_bench.run(SPECS[key] | {"trials": 1, "parameters": parameters})
    proofs = [
        (p, [(stage, list(slacks(experiments, stage))) for stage in p.stages]) for p in PROOFS
    ]
    rows = {row.step.check: row for _, stages in proofs for _, own in stages for row in own}
    assert all(row.judged == 1 and row.held == (row.factor >= 1) for row in rows.values())

    setting = SPECS["proof 19 model"]["parameters"] | small
    del setting["delta"]
    support = trifact.sample(**setting).A != 0
    wanted = 2 * np.sqrt(400 * 4 / 12) / np.linalg.norm(support, 2)
    assert rows["lemma31.a"].factor == pytest.approx(wanted)
    context = {"slack_text": slack_text, "setting_text": lambda *_: "", "by_key": experiments}
    page = render("report_slack.html", proofs=proofs, **context)
    assert re.search(rf"(?s)norm of the support<.*?<strong>{wanted:#.3g}<", page)


def test_the_catalogue_page_lists_every_statement_and_links_to_its_checks(shared_bench):
    page = shared_bench.client.transport._http.get("/catalogue").text
    assert re.findall(r'scope="row">([^<]+)<', page) == [f"{s.form} {s.number}" for s in STATEMENTS]
    assert all(f'id="{target}"' in page for target in re.findall(r'href="#(\w+)"', page))


@trifact.law(second_moment=1.0, amplitude=(1.0, 1.0))
def ones(rng, size):
    return rng.integers(1, 2, size) * 1.0


def test_a_law_of_ones_own_has_no_mean_to_check_under_positive_signs(shared_bench):
    shared_bench.install(ones)
    setting = {"n": 50, "m": 50, "k": 4, "s": 2, "values": "ones", "signs": ["both", "positive"]}
    checks = ["theorem28.deviation.a", "lemma39.a", "lemma41.both.a"]
    experiment = shared_bench.run({"trials": 2, "parameters": setting, "checks": checks})
    found = [(row["undefined"], row["errors"]) for row in experiment.records("violation-rates")]
    assert found == [(0, 0)] * 3 + [(2, 0)] * 3

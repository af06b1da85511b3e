import base64
import re
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.support.processes import TRIFACT
from trifact.kinds.built_in import BUILT_IN
from trifact.kinds.paper_specs import PRESETS, SPECS
from trifact.study.plan import plan_experiment
from trifact_service.report.contents import SECTIONS, WRONG_BOUNDS
from trifact_service.report.slack import PROOFS
from trifact_service.report.survival import MODELS_SPEC
from trifact_service.report.tail import TAIL_SPEC


def test_the_report_covers_every_figure_and_every_wrong_statement():
    assert [section.number for section in SECTIONS] == list(range(1, 12))
    assert all(
        plan_experiment(spec, BUILT_IN).ignored == [] for spec in [*SPECS.values(), *PRESETS]
    )
    assert {key for section in SECTIONS for key in section.specs} | {
        item.spec for item in WRONG_BOUNDS
    } | {MODELS_SPEC, TAIL_SPEC} | {
        stage.spec for proof in PROOFS for stage in proof.stages
    } == SPECS.keys()
    wrong = {
        id.partition(".")[0]
        for checks in (kind.checks for kind in BUILT_IN.kinds.values())
        for id in checks
        if id.endswith(".corrected")
    }
    # Corollary 12 is Lemma 11 scaled, and Lemma 37 fails only at sizes that cannot be run.
    assert wrong - {"corollary12", "lemma37"} == {
        item.check.partition(".")[0] for item in WRONG_BOUNDS
    }


@pytest.mark.slow
def test_one_figure_alone_and_a_second_run_that_reuses_the_first(tmp_path):
    def reproduce():
        subprocess.run(
            [*TRIFACT, "reproduce", "--figure", "3"], cwd=tmp_path, check=True, timeout=300
        )
        with closing(sqlite3.connect(tmp_path / "trifact.db")) as database:
            counts = [
                database.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
                for table in ("experiments", "bounds_trials")
            ]
        return counts, (tmp_path / "trifact-report.html").read_text(encoding="utf-8")

    counts, report = reproduce()
    assert (counts, report) == reproduce()
    assert counts == [2, 10_000]
    assert re.findall(r"<h2>Figure (\d+)", report) == ["3"]
    images = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', report)
    assert [b"<svg" in base64.b64decode(image) for image in images] == [True] * 4
    assert not re.search(r'(src|href)="(?!data:|#)', report)
    verdicts = dict(re.findall(r"(?s)<tr><td>(\S+) holds.*?<strong>(\w+)", report))
    assert verdicts == {
        "lemma15.a": "agree",
        "lemma15.b": "differ",
        "lemma16.a": "agree",
        "lemma16.b": "agree",
    }

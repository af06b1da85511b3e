import json
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest
from fastapi.testclient import TestClient

from tests.support.processes import Running
from tests.support.rows import TINY
from trifact_service.results.view import Archive
from trifact_service.runtime.app import create_app

EXPERIMENTS = "/v1/experiments"


@pytest.fixture
def http(shared_bench):
    return TestClient(
        create_app(Archive(shared_bench.database, shared_bench.installed)), "http://127.0.0.1:8000"
    )


@pytest.fixture
def guarded(shared_bench):
    return TestClient(
        create_app(Archive(shared_bench.database, shared_bench.installed), "s3cret"),
        "http://lab.test",
        follow_redirects=False,
    )


def stored(http):
    return len(http.get(EXPERIMENTS).json()["items"])


def test_a_submission_is_accepted_with_its_location(http):
    response = http.post(EXPERIMENTS, content="trials: 1e3\nparameters: {m: [5, 6]}")
    experiment = http.post(f"{response.headers['Location']}/cancel").json()
    assert (response.status_code, response.json()["status"], experiment["status"]) == (
        202,
        "queued",
        "cancelled",
    )
    assert (experiment["trials_total"], experiment["spec"]["parameters"]["k"]) == (2000, 50)


def test_validation_counts_and_stores_nothing(http):
    before = stored(http)
    response = http.post(
        EXPERIMENTS, params={"validate_only": True}, json={"parameters": {"m": [5, 6]}}
    )
    assert (response.status_code, response.json()["cells"], stored(http)) == (200, 2, before)


@pytest.mark.parametrize(
    ("body", "status", "field"),
    [
        ('{"parameters": {"s": 51}}', 422, "parameters.s"),
        ('{"parameters": {"delta": NaN}}', 422, "parameters.delta"),
        ('{"parameters": {"\\ud800": 1}}', 422, None),
        ('{"name": "a\\u0000"}', 422, "name"),
        ('{"name": "\\ud800"}', 422, "name"),
        ("{", 422, "spec"),
        (" " * 2**21, 413, "body"),
        (iter([b" " * 2**19] * 4), 413, "body"),
    ],
    ids=range(8),
)
def test_a_bad_submission_is_a_problem_and_stores_nothing(http, body, status, field):
    before = stored(http)
    response = http.post(EXPERIMENTS, content=body, headers={"Content-Type": "application/json"})
    assert (response.status_code, response.headers["Content-Type"]) == (
        status,
        "application/problem+json",
    )
    assert field in (None, response.json()["field"])
    assert stored(http) == before


def test_other_errors_are_problems_too(http, sweep):
    for path, status in (
        ("/nowhere", 404),
        (f"{EXPERIMENTS}/nope", 404),
        (f"{EXPERIMENTS}/nope/events", 404),
        (f"{EXPERIMENTS}/{sweep.id}/trials?page_size=10001", 422),
    ):
        assert http.get(path).json()["status"] == status


def test_the_list_is_paged_newest_first(shared_bench):
    newest = [shared_bench.client.submit({"seed": seed}).cancel().id for seed in range(3)][::-1]
    listed = [
        item["id"] for item in shared_bench.client.transport.items(EXPERIMENTS, {"page_size": 2})
    ]
    assert listed[:3] == newest
    assert len(listed) == len(set(listed))


def test_events_follow_the_experiment_to_its_end(shared_bench):
    experiment = shared_bench.client.submit({"seed": 5, "parameters": TINY})
    with shared_bench.client.transport.streaming(
        f"{EXPERIMENTS}/{experiment.id}/events", {}
    ) as response:
        events = (
            json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:")
        )
        assert next(events)["trials_done"] == 0
        shared_bench.finish()
        assert list(events)[-1]["trials_done"] == 200


def test_the_catalogue_and_the_names(http):
    checks = {entry["id"]: entry for entry in http.get("/v1/checks").json()["items"]}
    assert checks["lemma16.b.corrected"]["corrects"] == "lemma16.b"
    assert checks["lemma15.b"]["claims"] == ["d_coherence_b <= mu_d"]
    names = {
        entry["name"]: entry for entry in http.get("/v1/statistics?kind=bounds").json()["items"]
    }
    assert names["sigma_min_b"]["meaning"] == "The k-th singular value of B"
    assert {"theta14_a", "n", "delta"} <= names.keys()
    assert "residual" not in names


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.test:8000"},
        {"Host": "127.0.0.1.rebound.test"},
        {"Origin": "http://other.test"},
        {"Origin": "http://127.0.0.1:9999"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
    ],
)
def test_without_a_token_other_sites_can_neither_read_nor_submit(http, headers):
    assert http.get(EXPERIMENTS, headers=headers).status_code == 403
    assert http.post(EXPERIMENTS, json={}, headers=headers).status_code == 403


def test_the_servers_own_pages_and_links_to_them_pass(http):
    assert http.get(
        EXPERIMENTS, headers={"Host": "[::1]:8000", "Origin": "http://[::1]:8000"}
    ).is_success
    assert http.get(
        "/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    ).is_success


def test_with_a_token_everything_but_the_probes_needs_it(guarded):
    for path in (EXPERIMENTS, "/metrics", "/openapi.json", "/"):
        assert guarded.get(path).status_code == 401
        assert guarded.get(path, headers={"Authorization": "Bearer wrong"}).status_code == 401
        assert guarded.get(path, headers={"Authorization": "Bearer s3cret"}).is_success
    assert guarded.get("/healthz").is_success
    assert guarded.get("/readyz").is_success
    assert guarded.get("/", headers={"Accept": "text/html"}).headers["Location"] == "./login"


def test_signing_in_gives_a_cookie_that_other_sites_cannot_use(guarded):
    assert guarded.post("/login").status_code == 401
    assert (
        "s3cret"
        not in guarded.post("/login", headers={"Authorization": "Bearer s3cret"}).headers[
            "Set-Cookie"
        ]
    )
    assert guarded.get(EXPERIMENTS).is_success
    assert (
        guarded.post(EXPERIMENTS, json={}, headers={"Origin": "http://other.test"}).status_code
        == 403
    )


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(shared_bench, sweep, tmp_path):
    # Most requests name a real experiment, so that they get past the 404.
    (tmp_path / "schemathesis.toml").write_text(f'[parameters]\n"path.id" = "{sweep.id}"\n')
    with Running(
        tmp_path,
        "serve",
        "--port",
        0,
        "--no-scheduler",
        "--database-url",
        shared_bench.database.url,
    ) as server:
        assert httpx2.get(f"{server.url}/healthz", trust_env=False).is_success
        options = "--checks not_a_server_error --max-examples 25 --seed 1 --phases examples,fuzzing"
        options += " --exclude-method DELETE --exclude-path-regex events --generation-database none"
        options += " --request-timeout 120"  # a busy machine is no fault of the server
        program = Path(sys.executable).with_name("schemathesis")
        command = [program, "run", f"{server.url}/openapi.json", *options.split()]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout
        assert "Traceback" not in server.log

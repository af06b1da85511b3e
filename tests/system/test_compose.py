"""Compose's commands and variables, run as processes. tests/lab/test_image.py uses the image."""

from contextlib import ExitStack

import pytest

from tests.support.compose import ROOT, SECRETS, Deployment, compose_config, services_of
from tests.support.processes import TRIFACT


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(missing):
    result = compose_config(SECRETS | {missing: ""})
    assert result.returncode != 0
    assert f"set {missing}" in result.stderr


def test_only_the_api_is_published_and_everything_has_a_health_check():
    services = services_of(SECRETS)
    assert [name for name, service in services.items() if "ports" in service] == ["api"]
    assert all("healthcheck" in service for service in services.values())
    assert services["postgres"]["volumes"]
    assert "\nUSER trifact\n" in (ROOT / "Dockerfile").read_text()


@pytest.mark.slow
def test_the_services_run_a_plugins_sweep_together(tmp_path):
    def inside(_, service, command):
        variables = (f"{key}={value}" for key, value in service["environment"].items())
        return ["env", *variables, *(command or TRIFACT + service["command"])]

    with ExitStack() as stack:
        spec = {"kind": "birthdays", "trials": 500, "checks": ["most_on_a_day <= 1"]}
        Deployment(stack, tmp_path, inside).assert_agrees_with_a_laptop(spec)

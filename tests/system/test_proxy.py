"""The pages behind a real nginx, as the docs set it up, in Chromium and in Firefox."""

import os
import re
import socket
import ssl
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
import pytest
from marionette_driver import By, errors
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette
from playwright.sync_api import expect

from tests.support.rows import TINY
from tests.support.site import (
    LAB,
    PATIENCE,
    TOKEN,
    chromium,
    eventually,
    program,
    sign_in,
    site_in,
    watched_page,
)
from trifact_service import Client

DOCS = Path(__file__).parents[2] / "docs" / "deployment.md"
SPEC = {"name": "proxied", "trials": 50, "parameters": TINY, "checks": ["lemma15"]}
# As under Compose, the proxy's address is not the one that uvicorn trusts.
CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off; proxy_bind 127.0.0.2;
    client_body_temp_path .; proxy_temp_path .;
    fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {{
        listen 127.0.0.1:{https} ssl reuseport; listen 127.0.0.1:{http} reuseport;
        ssl_certificate cert.pem; ssl_certificate_key key.pem;
        {location}
    }}
}}
"""


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with site_in(tmp_path_factory.mktemp("site")) as site:
        yield site


@pytest.fixture(scope="module")
def ports(site, tmp_path_factory):
    """nginx's, by scheme."""
    folder, nginx = tmp_path_factory.mktemp("nginx"), program("nginx")
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=lab"
    request += " -keyout key.pem -out cert.pem"
    subprocess.run([program("openssl"), *request.split()], cwd=folder, check=True)
    location = re.search(r"```nginx\n(.*?)```", DOCS.read_text(), re.DOTALL)[1]
    with socket.socket() as one, socket.socket() as other:
        for holder in (one, other):  # bound but not listening, so that nobody else takes the port
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
            holder.bind(("127.0.0.1", 0))
        ports = {"http": one.getsockname()[1], "https": other.getsockname()[1]}
        config = CONFIG.format(location=location.replace(":8000", f":{site.port}"), **ports)
        (folder / "nginx.conf").write_text(config)
        with running(nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"):
            eventually((folder / "nginx.pid").exists)
            yield ports


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.mark.parametrize("scheme", ["https", "http"])
def test_the_pages_work_on_another_port_and_under_a_sub_path(site, ports, browser, scheme):
    url, experiment = f"{scheme}://{LAB}:{ports[scheme]}/trifact", site.bench.run(SPEC)
    with watched_page(browser, url, ignore_https_errors=True) as page:
        page.goto(f"experiments/{experiment.id}/?check=lemma15.b")
        sign_in(page)
        expect(page.locator("#rate")).to_contain_text("of 50 trials")
        expect(page.locator("#figure-bound img")).to_be_visible()
        expect(page.locator("#curl")).to_contain_text(f"'{url}/v1/experiments/{experiment.id}/")
        assert page.url == f"{url}/experiments/{experiment.id}?check=lemma15.b"
        (cookie,) = page.context.cookies()
        assert (cookie["secure"], cookie["path"]) == (scheme == "https", "/trifact")
        links = page.evaluate("[...document.links].map((link) => link.href)")
        assert [link for link in links if not link.startswith(f"{url}/")] == []

        page.get_by_role("link", name="Clone").click()
        expect(page.locator("#size")).to_contain_text("50 trials")
        page.get_by_role("button", name="Run").click()
        page.wait_for_url(f"{url}/experiments/*")
        page.get_by_role("button", name="Cancel").click()
        expect(page.locator(".status")).to_have_text("cancelled")

        if scheme == "https":
            page.get_by_role("link", name="API").click()
            page.get_by_text("/v1/kinds", exact=True).click()
            page.get_by_role("button", name="Try it out").click()
            with page.expect_response(f"{url}/v1/kinds") as answer:
                page.get_by_role("button", name="Execute").click()
            assert answer.value.ok
        page.goto("no/such/page")
        page.get_by_role("button", name="Sign out").click()
        expect(page).to_have_url(f"{url}/login")
        assert page.context.cookies() == []


def test_programs_work_through_it_and_other_sites_do_not(site, ports):
    url = f"http://127.0.0.1:{ports['http']}/trifact"
    with Client(url, TOKEN) as client:
        assert client.submit(SPEC).cancel().rename("other").name == "other"
    trusting = ssl.create_default_context()
    trusting.check_hostname, trusting.verify_mode = False, ssl.CERT_NONE
    url = f"https://127.0.0.1:{ports['https']}/trifact"
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with httpx2.Client(base_url=url, headers=headers, verify=trusting, trust_env=False) as http:
        http.timeout = PATIENCE
        location = http.post("/v1/experiments", json=SPEC).headers["Location"]
        assert location.startswith(f"{url}/v1/experiments/")
        assert (
            "Secure"
            in http.post("/login", headers={"X-Forwarded-Proto": "https"}).headers["Set-Cookie"]
        )
        neighbour = {"Origin": "https://127.0.0.1:1"}  # another port of the same host
        for sent in (neighbour, neighbour | {"Sec-Fetch-Site": "same-site"}):
            assert http.post(f"{location}/cancel", headers=sent).status_code == 403
        assert http.post(f"{location}/cancel").is_success


@pytest.fixture
def firefox(tmp_path):
    # Without names it reaches nothing but this machine.
    settings = {"marionette.port": "0", "network.dns.disabled": "true"}
    (tmp_path / "user.js").write_text(
        "".join(f'user_pref("{k}", {v});\n' for k, v in settings.items())
    )
    command = [program("firefox-esr", "firefox"), "--headless", "--marionette", "--no-remote"]
    home = os.environ | {"HOME": str(tmp_path), "MOZ_CRASHREPORTER_DISABLE": "1"}
    with running(*command, "--profile", tmp_path, env=home):
        announced = tmp_path / "MarionetteActivePort"
        port = eventually(lambda: announced.exists() and announced.read_text().strip())
        driver = Marionette("127.0.0.1", port=int(port))
        driver.start_session({"acceptInsecureCerts": True}, timeout=PATIENCE)
        driver.timeout.implicit = PATIENCE
        yield driver
        driver.delete_session()


def test_firefox_runs_an_experiment_and_keeps_its_view(site, ports, firefox):
    def find(selector):
        return firefox.find_element(By.CSS_SELECTOR, selector)

    def holds(script):
        def check():
            with suppress(errors.MarionetteException):  # the page is changing
                return firefox.execute_script(f"return {script}", sandbox=None)

        return eventually(check)

    def reads(id, text):
        holds(f"document.getElementById('{id}').innerText.includes('{text}')")

    def enter(selector, text):
        find(selector).send_keys(Keys.CONTROL + "a")
        find(selector).send_keys(text)

    first = site.bench.run(SPEC)
    firefox.navigate(f"https://127.0.0.1:{ports['https']}/trifact/new?clone={first.id}")
    enter("#token", TOKEN + Keys.ENTER)
    reads("size", "1 cell, 50 trials")
    enter("[id='parameters.m']", "50, 70")
    reads("size", "2 cells, 100 trials")
    firefox.refresh()
    reads("size", "2 cells, 100 trials")
    find(".submit button").click()
    reads("progress", "0 of 100 trials")
    site.bench.finish()
    reads("progress", "completed")

    experiment = site.bench.client.experiments()[0]
    (row,) = experiment.records("violation-rates", check="lemma15.b", cell=1, delta=0.02)
    rate = f"{row['violations']} of 50 trials violate it at Δ = 0.02"
    find("#check option[value='lemma15.b']").click()
    find("#parameter-m option[value='70']").click()
    enter("#delta", "0.02" + Keys.ENTER)
    reads("rate", rate)
    assert firefox.get_url().endswith("?check=lemma15.b&cell=1&delta=0.02")
    firefox.refresh()
    reads("rate", rate)
    holds("document.querySelector('#figure-bound img').naturalWidth > 0")
    assert find("#claim math [data-href]").rect["width"] > 0
    firefox.go_back()
    reads("rate", "at Δ = 0.1")

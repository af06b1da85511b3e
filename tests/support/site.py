"""The pages on a bench, with a token, and a Chromium that fails a test on any fault of theirs."""

import shutil
import threading
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.bench import bench_on
from trifact_service.results.view import Archive
from trifact_service.runtime.hosting import api_server, listen

TOKEN = "open-sesame"
LAB = "lab.test"  # a name for this machine that browsers do not trust as they do localhost
PATIENCE = 90
_FLAGS = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    f"--host-resolver-rules=MAP {LAB} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]

expect.set_options(timeout=1000 * PATIENCE)


def program(*names):
    found = (shutil.which(name) or shutil.which(name, path="/usr/sbin") for name in names)
    return next(filter(None, found), None) or pytest.skip(f"{names[0]} is not installed")


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


class Site:
    """A server that can stop, and start again on its port."""

    def __init__(self, bench):
        self.bench, self.port = bench, 0
        self.archive = Archive(bench.database, bench.installed)
        self.start()
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        listener = listen("127.0.0.1", self.port)
        self.port, self._server = listener.getsockname()[1], api_server(self.archive, TOKEN)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        eventually(lambda: self._server.started)

    def stop(self):
        self._server.should_exit = True
        self._thread.join()


@contextmanager
def site_in(folder):
    with bench_on(f"sqlite:///{folder}/site.db") as bench:
        site = Site(bench)
        try:
            yield site
        finally:
            site.stop()
            site.archive.worker.close()


@contextmanager
def chromium():
    path = program("chromium", "chromium-browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_FLAGS)


@contextmanager
def watched_page(browser, url, **options):
    """No script may throw, and no request may go anywhere but under `url`."""
    context, trouble = browser.new_context(base_url=f"{url}/", **options), []
    context.set_default_timeout(1000 * PATIENCE)
    page = context.new_page()

    def on_request(request):
        if urlsplit(request.url).scheme not in ("blob", "data") and not request.url.startswith(url):
            trouble.append(request.url)

    page.on("request", on_request)
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda box: box.accept() if box.type == "confirm" else trouble.append(box))
    page.on("console", lambda line: "Security Policy" in line.text and trouble.append(line.text))
    try:
        yield page
    finally:
        context.close()
    assert trouble == []


def sign_in(page, token=TOKEN):
    page.wait_for_load_state()
    page.get_by_label("token").fill(token)
    page.keyboard.press("Enter")


def settled(page):
    """Wait until every part and figure is there."""
    expect(page.locator(".slot:not([aria-busy=false])")).to_have_count(0)

"""On a shared machine, a server without a token is for the account that started it."""

import os
import shutil
import socket
import subprocess
import threading
from contextlib import closing, contextmanager

import pytest

from tests.support.rows import TINY
from trifact_service.api.accounts import held_by_own_process, is_own_connection
from trifact_service.results.view import Archive
from trifact_service.runtime.hosting import api_server, listen

NOBODY = 65534


@contextmanager
def serving(bench, host, token=None):
    archive = Archive(bench.database, bench.installed)
    with listen(host, 0) as listener, closing(archive.worker):
        server = api_server(archive, token)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            thread.join()


def curl(url, *options, user=None):
    if not shutil.which("curl") or os.geteuid():
        pytest.skip("calling as a second account needs curl and root")
    command = ["curl", "-q", "-s", "--noproxy", "*", "-w", "\n%{http_code}", *options, url]
    body, _, status = subprocess.check_output(command, user=user, text=True).rpartition("\n")
    return int(status), body


@pytest.mark.parametrize(("host", "in_url"), [("127.0.0.1", "localhost"), ("::1", "[::1]")])
def test_another_account_can_neither_read_nor_delete(shared_bench, host, in_url):
    experiment = shared_bench.client.submit({"name": "private", "parameters": TINY})
    with serving(shared_bench, host) as port:
        site = f"http://{in_url}:{port}"
        url = f"{site}/v1/experiments/{experiment.id}"
        for asked in ([url], [url, "-X", "DELETE"], [f"{site}/"], [f"{site}/metrics"]):
            status, body = curl(*asked, user=NOBODY)
            assert status == 403
            assert "only the account that started it" in body
        with socket.create_connection((host, port)) as owners:
            claim = f"X-Forwarded-For: {in_url}:{owners.getsockname()[1]}"
            assert curl(url, "-H", claim, user=NOBODY)[0] == 403
        assert curl(f"{site}/healthz", user=NOBODY)[0] == 200
        status, body = curl(url)
        assert status == 200
        assert "private" in body


def test_with_a_token_any_account_that_has_it_is_answered(shared_bench):
    with serving(shared_bench, "127.0.0.1", "secret") as port:
        url = f"http://127.0.0.1:{port}/v1/experiments"
        assert curl(url, user=NOBODY)[0] == 401
        assert curl(url, "--oauth2-bearer", "secret", user=NOBODY)[0] == 200


@pytest.mark.parametrize("is_own", [is_own_connection, held_by_own_process])
def test_a_connection_is_ones_own_only_while_a_process_of_the_account_holds_it(is_own):
    if not shutil.which("curl") or os.geteuid():
        pytest.skip("calling as a second account needs curl and root")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = listener.getsockname()
        command = ["curl", "-q", "-s", "--noproxy", "*", "http://{}:{}".format(*server)]
        for user in (NOBODY, 0):
            with subprocess.Popen(command, user=user) as caller:
                connection, client = listener.accept()
                with connection:
                    assert is_own(client, server) == (user == 0)
                    caller.kill()
                    caller.wait()
                    assert not is_own(client, server)

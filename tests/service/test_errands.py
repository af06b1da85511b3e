"""Heavy questions take turns, end with their clients, and hold up no status call."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from trifact_service import Client
from trifact_service.common.errand import errand
from trifact_service.common.problems import ServiceError
from trifact_service.results import rates


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Endless:
    """Stands for the counting of very many trials, until `ends` is set."""

    def __init__(self, count):
        self._count, self.ends, self.entered, self.working = count, threading.Event(), [], set()
        self.crowds = []

    def __call__(self, *arguments):
        self.entered.append(own := errand())
        try:
            while not self.ends.is_set():
                own.take_turn()
                self.working.add(own)
                self.crowds.append(len(self.working))
                time.sleep(0.01)
                self.working.discard(own)
        finally:
            self.entered.remove(own)
        return self._count(*arguments)


@pytest.fixture
def endless(monkeypatch):
    monkeypatch.setattr(rates, "count", found := Endless(rates.count))
    yield found
    found.ends.set()


def test_work_stops_when_its_client_has_gone(sweep, shared_bench, endless):
    transport = shared_bench.client.transport
    host, port = transport.url.removeprefix("http://").split(":")
    token = transport._http.headers["Authorization"]
    request = f"GET /v1/experiments/{sweep.id}/curve HTTP/1.1\r\nHost: {host}:{port}\r\n"
    callers = [socket.create_connection((host, int(port))) for _ in range(60)]
    for caller in callers:
        caller.sendall(f"{request}Authorization: {token}\r\n\r\n".encode())
    eventually(lambda: len(endless.entered) == 60)
    assert sweep.refresh().status == "completed"
    for caller in callers:
        caller.close()
    eventually(lambda: not endless.entered)


def test_heavy_questions_wait_their_turn_unrefused(sweep, endless):
    with ThreadPoolExecutor(12) as pool:
        answers = [pool.submit(sweep.curve, "lemma9.both.a", m=40, s=2) for _ in range(12)]
        eventually(lambda: len(endless.entered) == 12 and len(endless.crowds) > 20)
        endless.ends.set()
    assert max(endless.crowds) == 1
    assert all(answer.result().equals(answers[0].result()) for answer in answers)


@pytest.mark.parametrize(("status", "cause"), [(None, "not answered after 0.3 s"), (504, "proxy")])
def test_a_slow_query_is_sent_once_and_the_message_gives_the_cause(status, cause):
    asked, over = [], threading.Event()

    class Slow(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            if status:
                self.send_error(status)
            else:
                over.wait(10)

    with ThreadingHTTPServer(("127.0.0.1", 0), Slow) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            client = Client(f"127.0.0.1:{server.server_port}", timeout=10 if status else 0.3)
            with client, pytest.raises(ServiceError, match=cause):
                client.transport.json("GET", "/v1/experiments/last/curve")
        finally:
            over.set()
            server.shutdown()
    assert len(asked) == 1

from types import SimpleNamespace

import pytest

from trifact.fitting.stage_bar import progress_bar
from trifact_service.client import following


@pytest.mark.parametrize("terminal", [True, False])
def test_a_fit_draws_bars_only_on_a_terminal(capsys, monkeypatch, terminal):
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    with progress_bar("Refining", 2, shown=True) as bar:
        bar.refresh()
    assert ("Refining" in capsys.readouterr().err) == terminal


def test_a_log_gets_plain_lines_that_say_what_a_run_waits_for(capsys, monkeypatch):
    monkeypatch.setattr(following, "_LOGGED_SECONDS", 0)
    run = SimpleNamespace(is_active=True, waiting="no node", trials_per_second=0, seconds_left=0)
    run.state, run.refresh = {"trials_total": 8, "trials_done": 0}, lambda: run

    def finish():
        run.is_active, run.state["trials_done"] = False, 8

    following.follow([run], finish)
    waiting, done, after = capsys.readouterr().err.split("\n")
    assert (waiting[:10], waiting[-8:], done[:10], after) == (
        "0/8 trials",
        "no node]",
        "8/8 trials",
        "",
    )

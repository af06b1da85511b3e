"""Each kind of question through REST, the client, the command line and its page.

REST's floor is the same question about a plainer experiment. The others' is REST, and for the
command line also a start that asks nothing. Each time is of a second asking, with a new Δ if any.
"""

import shutil
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import Any, NamedTuple

from benchmarks.serving import finish, seconds, warm_server
from benchmarks.table import Line
from tests.support.processes import TRIFACT
from trifact_service import Experiment

CHECK = "lemma9.both.a"
_SIZES = {"n": 120, "m": 90, "k": 6}
_ROWS = {"n": {"from": 101, "to": 600}, "m": 90, "k": 6, "delta": 0.2}
_SOLVE = {"for": "n", "between": [20, 2000], "check": CHECK, "rate": 0.05}
_METHODS = {"method": ["auto", "paper"], "iterations": 3, "s": 2}
_SPLIT = {"sampler": "splitting", "checks": ["lemma9.upper.a"], "trials": 4}
_SOLVERS = {"kind": "recovery", "trials": 10}
_SEARCH = {"trials": 500, "solve": _SOLVE}


class Pair(NamedTuple):
    """A plain experiment and one with many cells, each with a few words on its size."""

    plain_size: str
    plain: dict[str, Any]
    size: str
    large: dict[str, Any]


PAIRS = {
    "sweep": Pair(
        "as many trials in 1 cell",
        {"trials": 100_000, "parameters": _ROWS | {"n": 100}},
        "500 cells",
        {"trials": 200, "parameters": _ROWS},
    ),
    "solvers": Pair(
        "as many trials in 2 cells",
        _SOLVERS | {"trials": 500, "parameters": _SIZES | _METHODS | {"n": 100}},
        "100 cells",
        _SOLVERS | {"parameters": _SIZES | _METHODS | {"n": {"from": 101, "to": 150}}},
    ),
    "solve": Pair(
        "1 search",
        _SEARCH | {"parameters": {"m": 20, "k": 4, "delta": 0.3}},
        "12 searches",
        _SEARCH | {"parameters": {"m": 20, "k": [4, 5, 6, 7], "delta": [0.25, 0.3, 0.35]}},
    ),
    "splitting": Pair(
        "1 cell",
        _SPLIT | {"parameters": _SIZES | {"delta": 0.4}},
        "10 cells",
        _SPLIT | {"parameters": _SIZES | {"n": {"from": 60, "to": 150, "step": 10}, "delta": 0.4}},
    ),
}


class Question(NamedTuple):
    """`verb` and `path` are the command line's and REST's."""

    spec: str
    path: str
    verb: str
    ask: Callable[..., Any]
    check: str | None = CHECK
    at_new_delta: bool = False


QUESTIONS = [
    Question("sweep", "violation-rates", "rates", Experiment.violation_rates, at_new_delta=True),
    Question("sweep", "smallest-delta", "smallest-delta", Experiment.smallest_delta),
    Question("sweep", "tightness", "tightness", Experiment.tightness),
    Question("sweep", "decay", "decay", Experiment.decay),
    Question("sweep", "counterexamples", "counterexamples", Experiment.counterexamples),
    Question("sweep", "figures/rates", "plot", lambda e, **query: e.figure(**query).content()),
    Question("solvers", "compare", "compare", Experiment.compare, None),
    Question("solvers", "summary", "summary", Experiment.summary, None),
    Question("solve", "thresholds", "thresholds", Experiment.thresholds, None),
    Question("splitting", "violation-rates", "rates", Experiment.violation_rates, None),
]
_DELTAS = (0.1 + step / 1000 for step in count())


def _again(question: Question, ask: Callable[[dict[str, Any]], Any]) -> float:
    def once() -> None:
        query = {"check": question.check} if question.check else {}
        ask(query | ({"delta": next(_DELTAS)} if question.at_new_delta else {}))

    once()
    return seconds(once)


def _rest(question: Question, experiment: Experiment) -> float:
    def ask(query: dict[str, Any]) -> Any:
        if question.verb in ("plot", "counterexamples"):  # the other interfaces take one answer
            first = {"page_size": 100} if question.verb != "plot" else {}
            return list(experiment.stream(question.path, **query, **first))
        return list(experiment.records(question.path, **query))

    return _again(question, ask)


def measure() -> Iterator[Line]:
    with warm_server() as (server, client, folder):

        def command(*words: str, query: dict[str, Any]) -> None:
            options = [f"--{name}={value}" for name, value in query.items()]
            arguments = [*TRIFACT, *words, *options, "--server", server.url]
            subprocess.run(arguments, cwd=folder, check=True, capture_output=True)

        made = {
            name: [finish(client, own.plain), finish(client, own.large)]
            for name, own in PAIRS.items()
        }
        start = seconds(lambda: command("spec", made["sweep"][0].id, query={}), 3)
        for question in QUESTIONS:
            (plain, large), pair = made[question.spec], PAIRS[question.spec]
            what, rest = f"{question.verb}, {question.spec} of {pair.size}", _rest(question, large)
            yield Line(
                f"REST: {what}", rest, pair.plain_size, _rest(question, plain), is_floor=True
            )
            own = _again(question, lambda query, q=question, e=large: q.ask(e, **query))
            yield Line(f"client: {what}", own, "REST", rest, is_floor=True)
            verb = partial(command, question.verb, large.id)
            own = _again(question, lambda query, verb=verb: verb(query=query))
            yield Line(f"command: {what}", own, "REST and a start", rest + start, is_floor=True)
        yield from _pages(server.url, made)


def _pages(url: str, made: dict[str, list[Experiment]]) -> Iterator[Line]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        page = browser.new_page()

        def show(experiment: Experiment) -> None:
            page.goto(f"{url}/experiments/{experiment.id}")
            page.wait_for_selector(".slot:not([aria-busy=false])", state="detached", timeout=0)

        for name, experiments in made.items():
            show(experiments[0])
            plain, large = (seconds(partial(show, experiment)) for experiment in experiments)
            what = f"page, with every part: {name} of {PAIRS[name].size}"
            yield Line(what, large, PAIRS[name].plain_size, plain, is_floor=True)

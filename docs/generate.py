"""Write the page on the bounds, and the spec's table of parameters, from the declarations."""

import re
from itertools import groupby
from pathlib import Path

from trifact.kinds.built_in import BUILT_IN
from trifact.kinds.shared import HIGH_RATES
from trifact_service.results.descriptions import (
    describe_checks,
    describe_names,
    describe_statements,
    is_representative,
)

DOCS = Path(__file__).parent

_INTRODUCTION = f"""\
# The bounds

<!-- Written by `make docs` from core/trifact/kinds. Edit the declarations there. -->

Each formula is typeset from the text that is evaluated. {HIGH_RATES}

An id is `statement[.part].side[.corrected]`. Side `a` is shown; side `b` swaps A with B, U with V
and n with m. The side is the subscript of the matrix in the paper, and Y_U is `a`. A `both` check
also has the parts `lower` and `upper`, but the paper's probabilities speak of `both`.
[Departures from the paper](departures.md) explains the corrected twins.

The appendix's checks, from Theorem 28 on, run only when a spec names them, and each measures only
what it reads. There side `a` is the problem Y_U = X_A D_B. Those of the kind `recovery` judge the
estimate with which the solver ends. To test one step of the proof from a known distance:

```yaml
kind: recovery
trials: 20
parameters: {{s: 2, method: theorem19, iterations: 1, init_error: 0.001}}
checks: [lemma34, lemma43.a, lemma43.a.corrected]
```

## Every numbered statement

| statement | subject | its checks, or why it has none | kind |
|---|---|---|---|
"""


def _math(formulas: list[str]) -> str:
    return "".join(f"\n```math\n{formula}\n```\n" for formula in formulas)


def _cell(latex: str) -> str:
    return "$`" + latex.replace(r"\|", r"\Vert ").replace("|", r"\vert ") + "`$"


def bounds_page() -> str:
    page = _INTRODUCTION
    for entry in describe_statements(BUILT_IN):
        ids = [check["id"] for check in entry["checks"]]
        links = ", ".join(f"[`{id}`](#{id.replace('.', '')})" for id in ids)
        kinds = ", ".join(dict.fromkeys(check["kind"] for check in entry["checks"]))
        page += f"| {entry['name']} | {entry['subject']} | {links or entry['reason']} | {kinds} |\n"
    for kind, entries in groupby(
        filter(is_representative, describe_checks(BUILT_IN)), lambda entry: entry["kind"]
    ):
        page += f"\n## Kind `{kind}`\n"
        for entry in entries:
            page += f"\n### `{entry['id']}`\n\n{entry['title']} ({entry['equation']})."
            page += (f" {entry['note']}" if entry["note"] else "") + "\n" + _math(entry["latex"])
            if entry["defined_where"]:
                page += (
                    f"\nIt has a value where {' and '.join(map(_cell, entry['defined_where']))}.\n"
                )
            if entry["conditions"]:
                page += "\n<details><summary>Sufficient conditions</summary>\n"
                page += f"{_math(entry['conditions'])}\n</details>\n"
            if entry["failure_probability"]:
                page += (
                    f"\nPrinted probability of failure: {_cell(entry['failure_probability'])}.\n"
                )
    names = [entry for entry in describe_names(BUILT_IN) if not entry["name"].endswith("_b")]
    page += (
        "\n## Statistics\n\nEach trial stores those of its kind. Those marked † are stored only "
        "if a check reads them,\nor the spec lists them under `statistics`. "
        "A name in `_a` has a twin in `_b`.\n"
    )
    page += "\n| name | symbol | meaning | kinds |\n|---|---|---|---|\n"
    for entry in (entry for entry in names if entry["role"] == "statistic"):
        kind = BUILT_IN.kinds[entry["kinds"][0]]
        mark = "" if kind.statistics[entry["name"]].measure == kind.name else " †"
        page += (
            f"| `{entry['name']}`{mark} | {_cell(entry['symbol'])} | {entry['meaning']} "
            f"| {', '.join(entry['kinds'])} |\n"
        )
    page += "\n## Constants\n\n| name | definition | meaning |\n|---|---|---|\n"
    for entry in (entry for entry in names if entry["role"] == "constant"):
        page += (
            f"| `{entry['name']}` | {_cell(entry['symbol'] + ' = ' + entry['latex'])} "
            f"| {entry['meaning']} |\n"
        )
    return page


def spec_page() -> str:
    table = (
        "| parameter | group | default | meaning | allowed | kinds |\n|---|---|---|---|---|---|\n"
    )
    sides = {side for p in BUILT_IN.parameters.values() for side in p.sets}
    for name, p in BUILT_IN.parameters.items():
        if name not in sides:
            having = [kind.name for kind in BUILT_IN.kinds.values() if name in kind.parameters]
            kinds = "all" if len(having) == len(BUILT_IN.kinds) else ", ".join(having)
            default = "unset" if p.default is None else p.default
            table += f"| `{name}` | {p.group} | {default} | {p.meaning} | {p.allowed} | {kinds} |\n"
    text = (DOCS / "spec.md").read_text(encoding="utf-8")
    return re.sub(r"(?m)^\| parameter \|.*\n(\|.*\n)*", lambda _: table, text)


PAGES = {"bounds.md": bounds_page, "spec.md": spec_page}

if __name__ == "__main__":
    for file, write in PAGES.items():
        (DOCS / file).write_text(write(), encoding="utf-8")

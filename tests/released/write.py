"""Have a release write the databases that every later one must open.

    python -m tests.released.write CHECKOUT FOLDER

CHECKOUT is the release's source. Its own server runs the experiments, and its own answers are kept.
"""

import gzip
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.postgres import Postgres
from tests.support.processes import Running, eventually

TINY = {"n": 60, "m": 50, "k": 6, "s": 2}
SOLVERS = {"method": ["auto", "paper", "theorem19"], "iterations": 3, "rank": [None, 4]}
SPECS = {
    "sweep": {"trials": 40, "parameters": TINY | {"m": [40, 200], "delta": [0.05, 0.1]}},
    "recovery": {"kind": "recovery", "trials": 3, "parameters": TINY | SOLVERS},
    "noisy": {"kind": "recovery", "trials": 2, "parameters": TINY | {"noise": 0.1}},
    "spectral": {"kind": "spectral", "trials": 3, "parameters": TINY | {"s": 1}},
    "stopped": {
        "seed": 1,
        "trials": 1000,
        "parameters": TINY | {"latent_seed": 4},
        "checks": ["lemma15", "sigma_min_a >= 0.7 * sqrt(n * s_a / k)"],
        "stop": {"check": "lemma15.b", "delta": 0.05, "violations": 10},
    },
    "extended": {"seed": 2, "trials": 10, "parameters": TINY, "checks": ["lemma16"]},
    "error": {"seed": 3, "trials": 8, "parameters": TINY},
    "cancelled": {"seed": 4, "trials": 200, "parameters": TINY, "checks": ["lemma14", "lemma15"]},
}


def answers(experiment):
    return {
        "state": experiment.refresh().state,
        "rates": list(experiment.records("violation-rates")),
        "rates at 0.2": list(experiment.records("violation-rates", delta=0.2)),
        "trials": list(experiment.records("trials")),
    }


def fill(checkout, folder, url):
    broken, found = folder / "broken", {}
    parts = ("tests/support/saboteur", "core", "worker", "service")
    variables = {
        "PYTHONPATH": os.pathsep.join(str(checkout / part) for part in parts),
        "SABOTAGE": json.dumps({"delay": 0.03, "raises": 5, "while_exists": str(broken)}),
    }
    arguments = ["serve", "--port", 0, "--cpus", 1, "--database-url", url]
    with Running(folder, *arguments, env=variables) as server:
        for name, spec in SPECS.items():
            broken.touch() if name == "error" else broken.unlink(missing_ok=True)
            found[name] = experiment = server.client().submit(spec | {"name": name})
            if name == "cancelled":
                eventually(lambda: experiment.refresh().trials_done)  # noqa: B023
                experiment.cancel()
            experiment.wait(progress=False)
            if name == "extended":
                experiment.extend(25).wait(progress=False)
        return {name: answers(experiment) for name, experiment in found.items()}


def main(checkout, target):
    def keep(name, content):
        (target / f"{name}.gz").write_bytes(gzip.compress(content, mtime=0))

    with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres:
        file, url = Path(scratch, "trifact.db"), postgres.new_database()
        found = {
            "sqlite": fill(checkout, Path(scratch), f"sqlite:///{file}"),
            "postgresql": fill(checkout, Path(scratch), url),
        }
        with closing(sqlite3.connect(file)) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        keep("trifact.db", file.read_bytes())
        keep("dump.sql", subprocess.check_output([postgres.binaries / "pg_dump", "-O", url]))
        keep("answers.json", json.dumps(found).encode())


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))

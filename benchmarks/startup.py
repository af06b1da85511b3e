"""Start-up, apart from everything else."""

import os
import subprocess
import sys
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.serving import seconds
from benchmarks.table import Line
from tests.support.processes import TRIFACT

_ONLY_RAY = """
import os, pathlib, tempfile
from trifact_worker.isolation import isolated
from trifact_service.runtime.supervisor import sweep
folder = tempfile.mkdtemp(dir="/tmp")
with isolated(pathlib.Path(folder), "127.0.0.1", "benchmark"):
    import ray
    ray.init(address="local", include_dashboard=False,
             object_store_memory=100 * 2**20, _temp_dir=folder)
    ray.get(ray.remote(lambda: __import__("numba").__name__).remote())
sweep(os.getpid(), folder)
os._exit(0)
"""


def measure() -> Iterator[Line]:
    with TemporaryDirectory() as folder:
        environment = os.environ | {"NUMBA_CACHE_DIR": f"{folder}/numba"}
        databases = (f"sqlite:///{number}.db" for number in count())

        def run(*command: str) -> None:
            subprocess.run(
                command,
                cwd=folder,
                env=environment,
                check=True,
                capture_output=True,
                start_new_session=True,
            )

        def timed(*command: str, repeats: int = 3) -> float:
            return seconds(lambda: run(*command), repeats)

        floor = timed(sys.executable, "-c", "import typer, rich.markdown")
        yield Line(
            "trifact --help",
            timed(*TRIFACT, "--help"),
            "importing typer and rich",
            floor,
            is_floor=True,
        )
        floor = timed(sys.executable, "-c", _ONLY_RAY)
        for kind in ("bounds", "recovery"):
            Path(folder, "spec.yaml").write_text(f"{{kind: {kind}, trials: 10}}")
            for cache, repeats in (("empty", 1), ("warm", 3)):
                taken = seconds(
                    lambda: run(*TRIFACT, "run", "spec.yaml", "--database-url", next(databases)),
                    repeats,
                )
                yield Line(
                    f"trifact run, ten {kind} trials, Numba's cache {cache}",
                    taken,
                    "ray.init and one task",
                    floor,
                    is_floor=True,
                )
        floor = timed(
            sys.executable,
            "-c",
            "import fastapi, sqlalchemy, scipy.special, uvicorn, httpx2, typer",
        )
        taken = timed(*TRIFACT, "show", "last", "--database-url", "sqlite:///0.db")
        yield Line("trifact show, local", taken, "importing its libraries", floor, is_floor=True)

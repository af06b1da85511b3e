"""`trifact reproduce`, from an empty database and again from a full one."""

import subprocess
from collections.abc import Iterator
from functools import partial
from tempfile import TemporaryDirectory

from benchmarks.serving import seconds
from benchmarks.table import Line
from tests.support.processes import TRIFACT


def measure() -> Iterator[Line]:
    with TemporaryDirectory() as folder:
        options = {"cwd": folder, "check": True, "capture_output": True}
        run = partial(subprocess.run, [*TRIFACT, "reproduce"], **options)
        first = seconds(run)
        yield Line("trifact reproduce, again", seconds(run), "the first time", first)

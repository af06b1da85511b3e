"""Loaded by Python at start-up, in processes that a test has asked to misbehave.

`delay` slows each trial. `raises` and `kills` are trial indices, which fail for as long as the
file `while_exists` does. `engine` is the version that the node claims. With
`sleeps_instead`, counting takes that long for a trial, and finds nothing.
"""

import json
import os
import signal
import sys
import time

if any(argument.endswith("default_worker.py") for argument in sys.argv[:1] + sys.orig_argv[:2]):
    from trifact.model.trial import Draws
    from trifact.study import registry

    faults, draw = json.loads(os.environ["SABOTAGE"]), Draws.draw
    registry.ENGINE_VERSION = faults.get("engine", registry.ENGINE_VERSION)

    def faulty_draw(self, index):
        time.sleep(faults.get("delay", 0))
        if index == faults.get("raises") and os.path.exists(faults["while_exists"]):
            raise ZeroDivisionError("sabotaged")
        if index == faults.get("kills") and os.path.exists(faults["while_exists"]):
            os.kill(os.getpid(), signal.SIGKILL)
        return draw(self, index)

    Draws.draw = faulty_draw
    if faults.keys() & {"delay", "raises", "kills"}:
        Draws.at_once = 0  # these faults are those of single trials

    if "sleeps_instead" in faults:
        import numpy as np

        from trifact.inference.tally import COUNTS
        from trifact.study.counting import CountedBlock
        from trifact_worker import tasks

        def sleep_instead(kind, cell, checks, counting, start, stop, **_):
            time.sleep((stop - start) * faults["sleeps_instead"])
            counts = np.zeros((len(counting.points), len(checks), len(COUNTS)), dtype=np.int64)
            return CountedBlock(start, stop, counts, 0, [], {})

        tasks.count_trials = sleep_instead

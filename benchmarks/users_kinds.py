"""The plug-ins that the benchmarks run."""

import ctypes
import time

import trifact


@trifact.kind
def walk(rng, *, steps=9000):
    return {"highest": rng.standard_normal(steps).cumsum().max()}


@trifact.kind
def poisoned(rng, *, fault="none"):
    value = rng.random()
    if fault == "hangs" and value < 0.3:
        time.sleep(1e6)
    if fault == "crashes" and value < 0.1:
        ctypes.string_at(0)
    if fault == "reads":
        raise OSError("the file server is away")
    return {"value": value}


@trifact.statistic
def corner(trial):
    return trial.S[0, 0]

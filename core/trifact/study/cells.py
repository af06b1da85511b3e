"""A cell: one setting of the data and method parameters, identified by its content."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from trifact.common.errors import InputError
from trifact.study.parameters import PARAMETERS, SHORTHANDS

# Raise this whenever a change alters what any trial stores. Trials of different versions are
# never pooled.
ENGINE_VERSION = 1
MAX_TRIAL_BYTES = 8 * 2**30

_ALGORITHM_2 = (
    "init",
    "init_error",
    "iterations",
    "duplicate_ratio",
    "solver_delta",
    "xi",
    "rho_p",
)


@dataclass(frozen=True)
class Cell:
    kind: str
    seed: int
    parameters: dict[str, Any]
    engine: int = ENGINE_VERSION

    @classmethod
    def of(cls, kind: str, seed: int, given: Mapping[str, Any]) -> "Cell":
        """Fill in defaults, expand both sides, and drop whatever would change no result."""
        values = _DEFAULTS[kind].copy()
        for name in SHORTHANDS:
            if name in given:
                values[f"{name}_a"] = values[f"{name}_b"] = given[name]
        if given.get("method") == "theorem19" and kind == "recovery":
            values["init"] = "perturbed"
        if kind == "spectral" or (kind == "recovery" and given.get("init") == "spectral"):
            values["solver_delta"] = 0.01
        values.update((name, given[name]) for name in given.keys() & values.keys())
        for name in _without_effect(values):
            values[name] = None
        cell = cls(kind, seed, {name: value for name, value in values.items() if value is not None})
        cell._refuse_if_impossible(given)
        return cell

    @cached_property
    def key(self) -> str:
        content = [self.kind, self.seed, self.engine, sorted(self.parameters.items())]
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()

    @property
    def memory_bytes(self) -> int:
        """An upper estimate of what one trial holds at once."""
        p = self.parameters
        n, m, k, s = p["n"], p["m"], p["k"], max(p["s_a"], p["s_b"])
        words = 32 * k * k
        if self.kind == "bounds":
            words += 2**23 + (n + m) // 8 + 4 * p["pairs"] * s + 4 * min(p["rows"], max(n, m)) * k
        else:
            words += 24 * (n + m) * k
        if p.get("noise"):
            words += 3 * n * m
        if "rho_p" in p:
            words += max(n, m) ** 2 // 64 + 2**22
        return 8 * words

    @property
    def rough_seconds(self) -> float:
        """A first guess at the time of a trial, to size a batch before any has been timed."""
        p = self.parameters
        n, m, k, s = p["n"], p["m"], p["k"], max(p["s_a"], p["s_b"])
        if self.kind == "bounds":
            return float(1e-4 + 1e-9 * k**3 + 2e-9 * (n + m) * s * (s + 3))
        return float(0.01 + 1e-8 * (n + m) * k * k)

    def _refuse_if_impossible(self, given: Mapping[str, Any]) -> None:
        p = self.parameters

        def refuse(name: str, reason: str) -> InputError:
            typed_as = name if name in given or name[:-2] not in SHORTHANDS else name[:-2]
            setting = ", ".join(f"{name}={value}" for name, value in given.items())
            return InputError(f"parameters.{typed_as}", f"{reason}, in the cell ({setting})")

        for name in ("s_a", "s_b", "rank"):
            if p.get(name, 1) > p["k"]:
                raise refuse(name, f"{p[name]} exceeds k = {p['k']}")
        for side in "ab":
            low, high = p[f"amp_min_{side}"], p[f"amp_max_{side}"]
            if low > high:
                raise refuse(f"amp_min_{side}", f"{low} exceeds amp_max = {high}")
        if given.get("noise") and self.kind != "recovery":
            raise refuse("noise", "only `kind: recovery` can have noise")
        if self.memory_bytes > MAX_TRIAL_BYTES:
            culprit = (
                "k"
                if 512 * p["k"] ** 2 > MAX_TRIAL_BYTES
                else max(p.keys() & {"n", "m", "pairs"}, key=lambda name: (p[name], name))
            )
            need, limit = self.memory_bytes / 2**30, MAX_TRIAL_BYTES // 2**30
            raise refuse(culprit, f"one trial would need {need:,.1f} GiB; the limit is {limit} GiB")


_DEFAULTS = {
    kind: {
        name: parameter.default
        for name, parameter in PARAMETERS.items()
        if kind in parameter.kinds and parameter.group != "evaluation" and name not in SHORTHANDS
    }
    for kind in PARAMETERS["n"].kinds
}


def _without_effect(values: Mapping[str, Any]) -> list[str]:
    names = ["perturbation"] if values["rank"] else []
    if values.get("method") in ("paper", "theorem19"):
        if values["init"] != "perturbed":
            names.append("init_error")
        if values["init"] != "spectral":
            names += ["xi", "rho_p"] + ["solver_delta"] * (values["method"] != "theorem19")
    elif "method" in values:
        names += _ALGORITHM_2
    return names

"""A user's function as the code of a measure or an option, with its result checked."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from trifact.checks.check import RELATIVE_TOLERANCE
from trifact.common.arrays import Floats
from trifact.common.errors import shown
from trifact.model.laws import Magnitudes
from trifact.plugins.own_laws import declared_values
from trifact.plugins.plugin import Plugin
from trifact.plugins.sources import function_of
from trifact.study.parameters import Setting
from trifact.study.seeding import stream_family, trial_rng
from trifact.study.users_code import TrialFault, call_pure

if TYPE_CHECKING:
    from trifact.model.trial import Trial

_NUMBERS = (float, int, np.floating, np.integer, np.bool_)
_DRAWS_FOR_MOMENTS = 2**18


def statistic(plugin: Plugin) -> Callable[..., dict[str, float]]:
    function, name = function_of(plugin), plugin.name

    def measure(trial: "Trial", _: object) -> dict[str, float]:
        value = _number(call_pure(function, trial), f"the result of {name}")
        if value != value:
            raise TrialFault(f"{name} returned NaN")
        return {name: value}

    return measure


def solver(plugin: Plugin) -> Callable[..., Any]:
    from trifact.kinds.recovery.estimate import Estimate, timed

    function = function_of(plugin)

    def solve(trial: "Trial", found: dict[str, float], _: object) -> Estimate:
        p, R, rng = trial.parameters, trial.R, trial.rng_for("solver")
        own = {parameter.name: p[parameter.name] for parameter in plugin.parameters}
        with timed(found):
            result = call_pure(function, R, p["k"], *trial.sparsity, rng, **own)
        if result is None:
            return Estimate.nothing(trial)
        if not isinstance(result, tuple | list) or len(result) != 3:
            wanted = "the three factors A, S and B, or None to give up"
            raise TrialFault(f"{plugin.name} must return {wanted}, not {_described(result)}")
        shapes = ((p[rows], p["k"]) for rows in "nkm")
        factors = (
            real_array(factor, shape, f"the {name} that {plugin.name} returned")
            for factor, shape, name in zip(result, shapes, "ASB", strict=True)
        )
        return Estimate.of_factors(trial, *factors)

    return solve


def law(plugin: Plugin) -> Callable[[Setting, str], Magnitudes]:
    def of_cell(setting: Setting, _: str) -> Magnitudes:
        own = tuple((parameter.name, setting[parameter.name]) for parameter in plugin.parameters)
        draw = _magnitudes(plugin, dict(own))

        def as_declared(rng: np.random.Generator, size: int) -> Floats:
            if fault := _false_moment(plugin, own):
                raise TrialFault(f"the law {plugin.name}: {fault}")
            return draw(rng, size)

        return Magnitudes(draw=as_declared)

    return of_cell


def _magnitudes(plugin: Plugin, own: Setting) -> Callable[[np.random.Generator, int], Floats]:
    function, what = function_of(plugin), f"the result of {plugin.name}"
    low, high = declared_values(plugin, own)[2:]

    def draw(rng: np.random.Generator, size: int) -> Floats:
        drawn = real_array(call_pure(function, rng, size, **own), (size,), what)
        least, greatest = drawn.min(), drawn.max()
        if least <= 0:
            raise TrialFault(
                f"{what} holds {least:.6g}, but magnitudes must be positive: "
                "the parameter `signs` gives the signs"
            )
        if least < low * (1 - RELATIVE_TOLERANCE) or greatest > high * (1 + RELATIVE_TOLERANCE):
            found = f"runs from {least:.6g} to {greatest:.6g}"
            raise TrialFault(f"{what} {found}, outside its amplitude ({low:g}, {high:g})")
        return drawn

    return draw


@lru_cache(maxsize=1024)
def _false_moment(plugin: Plugin, own: tuple[tuple[str, Any], ...]) -> str | None:
    """Every bound is scaled by a law's declared moments, and no single trial can test them."""
    drawn = _magnitudes(plugin, dict(own))(trial_rng(b"", "moments", 0), _DRAWS_FOR_MOMENTS)
    moments = declared_values(plugin, dict(own))
    for name, power, declared in (("second", 2, moments[0]), ("fourth", 4, moments[1])):
        terms = drawn**power
        mean, spread = terms.mean(), terms.std()
        allowed = 6 * spread / math.sqrt(terms.size) + 1e-3 * mean
        # Under a heavy tail the mean of a sample is nearly always too low.
        is_light = np.abs(terms - mean).max() ** 2 <= 0.05 * terms.size * spread**2
        # Values too rare for the sample to hold can add this much, where they have a limit.
        unseen = 20 * moments[3] ** power / terms.size if moments[3] < math.inf else 0.0
        if mean - declared > allowed or (
            is_light and allowed + unseen < declared - mean < math.inf
        ):
            return f"{name}_moment is {declared:.6g}, but {terms.size:,} draws give {mean:.4g}"
    return None


@dataclass(frozen=True)
class Simulation:
    """The trials of a user's kind. Their streams do not depend on its version."""

    family: bytes
    setting: Setting

    def draw(self, index: int) -> tuple[np.random.Generator, Setting]:
        return trial_rng(self.family, "kind", index), self.setting


def draws(plugin: Plugin) -> Callable[..., Simulation]:
    def of_cell(seed: int, setting: Setting, _: object) -> Simulation:
        return Simulation(stream_family(plugin.name, seed, sorted(setting.items())), setting)

    return of_cell


def kind(plugin: Plugin) -> Callable[..., dict[str, float]]:
    """Until the keys of the result are known, any will do."""
    function, keys = function_of(plugin), set(plugin.statistics)

    def measure(trial: tuple[np.random.Generator, Setting], _: object) -> dict[str, float]:
        result = call_pure(function, trial[0], **trial[1])
        if not isinstance(result, dict | Mapping):
            raise TrialFault(f"{plugin.name} must return a dict, not {_described(result)}")
        if keys and result.keys() != keys:
            found, wanted = shown(list(result)), shown(list(plugin.statistics))
            raise TrialFault(f"{plugin.name} returned the keys {found}, and not {wanted}")
        return {key: _number(value, key) for key, value in result.items()}

    return measure


def _number(value: Any, what: str) -> float:
    if isinstance(value, np.ndarray) and value.shape == () and value is not np.ma.masked:
        value = value.item()
    if not isinstance(value, _NUMBERS):
        raise TrialFault(f"{what} must be one real number, not {_described(value)}")
    return float(value)


def real_array(value: Any, shape: tuple[int, ...], what: str) -> Floats:
    array = np.asarray(value.toarray() if hasattr(value, "toarray") else value)
    if array.shape != shape or array.dtype.kind not in "biuf":
        raise TrialFault(f"{what} must be real and of shape {shape}, not {_described(array)}")
    if not np.isfinite(array).all():
        raise TrialFault(f"{what} holds NaN or infinity")
    return array.astype(np.float64, copy=False)


def _described(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of {value.dtype} with shape {value.shape}"
    if isinstance(value, tuple | list):
        return f"a {type(value).__name__} of {len(value)}"
    return shown(value)

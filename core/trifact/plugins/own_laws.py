"""The constants of a user's law, which are read from its declaration and never from its code."""

import math
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from trifact.checks.check import RELATIVE_TOLERANCE
from trifact.checks.expressions import parse_expression, parse_formula
from trifact.common.errors import shown
from trifact.model.laws import law_constants
from trifact.plugins.plugin import Plugin, PluginError
from trifact.study.parameters import Setting
from trifact.study.parts import Impossible

_NAMES = ("second_moment", "fourth_moment", "amplitude", "amplitude")


def with_constants(plugin: Plugin, second: Any, fourth: Any, amplitude: Any) -> Plugin:
    """A law, with what its decorator was given. They must be possible at its defaults."""
    known = [parameter.name for parameter in plugin.parameters if parameter.is_numeric]

    def formula(name: str, given: Any) -> str:
        if isinstance(given, str):
            return parse_formula(given, known).text
        if given is None or (isinstance(given, Real) and given == math.inf):
            return ""
        if not isinstance(given, Real) or not math.isfinite(given):
            raise ValueError(f"{name} must be a number or a formula, not {shown(given)}")
        return repr(float(given))

    try:
        ends = (0, None) if amplitude is None else amplitude
        if not isinstance(ends, tuple | list) or len(ends) != 2:
            raise ValueError(f"amplitude must be a pair (low, high), not {shown(amplitude)}")
        plugin = replace(plugin, constants=tuple(map(formula, _NAMES, (second, fourth, *ends))))
        settle(plugin, {parameter.name: parameter.default for parameter in plugin.parameters}, {})
    except ValueError as error:
        raise PluginError(f"the law {plugin.name}: {error}") from None
    return plugin


@np.errstate(all="ignore")
def declared_values(plugin: Plugin, setting: Mapping[str, Any]) -> list[float]:
    """The two moments and the two amplitudes, infinite where none is declared."""
    return [
        float(parse_expression(formula).evaluate(setting)) if formula else math.inf
        for formula in plugin.constants
    ]


def constants(plugin: Plugin, setting: Mapping[str, Any], _: str) -> dict[str, float]:
    return law_constants(*declared_values(plugin, setting))


def settle(plugin: Plugin, values: Setting, given: Mapping[str, Any]) -> None:
    """Refuse a cell in which no law could have the declared constants."""
    second, fourth, low, high = declared_values(plugin, values)
    slack = 1 + RELATIVE_TOLERANCE
    if not 1e-24 <= second <= 1e24:  # as for the uniform law's amplitudes
        fault = f"second_moment must be from 1e-24 to 1e24, not {second:g}"
    elif not (0 <= low <= math.sqrt(second) * slack and math.sqrt(second) <= high * slack):
        fault = f"no magnitudes from {low:g} to {high:g} have the second_moment {second:g}"
    elif not second**2 <= fourth * slack:
        fault = f"fourth_moment is {fourth:g}, but must be at least second_moment squared"
    else:
        return
    culprits = (parameter.name for parameter in plugin.parameters if parameter.name in given)
    raise Impossible(next(culprits, "values"), fault)

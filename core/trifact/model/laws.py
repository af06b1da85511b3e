"""The built-in laws of the nonzeros, and what a cell's model means for the paper's constants."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from trifact.checks.vocabulary import broken
from trifact.model.model_parameters import KINDS
from trifact.study.parts import Code, Option


class Magnitudes(NamedTuple):
    """Uniform on [low, high] while `degrees` is 0, and else those of Student's t at unit variance.

    A user's `draw(rng, size)` multiplies them.
    """

    low: float = 1.0
    high: float = 1.0
    degrees: float = 0.0
    draw: Any = None


def uniform(setting: Mapping[str, Any], side: str) -> Magnitudes:
    return Magnitudes(setting[f"amp_min_{side}"], setting[f"amp_max_{side}"])


def gaussian(setting: Mapping[str, Any], side: str) -> Magnitudes:
    return Magnitudes(degrees=math.inf)


def student_t(setting: Mapping[str, Any], side: str) -> Magnitudes:
    return Magnitudes(degrees=setting[f"degrees_{side}"])


def law_constants(
    second: float, fourth: float, low: float = 0.0, high: float = math.inf, first: float = math.nan
) -> dict[str, float]:
    """From moments of the magnitudes, and their range. What a law lacks is NaN, as are bounds."""
    found = {"sigma": math.sqrt(second), "moment4": fourth, "amp_min": low, "amp_max": high}
    found["mean"] = first
    return {name: value if 0 < value < math.inf else math.nan for name, value in found.items()}


def _student_constants(setting: Mapping[str, Any], side: str) -> dict[str, float]:
    degrees = setting[f"degrees_{side}"]
    ratio = math.exp(math.lgamma((degrees - 1) / 2) - math.lgamma(degrees / 2))
    fourth = 3 * (degrees - 2) / (degrees - 4) if degrees > 4 else math.inf
    return law_constants(1, fourth, first=ratio * math.sqrt((degrees - 2) / math.pi))


def _gaussian_constants(setting: Mapping[str, Any], side: str) -> dict[str, float]:
    return law_constants(1, 3, first=math.sqrt(2 / math.pi))


def _law(name: str, meaning: str, **more: Any) -> Option:
    return Option(name, "values", KINDS, meaning, Code(f"{__name__}:{name}"), **more)


LAWS = (
    _law("uniform", "Magnitudes uniform from amp_min to amp_max, as in the paper"),
    _law("gaussian", "Standard Gaussian values", constants=_gaussian_constants),
    _law("student_t", "Student's t, scaled to unit variance", constants=_student_constants),
)


def model_numbers(setting: Mapping[str, Any], options: Mapping[str, Option]) -> dict[str, float]:
    """The constants whose formulas hold only in the paper's model, and the assumptions broken."""
    numbers: dict[str, float] = {}
    for side in "ab":
        law = options[f"values_{side}"]
        own = law.constants(setting, side) if law.constants else {}
        if setting[f"signs_{side}"] != "positive":
            own.pop("mean", None)
        elif not own:
            own["mean"] = (setting[f"amp_min_{side}"] + setting[f"amp_max_{side}"]) / 2
        if varies := setting[f"support_{side}"] == "bernoulli":
            own["s_max"] = float(setting["k"])  # the only count that no row can pass
        if (varies or setting["atom_skew"]) and setting.get(f"s_{side}") != setting["k"]:
            numbers[broken(1, side)] = 1.0
        if setting[f"signs_{side}"] == "positive" or math.isnan(own.get("amp_max", 0)):
            numbers[broken(2, side)] = 1.0
        numbers |= {f"{name}_{side}": value for name, value in own.items()}
    return numbers

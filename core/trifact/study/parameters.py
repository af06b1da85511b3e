"""A parameter of an experiment: its type, its range and its default."""

import sys
from dataclasses import dataclass, replace
from typing import Any, Literal

from trifact.checks.mirror import both_sides
from trifact.common.errors import shown, unknown

Value = bool | int | float | str | None
Setting = dict[str, Any]
MAX_SEED = 2**53 - 1  # the last integer that a JavaScript client reads exactly
MAX_TEXT = 200


@dataclass(frozen=True)
class Parameter:
    """A number from `least` to `greatest` (ends excluded if `strict`), a flag, or a text.

    A shorthand `sets` other parameters. An `implied` one came after the first release: at its
    default it enters neither a cell's key nor its streams. One that is `never_ignored` is refused
    by a kind that lacks it, where any other is only reported as having no effect.
    """

    name: str
    symbol: str
    meaning: str
    default: Value
    least: float = -sys.float_info.max
    greatest: float = sys.float_info.max
    form: Literal["number", "whole", "flag", "text"] = "number"
    strict: bool = False
    choices: tuple[str, ...] = ()
    group: Literal["data", "method", "evaluation"] = "data"
    sets: tuple[str, ...] = ()
    implied: bool = False
    never_ignored: bool = False

    @property
    def is_numeric(self) -> bool:
        return self.form in ("number", "whole")

    @property
    def allowed(self) -> str:
        if self.choices:
            return "one of " + ", ".join(self.choices)
        if not self.is_numeric:
            return "true or false" if self.form == "flag" else f"text, up to {MAX_TEXT} letters"
        whole = self.form == "whole"
        if self.least <= -MAX_SEED:
            return "a whole number below 2⁵³ in size" if whole else "a finite number"
        least, greatest = (
            f"{end:,}" if whole else f"{end:g}" for end in (self.least, self.greatest)
        )
        if self.strict:
            return f"a number strictly between {least} and {greatest}"
        return f"a {'whole ' * whole}number from {least} to {greatest}"

    def typed(self, value: Any) -> Value:
        """The canonical form of a value, in which 3.0 and 3 are the same."""
        if value is None and self.default is None:
            return None
        if isinstance(value, bool):
            if self.form == "flag":
                return value
        elif isinstance(value, str) and self.form == "text":
            if self.choices and value not in self.choices:
                raise ValueError(unknown(self.name, value, self.choices))
            if len(value) <= MAX_TEXT and value.isprintable():
                return value
        elif isinstance(value, int | float) and self.is_numeric and self._encloses(value):
            if self.form == "number":
                return value + 0.0  # also turns -0.0 into 0.0
            if value == int(value):
                return int(value)
        raise ValueError(f"must be {self.allowed}, not {shown(value)}")

    def _encloses(self, value: float) -> bool:
        if self.strict:
            return self.least < value < self.greatest
        return self.least <= value <= self.greatest

    def widened(self, other: "Parameter") -> "Parameter":
        """What either of two options allows, where both have a parameter of this name."""
        if self.form != other.form and not (self.is_numeric and other.is_numeric):
            raise ValueError(f"{self.name} is already {self.allowed}; give yours another name")
        return replace(
            self,
            default=None if other.default is None else self.default,
            least=min(self.least, other.least),
            greatest=max(self.greatest, other.greatest),
            form=self.form if self.form == other.form else "number",
            strict=self.strict and other.strict,
            choices=self.choices
            and other.choices
            and tuple(dict.fromkeys(self.choices + other.choices)),
        )


def count(name: str, meaning: str, default: int | None, greatest: int, **more: Any) -> Parameter:
    return Parameter(name, more.pop("symbol", ""), meaning, default, 1, greatest, "whole", **more)


def choice(name: str, meaning: str, *choices: str, **more: Any) -> Parameter:
    """The first choice is the default."""
    return Parameter(name, "", meaning, choices[0], form="text", choices=choices, **more)


def tolerance(
    name: str, symbol: str, meaning: str, default: Value = None, greatest: float = 1, **more: Any
) -> Parameter:
    more.setdefault("group", "evaluation")
    return Parameter(name, symbol, meaning, default, 0, greatest, strict=True, **more)


def with_sides(shorthand: Parameter) -> tuple[Parameter, ...]:
    """A parameter that sets both sides, then the two that set one each."""
    one = replace(shorthand, name=f"{shorthand.name}_a", meaning=f"{shorthand.meaning} A")
    sides = both_sides(one)
    meaning, names = f"{shorthand.meaning} A and B", tuple(side.name for side in sides)
    return replace(shorthand, symbol="", meaning=meaning, sets=names), *sides


DELTA = tolerance("delta", r"\Delta", "The tolerance Δ of the bounds", 0.1)

"""The error for input that cannot be accepted."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. `field` is the path of the offending value, such as `parameters.s`."""

    def __init__(self, field: str, reason: str) -> None:
        super().__init__(f"{field}: {reason}")
        self.field = field
        self.reason = reason


def shown(value: object) -> str:
    """A user's value, short enough for a one-line message."""
    try:
        text = repr(value)
    except ValueError:  # Python refuses to print an integer of thousands of digits
        text = "a huge number"
    return text if len(text) <= 60 else text[:57] + "..."


def unknown(what: str, name: object, valid: Iterable[str]) -> str:
    """Say that `name` is not among `valid`, and offer the nearest one that is."""
    by_lower_case = {choice.lower(): choice for choice in valid}
    if isinstance(name, str) and by_lower_case.keys() >= {f"{name}_a", f"{name}_b"}:
        return f"unknown {what} {shown(name)}; name a side: {name}_a or {name}_b"
    if not by_lower_case:
        return f"unknown {what} {shown(name)}; there is none"
    nearest = get_close_matches(shown(name).strip("'").lower(), by_lower_case, n=1, cutoff=0)[0]
    return f"unknown {what} {shown(name)}; the nearest is {by_lower_case[nearest]!r}"

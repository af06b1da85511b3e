"""Values as people type them in the form, and back. What could mean two things is a question."""

import csv
import math
import re
from contextlib import suppress
from typing import Any

from trifact.study.parameters import Parameter

UNSET = "unset"

_RANGE = re.compile(r"(.+?) to (.+?)(?: (step|factor) (.+))?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:[ ,'’]\d{3})+")
_DOTTED = re.compile(r"[-+]?[1-9]\d{0,2}(?:\.\d{3})+")


def read_number(text: str, *, whole: bool) -> Any:
    """One value, so `10,000` and `10 000` are plain. What is no number is left to be refused."""
    if whole and _DOTTED.fullmatch(text):
        fraction = f" If you mean {float(text):g}, write that." if text.count(".") == 1 else ""
        raise ValueError(f"Is {text} the number {_digits(text)}? Write it so.{fraction}")
    if whole and _GROUPED.fullmatch(text):
        text = _digits(text)
    for convert in (int, float):
        with suppress(ValueError, OverflowError):
            if math.isfinite(number := convert(text)):
                return number
    return text


def _digits(text: str) -> str:
    return re.sub(r"[ ,.'’]", "", text)


def read_axis(parameter: Parameter, text: str) -> Any:
    """One value, a list with commas, `A to B step C`, `A to B factor C`, or formulas."""
    if not parameter.is_numeric:
        words = next(csv.reader([text], skipinitialspace=True))
        if parameter.choices or parameter.form == "flag":
            words = text.replace(",", " ").split()
        values = [_word(parameter, word) for word in words]
    elif span := _RANGE.fullmatch(" ".join(text.split())):
        given = {"from": span[1], "to": span[2], span[3]: span[4]}
        whole = parameter.form == "whole"
        return {
            key: read_number(end, whole=whole and key != "factor")
            for key, end in given.items()
            if key
        }
    else:
        values = [value for item in _items(text) for value in _numbers(parameter, item)]
    return values[0] if len(values) == 1 else values


def _word(parameter: Parameter, word: str) -> Any:
    if parameter.form == "flag":
        return {"true": True, "false": False}.get(word.lower(), word)
    return None if word == UNSET and parameter.default is None else word


def _items(text: str) -> list[str]:
    """Split at the commas that no bracket encloses."""
    items, depth = [""], 0
    for at, letter in enumerate(text):
        depth += (letter == "(") - (letter == ")")
        if letter != "," or depth:
            items[-1] += letter
        elif text[at - 1 : at].isdigit() and text[at + 1 : at + 2].isdigit():
            raise ValueError(
                "Is that one number or a list? Put a space after each comma of a list, "
                "and no comma inside a number."
            )
        else:
            items.append("")
    return [" ".join(item.split()) for item in items if item.strip()]


def _numbers(parameter: Parameter, item: str) -> list[Any]:
    if re.fullmatch(r"[\d. ]+", item) and re.search(r"\d \d{3}\b", item):
        listed = item.replace(" ", ", ")
        raise ValueError(
            f"Is {item} the number {item.replace(' ', '')}, or the list {listed}? Write either."
        )
    words = item.split() if re.fullmatch(r"[\d. ]+", item) else [item]
    whole = parameter.form == "whole"
    return [None if word == UNSET else read_number(word, whole=whole) for word in words]


def axis_text(given: Any, *, is_text: bool = False) -> str:
    """What `read_axis` reads as the same values."""
    if isinstance(given, dict):
        ends = f"{given.get('from')} to {given.get('to')}"
        return ends + "".join(f" {k} {v}" for k, v in given.items() if k not in ("from", "to"))
    if isinstance(given, list):
        return ", ".join(axis_text(value, is_text=is_text) for value in given)
    if is_text and isinstance(given, str) and not re.fullmatch(r'[^\s,"]([^,"]*[^\s,"])?', given):
        return '"' + given.replace('"', '""') + '"'
    if isinstance(given, bool):
        return str(given).lower()
    return UNSET if given is None else str(given)

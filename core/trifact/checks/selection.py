"""From what a user typed (an id, a prefix or an inequality of their own) to checks."""

from collections.abc import Iterable
from functools import cache

from trifact.checks.catalogue import CATALOGUE
from trifact.checks.check import Check
from trifact.checks.expressions import parse_inequality
from trifact.checks.statistics import STATISTICS
from trifact.common.errors import InputError, shown, unknown
from trifact.model.constants import CONSTANTS
from trifact.study.parameters import numeric_names


@cache
def names_in(kind: str) -> frozenset[str]:
    """What an inequality over this kind of experiment may mention."""
    return frozenset({*STATISTICS[kind], *CONSTANTS, *numeric_names(kind)})


def select_checks(kind: str, wanted: Iterable[str] | None, field: str = "checks") -> list[Check]:
    """The checks named, each once, in the order asked for. None selects the whole catalogue."""
    if wanted is None:
        return list(CATALOGUE[kind].values())
    chosen = {check.id: check for text in wanted for check in _matches(kind, text, field)}
    return list(chosen.values())


def select_one(kind: str, text: str, field: str = "check") -> Check:
    found = _matches(kind, text, field)
    if len(found) > 1:
        reason = f"{shown(text)} selects {len(found)} checks; name one, such as {found[0].id!r}"
        raise InputError(field, reason)
    return found[0]


def _matches(kind: str, text: str, field: str) -> list[Check]:
    text = " ".join(text.split())
    if any(sign in text for sign in "<>=≤≥"):
        return [_inequality(kind, text, field)]
    if found := _in_catalogue(kind, text):
        return found
    for other in CATALOGUE:
        if _in_catalogue(other, text):
            raise InputError(field, f"{text!r} needs `kind: {other}`, and this kind is {kind}")
    prefixes = {id.rsplit(".", cut)[0] for id in CATALOGUE[kind] for cut in range(4)}
    raise InputError(field, unknown("check", text, sorted(prefixes)))


def _in_catalogue(kind: str, text: str) -> list[Check]:
    if text in CATALOGUE[kind]:
        return [CATALOGUE[kind][text]]
    prefix = text.removesuffix(".*") + "."
    return [check for check in CATALOGUE[kind].values() if check.id.startswith(prefix)]


def _inequality(kind: str, text: str, field: str) -> Check:
    formula = text.replace("≤", "<=").replace("≥", ">=")
    try:
        parse_inequality(formula, names_in(kind))
    except ValueError as error:
        raise InputError(field, str(error)) from None
    check = Check(text, "Your own inequality", "", formula)
    if not check.statistics:
        raise InputError(field, f"{shown(text)} mentions no statistic, so no trial can test it")
    return check

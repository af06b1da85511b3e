"""From what a user typed (an id, a prefix or an inequality of their own) to checks."""

from collections.abc import Iterable, Sequence

from trifact.checks.check import Check
from trifact.checks.expressions import parse_inequality
from trifact.common.errors import InputError, shown, unknown
from trifact.study.kind import Kind


def select_checks(
    kind: Kind, wanted: Iterable[str] | None, field: str = "checks", others: Sequence[Kind] = ()
) -> list[Check]:
    """The checks named, each once, in the order asked for. `others` are kinds to point to.

    None selects those that run by default.
    """
    if wanted is None:
        return [check for check in kind.checks.values() if check.is_default]
    found = (check for text in wanted for check in _matches(kind, text, field, others))
    return list({check.id: check for check in found}.values())


def select_one(kind: Kind, text: str, field: str = "check", others: Sequence[Kind] = ()) -> Check:
    found = _matches(kind, text, field, others)
    if len(found) > 1:
        reason = f"{shown(text)} selects {len(found)} checks; name one, such as {found[0].id!r}"
        raise InputError(field, reason)
    return found[0]


def _matches(kind: Kind, text: str, field: str, others: Sequence[Kind]) -> list[Check]:
    text = " ".join(text.split())
    if any(sign in text for sign in "<>=≤≥"):
        return [_inequality(kind, text, field)]
    if found := _in_catalogue(kind, text):
        return found
    for other in others:
        if _in_catalogue(other, text):
            reason = f"{text!r} needs `kind: {other.name}`, and this kind is {kind.name}"
            raise InputError(field, reason)
    if not kind.checks or text in kind.statistics:
        example = f"{text if text in kind.statistics else next(iter(kind.statistics))} <= 1"
        raise InputError(field, f"{shown(text)} must be an inequality, such as {example!r}")
    prefixes = {id.rsplit(".", cut)[0] for id in kind.checks for cut in range(4)}
    raise InputError(field, unknown("check", text, sorted(prefixes)))


def _in_catalogue(kind: Kind, text: str) -> list[Check]:
    if text in kind.checks:
        return [kind.checks[text]]
    prefix = text.removesuffix(".*") + "."
    return [check for check in kind.checks.values() if check.id.startswith(prefix)]


def _inequality(kind: Kind, text: str, field: str) -> Check:
    formula = text.replace("≤", "<=").replace("≥", ">=")
    try:
        parse_inequality(formula, kind.vocabulary.names)
    except ValueError as error:
        raise InputError(field, str(error)) from None
    check = Check(text, "Your own inequality", "", formula, vocabulary=kind.vocabulary)
    if not check.statistics:
        raise InputError(field, f"{shown(text)} mentions no statistic, so no trial can test it")
    return check

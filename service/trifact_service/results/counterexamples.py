"""The trials that violate a check, worst first."""

from collections.abc import Iterator, Sequence

import numpy as np

from trifact.checks.check import Check
from trifact.common.arrays import Integers
from trifact.inference.tally import Columns, length
from trifact.study.trial_block import columns_of
from trifact_service.results.member import Member, Target
from trifact_service.results.rare_rates import holders, stored_sides
from trifact_service.results.rates import Row, in_passes, label
from trifact_service.results.unstored import kept_violations, measured_again
from trifact_service.results.view import View

_MOST_RUN_AGAIN = 500
_FOUND = np.dtype(
    [
        *((name, float) for name in ("excess", "gap", "observed", "bound")),
        *((name, np.int64) for name in ("target", "index")),
        ("at_most", bool),
    ]
)


def _trials(
    view: View, member: Member, seen: int, later: list[int], read: frozenset[str]
) -> Iterator[tuple[Integers, Columns]]:
    for first, columns in view.blocks(member, seen, read):
        yield first + np.arange(length(columns)), columns
    if later:
        yield np.array(later), columns_of(view.design.measures, measured_again(view, member, later))


def worst_first(view: View, targets: Sequence[Target], check: Check, limit: int) -> list[Row]:
    """Ordered by the gap relative to the two sides, as `closest` is, and then by the gap itself.

    Where a check has several claims, the row is of the one that fails worst.
    """
    kept, stored = np.empty(0, _FOUND), view.design.as_stored(check)
    read, room = stored.statistics, _MOST_RUN_AGAIN
    if view.design.sampler:
        targets, read = list(holders(view, targets, check)), read | {"observed", "bound"}
    for some in in_passes(enumerate(targets)):
        prefixes = view.prefixes(member for _, (member, _) in some)
        for number, (member, point) in some:
            prefix = prefixes[member.position]
            later = kept_violations(view, member, prefix, point, check)[:room]
            room -= len(later)
            for indices, columns in _trials(view, member, prefix.seen, later, read):
                scope = check.scope(member.numbers(point), columns)
                violations = stored.verdicts(scope).violations
                if not len(at := np.flatnonzero(violations)):
                    continue
                found = np.empty(len(at), _FOUND)
                names = ("observed", "bound", "at_most", "excess")
                sides = stored_sides(columns) if member.aim else check.tightest(scope)
                for name, values in zip(names, sides, strict=True):
                    found[name] = np.broadcast_to(values, violations.shape)[at]
                found["gap"] = abs(found["observed"] - found["bound"])
                found["target"], found["index"] = number, indices[at]
                if len(kept) == limit:
                    found = found[found["excess"] >= kept["excess"][-1]]
                kept = np.concatenate([kept, found])
                kept = kept[np.lexsort((-kept["gap"], -kept["excess"]))[:limit]]
    return [
        label(*targets[number], check)
        | {"index": index, "observed": observed, "bound": bound}
        | {"direction": "at_most" if at_most else "at_least"}
        for _, _, observed, bound, number, index, at_most in kept.tolist()
    ]

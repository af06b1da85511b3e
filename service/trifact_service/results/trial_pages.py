"""Pages of an experiment's trials, each with the checks that it violates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from trifact.checks.check import Check
from trifact.common.arrays import Flags
from trifact.study.plan import Point
from trifact.study.trial_block import TrialBlock, columns_of, side_by_side
from trifact_service.common.errand import errand
from trifact_service.results.member import Member
from trifact_service.results.rare_rates import holders
from trifact_service.results.rates import Row, in_passes
from trifact_service.results.unstored import kept_violations, measured_again
from trifact_service.results.view import View
from trifact_service.store.rows import read_errors, read_listed


@dataclass(frozen=True)
class Listed:
    """Trials of one cell, which `block` numbers from 0. `violated` has a row for each check."""

    member: Member
    point: Point
    indices: Sequence[int]
    block: TrialBlock
    violated: Flags


def trials_page(
    view: View, violated: Check | None, after: tuple[int, int], from_index: int, limit: int
) -> tuple[list[Listed], tuple[int, int] | None]:
    """A page of trials from the place (target, index), and the place of the next page.

    Each trial is listed once, judged at its cell's first point. With `violated`, it is listed for
    each point at which it violates that check, so the list agrees with the rates.
    """
    parts, room = [], limit
    for number, member, point, indices in _places(view, violated, after, from_index, limit + 1):
        if taken := indices[:room]:
            parts.append(_judged(view, member, point, taken))
        if len(indices) > room:
            return parts, (number, indices[room])
        room -= len(taken)
    return parts, None


def _places(
    view: View, violated: Check | None, after: tuple[int, int], from_index: int, at_most: int
) -> Iterator[tuple[int, Member, Point, Sequence[int]]]:
    number, start = after[0], max(after[1], from_index)
    targets = view.targets() if violated else ((m, _first_point(view, m)) for m in view.members)
    if violated and view.design.sampler:
        targets, violated = holders(view, targets, violated), view.design.as_stored(violated)
    for some in in_passes(islice(targets, number, None), 100):
        prefixes = view.prefixes(member for member, _ in some)
        for member, point in some:
            seen = prefixes[member.position].seen
            if violated is None:
                yield number, member, point, range(start, seen)[:at_most]
            else:
                for first, columns in view.blocks(member, seen, violated.statistics, start):
                    verdicts = violated.verdicts(violated.scope(member.numbers(point), columns))
                    indices = first + np.flatnonzero(verdicts.violations)
                    yield number, member, point, indices[indices >= start][:at_most].tolist()
                later = kept_violations(view, member, prefixes[member.position], point, violated)
                yield number, member, point, [index for index in later if index >= start]
            number, start = number + 1, from_index


def _first_point(view: View, member: Member) -> Point:
    """A sampler's runs are judged only where they aimed."""
    return member.points[0] if member.aim else view.points(member)[0]


def read_trials(view: View, member: Member, indices: Sequence[int]) -> list[TrialBlock]:
    """A block for each measure, which numbers these trials from 0."""
    if view.design.rows_of(indices[0] + 1) <= indices[0]:
        return measured_again(view, member, indices)
    errand().take_turn(len(indices))
    with view.archive.database.reading() as connection:
        measures = view.design.measures
        return [read_listed(connection, own, member.cell_id, indices) for own in measures]


def _judged(view: View, member: Member, point: Point, indices: Sequence[int]) -> Listed:
    measures, checks = view.design.measures, view.design.checks
    blocks = read_trials(view, member, indices)
    scope = view.kind.vocabulary.scope(member.numbers(point), columns_of(measures, blocks))
    violated = np.zeros((len(checks), len(indices)), dtype=bool)
    for slot, check in enumerate(checks):
        if member.aim in (None, check.id):
            violated[slot] = check.verdicts(scope).violations
    return Listed(member, point, indices, side_by_side(measures, blocks), violated)


def error_rows(view: View) -> Iterator[Row]:
    """By cell, measure and index."""
    for members in in_passes(view.members):
        prefixes = view.prefixes(members)
        for member in (member for member in members if prefixes[member.position].errors):
            where = {"cell": member.position, "parameters": member.labels}
            for measure in view.design.measures:
                with view.archive.database.reading() as connection:
                    seen = prefixes[member.position].seen
                    errors = read_errors(connection, measure, member.cell_id, 0, seen)
                for index, cause in sorted(errors.items()):
                    yield where | {"index": index, "measure": measure.name, "cause": cause}
            for index, name, cause in prefixes[member.position].samples.get("causes", ()):
                yield where | {"index": index, "measure": name, "cause": cause}


def as_rows(view: View, parts: Sequence[Listed]) -> list[Row]:
    ids, names = np.array(view.design.check_ids, dtype=object), list(view.design.statistics)
    return [
        {"cell": part.member.position, "parameters": part.point, "index": index}
        | {"statistics": dict(zip(names, values, strict=True)), "violated": ids[flags].tolist()}
        | {"error": part.block.errors.get(at)}
        for part in parts
        for at, (index, values, flags) in enumerate(
            zip(part.indices, part.block.values.tolist(), part.violated.T, strict=True)
        )
    ]

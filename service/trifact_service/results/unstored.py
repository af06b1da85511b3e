"""Trials that were only counted. The first violations' indices are kept, and they are run again."""

from collections.abc import Sequence

from trifact.checks.check import Check
from trifact.study.counting import KEPT_VIOLATIONS
from trifact.study.plan import Point
from trifact.study.trial_block import TrialBlock
from trifact_service.common.errand import errand
from trifact_service.results.member import Member
from trifact_service.results.replay import in_worker
from trifact_service.results.view import Prefix, View
from trifact_worker import tasks

_ONLY_THE_FIRST = (
    f"Of the later violations, only the first {KEPT_VIOLATIONS} of each row are listed, "
    "and worse ones may be among the rest."
)


def kept_violations(
    view: View, member: Member, prefix: Prefix, point: Point, check: Check
) -> list[int]:
    ids = view.design.check_ids
    if check.id not in ids or point not in member.points:
        return []
    key = f"{member.points.index(point)} {ids.index(check.id)}"
    indices = list(prefix.samples.get("violating", {}).get(key, ()))
    if len(indices) == KEPT_VIOLATIONS:
        errand().notes[_ONLY_THE_FIRST] = None
    return indices


def measured_again(view: View, member: Member, indices: Sequence[int]) -> list[TrialBlock]:
    """A block for each measure, which numbers these trials from 0."""
    found = []
    for measure in view.design.measures:
        job = view.design.job(member.cell, measure, view.archive.installed)
        whole = TrialBlock.joined(in_worker(view, tasks.listed, job, indices))
        errors = {indices.index(index): cause for index, cause in whole.errors.items()}
        found.append(TrialBlock(0, whole.values, errors))
    return found

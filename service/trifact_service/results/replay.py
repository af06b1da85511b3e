"""Rebuild a stored trial, and confirm that it gives the stored statistics."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np

from trifact.study.trial_block import differing, side_by_side
from trifact_service.common.errand import errand
from trifact_service.common.problems import Conflict, NotFound, TooLarge
from trifact_service.common.records import column_name
from trifact_service.results.member import Member
from trifact_service.results.provenance import KEY, Provenance
from trifact_service.results.view import View
from trifact_service.store.rows import read_listed
from trifact_worker import tasks
from trifact_worker.local import WorkerFailed

MAX_REPLAY_BYTES = 4 * 2**30
_NOT_IN_NPZ = ("file", "allow_pickle")  # the arguments of numpy.savez
_MAT_HEADER = b"MATLAB 5.0 MAT-file".ljust(116)  # SciPy's own holds the date


def in_worker(view: View, task: Callable[..., Any], job: tasks.Job, index: Any) -> Any:
    errand().step_aside()
    try:
        return view.archive.worker.call(task, job, index, meanwhile=errand().raise_if_abandoned)
    except WorkerFailed as error:
        raise Conflict(f"trial {index} could not be replayed: {error}") from None


@dataclass(frozen=True)
class Replay:
    """`matches` is None for an error row, which is not run again, and for a trial without a row."""

    view: View
    member: Member
    index: int
    error: str | None
    matches: bool | None
    differing: list[str]
    statistics: dict[str, float]
    details: dict[str, Any]

    def describe(self) -> dict[str, Any]:
        curves = {
            name: values for name, values in self.details.items() if name.startswith("curve_")
        }
        return {
            "cell": self.member.position,
            "parameters": self.member.labels,
            "index": self.index,
            "error": self.error,
            "matches": self.matches,
            "differing": self.differing,
            "statistics": self.statistics,
            "curves": {
                name.removeprefix("curve_"): values.tolist() for name, values in curves.items()
            },
        }

    def as_file(self, format: str, provenance: Provenance) -> bytes:
        from scipy.io import savemat

        view, member, file = self.view, self.member, io.BytesIO()
        _refuse_if_too_large(view, member, with_matrices=True)
        arrays = self.details  # a sampler's hold the matrices that its run ended with
        if not view.design.sampler:
            job = view.design.draws(member.cell, view.archive.installed)
            arrays = in_worker(view, tasks.drawn_arrays, job, self.index) | arrays
        arrays = self.statistics | arrays | {"matches_stored": bool(self.matches)}
        arrays = {column_name(k, [KEY]): v for k, v in arrays.items()} | {KEY: provenance.as_json()}
        if format == "npz":
            np.savez_compressed(file, **{column_name(k, _NOT_IN_NPZ): v for k, v in arrays.items()})
        else:
            savemat(file, arrays, do_compression=True)
            file.seek(0)
            file.write(_MAT_HEADER)
        return file.getvalue()


def replay_trial(view: View, position: int, index: int) -> Replay:
    if position >= len(view.all_members):
        raise NotFound(
            f"the experiment's cells are numbered 0 to {len(view.all_members) - 1}", "cell"
        )
    member, measures = view.all_members[position], view.design.measures
    if index >= (seen := view.prefixes([member], quietly=True)[position].counted):
        raise NotFound(f"cell {position} has {seen:,} trials, numbered from 0", "index")
    with view.archive.database.reading() as connection:
        with_rows = measures if index < view.design.rows_of(seen) else []
        stored = [read_listed(connection, own, member.cell_id, [index]) for own in with_rows]
    if stored and (error := side_by_side(measures, stored).errors.get(0)):
        return Replay(view, member, index, error, None, [], {}, {})
    jobs = [view.design.job(member.cell, own, view.archive.installed) for own in measures]
    _refuse_if_too_large(view, member, with_matrices=False)
    statistics, details, changed = dict[str, float](), dict[str, Any](), list[str]()
    for measure, job, before in zip_longest(measures, jobs, stored):
        block, more = in_worker(view, tasks.replay, job, index)
        if block.errors and not before:
            return Replay(view, member, index, block.errors[index], None, [], {}, {})
        if block.errors:
            raise Conflict(f"trial {index} was sound, and now fails: {block.errors[index]}")
        statistics.update(zip(measure.statistics, block.values[0].tolist(), strict=True))
        changed += differing(measure, block.values[0], before.values[0]) if before else []
        statistics |= more.pop("statistics", {})  # those of a sampler's last draw
        details |= more
    return Replay(
        view, member, index, None, not changed if stored else None, changed, statistics, details
    )


def _refuse_if_too_large(view: View, member: Member, *, with_matrices: bool) -> None:
    needed = max(view.kind.cost(member.setting, own).bytes for own in view.design.measures)
    needed += with_matrices * view.kind.array_bytes(member.setting)
    if needed > MAX_REPLAY_BYTES:
        limit = MAX_REPLAY_BYTES // 2**30
        raise TooLarge(
            f"this replay would need {needed / 2**30:,.1f} GiB; the limit is {limit} GiB"
        )

"""Run a few trials of each plug-in twice, in two workers and in opposite orders."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from trifact.plugins.installed import Installed
from trifact.plugins.plugin import Plugin, PluginError
from trifact.plugins.registering import plain_spec
from trifact.plugins.sources import from_file
from trifact.study.plan import plan_experiment
from trifact.study.trial_block import TrialBlock
from trifact_service.runtime.installing import installing
from trifact_service.store.designs import planned_design
from trifact_worker import tasks
from trifact_worker.local import LocalWorker, WorkerFailed

Trial = tuple[tasks.Job, int]


def rehearse(file: Path, document: Any, count: int) -> list[dict[str, Any]]:
    """With a spec, only the plug-ins that it runs, in cells from its first to its last."""
    with installing([file]) as installed:
        rows = [
            {"name": plugin.name, "role": plugin.role, "version": plugin.version} | _outcome(trials)
            for plugin in from_file(file)
            if (trials := _trials(plugin, installed, document or plain_spec(plugin), count))
        ]
    if not rows:
        raise PluginError(f"the spec runs no plug-in of {file}")
    return rows


def _trials(plugin: Plugin, installed: Installed, document: Any, count: int) -> list[Trial]:
    plan = plan_experiment(document, installed.registry)
    design = planned_design(plan, installed.current)
    measure = next((own for own in plan.measures if own.name == plugin.name), plan.measures[0])
    every = (design.job(planned.cell, measure, installed) for planned in plan.cells)
    jobs = [job for job in every if any(own.name == plugin.name for own in job.plugins)]
    places = np.linspace(0, len(jobs) - 1, count).round().astype(int) if jobs else ()
    return [(jobs[place], index) for index, place in enumerate(places)]


def _outcome(trials: Sequence[Trial]) -> dict[str, Any]:
    first = _run(trials)
    causes = [cause for block, _ in first for cause in block.errors.values()]
    row: dict[str, Any] = {"trials": len(first), "errors": len(causes)}
    row |= {"repeats": None, "seconds": None}
    if causes:
        return row | {"fault": causes[0]}
    second = _run(trials[::-1])[::-1]
    fault = None
    for (job, index), (one, _), (other, _) in zip(
        trials[::-1], first[::-1], second[::-1], strict=False
    ):
        pairs = zip(job.parts()[1].statistics, one.values[0], other.values[0], strict=True)
        for name, a, b in pairs:
            if not np.array_equal(a, b, equal_nan=True):
                fault = other.errors.get(index) or (
                    f"trial {index} gave {name} = {a} and then {b}. Draw only from `rng`, and "
                    "keep no state between calls"
                )
    seconds = median(taken for _, taken in (*first, *second))
    return row | {"repeats": fault is None, "seconds": seconds, "fault": fault}


def _run(trials: Sequence[Trial]) -> list[tuple[TrialBlock, float]]:
    """Up to the first that fails."""
    results = []
    with closing(LocalWorker()) as worker:
        for job, index in trials:
            try:
                result = worker.call(tasks.run_batch, [(job, index, index + 1)])
                if isinstance(result, tasks.Unloadable):
                    raise WorkerFailed(result.cause)
            except WorkerFailed as error:
                result = [(TrialBlock.failure(job.parts()[1], index, str(error)), 0.0)]
            results += result
            if result[0][0].errors:
                break
    return results

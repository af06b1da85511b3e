"""An experiment's design: its kind, measures and checks, rebuilt from what is stored with it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Row

from trifact.checks.check import Check
from trifact.checks.vocabulary import Statistic, Vocabulary
from trifact.inference.tally import fingerprint
from trifact.kinds.built_in import BUILT_IN
from trifact.plugins.installed import Installed
from trifact.plugins.plugin import Plugin
from trifact.plugins.registering import registry_with
from trifact.study.cells import ENGINE_VERSION, FIRST_VERSION, Cell
from trifact.study.counting import Counting
from trifact.study.kind import Kind, statistics_of
from trifact.study.parts import Measure, Sampler
from trifact.study.plan import Plan, Point
from trifact.study.registry import Registry
from trifact.study.selection import select_checks
from trifact_service.common.problems import Conflict
from trifact_worker.tasks import Job

ExperimentRow = Row[Any]

_PLUGINS = TypeAdapter(tuple[Plugin, ...])
_LEAST_TIME_LIMIT = 60
_TIMES_THE_ESTIMATE = 1000
_AGAIN = "so it can be read but not run; submit its spec again"


def declarations(plan: Plan, plugins: Sequence[Plugin]) -> dict[str, Any]:
    """What is stored. Every plug-in of the kind is declared, since a check may name any."""
    names = {*plan.kind.measures, *plan.kind.options}
    declared = tuple(replace(plugin, source=None) for plugin in plugins if plugin.name in names)
    return {
        "versions": plan.versions,
        "measures": {measure.name: list(measure.statistics) for measure in plan.measures},
        "plugins": _PLUGINS.dump_python(declared, mode="json", exclude_defaults=True),
    }


@dataclass(frozen=True, eq=False)
class Design:
    """`versions` are those of everything that its trials ran, by name."""

    registry: Registry
    kind: Kind
    measures: list[Measure]
    plugins: dict[str, Plugin]
    versions: dict[str, str]
    engine: int
    check_ids: list[str]
    time_limit: float | None
    keep: int | None

    @cached_property
    def sampler(self) -> Measure | None:
        return self.measures[0] if isinstance(self.measures[0], Sampler) else None

    @cached_property
    def reported(self) -> list[Check]:
        """The spec's checks."""
        return select_checks(self.kind, self.check_ids)

    @cached_property
    def checks(self) -> list[Check]:
        """The spec's checks, as the stored rows are judged."""
        return list(map(self.as_stored, self.reported))

    def as_stored(self, check: Check) -> Check:
        """A sampler's run violates its check when it has found a violation."""
        if not self.sampler:
            return check
        return Check(check.id, check.title, "", "estimate <= 0", vocabulary=self._stored_names)

    @cached_property
    def _stored_names(self) -> Vocabulary:
        return Vocabulary(self.statistics, {}, {})

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.checks)

    @cached_property
    def statistics(self) -> dict[str, Statistic]:
        return statistics_of(self.measures)

    @cached_property
    def tables(self) -> list[str]:
        return [measure.table for measure in self.measures]

    @property
    def runs_plugins(self) -> bool:
        return not self.plugins.keys().isdisjoint(self.versions)

    def rows_of(self, trials: int) -> int:
        """How many of a cell's first `trials` are stored."""
        return trials if self.keep is None else min(trials, self.keep)

    def require_runnable(self, installed: Installed) -> None:
        for name in self.versions:
            self._code_of(name, installed)

    def job(self, cell: Cell, measure: Measure, installed: Installed) -> Job:
        """Raises Conflict if this process cannot give the trials that are stored for the cell."""
        setting = self.kind.setting(cell)
        options = (option.name for option in self.kind.chosen(setting).values())
        read = (name for name in self.versions if self.sampler and name in self.kind.measures)
        names = dict.fromkeys([measure.name, *read, *options])
        code = tuple(filter(None, (self._code_of(name, installed) for name in names)))
        return Job(cell, measure.name, self._time_limit(cell, measure, is_users=bool(code)), code)

    def counting_job(
        self, cell: Cell, points: Sequence[Point], installed: Installed, *, by_trial: bool
    ) -> Job:
        jobs = [self.job(cell, measure, installed) for measure in self.measures]
        plugins = self.plugins | {plugin.name: plugin for job in jobs for plugin in job.plugins}
        numbers = tuple(self.kind.numbers(cell, point) for point in points)
        counting = Counting(tuple(self.check_ids), self.fingerprint, numbers, by_trial)
        limit = max(job.time_limit for job in jobs)
        return Job(cell, jobs[0].measure, limit, tuple(plugins.values()), counting)

    def draws(self, cell: Cell, installed: Installed) -> Job:
        """A job that is good only for drawing the cell's trials, which needs no solver."""
        setting, parameters = self.kind.setting(cell), self.kind.parameters
        chosen = self.kind.chosen(setting).items()
        laws = (option.name for name, option in chosen if parameters[name].group == "data")
        code = (self._code_of(name, installed) for name in dict.fromkeys([self.kind.name, *laws]))
        solving = {name for name in cell.parameters if parameters[name].group == "method"}
        plain = self.kind.cell(cell.seed, {k: v for k, v in setting.items() if k not in solving})
        return Job(
            plain,
            self.kind.name,
            self._time_limit(cell, self.measures[0], is_users=self.runs_plugins),
            tuple(filter(None, code)),
        )

    def _time_limit(self, cell: Cell, measure: Measure, *, is_users: bool) -> float:
        """Built-in code ends by itself, and its slowest trials must not drop out of a rate."""
        guess = self.kind.cost(self.kind.setting(cell), measure).seconds
        limit = max(_LEAST_TIME_LIMIT, round(_TIMES_THE_ESTIMATE * guess))
        return self.time_limit or limit * (1 if is_users else 10)

    def _code_of(self, name: str, installed: Installed) -> Plugin | None:
        """The plug-in with its code, or None for a part that is built in."""
        if self.engine != ENGINE_VERSION:
            raise Conflict(
                f"the experiment ran on engine version {self.engine} and this is "
                f"{ENGINE_VERSION}, {_AGAIN}"
            )
        if declared := self.plugins.get(name):
            if found := installed.find(declared):
                return replace(found, generation=declared.generation)
            if any(plugin.name == name for plugin in installed.current):
                raise Conflict(f"the plug-in {name} has been edited since it ran, {_AGAIN}")
            raise Conflict(
                f"the experiment needs the plug-in {name}, version {declared.digest}; give its "
                "file, with --plugin, to the command, server and scheduler that use this database"
            )
        now = next((part.version for part in BUILT_IN.parts if part.name == name), "gone")
        # An experiment from before a choice was offered ran the first version of its default.
        if now != (ran := self.versions.get(name, FIRST_VERSION)):
            raise Conflict(
                f"the experiment ran version {ran} of {name} and this is {now}, {_AGAIN}"
            )
        return None


def design_of(row: ExperimentRow) -> Design:
    content = [row.kind, row.engine, row.design, row.outline["checks"]]
    return _design(json.dumps([*content, row.spec.get("time_limit"), row.spec.get("keep")]))


def planned_design(plan: Plan, plugins: Sequence[Plugin]) -> Design:
    """The design that a plan will have once it is stored."""
    stored, ids = declarations(plan, plugins), [check.id for check in plan.checks]
    content = [plan.kind.name, ENGINE_VERSION, stored, ids]
    return _design(json.dumps([*content, plan.spec.time_limit, plan.spec.keep]))


@lru_cache(maxsize=256)
def _design(content: str) -> Design:
    name, engine, stored, check_ids, time_limit, keep = json.loads(content)
    # Code never comes from the database, whatever has been written there.
    plugins = _PLUGINS.validate_python([item | {"source": None} for item in stored["plugins"]])
    registry = registry_with(plugins)
    kind, versions = registry.kind(name), stored["versions"]
    earlier = [
        _as_it_was(kind.measure(measure), versions[measure], statistics)
        for measure, statistics in stored["measures"].items()
        if kind.measure(measure).version != versions[measure]
    ]
    kind = registry.extended(*earlier).kind(name) if earlier else kind
    measures = [kind.measure(measure) for measure in stored["measures"]]
    by_name = {plugin.name: plugin for plugin in plugins}
    return Design(registry, kind, measures, by_name, versions, engine, check_ids, time_limit, keep)


def _as_it_was(measure: Measure, version: str, names: list[str]) -> Measure:
    declared = (measure.statistics.get(name) or Statistic(name, "", name) for name in names)
    return replace(measure, version=version, declared=tuple(declared))

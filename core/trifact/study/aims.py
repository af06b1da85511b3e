"""Under a sampler, a cell is aimed at one check at one evaluation point."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from trifact.checks.check import Check
from trifact.common.errors import InputError, shown
from trifact.inference.tally import fingerprint
from trifact.study.cells import FIRST_VERSION, Cell
from trifact.study.kind import MAX_TRIAL_BYTES, Kind
from trifact.study.parts import Sampler
from trifact.study.registry import Registry
from trifact.study.spec import Spec

# Among a cell's parameters. No parameter's own name has a space.
CHECK, FORMULA = "aimed at", "aimed formula"

_NOT_WITH_A_SAMPLER = {
    "stop": "a few skewed runs cannot say when to stop; set `trials`, and extend it for more",
    "keep": "every run is stored",
    "statistics": "its draws are chosen to be extreme, so their statistics would mislead",
}


def sampler_of(spec: Spec, kind: Kind, registry: Registry) -> Sampler | None:
    """The spec's sampler, if it names one that can run it."""
    if spec.sampler is None:
        return None
    if spec.sampler not in kind.samplers:
        able = ", ".join(k.name for k in registry.kinds.values() if spec.sampler in k.samplers)
        raise InputError(
            "sampler",
            f"{spec.sampler} moves a trial's matrices in small steps, and judges each of some "
            f"100,000 steps a run. Only the kind {able} allows that, and this is {kind.name}",
        )
    for key, reason in _NOT_WITH_A_SAMPLER.items():
        if getattr(spec, key, None) is not None:
            raise InputError(key, f"cannot be used with `sampler: {spec.sampler}`: {reason}")
    return kind.samplers[spec.sampler]


def aimed(kind: Kind, sampler: Sampler, cell: Cell, check: Check, point: Mapping[str, Any]) -> Cell:
    """Its identity gains the check's formula, the tolerances that it reads, and their measures."""
    read = {name: point[name] for name in kind.evaluation if name in check.names and name in point}
    aim = {CHECK: check.id, FORMULA: fingerprint([check])}
    measures = kind.measures_for(check.statistics)
    versions = {own.name: own.version for own in measures if own.version != FIRST_VERSION}
    cell = replace(cell, parameters=cell.parameters | read | aim, versions=cell.versions | versions)
    setting = kind.setting(cell)
    if objection := sampler.objection(check, setting, kind.numbers(cell, point)):
        raise InputError("checks", f"{sampler.name} cannot follow {shown(check.id)}: {objection}")
    if (size := kind.cost(setting, sampler).bytes) > MAX_TRIAL_BYTES:
        need, limit = size / 2**30, MAX_TRIAL_BYTES // 2**30
        reason = (
            f"one run holds many draws and would need {need:,.1f} GiB; the limit is {limit} GiB"
        )
        raise InputError("sampler", reason)
    return cell


def unaimed(kind: Kind, cell: Cell) -> tuple[Any, ...]:
    """What the cells of one setting share, whatever they are aimed at."""
    aim = (CHECK, FORMULA, *kind.evaluation)
    return tuple(sorted(item for item in cell.parameters.items() if item[0] not in aim))

"""Trials of the built-in kinds, in this process."""

from trifact.kinds.built_in import BUILT_IN
from trifact.study import selection, trials
from trifact.study.plan import plan_experiment

KINDS = BUILT_IN.kinds


def cell_of(kind, seed, given):
    return KINDS[kind].cell(seed, given)


def parts(cell):
    kind = KINDS[cell.kind]
    return kind, kind.measures[cell.kind], cell


def run_trials(cell, start, stop, **options):
    return trials.run_trials(*parts(cell), start, stop, **options)


def columns_of(cell, count):
    return run_trials(cell, 0, count).columns(parts(cell)[1])


def replay(cell, index):
    details = {}
    block = run_trials(cell, index, index + 1, details=details)
    assert not block.errors
    return dict(zip(parts(cell)[1].statistics, block.values[0].tolist(), strict=True)), details


def matrices(cell, index):
    with trials.measuring(*parts(cell)) as (draws, _):
        return {name: array.copy() for name, array in draws.draw(index).arrays().items()}


def numbers(cell, point=()):
    return KINDS[cell.kind].numbers(cell, dict(point))


def select_checks(kind, wanted):
    return selection.select_checks(KINDS[kind], wanted, others=BUILT_IN.relatives(KINDS[kind]))


def select_one(kind, text):
    return selection.select_one(KINDS[kind], text)


def scope_of(**values):
    return KINDS["bounds"].vocabulary.scope(values)


def splitting_runs(check, count, seed=0, registry=BUILT_IN, **parameters):
    spec = {"sampler": "splitting", "checks": [check], "seed": seed, "parameters": parameters}
    plan = plan_experiment(spec, registry)
    (sampler,), (planned,) = plan.measures, plan.cells
    block = trials.run_trials(plan.kind, sampler, planned.cell, 0, count)
    assert not block.errors, block.errors
    return block.columns(sampler)

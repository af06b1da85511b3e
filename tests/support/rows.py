"""What an undisturbed run gives, to compare with what is stored."""

import numpy as np

from trifact.inference.tally import COUNTS, tally
from trifact.kinds.built_in import BUILT_IN
from trifact.study.kind import statistics_of
from trifact.study.plan import plan_experiment
from trifact.study.trial_block import columns_of, side_by_side
from trifact.study.trials import run_trials

TINY = {"n": 60, "m": 50, "k": 6, "s": 2}


def assert_undisturbed(experiment, tolerance=0, registry=BUILT_IN):
    """Every trial once, bit for bit unless another processor ran it, and counts to match."""
    assert experiment.refresh().status == "completed"
    spec, stored = experiment.spec | {"checks": experiment.checks}, experiment.trials()
    plan = plan_experiment(spec, registry)
    names, count, expected = list(statistics_of(plan.measures)), plan.spec.trials, []
    assert len(stored) == experiment.trials_done == plan.trials_total
    for position, planned in enumerate(plan.cells):
        blocks = [run_trials(plan.kind, own, planned.cell, 0, count) for own in plan.measures]
        rows, values = (
            stored[stored["cell"] == position],
            side_by_side(plan.measures, blocks).values,
        )
        assert rows["index"].tolist() == list(range(count))
        np.testing.assert_allclose(rows[names].to_numpy(float), values, tolerance, tolerance)
        for point in planned.points:
            group = plan.kind.numbers(planned.cell, point), columns_of(plan.measures, blocks)
            expected += tally(plan.checks, [group])[0, :, :5].tolist()
    assert experiment.violation_rates()[list(COUNTS[:5])].to_numpy().tolist() == expected

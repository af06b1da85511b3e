"""What an undisturbed run gives, to compare with what is stored."""

import numpy as np

from trifact.checks.statistics import STATISTICS
from trifact.inference.tally import COUNTS, tally
from trifact.study.parameters import as_numbers
from trifact.study.plan import plan_experiment
from trifact.study.spec import parse_spec
from trifact.study.trials import run_trials

TINY = {"n": 60, "m": 50, "k": 6, "s": 2}


def assert_undisturbed(experiment, tolerance=0):
    """Every trial once, bit for bit unless another processor ran it, and counts to match."""
    assert experiment.refresh().status == "completed"
    plan = plan_experiment(parse_spec(experiment.spec))
    names, stored = list(STATISTICS[plan.spec.kind]), experiment.trials()
    assert len(stored) == experiment.trials_done == plan.trials_total
    expected = []
    for position, planned in enumerate(plan.cells):
        block, rows = (
            run_trials(planned.cell, 0, plan.spec.trials),
            stored[stored["cell"] == position],
        )
        assert rows["index"].tolist() == list(range(plan.spec.trials))
        np.testing.assert_allclose(rows[names].to_numpy(float), block.values, *[tolerance] * 2)
        for point in planned.points:
            numbers = as_numbers(plan.spec.kind, planned.cell.parameters | point)
            expected += tally(plan.checks, [(numbers, block.columns())])[0, :, :5].tolist()
    assert experiment.violation_rates()[list(COUNTS[:5])].to_numpy().tolist() == expected

"""`trifact.sample`: a trial's matrices, with no server."""

from typing import Any

import numpy as np

from trifact.common.errors import InputError, shown
from trifact.kinds import recovery
from trifact.model.trial import Trial
from trifact.plugins.marking import DECORATED, declaration_of
from trifact.plugins.registering import registry_with
from trifact.plugins.sources import configured_plugins, from_function
from trifact.study.plan import plan_experiment
from trifact.study.trials import measuring


def sample(seed: int = 0, index: int = 0, **parameters: Any) -> Trial:
    """The trial that an experiment of a built-in kind would draw.

    Parameters
    ----------
    seed : int, default=0
        The spec's seed.
    index : int, default=0
        The trial's index in its cell.
    **parameters
        One value or formula for each, as in a spec. The rest take their defaults.

    Returns
    -------
    Trial

    Examples
    --------
    >>> trial = sample(index=7, k=10, n="30 * k", m="n")
    >>> trial.A.shape, int((trial.A != 0).sum())
    ((300, 10), 900)
    """
    if not isinstance(index, int | np.integer) or index < 0:
        raise InputError("index", f"must be a whole number from 0, not {shown(index)}")
    given = {name: np.asarray(value).tolist() for name, value in parameters.items()}
    named = {value for value in given.values() if isinstance(value, str)}
    plugins = {p.name: p for p in configured_plugins() if p.name in named} if named else {}
    latest = {f.__name__: f for f in DECORATED if f.__name__ in named and declaration_of(f)}
    plugins |= {name: from_function(function) for name, function in latest.items()}
    registry = registry_with(tuple(plugins.values()))
    # Every kind draws the same factors, but only some have a parameter such as `noise`.
    needs_solver = any(
        p.never_ignored and p.name in given for p in registry.kind(recovery.NAME).declared
    )
    document = {"seed": np.asarray(seed).tolist(), "parameters": given}
    plan = plan_experiment(document | ({"kind": recovery.NAME} if needs_solver else {}), registry)
    if len(plan.cells) > 1:
        raise InputError(f"parameters.{plan.swept[0]}", "must be one value: a sample is one trial")
    with measuring(plan.kind, plan.measures[0], plan.cells[0].cell) as (draws, _):
        trial: Trial = draws.draw(int(index))
        trial.latent  # noqa: B018  # drawn on one BLAS thread, as a worker draws it
    return trial

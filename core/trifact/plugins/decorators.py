"""The decorators that make a function a plug-in. Each returns the function itself."""

from collections.abc import Callable
from typing import Any, TypeVar

from trifact.plugins.declaring import declare
from trifact.plugins.plugin import Plugin, Role

Function = TypeVar("Function", bound=Callable[..., Any])

# Every function that this process has decorated, in order.
DECORATED: list[Callable[..., Any]] = []
_MARK = "trifact_plugin"


def declaration_of(function: object) -> Plugin | None:
    found = getattr(function, "__dict__", {}).get(_MARK)
    return found if isinstance(found, Plugin) else None


def _marked(role: Role, function: Function) -> Function:
    setattr(function, _MARK, declare(role, function))
    DECORATED.append(function)
    return function


def statistic(function: Function) -> Function:
    """Make a number of each trial usable in any check of a built-in kind, under its own name.

    Parameters
    ----------
    function : callable
        Takes a `trifact.Trial` and returns one real number. The first line of its docstring is
        the statistic's meaning.

    Examples
    --------
    >>> import trifact
    >>> @trifact.statistic
    ... def largest_entry_a(trial):
    ...     return abs(trial.A).max()
    >>> bool(largest_entry_a(trifact.sample()) <= 1.5)
    True
    """
    return _marked("statistic", function)


def solver(function: Function) -> Function:
    """Make a function a `method` of the kind `recovery`, under its own name.

    Parameters
    ----------
    function : callable
        Takes R (n×m, read-only), k, the sparsities s_a and s_b, and a `numpy.random.Generator`.
        Returns A (n×k), S (k×k) and B (m×k) in any order, sign and scale of the components, or
        None to give up. Its keyword-only arguments are parameters that a spec can sweep.

    Examples
    --------
    >>> import numpy as np, trifact
    >>> @trifact.solver
    ... def plain_svd(R, k, s_a, s_b, rng, *, floor=0.0):
    ...     U, values, Vt = np.linalg.svd(R, full_matrices=False)
    ...     return U[:, :k], np.diag(np.maximum(values[:k], floor)), Vt[:k].T
    >>> plain_svd(trifact.sample(n=30, m=20, k=4).R, 4, 3, 3, None)[2].shape
    (20, 4)
    """
    return _marked("solver", function)


def kind(function: Function) -> Function:
    """Make any simulation a `kind` of experiment, under its own name.

    Parameters
    ----------
    function : callable
        Takes a `numpy.random.Generator` and returns a dict of real numbers, with the same keys in
        every trial. Checks are inequalities over those keys. Its keyword-only arguments are
        parameters that a spec can sweep, and each has its default's type.

    Examples
    --------
    >>> import numpy as np, trifact
    >>> @trifact.kind
    ... def dice(rng, *, throws=4):
    ...     return {"highest": rng.integers(1, 7, throws).max()}
    >>> bool(dice(np.random.default_rng(0))["highest"] <= 6)
    True
    """
    return _marked("kind", function)

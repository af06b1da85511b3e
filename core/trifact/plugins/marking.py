"""The decorators that make a function a plug-in. Each returns the function itself."""

from collections.abc import Callable
from typing import Any, TypeVar

from trifact.plugins.declaring import declare
from trifact.plugins.own_laws import with_constants
from trifact.plugins.plugin import Plugin, PluginError

Function = TypeVar("Function", bound=Callable[..., Any])

# Every function that this process has decorated, in order.
DECORATED: list[Callable[..., Any]] = []
_MARK = "trifact_plugin"


def declaration_of(function: object) -> Plugin | None:
    found = getattr(function, "__dict__", {}).get(_MARK)
    return found if isinstance(found, Plugin) else None


def _marked(plugin: Plugin, function: Function) -> Function:
    setattr(function, _MARK, plugin)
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
    return _marked(declare("statistic", function), function)


def solver(function: Function) -> Function:
    """Make a function a `method` of the kind `recovery`, under its own name.

    Parameters
    ----------
    function : callable
        Takes R (n×m, read-only), k, the nonzeros s_a and s_b in the fullest rows of A and B, and a
        `numpy.random.Generator`. R holds NaN where it is not `observed`.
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
    return _marked(declare("solver", function), function)


def law(
    second_moment: float | str,
    *,
    amplitude: tuple[float | str, float | str] | None = None,
    fourth_moment: float | str | None = None,
) -> Callable[[Function], Function]:
    """Make a function a choice of `values`, under its own name.

    The function takes a `numpy.random.Generator` and a size, and returns that many independent
    positive magnitudes. The parameter `signs` gives their signs. Its keyword-only arguments are
    parameters that a spec can sweep, and each constant below may be a formula over them.

    Parameters
    ----------
    second_moment : float or str
        The mean of a magnitude's square: the paper's σ².
    amplitude : (float or str, float or str), optional
        The least and the greatest magnitude, with 0 or `math.inf` for a limit that the law lacks.
        A bound that needs such a limit is undefined.
    fourth_moment : float or str, optional
        The mean of a magnitude's fourth power, for the corrected probability of Lemma 14.

    Examples
    --------
    >>> import trifact
    >>> @trifact.law(second_moment="shape * (shape + 1)")
    ... def gamma_sizes(rng, size, *, shape=2.0):
    ...     return rng.gamma(shape, size=size)
    >>> trifact.sample(values="gamma_sizes", shape=3, n=100).A.shape
    (100, 50)
    """
    if callable(second_moment):
        raise PluginError("a law needs its second moment, as in @trifact.law(second_moment=2.0)")

    def decorate(function: Function) -> Function:
        plugin = with_constants(declare("law", function), second_moment, fourth_moment, amplitude)
        return _marked(plugin, function)

    return decorate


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
    return _marked(declare("kind", function), function)

"""The mathematics of sparse tri-factorisation, R = A S Bᵀ."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from trifact.common.after_import import after_import

if TYPE_CHECKING:
    from trifact.fitting.estimator import SparseTriFactorization
    from trifact.fitting.known import KnownEntries
    from trifact.kinds.bounds.own_factors import check_bounds
    from trifact.model.trial import Trial
    from trifact.plugins.marking import kind, law, solver, statistic
    from trifact.plugins.sampling import sample
    from trifact.study.spec import Spec

__all__ = [
    "KnownEntries",
    "SparseTriFactorization",
    "Spec",
    "Trial",
    "check_bounds",
    "kind",
    "law",
    "sample",
    "solver",
    "statistic",
]

# Loaded on first use, so that the command line and the client start without Numba.
_HOMES = {
    "KnownEntries": "fitting.known",
    "SparseTriFactorization": "fitting.estimator",
    "Spec": "study.spec",
    "Trial": "model.trial",
    "check_bounds": "kinds.bounds.own_factors",
    "sample": "plugins.sampling",
} | dict.fromkeys(("kind", "law", "solver", "statistic"), "plugins.marking")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'trifact' has no attribute {name!r}")
    return getattr(import_module(f"trifact.{_HOMES[name]}"), name)


def _use_own_cache(dispatcher: Any) -> None:
    def cache_for(function: Any) -> Any:
        return import_module("trifact.common.kernel_cache").cache_for(function)

    dispatcher.FunctionCache = cache_for


after_import("numba.core.dispatcher", _use_own_cache)

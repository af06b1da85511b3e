"""The mathematics of sparse tri-factorisation, R = A S Bᵀ."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trifact.fitting.estimator import SparseTriFactorization
    from trifact.kinds.bounds.own_factors import check_bounds
    from trifact.study.spec import Spec

__all__ = ["SparseTriFactorization", "Spec", "check_bounds"]

# Loaded on first use, so that the command line and the client start without Numba.
_HOMES = {
    "SparseTriFactorization": "fitting.estimator",
    "Spec": "study.spec",
    "check_bounds": "kinds.bounds.own_factors",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'trifact' has no attribute {name!r}")
    return getattr(import_module(f"trifact.{_HOMES[name]}"), name)

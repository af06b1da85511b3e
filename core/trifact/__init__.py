"""The mathematics of sparse tri-factorisation, R = A S Bᵀ."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trifact.estimator import SparseTriFactorization
    from trifact.spec import Spec
    from trifact.user_bounds import check_bounds

__all__ = ["SparseTriFactorization", "Spec", "check_bounds"]

# Loaded on first use, so that the command line and the client start without Numba.
_HOMES = {"SparseTriFactorization": "estimator", "Spec": "spec", "check_bounds": "user_bounds"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'trifact' has no attribute {name!r}")
    return getattr(import_module(f"trifact.{_HOMES[name]}"), name)

"""The solver as a scikit-learn estimator."""

from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from trifact.common.arrays import Floats
from trifact.common.errors import InputError, shown
from trifact.fitting.factors import code_rows
from trifact.fitting.fit import fit_matrix
from trifact.fitting.inputs import check_count, check_sizes, float_matrix, has_gaps, require_finite
from trifact.solver.linear import Matrix
from trifact.solver.search import THOROUGH, Budget

_NAMES = ("n_components", "sparsity")


class SparseTriFactorization(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Minimise ‖R - A S Bᵀ‖ with a few nonzeros in each row of A (n×k) and of B (m×k).

    Parameters
    ----------
    n_components : int or "auto", default=2
        k, the side of S. "auto" takes the rank of a matrix that is exactly low-rank and sparse.
    sparsity : int, pair of int or "auto", default=1
        The most nonzeros in a row of A and in a row of B.
    max_iter : int, default=6000
        The steps after which the search for a side of a low-rank matrix gives up.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the search.
    verbose : bool, default=False
        Show progress bars on standard error.

    Attributes
    ----------
    A_, S_, B_ : ndarray
        The factors. Columns of A and B have unit norm, and |S|'s diagonal descends.
    components_ : ndarray of shape (k, m)
        S Bᵀ, the atoms that rows are coded with.
    n_components_ : int
    sparsity_ : pair of int
    relative_error_, svd_error_ : float
        ‖R - A S Bᵀ‖ / ‖R‖, and the same for the rank-k truncated SVD, which no fit can beat.
    exact_ : bool
        Whether `relative_error_` is below 1e-8. It does not assert that the factors are unique.
    n_iter_ : int
        Iterations of the search, over both sides.

    Examples
    --------
    >>> R = np.kron([[3, 1], [0, 2]], np.ones((4, 5)))
    >>> fit = SparseTriFactorization(n_components=2, sparsity=1, random_state=0).fit(R)
    >>> fit.exact_, fit.A_.shape, fit.B_.shape
    (True, (8, 2), (10, 2))
    """

    def __init__(
        self,
        n_components: int | Literal["auto"] = 2,
        sparsity: int | tuple[int, int] | Literal["auto"] = 1,
        *,
        max_iter: int = THOROUGH.langevin,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.sparsity = sparsity
        self.max_iter = max_iter
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: object = None) -> Self:
        """Factorise X: an array, a DataFrame or a SciPy sparse matrix, which stays sparse."""
        k, sparsity = self._sizes()
        check_count("max_iter", self.max_iter)
        R = self._matrix(X, reset=True)
        rng = _generator(self.random_state)
        budget, progress = Budget.of(self.max_iter), bool(self.verbose)
        factors = fit_matrix(R, k, sparsity, rng, progress=progress, budget=budget, names=_NAMES)
        self.A_, self.S_, self.B_ = factors.A, factors.S, factors.B
        self.components_ = factors.S @ factors.B.T
        self.n_components_, self.sparsity_ = len(factors.S), factors.sparsity
        self.relative_error_, self.svd_error_ = factors.relative_error, factors.svd_error
        self.exact_, self.n_iter_ = factors.exact, factors.iterations
        return self

    def fit_transform(self, X: Any, y: object = None) -> Floats:
        """Factorise X and return A."""
        return self.fit(X).A_.copy()

    def transform(self, X: Any) -> Floats:
        """The rows of A for new rows of the matrix, with S and B as fitted."""
        check_is_fitted(self)
        R = self._matrix(X, reset=False)
        require_finite(R)
        if has_gaps(R):
            raise ValueError("rows that hold NaN cannot be coded yet")
        return code_rows(R, self.S_, self.B_, self.sparsity_[0])

    def inverse_transform(self, X: Any) -> Floats:
        """X S Bᵀ: the rows of the matrix that these rows of A stand for."""
        check_is_fitted(self)
        A = check_array(X, accept_sparse=True, dtype=np.float64)
        if A.shape[1] != self.n_components_:
            raise ValueError(f"X has {A.shape[1]} columns, but n_components is {len(self.S_)}")
        return A @ self.components_

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _matrix(self, X: Any, reset: bool) -> Matrix:
        # Entries that are not finite are refused later, by row and column.
        options = {"accept_sparse": ("csr", "csc", "coo"), "ensure_all_finite": False}
        return float_matrix(validate_data(self, X, reset=reset, dtype=np.float64, **options))

    def _sizes(self) -> tuple[Any, Any]:
        """k and the pair of sparsities, checked, with None for "auto"."""
        k: Any = self.n_components
        s: Any = self.sparsity
        pair = tuple(s) if np.iterable(s) and not isinstance(s, str) else (s, s)
        if len(pair) != 2 or None in pair:
            raise InputError("sparsity", f'must be a number, a pair or "auto", not {shown(s)}')
        if k is None:
            raise InputError("n_components", 'must be a number or "auto", not None')
        k = None if isinstance(k, str) and k == "auto" else k
        automatic = isinstance(s, str) and s == "auto"
        check_sizes(k, () if automatic else pair, *_NAMES)
        return k and int(k), None if automatic else (int(pair[0]), int(pair[1]))


def _generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31, size=4)
    return np.random.default_rng(random_state)

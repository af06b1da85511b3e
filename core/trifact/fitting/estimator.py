"""The solver as a scikit-learn estimator."""

from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from trifact.common.arrays import Floats
from trifact.common.errors import InputError, shown
from trifact.fitting.factors import Offsets, leading_components
from trifact.fitting.fit import fit_matrix
from trifact.fitting.inputs import check_count, check_sizes, float_matrix, require_finite
from trifact.fitting.known import KnownEntries, checked_positions
from trifact.fitting.new_rows import code_new_rows, column_levels, hidden_error
from trifact.solving.linear import Matrix
from trifact.solving.search import THOROUGH, Budget

_NAMES = ("n_components", "sparsity")


class SparseTriFactorization(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Minimise ‖R - A S Bᵀ‖ with a few nonzeros in each row of A (n×k) and of B (m×k).

    NaN and masked entries are unknown. The fit is then of the known entries, and gains offsets and
    shrinkage where held-out entries are predicted better with them.

    Parameters
    ----------
    n_components : int or "auto", default=2
        k, the side of S. "auto" takes the rank of a matrix that is exactly low-rank and sparse,
        and otherwise goes by the error on held-out entries.
    sparsity : int, pair of int or "auto", default=1
        The most nonzeros in a row of A and in a row of B. "auto" is as for `n_components`.
    max_iter : int, default=6000
        The steps after which the search for a side of a low-rank matrix gives up. Where atoms
        are hunted one by one, that goes on until eight times as many bring no new atom.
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
    mean_, row_offsets_, column_offsets_ : float, ndarray, ndarray
        Added to A S Bᵀ. They are zero for a complete matrix.
    shrinkage_ : float
        The ridge on the factors, in the units of R. It is zero for a complete or an exact fit.
    row_labels_, column_labels_ : ndarray of int
        Each row's and column's cluster: its leading component, or -1 if it has none.
    row_names_, column_names_ : pandas.Index
        The index and the headings of a DataFrame, or else the positions.
    n_components_ : int
    sparsity_ : pair of int
    relative_error_, svd_error_ : float
        ‖R - fit‖ / ‖R‖ over the known entries, and the same for the rank-k truncated SVD, which no
        fit can beat. That is None if there are unknown entries.
    validation_ : Validation or None
        If entries were held out, the root mean squared errors `held_out`, `offsets` (alone) and
        `fitted`, and the `curve` of `k`, `sparsity` and `error` at each size that was tried.
    exact_ : bool
        Whether `relative_error_` is below 1e-8.
    unique_ : bool or None
        Whether an exact fit has no rival that is as sparse. None where that is not known.
    n_iter_ : int
        Iterations of the search, over both sides.

    Examples
    --------
    >>> R = np.kron([[3, 1], [0, 2]], np.ones((4, 5)))
    >>> fit = SparseTriFactorization(n_components=2, sparsity=1, random_state=0).fit(R)
    >>> fit.exact_, fit.A_.shape, fit.B_.shape
    (True, (8, 2), (10, 2))
    >>> R[0, 0] = np.nan
    >>> fit.fit(R).predict_entries([0, 7], [0, 9]).round(6)
    array([3., 2.])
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
        """Factorise X: an array, a DataFrame, a SciPy sparse matrix or `KnownEntries`."""
        k, sparsity = self._sizes()
        check_count("max_iter", self.max_iter)
        R = self._matrix(X, reset=True)
        rng = _generator(self.random_state)
        budget, progress = Budget.of(self.max_iter), bool(self.verbose)
        factors = fit_matrix(R, k, sparsity, rng, progress=progress, budget=budget)
        self.A_, self.S_, self.B_ = factors.A, factors.S, factors.B
        self.components_ = factors.S @ factors.B.T
        self.n_components_, self.sparsity_ = len(factors.S), factors.sparsity
        self.relative_error_, self.svd_error_ = factors.relative_error, factors.svd_error
        self.exact_, self.n_iter_ = factors.exact, factors.iterations
        self.unique_, self.validation_ = factors.unique, factors.validation
        offsets = factors.offsets or Offsets(0.0, *map(np.zeros, R.shape))
        self.mean_, self.shrinkage_ = offsets.mean, factors.shrinkage
        self.row_offsets_, self.column_offsets_ = offsets.rows, offsets.columns
        self.row_labels_, self.column_labels_ = map(leading_components, (factors.A, factors.B))
        named = isinstance(X, pd.DataFrame)
        self.row_names_, self.column_names_ = X.axes if named else map(pd.RangeIndex, R.shape)
        self._factors = factors
        return self

    def fit_transform(self, X: Any, y: object = None) -> Floats:
        """Factorise X and return A."""
        return self.fit(X).A_.copy()

    def transform(self, X: Any) -> Floats:
        """The rows of A for new rows of the matrix, with S and B as fitted."""
        check_is_fitted(self)
        return code_new_rows(self._matrix(X, reset=False), self._factors)[0]

    def inverse_transform(self, X: Any) -> Floats:
        """X S Bᵀ, plus the mean and the columns' offsets: the rows that these rows of A stand for.

        A row's own offset is not among its coefficients. `predict_rows` includes it.
        """
        check_is_fitted(self)
        A = check_array(X, accept_sparse=True, dtype=np.float64)
        if A.shape[1] != self.n_components_:
            raise ValueError(f"X has {A.shape[1]} columns, but n_components is {len(self.S_)}")
        return A @ self.components_ + column_levels(self._factors)

    def predict_entries(self, rows: Any, columns: Any) -> Floats:
        """The fit, offsets included, at these positions from 0. They broadcast as NumPy's do."""
        check_is_fitted(self)
        rows, columns = checked_positions(rows, columns, (len(self.A_), len(self.B_)))
        return self._factors.at(rows.ravel(), columns.ravel()).reshape(rows.shape)[()]

    def predict_rows(self, X: Any) -> Floats:
        """The fit of every entry of the new rows X, from those of their entries that are known."""
        check_is_fitted(self)
        A, offsets = code_new_rows(self._matrix(X, reset=False), self._factors)
        return self.inverse_transform(A) + offsets[:, None]

    def score(self, X: Any, y: object = None) -> float:
        """Minus the root mean squared error on the known entries of the new rows X.

        Each fifth of the columns is predicted from the others, so that a larger k or s gains
        nothing by merely fitting more. `y` is ignored.
        """
        check_is_fitted(self)
        return -hidden_error(self._matrix(X, reset=False), self._factors)

    def labelled_factors(self) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
        """A, S and B as DataFrames, under `row_names_` and `column_names_`."""
        check_is_fitted(self)
        a, b = ([f"{side}{j + 1}" for j in range(self.n_components_)] for side in "ab")
        return (
            pd.DataFrame(self.A_, self.row_names_, a),
            pd.DataFrame(self.S_, a, b),
            pd.DataFrame(self.B_, self.column_names_, b),
        )

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _matrix(self, X: Any, reset: bool) -> Matrix:
        if isinstance(X, KnownEntries):
            # Only the number of columns is looked at.
            validate_data(self, np.empty((0, X.shape[1])), reset=reset, skip_check_array=True)
        else:
            # Validation would drop a mask. Infinities are refused later, by row and column.
            X = float_matrix(X) if np.ma.isMaskedArray(X) else X
            options = {"accept_sparse": ("csr", "csc", "coo"), "ensure_all_finite": False}
            X = validate_data(self, X, reset=reset, dtype=np.float64, **options)
        R = float_matrix(X)
        if not reset:  # a fit looks for them as it takes R's norm
            require_finite(R)
        return R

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

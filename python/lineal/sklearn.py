"""Estimators for scikit-learn's pipelines and searches.

They solve from sums that are kept to about 30 digits, so `partial_fit` on any division of the rows
gives what `fit` gives on all of them.
"""

from collections.abc import Iterator
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from lineal._data import Rows, columns_of
from lineal._errors import DataError, UsageError
from lineal._fit import Fit
from lineal._keys import unused
from lineal._lineal import Running

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["Lasso", "LinearRegression", "Ridge"]

_BATCH_CELLS = 1 << 22
"""How much of a sparse matrix is dense at a time."""
_MOST_PICKLED = 200
"""The sums of more columns than this would be most of a pickle, which is seldom fitted further."""


class _Linear(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    fit_intercept: bool
    n_jobs: int | None
    coef_: NDArray[np.float64]
    intercept_: Any
    rank_: int
    result_: Any
    _is_partial = True

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> "Self":
        """Fits `y`, or each of its columns, on `X`."""
        self._is_partial = False
        return self._learn(X, y, sample_weight, is_first=True)

    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "Self":
        """Adds these rows to all those seen since `fit`, and fits them together, exactly."""
        self._is_partial = True
        return self._learn(X, y, sample_weight, is_first=not hasattr(self, "coef_"))

    def predict(self, X: ArrayLike) -> NDArray[np.float64]:
        """A prediction for each row."""
        check_is_fitted(self, "coef_")
        rows = validate_data(self, X, reset=False, accept_sparse="csr")
        return np.asarray(rows @ self.coef_.T + self.intercept_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "_sums" in state and not self._is_partial and self.n_features_in_ > _MOST_PICKLED:
            state["_sums"] = []
        return state

    def _check_parameters(self) -> None:
        if not isinstance(self.fit_intercept, bool | np.bool_):
            raise UsageError(f"fit_intercept must be True or False, not {self.fit_intercept!r}")
        if not isinstance(self.n_jobs, Integral | None):
            raise UsageError(f"n_jobs must be a whole number or None, not {self.n_jobs!r}")

    def _penalty(self, total_weight: float) -> dict[str, Any]:
        return {}

    def _names(self) -> list[str]:
        """The features' own, unless one could not be told from another coefficient's."""
        own = [str(name).strip() for name in getattr(self, "feature_names_in_", [])]
        if len(set(own) - {"", "(Intercept)"}) == self.n_features_in_:
            return own
        return [f"x{number}" for number in range(1, self.n_features_in_ + 1)]

    def _learn(self, X: Any, y: Any, sample_weight: Any, *, is_first: bool) -> "Self":
        self._check_parameters()
        X, y = validate_data(
            self, X, y, reset=is_first, accept_sparse="csr", y_numeric=True, multi_output=True
        )
        y = y.toarray() if issparse(y) else y
        weights, targets = _weights(sample_weight, len(y)), y.reshape(len(y), -1).T
        if not is_first and not self._sums:
            raise UsageError(
                "this model was pickled after fit, without its sums\n"
                "help: to go on after pickling, start with partial_fit"
            )
        if not is_first and len(targets) != len(self._sums):
            raise DataError(f"y has {len(targets)} columns, and earlier had {len(self._sums)}")
        names = self._names()
        weight, response = unused("weight", names), unused("y", names)
        options = {"weights": weight, "threads": self.n_jobs if (self.n_jobs or 0) > 0 else None}
        sums = [] if is_first else list(self._sums)
        for part, matrix in _batches(X, weights):
            for at, target in enumerate(targets):
                added = {weight: weights[part], response: target[part]}
                rows = Rows(columns_of(matrix).named(names).beside(added), {}).native
                if at < len(sums):
                    sums[at] = sums[at].plus(rows, options)
                else:
                    sums.append(Running.start(rows, bool(self.fit_intercept), options))
        total_weight = float(weights.sum()) + (0.0 if is_first else self._total_weight)
        penalty = self._penalty(total_weight)
        fits = [Fit(each.fit(options | penalty)) for each in sums]
        self._sums: list[Running] = sums
        self._total_weight: float = total_weight
        self._publish(fits, is_flat=y.ndim == 1, is_penalized=any(penalty.values()))
        return self

    def _publish(self, fits: list[Fit], *, is_flat: bool, is_penalized: bool) -> None:
        estimates, width = np.array([list(fit.coef.values()) for fit in fits]), self.n_features_in_
        self.rank_ = int(np.isfinite(estimates[0, -width:]).sum())
        # A column that the others determine is left out, which is to give it no effect.
        estimates = np.nan_to_num(estimates)
        if self.rank_ < width and not is_penalized:
            estimates = _shortest(estimates, fits[0], width)
        slopes = estimates[:, -width:]
        intercepts = estimates[:, 0] if estimates.shape[1] > width else np.zeros(len(fits))
        # scikit-learn's penalised models flatten a `y` of one column, and its plain one does not.
        is_one = is_flat or (len(fits) == 1 and isinstance(self, _Penalized))
        self.coef_ = slopes[0] if is_one else slopes
        self.intercept_ = intercepts[0] if is_flat else intercepts
        self.result_ = fits[0] if is_flat else fits


def _weights(sample_weight: Any, rows: int) -> NDArray[np.float64]:
    if sample_weight is None or isinstance(sample_weight, Real):
        return np.broadcast_to(1.0 if sample_weight is None else float(sample_weight), rows)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (rows,):
        raise DataError(f"sample_weight has the shape {weights.shape}, not {(rows,)}")
    return np.asarray(weights)


def _batches(X: Any, weights: NDArray[np.float64]) -> Iterator[tuple[Any, NDArray[Any]]]:
    """Some rows at a time, by position and as a dense matrix."""
    if not issparse(X):
        yield slice(None), X
        return
    # A batch whose weights are all zero would be refused.
    rows = np.flatnonzero(weights) if weights.any() else np.arange(len(weights))
    size = max(_BATCH_CELLS // X.shape[1], 1)
    for start in range(0, len(rows), size):
        part = rows[start : start + size]
        yield part, X[part].toarray(order="F")


def _shortest(estimates: NDArray[np.float64], fit: Fit, width: int) -> NDArray[np.float64]:
    """Of all the coefficients that fit as well, those with the least sum of squared slopes.

    They are scikit-learn's, and so agree on a row that breaks a relation between the columns, as an
    encoder's row of zeros for a new category does.
    """
    directions = fit._native.null_space()
    basis = np.zeros((estimates.shape[1], len(directions)))
    for at, direction in enumerate(directions):
        for position, amount in direction:
            basis[position, at] = amount
    steps = np.linalg.lstsq(basis[-width:], estimates[:, -width:].T, rcond=None)[0]
    return np.asarray(estimates - (basis @ steps).T)


class LinearRegression(_Linear):
    """Ordinary least squares.

    >>> from lineal.sklearn import LinearRegression
    >>> LinearRegression().fit([[0], [1], [2], [3]], [1, 3, 5, 8]).coef_.round(6).tolist()
    [2.3]

    Args:
        fit_intercept: Whether to fit one.
        n_jobs: How many threads to use; all cores by default. It never changes a result.

    Attributes:
        coef_: The slopes. Columns that determine each other share their effect.
        intercept_: The intercept, or 0.
        rank_: How many slopes were estimated.
        result_: The `lineal.Fit`, with standard errors; a list of them for a matrix `y`.
    """

    def __init__(self, *, fit_intercept: bool = True, n_jobs: int | None = None) -> None:
        self.fit_intercept = fit_intercept
        self.n_jobs = n_jobs


class _Penalized(_Linear):
    def __init__(
        self, alpha: float = 1.0, *, fit_intercept: bool = True, n_jobs: int | None = None
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.n_jobs = n_jobs

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if not (isinstance(self.alpha, Real) and 0 <= float(self.alpha) < np.inf):
            raise UsageError(f"alpha must be one number, from 0 up, not {self.alpha!r}")


class Ridge(_Penalized):
    """Minimises `‖y - Xw‖² + alpha ‖w‖²`, as scikit-learn's does: columns are not standardised.

    The other parameters and the attributes are those of `LinearRegression`.

    >>> from lineal.sklearn import Ridge
    >>> Ridge(alpha=5).fit([[0], [1], [2], [3]], [1, 3, 5, 8]).coef_.round(6).tolist()
    [1.15]
    """

    def _penalty(self, total_weight: float) -> dict[str, Any]:
        return {"ridge": float(self.alpha) / total_weight}


class Lasso(_Penalized):
    """Minimises `‖y - Xw‖² / 2n + alpha ‖w‖₁`, as scikit-learn's does, to full precision.

    The other parameters and the attributes are those of `LinearRegression`.

    >>> from lineal.sklearn import Lasso
    >>> Lasso(alpha=1).fit([[0], [1], [2], [3]], [1, 3, 5, 8]).coef_.round(6).tolist()
    [1.5]
    """

    def _penalty(self, total_weight: float) -> dict[str, Any]:
        return {"lasso": float(self.alpha)}

"""Estimators for scikit-learn's pipelines and searches.

They solve to full precision, so there is no solver or tolerance to choose, and `partial_fit` on
any division of the rows gives what `fit` gives on all of them.
"""

from contextlib import suppress
from functools import cached_property
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from lineal._data import Rows, columns_of, numbered
from lineal._errors import DataError, LinealError, UsageError
from lineal._fit import Fit
from lineal._keys import unused
from lineal._lineal import Running, by_column, dual_ridge, row_lasso, sparse_ridge

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["Lasso", "LinearRegression", "Ridge"]

_MOST_PICKLED = 200
"""The sums of more columns than this would be most of a pickle, which is seldom fitted further."""
_WIDE = 48
"""With fewer columns than this, the dual form of a ridge saves nothing that matters."""
_VERY_WIDE = 500
"""From this many columns, the sums are likely to cost more than an iterative solver on the rows."""
_MOST_COPIED = 1 << 25
"""A model that was solved so keeps a copy of `X`, which has up to so many values."""


class _Sample(NamedTuple):
    """Rows that have been validated, with a column of `Y` for each target."""

    X: Any
    Y: NDArray[Any]
    weights: NDArray[np.float64]


class _Linear(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    fit_intercept: bool
    n_jobs: int | None
    coef_: NDArray[np.float64]
    intercept_: Any
    rank_: int
    _seen: Running | _Sample | None = None
    """The sums of the rows so far, or the rows themselves until their sums are needed."""
    _is_partial = True

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> "Self":
        """Fits `y`, or each of its columns, on `X`, which may be sparse.

        >>> from scipy.sparse import csr_array
        >>> X = csr_array([[0, 0], [1, 0], [0, 1], [1, 1]])
        >>> LinearRegression().fit(X, [[1, 0], [3, 1], [4, -1], [6, 0]]).coef_.tolist()
        [[2.0, 3.0], [1.0, -1.0]]
        """
        self._is_partial = False
        return self._learn(X, y, sample_weight, is_first=True)

    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "Self":
        """Adds these rows to all those seen since `fit`, and fits them together.

        >>> model = LinearRegression().partial_fit([[1], [2]], [2.0, 4.5])
        >>> model.partial_fit([[3], [4]], [5.5, 8.0]).coef_.tolist()
        [1.9]
        """
        self._is_partial = True
        return self._learn(X, y, sample_weight, is_first=not hasattr(self, "coef_"))

    def predict(self, X: ArrayLike) -> NDArray[np.float64]:
        """A prediction for each row. A sparse matrix is multiplied as it is.

        >>> LinearRegression().fit([[1], [2], [3]], [3, 5, 7]).predict([[10]]).tolist()
        [21.0]
        """
        check_is_fitted(self, "coef_")
        rows = validate_data(self, X, reset=False, accept_sparse=["csr", "csc", "coo"])
        return np.asarray(rows @ self.coef_.T + self.intercept_)

    @cached_property
    def result_(self) -> Any:
        """The `lineal.Fit`, or a list of them for a matrix `y`. It is made when first read.

        >>> model = LinearRegression().fit([[1], [2], [3], [4]], [2.0, 4.5, 5.5, 8.0])
        >>> round(model.result_.std_error["x1"], 4)
        0.2121
        """
        check_is_fitted(self, "coef_")
        fits = [Fit(each) for each in self._running().fits(self._options)]
        return fits if np.ndim(self.intercept_) else fits[0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        if not hasattr(self, "coef_"):
            return dict(super().__getstate__())
        if self._is_partial or self.n_features_in_ <= _MOST_PICKLED:
            with suppress(LinealError):
                self._running()
            return dict(super().__getstate__())
        # Past the library's limit on columns, a fit without sums has only its coefficients.
        with suppress(LinealError):
            self.result_  # noqa: B018
        return dict(super().__getstate__(), _seen=None)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Version 0.1.0 kept sums for each target.
        if sums := state.pop("_sums", None):
            state["_seen"] = sums[0] if len(sums) == 1 else None
        super().__setstate__(state)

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
        return list(numbered(self.n_features_in_))

    def _learn(self, X: Any, y: Any, sample_weight: Any, *, is_first: bool) -> "Self":
        self._check_parameters()
        X, y = validate_data(
            self, X, y, reset=is_first, accept_sparse="csr", y_numeric=True, multi_output=True
        )
        y = y.toarray() if issparse(y) else y
        sample = _Sample(X, y.reshape(len(y), -1), _weights(sample_weight, len(y)))
        total_weight = float(sample.weights.sum()) + (0.0 if is_first else self._total_weight)
        threads = self.n_jobs if (self.n_jobs or 0) > 0 else None
        options = {"weights": unused("weight", self._names()), "threads": threads}
        options |= self._penalty(total_weight) if total_weight > 0 else {}
        seen, (estimates, null_space) = (self._start if is_first else self._add)(sample, options)
        self._seen, self._options = seen, options
        self._total_weight: float = total_weight
        self.__dict__.pop("result_", None)
        self._publish(np.array(estimates), null_space, is_flat=y.ndim == 1)
        return self

    def _start(self, sample: _Sample, options: dict[str, Any]) -> tuple[Running | _Sample, Any]:
        rows, targets = self._rows(sample), sample.Y.shape[1]
        return Running.start(rows, targets, bool(self.fit_intercept), not self._is_partial, options)

    def _add(self, sample: _Sample, options: dict[str, Any]) -> tuple[Running | _Sample, Any]:
        now, before = sample.Y.shape[1], np.size(self.intercept_)
        if now != before:
            raise DataError(f"y has {now} columns, and earlier had {before}")
        return self._running().plus(self._rows(sample), options)

    def _running(self) -> Running:
        """The sums of the rows so far."""
        if isinstance(self._seen, _Sample):
            rows, targets = self._rows(self._seen), self._seen.Y.shape[1]
            self._seen = Running.start(rows, targets, self._has_intercept, False, self._options)[0]
        if self._seen is None:
            raise UsageError(
                "this model was pickled after fit, without its sums\n"
                "help: to go on after pickling, start with partial_fit"
            )
        return self._seen

    def _rows(self, sample: _Sample) -> Any:
        """The features, the weights and then the targets, as the library takes them."""
        (X, Y, weights), names = sample, self._names()
        taken, numbers = set(names), range(1, Y.shape[1] + 1) if Y.shape[1] > 1 else [""]
        added = {unused("weight", taken): weights}
        added |= {unused(f"y{at}", taken): y for at, y in zip(numbers, Y.T, strict=True)}
        if not issparse(X):
            return Rows(columns_of(X).named(names).beside(added), {}).native
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
        dense = [np.ascontiguousarray(column, float) for column in added.values()]
        return [*names, *added], _compressed(X), dense

    def _publish(self, estimates: NDArray[np.float64], null_space: Any, *, is_flat: bool) -> None:
        width = self.n_features_in_
        self.rank_ = width - len(null_space)
        self._has_intercept: bool = estimates.shape[1] > width
        if null_space:
            estimates = _shortest(estimates, null_space, width)
        slopes = estimates[:, -width:]
        intercepts = estimates[:, 0] if self._has_intercept else np.zeros(len(slopes))
        # scikit-learn's penalised models flatten a `y` of one column, and its plain one does not.
        is_one = is_flat or (len(slopes) == 1 and isinstance(self, _Penalized))
        self.coef_ = slopes[0] if is_one else slopes
        self.intercept_ = intercepts[0] if is_flat else intercepts


def _weights(sample_weight: Any, rows: int) -> NDArray[np.float64]:
    if sample_weight is None or isinstance(sample_weight, Real):
        return np.broadcast_to(1.0 if sample_weight is None else float(sample_weight), rows)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (rows,):
        raise DataError(f"sample_weight has the shape {weights.shape}, not {(rows,)}")
    return np.asarray(weights)


def _suits_iteration(sample: _Sample) -> bool:
    """Several targets share the sums, but would each need their own iterations."""
    X, Y, _ = sample
    return bool(X.shape[1] >= _VERY_WIDE and X.size <= _MOST_COPIED and Y.shape[1] == 1)


def _compressed(X: Any) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """A sparse matrix's starts of rows, columns and values."""
    columns = np.ascontiguousarray(X.indices[: X.nnz], np.int32).view(np.uint32)
    return X.indptr.astype(np.uintp), columns, np.ascontiguousarray(X.data[: X.nnz], float)


def _shortest(estimates: NDArray[np.float64], directions: Any, width: int) -> NDArray[np.float64]:
    """Of all the coefficients that fit as well, those with the least sum of squared slopes.

    They are scikit-learn's, and so agree on a row that breaks a relation between the columns, as an
    encoder's row of zeros for a new category does.
    """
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

    def _start(self, sample: _Sample, options: dict[str, Any]) -> tuple[Running | _Sample, Any]:
        if self.alpha > 0 and not self._is_partial:
            sample, estimates = self._without_sums(sample, options["threads"])
            if estimates:
                return sample, (estimates, [])
        return super()._start(sample, options)

    def _without_sums(self, sample: _Sample, threads: int | None) -> tuple[_Sample, Any]:
        """The rows, and each target's estimates or `None`. With estimates the rows are a copy."""
        raise NotImplementedError


class Ridge(_Penalized):
    """Minimises `‖y - Xw‖² + alpha ‖w‖²`, as scikit-learn's does: columns are not standardised.

    The other parameters and the attributes are those of `LinearRegression`.

    >>> from lineal.sklearn import Ridge
    >>> Ridge(alpha=5).fit([[0], [1], [2], [3]], [1, 3, 5, 8]).coef_.round(6).tolist()
    [1.15]
    """

    def _penalty(self, total_weight: float) -> dict[str, Any]:
        return {"ridge": float(self.alpha) / total_weight}

    def _without_sums(self, sample: _Sample, threads: int | None) -> tuple[_Sample, Any]:
        (X, Y, weights), settings = sample, (bool(self.fit_intercept), self.alpha, threads)
        if not issparse(X) and X.shape[1] > max(len(X), _WIDE):
            kept = _Sample(*(np.array(each, float, order="C") for each in sample))
            return kept, dual_ridge(*kept, *settings)
        if issparse(X) and _suits_iteration(sample):
            Y, weights = np.array(Y, float), np.array(weights, float)
            if found := sparse_ridge(_compressed(X), X.shape[1], Y[:, 0], weights, *settings):
                return _Sample(X.copy(), Y, weights), [found]
        return sample, None


class Lasso(_Penalized):
    """Minimises `‖y - Xw‖² / 2n + alpha ‖w‖₁`, as scikit-learn's does, to full precision.

    The other parameters and the attributes are those of `LinearRegression`.

    >>> from lineal.sklearn import Lasso
    >>> Lasso(alpha=1).fit([[0], [1], [2], [3]], [1, 3, 5, 8]).coef_.round(6).tolist()
    [1.5]
    """

    def _penalty(self, total_weight: float) -> dict[str, Any]:
        return {"lasso": float(self.alpha)}

    def _without_sums(self, sample: _Sample, threads: int | None) -> tuple[_Sample, Any]:
        X, Y, weights = sample
        if issparse(X) or not _suits_iteration(sample):
            return sample, None
        is_by_row = X.flags.c_contiguous and X.flags.aligned
        X = by_column(np.asarray(X, float), threads) if is_by_row else np.array(X, float, order="F")
        Y, weights = np.array(Y, float), np.array(weights, float)
        found = row_lasso(X, Y[:, 0], weights, bool(self.fit_intercept), self.alpha, threads)
        return _Sample(X, Y, weights), found and [found]

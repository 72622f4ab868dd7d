"""Estimators for scikit-learn's pipelines and searches.

They solve from sums that are kept to about 30 digits, so `partial_fit` on any division of the rows
gives what `fit` gives on all of them.
"""

from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from lineal._data import Rows, columns_of
from lineal._errors import DataError, UsageError, warn
from lineal._fit import Fit
from lineal._lineal import Data, Running

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["Lasso", "LinearRegression", "Ridge"]

_TOO_FEW_ROWS = "There are too few rows for these columns, so the last get 0. Ridge uses them all."


class _Linear(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    fit_intercept: bool
    n_jobs: int | None
    coef_: NDArray[np.float64]
    intercept_: Any
    rank_: int
    result_: Any

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> "Self":
        """Fits `y`, or each of its columns, on `X`."""
        self._learn(X, y, sample_weight, is_first=True)
        if self.rank_ < self.n_features_in_:
            notes = (self.result_[0] if isinstance(self.result_, list) else self.result_).notes
            if any(note["kind"] == "too_few_rows" for note in notes):
                warn([("too_few_rows", _TOO_FEW_ROWS)], stacklevel=2)
        return self

    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "Self":
        """Adds these rows to all those seen since `fit`, and fits them together, exactly."""
        return self._learn(X, y, sample_weight, is_first=not hasattr(self, "coef_"))

    def predict(self, X: ArrayLike) -> NDArray[np.float64]:
        """A prediction for each row."""
        check_is_fitted(self, "coef_")
        return np.asarray(validate_data(self, X, reset=False) @ self.coef_.T + self.intercept_)

    def _penalty(self, total_weight: float) -> dict[str, Any]:
        return {}

    def _learn(self, X: Any, y: Any, sample_weight: Any, *, is_first: bool) -> "Self":
        X, y = validate_data(self, X, y, reset=is_first, y_numeric=True, multi_output=True)
        weights = _weights(sample_weight, len(X))
        options = {"weights": "weight", "threads": self.n_jobs if (self.n_jobs or 0) > 0 else None}
        targets = [_rows(X, target, weights) for target in y.reshape(len(y), -1).T]
        total_weight = float(weights.sum()) + (0.0 if is_first else self._total_weight)
        if is_first:
            sums = [Running.start(rows, bool(self.fit_intercept), options) for rows in targets]
        elif len(targets) == len(self._sums):
            sums = [old.plus(rows, options) for old, rows in zip(self._sums, targets, strict=True)]
        else:
            raise DataError(f"y has {len(targets)} columns, and earlier had {len(self._sums)}")
        fits = [Fit(each.fit(options | self._penalty(total_weight))) for each in sums]
        self._sums: list[Running] = sums
        self._total_weight: float = total_weight
        self._publish(fits, is_flat=y.ndim == 1)
        return self

    def _publish(self, fits: list[Fit], *, is_flat: bool) -> None:
        estimates = np.array([list(fit.coef.values()) for fit in fits])
        slopes = estimates[:, -self.n_features_in_ :]
        intercepts = np.array([fit.coef.get("(Intercept)", 0.0) for fit in fits])
        self.rank_ = int(np.isfinite(slopes[0]).sum())
        # A column that the others determine is left out, which is to give it no effect.
        slopes = np.nan_to_num(slopes)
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


def _rows(X: NDArray[Any], y: NDArray[Any], weights: NDArray[np.float64]) -> Data:
    return Rows(columns_of(X).beside({"weight": weights, "y": y}), {}).native


class LinearRegression(_Linear):
    """Ordinary least squares.

    Args:
        fit_intercept: Whether to fit one.
        n_jobs: How many threads to use; all cores by default. It never changes a result.

    Attributes:
        coef_: The slopes. Of columns that determine each other, the last gets 0.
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

    def _checked_alpha(self) -> float:
        if not (np.ndim(self.alpha) == 0 and 0 <= self.alpha < np.inf):
            raise UsageError(f"alpha must be one number, from 0 up, not {self.alpha!r}")
        return float(self.alpha)


class Ridge(_Penalized):
    """Minimises `‖y - Xw‖² + alpha ‖w‖²`, as scikit-learn's does: columns are not standardised.

    The other parameters and the attributes are those of `LinearRegression`.
    """

    def _penalty(self, total_weight: float) -> dict[str, Any]:
        return {"ridge": self._checked_alpha() / total_weight}


class Lasso(_Penalized):
    """Minimises `‖y - Xw‖² / 2n + alpha ‖w‖₁`, as scikit-learn's does, to full precision.

    The other parameters and the attributes are those of `LinearRegression`.
    """

    def _penalty(self, total_weight: float) -> dict[str, Any]:
        return {"lasso": self._checked_alpha()}

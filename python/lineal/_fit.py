"""Fitted models, and the functions that make them."""

import os
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from lineal import _lineal
from lineal._columns import column
from lineal._data import Arrays, Columns, Rows, columns_of, is_scalar
from lineal._errors import DataError, UsageError, warn
from lineal._results import Result, Table

Path = str | os.PathLike[str]

_NUMBERS = ("estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high")


class Fit(Result):
    """A fitted model. Print it for its summary.

    Each key of `to_dict()` is an attribute, and is `None` where the data cannot determine it.
    Among the numbers by term, such as `coef`, those are NaN.
    """

    formula: str
    method: str
    n: int
    n_dropped: int
    df_residual: int
    r_squared: float | None
    adj_r_squared: float | None
    mse: float | None
    rmse: float | None
    sigma: float | None
    log_likelihood: float | None
    aic: float | None
    bic: float | None
    f_statistic: dict[str, Any] | None
    notes: list[dict[str, str]]

    def __init__(
        self, native: _lineal.Fit, rows: Rows | None = None, features: list[str] | None = None
    ) -> None:
        self._native, self._rows, self._features = native, rows, features

    @cached_property
    def _shown(self) -> _lineal.Shown:  # type: ignore[override]
        return self._native.summary()

    @cached_property
    def coef(self) -> dict[str, float]:
        """The estimates, by term."""
        return self._native.by_term("estimate")

    @cached_property
    def std_error(self) -> dict[str, float]:
        """The standard errors, by term."""
        return self._native.by_term("std_error")

    @cached_property
    def statistic(self) -> dict[str, float]:
        """Each estimate over its standard error, by term."""
        return self._native.by_term("statistic")

    @cached_property
    def p_value(self) -> dict[str, float]:
        """The two-sided p-values, by term."""
        return self._native.by_term("p_value")

    @cached_property
    def conf_int(self) -> dict[str, tuple[float, float]]:
        """The confidence intervals, by term."""
        low, high = self._native.by_term("conf_low"), self._native.by_term("conf_high")
        return {term: (low[term], high[term]) for term in low}

    def table(self) -> Table:
        """The coefficients, a row for each."""
        numbers = {name: np.array([*self._native.by_term(name).values()]) for name in _NUMBERS}
        return Table(term=list(self.coef), **numbers)

    def to_pandas(self) -> Any:
        """The coefficients as a pandas data frame, indexed by term."""
        return self.table().to_pandas().set_index("term")

    def to_polars(self) -> Any:
        """The coefficients as a polars data frame."""
        return self.table().to_polars()

    def predict(
        self,
        data: Any = None,
        *,
        interval: Literal["mean", "prediction"] | None = None,
        level: float | None = None,
        scale: Literal["response", "model"] = "response",
        output: Path | None = None,
        **reading: Any,
    ) -> Any:
        """Predicts each row of `data`, in order; by default, of the data that was fitted.

        A row that cannot be predicted gets a missing value, and a `LinealWarning` says why.

        Args:
            interval: Adds `lower` and `upper`, for the mean of many such rows or for a new one.
            level: The interval's coverage; the model's own by default.
            scale: `"response"` undoes a transform such as `log(y)`, and `"model"` does not.
            output: For data in files, a CSV or Parquet file to write in place of a result.

        Returns:
            For pandas and polars, a series, or with an interval a data frame. For Spark, the
            frame with the new columns after its own. Otherwise an array, or a `Table`.
        """
        rows = self._rows_of(data, reading)
        options = {"interval": interval, "level": level, "scale": scale, **reading}
        arrays, notes = self._native.predict(rows.here().native, options, output)
        warn(notes, stacklevel=2)
        if rows.spark:
            return rows.spark.map([name for name, _ in arrays], partial(self._predicted, options))
        return None if output else rows.wrap(dict(arrays))

    def _predicted(self, options: dict[str, Any], rows: Rows) -> Arrays:
        return dict(self._native.predict(rows.native, {**options}, None)[0])

    def _rows_of(self, data: Any, reading: dict[str, Any]) -> Rows:
        if data is None:
            if self._rows is None:
                raise UsageError("a saved model holds no rows, so give it the data")
            return self._rows
        if self._features is not None and _is_unnamed(data):
            data = _named(columns_of(data), self._features)
        return Rows(data, reading)

    def save(self, path: Path) -> None:
        """Writes the model file that `lineal.load` and the command line read. It holds no rows."""
        self._native.save(path)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self._native.to_json(), self._features)


def _restored(text: str, features: list[str] | None) -> Fit:
    return Fit(_lineal.Fit.from_json(text), None, features)


def load(path: Path) -> Fit:
    """Reads a model file, written by `Fit.save` or by `lineal fit --save`."""
    return Fit(_lineal.Fit.load(path))


def fit(formula: str | None, data: Any, *, holdout: Any = None, **options: Any) -> Fit:
    """Fits a model.

    >>> fit("price ~ area + central_air", "sample:houses", se="hc3").coef["area"]

    Args:
        formula: As in R. With `None`, the last column is fitted on the others.
        data: A path, a folder or a glob; `"sample:NAME"`; a pandas, polars, Arrow, DuckDB or
            Spark frame; or a dict of columns. Only the columns that are used are read.
        holdout: Other data, on which to measure the error.
        **options: Those of `lineal fit --help`, with `_` for `-`: `weights`, `se`, `cluster`,
            `cv`, `method`, `ridge`, `lasso`, `family`, `by`, `na` and so on.

    Raises:
        LinealError: A subclass for what is at fault. An unknown option is a `UsageError`.
    """
    if not isinstance(formula, str | None):
        raise UsageError('the formula comes first, as in fit("y ~ x", data); or use fit_arrays')
    held_out = None if holdout is None else Rows(holdout, {**options}).native
    rows = Rows(data, options)
    return Fit(_lineal.Fit(formula, rows.native, options, held_out), rows)


def fit_arrays(
    X: Any, y: Any, *, names: Sequence[str] | None = None, intercept: bool = True, **options: Any
) -> Fit:
    """Fits `y` on every column of `X`.

    Args:
        X: A matrix of any layout and numeric type, one column, or a data frame.
        y: A value for each row.
        names: The names of the columns; by default a frame's own, or `x1`, `x2` and so on.
        intercept: Whether to fit one. `X` needs no column of ones.
        **options: As for `fit`. One that names a column takes the values themselves, as in
            `weights=w` or `cluster=ids`.
    """
    table = columns_of(X) if names is None else _named(columns_of(X), list(map(str, names)))
    if not isinstance(table.rows, int):
        raise UsageError("X is a query that has not been run\nhelp: use fit, with a formula")
    features = table.names
    response = _unused("y", features)
    added = {response: y}
    for option, value in options.items():
        if option not in ("na", "holdout") and not is_scalar(value) and len(value) == table.rows:
            options[option] = _unused(option, features)
            added[options[option]] = value
    formula = f"{response} ~ ." if intercept else f"{response} ~ . - 1"
    result = fit(formula, beside(table, added), **options)
    result._features = features
    return result


def beside(table: Columns, added: dict[str, Any]) -> Columns:
    """A table with more columns after its own."""
    width, values = len(table.names), list(added.values())

    def fetch(at: int) -> _lineal.Column:
        return table.fetch(at) if at < width else column(values[at - width])

    return Columns([*table.names, *added], fetch, table.rows, can_change=True)


def _unused(name: str, taken: list[str]) -> str:
    return _unused(name + "_", taken) if name in taken else name


def _is_unnamed(data: Any) -> bool:
    if isinstance(data, np.ndarray):
        return data.dtype.names is None
    return isinstance(data, list | tuple) and not any(isinstance(row, dict) for row in data[:1])


def _named(table: Columns, names: list[str]) -> Columns:
    if len(names) != len(table.names):
        raise DataError(f"X needs {len(names)} columns, one for each name, not {len(table.names)}")
    return Columns(names, table.fetch, table.rows, can_change=table.can_change)

"""The functions that make a fit: from a formula, or from a model file."""

import os
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from lineal import _lineal
from lineal._data import Rows
from lineal._errors import UsageError, warn
from lineal._fit import Fit
from lineal._options import FitOptions
from lineal._results import Path
from lineal._windows import Windows

if TYPE_CHECKING:
    from typing_extensions import Unpack


def load(path: Path) -> Fit:
    """Reads a model file, written by `Fit.save` or by `lineal fit --save`.

    >>> fit = lineal.fit("price ~ area", "sample:houses")
    >>> fit.save("model.json")
    >>> lineal.load("model.json").coef == fit.coef
    True
    """
    return Fit(_lineal.Fit.load(os.path.expanduser(path)))


@overload
def fit(
    formula: str | None,
    data: Any,
    *,
    window: int | Literal["expanding"],
    **options: "Unpack[FitOptions]",
) -> Windows: ...
@overload
def fit(
    formula: str | None,
    data: Any,
    *,
    holdout: Any = None,
    window: None = None,
    **options: "Unpack[FitOptions]",
) -> Fit: ...
def fit(
    formula: str | None, data: Any, *, holdout: Any = None, window: Any = None, **options: Any
) -> Fit | Windows:
    """Fits a model.

    >>> fit = lineal.fit("price ~ area + central_air", "sample:houses", se="hc3")
    >>> round(fit.coef["area"], 1)
    108.2

    Args:
        formula: As in R. With `None`, the last column is fitted on the others.
        data: A path, a folder or a glob; `"sample:NAME"`; a pandas, polars, Arrow, DuckDB or
            Spark frame; or a dict of columns. Only the columns that are used are read.
        holdout: Other data on which to measure the error, or a share of the rows to keep for that.
        window: Fits each run of so many values of `time`, or with `"expanding"` all up to each.
            The result is then `Windows`.
        **options: Those of `lineal fit --help`, with `_` for `-`: `weights`, `se`, `cluster`,
            `counts`, `cv`, `method`, `ridge`, `lasso`, `family`, `loss`, `quantile`, `by`, `na`
            and so on.

    Raises:
        LinealError: A subclass for what is at fault. An unknown option is a `UsageError`.
    """
    if not isinstance(formula, str | None):
        raise UsageError('the formula comes first, as in fit("y ~ x", data); or use fit_arrays')
    if window is not None:
        if holdout is not None:
            raise UsageError("`holdout` does not combine with `window`")
        native = Rows(data, options).native
        return Windows(_lineal.Windows(formula, native, {**options, "window": window}), data)
    if isinstance(holdout, float | int | np.number):
        options["holdout"], holdout = float(holdout), None
    reading = {**options} if isinstance(holdout, str | os.PathLike) else {"na": options.get("na")}
    held_out = None if holdout is None else Rows(holdout, reading).native
    given, rows = {**options}, Rows(data, options)
    result = fit_rows(formula, rows, options, held_out)
    result._options = given
    return result


def fit_rows(
    formula: str | None, rows: Rows, options: dict[str, Any], held_out: _lineal.Data | None = None
) -> Fit:
    """Fits rows that are ready to be read, and warns of any serious notes."""
    native = _lineal.Fit(formula, rows.native, options, held_out)
    warn(native.warnings())
    return Fit(native, rows)

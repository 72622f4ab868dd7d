"""Fitting without a formula."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from lineal._data import ArrayRows, Columns, check_aligned, columns_of, is_scalar, is_unnamed
from lineal._errors import UsageError
from lineal._fit import Fit
from lineal._fitting import fit, fit_rows
from lineal._keys import unused
from lineal._options import ArrayOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack


def fit_arrays(
    X: Any,
    y: Any,
    *,
    names: Sequence[str] | None = None,
    intercept: bool = True,
    **given: "Unpack[ArrayOptions]",
) -> Fit:
    """Fits `y` on every column of `X`.

    >>> round(lineal.fit_arrays([[0], [1], [2], [3]], [1, 3, 5, 8]).coef["x1"], 6)
    2.3

    Args:
        X: A matrix of any layout and numeric type, one column, or a data frame.
        y: A value for each row, or a matrix of several responses: `y1`, `y2` and so on.
        names: The names of the columns; by default a frame's own, or `x1`, `x2` and so on.
        intercept: Whether to fit one. `X` needs no column of ones.
        **given: As for `fit`. An option that names a column takes the values themselves, as in
            `weights=w`, `cluster=ids` or `cluster=[firms, years]`; `holdout` takes `(X, y)`
            or a share.
    """
    options: dict[str, Any] = {**given}
    predictors = "." if intercept else ". - 1"
    if names is None and not options and ArrayRows.takes(X, y):
        return fit_rows("y ~ " + predictors, ArrayRows(X, y), options)
    table = columns_of(X) if names is None else columns_of(X).named(list(map(str, names)))
    features, responses = table.names, _responses(y, table.names)
    added = dict(responses)
    for option, value in options.items():
        if option == "holdout" and isinstance(value, tuple):
            check_aligned({"X": _rows_of(value[0]), "y": value[1]})
            held_out = columns_of(value[0])
            if names is not None or is_unnamed(X) or is_unnamed(value[0]):
                held_out = held_out.named(features)
            options[option] = _in_memory(held_out).beside(_responses(value[1], features))
        elif option not in ("na", "holdout") and not is_scalar(value):
            is_pair = option == "cluster" and isinstance(value, list | tuple)
            is_pair = is_pair and not all(map(is_scalar, value))
            pair = {f"{option}{at}": each for at, each in enumerate(value, 1)} if is_pair else {}
            columns = {unused(name, features): v for name, v in (pair or {option: value}).items()}
            options[option] = list(columns) if is_pair else next(iter(columns))
            added |= columns
    check_aligned({"X": _rows_of(X), **added, "y": y})
    formula = f"{' + '.join(responses)} ~ {predictors}"
    result: Fit = fit(formula, _in_memory(table).beside(added), **options)
    result._options = None
    return result


def _rows_of(X: Any) -> Any:
    """What labels the rows of `X`, whose own keys are columns if it is a dict."""
    return next(iter(X.values()), None) if isinstance(X, Mapping) else X


def _responses(y: Any, taken: list[str]) -> dict[str, Any]:
    if len(getattr(y, "shape", ())) != 2:
        return {unused("y", taken): y}
    table = columns_of(y)
    names = [f"y{at}" for at in range(1, len(table.names) + 1)] if y.shape[1] > 1 else ["y"]
    return {unused(name, taken): table.fetch(at) for at, name in enumerate(names)}


def _in_memory(table: Columns) -> Columns:
    if not isinstance(table.rows, int):
        raise UsageError("X is a query that has not been run\nhelp: use fit, with a formula")
    return table

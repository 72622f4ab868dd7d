"""Fitting without a formula."""

from collections.abc import Sequence
from typing import Any

from lineal._data import columns_of, is_scalar
from lineal._errors import UsageError
from lineal._fit import Fit, fit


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
    table = columns_of(X) if names is None else columns_of(X).named(list(map(str, names)))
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
    result = fit(formula, table.beside(added), **options)
    result._features = features
    return result


def _unused(name: str, taken: list[str]) -> str:
    return _unused(name + "_", taken) if name in taken else name

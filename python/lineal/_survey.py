"""What looks at a table as a whole, or at several models of it."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from lineal import _lineal
from lineal._data import Rows
from lineal._errors import UsageError
from lineal._fit import Fit
from lineal._options import FitOptions, ReadOptions
from lineal._results import Figure, Result, Table

if TYPE_CHECKING:
    from typing_extensions import Unpack

_FIGURES = ("r_squared", "adj_r_squared", "aic", "bic", "comparable_rmse", "cv_rmse")


class Comparison(Result):
    """Several models of the same rows.

    >>> both = lineal.compare(["price ~ area", "price ~ area + baths"], "sample:houses")
    >>> both.n, len(both.tests)
    (2930, 1)
    """

    n: int
    units: str
    same_response: bool
    models: list[dict[str, Any]]
    """Each one's summary and cross-validated error."""
    tests: list[dict[str, Any]]
    """The tests of those that are nested."""
    notes: list[dict[str, str]]

    def table(self) -> Table:
        """A row for each model. What the data cannot determine is NaN.

        >>> both = lineal.compare(["price ~ area", "price ~ area + baths"], "sample:houses")
        >>> both.table()["formula"]
        ['price ~ area', 'price ~ area + baths']
        """
        table = Table({name: [of[name] for of in self.models] for name in ("formula", "n")})
        table.update({name: np.array([of[name] for of in self.models], float) for name in _FIGURES})
        return table


def compare(
    formulas: Iterable[str] | Iterable[Fit],
    data: Any = None,
    *,
    holdout: float | None = None,
    **options: "Unpack[FitOptions]",
) -> Comparison:
    """Fits two or more models to the same rows, and sets them side by side.

    The data and options are as for `fit`. Fits of one table with the same options may stand in
    place of the formulas, the data and the options.

    >>> both = lineal.compare(["price ~ area", "price ~ area + baths"], "sample:houses")
    >>> first, second = both.table()["aic"]
    >>> bool(second < first)
    True
    """
    listed: list[Any] = [formulas] if isinstance(formulas, str) else list(formulas)
    given: dict[str, Any] = {**options, **({} if holdout is None else {"holdout": holdout})}
    if len(listed) > 1 and data is None and all(isinstance(each, Fit) for each in listed):
        data, shared = _shared(listed)
        listed, given = [fit.formula for fit in listed], shared | given
    if len(listed) < 2 or not all(isinstance(formula, str) for formula in listed):
        raise UsageError('compare takes two or more formulas, as in (["y ~ a", "y ~ a + b"], data)')
    return Comparison(_lineal.compare(listed, Rows(data, given).native, given))


def _shared(fits: list[Fit]) -> tuple[Any, dict[str, Any]]:
    """The data and the options that all these fits have."""
    rows, options = fits[0]._rows, fits[0]._options
    for fit in fits:
        if rows and fit._rows and options is not None and fit._options == options:
            own = fit._rows.data
            if own is rows.data or (
                isinstance(own, str | os.PathLike) and str(own) == str(rows.data)
            ):
                fit._with_rows(None, {})
                continue
        raise UsageError(
            "compare needs fits of one table, with the same options\n"
            "help: give it their formulas and the data; show() takes any fits"
        )
    return rows and rows.data, {**(options or {})}


class Exploration(Result):
    """Every column described, those that go most closely with the target first.

    >>> lineal.explore("sample:houses", "price").target["name"]
    'price'
    """

    target: dict[str, Any]
    columns: list[dict[str, Any]]

    def __init__(self, native: _lineal.Exploration, rows: Rows) -> None:
        super().__init__(native.summary())
        self._native, self._rows = native, rows

    def plot(self) -> Figure:
        """A grid of every column against the target.

        >>> lineal.explore("sample:penguins").plot().save("penguins.svg")
        """
        return Figure(self._native.plot(self._rows.native))


def explore(
    data: Any,
    target: str | None = None,
    *,
    threads: int | None = None,
    **reading: "Unpack[ReadOptions]",
) -> Exploration:
    """Describes every column, and ranks them against `target`: by default, the last one.

    >>> ranked = lineal.explore("sample:houses", target="price").to_pandas()
    """
    options: dict[str, Any] = {"target": target, "threads": threads, **reading}
    rows = Rows(data, options)
    return Exploration(_lineal.Exploration(rows.native, options), rows)

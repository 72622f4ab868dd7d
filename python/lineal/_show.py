"""Several models as one table for publication."""

import os
from collections.abc import Iterable, Mapping

from lineal import _lineal
from lineal._errors import UsageError
from lineal._fit import Fit
from lineal._fitting import load
from lineal._results import Path, Result


def show(
    fits: Fit | Path | Iterable[Fit | Path],
    *,
    keep: str | list[str] | None = None,
    label: Mapping[str, str] | str | list[str] | None = None,
    digits: int | None = None,
    stars: bool = False,
) -> Result:
    """One table with a column for each fit. `format("latex")` and the like write it out.

    >>> fits = [lineal.fit(f"price ~ {x}", "sample:houses") for x in ("area", "area + baths")]
    >>> latex = lineal.show(fits, stars=True).format("latex")

    Args:
        fits: Fits or model files, which may differ in their rows, family and errors.
        keep: Only these coefficients, terms or variables, in this order.
        label: The text to show for a coefficient, a term or a variable, by its name.
        digits: How many decimals; by default 3, or enough for two digits of each error.
        stars: Mark p-values under 0.05, 0.01 and 0.001.
    """
    given = [fits] if isinstance(fits, Fit | str) or not isinstance(fits, Iterable) else list(fits)
    loaded = [load(each) if isinstance(each, str | os.PathLike) else each for each in given]
    if not all(isinstance(each, Fit) for each in loaded):
        raise UsageError("show takes fits or model files, as in show([first, second])")
    if isinstance(label, Mapping):
        label = [f"{name}={text}" for name, text in label.items()]
    options = {"keep": keep, "label": label, "digits": digits, "stars": stars}
    return Result(_lineal.show([each._native for each in loaded], options))

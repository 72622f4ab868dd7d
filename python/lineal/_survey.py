"""What looks at a table as a whole, or at several models of it."""

from collections.abc import Iterable
from typing import Any

from lineal import _lineal
from lineal._data import Rows
from lineal._errors import UsageError
from lineal._results import Result


def compare(formulas: Iterable[str], data: Any, **options: Any) -> Result:
    """Fits two or more models to the same rows, and sets them side by side.

    `models` has each one's summary and cross-validated error, and `tests` the F tests of those
    that are nested. The data and options are as for `fit`.
    """
    listed = [formulas] if isinstance(formulas, str) else list(formulas)
    if len(listed) < 2 or not all(isinstance(formula, str) for formula in listed):
        raise UsageError('compare takes two or more formulas, as in (["y ~ a", "y ~ a + b"], data)')
    return Result(_lineal.compare(listed, Rows(data, options).native, options))

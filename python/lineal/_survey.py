"""What looks at a table as a whole, or at several models of it."""

from collections.abc import Iterable
from typing import Any

from lineal import _lineal
from lineal._data import Rows
from lineal._errors import UsageError
from lineal._results import Figure, Result


def compare(formulas: Iterable[str], data: Any, **options: Any) -> Result:
    """Fits two or more models to the same rows, and sets them side by side.

    `models` has each one's summary and cross-validated error, and `tests` the F tests of those
    that are nested. The data and options are as for `fit`.
    """
    listed = [formulas] if isinstance(formulas, str) else list(formulas)
    if len(listed) < 2 or not all(isinstance(formula, str) for formula in listed):
        raise UsageError('compare takes two or more formulas, as in (["y ~ a", "y ~ a + b"], data)')
    return Result(_lineal.compare(listed, Rows(data, options).native, options))


class Exploration(Result):
    """Every column described, those that go most closely with the target first."""

    target: dict[str, Any]
    columns: list[dict[str, Any]]

    def __init__(self, native: _lineal.Exploration, rows: Rows) -> None:
        super().__init__(native.summary())
        self._native, self._rows = native, rows

    def plot(self) -> Figure:
        """A grid of every column against the target."""
        return Figure(self._native.plot(self._rows.native))


def explore(data: Any, target: str | None = None, **options: Any) -> Exploration:
    """Describes every column, and ranks them against `target`: by default, the last one."""
    rows = Rows(data, options)
    return Exploration(_lineal.Exploration(rows.native, {"target": target, **options}), rows)

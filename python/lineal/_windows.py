"""A fit for each run of times."""

import json
from functools import cached_property
from typing import Any

from lineal import _lineal
from lineal._keys import as_pandas, as_polars, as_table
from lineal._results import Figure, Format, Result, Table


class Windows(Result):
    """What `fit` gives with a `window`. Print it for the first fits and the last.

    >>> fit("price ~ area", "sample:houses", time="year_built", window=20).table()["estimate"]
    """

    formula: str
    terms: list[str]
    n_fits: int
    notes: list[dict[str, str]]

    def __init__(self, native: _lineal.Windows, data: Any) -> None:
        self._native, self._data = native, data

    @cached_property
    def _shown(self) -> _lineal.Shown:  # type: ignore[override]
        return self._native.summary()

    @cached_property
    def _values(self) -> dict[str, Any]:
        return dict(super().to_dict())

    @cached_property
    def fits(self) -> list[dict[str, Any]]:
        """Each window's fit as plain data, with its `window_end`. `table` is much quicker."""
        return list(json.loads(self._native.fits_json()))

    def to_dict(self) -> Any:
        return {"fits": json.loads(self._native.fits_json()), **super().to_dict()}

    def format(self, format: Format = "table") -> str:
        return self._native.csv() if format == "csv" else super().format(format)

    def table(self) -> Table:
        """A row for each window and term. The column of `time` has the window's last time."""
        return as_table(self._native.table())

    def to_pandas(self) -> Any:
        """The table as a pandas data frame, whose keys join back to the data."""
        return as_pandas(self._native.table(), self._data)

    def to_polars(self) -> Any:
        """The table as a polars data frame, whose keys join back to the data."""
        return as_polars(self._native.table(), self._data)

    def plot(self, kind: str = "rolling", *, title: str | None = None) -> Figure:
        """Draws each coefficient along time, with its interval."""
        return Figure(self._native.plot({"kind": kind, "title": title}))

    def __len__(self) -> int:
        return len(self._native)

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("windows cannot be pickled; pickle their table()")

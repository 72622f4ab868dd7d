"""A fit for each run of times."""

import json
from functools import cached_property
from typing import Any

from lineal import _lineal
from lineal._keys import as_pandas, as_polars, as_table
from lineal._results import Figure, Format, Result, Table


class Windows(Result):
    """What `fit` gives with a `window`. Print it for the first fits and the last.

    >>> rows = {"t": [1, 2, 3, 4], "x": [0, 1, 2, 3], "y": [1, 3, 5, 8]}
    >>> windows = lineal.fit("y ~ x", rows, time="t", window=3)
    >>> len(windows)
    2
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
        """Each window's fit as plain data, with its `window_end`. `table` is much quicker.

        >>> rows = {"t": [1, 2, 3, 4], "x": [0, 1, 2, 3], "y": [1, 3, 5, 8]}
        >>> windows = lineal.fit("y ~ x", rows, time="t", window=3)
        >>> len(windows.fits)
        2
        """
        return list(json.loads(self._native.fits_json()))

    def to_dict(self) -> Any:
        """The numbers as plain data, with every window's fit.

        >>> rows = {"t": [1, 2, 3, 4], "x": [0, 1, 2, 3], "y": [1, 3, 5, 8]}
        >>> windows = lineal.fit("y ~ x", rows, time="t", window=3)
        >>> windows.to_dict()["n_fits"]
        2
        """
        return {"fits": json.loads(self._native.fits_json()), **super().to_dict()}

    def format(self, format: Format = "table") -> str:
        """The result as text. `csv` has a line for every window and term.

        >>> rows = {"t": [1, 2, 3, 4], "x": [0, 1, 2, 3], "y": [1, 3, 5, 8]}
        >>> windows = lineal.fit("y ~ x", rows, time="t", window=3)
        >>> len(windows.format("csv").splitlines())
        5
        """
        return self._native.csv() if format == "csv" else super().format(format)

    def table(self) -> Table:
        """A row for each window and term. The column of `time` has the window's last time.

        >>> rows = {"t": [1, 2, 3, 4], "x": [0, 1, 2, 3], "y": [1, 3, 5, 8]}
        >>> windows = lineal.fit("y ~ x", rows, time="t", window=3)
        >>> windows.table()["estimate"][1::2].round(6).tolist()
        [2.0, 2.5]
        """
        return as_table(self._native.table())

    def to_pandas(self) -> Any:
        """The table as a pandas data frame, whose keys join back to the data.

        >>> rows = {"t": [1, 2, 3, 4], "x": [0, 1, 2, 3], "y": [1, 3, 5, 8]}
        >>> windows = lineal.fit("y ~ x", rows, time="t", window=3)
        >>> windows.to_pandas()["t"].tolist()
        [3, 3, 4, 4]
        """
        return as_pandas(self._native.table(), self._data)

    def to_polars(self) -> Any:
        """The table as a polars data frame, whose keys join back to the data.

        >>> rows = {"t": [1, 2, 3, 4], "x": [0, 1, 2, 3], "y": [1, 3, 5, 8]}
        >>> windows = lineal.fit("y ~ x", rows, time="t", window=3)
        >>> windows.to_polars()["t"].to_list()
        [3, 3, 4, 4]
        """
        return as_polars(self._native.table(), self._data)

    def plot(self, kind: str = "rolling", *, title: str | None = None) -> Figure:
        """Draws each coefficient along time, with its interval.

        >>> rows = {"t": [1, 2, 3, 4], "x": [0, 1, 2, 3], "y": [1, 3, 5, 8]}
        >>> windows = lineal.fit("y ~ x", rows, time="t", window=3)
        >>> windows.plot().save("slopes.svg")
        """
        return Figure(self._native.plot({"kind": kind, "title": title}))

    def __len__(self) -> int:
        return len(self._native)

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("windows cannot be pickled; pickle their table()")

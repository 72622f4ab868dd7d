"""Any library's table, as the extension module takes it. Only the columns used are touched."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from lineal import _lineal
from lineal._columns import column, from_polars, is_a
from lineal._errors import DataError, UsageError
from lineal._lineal import Column, Data
from lineal._results import Table

if TYPE_CHECKING:
    from lineal._spark import Spark

Arrays = dict[str, NDArray[np.float64]]
Fetch = Callable[[int], Column]

_READING = frozenset(_lineal.option_names()[1])


class Columns:
    """A table in memory: its names, a function from a position to that column, and its length."""

    def __init__(
        self, names: list[str], fetch: Fetch, rows: "int | _Query", *, can_change: bool = False
    ) -> None:
        self.names, self.fetch, self.rows, self.can_change = names, fetch, rows, can_change


class Rows:
    """Data as the library reads it, and how to give back a value for each row.

    It takes the options of reading out of `options`, and leaves the others there.
    """

    spark: "Spark | None" = None
    can_change = False
    """Whether the user can edit the values that a fit holds on to."""

    def __init__(self, data: Any, options: dict[str, Any]) -> None:
        reading = {name: options.pop(name) for name in _READING.intersection(options)}
        self.wrap = _wrapper(data)
        if isinstance(data, str | os.PathLike):
            self.native = Data.open(os.path.expanduser(os.fsdecode(data)), reading)
            self.can_change = True
        elif is_a(data, "pyspark.sql", "DataFrame"):
            from lineal._spark import Spark

            _refuse(reading)
            self.spark = Spark(data)
            self.native = self.spark.data()
        else:
            _refuse(reading, "na")
            table = columns_of(data)
            self.native = Data.frame(table.names, table.fetch, table.rows, reading)
            self.can_change = table.can_change

    def here(self) -> "Rows":
        """The rows that are on this machine: for Spark, just the columns."""
        return self.spark.nothing() if self.spark else self


def _refuse(reading: dict[str, Any], *allowed: str) -> None:
    for name, value in reading.items():
        if value is not None and name not in allowed:
            raise UsageError(f"`{name}` is an option for reading files, and this data is not one")


def _wrapper(data: Any) -> Callable[[Arrays], Any]:
    """Makes new columns into a frame of the data's own kind, or one into a series."""
    if is_a(data, "pandas", "DataFrame") or is_a(data, "pandas", "Series"):
        pandas, index = sys.modules["pandas"], data.index
        return lambda arrays: _squeezed(pandas.DataFrame(arrays, index, copy=False), arrays)
    if is_a(data, "polars", "DataFrame") or is_a(data, "polars", "LazyFrame"):
        return lambda arrays: _squeezed(Table(arrays).to_polars(), arrays)
    return lambda arrays: _squeezed(Table(arrays), arrays)


def _squeezed(table: Any, arrays: Arrays) -> Any:
    return table[next(iter(arrays))] if len(arrays) == 1 else table


def columns_of(data: Any) -> Columns:
    """Reads a table of any kind that is not a file or on a cluster."""
    if isinstance(data, Columns):
        return data
    if isinstance(data, np.ndarray):
        return _from_array(data)
    if is_a(data, "polars", "DataFrame"):
        return _from_polars(data)
    if is_a(data, "pandas", "DataFrame"):
        return _from_pandas(data)
    if is_a(data, "pandas", "Series") or is_a(data, "polars", "Series"):
        return _from_mapping({data.name or "": data})
    if is_a(data, "pyarrow", "Table") or is_a(data, "pyarrow", "RecordBatch"):
        return Columns(data.schema.names, lambda at: column(data.column(at)), data.num_rows)
    if query := _from_query(data):
        return query
    if isinstance(data, Mapping):
        return _from_mapping(data)
    if hasattr(data, "__arrow_c_stream__"):
        return _from_stream(data, may_be_empty=False)
    if isinstance(data, Sequence) and data and isinstance(data[0], Mapping):
        names = dict.fromkeys(name for record in data for name in record)
        return _from_mapping({name: [record.get(name) for record in data] for name in names})
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        return _from_array(np.array(data, dtype=object))
    if hasattr(data, "__array__"):
        return _from_array(np.asarray(data))
    raise UsageError(
        f"the data cannot be a {type(data).__name__}\n"
        "help: give a path, a data frame, a dict of columns or a dense array"
    )


def _from_array(array: NDArray[Any]) -> Columns:
    if array.dtype.names:
        return _from_mapping({name: array[name] for name in array.dtype.names})
    if array.ndim not in (1, 2):
        raise DataError(f"the array has the shape {array.shape}, and a table has two dimensions")
    matrix = array[:, None] if array.ndim == 1 else array
    names = [f"x{number}" for number in range(1, matrix.shape[1] + 1)]
    return Columns(names, lambda at: column(matrix[:, at]), len(matrix), can_change=True)


def _from_polars(frame: Any) -> Columns:
    series = frame.get_columns()
    return Columns(frame.columns, lambda at: from_polars(series[at]), frame.height)


def _from_pandas(frame: Any) -> Columns:
    # A shallow copy keeps its columns where they are, whatever is added to the frame or removed.
    frame = frame.copy(deep=False)
    # The public way makes a series of each column, which takes longer than a small fit.
    array = getattr(frame, "_get_column_array", lambda at: frame.iloc[:, at])
    names = list(map(str, frame.columns.tolist()))
    return Columns(names, lambda at: column(array(at)), len(frame.index), can_change=True)


def is_scalar(value: Any) -> bool:
    return isinstance(value, str | bytes) or not hasattr(value, "__len__")


def _from_mapping(mapping: Mapping[Any, Any]) -> Columns:
    """One value may stand for a whole column."""
    values = list(mapping.values())
    rows = next((len(value) for value in values if not is_scalar(value)), 1)

    def fetch(at: int) -> Column:
        return column([values[at]] * rows if is_scalar(values[at]) else values[at])

    return Columns(list(map(str, mapping)), fetch, rows, can_change=True)


def _from_stream(stream: Any, *, may_be_empty: bool = True) -> Columns:
    names, columns = _lineal.read_stream(stream)
    rows = len(columns[0]) if columns else 0
    if rows == 0 and not may_be_empty:
        raise DataError(
            "the stream has no rows, perhaps because it has been read already\n"
            "help: to use a stream twice, make it a table first"
        )
    return Columns(names, columns.__getitem__, rows)


class _Query:
    """Runs a query for just the columns that are asked for, and keeps them for later passes."""

    def __init__(self, select: Callable[[list[int]], Columns]) -> None:
        self._select = select
        self._kept: dict[int, Column] = {}

    def __call__(self, positions: list[int]) -> tuple[int, list[Column]]:
        # Without a column there would be no rows to count.
        needed = {*positions} or {*self._kept} or {0}
        if not needed <= self._kept.keys():
            wanted = sorted(needed.union(self._kept))
            table = self._select(wanted)
            self._kept = {position: table.fetch(at) for at, position in enumerate(wanted)}
        return len(self._kept[needed.pop()]), [self._kept[position] for position in positions]


def _from_query(data: Any) -> Columns | None:
    def query(head: Columns, select: Callable[[list[int]], Columns]) -> Columns:
        return Columns(head.names, head.fetch, _Query(select))

    if is_a(data, "polars", "LazyFrame"):
        polars = sys.modules["polars"]
        head = _from_polars(polars.DataFrame(schema=data.collect_schema()))
        return query(head, lambda at: _from_polars(data.select(polars.nth(at)).collect()))
    if is_a(data, "duckdb", "DuckDBPyRelation"):
        # The order of an enum's levels comes only with a row.
        head = _from_stream(data.limit(int(any(type.id == "enum" for type in data.types))))
        return query(head, lambda at: _from_stream(data.project(",".join(f"#{i + 1}" for i in at))))
    if is_a(data, "pyarrow.dataset", "Dataset"):
        head = columns_of(data.head(1))
        return query(head, lambda at: columns_of(data.to_table([head.names[i] for i in at])))
    return None

"""Any library's table, as the extension module takes it. Only the columns used are touched."""

import json
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from lineal import _lineal
from lineal._columns import DOUBLES, column, from_polars, known_as
from lineal._errors import DataError, UsageError, warn
from lineal._keys import TidyColumn, as_pandas, as_polars, as_table
from lineal._lazy import (
    extend_lazy_frame,
    extend_relation,
    project_relation,
    stream_lazy_frame,
    stream_relation,
)
from lineal._lineal import Column, Data
from lineal._results import Path, Table

if TYPE_CHECKING:
    from lineal._spark import Spark

Fetch = Callable[[int], Column]
Compute = Callable[[Data, Path | None], Any]
"""From data, and a file to write or none, to named arrays and notes."""
Sql = Callable[[str], str | None]
"""From a dialect to the expression for the one new column, if SQL can say it."""

_QUERIES = ("polars.LazyFrame", "duckdb.DuckDBPyRelation", "pyspark.DataFrame")
_READING = frozenset(_lineal.reading_options())


@dataclass(slots=True)
class Columns:
    """A table in memory: its names, a function from a position to that column, and its length."""

    names: list[str]
    fetch: Fetch
    rows: int | Callable[[list[int]], Any]
    """For a query, a function from the positions of some columns to an Arrow stream of them."""
    _: KW_ONLY
    can_change: bool = False
    index: Sequence[str] = ()
    """The columns that hold a pandas index, which `.` leaves out."""

    def named(self, names: list[str]) -> "Columns":
        if len(names) != len(self.names):
            raise DataError(f"X needs {len(names)} columns, and has {len(self.names)}")
        return replace(self, names=names, index=())

    def beside(self, added: dict[str, Any]) -> "Columns":
        """The table with more columns after its own."""
        width, values = len(self.names), list(added.values())

        def fetch(at: int) -> Column:
            return self.fetch(at) if at < width else column(values[at - width])

        return Columns([*self.names, *added], fetch, self.rows, can_change=True, index=self.index)


class Rows:
    """Data as the library reads it, and how to give back a value for each row.

    It takes the options of reading out of `options`, and leaves the others there.
    """

    spark: "Spark | None" = None
    can_change = False
    """Whether the user can edit the values that a fit holds on to."""

    def __init__(self, data: Any, options: dict[str, Any]) -> None:
        reading = {name: options.pop(name) for name in _READING.intersection(options)}
        self.data, self._kind, self._reading = data, known_as(data), reading
        self._index = getattr(data, "index", None) if self._kind.startswith("pandas") else None
        if self._kind in ("builtins.str", "os.PathLike"):
            self.native = Data.open(os.path.expanduser(os.fsdecode(data)), reading)
            self.can_change = True
        elif self._kind == "pyspark.DataFrame":
            from lineal._spark import Spark

            _refuse(reading)
            self.spark = Spark(data)
            self.native = self.spark.data()
        else:
            _refuse(reading, "na", "percent")
            table = columns_of(data)
            self.native = Data.frame(table.names, table.fetch, table.rows, table.index, reading)
            self.can_change = table.can_change

    @property
    def is_query(self) -> bool:
        """Whether new columns are added to it as a query, which will run again to give them."""
        return self._kind in _QUERIES

    def afresh(self) -> "Rows":
        """The rows as they are now, if they come from a query; none of an earlier run is kept."""
        is_run = self.is_query or self._kind == "pyarrow.Dataset"
        return Rows(self.data, {**self._reading}) if is_run else self

    def map(
        self,
        compute: Compute,
        output: Path | None,
        sql: Sql | None = None,
        *,
        is_table: bool = False,
    ) -> Any:
        """Computes values for each row, and gives them in the data's own kind of table.

        One column comes by itself, unless `is_table`.
        """
        output = output and os.path.expanduser(output)
        if self.is_query and not self.spark and not output:
            return self._extended(compute, sql)
        arrays, notes = compute(self.spark.nothing() if self.spark else self.native, output)
        warn(notes)
        if self.spark:
            return self.spark.map([name for name, _ in arrays], compute, sql)
        if output:
            return None
        table = Table(arrays)
        if self._kind.startswith("pandas"):
            table = sys.modules["pandas"].DataFrame(table, self._index, copy=False)
        elif self._kind.startswith("polars"):
            table = table.to_polars()
        return table[arrays[0][0]] if len(arrays) == 1 and not is_table else table

    def _extended(self, compute: Compute, sql: Sql | None) -> Any:
        """The query, with the new columns after its own."""

        def values(rows: Any) -> Table:
            arrays, notes = compute(Rows(rows, {**self._reading}).native, None)
            warn(notes)
            return Table(arrays)

        # No rows are needed to name the columns, or to refuse data of the wrong types.
        arrays, notes = compute(Rows(self.data.limit(0), {**self._reading}).native, None)
        names = self.native.names_after([name for name, _ in arrays])
        if self._kind == "polars.LazyFrame":
            return extend_lazy_frame(self.data, names, values)
        if sql and not self._reading and (expression := sql("duckdb")):
            warn(notes)
            return project_relation(self.data, names[0], expression)
        return extend_relation(self.data, names, values)

    def tidy(self, columns: list[TidyColumn]) -> Any:
        """A table of new rows, in the data's own kind of table."""
        make = {"pandas": as_pandas, "polars": as_polars}.get(self._kind.partition(".")[0])
        return make(columns, self.data) if make else as_table(columns)


class ArrayRows(Rows):
    """A matrix of doubles beside a response `y`. The general way takes as long as a small fit."""

    can_change = True

    def __init__(self, X: NDArray[np.float64], y: NDArray[np.float64]) -> None:
        self.data, self._kind, self._reading, self._index = (X, y), "", {}, None
        self.native = Data.arrays((*numbered(X.shape[1]), "y"), X, y)

    @staticmethod
    def takes(X: Any, y: Any) -> bool:
        are_arrays = type(X) is type(y) is np.ndarray and X.dtype is y.dtype is DOUBLES
        return are_arrays and X.ndim == 2 and y.shape == X.shape[:1]


@lru_cache(maxsize=4)
def numbered(width: int) -> tuple[str, ...]:
    """The names of the columns of a matrix."""
    return tuple(f"x{number}" for number in range(1, width + 1))


def _refuse(reading: dict[str, Any], *allowed: str) -> None:
    for name, value in reading.items():
        if value is not None and name not in allowed:
            raise UsageError(f"`{name}` is an option for reading files, and this data is not one")


def columns_of(data: Any) -> Columns:
    """Reads a table of any kind that is not a file or on a cluster."""
    if isinstance(data, Columns):
        return data
    if type(data) is dict:
        return _from_mapping(data)
    match known_as(data):
        case "numpy.ndarray" | "numpy.MaskedArray":
            return _from_array(data)
        case "polars.DataFrame":
            return _from_polars(data)
        case "pandas.DataFrame":
            return _from_pandas(data)
        case "pandas.Series" | "polars.Series":
            return _from_mapping({data.name or "": data})
        case "pyarrow.Table" | "pyarrow.RecordBatch":
            return _from_table(data)
        case "polars.LazyFrame":
            return _from_lazy_frame(data)
        case "duckdb.DuckDBPyRelation":
            return _from_relation(data)
        case "pyarrow.Dataset":
            return _from_dataset(data)
    if isinstance(data, Mapping):
        return _from_mapping(data)
    if hasattr(data, "__arrow_c_stream__"):
        return _from_stream(data, may_be_empty=False)
    if isinstance(data, Sequence) and data and isinstance(data[0], Mapping):
        names = dict.fromkeys(name for record in data for name in record)
        return _from_mapping({name: [record.get(name) for record in data] for name in names})
    if isinstance(data, Sequence) and data and not isinstance(data[0], str | os.PathLike):
        return _from_array(np.array(data, dtype=object))
    if hasattr(data, "__array__"):
        return _from_array(np.asarray(data))
    raise UsageError(
        f"the data cannot be of type {type(data).__name__}\n"
        "help: give one path or glob, a data frame, a dict of columns or a dense array"
    )


def _from_array(array: NDArray[Any]) -> Columns:
    if array.dtype.names:
        return _from_mapping({name: array[name] for name in array.dtype.names})
    if array.ndim not in (1, 2):
        raise DataError(f"the array has the shape {array.shape}, and a table has two dimensions")
    matrix = array[:, None] if array.ndim == 1 else array
    # A matrix has one slope for each column, so its truth values are not levels.
    matrix = matrix.view(np.uint8) if matrix.dtype == bool else matrix
    names = list(numbered(matrix.shape[1]))
    if type(matrix) is np.ndarray and matrix.dtype == np.float64:
        return Columns(names, Column.of_matrix(matrix).__getitem__, len(matrix), can_change=True)
    return Columns(names, lambda at: column(matrix[:, at]), len(matrix), can_change=True)


def _from_polars(frame: Any) -> Columns:
    dtypes = frame.dtypes
    # Handing over a small table of numbers whole costs less than fetching its columns one by one.
    is_small = 0 < frame.height <= 10_000 and len(dtypes) <= 32
    if is_small and {each.__name__ for each in set(map(type, dtypes))} <= {"Float64", "Int64"}:
        return _from_stream(frame)
    series = frame.get_columns()
    return Columns(frame.columns, lambda at: from_polars(series[at], dtypes[at]), frame.height)


def _from_pandas(frame: Any) -> Columns:
    # The public way makes a series of each column, which takes longer than a small fit.
    array = getattr(frame, "_get_column_array", lambda at: frame.iloc[:, at])
    labels, index = frame.columns, frame.index
    names = list(map(str, labels.tolist()))

    def fetch(at: int) -> Column:
        # A fit may first ask for a column long after the frame has lost or gained others.
        if frame.columns is not labels or frame.index is not index:
            now = list(map(str, frame.columns))
            if not frame.index.is_(index) or now.count(names[at]) != 1:
                raise DataError(
                    "the frame has been rearranged since the fit\nhelp: give it again, as `data`"
                )
            at = now.index(names[at])
        return column(array(at))

    return Columns(names, fetch, len(index), can_change=True)


def is_unnamed(data: Any) -> bool:
    """Whether it is a matrix, whose columns are known only by position."""
    if isinstance(data, np.ndarray):
        return data.dtype.names is None
    return isinstance(data, list | tuple) and not any(isinstance(row, dict) for row in data[:1])


def is_scalar(value: Any) -> bool:
    return isinstance(value, str | bytes) or not hasattr(value, "__len__")


def check_aligned(named: Mapping[Any, Any]) -> None:
    """Refuses values whose rows are labelled differently, as rows are paired by position."""
    first = None
    for name, value in named.items():
        if type(value) is np.ndarray:
            continue
        if isinstance(value, Mapping):
            labels = list(value)
        elif known_as(value) in ("pandas.Series", "pandas.DataFrame"):
            labels = value.index
        else:
            continue
        first = first or (name, labels)
        if len(labels) == len(first[1]) and not _are_same(first[1], labels):
            raise DataError(
                f"`{first[0]}` and `{name}` have different indexes\n"
                "help: align them; to pair their rows by position, give one as an array"
            )


def _are_same(labels: Any, others: Any) -> bool:
    if isinstance(labels, list) or isinstance(others, list):
        return list(labels) == list(others)
    return bool(labels.equals(others))


def _from_mapping(mapping: Mapping[Any, Any]) -> Columns:
    """One value may stand for a whole column."""
    check_aligned(mapping)
    values = list(mapping.values())
    rows = next((len(value) for value in values if not is_scalar(value)), 1)

    def fetch(at: int) -> Column:
        return column([values[at]] * rows if is_scalar(values[at]) else values[at])

    return Columns(list(map(str, mapping)), fetch, rows, can_change=True)


def _index_of(pandas_metadata: str | bytes | None) -> list[str]:
    """A range is described there, and has no column."""
    listed = json.loads(pandas_metadata or "{}").get("index_columns", [])
    return [name for name in listed if isinstance(name, str)]


def _from_table(table: Any) -> Columns:
    names, index = table.schema.names, _index_of((table.schema.metadata or {}).get(b"pandas"))
    return Columns(names, lambda at: column(table.column(at)), table.num_rows, index=index)


def _from_stream(stream: Any, *, may_be_empty: bool = True) -> Columns:
    names, columns, metadata = _lineal.read_stream(stream)
    rows = len(columns[0]) if columns else 0
    if rows == 0 and not may_be_empty:
        raise DataError(
            "the stream has no rows, perhaps because it has been read already\n"
            "help: to use a stream twice, make it a table first"
        )
    return Columns(names, columns.__getitem__, rows, index=_index_of(metadata.get("pandas")))


def _from_lazy_frame(frame: Any) -> Columns:
    head = _from_polars(sys.modules["polars"].DataFrame(schema=frame.collect_schema()))
    return replace(head, rows=partial(stream_lazy_frame, frame))


def _from_relation(relation: Any) -> Columns:
    # The order of an enum's levels comes only with a row.
    head = _from_stream(relation.limit(int(any(each.id == "enum" for each in relation.types))))
    return replace(head, rows=partial(stream_relation, relation))


def _from_dataset(dataset: Any) -> Columns:
    head = columns_of(dataset.head(1))

    def stream(positions: list[int]) -> Any:
        return dataset.scanner(columns=[head.names[at] for at in positions]).to_reader()

    return replace(head, rows=stream)

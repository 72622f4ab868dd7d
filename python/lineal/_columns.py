"""One column of any library's, as the extension module takes it. Numbers are never copied."""

import datetime
import sys
from collections.abc import Mapping, Set
from functools import cache
from numbers import Integral, Number, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lineal._errors import DataError
from lineal._lineal import Column

NOT_IN_ARROW = ("Null", "Int128", "UInt128")
"""Arrow has no such types, or reads polars' form of them as damaged."""

DOUBLES = np.dtype(np.float64)
_KNOWN = {
    "pandas": ["DataFrame", "Series", "Index"],
    "pandas.api.extensions": ["ExtensionArray"],
    "polars": ["DataFrame", "LazyFrame", "Series"],
    "pyarrow": ["Table", "RecordBatch", "Array"],
    "pyarrow.dataset": ["Dataset"],
    "duckdb": ["DuckDBPyRelation"],
    "pyspark.sql": ["DataFrame"],
    "numpy.ma": ["MaskedArray"],
    "numpy": ["ndarray"],
    "builtins": ["str"],
    "os": ["PathLike"],
}


@cache
def _known_as(of: type) -> str:
    for module, names in _KNOWN.items():
        for name in names:
            if issubclass(of, getattr(sys.modules.get(module), name, ())):
                return f"{module.partition('.')[0]}.{name}"
    return ""


def known_as(value: object) -> str:
    """The value's class among those that are treated specially, such as `pandas.Series`.

    No library is imported for this: one that made the value has been imported already.
    """
    return _known_as(value.__class__)  # type: ignore[arg-type]


def column(values: Any) -> Column:
    """Reads an array, a series or a list."""
    if type(values) is np.ndarray:
        return _from_numpy(values)
    if isinstance(values, Column):
        return values
    match known_as(values):
        case "polars.Series":
            return from_polars(values, values.dtype)
        case "pandas.Series" | "pandas.Index":
            return column(values.array)
        case "pandas.ExtensionArray":
            return _from_pandas(values)
        case "pyarrow.Array":
            return Column.arrow(sys.modules["pyarrow"].chunked_array([values]))
        case "numpy.MaskedArray" if values.dtype.kind in "biuf":
            return Column.masked(_native(values.data), ~np.ma.getmaskarray(values))
        case "numpy.MaskedArray" if values.dtype.kind in "Mm":
            return _from_numpy(values.filled(values.dtype.type("NaT")))
        case "numpy.MaskedArray":
            return _from_objects(values.tolist())
    if hasattr(values, "__arrow_c_stream__"):
        return Column.arrow(values)
    if hasattr(values, "__array__"):
        return _from_numpy(np.asarray(values))
    if isinstance(values, Set):
        raise DataError(
            "it is a set, which has no order\nhelp: give a list, with a value for each row"
        )
    return _from_objects(list(values.values() if isinstance(values, Mapping) else values))


def from_polars(series: Any, dtype: Any) -> Column:
    kind = type(dtype).__name__
    if kind == "Object":
        return _from_objects(series.to_list())
    return Column.arrow(series.cast(float) if kind in NOT_IN_ARROW else series)


def _from_pandas(array: Any) -> Column:
    if hasattr(array, "codes"):
        levels = array.categories
        is_plain = levels.dtype.kind in "biufM"
        return Column.categories(
            Column.masked(array.codes.astype(np.int32), array.codes >= 0),
            column(levels.to_numpy()) if is_plain else Column.text([str(name) for name in levels]),
        )
    if isinstance(array, sys.modules["pandas"].arrays.ArrowExtensionArray):
        return Column.arrow(array.__arrow_array__())
    if hasattr(array, "to_timestamp"):
        starts = np.asarray(array.to_timestamp())
        days = starts.astype("M8[D]")
        return _from_times(days if np.array_equal(days, starts, equal_nan=True) else starts)
    if getattr(array, "tz", None) is not None:
        return _from_times(np.asarray(array.tz_convert(None)), _zone_name(array.tz))
    if hasattr(array, "_mask"):
        return Column.masked(array.to_numpy(array.dtype.numpy_dtype, na_value=0), ~array.isna())
    return _from_numpy(np.asarray(array))


def _native(values: NDArray[Any]) -> NDArray[Any]:
    if values.dtype.kind == "f" and values.itemsize > 8:
        return values.astype(np.float64)
    return values if values.dtype.isnative else values.astype(values.dtype.newbyteorder("="))


def _from_numpy(values: NDArray[Any]) -> Column:
    if values.ndim == 1 and values.dtype is DOUBLES:
        return Column.numbers(values)
    if values.ndim != 1:
        if values.shape[1:] != (1,):
            raise DataError(f"it has the shape {values.shape}, and a column has one dimension")
        values = values[:, 0]
    kind = values.dtype.kind
    if kind in "fiubc":
        return Column.numbers(_native(values))
    return _from_times(values) if kind in "Mm" else _from_objects(values.tolist())


def _from_times(values: NDArray[Any], zone: str | None = None) -> Column:
    """With a `zone`, the values are in UTC."""
    kind, unit = values.dtype.kind, np.datetime_data(values.dtype)[0]
    present = ~np.isnat(values)
    if kind == "M" and unit in ("Y", "M", "W", "D"):
        return Column.masked(values.astype("M8[D]").astype(np.int32), present, "Date32")
    unit = unit if unit in ("s", "ms", "ns") else "us"
    ticks = values.astype(f"{kind}8[{unit}]", copy=False).view(np.int64)
    name = "Timestamp" if kind == "M" else "Duration"
    details = unit.replace("u", "µ") + (f', "{zone}"' if zone else "")
    return Column.masked(ticks, present, f"{name}({details})")


def _zone_name(zone: datetime.tzinfo) -> str:
    """As Arrow has it: `Asia/Tokyo` or `+09:00`, or failing those `UTC`."""
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    offset = datetime.time(tzinfo=zone).strftime("%z")
    return name or (f"{offset[:3]}:{offset[3:]}" if len(offset) == 5 else "UTC")


# What Python's objects may be: the first row that matches counts.
_KINDS: list[tuple[type | tuple[type, ...], str]] = [
    ((str, bytes), "text"),
    ((bool, np.bool_), "truth values"),
    ((datetime.timedelta, np.timedelta64), "durations"),
    (Number, "numbers"),
    ((datetime.datetime, np.datetime64), "times"),
    (datetime.date, "dates"),
]
_NO_VALUE = {"NoneType", "NAType", "NaTType"}


def _kind(of: type) -> str:
    return next((kind for types, kind in _KINDS if issubclass(of, types)), of.__name__)


def _from_objects(values: list[Any]) -> Column:
    types = set(map(type, values))
    if str in types and types <= {str, type(None)}:
        return Column.text(values)
    if types <= {float, type(None)}:
        return Column.numbers(np.array(values, dtype=np.float64))
    gaps = {each for each in types if each.__name__ in _NO_VALUE}
    floats = {each for each in types if issubclass(each, Number | np.datetime64)}
    values = [None if type(v) in gaps or (type(v) in floats and v != v) else v for v in values]
    types = set(map(type, values)) - {type(None)}
    kinds = {_kind(each) for each in types} or {"numbers"}
    if len(kinds) > 1:
        raise _mixture(values)
    match kinds.pop():
        case "text":
            return Column.text([_decoded(v) if isinstance(v, bytes) else v for v in values])
        case "truth values":
            return _filled(values, np.bool_)
        case "numbers" if all(issubclass(each, Real) or _is_decimal(each) for each in types):
            is_whole = all(issubclass(each, Integral) for each in types)
            fits = is_whole and all(v is None or -(2**63) <= v < 2**63 for v in values)
            return _filled(values, np.int64 if fits else np.float64)
        case "durations":
            return _from_times(np.array(values, dtype="m8[us]"))
        case "times":
            return _from_datetimes(values)
        case "dates":
            return _from_times(np.array(values, dtype="M8[D]"))
    name = min(each.__name__ for each in types)
    raise DataError(f"it holds {name} objects\nhelp: convert it to numbers or text")


def _is_decimal(of: type) -> bool:
    return of.__name__ == "Decimal"


def _decoded(text: bytes) -> str:
    return text.decode(errors="backslashreplace")


def _from_datetimes(times: list[Any]) -> Column:
    zones: list[Any] = [getattr(time, "tzinfo", None) for time in times if time is not None]
    if all(zone is None for zone in zones):
        return _from_times(np.array(times, dtype="M8[us]"))
    if None in zones:
        raise DataError(
            "only some of its times have a time zone\nhelp: give them all a zone, or none"
        )
    in_utc = [
        time and time.astimezone(datetime.timezone.utc).replace(tzinfo=None) for time in times
    ]
    zone = _zone_name(zones[0]) if all(zone == zones[0] for zone in zones) else "UTC"
    return _from_times(np.array(in_utc, dtype="M8[us]"), zone)


def _filled(values: list[Any], dtype: type) -> Column:
    present = np.array([value is not None for value in values], dtype=np.bool_)
    return Column.masked(np.array([value or 0 for value in values], dtype=dtype), present)


def _mixture(values: list[Any]) -> DataError:
    """Points at the rarest kind of value, which is the likeliest to be a slip."""
    rows: dict[str, list[int]] = {}
    for row, value in enumerate(values):
        if value is not None:
            rows.setdefault(_kind(type(value)), []).append(row)
    row = min(rows.values(), key=len)[0]
    usual = max(rows, key=lambda kind: (len(rows[kind]), row not in rows[kind]))
    return DataError(
        f"row {row + 1} holds {values[row]!r} among {usual}\n"
        "help: if it marks a gap, replace it with None; otherwise convert the column to one type"
    )

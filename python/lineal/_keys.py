"""The library's tidy tables, whose keys came from the user's data and must join back to it."""

import datetime
import zoneinfo
from collections.abc import Container
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lineal._columns import known_as
from lineal._results import Table

TidyColumn = tuple[str, str, NDArray[Any], list[str] | None]
"""A name, a kind, and an array: of numbers, or of positions among any labels that follow.

The kind of times that have a zone is `time` and that zone, and their values are in UTC.
"""


def as_table(columns: list[TidyColumn]) -> Table:
    def values(kind: str, array: NDArray[Any], labels: list[str] | None) -> Any:
        own, zone = _values(kind, array, labels), _zone(kind)
        if zone and labels is None:
            own, array = np.unique(own, return_inverse=True)
        elif labels is None:
            return own
        return (_in_zone(own, zone) if zone else own)[array]

    return Table({name: values(kind, array, labels) for name, kind, array, labels in columns})


def as_pandas(columns: list[TidyColumn], data: Any) -> Any:
    """If `data` is pandas' too, the keys get the types that they have there."""
    import pandas

    def series(name: str, kind: str, array: NDArray[Any], labels: list[str] | None) -> Any:
        if known_as(data) == "pandas.DataFrame" and kind != "number" and name in data:
            own = _like_pandas(data[name], kind, array, labels)
        else:
            own = pandas.Series(_values(kind, array, labels))
            own = own.dt.tz_localize("UTC").dt.tz_convert(_zone(kind)) if _zone(kind) else own
        return own if labels is None else own.array.take(array.astype(np.intp))

    return pandas.DataFrame({column[0]: series(*column) for column in columns}, copy=False)


def _like_pandas(source: Any, kind: str, array: NDArray[Any], labels: list[str] | None) -> Any:
    import pandas

    wanted = source.dtype
    known = wanted.categories if hasattr(wanted, "categories") else source
    plain = known.dtype
    if plain.kind == "O" and labels is not None and (kind == "key" or known is not source):
        # Decimals and intervals have no array of their own, so they are found by their labels.
        label = Decimal if kind == "key" else str.strip
        objects = {label(str(each)): each for each in known.dropna().unique()}
        return pandas.Series([objects.get(label(each), each) for each in labels], dtype=wanted)
    if isinstance(plain, pandas.PeriodDtype):
        return pandas.Series(_values(kind, array, labels)).dt.to_period(plain.freq)
    kind = {"m": "duration", "M": "time"}.get(plain.kind, kind) if kind != "date" else kind
    own = pandas.Series(_values(kind, array, labels))
    if labels is None and isinstance(plain, np.dtype | pandas.DatetimeTZDtype):
        own = pandas.Series(_restored(own.to_numpy(), source.dropna().values))
    if getattr(plain, "tz", None) is not None:
        own = own.dt.tz_localize("UTC")
    elif kind == "date" and plain.kind == "O":
        own = own.dt.date
    return own.astype(plain).astype(wanted)


def as_polars(columns: list[TidyColumn], data: Any) -> Any:
    """If `data` is polars' too, the keys get the types that they have there."""
    import polars

    types = data.collect_schema() if known_as(data).startswith("polars") else {}

    def series(name: str, kind: str, array: NDArray[Any], labels: list[str] | None) -> Any:
        wanted = types.get(name) if kind != "number" else None
        values = _values("duration" if wanted == polars.Duration else kind, array, labels)
        if labels is None and wanted is not None and isinstance(data, polars.DataFrame):
            values = _restored(values, data[name].drop_nulls().to_numpy())
        elif labels is not None and wanted == polars.Decimal:
            values = np.array(labels, dtype=object)
        is_text = values.dtype == object
        own = polars.Series(name, values.tolist() if is_text else values, nan_to_null=True)
        own = own.dt.convert_time_zone(_zone(kind)) if _zone(kind) else own
        own = own if wanted is None else own.cast(wanted)
        return own if labels is None else own.gather(array)

    return polars.DataFrame([series(*column) for column in columns])


def _zone(kind: str) -> str:
    return kind.partition(" ")[2]


def _in_zone(times: NDArray[Any], name: str) -> NDArray[Any]:
    """As Python's own times, since numpy's have no zone."""
    is_offset = name.startswith(("+", "-"))
    zone = datetime.datetime.strptime(name, "%z").tzinfo if is_offset else zoneinfo.ZoneInfo(name)
    naive, utc = times.astype("M8[us]").tolist(), datetime.timezone.utc
    return np.array([time.replace(tzinfo=utc).astimezone(zone) for time in naive], dtype=object)


def _values(kind: str, array: NDArray[Any], labels: list[str] | None) -> NDArray[Any]:
    """One for each label, or if there are none, for each row."""
    kind = kind.partition(" ")[0]
    return _numbers(kind, array) if labels is None else _labels(kind, labels)


def _numbers(kind: str, values: NDArray[Any]) -> NDArray[Any]:
    match kind:
        case "date":
            return values.astype(np.int64).astype("M8[D]")
        case "time" | "duration":
            ticks = np.array(np.rint(values * 1e6), dtype=np.int64)
            return ticks.view("M8[us]" if kind == "time" else "m8[us]")
        case "single":
            return values.astype(np.float32)
        case "key" if (np.abs(values) < 2**63).all() and (values == np.rint(values)).all():
            return values.astype(np.int64)
    return values


def _restored(rounded: NDArray[Any], source: NDArray[Any]) -> NDArray[Any]:
    """Times pass through doubles, which round nanoseconds. These are the source's own again."""
    is_fine = source.dtype in ("M8[ns]", "m8[ns]")
    is_long = source.dtype == rounded.dtype == np.int64 and np.abs(rounded).max(initial=0) > 2**53
    if not len(source) or not (is_fine or is_long):
        return rounded
    own, near = np.unique(source).view(np.int64), rounded.astype(source.dtype).view(np.int64)
    nearest = own[np.searchsorted(own[:-1] + np.diff(own) // 2, near)]
    return np.where(np.abs(nearest - near) <= 1024, nearest, near).view(source.dtype)


def _labels(kind: str, labels: list[str]) -> NDArray[Any]:
    # Labels that their type cannot hold, such as 1990Q1, stay as they were written.
    with suppress(ValueError):
        match kind:
            case "key":
                values = np.array([int(x) if x.lstrip("-").isdigit() else float(x) for x in labels])
                # Codes such as 007 and 7 are two keys.
                if len(set(values.tolist())) == len(set(labels)):
                    return values
            case "single":
                return np.array(labels, dtype=np.float32)
            case "truth":
                return np.array([label == "true" for label in labels])
            case "time":
                is_fine = any(len(label.partition(".")[2]) > 6 for label in labels)
                return np.array(labels, dtype="M8[ns]" if is_fine else "M8[us]")
            case "duration":
                return np.array([int(Decimal(label) * 10**9) for label in labels], dtype="m8[ns]")
            case "date":
                return np.array(labels, dtype="M8[D]")
    return np.array(labels, dtype=object)


def labelled(name: str, texts: list[str]) -> TidyColumn:
    """A column of text."""
    codes = {text: at for at, text in enumerate(dict.fromkeys(texts))}
    return name, "text", np.array([codes[text] for text in texts], np.uint32), list(codes)


def unused(name: str, taken: Container[str]) -> str:
    """The name, or if that is taken, one like it."""
    return unused(name + "_", taken) if name in taken else name

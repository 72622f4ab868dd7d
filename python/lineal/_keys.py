"""The library's tidy tables, whose keys came from the user's data and must join back to it."""

from collections.abc import Container
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lineal._columns import known_as
from lineal._results import Table

TidyColumn = tuple[str, str, NDArray[Any], list[str] | None]
"""A name, a kind, and an array: of numbers, or of positions among any labels that follow."""


def as_table(columns: list[TidyColumn]) -> Table:
    return Table(
        {
            name: _numbers(kind, array) if labels is None else _labels(kind, labels)[array]
            for name, kind, array, labels in columns
        }
    )


def as_pandas(columns: list[TidyColumn], data: Any) -> Any:
    """If `data` is pandas' too, the keys get the types that they have there."""
    import pandas

    def series(name: str, kind: str, array: NDArray[Any], labels: list[str] | None) -> Any:
        own = pandas.Series(_numbers(kind, array) if labels is None else _labels(kind, labels))
        if known_as(data) == "pandas.DataFrame" and kind != "number" and name in data:
            wanted = data[name].dtype
            plain = wanted.categories.dtype if hasattr(wanted, "categories") else wanted
            if getattr(plain, "tz", None) is not None:
                own = own.dt.tz_localize("UTC")
            elif kind == "date" and plain.kind == "O":
                own = own.dt.date
            own = own.astype(plain).astype(wanted)
        return own if labels is None else own.array.take(array.astype(np.intp))

    return pandas.DataFrame({column[0]: series(*column) for column in columns}, copy=False)


def as_polars(columns: list[TidyColumn], data: Any) -> Any:
    """If `data` is polars' too, the keys get the types that they have there."""
    import polars

    types = data.collect_schema() if known_as(data).startswith("polars") else {}

    def series(name: str, kind: str, array: NDArray[Any], labels: list[str] | None) -> Any:
        values = _numbers(kind, array) if labels is None else _labels(kind, labels)
        is_text = values.dtype == object
        own = polars.Series(name, values.tolist() if is_text else values, nan_to_null=True)
        own = own.cast(types[name]) if kind != "number" and name in types else own
        return own if labels is None else own.gather(array)

    return polars.DataFrame([series(*column) for column in columns])


def _numbers(kind: str, values: NDArray[Any]) -> NDArray[Any]:
    match kind:
        case "date":
            return values.astype(np.int64).astype("M8[D]")
        case "time":
            return np.array(np.rint(values * 1e6), dtype=np.int64).view("M8[us]")
        case "key" if (np.abs(values) < 2**63).all() and (values == np.rint(values)).all():
            return values.astype(np.int64)
    return values


def _labels(kind: str, labels: list[str]) -> NDArray[Any]:
    # Labels that their type cannot hold, such as 1990Q1, stay as they were written.
    with suppress(ValueError):
        match kind:
            case "key":
                values = np.array([int(x) if x.lstrip("-").isdigit() else float(x) for x in labels])
                # Codes such as 007 and 7 are two keys.
                if len(set(values.tolist())) == len(set(labels)):
                    return values
            case "truth":
                return np.array([label == "true" for label in labels])
            case "time":
                return np.array(labels, dtype="M8[us]")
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

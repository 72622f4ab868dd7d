"""Queries: streams of their columns, and new columns for them. Two runs of a query may order its
rows differently, so values that came apart from it could not be paired with them."""

import sys
from collections.abc import Callable
from typing import Any

from lineal._columns import NOT_IN_ARROW
from lineal._results import Table

Values = Callable[[Any], Table]
"""From rows in memory to the new columns."""


def stream_lazy_frame(frame: Any, positions: list[int]) -> Any:
    polars, types = sys.modules["polars"], frame.collect_schema().dtypes()

    def numbers(objects: Any) -> Any:
        return polars.Series(objects.to_list(), dtype=polars.Float64)

    def selected(at: int) -> Any:
        kind, own = type(types[at]).__name__, polars.nth(at)
        if kind == "Object":
            return own.map_batches(numbers, polars.Float64)
        return own.cast(float) if kind in NOT_IN_ARROW else own

    chosen = frame.select(*map(selected, positions))
    # Older releases of polars can only give the whole result.
    batches = chosen.collect_batches(lazy=True) if hasattr(chosen, "collect_batches") else None
    return batches if hasattr(batches, "__arrow_c_stream__") else chosen.collect()


def stream_relation(relation: Any, positions: list[int]) -> Any:
    return relation.project(", ".join(f"#{at + 1}" for at in positions))


def extend_lazy_frame(frame: Any, names: list[str], values: Values) -> Any:
    polars = sys.modules["polars"]

    def extended(rows: Any) -> Any:
        return rows.hstack(Table(zip(names, values(rows).values(), strict=True)).to_polars())

    # A later filter or slice must wait, as a lag reads other rows.
    return frame.map_batches(
        extended,
        schema={**frame.collect_schema(), **dict.fromkeys(names, polars.Float64)},
        predicate_pushdown=False,
        projection_pushdown=False,
        slice_pushdown=False,
        streamable=False,
    )


def project_relation(relation: Any, name: str, sql: str) -> Any:
    """With one more column, which DuckDB computes itself."""
    return relation.project(f'*, {sql} AS "{name}"')


def extend_relation(relation: Any, names: list[str], values: Values) -> Any:
    """Runs the query once, and gives a relation over the result, on the default connection."""
    import pyarrow

    table = pyarrow.table(relation)
    for name, column in zip(names, values(table).to_arrow().columns, strict=True):
        table = table.append_column(name, column)
    return sys.modules["duckdb"].from_arrow(table)

"""Runs the library's passes on Spark. Only their small states ever reach the driver."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from inspect import signature
from itertools import chain
from typing import Any

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import functions
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import ArrayType, DoubleType, MapType, StringType, StructField, StructType

from lineal import _lineal
from lineal._data import Compute, Rows

FAN_IN = 64
"""The most states that one machine merges."""

_STATES = "start long, end long, state binary"

# Spark's timestamps are instants. Its older releases call their zone UTC without being told.
_ZONE = {"timezone": "UTC"} if "timezone" in signature(to_arrow_type).parameters else {}

State = tuple[int, int, bytes]
"""The first partition that it covers, the one after its last, and the library's bytes."""


class Spark:
    """A Spark frame, as the library's `Cluster`."""

    def __init__(self, frame: Any) -> None:
        self.frame = frame
        types = [_arrow_type(field.dataType) for field in frame.schema]
        zone = frame.sparkSession.conf.get("spark.sql.session.timeZone")
        # A model refuses an empty struct too, but only if it uses the column.
        self.types = [pa.struct([]) if each is None else _in_zone(each, zone) for each in types]

    def data(self) -> _lineal.Data:
        return _lineal.Data.cluster(_empty(self.frame.columns, self.types), self._run)

    def nothing(self) -> _lineal.Data:
        """The same columns on this machine, with no rows."""
        return Rows(_empty(self.frame.columns, self.types), {}).native

    @cached_property
    def _numbered(self) -> Any:
        """The frame under safe names: Spark trips on dots, backticks and repeats."""
        return self.frame.toDF(*(f"c{position}" for position in range(len(self.types))))

    @cached_property
    def _partitions(self) -> int:
        # Spark Connect does not tell, so it gets one round of merging.
        is_connect = type(self.frame).__module__.startswith("pyspark.sql.connect")
        return FAN_IN**2 if is_connect else int(self.frame.rdd.getNumPartitions())

    def _run(self, job: bytes, positions: list[int], names: list[str]) -> bytes:
        empty = _empty(names, [self.types[position] for position in positions])
        frame = self._numbered.select(*(f"c{position}" for position in positions))
        states = frame.mapInArrow(partial(_fold, job, empty), _STATES)
        blank = _lineal.fold(job, 0, empty, iter(()))
        width = 1
        while self._partitions > width * FAN_IN:
            width *= FAN_IN
            groups = states.groupBy(functions.floor(states["start"] / width))
            states = groups.applyInArrow(_group_merger(job, blank), _STATES)
        return _merge(job, blank, [(0, 0, b""), *map(tuple, states.collect())])[2]

    def map(self, added: list[str], compute: Compute) -> Any:
        """The frame with more columns, which `compute` gives for each batch of its rows."""
        own, schema = self.frame.columns, self._numbered.schema
        foreign = [field for field in schema if _arrow_type(field.dataType) is None]
        frame = _cast(self._numbered, foreign, StringType())
        fields = [StructField(f"c{len(own) + at}", DoubleType()) for at in range(len(added))]
        frame = frame.mapInArrow(
            partial(_append, own, compute), StructType([*frame.schema, *fields])
        )
        return _cast(frame, foreign, None).toDF(*own, *self.data().names_after(added))


def _arrow_type(spark_type: Any) -> Any:
    """`None` if Spark cannot hand this type to Python, as with intervals of months."""
    try:
        return to_arrow_type(spark_type, **_ZONE)
    except TypeError:
        return None


def _in_zone(arrow_type: Any, zone: str) -> Any:
    """The workers' batches come in the session's zone."""
    return pa.timestamp(arrow_type.unit, zone) if getattr(arrow_type, "tz", None) else arrow_type


def _cast(frame: Any, fields: list[Any], stand_in: Any) -> Any:
    """Casts what Arrow lacks in these fields to `stand_in`, or with `None` back to its own type."""

    def changed(of: Any) -> Any:
        if isinstance(of, ArrayType):
            return ArrayType(changed(of.elementType))
        if isinstance(of, MapType):
            return MapType(changed(of.keyType), changed(of.valueType))
        if isinstance(of, StructType):
            return StructType([StructField(each.name, changed(each.dataType)) for each in of])
        return stand_in if stand_in is not None and _arrow_type(of) is None else of

    return frame.withColumns({f.name: frame[f.name].cast(changed(f.dataType)) for f in fields})


def _empty(names: list[str], types: list[Any]) -> Any:
    return pa.schema(zip(names, types, strict=True)).empty_table()


def _as_table(state: State) -> Any:
    start, end, data = state
    return pa.table({"start": [start], "end": [end], "state": [data]})


def _fold(job: bytes, empty: Any, batches: Iterator[Any]) -> Iterator[Any]:
    number = TaskContext.get().partitionId()
    state = _lineal.fold(job, number, empty, iter(batches))
    # A fault in the data ends the fold early, and Spark expects its batches to be taken.
    for _ in batches:
        pass
    yield from _as_table((number, number + 1, state)).to_batches()


def _merge(job: bytes, blank: bytes, states: Iterable[State]) -> State:
    """Merges in order. Spark skips empty partitions, and each of those counts as `blank`."""
    ordered = sorted(states)
    start = reached = ordered[0][0]
    pieces: list[bytes] = []
    for first, end, state in ordered:
        pieces += chain([blank] * (first - reached), [bytes(state)] if end > first else [])
        reached = end
    return start, reached, _lineal.merge(job, pieces)


def _group_merger(job: bytes, blank: bytes) -> Callable[[Any], Any]:
    def merge(group: Any) -> Any:
        return _as_table(_merge(job, blank, zip(*group.to_pydict().values(), strict=True)))

    return merge


def _append(names: list[str], compute: Compute, batches: Iterator[Any]) -> Iterator[Any]:
    for batch in batches:
        arrays, _ = compute(Rows(batch.rename_columns(names), {}).native, None)
        for _, values in arrays:
            batch = batch.append_column(f"c{batch.num_columns}", pa.array(values, from_pandas=True))
        yield batch

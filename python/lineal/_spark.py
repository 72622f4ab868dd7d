"""Runs the library's passes on Spark. Only their small states ever reach the driver."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from inspect import signature
from itertools import chain
from typing import Any

import pyarrow as pa
from pyspark import TaskContext
from pyspark.errors import AnalysisException, UnsupportedOperationException
from pyspark.sql import functions
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import ArrayType, DoubleType, MapType, StringType, StructField, StructType

from lineal import _lineal
from lineal._data import Compute, Rows, Sql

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
        self._kept: tuple[set[int], Any] | None = None
        """The positions of some columns, and a cached frame of their batches."""
        types = [_arrow_type(field.dataType) for field in frame.schema]
        zone = frame.sparkSession.conf.get("spark.sql.session.timeZone")
        # A model refuses an empty struct too, but only if it uses the column.
        self.types = [pa.struct([]) if each is None else _in_zone(each, zone) for each in types]

    def data(self) -> _lineal.Data:
        return _lineal.Data.cluster(_empty(self.frame.columns, self.types), self)

    def nothing(self) -> _lineal.Data:
        """The same columns on this machine, with no rows."""
        return Rows(_empty(self.frame.columns, self.types), {}).native

    @cached_property
    def _numbered(self) -> Any:
        """The frame under safe names: Spark trips on dots, backticks and repeats."""
        return self.frame.toDF(*_numbers(range(len(self.types))))

    def run(self, job: bytes, positions: list[int], names: list[str], keep: bool) -> bytes:
        """Folds these columns of every partition. With `keep`, later jobs will want them too."""
        if keep and not (self._kept and self._kept[0].issuperset(positions)):
            self._keep(positions)
        empty = _empty(names, [self.types[position] for position in positions])
        if self._kept and self._kept[0].issuperset(positions):
            states = self._kept[1].mapInArrow(partial(_unpack, job, empty, positions), _STATES)
        else:
            states = self._select(positions).mapInArrow(partial(_fold, job, empty), _STATES)
        blank = _lineal.fold(job, 0, empty, iter(()))
        (partitions, states), width = _counted(states), 1
        while partitions > width * FAN_IN:
            width *= FAN_IN
            groups = states.groupBy(functions.floor(states["start"] / width))
            states = groups.applyInArrow(_group_merger(job, blank), _STATES)
        return _merge(job, blank, [(0, 0, b""), *map(tuple, states.collect())])[2]

    def _select(self, positions: Iterable[int]) -> Any:
        return self._numbered.select(*_numbers(positions))

    def _keep(self, positions: list[int]) -> None:
        """Has the workers keep Arrow's batches as bytes: making them is most of a job's time."""
        wanted = {*positions, *(self._kept[0] if self._kept else ())}
        self.release()
        if wanted:
            packed = self._select(sorted(wanted)).mapInArrow(_pack, "batch binary")
            self._kept = wanted, packed.persist()

    def release(self) -> None:
        """Frees what the workers have kept."""
        if self._kept:
            self._kept[1].unpersist()
        self._kept = None

    def map(self, added: list[str], compute: Compute, sql: Sql | None) -> Any:
        """The frame with more columns: by SQL, or as `compute` gives them for each batch."""
        names = self.data().names_after(added)
        if sql and (expression := sql("spark")):
            # Spark may find a name ambiguous, or have no cast for a type.
            with suppress(AnalysisException):
                predicted = self.frame.select("*", functions.expr(expression).alias(*names))
                # Spark Connect looks at a plan only when it is asked about it.
                if predicted.columns:
                    return predicted
        own, schema = self.frame.columns, self._numbered.schema
        foreign = [field for field in schema if _arrow_type(field.dataType) is None]
        frame = _cast(self._numbered, foreign, StringType())
        fields = [StructField(f"c{len(own) + at}", DoubleType()) for at in range(len(added))]
        frame = frame.mapInArrow(
            partial(_append, own, compute), StructType([*frame.schema, *fields])
        )
        return _cast(frame, foreign, None).toDF(*own, *names)


def _numbers(positions: Iterable[int]) -> list[str]:
    return [f"c{position}" for position in positions]


def _counted(states: Any) -> tuple[int, Any]:
    """How many partitions the states have, and a frame of them to go on with."""
    # Spark Connect does not tell, so it gets one round of merging.
    if type(states).__module__.startswith("pyspark.sql.connect"):
        return FAN_IN**2, states
    # Asking runs all that comes before a shuffle. Only this frame and this RDD reuse that work.
    count = states.rdd.getNumPartitions()
    is_many = count > FAN_IN
    return count, states.sparkSession.createDataFrame(states.rdd, _STATES) if is_many else states


def _arrow_type(spark_type: Any) -> Any:
    """`None` if Spark cannot hand this type to Python, as with intervals of months."""
    try:
        return to_arrow_type(spark_type, error_on_duplicated_field_names_in_struct=True, **_ZONE)
    except (TypeError, UnsupportedOperationException):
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
            # A cast goes by position, and Arrow takes no repeated names.
            names = of.names if stand_in is None else _numbers(range(len(of)))
            types = [changed(each.dataType) for each in of]
            return StructType(list(map(StructField, names, types)))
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


def _pack(batches: Iterator[Any]) -> Iterator[Any]:
    for batch in batches:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, batch.schema) as writer:
            writer.write_batch(batch)
        yield pa.record_batch({"batch": [sink.getvalue().to_pybytes()]})


def _unpack(job: bytes, empty: Any, positions: list[int], packed: Iterator[Any]) -> Iterator[Any]:
    streams = (pa.ipc.open_stream(cell.as_buffer()) for cells in packed for cell in cells[0])
    names = _numbers(positions)
    return _fold(job, empty, (batch.select(names) for stream in streams for batch in stream))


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

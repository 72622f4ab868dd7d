"""What `predict -o` writes, as pyarrow, pandas, polars and DuckDB read it back."""

import json
import uuid
from datetime import date, datetime, time
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as pq
import pytest
from conftest import ROOT, command

FIXTURES = ROOT / "crates" / "lineal-io" / "tests" / "data"
X = [1.0, 2.0, 4.0]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    (folder / "line.csv").write_text("x,y\n1,2\n2,4.5\n3,6\n")
    command("fit", folder / "line.csv", "y ~ x", "--save", folder / "model.json")
    return folder / "model.json"


@pytest.fixture
def predict(model, tmp_path_factory):
    def run(data, name="out.parquet"):
        path = tmp_path_factory.mktemp("output") / name
        command("predict", model, data, "-o", path)
        return path

    return run


def described(path):
    """Each column's type and values in DuckDB."""
    table = duckdb.read_parquet(str(path))
    values = table.select("columns(*)::varchar").fetchall()
    return {
        name: (str(table.types[at]), [row[at] for row in values])
        for at, name in enumerate(table.columns)
        if name != "prediction"
    }


def assert_kept(data, output):
    assert described(output) == described(data)
    expected = pq.read_table(data)
    found = pq.read_table(output, columns=expected.column_names)
    assert [field.type for field in found.schema] == [field.type for field in expected.schema]


def test_times_keep_their_types(predict, tmp_path):
    moments = [datetime(2024, 3, 1, 12), None, datetime(1960, 1, 1)]
    table = pa.table(
        {
            "x": X,
            "second": pa.array(moments, pa.timestamp("s")),
            "zoned": pa.array(moments, pa.timestamp("s", "Asia/Tokyo")),
            "nano": pa.array([1, None, 21], pa.timestamp("ns")),
            "day": pa.array([date(2024, 3, 1), None, date(1960, 1, 1)], pa.date64()),
            "clock": pa.array([time(8, 30), None, time(23, 59, 59)], pa.time32("s")),
            "wait": pa.array([1, None, -5], pa.duration("s")),
            "log": pa.array([[moment] for moment in moments], pa.list_(pa.timestamp("s"))),
            "id": pa.array([uuid.UUID(int=7).bytes, None, b"\xff" * 16], pa.uuid()),
        }
    )
    pq.write_table(table, tmp_path / "data.parquet")
    feather.write_feather(table, tmp_path / "data.arrow")
    for name in ["data.parquet", "data.arrow"]:
        output = predict(tmp_path / name)
        assert_kept(tmp_path / "data.parquet", output)
        assert (
            pq.read_table(output)
            .select(table.column_names)
            .to_pandas()
            .equals(pq.read_table(tmp_path / "data.parquet").to_pandas())
        )
        schema = pl.read_parquet_schema(output)
        assert all(schema[name].is_temporal() for name in ["second", "zoned", "day", "clock"])


def test_duckdbs_logical_types_stay(predict, tmp_path):
    data = tmp_path / "data.parquet"
    duckdb.sql(f"""copy (select x::double as x, uuid() as id, [uuid()] as ids, '[1]'::json as doc,
        interval '1 month 2 days 3 seconds' as term, [interval '1 year'] as terms,
        date 'infinity' as until, timetz '08:30:00+00' as clock, 1.5::decimal(20, 3) as cost,
        {{'a': 1, 'b': 'c'}} as pair, map {{'k': 1}} as lookup
        from range(3) as t(x)) to '{data}'""")
    assert_kept(data, predict(data))
    text = pd.read_csv(predict(data, "out.csv"), dtype=str)
    assert list(text["id"]) == described(data)["id"][1]
    assert list(text.loc[0, ["term", "until"]]) == ["P1M2DT3S", "infinity"]


def test_sparks_timestamps_become_microseconds(predict):
    output = predict(FIXTURES / "int96.parquet")
    assert pq.read_schema(output).field("until").type == pa.timestamp("us")
    assert described(output) == described(FIXTURES / "int96.parquet")


@pytest.mark.parametrize(("ticks", "unit"), [(1000, "us"), (20, "ns")])
def test_int96_keeps_nanoseconds_only_if_it_has_some(predict, tmp_path, ticks, unit):
    times = pa.array([0, None, ticks], pa.timestamp("ns"))
    table = pa.table({"x": X, "at": times})
    pq.write_table(table, tmp_path / "data.parquet", use_deprecated_int96_timestamps=True)
    assert pq.read_table(predict(tmp_path))["at"].chunk(0) == times.cast(pa.timestamp(unit))


def test_sparks_schema_gains_the_new_column(predict, tmp_path):
    key = b"org.apache.spark.sql.parquet.row.metadata"
    fields = [{"name": "x", "type": "double", "nullable": True, "metadata": {"unit": "m"}}]
    table = pa.table({"x": X}, metadata={key: json.dumps({"type": "struct", "fields": fields})})
    pq.write_table(table, tmp_path / "data.parquet")
    found = json.loads(pq.read_metadata(predict(tmp_path)).metadata[key])["fields"]
    assert (found[0], found[1]["name"]) == (fields[0], "prediction")


@pytest.mark.parametrize("rows", [3, 100_000])
@pytest.mark.parametrize("extension", ["parquet", "feather"])
def test_a_pandas_frame_comes_back_as_it_was(predict, tmp_path, rows, extension):
    pick = np.random.default_rng(1).integers(-1, 3, rows)
    many = [f"level {level}" for level in range(700, 0, -1)]
    frame = pd.DataFrame(
        {
            "x": np.arange(rows) / 7,
            "grade": pd.Categorical.from_codes(pick, ["low", " mid", "high", "top"], ordered=True),
            "many": pd.Categorical.from_codes(np.arange(rows)[::-1] % 699, many),
            "never": pd.Categorical([None] * rows, ["b", "a"]),
            "count": pd.array(np.where(pick < 0, None, pick), dtype="Int16"),
        },
        index=pd.Index(np.arange(rows)[::-1] ** 2, name="id"),
    )
    getattr(frame, f"to_{extension}")(tmp_path / "data")
    output = predict(tmp_path / "data")
    pd.testing.assert_frame_equal(pd.read_parquet(output).drop(columns="prediction"), frame)
    for name in ["grade", "many", "never"]:
        expected = pa.array(frame[name]).to_pylist()
        assert described(output)[name][1] == pl.read_parquet(output)[name].to_list() == expected


def test_categories_that_are_not_text_keep_their_values(predict, tmp_path):
    frame = pd.DataFrame({"x": X, "rooms": [3, 10, 2], "flag": [True, False, True]})
    frame.astype({"rooms": "category", "flag": "category"}).to_parquet(tmp_path / "data.parquet")
    assert_kept(tmp_path / "data.parquet", predict(tmp_path))


def test_a_polars_frame_comes_back_as_it_was(predict, tmp_path):
    frame = pl.DataFrame(
        {
            "x": X,
            "grade": pl.Series(["high", None, "low"], dtype=pl.Enum(["low", "mid", "high"])),
            "town": pl.Series(["b", "a", None], dtype=pl.Categorical),
            "tags": [["a"], None, []],
            "big": pl.Series([2**100 + 1, None, -5], dtype=pl.Int128),
        }
    )
    frame.write_parquet(tmp_path / "data.parquet")
    frame.write_ipc(tmp_path / "data.arrow")
    expected = frame.with_columns(pl.col("big").cast(pl.Decimal(38, 0)))
    for name in ["data.parquet", "data.arrow"]:
        found = pl.read_parquet(predict(tmp_path / name)).drop("prediction")
        assert found.schema == expected.schema
        assert found.equals(expected)


def test_the_categories_of_several_files_are_joined(predict, tmp_path):
    parts = sorted((FIXTURES / "categories-by-file").iterdir())
    frames = [pd.read_parquet(part) for part in parts]
    found = pd.read_parquet(predict(parts[0].parent))
    for name in frames[0].select_dtypes("category"):
        joined = pd.api.types.union_categoricals([frame[name] for frame in frames])
        pd.testing.assert_series_equal(found[name], pd.Series(joined, name=name))

    for name, levels in [("a", ["low", "high"]), ("b", ["none", "low", "mid", "high", "top"])]:
        grade = pd.Categorical(["high", "low", "high"], levels, ordered=True)
        pd.DataFrame({"x": X, "grade": grade}).to_parquet(tmp_path / f"{name}.parquet")
    assert pd.read_parquet(predict(tmp_path))["grade"].dtype == grade.dtype


def test_files_that_differ_do_not_go_through_text(predict, tmp_path):
    first = {
        "x": X,
        "zip": ["1", "2", "3"],
        "count": pd.array([1, None, 3], dtype="Int8"),
        "size": np.array([0.1, 2, 3], dtype="float32"),
        "cost": [Decimal("100.5")] * 3,
        "at": pd.to_datetime(["2024-03-01"] * 3).as_unit("ms"),
        "note": [np.nan] * 3,
        "tags": [[1], [], [2, 3]],
    }
    second = {
        "note": ["a", "", "c"],
        "at": pd.to_datetime(["2024-03-01 12:00:00.000000020"] * 3),
        "cost": [Decimal("0.125")] * 3,
        "size": [0.1, 2, 3],
        "count": [1000, 2, 3],
        "zip": ["4", "5", "6"],
        "x": [1, 2, 3],
    }
    for name, columns in [("a", first), ("b", second)]:
        pd.DataFrame(columns).to_parquet(tmp_path / f"{name}.parquet")
    tables = [pq.read_table(tmp_path / f"{name}.parquet") for name in "ab"]
    tables[0] = tables[0].set_column(6, "note", pa.nulls(3))
    expected = pa.concat_tables(tables, promote_options="permissive")
    output = predict(tmp_path)
    assert pq.read_table(output).drop_columns("prediction").equals(expected)
    assert pd.read_parquet(output)["count"][3] == 1000


def test_a_value_that_would_be_rounded_is_refused(predict, tmp_path):
    for name, ids in [("a", [2**53 + 1] * 3), ("b", [0.5] * 3)]:
        pq.write_table(pa.table({"x": X, "id": ids}), tmp_path / f"{name}.parquet")
    with pytest.raises(AssertionError, match="write the output as CSV"):
        predict(tmp_path)
    assert str(2**53 + 1) in predict(tmp_path, "out.csv").read_text()


def test_a_label_that_looks_like_a_gap_is_quoted(predict, tmp_path):
    pq.write_table(pa.table({"x": X, "land": ["NA", None, "ZA"]}), tmp_path / "data.parquet")
    lines = predict(tmp_path, "out.csv").read_text().splitlines()
    assert [line.split(",")[1] for line in lines] == ["land", '"NA"', "", "ZA"]


@pytest.mark.parametrize("write", [pq.write_table, feather.write_feather])
def test_wide_rows_keep_their_order_and_their_numbers(predict, tmp_path, write):
    x = np.arange(40_000.0)
    table = pa.table({"x": x, "y": x % 7, "text": [f"{row:0>400}" for row in range(len(x))]})
    write(table, tmp_path / "data")
    assert pq.read_table(predict(tmp_path / "data")).drop_columns("prediction").equals(table)
    command("check", tmp_path / "data", "y ~ x", "--rows", tmp_path / "rows.parquet")
    residuals = x % 7 - np.polyval(np.polyfit(x, x % 7, 1), x)
    assert np.allclose(pq.read_table(tmp_path / "rows.parquet")["residual"], residuals)

    write(table.set_column(0, "x", pa.array(np.where(x == 39_000, "oops", "1"))), tmp_path / "data")
    with pytest.raises(AssertionError, match="row 39001"):
        predict(tmp_path / "data")


def test_json_lines_keep_their_values(predict, tmp_path):
    rows = [{"x": 1, "id": 2**62 + 1, "tags": {"a": ['"', None]}}, {"x": 2.5, "zip": "007"}]
    (tmp_path / "data").write_text("".join(json.dumps(row) + "\n" for row in rows))
    found = pq.read_table(predict(tmp_path / "data")).to_pydict()
    assert (found["id"], found["zip"]) == ([2**62 + 1, None], [None, "007"])
    assert json.loads(found["tags"][0]) == rows[0]["tags"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("order", ["little", "big"])
@pytest.mark.parametrize("version", [114, 117, 118, 119])
def test_stata_is_read_as_pandas_reads_it(predict, tmp_path, version, order):
    moments = pd.to_datetime(["1959-12-31 23:59:59", None, "2024-08-15 00:00:01"])
    dates = {unit: unit for unit in ["tc", "td", "tw", "tm", "tq", "th"]}
    frame = pd.DataFrame(
        {
            "x": X,
            "single": np.array([0.1, np.nan, -3], dtype="float32"),
            "byte": pd.array([-127, None, 100], dtype="Int8"),
            "long": pd.array([-(2**31) + 1, None, 2_147_483_620], dtype="Int32"),
            "grade": pd.Categorical(["élevé", None, "bas"], ["bas", "élevé"]),
            "town": ["Köln", "", "Ayr"],
            "essay": ["long" * (1000 if version > 114 else 10), "", "short"],
        }
        | dict.fromkeys(dates, moments)
    )
    data = tmp_path / "data.dta"
    frame.to_stata(data, version=version, byteorder=order, convert_dates=dates, write_index=False)
    found = pd.read_parquet(predict(data)).drop(columns="prediction")
    found[list(dates)] = found[list(dates)].apply(pd.to_datetime)
    pd.testing.assert_frame_equal(found, pd.read_stata(data), check_dtype=False, check_exact=True)

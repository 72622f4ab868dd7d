"""What a table says of its columns, beyond their values, survives the way in."""

import datetime
import pickle
from zoneinfo import ZoneInfo

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute
import pyarrow.dataset
import pytest
from conftest import predictions

import lineal

X, Y = [1.0, 2.0, 4.0, 7.0, 8.0, 11.0], [2.0, 5.0, 7.0, 16.0, 15.0, 24.0]
HOURS = pd.date_range("2024-01-01", periods=6, freq="h", tz="Asia/Tokyo")

ARROW = {
    "table": lambda table: table,
    "batch": lambda table: table.to_batches()[0],
    "stream": lambda table: table.to_reader(),
    "dataset": pyarrow.dataset.dataset,
}
FRAMES = {
    "pandas": lambda frame: frame,
    "objects": lambda frame: frame.astype({"t": object}),
    "arrow types": lambda frame: pa.table(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "pyarrow": pa.table,
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "duckdb": lambda frame: duckdb.from_arrow(pa.table(frame)),
    "series": lambda frame: dict(frame.items()),
    "lists": lambda frame: {"t": list(frame.t.dt.to_pydatetime()), "y": Y},
    "records": lambda frame: frame.to_dict("records"),
}


@pytest.mark.parametrize("kind", ARROW)
@pytest.mark.parametrize("index", [["id"], ["id", "name"]])
def test_the_index_of_pandas_is_no_predictor(kind, index):
    frame = pd.DataFrame({"id": [9, 3, 5, 1, 8, 2], "name": list("aabbcc"), "x": X, "y": Y})
    table = pa.table(frame[[*index, "x", "y"]].set_index(index))
    slope, intercept = np.polyfit(X, Y, 1)
    for formula in ["y ~ .", None]:
        found = lineal.fit(formula, ARROW[kind](table)).coef
        assert found == pytest.approx({"(Intercept)": intercept, "x": slope})
    assert "id" in lineal.fit("y ~ id", ARROW[kind](table)).coef


@pytest.mark.parametrize("dtype", ["M8[ns]", "M8[s]", "m8[ns]", "m8[ms]"])
def test_masked_times_keep_their_unit(dtype):
    plain = np.array(X).astype(int).astype(f"{dtype[0]}8[h]").astype(dtype)
    masked = np.ma.array(plain, mask=[0, 0, 1, 0, 0, 0])
    fit = lineal.fit("y ~ t", {"t": masked, "y": Y})
    slope = np.polyfit(np.delete(X, 2) * 3600, np.delete(Y, 2), 1)[0]
    assert (fit.n, fit.coef["t"]) == (5, pytest.approx(slope))


@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize("encode", [pa.array, pyarrow.compute.run_end_encode])
def test_a_null_row_of_structs_is_missing(start, encode):
    mask = pa.array([False, False, True, False, False, False])
    columns = [pa.array(X), pa.array(Y), pa.nulls(6), encode(pa.array(X))]
    rows = pa.StructArray.from_arrays(columns, ["x", "y", "none", "more"], mask=mask)[start:]
    fit = lineal.fit("y ~ x", pa.chunked_array([rows[:3], rows[3:]]))
    slope = np.polyfit(np.delete(X, 2)[start:], np.delete(Y, 2)[start:], 1)[0]
    assert (fit.n, fit.n_dropped, fit.coef["x"]) == (5 - start, 1, pytest.approx(slope))


@pytest.mark.parametrize("kind", FRAMES)
def test_an_instant_is_the_same_in_every_zone(kind):
    zoned = pd.DataFrame({"t": HOURS, "y": Y})
    fit = lineal.fit("y ~ t", FRAMES[kind](zoned))
    expected = np.polyval(np.polyfit(range(6), Y, 1), range(6))
    for zone in ["UTC", "America/Lima", datetime.timezone(datetime.timedelta(hours=-3))]:
        moved = zoned.assign(t=zoned.t.dt.tz_convert(zone))
        np.testing.assert_allclose(
            predictions(fit.predict(FRAMES[kind](moved))), expected, rtol=1e-8
        )


@pytest.mark.parametrize("kind", FRAMES)
def test_a_zone_must_be_in_both_frames_or_in_neither(kind):
    zoned = pd.DataFrame({"t": HOURS, "y": Y})
    bare = zoned.assign(t=zoned.t.dt.tz_localize(None))
    for fitted, new in [(zoned, bare), (bare, zoned)]:
        fit = lineal.fit("y ~ t", FRAMES[kind](fitted))
        for model in [fit, pickle.loads(pickle.dumps(fit))]:
            with pytest.raises(lineal.DataError, match="zone"):
                model.predict(FRAMES[kind](new))


def test_one_column_may_mix_zones_but_not_with_none():
    zones = [ZoneInfo("Asia/Tokyo"), datetime.timezone.utc] * 3
    times = [hour.to_pydatetime().astimezone(zone) for hour, zone in zip(HOURS, zones, strict=True)]
    slope = np.polyfit(range(6), Y, 1)[0] / 3600
    assert lineal.fit("y ~ t", {"t": times, "y": Y}).coef["t"] == pytest.approx(slope)
    with pytest.raises(lineal.DataError, match="only some of its times have a time zone"):
        lineal.fit("y ~ t", {"t": [*times[1:], datetime.datetime(2024, 1, 1)], "y": Y})


def test_bare_numbers_may_stand_for_per_cent(tmp_path):
    path = tmp_path / "rates.csv"
    path.write_text("rate,y\n1%,2\n2%,4\n4%,8\n")
    fit = lineal.fit("y ~ rate", path)
    assert fit.predict({"rate": [3.0]}, percent="points") == pytest.approx([6])
    assert fit.predict({"rate": [0.03]}, percent="fraction") == pytest.approx([6])

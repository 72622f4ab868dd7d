"""Windows, forecasts and seasons, with keys that join back to the data."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import lineal

DAYS = pd.date_range("2024-03-25 09:00", periods=20, tz="Europe/Oslo")
ASSETS = {
    "text": ["b:1", "a"],
    "int32": np.array([7, 3], dtype=np.int32),
    "large": np.array([2**60 + 1, 2**60 + 2]),
    "truth": [True, False],
    "category": pd.Categorical([20, 10]),
    "date": pd.to_datetime(["2020-01-02", "2020-01-01"]),
}
TIMES = {
    "zoned": DAYS,
    "naive": DAYS.tz_localize(None).as_unit("ns"),
    "date": DAYS.date,
    "int16": np.arange(20, dtype=np.int16),
    "fraction": np.arange(20) / 4,
}


def panel(assets="text", times="zoned"):
    keys = pd.DataFrame({"asset": ASSETS[assets]}), pd.DataFrame({"day": TIMES[times]})
    random = np.random.default_rng(1)
    frame = pd.merge(*keys, how="cross").assign(x=random.normal(size=40), side=1)
    return frame.assign(y=frame.x + random.normal(size=40)).sample(frac=1, random_state=1)


@pytest.mark.parametrize(
    ("assets", "times"), [*((each, "zoned") for each in ASSETS), *(("text", t) for t in TIMES)]
)
@pytest.mark.parametrize("by", [["asset"], ["side", "asset"]])
def test_windows_join_back_to_their_rows(assets, times, by):
    frame, keys = panel(assets, times), [*by, "day"]
    table = lineal.fit("y ~ x", frame, by=by, time="day", window=6).to_pandas()
    assert table[keys].dtypes.equals(frame[keys].dtypes)
    joined = table[table.term == "x"].merge(frame, on=keys)
    assert len(joined) == 2 * 15
    for row in joined.itertuples():
        own = frame[(frame.asset == row.asset) & (frame.day <= row.day)].sort_values("day").tail(6)
        assert row.estimate == pytest.approx(np.polyfit(own.x, own.y, 1)[0], rel=1e-10)

    frame = pl.from_pandas(frame)
    other = lineal.fit("y ~ x", frame, by=by, time="day", window=6).to_polars()
    assert other.select(keys).schema == frame.select(keys).schema
    assert other.join(frame, on=keys).height == len(table)


def test_windows_have_every_form_of_a_result():
    windows = lineal.fit("y ~ x", panel(), by="asset", time="day", window="expanding")
    fits, table = windows.to_dict()["fits"], windows.table()
    assert len(windows) == windows.n_fits == len(fits) == 2 * 18
    assert [row["std_error"] for fit in fits for row in fit["coefficients"]] == [
        *table["std_error"]
    ]
    assert windows.fits[-1]["n"] == 20
    assert windows.format("csv").count("\n") == 1 + 2 * len(fits)
    assert "expanding windows" in repr(windows) and "coefficient of x" in windows.plot().svg()


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas])
def test_a_forecast_has_the_next_times_of_each_unit(convert):
    frame = panel("int32")
    fit = lineal.fit("y ~ lag(y)", convert(frame), time="day", unit="asset")
    found = fit.predict(ahead=2)
    assert type(found) is type(convert(frame))
    found = found if isinstance(found, pd.DataFrame) else found.to_pandas()
    assert list(found) == ["asset", "day", "prediction", "lower", "upper"]
    assert list(found.day) == [DAYS[-1] + pd.Timedelta(days=days) for days in [1, 2, 1, 2]]
    last = frame[frame.day == DAYS[-1]].sort_values("asset").y.to_numpy()
    intercept, slope = fit.coef.values()
    np.testing.assert_allclose(found.prediction[::2], intercept + slope * last, 1e-12)
    assert "2 steps ahead" in fit.plot("forecast", ahead=2).svg()


def test_seasons_go_by_the_columns_own_zone():
    times = pd.Series(pd.date_range("2024-03-01", periods=2000, freq="47min", tz="America/Denver"))
    frame = pd.DataFrame({"at": times, "y": np.sin(np.arange(2000))})
    frame = frame.assign(h=times.dt.hour, d=times.dt.day_of_week)
    expected = lineal.fit("y ~ factor(h) + factor(d)", frame)
    for data in [frame, pl.from_pandas(frame)]:
        found = lineal.fit("y ~ hour(at) + weekday(at)", data)
        np.testing.assert_allclose([*found.coef.values()], [*expected.coef.values()], 1e-10)


def test_messages_speak_python():
    with pytest.raises(lineal.DataError, match=r"unit=\.\.\."):
        lineal.fit("y ~ lag(x)", panel(), time="day")
    with pytest.raises(lineal.UsageError, match="expanding"):
        lineal.fit("y ~ x", panel(), time="day", window="growing")
    with pytest.raises(lineal.UsageError, match="ahead"):
        lineal.fit("y ~ day", panel(), time="day").predict(ahead=-1)


@pytest.mark.parametrize(
    ("start", "step", "zone"),
    [
        ("2020-01-01", "MS", "Europe/Berlin"),
        ("2023-09-01", "D", "Europe/Berlin"),
        ("2024-01-29 16:00", "B", "America/New_York"),
        ("2024-02-01", "B", "Pacific/Auckland"),
        ("2024-03-01", "6h", "America/Denver"),
    ],
)
def test_forecasts_keep_to_the_clock_when_it_changes(start, step, zone):
    times = pd.date_range(start, periods=75, freq=step).tz_localize(zone)
    season = times.month if step == "MS" else times.day_of_week
    frame = pd.DataFrame({"at": times, "y": season + np.sin(np.arange(75)) / 1000})
    term = "month(at)" if step == "MS" else "weekday(at)"
    assert lineal.fit("y ~ lag(y)", frame, time="at").n == 74
    found = lineal.fit(f"y ~ {term}", frame[:32], time="at").predict(ahead=43)
    assert list(found["at"]) == list(times[32:])
    np.testing.assert_allclose(found.prediction, season[32:], atol=0.002)

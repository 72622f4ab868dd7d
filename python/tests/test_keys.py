"""Results stay with the rows and the groups that they belong to."""

import datetime
import pickle
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

import lineal

DAYS = pd.date_range("2024-01-01", periods=3, tz="Asia/Tokyo")
KEYS = {
    "numbers": [1, 2, 10],
    "fractions": [0.5, 2.0, 10.0],
    "truth values": [False, True],
    "digits as text": ["007", "7", "8"],
    "dates": list(DAYS.date),
    "zoned times": list(DAYS),
    "durations": list(pd.to_timedelta([1, 2, 10], "D")),
    "decimals": [Decimal("1.10"), Decimal("2.20"), Decimal("10.00")],
}


def lines(keys):
    """The group at position `at` has the slope `at`."""
    rows = [(key, x, at * x + x * x, at) for at, key in enumerate(keys) for x in (-1.0, 0.0, 1.0)]
    return pd.DataFrame(rows, columns=["g", "x", "y", "slope"])


@pytest.mark.parametrize("kind", KEYS)
def test_groups_join_back(kind):
    frame = lines(KEYS[kind])
    fit = lineal.fit("y ~ x", frame, by="g")
    assert list(fit.fits) == KEYS[kind]
    slopes = fit.to_pandas().xs("x", level="term").estimate
    np.testing.assert_allclose(frame.g.map(slopes), frame.slope, atol=1e-12)

    table = pl.from_pandas(frame)
    fit = lineal.fit("y ~ x", table, by="g")
    assert list(fit.fits) == KEYS[kind]
    joined = table.join(fit.to_polars().filter(term="x"), on="g", how="left")
    np.testing.assert_allclose(joined["estimate"], joined["slope"], atol=1e-12)


@pytest.mark.parametrize(
    "keys",
    [
        pd.cut([1, 5, 9], [0, 3, 6, 10]),
        pd.Categorical(DAYS),
        pd.period_range("2024", periods=3, freq="M"),
        DAYS.as_unit("ns") + pd.Timedelta(123, "ns"),
    ],
    ids=["intervals", "categories with a zone", "periods", "nanoseconds"],
)
def test_pandas_own_types_join_back(keys):
    frame = lines([0, 1, 2])
    frame["g"] = keys.take(frame.g.to_numpy())
    slopes = lineal.fit("y ~ x", frame, by="g").to_pandas().xs("x", level="term").reset_index()
    assert slopes.g.dtype == frame.g.dtype
    np.testing.assert_allclose(frame.merge(slopes, on="g").estimate, frame.slope, atol=1e-12)


def test_a_key_keeps_its_zone_wherever_it_came_from():
    frame = lines(DAYS)
    with duckdb.connect() as database:
        database.sql("SET TimeZone = 'Asia/Tokyo'")
        sources = [frame, pl.from_pandas(frame), database.from_df(frame)]
        fits = [lineal.fit("y ~ x", source, by="g") for source in sources]
        for fit in [*fits, pickle.loads(pickle.dumps(fits[0]))]:
            ways = [fit.to_pandas().reset_index(), fit.to_polars(), fit.table()]
            for first in [next(iter(fit.fits)), *(table["g"][0] for table in ways)]:
                assert first.isoformat() == "2024-01-01T00:00:00+09:00"
            assert "2024-01-01T00:00:00+09:00" in str(fit)
            assert "2023-12-31" not in str(fit)


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2024", periods=30, freq="1000000123ns", tz="Asia/Tokyo"),
        1_700_000_000 * 10**9 + np.arange(30) * 1_000_000_007,
        pd.to_timedelta(np.arange(30), "D"),
        pd.period_range("2024", periods=30, freq="M"),
    ],
    ids=["nanoseconds", "long integers", "durations", "periods"],
)
def test_windows_end_at_the_datas_own_times(times):
    frame = pd.DataFrame({"t": times, "y": np.arange(30.0) ** 2})
    ends = lineal.fit("y ~ 1", frame, time="t", window=5).to_pandas().t
    assert ends.tolist() == frame.t[4:].tolist()
    if not isinstance(times, pd.PeriodIndex):
        table = pl.from_pandas(frame)
        ends = lineal.fit("y ~ 1", table, time="t", window=5).to_polars()["t"]
        assert ends.equals(table["t"][4:], check_dtypes=True)


@pytest.mark.parametrize(
    "edit",
    [
        lambda frame: frame.pop("spare"),
        lambda frame: frame.insert(0, "id", range(len(frame))),
    ],
    ids=["a column goes", "one comes"],
)
def test_a_frame_that_is_rearranged_after_the_fit_keeps_its_clusters(edit):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"spare": np.arange(200) % 7, "firm": np.arange(200) // 10})
    frame = frame.assign(other=frame.spare, x=random.normal(size=200), y=random.normal(size=200))
    clustered, fit = lineal.fit("y ~ x", frame, cluster="firm"), lineal.fit("y ~ x", frame)
    edit(frame)
    assert fit.with_errors(cluster="firm").std_error == clustered.std_error
    assert clustered.with_errors(level=0.9).std_error == clustered.std_error
    assert clustered.with_errors("cr1").standard_errors["kind"] != "classical"

    fit = lineal.fit("y ~ x", frame)
    frame.sort_values("other", inplace=True, ignore_index=True)
    with pytest.raises(lineal.DataError, match="rearranged"):
        fit.with_errors(cluster="firm")
    assert fit.with_errors(data=frame, cluster="firm").std_error == pytest.approx(
        clustered.std_error
    )


def test_a_new_column_differs_from_the_old_in_more_than_case():
    fit = lineal.fit("y ~ x", {"x": [0.0, 1, 2], "y": [1.0, 3, 8]})
    predicted = fit.predict(duckdb.sql("SELECT 1.0 AS x, -1 AS Prediction"))
    assert predicted.select("prediction_2").fetchall() == [(pytest.approx(4),)]


def test_a_table_has_a_short_notebook_view():
    view = lineal.Table({"<b>": np.arange(100_000.0)})._repr_html_()
    assert "&lt;b&gt;" in view
    assert "100,000 rows" in view
    assert len(view) < 2_000


def test_each_column_of_the_groups_is_a_key():
    frame = lines([1, 2, 10]).assign(term=list("aaabbbaaa"))
    fit = pickle.loads(pickle.dumps(lineal.fit("y ~ x", frame, by="g:term")))
    assert list(fit.fits) == [(1, "a"), (2, "b"), (10, "a")]
    assert fit.to_pandas().index.names == ["g", "term", "term_"]


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_a_time_in_a_condition_is_in_its_columns_zone(convert):
    times = pd.date_range("2024-01-01", periods=48, freq="h", tz="Asia/Tokyo")
    frame = pd.DataFrame({"t": times, "y": np.arange(48.0)})
    for time in ["2024-01-02", "2024-01-01 20:00", "2024-01-02T00:00:00Z"]:
        fit = lineal.fit("y ~ 1", convert(frame), where=f't >= "{time}"')
        assert fit.n == (frame.t >= time).sum()


def shuffled_queries():
    """Each gives its rows in another order at each run."""
    frame = pl.DataFrame({"x": np.arange(500.0), "y": 2 * np.arange(500.0) + 1})
    lazy = frame.lazy().map_batches(lambda rows: rows.sample(fraction=1.0, shuffle=True))
    return [lazy, duckdb.connect().from_arrow(frame.to_arrow()).order("random()")]


def collected(query):
    return query.collect() if isinstance(query, pl.LazyFrame) else query.pl()


@pytest.mark.parametrize("query", shuffled_queries(), ids=["polars", "duckdb"])
def test_a_query_comes_back_with_its_new_columns(query):
    fit = lineal.fit("y ~ x", {"x": [0.0, 0, 499, 499], "y": [0.0, 2, 998, 1000]})
    for options, added in [({}, []), ({"interval": "mean"}, ["lower", "upper"])]:
        predicted = fit.predict(query, **options)
        assert type(predicted) is type(query)
        rows = collected(predicted)
        assert rows.columns == ["x", "y", "prediction", *added]
        np.testing.assert_allclose(rows["prediction"], rows["y"])
    assert len(collected(fit.predict(fit.predict(query))).columns) == 4
    rows = collected(lineal.fit("y ~ 1", query).residuals())
    np.testing.assert_allclose(rows["residual"], rows["y"] - 500, atol=1e-9)
    with pytest.raises(lineal.LinealError, match="`x`"):
        fit.predict(query.select("y"))


def test_a_relation_stays_on_its_connection():
    fit = lineal.fit("y ~ x", {"x": [0.0, 1, 2], "y": [1.0, 3, 8]})
    with duckdb.connect() as database:
        predicted = fit.predict(database.sql("SELECT 1.0 AS x, DATE '2024-01-01' AS day"))
        found = database.sql("SELECT day, prediction FROM predicted").fetchall()
        assert predicted.columns == ["x", "day", "prediction"]
    assert found == [(datetime.date(2024, 1, 1), pytest.approx(4))]

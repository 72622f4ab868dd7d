"""Results stay with the rows and the groups that they belong to."""

import datetime
import pickle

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

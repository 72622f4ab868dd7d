"""Lazy frames, relations and data sets are streamed, and rows that change are never fitted."""

import subprocess
import sys
from itertools import count

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest
from conftest import assert_same

import lineal

LONG = 2_200_000
"""Two columns of so many rows are too many to keep, so each pass runs the query again."""

CHANGED = "changed between two readings"
OTHERS = "not the rows that were fitted"


@pytest.fixture(scope="module")
def long():
    random = np.random.default_rng(1)
    x, g = random.normal(size=LONG), random.integers(0, 3, LONG)
    y = 1 + 2 * x + g + random.normal(size=LONG) * (1 + g)
    return pl.DataFrame({"x": x, "y": y, "g": pl.Series(["a", "b", "c"]).gather(g)})


def each_run(frame, change):
    """A lazy frame whose rows are `change(frame, run)` on each run."""
    runs = count()
    return frame.lazy().map_batches(
        lambda rows: change(rows, next(runs)),
        projection_pushdown=False,
        validate_output_schema=False,
    )


@pytest.mark.parametrize(
    "query",
    [
        pl.DataFrame.lazy,
        lambda frame: duckdb.connect().from_arrow(frame.to_arrow()),
        lambda frame: pa.dataset.dataset(frame.to_arrow()),
    ],
)
def test_a_streamed_fit_is_that_of_the_table(query, long):
    rows = query(long)
    for options in [{"se": "hc3"}, {"cv": 3, "holdout": 0.2}]:
        found, expected = (lineal.fit("y ~ x + g", data, **options) for data in (rows, long))
        assert_same(found.to_dict(), expected.to_dict(), 1e-10)
    design = np.c_[np.ones(LONG), long["x"]]
    line = np.linalg.lstsq(design, long["y"].to_numpy())[0]
    assert list(lineal.fit("y ~ x", rows).coef.values()) == pytest.approx(line, rel=1e-11)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak from /proc")
def test_a_relation_is_not_held_in_memory():
    script = """
import duckdb, lineal
rows = duckdb.sql('''SELECT i % 7 AS a, i % 11 AS b, 2 * (i % 7) - i % 11 + sin(i) AS y,
    error('an unused column was computed') AS unused FROM range(40000000) t(i)''')
print(lineal.fit('y ~ a + b', rows).coef['a'])
print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    slope, kilobytes = map(float, done.stdout.split()[-2:])
    assert slope == pytest.approx(2, abs=1e-6) and kilobytes < 500_000


def test_an_error_names_its_row_and_leaves_the_connection_free():
    connection = duckdb.connect()
    rows = connection.sql(f"SELECT abs(i - 2150000) AS x, i AS y FROM range({3 * LONG}) t(i)")
    with pytest.raises(lineal.DataError, match=r"row 2,?150,?001: `log"):
        lineal.fit("y ~ log(x)", rows)
    failing = rows.project("x, CASE WHEN y < 5000000 THEN y ELSE error('planted') END AS y")
    with pytest.raises(lineal.DataError, match=r"the query .* failed: .*planted"):
        lineal.fit("y ~ x", failing)
    assert connection.sql("SELECT 1").fetchall() == [(1,)]


def test_the_types_that_arrow_lacks_are_streamed_as_numbers():
    columns = {"y": [1.0, 3.0, 5.0, 8.0], "wide": pl.Series([0, 1, 2, 3], dtype=pl.Int128)}
    frame = pl.DataFrame({**columns, "boxed": pl.Series([0.0, 1.0, 2.0, 3.0], dtype=pl.Object)})
    for name in ("wide", "boxed"):
        assert lineal.fit(f"y ~ {name}", frame.lazy()).coef[name] == pytest.approx(2.3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda run: pl.col("y") + (pl.int_range(pl.len()) == 7) * run, "`y` has other values"),
        (lambda run: pl.col("g").shift(run, fill_value="new"), "levels that the fit did not see"),
        (lambda run: pl.col("g").replace("a", "ab"[run % 2]), "`g` has other values"),
        (lambda run: pl.col("x").shuffle(run), "are paired in another way"),
    ],
)
def test_values_that_change_between_passes_are_refused(change, message, long):
    rows = each_run(long, lambda frame, run: frame.with_columns(change(run)))
    with pytest.raises(lineal.DataError, match=f"{CHANGED}: .*{message}"):
        lineal.fit("y ~ x + g", rows, se="hc1")


def test_a_random_relation_is_refused():
    rows = duckdb.sql(f"SELECT random() AS x, random() AS y FROM range({LONG})")
    with pytest.raises(lineal.DataError, match=CHANGED):
        lineal.fit("y ~ x", rows, se="hc1")


def test_another_order_or_rounding_is_no_change_unless_places_matter(long):
    def rerun(frame, run):
        return frame.sample(fraction=1, shuffle=True, seed=run).with_columns(
            pl.col("y") * (1 + run * 2e-16)
        )

    found = lineal.fit("y ~ x + g", each_run(long, rerun), se="hc1")
    assert found.std_error == pytest.approx(lineal.fit("y ~ x + g", long, se="hc1").std_error)
    with pytest.raises(lineal.DataError, match="its rows came in another order"):
        lineal.fit("y ~ x", each_run(long, rerun), holdout=0.2)


@pytest.mark.parametrize(
    "random",
    [
        lambda frame: each_run(
            frame, lambda rows, run: rows.with_columns(pl.col("y").shuffle(run))
        ),
        lambda frame: duckdb.sql("SELECT random() AS x, random() AS y FROM range(500)"),
    ],
)
def test_a_short_query_that_changes_is_fitted_on_one_run_and_not_examined(random, long):
    fit = lineal.fit("y ~ x", random(long.head(500)), se="hc1")
    assert fit.n == 500
    for examine in (fit.check, fit.residuals, fit.influence, fit.effects, fit.explain, fit.plot):
        with pytest.raises(lineal.DataError, match=OTHERS):
            examine()


def test_a_file_that_is_rewritten_is_not_examined(long, tmp_path):
    path = tmp_path / "rows.csv"
    long.head(500).write_csv(path)
    fit = lineal.fit("y ~ x", path)
    long.head(500).with_columns(pl.col("y").reverse()).write_csv(path)
    for examine in (fit.check, fit.residuals, fit.effects):
        with pytest.raises(lineal.DataError, match=f"{OTHERS}|changed"):
            examine()


def test_a_relation_of_other_types_is_predicted_as_a_table_is():
    fit = lineal.fit("y ~ g", {"g": ["1", "1", "2", "2"], "y": [1, 3, 5, 9]})
    found = fit.predict(duckdb.sql("SELECT 1.0::DOUBLE AS g UNION ALL SELECT 2.0"))
    assert sorted(found.fetchall()) == [(1, 2), (2, 7)]

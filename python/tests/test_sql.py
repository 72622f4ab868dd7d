"""A model's SQL predicts as the model does. Spark's is run in test_spark.py."""

import datetime
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from conftest import command
from sql_cases import (
    CASES,
    PROBIT,
    ZONED,
    disagreement,
    fitted,
    new_rows,
    released,
    released_case,
    rows,
)

import lineal


def run_duckdb(sql, table):
    with duckdb.connect() as database:
        # No result may depend on the session's zone.
        database.execute("SET TimeZone = 'Asia/Kolkata'")
        database.register("t", table)
        return [value for (value,) in database.execute(f"SELECT {sql} FROM t").fetchall()]


def run_sqlite(sql, table):
    def stored(value):
        return value.isoformat() if isinstance(value, datetime.date | datetime.time) else value

    names = ", ".join('"' + name.replace('"', '""') + '"' for name in table.column_names)
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE t ({names})")
        values = [[*map(stored, row.values())] for row in table.to_pylist()]
        database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * table.num_columns)})", values)
        return [value for (value,) in database.execute(f"SELECT {sql} FROM t")]


RUN = {"duckdb": run_duckdb, "sqlite": run_sqlite}
in_each = pytest.mark.parametrize("dialect", RUN)


def assert_agrees(dialect, fit, table, scale="response"):
    found = RUN[dialect](fit.to_sql(dialect, scale=scale), table)
    assert disagreement(fit, scale, table, found) < 1e-12


@in_each
@pytest.mark.parametrize(("formula", "options"), CASES, ids=[case[0][:60] for case in CASES])
def test_every_kind_of_model(dialect, formula, options):
    fit, scale = fitted(formula, options)
    assert_agrees(dialect, fit, new_rows(), scale)


@in_each
@pytest.mark.parametrize("path", released(), ids=lambda path: path.stem)
def test_models_of_format_1(dialect, path):
    fit, scale, table = released_case(path)
    assert_agrees(dialect, fit, table, scale)


def test_a_named_zone_needs_a_dialect_that_knows_zones():
    fit, _ = fitted(*ZONED)
    assert_agrees("duckdb", fit, new_rows())
    with pytest.raises(lineal.ModelError, match="`paris` in its own time zone"):
        fit.to_sql("sqlite")


@in_each
def test_more_terms_than_a_parser_nests(dialect):
    values = np.random.default_rng(0).normal(size=(1101, 12))
    table = pa.table({f"v{at}": column for at, column in enumerate(values)})
    assert_agrees(dialect, lineal.fit("v0 ~ .", table, method="boost", steps=1), table)
    assert_agrees(dialect, lineal.fit("v0 ~ .", table, ridge=1), table)


@in_each
def test_overflow_and_text_that_is_no_number_give_null(dialect):
    sql = lineal.fit("log(cost) ~ x", rows(0, 400)).to_sql(dialect)
    found = RUN[dialect](sql, pa.table({"x": ["1.5", "", "NA", "3 apples", "1e9", "-1e9"]}))
    assert found == [*RUN[dialect](sql, pa.table({"x": [1.5]})), None, None, None, None, 0]


@in_each
@pytest.mark.parametrize("terms", ["month", "factor(month)", "factor(quarter)", "factor(code)"])
def test_months_quarters_and_codes_stay_as_a_file_spells_them(dialect, terms, tmp_path):
    table = pa.table(
        {
            "month": ["2000-01", "2000-02", "2000-01", "2000-03"],
            "quarter": ["1990Q1", "1990Q2", "1990Q2", "1990Q3"],
            "code": ["007", "012", "007", "7"],
            "y": [1.0, 4.0, 2.0, 8.0],
        }
    )
    old, new = tmp_path / "old.csv", tmp_path / "new.csv"
    table[:3].to_pandas().to_csv(old, index=False)
    table.to_pandas().to_csv(new, index=False)
    fit = lineal.fit(f"y ~ {terms}", old)
    assert disagreement(fit, "response", new, RUN[dialect](fit.to_sql(dialect), table)) < 1e-12


@in_each
@pytest.mark.parametrize("first", ["a", "NA"])
def test_a_word_for_a_gap_is_no_new_group(dialect, first):
    data = {"g": [first, "b", "c"] * 3, "y": [1.0, 5, 9, 2, 6, 8, 1, 4, 9]}
    fit = lineal.fit("y ~ (1 | g)", data)
    found = RUN[dialect](fit.to_sql(dialect), pa.table({"g": ["new", "#N/A", "#div/0!", "NA"]}))
    own = pytest.approx(fit.predict(data)[0]) if first == "NA" else None
    assert found == [pytest.approx(5), None, None, own]


def test_sqlite_reports_a_column_that_is_not_there():
    with pytest.raises(sqlite3.OperationalError, match="no such column: h"):
        run_sqlite(lineal.fit("y ~ h", rows(0, 400)).to_sql("sqlite"), pa.table({"x": [1]}))


def test_what_sql_cannot_say_is_refused_by_name():
    data, ids = rows(0, 400), np.arange(20_002)
    many = {"id": ids // 2, "x": np.sin(ids), "y": np.cos(ids)}
    for fit, dialect, words in [
        (lineal.fit("y ~ lag(x)", data, time="t"), "duckdb", r"lag\(x"),
        (lineal.fit("y ~ x | id", many), "duckdb", "`id` has 10,001 levels"),
        (lineal.fit("y + z ~ x", data), "duckdb", "several responses"),
        (lineal.fit("y ~ .", {"${x}": ids, "y": many["y"]}), "spark", "the name"),
        (lineal.fit(f"y ~ {'sqrt(' * 30}p{')' * 30}", data), "duckdb", "nested"),
        *((fitted(*PROBIT)[0], name, "probit") for name in ("duckdb", "spark", "sqlite")),
    ]:
        with pytest.raises(lineal.ModelError, match=words):
            fit.to_sql(dialect)
    with pytest.raises(lineal.UsageError, match="oracle"):
        fit.to_sql("oracle")


def test_the_command_line_prints_the_same(tmp_path):
    fit, path = lineal.fit("log(cost) ~ x + g", rows(0, 400)), tmp_path / "model.json"
    fit.save(path)
    assert command("show", path, "--format=sql") == fit.to_sql() + "\n"
    printed = command("show", path, "--format=sql", "--dialect=postgres", "--scale=mean")
    assert printed == fit.to_sql("postgres", scale="mean") + "\n"

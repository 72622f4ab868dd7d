"""Fits on Spark, in one process and on separate executors, equal fits on this machine."""

import os
import shutil
import sys
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from conftest import assert_same, numbers

import lineal

if os.environ.get("CI") != "true" and not (find_spec("pyspark") and shutil.which("java")):
    pytest.skip("the Spark tests need Java and pyspark", allow_module_level=True)

FORMULA = "y ~ x + `odd.name` + log(size) + kind + sunny + day"

# In `local[2,2]` the second number lets a task fail once.
MASTERS = ["local[2,2]", "local-cluster[2,1,1024]"]
one_master = pytest.mark.parametrize("spark", MASTERS[:1], indirect=True, scope="module")
"""For slow tests of what does not depend on where the executors are."""


@pytest.fixture(scope="module", params=MASTERS)
def spark(request):
    from pyspark.sql import SparkSession

    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        environment.setenv("SPARK_LOCAL_HOSTNAME", "127.0.0.1")
        environment.setenv("PYSPARK_PYTHON", sys.executable)
        settings = {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.shuffle.partitions": "2",
            "spark.sql.execution.arrow.maxRecordsPerBatch": "100",
            "spark.executorEnv.PYTHONPATH": os.path.dirname(lineal.__path__[0]),
        }
        session = SparkSession.builder.master(request.param).config(map=settings)
        with session.getOrCreate() as session:
            yield session


@pytest.fixture(scope="module")
def local():
    random, n = np.random.default_rng(1), 1500
    frame = pd.DataFrame(
        {
            "id": np.arange(n),
            "x": np.where(random.random(n) < 0.03, np.nan, random.normal(size=n)),
            "odd.name": random.integers(0, 9, n),
            "size": random.lognormal(size=n),
            "kind": random.choice(["b", "c", "d"], n),
            "sunny": random.random(n) < 0.5,
            "day": (pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(n) % 90, "D")).date,
            "firm": random.integers(0, 40, n),
            "id2": np.arange(n) // 4,
        }
    )
    # Only one partition has the reference level, and only one has firm 99.
    frame.loc[n - 20 :, "kind"] = "a"
    frame.loc[:9, "firm"] = 99
    effects = frame["odd.name"] + np.log(frame["size"]) + frame.sunny + np.arange(n) % 90 / 9
    effects += frame.kind.map(ord) + frame.firm % 3
    return frame.assign(y=effects + 2 * frame.x.fillna(0) + random.normal(size=n))


@pytest.fixture(scope="module")
def frame(spark, local):
    """The rows in order, in six partitions of which the first, fourth and last are empty."""
    from pyspark.sql.functions import array

    schema = spark.createDataFrame(local.head(1).astype(object)).schema
    rows = list(local.astype(object).where(local.notna(), None).itertuples(False, None))
    parts = [[], rows[:400], rows[400:1100], [], rows[1100:], []]
    rdd = spark.sparkContext.parallelize(parts, len(parts)).flatMap(list)
    return spark.createDataFrame(rdd, schema).withColumn("unusable", array("x")).cache()


@pytest.mark.parametrize(
    "options", [{}, {"weights": "size", "cv": 4}, {"cluster": ["firm", "day"]}, {"se": "hc3"}]
)
def test_fits_equal_the_local_ones(options, frame, local):
    expected = lineal.fit(FORMULA, local, **options)
    assert expected.n_dropped > 0 and {"factor": "kind", "level": "a"} in expected.reference_levels
    assert_same(lineal.fit(FORMULA, frame, **options).to_dict(), expected.to_dict())


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("sunny ~ x + y", {"family": "binomial"}),
        ("y + size ~ x", {"by": "kind"}),
        ("y ~ x | firm + kind", {"cluster": "firm"}),
        ("y ~ x + sunny", {"se": "driscoll-kraay", "time": "day"}),
        ("log(y) ~ x + kind", {"time": "day", "cv": 3, "holdout": 0.2}),
        ("y ~ x", {"cluster": "firm", "cv": 3, "holdout": 0.2}),
        ("y ~ x | id2 + day", {"cluster": "firm"}),
    ],
)
def test_other_models_need_no_code_for_spark(formula, options, frame, local):
    expected = lineal.fit(formula, local, **options).to_dict()
    assert_same(lineal.fit(formula, frame, **options).to_dict(), expected, 1e-9)


@one_master
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ ns(x, 3) + ifelse(is.na(x), 'none', tolower(kind))", {"counts": "firm"}),
        ("y ~ x + kind", {"loss": "huber"}),
        ("y ~ x + kind", {"loss": "bisquare", "se": "hc1"}),
        ("y ~ x", {"quantile": 0.8}),
        ("y ~ x + size", {"nonnegative": ["x", "size"]}),
        ("floor(y^2) ~ x | firm", {"family": "negbin"}),
        ("y ~ x", {"family": "quasipoisson", "folds": "kind"}),
    ],
)
def test_order_statistics_and_kept_rows_do_not_depend_on_partitions(formula, options, frame, local):
    found, expected = (lineal.fit(formula, data, **options) for data in (frame, local))
    assert found.coef == pytest.approx(expected.coef, rel=1e-7, abs=1e-9)
    assert found.std_error == pytest.approx(expected.std_error, rel=1e-6, nan_ok=True)


def test_states_merge_as_a_tree(frame, local, monkeypatch):
    monkeypatch.setattr("lineal._spark.FAN_IN", 2)
    collect, collected = type(frame).collect, []

    def counting(states):
        collected.append(collect(states))
        return collected[-1]

    monkeypatch.setattr(type(frame), "collect", counting)
    fit = lineal.fit(FORMULA, frame, cv=3)
    assert_same(numbers(fit), numbers(lineal.fit(FORMULA, local, cv=3)))
    assert [len(states) for states in collected] == [2, 2]


def test_a_task_that_fails_once_is_counted_once(frame, local, tmp_path):
    def fails_once(batches):
        from pyspark import TaskContext

        task = TaskContext.get()
        for index, batch in enumerate(batches):
            if (task.partitionId(), task.attemptNumber(), index) == (2, 0, 4):
                (tmp_path / "failed").touch()
                raise RuntimeError("a planted failure")
            yield batch

    plain = frame.drop("odd.name")
    fit = lineal.fit("y ~ x + kind", plain.mapInArrow(fails_once, plain.schema), cluster="firm")
    assert (tmp_path / "failed").exists()
    assert_same(fit.to_dict(), lineal.fit("y ~ x + kind", local, cluster="firm").to_dict())


def test_predictions_are_a_spark_frame(frame, local):
    fit = lineal.fit(FORMULA, local)
    predicted = fit.predict(frame.withColumnRenamed("firm", "lower"), interval="prediction")
    added = ["prediction", "lower_2", "upper"]
    assert predicted.columns[-4:] == ["unusable", *added]
    with pytest.warns(lineal.LinealWarning):
        expected = fit.predict(local, interval="prediction")
    found = predicted.select(added).toArrow()
    assert found["prediction"].null_count == local.x.isna().sum()
    np.testing.assert_allclose(found.to_pandas(), expected, rtol=1e-12)


def test_timestamps_may_be_used_or_not(spark):
    rows = spark.range(8).selectExpr(
        "timestamp_seconds(id * 43200) as at",
        "to_timestamp_ntz('2024-01-01') as bare",
        "array(named_struct('at', timestamp_seconds(id))) as nested",
        "id as x",
        "3 * id + id % 2 as y",
    )
    x = np.arange(8)
    line = np.polyfit(x, 3 * x + x % 2, 1)
    assert lineal.fit("y ~ x", rows).coef["x"] == pytest.approx(line[0])
    fit = lineal.fit("y ~ at", rows)
    assert fit.coef["at"] == pytest.approx(line[0] / 43200)
    found = fit.predict(rows).select("prediction").toArrow()["prediction"]
    np.testing.assert_allclose(found, np.polyval(line, x))


@pytest.mark.parametrize("options", [{}, {"terms": True}])
def test_intervals_pass_through_a_prediction(options, spark):
    rows = spark.range(4).selectExpr(
        "id as x",
        "make_ym_interval(-id, 2) as months",
        "make_interval(1, id, 0, 3, 4, 5, 6.5) as calendar",
        "make_dt_interval(id, 1) as days",
        "array(named_struct('a', make_ym_interval(id))) as nested",
    )
    predicted = lineal.fit("y ~ x", {"x": [0, 1, 2], "y": [1, 3, 5]}).predict(rows, **options)
    assert predicted.dtypes[:6] == [*rows.dtypes, ("prediction", "double")]
    as_text = [f"string({name})" for name in rows.columns]
    assert predicted.selectExpr(as_text).collect() == rows.selectExpr(as_text).collect()
    assert [row[0] for row in predicted.select("prediction").collect()] == [1, 3, 5, 7]
    with pytest.raises(lineal.DataError, match="`months` has the type"):
        lineal.fit("x ~ months", rows)


def test_errors_reach_the_driver_whole(frame):
    with pytest.raises(lineal.DataError, match=r"partition 2 of the Spark frame, row 151: `log"):
        lineal.fit("y ~ log(abs(id - 550))", frame)
    with pytest.raises(lineal.DataError, match="`unusable` has the type"):
        lineal.fit("y ~ unusable", frame)
    with pytest.raises(lineal.DataError, match="there are no rows"):
        lineal.fit("y ~ x", frame.limit(0))


def test_checks_and_residuals_equal_the_local_ones(frame, local):
    fit, expected = lineal.fit(FORMULA, frame), lineal.fit(FORMULA, local)
    assert_same(fit.check().assumptions, expected.check().assumptions, 1e-8)
    residuals = fit.residuals().select("residual").toArrow()["residual"]
    np.testing.assert_allclose(residuals, expected.residuals(), atol=1e-12)


def test_what_needs_an_order_of_rows_says_so(frame):
    with pytest.raises(lineal.UsageError, match="in order of time"):
        lineal.fit("y ~ x", frame, se="hac", time="id")


@pytest.mark.filterwarnings("ignore::lineal.LinealWarning")
def test_the_examples_in_the_docs_run(spark, run_examples):
    run_examples("spark.md")
    run_examples("recipes.md", "Fitted on Spark")


def test_seasons_go_by_the_sessions_zone(spark, frame, local):
    from pyspark.sql.functions import timestamp_seconds

    times = pd.to_datetime(local.id * 9000, unit="s", utc=True).dt.tz_convert("Asia/Kolkata")
    formula, key = "y ~ hour(at) + weekday(at)", "spark.sql.session.timeZone"
    expected, before = lineal.fit(formula, local.assign(at=times)), spark.conf.get(key)
    spark.conf.set(key, "Asia/Kolkata")
    try:
        timed = frame.withColumn("at", timestamp_seconds(frame["id"] * 9000))
        fit = lineal.fit(formula, timed)
        predicted = fit.predict(timed).select("prediction").toPandas()["prediction"]
    finally:
        spark.conf.set(key, before)
    assert_same(fit.to_dict(), expected.to_dict(), 1e-9)
    np.testing.assert_allclose(predicted, expected.predict(), 1e-9)


def test_what_needs_the_order_of_rows_is_refused_by_name(frame, local):
    lagged, trend = (lineal.fit(f"y ~ {term}", local, time="id") for term in ["lag(y)", "id"])
    for call, name in [
        (lambda: lineal.fit("y ~ lag(x)", frame, time="id"), "lag"),
        (lambda: lineal.fit("y ~ x", frame, time="id", window=9), "window"),
        (lambda: lagged.predict(frame), "lag"),
        (lambda: trend.predict(frame, ahead=2), "ahead"),
    ]:
        with pytest.raises(lineal.UsageError, match=name):
            call()


def test_effects_equal_the_local_ones(frame, local):
    fits = [lineal.fit("sunny ~ x * kind + y", rows, family="binomial") for rows in (frame, local)]
    found, expected = (fit.effects(within="odd.name").to_dict() for fit in fits)
    assert_same(found, expected, 1e-8)


def is_native(frame):
    return "MapInArrow" not in frame._jdf.queryExecution().analyzed().toString()


@one_master
def test_sql_predicts_as_the_model_does(spark):
    import sql_cases as cases
    from pyspark.sql.pandas.types import from_arrow_schema

    table = cases.new_rows()
    for name in ("clock", "opening"):
        at = table.schema.get_field_index(name)
        table = table.set_column(at, name, table[name].cast("string"))
    models = [(*cases.fitted(*case), cases.new_rows()) for case in [*cases.CASES, cases.ZONED]]
    jobs = [(table, models)]
    for path in cases.released():
        fit, scale, rows = cases.released_case(path)
        jobs.append((rows, [(fit, scale, rows)]))
    for table, models in jobs:
        schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
        spark.createDataFrame(table, schema).createOrReplaceTempView("t")
        for fit, scale, rows in models:
            found = spark.sql(f"SELECT {fit.to_sql('spark', scale=scale)} FROM t").collect()
            error = cases.disagreement(fit, scale, rows, [value for (value,) in found])
            assert error < 1e-12, fit.formula


@one_master
@pytest.mark.filterwarnings("ignore::lineal.LinealWarning")
@pytest.mark.parametrize(
    ("options", "changes", "native"),
    [
        ({}, {"kind": "if(id < 9, 'new', kind)", "size": "if(id % 50 = 0, -1, size)"}, True),
        ({}, {"prediction": "x", "sunny": "if(id % 9 = 0, null, sunny)"}, True),
        ({"by": "firm"}, {"firm": "firm + 1"}, True),
        ({}, {"x": "string(x)"}, False),
        ({}, {"x": "make_dt_interval(0, 0, 0, x)"}, False),
        ({"family": "binomial", "link": "probit"}, {}, False),
    ],
)
def test_a_prediction_is_native_where_sql_can_say_it(options, changes, native, frame, local):
    from pyspark.sql.functions import expr

    formula = "I(y > 110) ~ x + log(size) + kind + sunny + day"
    fit = lineal.fit(formula, local, **options)
    new = frame.withColumns({name: expr(text) for name, text in changes.items()})
    predicted = fit.predict(new)
    assert is_native(predicted) == native and predicted.columns[:-1] == new.columns
    found = predicted.toArrow().columns[-1]
    expected = fit.predict(new.toArrow())
    assert 0 < found.null_count == np.isnan(expected).sum() < len(expected)
    np.testing.assert_allclose(found, expected, rtol=1e-11, atol=1e-13)


def test_odd_columns_and_names_pass_through_a_prediction(spark):
    rows = spark.range(3).selectExpr(
        "id as x",
        "null as nothing",
        "parse_json('{\"a\": 1}') as variant",
        "map('a', id) as `a.b`",
        "map(id, binary('a')) as `a.b`",
        "named_struct('n', 1, 'n', 2) as repeats",
        "'a' collate utf8_lcase as collated",
        "cast(id as decimal(38, 10)) as decimal",
    )
    fit = lineal.fit("y ~ x", {"x": [0, 1, 2], "y": [1, 3, 5]})

    def texts(frame):
        own = frame.toDF(*(f"c{at}" for at in range(len(frame.columns))))
        return own.selectExpr([f"string(c{at})" for at in range(len(rows.columns))]).collect()

    assert lineal.fit("decimal ~ x", rows).coef["x"] == 1
    for predicted in (fit.predict(rows), fit.predict(rows, terms=True)):
        assert predicted.dtypes[: len(rows.columns)] == rows.dtypes
        assert texts(predicted) == texts(rows)
        assert [row[0] for row in predicted.select("prediction").collect()] == [1, 3, 5]


def test_a_frame_whose_values_change_is_refused(spark, frame, local):
    # Spark fixes the seed of rand() with the plan, and Java's own has none.
    draw = "double(reflect('java.lang.Math', 'random'))"
    rows = spark.range(2000).selectExpr(f"{draw} as x").selectExpr("x", f"x + {draw} as y")
    with pytest.raises(lineal.DataError, match=r"changed between two readings: `[xy]` has other"):
        lineal.fit("y ~ x", rows, se="hc1")
    fit, other = lineal.fit("y ~ x", rows), frame.withColumn("y", -frame["y"])
    for examine in (fit.check, fit.residuals, lambda: lineal.fit("y ~ x", local).effects(other)):
        with pytest.raises(lineal.DataError, match="not the rows that were fitted"):
            examine()


def test_rows_may_move_between_partitions(frame, local):
    from pyspark.sql.functions import expr

    moved = frame.withColumn("to", expr("reflect('java.lang.Math', 'random')")).repartition(3, "to")
    found, expected = (lineal.fit(FORMULA, rows, se="hc1") for rows in (moved, local))
    assert found.std_error == pytest.approx(expected.std_error, rel=1e-10)


@pytest.mark.parametrize(("options", "fan_in"), [({}, 64), ({}, 2), ({"family": "binomial"}, 64)])
def test_a_query_runs_once(options, fan_in, spark, monkeypatch):
    monkeypatch.setattr("lineal._spark.FAN_IN", fan_in)
    context = spark.sparkContext
    read, cached = context.accumulator(0), context._jsc.getPersistentRDDs().size()

    def counting(batches):
        for batch in batches:
            read.add(batch.num_rows)
            yield batch

    rows = spark.range(300, numPartitions=2).selectExpr("id % 7 as x", "id % 3 % 2 as y")
    fit = lineal.fit("y ~ x", rows.mapInArrow(counting, rows.schema).repartition(3), **options)
    assert fit.n == read.value == 300
    assert context._jsc.getPersistentRDDs().size() == cached


def test_terms_are_those_of_this_machine(frame, local):
    fit = lineal.fit("y ~ log(size) + kind | firm", local)
    found = fit.predict(frame, terms=True).toPandas().sort_values("id")
    expected = fit.predict(local, terms=True)
    assert np.array_equal(found[expected.columns], expected)

"""Fits to a Parquet file, and predictions for it, through a warm Spark session."""

import os
import sys
from collections.abc import Callable
from typing import Any

from pyspark.ml.classification import LogisticRegression
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.regression import LinearRegression
from pyspark.sql import SparkSession, functions

import lineal
from peers import Answer, Call, Prepared, Task

SECONDS = 20
"""How long to repeat a job: it keeps getting faster while Java compiles Spark itself."""


def _warm(task: Task, fit: Callable[[Any], Answer]) -> Call:
    local = "127.0.0.1"
    os.environ.update(SPARK_LOCAL_IP=local, SPARK_LOCAL_HOSTNAME=local)
    os.environ.update(PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.driver.host": local,
        "spark.driver.bindAddress": local,
        "spark.ui.enabled": "false",
    }
    session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    frame = session.read.parquet(task.data)
    fit(frame)
    return lambda: fit(frame)


@Prepared
def ours(task: Task) -> Call:
    return _warm(
        task, lambda frame: {"estimate": lineal.fit(task.formula, frame, **task.options).coef}
    )


def _by_mllib(task: Task, estimator: Callable[[], Any]) -> Call:
    def fit(frame: Any) -> Answer:
        *names, response = frame.columns
        vectors = VectorAssembler(inputCols=names, outputCol="features").transform(frame)
        model = estimator().setLabelCol(response).fit(vectors)
        slopes = dict(zip(names, model.coefficients.toArray().tolist(), strict=True))
        return {"estimate": {"(Intercept)": model.intercept} | slopes}

    return _warm(task, fit)


@Prepared
def mllib(task: Task) -> Call:
    return _by_mllib(task, lambda: LinearRegression(solver="normal"))


@Prepared
def mllib_logistic(task: Task) -> Call:
    return _by_mllib(task, LogisticRegression)


def _summary(predicted: Any) -> Answer:
    """Figures that take every prediction to compute, and little else."""
    row = predicted.selectExpr([f"{name}(prediction) {name}" for name in ("mean", "min", "max")])
    return {"prediction": row.first().asDict()}


@Prepared
def predict(task: Task) -> Call:
    fit = lineal.fit(task.formula, task.data, **task.options)
    return _warm(task, lambda frame: _summary(fit.predict(frame)))


@Prepared
def expression(task: Task) -> Call:
    """The same coefficients, written out by hand."""
    (_, intercept), *slopes = lineal.fit(task.formula, task.data, **task.options).coef.items()

    def scored(frame: Any) -> Answer:
        line = sum((slope * frame[name] for name, slope in slopes), functions.lit(intercept))
        return _summary(frame.withColumn("prediction", 1 / (1 + functions.exp(-line))))

    return _warm(task, scored)

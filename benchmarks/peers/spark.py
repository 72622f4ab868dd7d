"""Fits to a Parquet file through a warm Spark session: lineal's and MLlib's."""

import os
import sys
from collections.abc import Callable
from typing import Any

from pyspark.ml.feature import VectorAssembler
from pyspark.ml.regression import LinearRegression
from pyspark.sql import SparkSession

import lineal
from peers import Answer, Call, Prepared, Task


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
    return _warm(task, lambda frame: {"estimate": lineal.fit(task.formula, frame).coef})


@Prepared
def mllib(task: Task) -> Call:
    def fit(frame: Any) -> Answer:
        names = frame.columns[:-1]
        vectors = VectorAssembler(inputCols=names, outputCol="features").transform(frame)
        model = LinearRegression(labelCol="y", solver="normal").fit(vectors)
        slopes = dict(zip(names, model.coefficients.toArray().tolist(), strict=True))
        return {"estimate": {"(Intercept)": model.intercept} | slopes}

    return _warm(task, fit)

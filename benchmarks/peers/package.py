"""lineal's Python package, on a table that is already in memory."""

from functools import partial

import pandas as pd
import polars as pl

import lineal
from peers import Answer, Call, Prepared, Task
from peers.frames import scan
from peers.grouped import mean_beta


def answer(fit: lineal.Fit) -> Answer:
    return {"estimate": fit.coef, "std_error": fit.std_error}


@Prepared
def from_polars(task: Task) -> Call:
    frame = scan(task.data).collect().rechunk()
    return lambda: answer(lineal.fit(task.formula, frame, **task.options))


@Prepared
def from_pandas(task: Task) -> Call:
    frame = pd.DataFrame({column.name: column.to_numpy() for column in pl.read_parquet(task.data)})
    return lambda: answer(lineal.fit(task.formula, frame))


@Prepared
def from_numpy(task: Task) -> Call:
    """Row-major, as numpy makes a matrix, and the harder layout for lineal."""
    frame = pl.read_parquet(task.data)
    X, y = frame.drop("y").to_numpy(order="c"), frame["y"].to_numpy()
    return lambda: answer(lineal.fit_arrays(X, y))


@Prepared
def rolling(task: Task) -> Call:
    frame = pl.read_csv(task.data).rechunk()
    fit = partial(lineal.fit, task.formula, frame, by="asset", time="day", window=60)
    return lambda: mean_beta(fit().to_polars())

"""lineal's Python package, on a table that is already in memory."""

import pandas as pd
import polars as pl

import lineal
from peers import Answer, Call, Prepared, Task


def answer(fit: lineal.Fit) -> Answer:
    return {"estimate": fit.coef, "std_error": fit.std_error}


@Prepared
def from_polars(task: Task) -> Call:
    frame = pl.read_parquet(task.data).rechunk()
    return lambda: answer(lineal.fit(task.formula, frame))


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

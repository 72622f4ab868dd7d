"""Many small fits, of matrices in memory. Columns named y… are responses."""

from typing import Any

import numpy as np
import polars as pl

import lineal
from peers import Answer, Call, Prepared, Task

FITS = 10_000
TERMS = ["(Intercept)", "x1", "x2", "x3"]


def _matrices(task: Task) -> tuple[Any, Any]:
    frame = pl.read_parquet(task.data)
    X, Y = (frame.select(f"^{start}.*$").to_numpy(order="c") for start in "xy")
    return X, Y[:, : task.options["responses"]]


@Prepared
def ours(task: Task) -> Call:
    X, Y = _matrices(task)
    y = Y[:, 0].copy()

    def call() -> Answer:
        for _ in range(FITS):
            fit = lineal.fit_arrays(X, y)
            errors, r_squared = fit.std_error, fit.r_squared
        return {"std_error": errors, "r_squared": {"y": r_squared}}

    return call


@Prepared
def statsmodels(task: Task) -> Call:
    from statsmodels.regression.linear_model import OLS

    X, Y = _matrices(task)
    X, y = np.c_[np.ones(len(X)), X], Y[:, 0].copy()

    def call() -> Answer:
        for _ in range(FITS):
            fit = OLS(y, X).fit()
            errors, r_squared = fit.bse, fit.rsquared
        errors = dict(zip(TERMS, errors.tolist(), strict=True))
        return {"std_error": errors, "r_squared": {"y": r_squared}}

    return call


def _slopes(fits: list[lineal.Fit]) -> Answer:
    return {
        "estimate": {f"y{at}": fit.coef["x1"] for at, fit in enumerate(fits, 1)},
        "std_error": {f"y{at}": fit.std_error["x1"] for at, fit in enumerate(fits, 1)},
    }


@Prepared
def together(task: Task) -> Call:
    X, Y = _matrices(task)
    return lambda: _slopes(list(lineal.fit_arrays(X, Y).fits.values()))


@Prepared
def one_by_one(task: Task) -> Call:
    X, Y = _matrices(task)
    return lambda: _slopes([lineal.fit_arrays(X, y) for y in Y.T])

"""The peers that fit a table that is already in memory."""

from typing import Any

import numpy as np
import polars as pl
import polars_ds

from peers import Answer, Call, Prepared, Task


def _named(frame: pl.DataFrame, **kinds: Any) -> Answer:
    terms = [*frame.columns[:-1], "(Intercept)"]
    return {kind: dict(zip(terms, values, strict=True)) for kind, values in kinds.items()}


@Prepared
def report(task: Task) -> Call:
    frame = pl.read_parquet(task.data).rechunk()

    def call() -> Answer:
        query = polars_ds.lin_reg_report(*frame.columns[:-1], target="y", add_bias=True)
        rows = frame.select(query).to_series().struct
        return _named(frame, estimate=rows["beta"].to_list(), std_error=rows["std_err"].to_list())

    return call


@Prepared
def coefficients(task: Task) -> Call:
    frame = pl.read_parquet(task.data).rechunk()

    def call() -> Answer:
        # Its default test for a singular design gives up on 300 honest columns.
        query = polars_ds.lin_reg(*frame.columns[:-1], target="y", add_bias=True, singular_x_tol=0)
        return _named(frame, estimate=frame.select(query).item().to_list())

    return call


@Prepared
def statsmodels(task: Task) -> Call:
    from statsmodels.regression.linear_model import OLS

    frame = pl.read_parquet(task.data)
    X, y = np.c_[frame.drop("y").to_numpy(), np.ones(len(frame))], frame["y"].to_numpy()

    def call() -> Answer:
        fit = OLS(y, X).fit()
        return _named(frame, estimate=fit.params.tolist(), std_error=fit.bse.tolist())

    return call

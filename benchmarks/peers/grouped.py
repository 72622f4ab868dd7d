"""polars-ds, fitting one model for each group or window."""

from pathlib import Path

import polars as pl
import polars_ds

from peers import Answer, Call, Prepared, Task
from peers.frames import design, estimates


def by_firm(task: Task) -> Answer:
    frame = design(task, "firm")
    *predictors, response, _ = frame.columns
    fit = polars_ds.lin_reg(*predictors, target=response, add_bias=True).alias("fit")
    fits = frame.group_by("firm").agg(fit)["fit"]
    *slopes, intercept = fits.list.to_array(len(predictors) + 1).to_numpy().mean(axis=0)
    return estimates(frame, intercept, slopes)


def printed(task: Task) -> Answer:
    """The mean of each term's estimates in lineal's CSV."""
    rows = pl.scan_csv(Path(task.scratch) / "printed")
    return {"estimate": dict(rows.group_by("term").agg(pl.mean("estimate")).collect().rows())}


@Prepared
def rolling(task: Task) -> Call:
    """It gives no errors, and trusts the rows to be in order."""
    frame = pl.read_csv(task.data).rechunk()
    fit = polars_ds.rolling_lin_reg("mkt", target="ret", window_size=60, add_bias=True)
    beta = fit.over("asset").struct.field("coeffs").list.first()
    return lambda: _betas(frame.select(beta).to_series())


def _betas(betas: pl.Series) -> Answer:
    return {"estimate": {"mean": betas.to_frame("beta").mean().item()}}


def mean_beta(windows: pl.DataFrame) -> Answer:
    return _betas(windows.filter(term="mkt")["estimate"])


def read_windows(task: Task) -> Answer:
    return mean_beta(pl.read_csv(Path(task.scratch) / "printed"))

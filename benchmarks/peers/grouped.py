"""polars-ds, fitting one model for each group."""

import polars_ds

from peers import Answer, Task
from peers.frames import design, estimates


def by_firm(task: Task) -> Answer:
    frame = design(task, "firm")
    *predictors, response, _ = frame.columns
    fit = polars_ds.lin_reg(*predictors, target=response, add_bias=True).alias("fit")
    fits = frame.group_by("firm").agg(fit)["fit"]
    *slopes, intercept = fits.list.to_array(len(predictors) + 1).to_numpy().mean(axis=0)
    return estimates(frame, intercept, slopes)

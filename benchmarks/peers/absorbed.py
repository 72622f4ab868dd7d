"""pyfixest's preconditioned solver, the fastest peer where levels are badly linked."""

import polars as pl
import pyfixest

from peers import Answer, Task


def lsmr(task: Task) -> Answer:
    frame = pl.read_csv(task.data).to_pandas()
    fit = pyfixest.feols(task.formula, frame, vcov="iid", demeaner=pyfixest.LsmrDemeaner())
    return {"estimate": fit.coef().to_dict()}

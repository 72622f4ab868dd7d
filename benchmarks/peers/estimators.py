"""lineal's estimators and scikit-learn's, on the same matrices. Columns named y… are targets."""

from types import ModuleType

import numpy as np
import polars as pl
from sklearn import linear_model
from sklearn.preprocessing import OneHotEncoder

import lineal.sklearn
from peers import Answer, Call, Prepared, Task


def _fit(library: ModuleType, task: Task) -> Call:
    frame = pl.read_parquet(task.data)
    X, y = (frame.select(f"^{start}.*$").to_numpy(order="c") for start in "xy")
    X = OneHotEncoder().fit_transform(X) if X.dtype.kind == "i" else X
    y = y[:, 0] if y.shape[1] == 1 else y
    estimator = getattr(library, task.options["estimator"])(task.options["alpha"])

    def call() -> Answer:
        last = np.atleast_2d(estimator.fit(X, y).coef_)[-1]
        return {"estimate": {f"x{at}": value for at, value in enumerate(last.tolist(), 1)}}

    return call


@Prepared
def ours(task: Task) -> Call:
    return _fit(lineal.sklearn, task)


@Prepared
def theirs(task: Task) -> Call:
    return _fit(linear_model, task)

"""Linear regression that is fast, exact and not a black box.

>>> import lineal
>>> fit = lineal.fit("price ~ area", "sample:houses")
>>> round(fit.coef["area"], 3)
111.694

`lineal.sklearn` has the estimators for scikit-learn.
"""

from lineal._errors import (
    ConvergenceError,
    DataError,
    FileError,
    FormulaError,
    LinealError,
    LinealWarning,
    ModelError,
    UsageError,
)
from lineal._fit import Fit, fit, fit_arrays, load
from lineal._lineal import VERSION as __version__
from lineal._results import Result, Table
from lineal._samples import sample, samples

__all__ = [
    "ConvergenceError",
    "DataError",
    "FileError",
    "Fit",
    "FormulaError",
    "LinealError",
    "LinealWarning",
    "ModelError",
    "Result",
    "Table",
    "UsageError",
    "__version__",
    "fit",
    "fit_arrays",
    "load",
    "sample",
    "samples",
]

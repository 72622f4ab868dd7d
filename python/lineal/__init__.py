"""Linear regression that is fast, exact and not a black box.

>>> import lineal
>>> fit = lineal.fit("price ~ area", "sample:houses")
>>> round(fit.coef["area"], 3)
111.694

`lineal.sklearn` has the estimators for scikit-learn.
"""

from lineal._arrays import fit_arrays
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
from lineal._fit import Fit
from lineal._fitting import fit, load
from lineal._lineal import VERSION as __version__
from lineal._results import Check, Effects, Figure, Hypothesis, Result, Score, Table
from lineal._samples import sample, samples, simulate
from lineal._show import show
from lineal._survey import Comparison, Exploration, compare, explore
from lineal._windows import Windows

__all__ = [
    "Check",
    "Comparison",
    "ConvergenceError",
    "DataError",
    "Effects",
    "Exploration",
    "Figure",
    "FileError",
    "Fit",
    "FormulaError",
    "Hypothesis",
    "LinealError",
    "LinealWarning",
    "ModelError",
    "Result",
    "Score",
    "Table",
    "UsageError",
    "Windows",
    "__version__",
    "compare",
    "explore",
    "fit",
    "fit_arrays",
    "load",
    "sample",
    "samples",
    "show",
    "simulate",
]

"""The keyword options, for type checkers. A test holds them to the library's own declaration."""

from collections.abc import Sequence
from typing import Any, Literal, TypedDict

StandardErrors = Literal["classical", "hc0", "hc1", "hc2", "hc3", "hac", "driscoll-kraay", "cr1"]


PlotKind = Literal[
    "fit",
    "residuals",
    "qq",
    "scale",
    "leverage",
    "order",
    "histogram",
    "effects",
    "response",
    "event",
    "coefficients",
    "focus",
    "loss",
    "surface",
    "path",
    "forecast",
    "rolling",
]
Assumption = Literal[
    "functional_form",
    "zero_mean",
    "exogeneity",
    "independence",
    "constant_variance",
    "no_collinearity",
    "normality",
]


class SimulateOptions(TypedDict, total=False):
    """Those of `lineal simulate --help`."""

    rows: int | None
    slopes: float | Sequence[float] | None
    intercept: float | None
    noise: float | None
    violate: Assumption | None
    seed: int | None


class FileOptions(TypedDict, total=False):
    """How to read a file. `na` also applies to a table in memory."""

    na: str | float | Sequence[str | float] | None
    sheet: str | int | None
    separator: str | None
    decimal: str | None
    header: bool | None
    skip: int | None
    subheader: int | None
    last_line: int | None
    quotes: Literal["double", "backslash"] | None
    totals: bool | None
    encoding: str | None
    dates: Literal["dmy", "mdy", "ymd"] | None
    century: int | None
    text: str | Sequence[str] | None


class ReadOptions(FileOptions, total=False):
    """The same with `percent`, which `predict` names itself."""

    percent: Literal["points", "fraction"] | None


class ModelOptions(TypedDict, total=False):
    """The options of a fit that name no column."""

    where: str | None
    loss: Literal["huber", "bisquare"] | None
    quantile: float | None
    nonnegative: str | Sequence[str] | None
    family: Literal["gaussian", "binomial", "poisson", "gamma", "negbin", "quasipoisson"] | None
    link: Literal["identity", "logit", "probit", "log", "inverse"] | None
    ml: bool | None
    method: Literal["exact", "descent", "boost"] | None
    rate: float | None
    steps: int | Literal["cv"] | None
    plain: bool | None
    ridge: float | Literal["cv"] | None
    lasso: float | Literal["cv"] | None
    l1_ratio: float | None
    unpenalized: str | Sequence[str] | None
    se: StandardErrors | None
    lags: int | None
    level: float | None
    test: str | Sequence[str] | None
    anova: bool | None
    cv: int | None
    seed: int | None
    threads: int | None


class FitOptions(ReadOptions, ModelOptions, total=False):
    """Those of `lineal fit --help`, but for `window` and `holdout`, which `fit` names itself."""

    weights: str | None
    counts: str | None
    by: str | Sequence[str] | None
    time: str | None
    unit: str | Sequence[str] | None
    cluster: str | Sequence[str] | None
    folds: str | None


class ArrayOptions(ModelOptions, total=False):
    """Those of `fit_arrays`, which takes values where `fit` takes a column's name."""

    weights: Any
    counts: Any
    by: Any
    time: Any
    unit: Any
    cluster: Any
    folds: Any
    holdout: Any
    window: Any
    na: Any
    percent: Any

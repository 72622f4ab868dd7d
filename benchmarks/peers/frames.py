"""Peers that need only polars and numpy."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

from peers import Answer, Task


def scan(data: str) -> pl.LazyFrame:
    if data.endswith(".parquet"):
        return pl.scan_parquet(data)
    if data.endswith("semicolon.csv"):
        return pl.scan_csv(data, separator=";", decimal_comma=True)
    return pl.scan_csv(f"{data}/*.csv" if Path(data).is_dir() else data)


def columns(term: str, frame: pl.DataFrame) -> dict[str, pl.Expr]:
    """The design columns of a term, in as much of the formula language as the jobs use."""
    if ":" in term:
        left, right = (columns(part, frame).items() for part in term.split(":"))
        return {f"{a}:{b}": x * y for a, x in left for b, y in right}
    if call := re.fullmatch(r"(\w+)\((\w+)\)", term):
        return {term: getattr(pl.col(call[2]), call[1])()}
    if term.endswith("^2"):
        return {term: pl.col(term.removesuffix("^2")) ** 2}
    if frame[term].dtype == pl.String:
        levels = frame[term].unique().sort()[1:]
        return {f"{term}[{level}]": (pl.col(term) == level).cast(pl.Float64) for level in levels}
    return {term: pl.col(term)}


def design(task: Task, *extra: str) -> pl.DataFrame:
    """The complete rows of the predictors, then the response, then any `extra` columns."""
    response, predictors = task.formula.split(" ~ ")
    if predictors == ".":
        frame = scan(task.data).collect()
    else:
        used = dict.fromkeys([*re.findall(r"\b[a-z]\w*\b(?!\()", task.formula), *extra])
        frame = scan(task.data).select(list(used)).collect()
        terms = [*predictors.split(" + "), response, *extra]
        frame = frame.select(**{k: v for term in terms for k, v in columns(term, frame).items()})
    return frame.drop_nulls()


def estimates(frame: pl.DataFrame, intercept: float, slopes: Iterable[float]) -> Answer:
    named = dict(zip(frame.columns, map(float, slopes), strict=False))
    return {"estimate": {"(Intercept)": float(intercept)} | named}


def normal_equations(task: Task) -> Answer:
    """Bare coefficients by the quickest route: one product, and no copy for a column of ones."""
    frame = design(task)
    table = frame.to_numpy().astype(np.float64, copy=False)
    means = table.mean(axis=0)
    products = table.T @ table - len(table) * np.outer(means, means)
    slopes = np.linalg.solve(products[:-1, :-1], products[:-1, -1])
    return estimates(frame, means[-1] - means[:-1] @ slopes, slopes)


def newey_west(task: Task) -> Answer:
    """Standard errors over 20 lags, with the rows in order of the first predictor."""
    frame = design(task)
    frame = frame.sort(frame.columns[0], maintain_order=True)
    X, y = np.c_[frame[:, :-1].to_numpy(), np.ones(len(frame))], frame[:, -1].to_numpy()
    bread = np.linalg.inv(X.T @ X)
    scores = X * (y - X @ (bread @ (X.T @ y)))[:, None]
    meat = scores.T @ scores
    for lag in range(1, 21):
        lagged = scores[lag:].T @ scores[:-lag]
        meat += (1 - lag / 21) * (lagged + lagged.T)
    *slopes, intercept = np.sqrt(np.diag(bread @ meat @ bread))
    return {"std_error": estimates(frame, intercept, slopes)["estimate"]}


def count(task: Task) -> Answer:
    """Decompresses the file and parses no field."""
    scan(task.data).select(pl.len()).collect()
    return {}


def _predicted(task: Task) -> pl.DataFrame:
    fit = json.loads(Path(task.scratch, "setup.json").read_bytes())
    intercept, *slopes = fit["coefficients"]
    products = (pl.col(row["term"]) * row["estimate"] for row in slopes)
    prediction = intercept["estimate"] + pl.sum_horizontal(products)
    return scan(task.data).with_columns(prediction=prediction).collect()


def predict(task: Task) -> Answer:
    frame = _predicted(task)
    frame.write_csv(Path(task.scratch, "peer.csv"))
    return _predictions(frame["prediction"])


def predict_to_parquet(task: Task) -> Answer:
    frame = _predicted(task)
    frame.write_parquet(Path(task.scratch, "peer.parquet"), compression="snappy")
    return _predictions(frame["prediction"])


def read_predictions(task: Task) -> Answer:
    written = next(Path(task.scratch).glob("output.*"))
    return _predictions(scan(str(written)).collect()["prediction"])


def describe(task: Task) -> Answer:
    """Each column's range, mean, spread and correlation with the last."""
    frame = scan(task.data).collect()
    frame.describe(percentiles=None)
    frame.select(pl.corr(name, frame.columns[-1]).alias(name) for name in frame.columns)
    return {}


def _predictions(column: pl.Series) -> Answer:
    rows = range(0, len(column), len(column) // 100)
    return {"prediction": {f"row {row}": column[row] for row in rows}}


def simulate(task: Task) -> Answer:
    random = np.random.default_rng(1)
    x = random.uniform(0, 10, task.rows)
    frame = pl.DataFrame({"x": x, "y": 30 * x + random.normal(0, 20, task.rows)})
    frame.write_csv(Path(task.scratch, "peer.csv"))
    return _simulation(frame)


def read_simulation(task: Task) -> Answer:
    return _simulation(pl.read_csv(Path(task.scratch, "output.csv")))


def _simulation(frame: pl.DataFrame) -> Answer:
    spread = frame.head(100_000).select(pl.col("y").std()).item()
    return {"count": {"rows": frame.height}, "spread": {"y": spread}}

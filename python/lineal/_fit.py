"""A fitted model, and what can be asked of it."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from lineal import _lineal
from lineal._data import Rows, columns_of, is_unnamed
from lineal._errors import ModelError, UsageError, warn
from lineal._keys import TidyColumn, as_pandas, as_polars, as_table, labelled, unused
from lineal._options import FileOptions, PlotKind, ReadOptions, StandardErrors
from lineal._results import Check, Effects, Figure, Hypothesis, Path, Result, Score, Table

if TYPE_CHECKING:
    from typing_extensions import Unpack

_NUMBERS = ("estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high")


class Fit(Result):
    """A fitted model. Print it for its summary.

    Each key of `to_dict()` is an attribute, and is `None` where the data cannot determine it.
    Among the numbers by term, such as `coef`, those are NaN.

    With `by` or several responses it stands for them all, and `fits` has each one.

    >>> rows = {"x": [0, 1, 2, 3], "y": [1, 3, 5, 8]}
    >>> fit = lineal.fit("y ~ x", rows)
    >>> fit.n, fit.df_residual
    (4, 2)
    """

    formula: str
    response: str
    method: str
    n: int
    n_dropped: int
    df_residual: int
    r_squared: float | None
    adj_r_squared: float | None
    mse: float | None
    rmse: float | None
    sigma: float | None
    log_likelihood: float | None
    aic: float | None
    bic: float | None
    f_statistic: dict[str, Any] | None
    notes: list[dict[str, str]]
    level: float
    coefficients: list[dict[str, Any]]
    standard_errors: dict[str, Any] | None
    reference_levels: list[dict[str, str]]
    missing: list[dict[str, Any]]
    # A fit has these only if its model or its options call for them.
    group: str
    by: str
    responses: list[str]
    not_fitted: list[dict[str, str]]
    multivariate: dict[str, Any]
    iterations: dict[str, Any]
    penalty: dict[str, Any]
    r_squared_centered: float
    deviance: float
    generalized: dict[str, Any]
    resistance: dict[str, Any]
    quantile: dict[str, Any]
    instruments: dict[str, Any]
    tests: list[dict[str, Any]]
    test: dict[str, Any]
    difference: dict[str, Any]
    anova: list[dict[str, Any]]
    cv: dict[str, Any]
    holdout: dict[str, Any]
    absorbed: list[dict[str, Any]]
    r_squared_within: float | None
    random_effects: list[dict[str, Any]]
    reml_criterion: float | None
    r_squared_marginal: float | None
    r_squared_conditional: float | None
    _options: dict[str, Any] | None = None

    def __init__(self, native: _lineal.Fit, rows: Rows | None = None) -> None:
        self._native, self._rows = native, rows

    @cached_property
    def _shown(self) -> _lineal.Shown:  # type: ignore[override]
        return self._native.summary()

    @cached_property
    def coef(self) -> dict[str, float]:
        """The estimates, by term.

        >>> rows = {"x": [0, 1, 2, 3], "y": [1, 3, 5, 8]}
        >>> fit = lineal.fit("y ~ x", rows)
        >>> round(fit.coef["x"], 6)
        2.3
        """
        return self._native.by_term("estimate")

    @cached_property
    def std_error(self) -> dict[str, float]:
        """The standard errors, by term.

        >>> rows = {"x": [0, 1, 2, 3], "y": [1, 3, 5, 8]}
        >>> fit = lineal.fit("y ~ x", rows)
        >>> round(fit.std_error["x"], 3)
        0.173
        """
        return self._native.by_term("std_error")

    @cached_property
    def statistic(self) -> dict[str, float]:
        """Each estimate over its standard error, by term.

        >>> rows = {"x": [0, 1, 2, 3], "y": [1, 3, 5, 8]}
        >>> fit = lineal.fit("y ~ x", rows)
        >>> round(fit.statistic["x"], 1)
        13.3
        """
        return self._native.by_term("statistic")

    @cached_property
    def p_value(self) -> dict[str, float]:
        """The two-sided p-values, by term.

        >>> rows = {"x": [0, 1, 2, 3], "y": [1, 3, 5, 8]}
        >>> fit = lineal.fit("y ~ x", rows)
        >>> round(fit.p_value["x"], 4)
        0.0056
        """
        return self._native.by_term("p_value")

    @cached_property
    def conf_int(self) -> dict[str, tuple[float, float]]:
        """The confidence intervals, by term.

        >>> rows = {"x": [0, 1, 2, 3], "y": [1, 3, 5, 8]}
        >>> fit = lineal.fit("y ~ x", rows)
        >>> [round(end, 2) for end in fit.conf_int["x"]]
        [1.55, 3.05]
        """
        low, high = self._native.by_term("conf_low"), self._native.by_term("conf_high")
        return {term: (low[term], high[term]) for term in low}

    @cached_property
    def covariance(self) -> NDArray[np.float64]:
        """The covariance matrix of the estimates, in the order of `coef`.

        >>> rows = {"x": [0, 1, 2, 3], "y": [1, 3, 5, 8]}
        >>> fit = lineal.fit("y ~ x", rows)
        >>> fit.covariance.round(3).tolist()
        [[0.105, -0.045], [-0.045, 0.03]]
        """
        return np.array(self._native.covariance())

    @cached_property
    def fits(self) -> dict[Any, "Fit"]:
        """Each fit by its group, or its response, or for several of both by `(group, response)`.

        A group is the value that the data has; with `by="a:b"`, a tuple of them.

        >>> list(lineal.fit("price ~ area", "sample:houses", by="central_air").fits)
        ['N', 'Y']
        """
        members = self._native.members()
        if not members:
            return {self._values.get("group", self.response): self}
        groups = self._native.keys()
        table = self._rows.tidy(groups) if self._rows else as_table(groups)
        parts = [_plain(table[name]) for name, *_ in groups]
        if len({response for _, response, _ in members}) > 1:
            parts.append([response for _, response, _ in members])
        keys = parts[0] if len(parts) == 1 else zip(*parts, strict=True)
        return {key: Fit(of, self._rows) for key, (*_, of) in zip(keys, members, strict=True)}

    def _columns(self) -> list[TidyColumn]:
        members = self._native.members() or [(None, "", self._native)]
        terms = [list(fit.by_term("estimate")) for *_, fit in members]
        rows = np.repeat(np.arange(len(members)), [len(own) for own in terms])
        groups = self._native.keys()
        keys = [*groups]
        taken = [name for name, *_ in groups]
        if len({response for _, response, _ in members}) > 1:
            keys.append(labelled(unused("response", taken), [name for _, name, _ in members]))
        columns = [(name, kind, codes[rows], labels) for name, kind, codes, labels in keys]
        columns.append(labelled(unused("term", taken), [term for own in terms for term in own]))
        for name in _NUMBERS:
            values = [value for *_, fit in members for value in fit.by_term(name).values()]
            columns.append((unused(name, taken), "number", np.array(values), None))
        return columns

    def table(self) -> Table:
        """The coefficients, a row for each. Several fits add the columns of `by`, or `response`.

        >>> fit = lineal.fit("price ~ area", "sample:houses")
        >>> fit.table()["term"]
        ['(Intercept)', 'area']
        """
        columns = self._columns()
        table = as_table(columns)
        table.update({name: table[name].tolist() for name, kind, *_ in columns if kind == "text"})
        return table

    def to_pandas(self) -> Any:
        """The coefficients as a pandas data frame, indexed by any groups or responses, and term.

        >>> fit = lineal.fit("price ~ area", "sample:houses")
        >>> fit.to_pandas().index.tolist()
        ['(Intercept)', 'area']
        """
        frame = as_pandas(self._columns(), self._rows and self._rows.data)
        return frame.set_index(list(frame.columns[: -len(_NUMBERS)]))

    def to_polars(self) -> Any:
        """The coefficients as a polars data frame.

        >>> fit = lineal.fit("price ~ area", "sample:houses")
        >>> fit.to_polars().columns[:3]
        ['term', 'estimate', 'std_error']
        """
        return as_polars(self._columns(), self._rows and self._rows.data)

    def hypothesis(self, text: str) -> Hypothesis:
        """Tests hypotheses together, as in `"a = b, c = 0"`, by the fit's own standard errors.

        >>> rows = {"x": [0, 1, 2, 3], "y": [1, 3, 5, 8]}
        >>> fit = lineal.fit("y ~ x", rows)
        >>> round(fit.hypothesis("x = 2").value, 6)
        3.0
        """
        return Hypothesis(self._native.hypothesis(text))

    def with_errors(
        self,
        se: StandardErrors | None = None,
        data: Any = None,
        *,
        cluster: str | Sequence[str] | None = None,
        lags: int | None = None,
        time: str | None = None,
        level: float | None = None,
        **reading: "Unpack[ReadOptions]",
    ) -> "Fit":
        """The same estimates with other standard errors, which takes the rows again.

        `se` or `cluster` replaces the fit's own errors, but `"cr1"` keeps its clusters. The other
        options change only what they name.

        >>> fit = lineal.fit("price ~ area", "sample:houses")
        >>> fit.with_errors("hc3").std_error["area"] > fit.std_error["area"]
        True
        """
        rows = self._rows_of(data, reading)
        _refuse(reading)
        errors = {"se": se, "cluster": cluster, "lags": lags}
        given = {"time": time, "level": level}
        result = Fit(self._native.with_errors(rows.native, errors | given), rows)
        if self._options is not None:
            is_modified = cluster is None and se in (None, "cr1")
            kept = {k: v for k, v in self._options.items() if is_modified or k not in errors}
            result._options = kept | {k: v for k, v in (errors | given).items() if v is not None}
        warn(result._native.warnings())
        return result

    def score(self, data: Any, **reading: "Unpack[ReadOptions]") -> Score:
        """Measures the error on rows that have the response. Each counts once.

        >>> rows = {"x": [0, 1, 2, 3], "y": [1, 3, 5, 8]}
        >>> fit = lineal.fit("y ~ x", rows)
        >>> round(fit.score({"x": [1, 2], "y": [3, 5]}).mae, 6)
        0.25
        """
        rows = self._rows_of(data, reading)
        _refuse(reading)
        return Score(self._native.score(rows.native))

    def design(
        self, data: Any = None, *, output: Path | None = None, **reading: "Unpack[ReadOptions]"
    ) -> Any:
        """The design matrix: a column for each coefficient, in the form that `predict` gives.

        Levels, centres and knots are the fit's. A row with a gap or a new level is all missing.

        >>> rows = {"x": [0, 1, 2, 3], "y": [1, 3, 5, 8]}
        >>> fit = lineal.fit("y ~ x", rows)
        >>> fit.design({"x": [2, 3]})["x"].tolist()
        [2.0, 3.0]
        """
        rows = self._rows_of(data, reading)
        _refuse(reading)
        return rows.map(self._designed, output, is_table=True)

    def _designed(self, data: _lineal.Data, output: Path | None) -> Any:
        return self._native.design(data, output)

    def predict(
        self,
        data: Any = None,
        *,
        ahead: int | None = None,
        interval: Literal["mean", "prediction"] | None = None,
        level: float | None = None,
        scale: Literal["response", "mean", "model"] = "response",
        terms: bool = False,
        percent: Literal["points", "fraction"] | None = None,
        output: Path | None = None,
        **reading: "Unpack[FileOptions]",
    ) -> Any:
        """Predicts each row of `data`, in order; by default, of the data that was fitted.

        A row that cannot be predicted gets a missing value, and a `LinealWarning` says why.

        >>> rows = {"x": [0, 1, 2, 3], "y": [1, 3, 5, 8]}
        >>> fit = lineal.fit("y ~ x", rows)
        >>> fit.predict({"x": [1, 2]}).round(6).tolist()
        [3.1, 5.4]

        Args:
            ahead: Forecasts so many times after the data ends, in place of its own rows. The
                result is a table of the times, the predictions and their intervals.
            interval: Adds `lower` and `upper`, for the mean of many such rows or for a new one.
            level: The interval's coverage; the model's own by default.
            scale: `"response"` undoes a transform such as `log(y)`, which gives a median;
                `"mean"` gives the mean; and `"model"` does not undo it.
            terms: Adds a column `term_<name>` for what each term contributes. They add up to the
                prediction on the model's scale.
            percent: For a column that was fitted as per cent, whether bare numbers give 5% as 5
                (`"points"`) or as 0.05 (`"fraction"`).
            output: For data in files, a CSV or Parquet file to write in place of a result.

        Returns:
            For pandas and polars, a series, or with an interval or terms a data frame. For a Spark
            frame, a lazy frame or a DuckDB relation, the same with the new columns after its own.
            Otherwise an array, or a `Table`.
        """
        given = {**reading} if percent is None else {**reading, "percent": percent}
        rows = self._rows_of(data, given)
        if data is None:
            if self._values.get("group") is not None:
                raise UsageError(
                    "one group's fit needs the rows to predict\nhelp: give it the data"
                )
            # A query's predictions come beside its own rows, whatever those are by then.
            if not rows.is_query:
                self._with_rows(None, {})
        options = {"interval": interval, "level": level, "scale": scale, "terms": terms, **given}
        if ahead is not None:
            path = output and os.path.expanduser(output)
            columns, notes = self._native.forecast(rows.native, max(ahead, 0), options, path)
            warn(notes)
            return None if output else rows.tidy(columns)
        if rows.spark and self._native.has_lags():
            raise UsageError(
                "a lag needs the rows in order of time, and on Spark they have none\n"
                "help: make that column there, with a window function, and fit the model to it"
            )
        sql = None if given or interval or terms else partial(self._sql, rows.native, scale)
        return rows.map(partial(self._predicted, options), output, sql)

    def _sql(self, data: _lineal.Data, scale: str, dialect: str) -> str | None:
        """The expression that predicts these rows, if there is one."""
        with suppress(ModelError):
            if self._native.sql_suits(data):
                return self._native.to_sql({"dialect": dialect, "scale": scale})
        return None

    def _predicted(self, options: dict[str, Any], data: _lineal.Data, output: Path | None) -> Any:
        return self._native.predict(data, options, output)

    def to_sql(
        self,
        dialect: Literal["duckdb", "postgres", "spark", "sqlite"] = "duckdb",
        *,
        scale: Literal["response", "mean", "model"] = "response",
    ) -> str:
        """One SQL expression that predicts as `predict` does, with NULL for no prediction.

        >>> fit = lineal.fit("price ~ area", "sample:houses")
        >>> query = f"SELECT *, {fit.to_sql('postgres')} AS prediction FROM houses"
        """
        return self._native.to_sql({"dialect": dialect, "scale": scale})

    def residuals(self, data: Any = None, **reading: "Unpack[ReadOptions]") -> Any:
        """Each row's response less its fitted value, in the form that `predict` gives.

        After `log(y)` it is in logs, and for a family it is in the response's own units.

        >>> rows = {"x": [0, 1, 2, 3], "y": [1, 3, 5, 8]}
        >>> fit = lineal.fit("y ~ x", rows)
        >>> fit.residuals().round(6).tolist()
        [0.2, -0.1, -0.4, 0.3]
        """
        return self._influence(data, reading, None, only="residual")

    def influence(
        self, data: Any = None, *, output: Path | None = None, **reading: "Unpack[ReadOptions]"
    ) -> Any:
        """Each row's `fitted`, `residual`, `leverage`, `studentized_residual` and `cooks_distance`.

        They line up with the data, as `predict`'s results do, and are missing for a dropped row.

        >>> rows = {"x": [0, 1, 2, 3], "y": [1, 3, 5, 8]}
        >>> fit = lineal.fit("y ~ x", rows)
        >>> fit.influence()["leverage"].round(6).tolist()
        [0.7, 0.3, 0.3, 0.7]
        """
        return self._influence(data, reading, output, only=None)

    def _influence(self, data: Any, reading: Any, output: Path | None, only: str | None) -> Any:
        native, rows = self._with_rows(data, reading)
        prepared = _lineal.prepare_influence(native, rows.native)
        return rows.map(
            partial(_influence, prepared, only, (self._options or {}).get("threads")), output
        )

    def check(
        self,
        data: Any = None,
        *,
        focus: str | None = None,
        verbose: bool = False,
        **reading: "Unpack[ReadOptions]",
    ) -> Check:
        """Judges the seven assumptions, and finds the most influential rows.

        >>> fit = lineal.fit("price ~ area", "sample:houses")
        >>> fit.check().verdicts["constant_variance"]
        'fail'

        Args:
            data: The rows that were fitted. Only a loaded model needs them, here and in `explain`,
                `plot`, `report`, `residuals` and `influence`.
            focus: A coefficient to follow under other errors, rows and models.
            verbose: Also print each verdict's evidence, and the classic tests.
        """
        native, rows = self._with_rows(data, reading)
        shown, notes = _lineal.check(native, rows.native, verbose, focus)
        warn(notes)
        return Check(shown)

    def effects(
        self,
        data: Any = None,
        *,
        of: str | list[str] | None = None,
        within: str | None = None,
        at: str | list[str] | None = None,
        pairs: bool = False,
        balanced: bool = False,
        relative: bool = False,
        **reading: "Unpack[ReadOptions]",
    ) -> Effects:
        """What each variable does, through all its terms, on average over the fitted rows.

        >>> rows = {"x": [0, 1, 2, 3], "y": [1, 3, 5, 8]}
        >>> fit = lineal.fit("y ~ x", rows)
        >>> fit.effects().table()["estimate"].round(6).tolist()
        [2.3]

        Args:
            of: Only these variables.
            within: Among the rows of each level of this column.
            at: With a variable set to some values, as in `"age = 40, 60"`.
            pairs: Compare all the levels with each other, and allow for their number.
            balanced: Weigh the levels of the other factors equally.
            relative: As a share of the mean: lift.
        """
        native, rows = self._with_rows(data, reading)
        options = {"of": of, "within": within, "at": at}
        switches = {"pairs": pairs, "balanced": balanced, "relative": relative}
        return Effects(_lineal.effects(native, rows.native, {**options, **switches}))

    def explain(self, data: Any = None, **reading: "Unpack[ReadOptions]") -> Result:
        """The working, step by step, in this data's own numbers.

        >>> rows = {"x": [0, 1, 2, 3], "y": [1, 3, 5, 8]}
        >>> fit = lineal.fit("y ~ x", rows)
        >>> working = fit.explain().format("markdown")
        """
        native, rows = self._with_rows(data, reading)
        return Result(_lineal.explain(native, rows.native))

    def plot(
        self,
        kind: PlotKind = "fit",
        data: Any = None,
        *,
        term: str | None = None,
        of: str | None = None,
        within: str | None = None,
        ahead: int | None = None,
        title: str | None = None,
        **reading: "Unpack[ReadOptions]",
    ) -> Figure:
        """Draws one picture.

        >>> fit = lineal.fit("price ~ area", "sample:houses")
        >>> fit.plot("qq").save("qq.svg")

        Args:
            kind: `"fit"`, `"residuals"`, `"qq"`, `"scale"`, `"leverage"`, `"order"`,
                `"histogram"`, `"response"`, `"event"`, `"effects"`, `"coefficients"`, `"focus"` or
                `"forecast"`; for descent, boosting and penalties, `"loss"`, `"surface"` or
                `"path"`.
            term: The term whose `"effects"` or `"focus"` to draw.
            of: The variable whose `"response"` or `"event"` to draw.
            within: For a `"response"`, a column whose levels each get a line.
            ahead: How many times a forecast has; 12 by default.
            title: A title in place of the picture's own.
        """
        native, rows = self._with_rows(data, reading)
        options = {"kind": kind, "term": term, "of": of, "within": within, "ahead": ahead}
        return Figure(_lineal.plot(native, rows.native, {**options, "title": title}))

    def report(
        self,
        path: Path,
        data: Any = None,
        *,
        focus: str | None = None,
        **reading: "Unpack[ReadOptions]",
    ) -> None:
        """Writes the whole analysis, with pictures, as one HTML file that needs no network.

        >>> fit = lineal.fit("price ~ area", "sample:houses")
        >>> fit.report("report.html")
        """
        native, rows = self._with_rows(data, reading)
        _lineal.report(native, rows.native, os.path.expanduser(path), self._call(), focus)

    def _call(self) -> str:
        """The Python that makes this fit again, if that is known."""
        if self._options is None:
            return ""
        given = [repr(self.formula), "data"]
        given += [f"{name}={value!r}" for name, value in self._options.items()]
        return f"lineal.fit({', '.join(given)})"

    def trace(self) -> Table:
        """For descent, boosting and penalties: the loss and coefficients, by step or penalty.

        >>> steps = lineal.fit("price ~ area", "sample:houses", method="boost", steps=20).trace()
        """
        return Table(self._native.trace())

    def _with_rows(self, data: Any, reading: Any) -> tuple[_lineal.Fit, Rows]:
        """The fit and its own rows. Rows that could be others are put to the test of a refit."""
        rows = self._rows_of(data, reading)
        _refuse(reading)
        if data is not None:
            return self._native.refit(rows.native), rows
        now = rows.afresh()
        if rows.can_change or now is not rows:
            self._native.refit(now.native)
        return self._native, now

    def _rows_of(self, data: Any, reading: Any) -> Rows:
        if data is None:
            if self._rows is None:
                raise UsageError("a saved model holds no rows, so give it the data")
            return self._rows
        if is_unnamed(data) and "".join(self.formula.split()).endswith(("~.", "~.-1")):
            data = columns_of(data).named(self._native.inputs())
        return Rows(data, reading)

    def save(self, path: Path) -> None:
        """Writes the model file that `lineal.load` and the command line read. It holds no rows.

        >>> fit = lineal.fit("price ~ area", "sample:houses")
        >>> fit.save("model.json")
        """
        self._native.save(os.path.expanduser(path))

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self._native.to_json(),)

    def __copy__(self) -> "Fit":
        return self

    def __deepcopy__(self, memo: object) -> "Fit":
        return self


class _Figure:
    """A single number of a fit. Writing out the whole summary takes longer than a small fit."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, fit: Fit | None, owner: object = None) -> Any:
        return self if fit is None else fit._native.figure(self._name)


for _name in _lineal.FIGURES:
    setattr(Fit, _name, _Figure(_name))


def _refuse(options: Iterable[str]) -> None:
    for name in options:
        raise UsageError(f"there is no option `{name}` here")


def _plain(column: Any) -> list[Any]:
    """The values of any library's column, as Python's."""
    return list(column.tolist() if isinstance(column, np.ndarray) else column)


def _influence(
    prepared: bytes, only: str | None, threads: int | None, data: _lineal.Data, output: Path | None
) -> Any:
    arrays, notes = _lineal.influence(prepared, data, threads, output)
    return [(name, values) for name, values in arrays if only in (None, name)], notes


def _restored(text: str) -> Fit:
    return Fit(_lineal.Fit.from_json(text))

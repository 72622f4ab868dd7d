"""Results that are not fits: tables of values, documents and pictures."""

import html
import json
import os
from collections.abc import Iterable
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from lineal import _lineal
from lineal._errors import UsageError, warn
from lineal._lineal import Shown

Format = Literal["table", "csv", "markdown", "latex", "html"]
Path = str | os.PathLike[str]

_MOST_LINES = 200
_MOST_HTML = 100_000
_MOST_CELLS = 20
"""How many rows and columns of a table a notebook shows."""


class Table(dict[str, Any]):
    """Columns by name: a plain `dict`, which every library and every lineal function takes.

    >>> table = lineal.Table(x=[1.0, 2.0], g=["a", "b"])
    >>> list(table)
    ['x', 'g']
    """

    def to_pandas(self) -> Any:
        """The columns as a pandas data frame.

        >>> table = lineal.Table(x=[1.0, 2.0], g=["a", "b"])
        >>> table.to_pandas().shape
        (2, 2)
        """
        import pandas

        return pandas.DataFrame(self)

    def to_polars(self) -> Any:
        """The columns as a polars data frame, with null for NaN.

        >>> table = lineal.Table(x=[1.0, 2.0], g=["a", "b"])
        >>> table.to_polars().shape
        (2, 2)
        """
        import polars

        return polars.DataFrame(dict(self), nan_to_null=True)

    def to_arrow(self) -> Any:
        """The columns as a pyarrow table, with null for NaN.

        >>> table = lineal.Table(x=[1.0, 2.0], g=["a", "b"])
        >>> table.to_arrow().shape
        (2, 2)
        """
        import pyarrow

        return pyarrow.table({name: pyarrow.array(self[name], from_pandas=True) for name in self})

    def __repr__(self) -> str:
        def brief(values: Any) -> str:
            return np.array2string(np.asarray(values), 1000, 6, threshold=8, separator=", ")

        return "\n".join(["Table", *(f"  {name}: {brief(self[name])}" for name in self)])

    def _repr_html_(self) -> str:
        def row(tag: str, cells: Iterable[Any]) -> str:
            texts = (f"{cell:.6g}" if isinstance(cell, float) else str(cell) for cell in cells)
            return "".join(
                ["<tr>", *(f"<{tag}>{html.escape(of)}</{tag}>" for of in texts), "</tr>"]
            )

        columns = dict(islice(self.items(), _MOST_CELLS))
        rows = [row("td", of) for of in islice(zip(*columns.values(), strict=False), _MOST_CELLS)]
        size = f"{len(next(iter(self.values()), ())):,} rows, {len(self):,} columns"
        return f"<table>{row('th', columns)}{''.join(rows)}</table><p>{size}</p>"


class _Written:
    """A result written out in every format, which unlike the library's own can be pickled."""

    def __init__(self, shown: Shown) -> None:
        self.json, self._html = shown.json, shown.html()
        self._columns = shown.columns()
        self._texts = {format: shown.render({"format": format}) for format in get_args(Format)}

    def render(self, options: dict[str, Any]) -> str:
        return self._texts[options["format"]]

    def columns(self) -> str:
        return self._columns

    def html(self) -> str:
        return self._html


def _column(cells: list[Any]) -> Any:
    if any(isinstance(cell, str) for cell in cells):
        return [None if cell is None else str(cell) for cell in cells]
    return np.array(cells, float)


class Result:
    """What a command of the same name prints. Each key of its JSON is also an attribute.

    >>> lineal.fit("price ~ area", "sample:houses").explain().n
    2930
    """

    def __init__(self, shown: Shown) -> None:
        self._shown = shown

    def to_dict(self) -> Any:
        """The numbers as plain data: just what `--json` prints, with `None` for `null`.

        >>> result = lineal.fit("price ~ area", "sample:houses").check()
        >>> result.to_dict()["n"]
        2930
        """
        return json.loads(self._shown.json)

    def format(self, format: Format = "table") -> str:
        """The result as text. `csv` is its main table alone, at full precision.

        >>> result = lineal.fit("price ~ area", "sample:houses").check()
        >>> result.format("csv").splitlines()[0]
        'name,verdict,effect,p_value,message,remedy'
        """
        return self._shown.render({"format": format})

    def table(self) -> Table:
        """Its main table, at full precision. Among numbers, a gap is NaN.

        >>> result = lineal.fit("price ~ area", "sample:houses").check()
        >>> result.table()["name"][-1]
        'outliers'
        """
        return Table({name: _column(cells) for name, cells in json.loads(self._shown.columns())})

    def to_pandas(self) -> Any:
        """That table as a pandas data frame.

        >>> result = lineal.fit("price ~ area", "sample:houses").check()
        >>> result.to_pandas().shape
        (8, 6)
        """
        return self.table().to_pandas()

    def to_polars(self) -> Any:
        """That table as a polars data frame.

        >>> result = lineal.fit("price ~ area", "sample:houses").check()
        >>> result.to_polars().shape
        (8, 6)
        """
        return self.table().to_polars()

    @cached_property
    def _values(self) -> dict[str, Any]:
        values = self.to_dict()
        return values if isinstance(values, dict) else {}

    # Type checkers would take any misspelling for an attribute.
    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name.startswith("_") or name not in self._values:
                message = f"this {type(self).__name__} has no attribute {name!r}"
                raise AttributeError(message, name=name, obj=self)
            return self._values[name]

    def __getstate__(self) -> dict[str, Any]:
        return {"_shown": _Written(self._shown)}

    def __dir__(self) -> list[str]:
        return list({*super().__dir__(), *self._values})

    def __str__(self) -> str:
        return self.format().rstrip()

    def __repr__(self) -> str:
        lines = str(self).split("\n")
        if len(lines) > _MOST_LINES:
            lines[30:-15] = [f"... {len(lines) - 45:,} more lines: print() shows them all"]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        whole = self._shown.html()
        return whole if len(whole) <= _MOST_HTML else f"<pre>{html.escape(repr(self))}</pre>"


class Hypothesis(Result):
    """A test of some hypotheses together. If the errors cannot give one, `note` says why.

    >>> rows = {"x": [0, 1, 2, 3], "y": [1, 3, 5, 8]}
    >>> fit = lineal.fit("y ~ x", rows)
    >>> test = fit.hypothesis("x = 2")
    >>> test.df1, round(test.value, 6)
    (1, 3.0)
    """

    hypothesis: str
    value: float | None = None
    """The F statistic; where `df2` is `None`, chi-square over `df1`."""
    df1: int | None = None
    df2: float | None = None
    p_value: float | None = None
    difference: dict[str, Any] | None
    """For a single hypothesis, its left side less its right, with an error and an interval."""
    note: dict[str, str] | None

    def __init__(self, shown: Shown) -> None:
        super().__init__(shown)
        vars(self).update(self._values)

    def __reduce__(self) -> tuple[Any, ...]:
        return Hypothesis, (_Written(self._shown),)


class Score(Result):
    """The error of a fit's predicted means on some rows, in `units`.

    >>> rows = {"x": [0, 1, 2, 3], "y": [1, 3, 5, 8]}
    >>> fit = lineal.fit("y ~ x", rows)
    >>> score = fit.score({"x": [1, 2], "y": [3, 5]})
    >>> score.n, round(score.mae, 6)
    (2, 0.25)
    """

    n: int
    n_dropped: int
    units: str
    rmse: float
    mae: float
    r_squared: float | None


class Check(Result):
    """A fit's summary, and a verdict on each of the seven assumptions.

    >>> check = lineal.fit("price ~ area + central_air", "sample:houses").check()
    >>> check.next["options"]
    ['se="hc3"']
    """

    assumptions: list[dict[str, Any]]
    """Each one's `name`, `verdict`, `effect`, `p_value`, `message` and `remedy`."""
    outliers: dict[str, Any]
    """The `verdict` on outliers and influence, with its `message`, `remedy` and `rows`."""
    next: dict[str, Any] | None
    """All the remedies together: a `formula`, and the `options` to add."""
    focus: dict[str, Any]
    """If a term was named: its `alternatives`, `robustness_value` and `rows_to_flip`."""
    vif: list[dict[str, Any]]
    influential: list[dict[str, Any]]

    def alternatives(self) -> Table:
        """The coefficient in focus under each choice, a row for each.

        >>> check = lineal.fit("price ~ area + baths", "sample:houses").check(focus="area")
        >>> check.alternatives()["name"][0]
        'as fitted'
        """
        if "focus" not in self._values:
            raise UsageError("no term is in focus\nhelp: name one, as in check(focus=...)")
        rows = self.focus["alternatives"]
        names = ["name", "estimate", "conf_low", "conf_high", "p_value"]
        return Table({name: _column([row[name] for row in rows]) for name in names})

    @property
    def verdicts(self) -> dict[str, str]:
        """The verdicts, by assumption.

        >>> fit = lineal.fit("price ~ area", "sample:houses")
        >>> fit.check().verdicts["constant_variance"]
        'fail'
        """
        return {each["name"]: each["verdict"] for each in self.assumptions}

    @property
    def ok(self) -> bool:
        """Whether no assumption fails, and no outliers move the fit.

        >>> fit = lineal.fit("price ~ area", "sample:houses")
        >>> fit.check().ok
        False
        """
        return "fail" not in [*self.verdicts.values(), self.outliers["verdict"]]


class Effects(Result):
    """What each variable does, on average over the fitted rows.

    >>> effects = lineal.fit("price ~ central_air", "sample:houses").effects()
    >>> [mean["level"] for mean in effects.means]
    ['N', 'Y']
    """

    effects: list[dict[str, Any]]
    """Slopes, and differences between levels."""
    means: list[dict[str, Any]]
    """The average prediction with every row set to a level."""

    def table(self, which: Literal["effects", "means"] = "effects") -> Table:
        """A row for each. What the data cannot determine is NaN.

        >>> effects = lineal.fit("price ~ central_air", "sample:houses").effects()
        >>> effects.table("means")["level"]
        ['N', 'Y']
        """
        rows = self._values[which]
        keys = ["variable", "level", "versus", "within", "at"]
        numbers = ["estimate", "std_error", "p_value", "conf_low", "conf_high"]
        table = Table({name: [row[name] for row in rows] for name in keys})
        table.update({name: np.array([row[name] for row in rows], float) for name in numbers})
        return table

    def to_pandas(self, which: Literal["effects", "means"] = "effects") -> Any:
        """That table as a pandas data frame.

        >>> effects = lineal.fit("price ~ central_air", "sample:houses").effects()
        >>> len(effects.to_pandas())
        1
        """
        return self.table(which).to_pandas()

    def to_polars(self, which: Literal["effects", "means"] = "effects") -> Any:
        """That table as a polars data frame.

        >>> effects = lineal.fit("price ~ central_air", "sample:houses").effects()
        >>> len(effects.to_polars("means"))
        2
        """
        return self.table(which).to_polars()


class Figure:
    """A picture. A notebook shows it, and a terminal prints it in braille.

    >>> figure = lineal.fit("price ~ area", "sample:houses").plot("residuals")
    >>> braille = repr(figure)
    """

    def __init__(self, native: _lineal.Figure) -> None:
        self._native = native

    def svg(self) -> str:
        """The text of an SVG file.

        >>> figure = lineal.fit("price ~ area", "sample:houses").plot("residuals")
        >>> "<svg" in figure.svg()
        True
        """
        return self._native.svg()

    def png(self) -> bytes:
        """The bytes of a PNG file.

        >>> figure = lineal.fit("price ~ area", "sample:houses").plot("residuals")
        >>> figure.png()[1:4]
        b'PNG'
        """
        warn(self._native.png_notes())
        return self._native.png()

    def save(self, path: Path) -> None:
        """Writes it to a `.svg` or `.png` file.

        >>> figure = lineal.fit("price ~ area", "sample:houses").plot("residuals")
        >>> figure.save("residuals.png")
        """
        suffix = os.path.splitext(path)[1].lower()
        if suffix not in (".svg", ".png"):
            raise UsageError("a picture's name must end in .svg or .png")
        self._native.write(
            os.path.expanduser(path), self.png() if suffix == ".png" else self.svg().encode()
        )

    def __repr__(self) -> str:
        return self._native.terminal().rstrip("\n")

    def _repr_svg_(self) -> str:
        return self.svg()

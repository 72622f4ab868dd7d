"""What lineal raises, and how it warns."""

import json
import sys
import warnings
from collections.abc import Iterable


class LinealError(Exception):
    """The base of all lineal's exceptions. The message says where, what, and what to do next.

    >>> try:
    ...     lineal.fit("price ~ nothing", "sample:houses")
    ... except lineal.LinealError as error:
    ...     print(error.column)
    nothing
    """

    column: str | None = None
    """The column concerned."""
    source: str | None = None
    """The file concerned."""
    line: int | None = None
    """The line of a text file, from 1."""
    row: int | None = None
    """The row of data, from 1."""


class UsageError(LinealError, TypeError, ValueError):
    """An argument or option is unknown or invalid, or does not combine with another.

    >>> try:
    ...     lineal.fit("price ~ area", "sample:houses", cv=-1)
    ... except lineal.UsageError as error:
    ...     print(error)
    `cv` cannot be -1: it must be a whole number, from 0 up
    """


class FormulaError(LinealError, ValueError):
    """The formula cannot be understood, or does not suit the columns.

    >>> try:
    ...     lineal.fit("price ~ area +", "sample:houses")
    ... except lineal.FormulaError as error:
    ...     print(type(error).__name__)
    FormulaError
    """


class DataError(LinealError, ValueError):
    """The data cannot be read or used.

    >>> try:
    ...     lineal.fit("y ~ log(x)", {"x": [1, 0, 2], "y": [1, 2, 4]})
    ... except lineal.DataError as error:
    ...     print(error.column, error.row)
    x 2
    """


class ModelError(LinealError, ValueError):
    """The data cannot support the model, or a model file is damaged.

    >>> try:
    ...     lineal.fit("price + area ~ baths", "sample:houses").to_sql()
    ... except lineal.ModelError as error:
    ...     print(type(error).__name__)
    ModelError
    """


class ConvergenceError(ModelError):
    """An iterative method diverged or ran out of steps.

    >>> try:
    ...     lineal.fit("price ~ area", "sample:houses", method="descent", rate=100)
    ... except lineal.ConvergenceError as error:
    ...     print(type(error).__name__)
    ConvergenceError
    """


class FileError(LinealError, OSError):
    """A file cannot be opened, read or written.

    >>> try:
    ...     lineal.load("no-such-model.json")
    ... except lineal.FileError as error:
    ...     print(type(error).__name__)
    FileError
    """


class LinealWarning(UserWarning):
    """A note without which a fit or its predictions could mislead.

    >>> import warnings
    >>> rows = {"x": [0, 1, 2, 3], "y": [1, 3, 5, 8]}
    >>> fit = lineal.fit("y ~ x", rows)
    >>> with warnings.catch_warnings(record=True) as caught:
    ...     warnings.simplefilter("always", lineal.LinealWarning)
    ...     far = fit.predict({"x": [100]})
    >>> caught[0].message.kind
    'outside_range'
    """

    kind: str = ""
    """A stable name to match on, such as `outside_range`."""


_BY_KIND: dict[str, type[LinealError]] = {
    "Usage": UsageError,
    "Formula": FormulaError,
    "Data": DataError,
    "Model": ModelError,
    "Convergence": ConvergenceError,
}


def exception(message: str, details: str) -> LinealError:
    """The exception for one of the library's errors, whose details come as JSON."""
    facts = json.loads(details)
    error = _BY_KIND.get(facts["kind"], FileError)(message)
    vars(error).update(facts["place"] or {}, column=facts["column"])
    return error


def warn(notes: Iterable[tuple[str, str]]) -> None:
    """Gives each note, a kind and a message, as a warning about the line that called lineal."""
    for kind, message in notes:
        warning = LinealWarning(message)
        warning.kind = kind
        frame, level = sys._getframe(), 1
        while frame.f_back and frame.f_globals.get("__package__") == __package__:
            frame, level = frame.f_back, level + 1
        warnings.warn(warning, stacklevel=level)

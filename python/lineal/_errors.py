"""What lineal raises, and how it warns."""

import json
import sys
import warnings
from collections.abc import Iterable


class LinealError(Exception):
    """The base of all lineal's exceptions. The message says where, what, and what to do next."""

    column: str | None = None
    """The column concerned."""
    source: str | None = None
    """The file concerned."""
    line: int | None = None
    """The line of a text file, from 1."""
    row: int | None = None
    """The row of data, from 1."""


class UsageError(LinealError, TypeError, ValueError):
    """An argument or option is unknown or invalid, or does not combine with another."""


class FormulaError(LinealError, ValueError):
    """The formula cannot be understood, or does not suit the columns."""


class DataError(LinealError, ValueError):
    """The data cannot be read or used."""


class ModelError(LinealError, ValueError):
    """The data cannot support the model, or a model file is damaged."""


class ConvergenceError(ModelError):
    """An iterative method diverged or ran out of steps."""


class FileError(LinealError, OSError):
    """A file cannot be opened, read or written."""


class LinealWarning(UserWarning):
    """A note without which a fit or its predictions could mislead."""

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

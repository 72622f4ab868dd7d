"""What lineal raises, and how it warns."""

import json
import re
import warnings
from collections.abc import Iterable

from lineal import _lineal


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
    """A note on a result that has no room for one, such as an array of predictions."""

    kind: str = ""
    """A stable name to match on, such as `outside_range`."""


_BY_KIND: dict[str, type[LinealError]] = {
    "Usage": UsageError,
    "Formula": FormulaError,
    "Data": DataError,
    "Model": ModelError,
    "Convergence": ConvergenceError,
}
_WORDS = (
    "classical|hc[0-3]|hac|mean|prediction|model|response|cv|exact|descent|boost"
    "|gaussian|binomial|poisson|gamma|logit|probit|log|inverse|identity|dmy|mdy|ymd|effects"
)
_FLAG = (
    rf'(?<![\w-])--([a-z][a-z\d-]*)(?: (?:({_WORDS})|(-?\d+(?:\.\d+)?|"[^"]*")|([A-Z]+))(?!\w))?'
)


def _as_keyword(flag: re.Match[str]) -> str:
    """`--se hac`, as the library words it for the shell, becomes `se="hac"`."""
    name, word, number, placeholder = flag.groups()
    name = name.replace("-", "_")
    if name not in set[str]().union(*_lineal.option_names()):
        return flag[0]
    value = f'"{word}"' if word else number or ("..." if placeholder else "")
    return f"{name}={value}" if value else f"`{name}`"


def exception(message: str, details: str) -> LinealError:
    """The exception for one of the library's errors, whose details come as JSON."""
    facts = json.loads(details)
    # A message that quotes the formula has a caret, which must stay in its place.
    message = message if facts["span"] else re.sub(_FLAG, _as_keyword, message)
    error = _BY_KIND.get(facts["kind"], FileError)(message)
    vars(error).update(facts["place"] or {}, column=facts["column"])
    return error


def warn(notes: Iterable[tuple[str, str]], stacklevel: int) -> None:
    """Gives each note, a kind and a message, as a warning."""
    for kind, message in notes:
        warning = LinealWarning(re.sub(_FLAG, _as_keyword, message))
        warning.kind = kind
        warnings.warn(warning, stacklevel=stacklevel + 1)

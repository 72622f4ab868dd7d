"""The Python peers. Each is a function from a `Task` to an `Answer`, and is timed as a whole."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

# Values by kind (such as "estimate" or "std_error") and then by term, under lineal's names.
Answer = dict[str, dict[str, float]]
Call = Callable[[], Answer]


@dataclass(frozen=True)
class Task:
    data: str
    formula: str
    scratch: str
    rows: int
    repeats: int
    options: dict[str, Any]


@dataclass(frozen=True)
class Prepared:
    """Marks a function that gets its data ready, untimed, and returns the call to time."""

    prepare: Callable[[Task], Call]

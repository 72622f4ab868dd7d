"""The Python peers. Each is a function from a `Task` to an `Answer`, and is timed as a whole."""

from dataclasses import dataclass

# Values by kind (such as "estimate" or "std_error") and then by term, under lineal's names.
Answer = dict[str, dict[str, float]]


@dataclass(frozen=True)
class Task:
    data: str
    formula: str
    scratch: str
    rows: int
    repeats: int

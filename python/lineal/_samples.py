"""Data to try things on."""

from typing import Any

from lineal import _lineal
from lineal._results import Result, Table


def samples() -> Result:
    """Lists the built-in data sets, with their credits."""
    return Result(_lineal.samples())


def sample(name: str) -> Table:
    """The columns of a built-in data set: `"houses"`, `"boston"` or `"penguins"`."""
    return Table(_lineal.Data.open(f"sample:{name.removeprefix('sample:')}", {}).read())


def simulate(**options: Any) -> Table:
    """Seeded data with known coefficients: `y = intercept + Σ slope × x + error`.

    Args:
        **options: `rows` (100), `slopes` (30), `intercept`, `noise` (20), `seed`, and `violate`,
            which plants a breach of the assumption that it names.
    """
    return Table(_lineal.simulate(options))

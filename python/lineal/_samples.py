"""Data to try things on."""

from lineal import _lineal
from lineal._results import Result, Table


def samples() -> Result:
    """Lists the built-in data sets, with their credits."""
    return Result(_lineal.samples())


def sample(name: str) -> Table:
    """The columns of a built-in data set: `"houses"`, `"boston"` or `"penguins"`."""
    return Table(_lineal.Data.open(f"sample:{name.removeprefix('sample:')}", {}).read())

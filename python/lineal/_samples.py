"""Data to try things on."""

from typing import TYPE_CHECKING

from lineal import _lineal
from lineal._options import SimulateOptions
from lineal._results import Result, Table

if TYPE_CHECKING:
    from typing_extensions import Unpack


def samples() -> Result:
    """Lists the built-in data sets, with their credits.

    >>> "penguins" in str(lineal.samples())
    True
    """
    return Result(_lineal.samples())


def sample(name: str) -> Table:
    """The columns of a built-in data set: `"houses"`, `"boston"` or `"penguins"`.

    >>> len(lineal.sample("houses")["price"])
    2930
    """
    return Table(_lineal.Data.open(f"sample:{name.removeprefix('sample:')}", {}).read())


def simulate(**options: "Unpack[SimulateOptions]") -> Table:
    """Seeded data with known coefficients: `y = intercept + Σ slope × x + error`.

    >>> rows = lineal.simulate(rows=50, slopes=[2, -1], seed=1)
    >>> len(rows["y"])
    50

    Args:
        **options: `rows` (100), `slopes` (30), `intercept`, `noise` (20), `seed`, and `violate`,
            which plants a breach of the assumption that it names.
    """
    return Table(_lineal.simulate({**options}))

"""What the solvers' benchmarks share: a problem, its random draws and the terms of judgement."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

Array = np.ndarray
Json = dict[str, Any]
T = TypeVar("T")


@dataclass(frozen=True)
class Target:
    """How far an objective may lie above R's and above the best, for one row of the table."""

    row: str
    over_r: float
    over_best: float
    is_relative: bool = True
    share_allowed: float = 0.0
    """The share of problems that may exceed `over_best`."""

    def excess(self, objective: float, reference: float) -> float:
        return (objective - reference) / (reference if self.is_relative else 1.0)


@dataclass(frozen=True)
class Score:
    """The objective at lineal's estimates, and any figure of lineal's that is at odds with them."""

    objective: float
    misreported: str | None = None


@dataclass
class Problem:
    """Data and a model. Each solver's subclass knows its objective."""

    seed: int
    kind: str
    columns: dict[str, Array]
    formula: str
    options: Json
    """As the keyword arguments of `lineal.fit`."""
    target: Target

    @cached_property
    def csv(self) -> str:
        cells = [map(str, column.tolist()) for column in self.columns.values()]
        return "".join(",".join(row) + "\n" for row in [self.columns, *zip(*cells, strict=True)])

    @property
    def flags(self) -> list[str]:
        options = ((name.replace("_", "-"), value) for name, value in self.options.items())
        return [f"--{name}" if value is True else f"--{name}={value}" for name, value in options]

    @property
    def checksum(self) -> str:
        text = " ".join([self.csv, self.formula, *self.flags])
        return hashlib.sha256(text.encode()).hexdigest()[:12]

    @property
    def weights(self) -> Array:
        return self.columns.get("w", np.ones(len(self.columns["y"])))

    def request(self) -> Json:
        """What `peers.R` needs besides the data."""
        raise NotImplementedError

    def references(self, answer: Json | None) -> Json:
        """The objective at R's answer as `r`, if it gave one, and the search's as `search`."""
        raise NotImplementedError

    def score(self, fit: Json, references: Json) -> Score:
        raise NotImplementedError


def estimates(fit: Json) -> dict[str, float | None]:
    return {row["term"]: row["estimate"] for row in fit["coefficients"]}


def mismatch(name: str, reported: float | None, true: float, tolerance: float) -> str | None:
    if reported is not None and abs(reported - true) <= tolerance:
        return None
    return f"{name} is given as {reported}, and is {true}"


def rounded(values: Array | float) -> Array:
    """To six digits, which hides the last bit in which platforms' `exp` and `pow` differ."""
    digits = [float(f"{value:.5e}") for value in np.ravel(values).tolist()]
    return np.reshape(digits, np.shape(values))


class Draws:
    """Random numbers that are the same everywhere: NumPy has frozen `RandomState`'s streams."""

    def __init__(self, solver: str, seed: int) -> None:
        self.state = np.random.RandomState([seed, *solver.encode()])
        self.is_awkward = seed % 2 == 1
        self._turn = seed // 2

    def in_turn(self, choices: Sequence[T]) -> T:
        """Cycles with the seed, so that even a few seeds cover every choice."""
        self._turn, at = divmod(self._turn, len(choices))
        return choices[at]

    def pick(self, choices: Sequence[T]) -> T:
        return choices[self.state.randint(len(choices))]

    def chance(self, probability: float) -> bool:
        return bool(self.state.random_sample() < probability)

    def traits(self, names: Sequence[str], probability: float) -> list[str]:
        """None for a plain problem; else one of the names, and each other with this probability."""
        if not self.is_awkward:
            return []
        first = self.pick(names)
        return [name for name in names if self.chance(probability) or name == first]

    def count(self, least: int, most: int) -> int:
        return int(self.state.randint(least, most + 1))

    def normal(self, *shape: int) -> Array:
        return np.round(self.state.standard_normal(shape), 5)

    def lognormal(self, spread: float, size: int) -> Array:
        return rounded(np.exp(spread * self.normal(size)))

    def magnitude(self, least: float, most: float) -> float:
        """Uniform in its logarithm."""
        return float(self.magnitudes(least, most, 1)[0])

    def magnitudes(self, least: float, most: float, size: int) -> Array:
        return rounded(least * (most / least) ** self.state.random_sample(size))

    def with_outliers(self, noise: Array) -> Array:
        rows = self.state.choice(len(noise), self.count(1, 3), replace=False)
        noise = noise.copy()
        noise[rows] *= self.magnitudes(10, 300, len(rows))
        return noise

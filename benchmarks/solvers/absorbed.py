"""Absorbed effects, judged by the residual sum of squares."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import qr, solve_triangular

from .problem import Array, Draws, Json, Problem, Score, Target, estimates, mismatch

TARGET = Target("absorbed", over_r=1e-8, over_best=1e-8)
SLOPES = ["x", "z"]
# In standard errors.
SLOPE_TOLERANCE = 1e-4


def _within(levels: Array, columns: Array, weights: Array) -> Array:
    """Less each level's weighted mean. That is taken about the level's heaviest row, whose
    own departure from it would otherwise cancel."""
    order = np.lexsort([-weights, levels])
    starts = np.flatnonzero(np.diff(levels[order], prepend=-1))
    shifted = columns.astype(np.longdouble) - columns[order[starts]][levels]
    weights = weights.astype(np.longdouble)[:, None]
    sums = np.add.reduceat((weights * shifted)[order], starts)
    return shifted - (sums / np.add.reduceat(weights[order], starts))[levels]


def project(factors: list[Array], columns: Array, weights: Array) -> tuple[Array, int]:
    """What the factors leave of the weighted columns, and the rank of their indicators.

    Weights cannot change the rank, so it is found without them. QR is stable for any weights if
    rows are sorted by size and columns pivoted; its solution is refined in extended precision.
    """
    largest, *others = sorted(factors, key=np.max, reverse=True)
    indicators = np.hstack([np.eye(levels.max() + 1)[levels] for levels in others])
    unweighted = _within(largest, indicators, np.ones(len(weights))).astype(float)
    triangle, pivots = qr(unweighted, mode="r", pivoting=True)
    kept = pivots[: np.sum(np.abs(triangle.diagonal()) > 1e-8)]

    scale = np.sqrt(weights.astype(np.longdouble))[:, None]
    design = scale * _within(largest, indicators[:, kept], weights)
    order = np.argsort(-np.abs(design).max(axis=1, initial=0))
    design, left = design[order], (scale * _within(largest, columns, weights))[order]
    basis, triangle, pivots = qr(design.astype(float), mode="economic", pivoting=True)
    for _ in range(3):
        left -= design[:, pivots] @ solve_triangular(triangle, basis.T @ left.astype(float))
    return left[np.argsort(order)], int(largest.max() + 1 + len(kept))


@dataclass
class Absorbed(Problem):
    factors: list[str]

    def request(self) -> Json:
        return {"formula": self.formula}

    def references(self, answer: Json | None) -> Json:
        data = np.column_stack([self.columns[name] for name in [*SLOPES, "y"]])
        left, rank = project([self.columns[name] for name in self.factors], data, self.weights)
        x, residuals, slopes = left[:, :-1], left[:, -1], np.zeros(len(SLOPES), np.longdouble)
        basis, root = np.linalg.qr(x.astype(float))
        for _ in range(3):
            slopes += solve_triangular(root, basis.T @ residuals.astype(float))
            residuals = left[:, -1] - x @ slopes
        # Changing each value in its last place would change the sum by about this.
        sizes = np.sqrt(self.weights) * (np.abs(data) @ np.append(np.abs(slopes), 1))
        rounding = 2 * np.finfo(float).eps * np.linalg.norm(residuals * sizes)
        found = {
            "r": None,
            "search": float(residuals @ residuals),
            "rounding": float(rounding),
            "df": len(data) - rank - len(SLOPES),
            "slopes": slopes.astype(float).tolist(),
            "root": root.tolist(),
        }
        if answer:
            found["r"] = _objective(found, answer["rss"][0], answer["slopes"])
        return found

    def score(self, fit: Json, references: Json) -> Score:
        slopes = np.array([estimates(fit)[name] for name in SLOPES], float)
        rss, least = fit["sigma"] ** 2 * fit["df_residual"], references["search"]
        distance = np.sqrt(_cost(references, slopes) / least * references["df"])
        is_near = distance <= SLOPE_TOLERANCE
        tolerance = TARGET.over_best * least + references["rounding"]
        return Score(
            _objective(references, rss, slopes),
            mismatch("the residual df", fit["df_residual"], references["df"], 0)
            or (None if is_near else f"the slopes are off by {distance:.2g} standard errors")
            or mismatch("the residual sum of squares", min(rss, least), least, tolerance),
        )


def _cost(references: Json, slopes: Array) -> float:
    """What these slopes add to the least sum of squares."""
    return float(np.sum((references["root"] @ np.subtract(slopes, references["slopes"])) ** 2))


def _objective(references: Json, rss: float, slopes: Array) -> float:
    """The sum that was reported, or the least that its slopes allow if that is more."""
    return max(references["search"] + _cost(references, slopes), rss - references["rounding"])


def _crossed(draws: Draws) -> list[Array]:
    n = draws.count(150, 400)
    return [draws.state.randint(draws.count(3, 30), size=n) for _ in range(2)]


def _panel(draws: Draws) -> list[Array]:
    units, times = draws.count(20, 60), draws.count(5, 10)
    rows = np.flatnonzero(draws.state.random_sample(units * times) < draws.pick([0.8, 1.0]))
    return [rows // times, rows % times]


def _chain(draws: Draws) -> list[Array]:
    links = np.arange(draws.count(30, 160))
    links = np.repeat(links, draws.state.randint(2, 5, size=len(links)))
    return [links // 2, (links + 1) // 2]


def _firms(draws: Draws) -> list[Array]:
    workers, years, firms = draws.count(80, 400), draws.count(3, 6), draws.count(15, 90)
    return _careers(draws, workers, years, firms, (0.01, 0.15))


def _economy(draws: Draws) -> list[Array]:
    """Large enough for the rounding of a big firm's sums to stall an iterative solver."""
    workers, years, firms = draws.count(6000, 9000), draws.count(6, 10), draws.count(40, 80)
    return _careers(draws, workers, years, firms, (0.001, 0.003))


def _careers(
    draws: Draws, workers: int, years: int, firms: int, mobility: tuple[float, float]
) -> list[Array]:
    sizes = draws.lognormal(draws.pick([1.0, 1.5, 2.0]), firms)
    offers = draws.state.choice(firms, size=(workers, years), p=sizes / sizes.sum())
    moves = draws.state.random_sample((workers, years)) < draws.magnitude(*mobility)
    latest = np.maximum.accumulate(moves * np.arange(years), axis=1)
    firm, rows = np.take_along_axis(offers, latest, axis=1).ravel(), np.arange(workers * years)
    return [rows // years, firm, rows % years]


def _islands(draws: Draws) -> list[Array]:
    n = draws.count(200, 400)
    island = draws.state.randint(draws.count(2, 8), size=n)
    return [island * 6 + draws.state.randint(draws.count(2, 6), size=n) for _ in range(3)]


def _further(draws: Draws, factors: list[Array]) -> Array:
    """A crossed factor or, in an awkward problem, one that others determine wholly or in part."""
    first, second = factors[:2]
    choices = [draws.state.randint(draws.count(2, 8), size=len(first))]
    if draws.is_awkward:
        choices += [choices[0], first // 3, second, first % 3 * 2 + second % 2]
        choices.append(first % 5 + factors[-1] % 5)
    return draws.pick(choices)


def draw(seed: int) -> Absorbed:
    draws = Draws("absorbed", seed)
    awkward = [_chain, _firms, _islands, _chain, _firms]
    layout = draws.in_turn(awkward if draws.is_awkward else [_crossed, _panel])
    count = draws.pick([2, 2, 3, 3, 4, 5])
    if seed % 80 == 79:
        layout, count = _economy, 3
    factors = layout(draws)[:count]
    while len(factors) < count:
        factors.append(_further(draws, factors))
    factors = [np.unique(levels, return_inverse=True)[1] for levels in factors]
    columns, n = dict(zip("abcde", factors, strict=False)), len(factors[0])
    names, kind = list(columns), [layout.__name__[1:], f"{count} factors"]

    def effects() -> Array:
        return sum(draws.normal(levels.max() + 1)[levels] for levels in factors)

    shared, noise, options = effects(), draws.normal(n), {}
    x, z = np.round(draws.normal(n) + shared, 5), draws.normal(n)
    orders = draws.pick([0, 0, 0, 6, 9, 12, 14, 16, 16] if draws.is_awkward else [0, 0, 1, 2])
    if orders and layout is not _economy:
        columns["w"], options["weights"] = draws.magnitudes(1, 10**orders, n), "w"
        kind.append(f"weights to 1e{orders}")
        if draws.chance(0.5):
            noise = noise / np.sqrt(columns["w"])
            kind.append("as precisions")
    if draws.is_awkward and draws.chance(0.15):
        noise = draws.with_outliers(noise)
        kind.append("outliers")
    columns |= {"x": x, "z": z, "y": 0.75 * x - 0.5 * z + shared + effects() + noise}
    formula = f"y ~ {' + '.join(SLOPES)} | {' + '.join(names)}"
    return Absorbed(seed, ", ".join(kind), columns, formula, options, TARGET, names)

"""Ridge, the lasso and the elastic net, judged by their objective or cross-validated error."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import nnls

from .problem import Array, Draws, Json, Problem, Score, Target, estimates, mismatch

GIVEN = Target("penalties, given", over_r=1e-9, over_best=1e-9)
# lineal chooses among the points of a grid.
TUNED = Target("penalties, tuned", over_r=0.01, over_best=0.01)
TRAITS = ["years", "correlated", "wide", "quiet", "constant", "rounding", "ones", "outliers"]


class Standardised:
    """Weighted rows in standard units, where the penalised objective is solved exactly."""

    def __init__(self, x: Array, y: Array, weights: Array, l1_ratio: float) -> None:
        self.l1_ratio, shares = l1_ratio, weights / weights.sum(dtype=np.longdouble)
        self.means, self.level = shares @ x, shares @ y
        self.spreads = np.sqrt(shares @ (x - self.means) ** 2)
        rows = np.column_stack([self.scaled(x), y - self.level]) * np.sqrt(shares)[:, None]
        rows = np.linalg.qr(rows.astype(float), mode="r")
        self.x, self.y = rows[:, :-1], rows[:, -1]
        self.svd = np.linalg.svd(self.x, full_matrices=False)

    def scaled(self, x: Array) -> Array:
        return (x - self.means) / self.spreads

    def solve(self, strength: float) -> Array:
        x, y, size = self.x, self.y, self.x.shape[1]
        lasso, ridge = strength * self.l1_ratio, strength * (1 - self.l1_ratio)
        if lasso == 0:
            left, values, right = self.svd
            gains = np.where(values > 1e-14 * values[0], values, 0) / (values**2 + ridge + 1e-300)
            return right.T @ (gains * (left.T @ y))
        if ridge:
            x, y = np.vstack([x, np.sqrt(ridge) * np.eye(size)]), np.append(y, np.zeros(size))
        # The lasso's dual finds the nearest point of a polytope. That is a problem of non-negative
        # least squares, whose solution is in proportion to the coefficients' two signed parts.
        length, signed = np.linalg.norm(y), np.hstack([x, -x])
        bounds = (y @ signed - lasso) / length
        system = np.vstack([signed, bounds])
        parts = nnls(system, np.eye(len(system))[-1], maxiter=100 * size)[0]
        return (parts[:size] - parts[size:]) * length / (1 - bounds @ parts)

    def in_own_units(self, scaled: Array) -> Array:
        slopes = scaled / self.spreads
        return np.append(self.level - self.means @ slopes, slopes)


@dataclass
class Penalised(Problem):
    terms: dict[str, Array]
    """The columns that vary. The others must get 0, or serve as the intercept."""
    strength: float | str
    l1_ratio: float

    @cached_property
    def x(self) -> Array:
        return np.column_stack(list(self.terms.values()))

    def _on(self, rows: Array | slice) -> Standardised:
        y = self.columns["y"]
        return Standardised(self.x[rows], y[rows], self.weights[rows], self.l1_ratio)

    @cached_property
    def whole(self) -> Standardised:
        return self._on(slice(None))

    @cached_property
    def folds(self) -> list[tuple[Array, Standardised]]:
        fold = self.columns["fold"]
        return [(fold == one, self._on(fold != one)) for one in np.unique(fold)]

    def objective(self, coefficients: Array, strength: float) -> float:
        coefficients = np.asarray(coefficients, np.longdouble)
        residuals = self.columns["y"] - coefficients[0] - self.x @ coefficients[1:]
        sizes = np.abs(coefficients[1:] * self.whole.spreads)
        penalty = self.l1_ratio * sizes.sum() + (1 - self.l1_ratio) * (sizes @ sizes) / 2
        return float(np.average(residuals**2, weights=self.weights) / 2 + strength * penalty)

    def least_objective(self, strength: float) -> float:
        return self.objective(self.whole.in_own_units(self.whole.solve(strength)), strength)

    def cv_rmse(self, strengths: Array | list[float]) -> Array:
        errors = np.zeros((len(self.x), len(strengths)))
        for rows, training in self.folds:
            path = np.column_stack([training.solve(strength) for strength in strengths])
            predicted = training.scaled(self.x[rows]).astype(float) @ path + training.level
            errors[rows] = self.columns["y"][rows, None] - predicted
        return np.sqrt(np.average(errors**2, axis=0, weights=self.weights))

    def least_cv_rmse(self) -> float:
        """Over 8 penalties in each decade down to least squares, then finely about the best."""
        if self.l1_ratio:
            top = np.abs(self.whole.y @ self.whole.x).max() / self.l1_ratio
            # With more columns than rows, `solve` returns rounding below 1e-11.
            is_wide = any((~rows).sum() <= self.x.shape[1] + 1 for rows, _ in self.folds)
            decades = 11 if is_wide else 14 if self.l1_ratio == 1 else 19
            path = top * np.logspace(0, -decades, 8 * decades + 1)
        else:
            path = np.logspace(5, -19, 193)
        at = int(self.cv_rmse(path).argmin())
        around = np.geomspace(path[max(at - 1, 0)], path[min(at + 1, len(path) - 1)], 25)
        return float(self.cv_rmse(around).min())

    def request(self) -> Json:
        terms = [f"I({term})" for term in self.terms]
        return {"terms": terms, "strength": self.strength, "l1_ratio": self.l1_ratio}

    def references(self, answer: Json | None) -> Json:
        if isinstance(self.strength, str):
            r = float(self.cv_rmse(answer["strength"])[0]) if answer else None
            return {"r": r, "search": self.least_cv_rmse()}
        r = self.objective(answer["coefficients"], self.strength) if answer else None
        return {"r": r, "search": self.least_objective(self.strength)}

    def score(self, fit: Json, references: Json) -> Score:
        found, strength = estimates(fit), fit["penalty"]["strength"]
        intercept = found.get("(Intercept)", found.get("one"))
        coefficients = np.array([intercept, *(found[term] for term in self.terms)], float)
        if not isinstance(self.strength, str):
            objective = self.objective(coefficients, self.strength)
            return Score(objective, mismatch("the penalty", strength, self.strength, 0.0))
        rmse, least = float(self.cv_rmse([strength])[0]), self.least_objective(strength)
        reached = self.objective(coefficients, strength)
        return Score(
            rmse,
            mismatch("the cross-validated RMSE", fit["cv"]["rmse"], rmse, 0.01 * rmse)
            or mismatch("the minimum at the chosen penalty", reached, least, 0.01 * least),
        )


def _predictors(draws: Draws, traits: list[str]) -> dict[str, Array]:
    n, p = draws.count(40, 150), draws.count(2, 12)
    if "wide" in traits:
        n = draws.count(15, 25)
        p = n + draws.count(0, 15)
    own = draws.magnitude(1e-4, 0.1) if "correlated" in traits else draws.pick([0.7, 3.0])
    x = draws.normal(n, 1) + own * draws.normal(n, p)
    x = np.round(x + 2 * draws.normal(p), 8) * draws.magnitudes(0.01, 100, p)
    return {f"x{at + 1}": column for at, column in enumerate(x.T)}


def draw(seed: int) -> Penalised:
    draws = Draws("penalties", seed)
    method, is_tuned = draws.in_turn(["ridge", "lasso", "net"]), draws.in_turn([False, True])
    traits = draws.traits(TRAITS, 0.15)
    columns = _predictors(draws, traits)
    terms, n = dict(columns), len(columns["x1"])

    y = np.full(n, 3.0)
    for at, column in enumerate(columns.values()):
        if at == 0 or draws.chance(0.1 if "years" in traits else 0.5):
            y = y + draws.normal(1) * np.round((column - column.mean()) / column.std(), 12)
    if "years" in traits:
        span, degree = draws.pick([(10, 2), (25, 2), (25, 3)])
        year = columns["year"] = 2024.0 - draws.state.permutation(n) % span
        power, centred, bend = np.ones(n), (year - year.mean()) * 4 / span, np.ones(n)
        for name in ["year", "year^2", "year^3"][:degree]:
            power, bend = power * year, bend * centred
            terms[name], y = power, y + 2 * draws.normal(1) * bend

    noise = draws.normal(n) * draws.magnitude(*((1e-5, 1e-2) if "quiet" in traits else (0.3, 3)))
    if "outliers" in traits:
        noise = draws.with_outliers(noise)
    unit = draws.pick([0.125, 1.0, 64.0])
    columns["y"] = np.round(y + noise, 9) * unit

    listed = list(terms)
    if "constant" in traits:
        columns["level"] = np.full(n, draws.pick([0.0, 0.1, 7.0]))
    if "rounding" in traits:
        columns["total"] = np.where(draws.normal(n) > 1, 1 - 2.0**-53, 1.0)
    listed += [name for name in ("level", "total") if name in columns]
    if "ones" in traits:
        columns["one"], listed = np.ones(n), ["0", "one", *listed]

    l1_ratio = {"ridge": 0.0, "lasso": 1.0, "net": draws.pick([0.1, 0.5, 0.9])}[method]
    lightest = 1e-6 if draws.is_awkward else 1e-3
    strength = "cv" if is_tuned else draws.magnitude(lightest, 1) * (unit if l1_ratio else 1)
    options: Json = {"ridge" if method == "ridge" else "lasso": strength}
    if method == "net":
        options["l1_ratio"] = l1_ratio
    if is_tuned:
        columns["fold"], options["folds"] = draws.state.permutation(n) % 5, "fold"
    if draws.chance(0.25):
        columns["w"], options["weights"] = draws.lognormal(1 + draws.is_awkward, n), "w"
    kind, formula = ", ".join([method, *traits]), f"y ~ {' + '.join(listed)}"
    target = TUNED if is_tuned else GIVEN
    return Penalised(seed, kind, columns, formula, options, target, terms, strength, l1_ratio)

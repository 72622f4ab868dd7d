"""Generalised linear models, judged by their deviance."""

from functools import cached_property

import numpy as np
from scipy.optimize import linprog

from . import families
from .problem import Array, Draws, Json, Problem, Score, Target, estimates, mismatch, rounded

TARGET = Target("generalised", over_r=1e-9, over_best=1e-9)
MODELS = {
    ("binomial", "logit"): (families.logit, ["rare", "tail"]),
    ("binomial", "probit"): (families.probit, ["rare", "tail", "tail"]),
    ("poisson", "log"): (families.poisson, ["rare", "far", "power"]),
    ("gamma", "log"): (families.gamma_log, ["dispersed", "power"]),
    ("gamma", "inverse"): (families.gamma_inverse, ["dispersed"]),
}
TRAITS = ["uncentred", "skewed", "outliers"]


class Generalised(Problem):
    @cached_property
    def terms(self) -> dict[str, Array]:
        g = self.columns["g"]
        found = {"(Intercept)": np.ones(len(g)), "x": self.columns["x"], "z": self.columns["z"]}
        return found | {f"g[{level}]": 1.0 * (g == level) for level in np.unique(g)[1:]}

    def deviance(self, coefficients: Array | list[float | None]) -> float:
        """The least that these coefficients allow, where any that is missing is free."""
        coefficients = np.array(coefficients, float)
        x, y = np.column_stack([*self.terms.values()]), self.columns["y"]
        is_free, link = np.isnan(coefficients), self.options["link"]
        offset = self.columns.get("o", np.zeros(len(y)))
        known = offset + x[:, ~is_free].astype(np.longdouble) @ coefficients[~is_free]
        mean = np.average(y, weights=self.weights)
        start = offset + {"log": np.log(mean), "inverse": 1 / mean}.get(link, 0.0)
        family = MODELS[self.options["family"], link][0]
        free = x[:, is_free]
        return families.least_deviance(family, free, y, self.weights, known.astype(float), start)

    def request(self) -> Json:
        return {"formula": self.formula} | self.options

    def references(self, answer: Json | None) -> Json:
        r = self.deviance(answer["coefficients"]) if answer else np.nan
        search = self.deviance([None] * len(self.terms))
        return {"r": r if np.isfinite(r) else None, "search": search}

    def score(self, fit: Json, references: Json) -> Score:
        found = estimates(fit)
        deviance = self.deviance([found[term] for term in self.terms])
        if found["x"] is None or found["z"] is None:
            return Score(deviance, "a slope that has a finite estimate is withheld")
        return Score(deviance, mismatch("the deviance", fit["deviance"], deviance, 1e-9 * deviance))


def _has_finite_slopes(columns: dict[str, Array], family: str) -> bool:
    """A level may be separated, but the slopes must not be: nothing would be left to estimate."""
    y, g = columns["y"], columns["g"]
    if family != "binomial":
        return len(np.unique(columns["x"][y > 0])) >= 8
    mixed = [level for level in np.unique(g) if np.ptp(y[g == level])]
    rows = np.isin(g, mixed)
    if not mixed:
        return False
    x = np.column_stack([columns["x"], columns["z"], *(g == level for level in mixed)])[rows]
    signed = np.linalg.qr(x)[0] * (2 * y[rows, None] - 1)
    margins = linprog(-signed.sum(0), -signed, np.zeros(len(x)), bounds=(-1, 1))
    return margins.status == 0 and margins.fun > -1e-6


def _response(draws: Draws, link: str, family: str, eta: Array, traits: list[str]) -> Array:
    n = len(eta)
    odd = draws.state.choice(n, draws.count(1, 3) if "outliers" in traits else 0, replace=False)
    if family == "binomial":
        y = 1 * (eta > (draws.state.logistic(size=n) if link == "logit" else draws.normal(n)))
        y[odd] = eta[odd] < 0
        return y
    mean = rounded(np.exp(eta.clip(-50, 14)) if link == "log" else 1 / (0.05 + np.abs(2 + eta)))
    if family == "poisson":
        y = draws.state.poisson(mean)
        y[odd] += draws.count(20, 2000)
        return y
    shape = draws.magnitude(0.15, 0.6) if "dispersed" in traits else draws.magnitude(1, 20)
    y = mean * draws.state.standard_gamma(shape, n) / shape
    y[odd] *= draws.magnitude(30, 3000)
    return rounded(y)


def _columns(draws: Draws, family: str, link: str, traits: list[str]) -> dict[str, Array]:
    n = draws.count(200, 500) if "rare" in traits else draws.count(60, 250)
    x, z, g = draws.normal(n), draws.normal(n), draws.state.permutation(n) % draws.count(2, 4)
    if "skewed" in traits:
        z = draws.lognormal(draws.pick([1.5, 2.5]), n)
    bounded = z.clip(-4, 4) if link == "log" else z
    slope, eta = 0.7 * draws.normal(1), 0.5 * draws.normal(4)[g] + 0.4 * draws.normal(1) * bounded
    if "rare" in traits:
        eta = eta - (2.3 if link == "probit" else 4.0)
    if "far" in traits:
        x, slope, eta = draws.lognormal(1.5, n), -0.5, eta + draws.count(4, 9)
        x[0] = draws.magnitude(500, 5000)
    if "tail" in traits:
        rare, slope = draws.pick([2, 3, 4, 6]), draws.magnitude(1, 3)
        g[:rare] = draws.pick([-1, 4])
        x[:rare] = draws.magnitudes(4, 30, rare) * (1 - 2 * (np.arange(rare) % 2))
    eta = eta + slope * x
    if "power" in traits:
        spread, standard = draws.pick([1.5, 2.0, 3.0]), draws.normal(n)
        x = rounded(np.exp(spread * standard))
        eta = 3 + 0.3 * z.clip(-4, 4) + draws.pick([-1.0, -0.7, 0.7]) * spread * standard

    columns = {"x": x, "z": z, "g": np.array(list("abcdef"))[g + 1]}
    if "uncentred" in traits:
        columns["x"] = np.round(x + draws.pick([50, 2015, 100_000]), 8)
    if link != "inverse" and draws.chance(0.25):
        columns["o"] = draws.normal(n) * (1 + draws.is_awkward)
        eta = eta + columns["o"]
    if draws.chance(0.25):
        columns["w"] = np.ceil(draws.lognormal(1 + draws.is_awkward, n))
    columns["y"] = _response(draws, link, family, eta, traits)
    if "far" in traits:
        columns["y"][0] = 1
    return columns


def draw(seed: int) -> Generalised:
    draws = Draws("generalised", seed)
    family, link = draws.in_turn(list(MODELS))
    traits = [draws.pick(MODELS[family, link][1])] if draws.is_awkward and draws.chance(0.8) else []
    if not traits or draws.chance(0.5):
        traits += draws.traits(TRAITS, 0.2)
    columns = _columns(draws, family, link, traits)
    while not _has_finite_slopes(columns, family):
        columns = _columns(draws, family, link, traits)
    formula = "y ~ x + z + g" + " + offset(o)" * ("o" in columns)
    options = {"family": family, "link": link} | ({"weights": "w"} if "w" in columns else {})
    return Generalised(seed, ", ".join([family, link, *traits]), columns, formula, options, TARGET)

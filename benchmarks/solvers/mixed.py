"""Mixed models, judged by the REML criterion or the deviance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .likelihood import Likelihood, Roots, search
from .problem import Array, Draws, Json, Problem, Score, Target, estimates, mismatch

TARGET = Target("mixed", over_r=1e-6, over_best=1e-4, is_relative=False, share_allowed=0.005)

# Each term is a grouping, and the columns whose coefficients vary together in it.
STRUCTURES = {
    "(1 | g)": ["g:1"],
    "(1 + x | g)": ["g:1x"],
    "(1 + x || g)": ["g:1", "g:x"],
    "(1 | h/g)": ["g:1", "h:1"],
    "(1 | g) + (1 | a)": ["g:1", "a:1"],
    "(1 + x | g) + (1 | a)": ["g:1x", "a:1"],
    "(1 + x + z | g)": ["g:1xz"],
    "(1 + x + z || g)": ["g:1", "g:x", "g:z"],
    "(1 | h/g) + (1 | a)": ["g:1", "h:1", "a:1"],
}
TRAITS = ["uncentred", "unbalanced", "few", "extreme", "zero", "conflict", "outliers"]


@dataclass
class Mixed(Problem):
    terms: list[tuple[str, str]]

    def _matrix(self, names: str) -> Array:
        ones = np.ones(len(self.columns["y"]))
        return np.column_stack([self.columns.get(name, ones) for name in names])

    @cached_property
    def likelihood(self) -> Likelihood:
        terms = [(self.columns[group], self._matrix(names)) for group, names in self.terms]
        x, y = self._matrix("1xz"), self.columns["y"]
        return Likelihood(terms, x, y, self.weights, reml="ml" not in self.options)

    def request(self) -> Json:
        terms = (f"(0 + {' + '.join(names)} | {group})" for group, names in self.terms)
        formula = " + ".join(["y ~ x + z", *terms]).replace("0 + 1", "1")
        return {"formula": formula, "reml": "ml" not in self.options}

    def references(self, answer: Json | None) -> Json:
        found = {"r": None, "search": search(self.likelihood, self.seed)}
        if answer:
            roots = []
            for group, names in self.terms:
                upper = np.zeros((len(names), len(names)))
                upper[np.triu_indices(len(names))] = answer[f"{group}:{names}"]
                roots.append(upper.T)
            found["r"] = self.likelihood.profiled(self.likelihood.whitened(roots))
        return found

    def _roots(self, fit: Json, jitter: float) -> Roots:
        groups = {one["group"][-1]: one["components"] for one in fit["random_effects"]}
        roots = []
        for group, names in self.terms:
            listed = [one["term"].replace("(Intercept)", "1") for one in groups[group]]
            correlations = np.eye(len(listed))
            for at, one in enumerate(groups[group]):
                correlations[at, :at] = [value or 0.0 for value in one["correlations"]]
            at = [listed.index(name) for name in names]
            values, axes = np.linalg.eigh(correlations[np.ix_(at, at)])
            spreads = np.array([groups[group][one]["std_dev"] for one in at]) / fit["sigma"]
            roots.append(spreads[:, None] * axes * np.sqrt(values.clip(0) + jitter))
        return self.likelihood.whitened(roots)

    def score(self, fit: Json, references: Json) -> Score:
        coefficients = np.array([estimates(fit)[term] for term in ("(Intercept)", "x", "z")], float)
        found, jittered = (
            self.likelihood.at(self._roots(fit, jitter), coefficients, fit["sigma"])
            for jitter in (0.0, 2e-15)
        )
        # The last digit of a correlation near 1 can matter, and rounding it is no fault.
        slack = abs(jittered - found)
        reported = -2 * fit["log_likelihood"] if "ml" in self.options else fit["reml_criterion"]
        objective = float(np.clip(reported, found - slack, found + slack))
        return Score(objective, mismatch("the criterion", reported, found, slack + 1e-5))


def _groupings(draws: Draws, traits: list[str], terms: list[tuple[str, str]]) -> dict[str, Array]:
    groups, widest = {group for group, _ in terms}, sum(len(n) for g, n in terms if g == "g")
    few, uneven = "few" in traits, "unbalanced" in traits
    count = draws.count(3, 5) if few else draws.count(6, 20 if widest < 3 else 12)
    if "h" in groups:
        inner = [draws.count(2, 4)] * (draws.count(3, 4) if few else draws.count(4, 7))
        if uneven:
            inner[1:] = [draws.count(1, 5) for _ in inner[1:]]
        outer = np.repeat(np.arange(len(inner)), inner)
        count = len(outer)
    sizes = np.full(count, draws.count(widest + 3, 10))
    if uneven:
        sizes = np.ceil(4 * draws.lognormal(1.2, count)).astype(int).clip(1, 40)
        sizes[0] += max(0, count * widest + 15 - sizes.sum())
    g = np.repeat(np.arange(count), sizes)
    found = {"g": g}
    if "h" in groups:
        found["h"] = outer[g]
    if "a" in groups:
        levels = min(draws.count(3, 4 if few else 10), len(g) // 4)
        found["a"] = draws.state.permutation(len(g)) % levels
    return found


def draw(seed: int) -> Mixed:
    draws = Draws("mixed", seed)
    structure = draws.in_turn(list(STRUCTURES))
    terms = [(term[0], term[2:]) for term in STRUCTURES[structure]]
    traits = draws.traits(TRAITS, 0.2)
    groupings = _groupings(draws, traits, terms)
    g = groupings["g"]
    n = len(g)

    x, z, y, origin = draws.normal(n), draws.normal(n), np.zeros(n), 0.0
    if "uncentred" in traits:
        visit = np.arange(n) - np.searchsorted(g, g)
        x, origin = visit - 3.0, draws.pick([11.0, 23.0, 43.0, 63.0, 2003.0, 2018.0])
    varying = {"1": np.ones(n), "x": x + origin * draws.chance(0.25), "z": z}
    slope = draws.magnitude(1, 4) if "conflict" in traits else 1.0
    if "conflict" in traits:
        levels = draws.pick(list(groupings.values()))
        between = (draws.magnitude(3, 20) * draws.normal(levels.max() + 1))[levels]
        x, y = x + between, -draws.pick([1, 2, 2]) * between * slope

    largest = draws.pick([1e2, 1e3, 1e4, 1e4, 1e6]) if "extreme" in traits else 3.0
    spreads = draws.magnitudes(0.3, largest, sum(len(names) for _, names in terms))
    if "conflict" in traits and "extreme" not in traits:
        spreads = spreads / 2
    if "extreme" in traits:
        spreads[draws.count(0, len(spreads) - 1)] = largest
    if "zero" in traits:
        spreads[draws.count(0, len(spreads) - 1)] = 0.0
    each_spread = iter(spreads)
    for group, names in terms:
        levels = groupings[group]
        shared = draws.normal(levels.max() + 1)
        for name in names:
            effects = 0.8 * draws.normal(len(shared)) + draws.pick([-0.6, 0.0, 0.6]) * shared
            y = y + next(each_spread) * effects[levels] * varying[name]

    columns, options, noise = {"x": x + origin, "z": z, **groupings}, {}, draws.normal(n)
    if "outliers" in traits:
        noise = draws.with_outliers(noise)
    if draws.chance(0.2):
        columns["w"], options["weights"] = draws.lognormal(1 + draws.is_awkward, n), "w"
        noise = noise / np.sqrt(columns["w"])
    if draws.chance(0.35):
        options["ml"] = True
    columns["y"] = np.round(y + 5 + slope * x + 0.5 * z + noise, 5) * draws.pick([0.125, 1.0, 64.0])
    formula = f"y ~ x + z + {structure}"
    return Mixed(seed, ", ".join([structure, *traits]), columns, formula, options, TARGET, terms)

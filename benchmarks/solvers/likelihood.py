"""A mixed model's likelihood by dense QR, and a search for its maximum from many starts."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from .problem import Array

Roots = list[Array]
"""For each random term, a square root of its covariance over the errors' variance."""


class Likelihood:
    """Twice the negative log-likelihood, restricted or not.

    It factors `[ZΛ X y; I 0 0]` and forms no cross-product, so it loses digits only in proportion
    to the ratio of the standard deviations.
    """

    def __init__(
        self, terms: list[tuple[Array, Array]], x: Array, y: Array, weights: Array, *, reml: bool
    ) -> None:
        """Each term is every row's level, and the columns whose coefficients vary by level."""
        scale, blocks = np.sqrt(weights)[:, None], []
        self.bases, self.places, self.q = [], [], 0
        for levels, varying in terms:
            count, size = levels.max() + 1, varying.shape[1]
            unit, basis = np.linalg.qr(scale * varying / np.sqrt(count))
            indicators = np.eye(count)[levels] * np.sqrt(count)
            blocks.append((indicators[:, :, None] * unit[:, None, :]).reshape(len(y), -1))
            self.bases.append(basis)
            first = self.q + size * np.arange(count)[:, None, None]
            self.places.append((first + np.arange(size)[:, None], first + np.arange(size)))
            self.q += count * size
        unit, self.fixed_basis = np.linalg.qr(scale * x)
        self.data = np.linalg.qr(np.hstack([*blocks, unit, scale * y[:, None]]), mode="r")
        self.width = self.q + x.shape[1]
        self.df = len(y) - reml * x.shape[1]
        self.in_determinant = self.width if reml else self.q
        self.constant = reml * 2 * np.log(np.abs(np.diag(self.fixed_basis))).sum()
        self.constant -= np.log(weights).sum()

    def whitened(self, roots: Roots) -> Roots:
        """From the columns' own units to those of the other methods."""
        return [basis @ root for basis, root in zip(self.bases, roots, strict=True)]

    def _factor(self, roots: Roots) -> tuple[Array, Array, float]:
        q, rows = self.q, len(self.data)
        scaling = np.zeros((q, q))
        for place, root in zip(self.places, roots, strict=True):
            scaling[place] = root
        system = np.zeros((rows + q, self.width + 1), order="F")
        system[:rows, :q] = self.data[:, :q] @ scaling
        system[:rows, q:] = self.data[:, q:]
        np.fill_diagonal(system[rows:], 1.0)
        factor, reflectors, *_ = lapack.dgeqrf(system, overwrite_a=True)
        diagonal = np.abs(factor.diagonal()[: self.in_determinant])
        return factor, reflectors, self.constant + 2 * np.log(diagonal).sum()

    def _profile(self, factor: Array) -> float:
        return self.df * (1 + np.log(2 * np.pi * factor[self.width, self.width] ** 2 / self.df))

    def profiled(self, roots: Roots) -> float:
        """With the best coefficients and residual variance for these roots."""
        factor, _, determinant = self._factor(roots)
        return float(determinant + self._profile(factor))

    def at(self, roots: Roots, coefficients: Array, sigma: float) -> float:
        factor, _, determinant = self._factor(roots)
        corner = np.triu(factor[self.q : self.width + 1, self.q :])
        residuals = corner @ np.append(self.fixed_basis @ coefficients, -1.0) / sigma
        return float(determinant + self.df * np.log(2 * np.pi * sigma**2) + residuals @ residuals)

    def with_gradient(self, roots: Roots) -> tuple[float, Roots]:
        factor, reflectors, determinant = self._factor(roots)
        q, width, counted = self.q, self.width, self.in_determinant
        z = np.zeros((len(factor), q), order="F")
        z[: len(self.data)] = self.data[:, :q]
        rotated = lapack.dormqr("L", "T", factor, reflectors, z, q, overwrite_c=True)[0]
        of_determinant = lapack.dtrtrs(factor[:counted, :counted], rotated[:counted])[0][:q].T
        effects = lapack.dtrtrs(factor[:width, :width], factor[:width, width])[0][:q]
        of_residuals = np.outer(rotated[width], effects) * (self.df / factor[width, width])
        gradient = 2 * (of_determinant - of_residuals)
        return determinant + self._profile(factor), [gradient[at].sum(0) for at in self.places]


def descend(likelihood: Likelihood, roots: Roots, tolerance: float) -> tuple[float, Roots]:
    """A local minimum. Each root is `frame @ sinh(free)`, in a frame of the start's own shape."""
    sizes = [len(root) for root in roots]
    frames = [np.linalg.qr(np.vstack([root.T, np.eye(len(root))]), mode="r").T for root in roots]
    ends = np.cumsum([size * size for size in sizes]).tolist()

    def unpack(free: Array) -> Roots:
        entries = np.sinh(free)
        parts = zip(frames, sizes, ends, strict=True)
        return [frame @ entries[end - k * k : end].reshape(k, k) for frame, k, end in parts]

    def objective(free: Array) -> tuple[float, Array]:
        value, gradients = likelihood.with_gradient(unpack(free))
        pairs = zip(frames, gradients, strict=True)
        return value, np.concatenate([(a.T @ b).ravel() for a, b in pairs]) * np.cosh(free)

    pairs = zip(frames, roots, strict=True)
    start = np.arcsinh(np.concatenate([np.linalg.solve(a, b).ravel() for a, b in pairs]))
    options = {"ftol": tolerance, "gtol": 1e-7, "maxfun": 60, "maxcor": 20}
    bounds = [(-8, 8)] * len(start)
    found = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    roots = unpack(found.x)
    return likelihood.profiled(roots), roots


def _settle(likelihood: Likelihood, roots: Roots, tolerance: float) -> tuple[float, Roots]:
    value = likelihood.profiled(roots)
    for _ in range(20):
        before, (value, roots) = value, descend(likelihood, roots, tolerance)
        if before - value < 1e4 * tolerance:
            break
    return value, roots


def _rescalings(roots: Roots) -> Iterator[list[Roots]]:
    """For each principal axis of each term, the roots with that axis at every magnitude."""
    for at, root in enumerate(roots):
        axes, lengths, _ = np.linalg.svd(root)
        for is_moved in np.eye(len(root), dtype=bool):
            moved = (axes * np.where(is_moved, to, lengths) for to in np.logspace(-1, 8, 19))
            yield [[*roots[:at], one, *roots[at + 1 :]] for one in moved]


def search(likelihood: Likelihood, seed: int, starts: int = 12) -> float:
    """The least criterion from random starts, and from each dip along the best point's axes."""
    state = np.random.RandomState(seed)

    def random_roots() -> Roots:
        top, sizes = state.uniform(0, 8), [len(basis) for basis in likelihood.bases]
        axes = [np.linalg.qr(state.standard_normal((size, size)))[0] for size in sizes]
        return [turn * 10 ** state.uniform(-1, top, len(turn)) for turn in axes]

    pool = sorted((random_roots() for _ in range(8 * starts)), key=likelihood.profiled)
    even = [[size * np.eye(len(basis)) for basis in likelihood.bases] for size in (0.3, 30, 1e5)]
    chosen = [*even, *pool[: starts // 3], *pool[starts // 3 :: 12]]
    found = [_settle(likelihood, roots, 1e-6) for roots in chosen]
    best, roots = _settle(likelihood, min(found, key=lambda one: one[0])[1], 1e-14)
    for _ in range(5):
        found = []
        for line in _rescalings(roots):
            values = np.array([np.inf, *map(likelihood.profiled, line), np.inf])
            is_dip = (values[1:-1] < values[:-2] - 1e-7) & (values[1:-1] <= values[2:] + 1e-7)
            found += [_settle(likelihood, line[at], 1e-6) for at in np.flatnonzero(is_dip)]
        value, other = _settle(likelihood, min(found, key=lambda one: one[0])[1], 1e-14)
        if value > best - 1e-7:
            return min(best, value)
        best, roots = value, other
    return best

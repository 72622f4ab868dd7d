"""Deviances as functions of the linear predictor, so that no mean need be formed, and Newton's
method on them."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, log_ndtr

from .problem import Array

Parts = tuple[Array, Array, Array]
"""Each row's half deviance, and its first two derivatives in the linear predictor."""
Family = Callable[[Array, Array], Parts]


def logit(y: Array, eta: Array) -> Parts:
    sign = 2 * y - 1
    wrong = expit(-sign * eta)
    return np.logaddexp(0, -sign * eta), -sign * wrong, wrong * expit(sign * eta)


def probit(y: Array, eta: Array) -> Parts:
    sign = 2 * y - 1
    log_right = log_ndtr(sign * eta)
    hazard = np.exp(-(eta**2) / 2 - log_right) / np.sqrt(2 * np.pi)
    return -log_right, -sign * hazard, (hazard * (hazard + sign * eta)).clip(0, 1)


def poisson(y: Array, eta: Array) -> Parts:
    mean, gap = np.exp(eta), eta - np.log(np.maximum(y, 1))
    return np.where(y > 0, y * (np.expm1(gap) - gap), mean), mean - y, mean


def gamma_log(y: Array, eta: Array) -> Parts:
    gap = np.log(y) - eta
    return np.expm1(gap) - gap, -np.expm1(gap), np.exp(gap)


def gamma_inverse(y: Array, eta: Array) -> Parts:
    return y * eta - 1 - np.log(y * eta), y - 1 / eta, 1 / eta**2


def least_deviance(
    family: Family, x: Array, y: Array, weights: Array, offset: Array, start: Array
) -> float:
    """By Newton's method with Marquardt's damping, from the linear predictor nearest `start`.

    Where rows are separated it approaches the lower bound, as closely as rounding allows.
    """

    def at(eta: Array) -> tuple[float, Array, Array]:
        with np.errstate(all="ignore"):
            value, slope, curvature = (weights * part for part in family(y, eta))
            return float(2 * value.sum()), slope, curvature

    if not x.size:
        return at(offset)[0]
    basis = np.linalg.qr(x)[0]
    eta, damping = offset + basis @ (basis.T @ (start - offset)), 1e-3
    deviance, slope, curvature = at(eta)
    for _ in range(2000):
        _, roots, axes = np.linalg.svd(np.sqrt(curvature)[:, None] * basis, full_matrices=False)
        gradient = axes @ (basis.T @ slope)
        while True:
            step = gradient / (roots**2 + damping)
            if gradient @ step < 1e-17 * deviance:
                return deviance
            moved = eta - basis @ (axes.T @ step)
            if (trial := at(moved))[0] < deviance:
                break
            damping *= 10
        eta, (deviance, slope, curvature), damping = moved, trial, max(damping / 10, 1e-20)
    return deviance

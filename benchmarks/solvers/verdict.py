"""Judges a fit against its problem's references."""

import math
from dataclasses import dataclass

from .problem import Json, Problem


@dataclass(frozen=True)
class Verdict:
    misses: dict[str, str]
    """What went wrong, by the heading of its column in the table."""
    excess: float = 0.0
    """Over the best reference."""


def best(references: Json) -> float:
    return min(value for value in (references["r"], references["search"]) if value is not None)


def is_r_worse(problem: Problem, references: Json) -> bool:
    """Giving no answer counts as worse."""
    target, r = problem.target, references["r"]
    return r is None or target.excess(r, best(references)) > target.over_best


def judge(problem: Problem, references: Json, fit: Json) -> Verdict:
    score, target, misses = problem.score(fit, references), problem.target, {}
    objective = math.inf if math.isnan(score.objective) else score.objective
    excess = target.excess(objective, best(references))
    if references["r"] is not None:
        over_r = target.excess(objective, references["r"])
        if over_r > target.over_r:
            misses["Worse than R"] = f"by {over_r:.2g}"
    if excess > target.over_best:
        misses["Worse than the best"] = f"by {excess:.2g}"
    if score.misreported:
        misses["Misreported"] = score.misreported
    return Verdict(misses, excess)

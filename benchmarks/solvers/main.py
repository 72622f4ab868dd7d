"""Compares the objectives that lineal's solvers reach with R's and with a brute-force search's."""

import argparse
import importlib
import json
import shlex
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import install

from .problem import Json, Problem, Target
from .references import data_file, references
from .verdict import Verdict, is_r_worse, judge

SOLVERS = ["mixed", "penalties", "generalised", "absorbed"]
MISSES = ["Refused", "Worse than R", "Worse than the best", "Misreported"]
HEADER = ["Solver", "Problems", *MISSES, "Largest excess", "R worse than the best"]
FIXTURE = install.HERE.parent / "python" / "tests" / "solvers.json"
QUICK_SEEDS = range(1, 26)
TIME_LIMIT = 60


@dataclass
class Row:
    target: Target
    problems: int = 0
    misses: Counter[str] = field(default_factory=Counter)
    largest_excess: float = 0.0
    r_worse: int = 0

    def include(self, verdict: Verdict, *, r_worse: bool) -> None:
        self.problems += 1
        self.misses.update(verdict.misses.keys())
        self.largest_excess = max(self.largest_excess, verdict.excess)
        self.r_worse += r_worse

    def is_met(self) -> bool:
        allowed = Counter({"Worse than the best": int(self.target.share_allowed * self.problems)})
        return self.misses <= allowed

    def cells(self) -> list[str]:
        counts = [f"{count:,}" for count in (self.problems, *(self.misses[m] for m in MISSES))]
        return [self.target.row, *counts, f"{self.largest_excess:.2g}", f"{self.r_worse:,}"]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("benchmarks/solvers/run", description=__doc__)
    add = parser.add_argument
    add("solvers", nargs="*", metavar="SOLVER", help=f"{', '.join(SOLVERS)} (default: all)")
    add("--lineal", type=Path, help="the binary to judge (default: build it)")
    add("--problems", type=int, default=1000, metavar="N", help="seeds 1 to N (default: 1000)")
    add("--seeds", type=int, nargs="+", metavar="SEED", help="only these seeds")
    add("--data", type=Path, default=install.CACHE / "solvers", help="keeps data and references")
    add("--write-fixture", action="store_true", help="rewrite the tests' references, and stop")
    options = parser.parse_args()
    if unknown := [name for name in options.solvers if name not in SOLVERS]:
        parser.error(f"no solver is named {unknown[0]}; there are {', '.join(SOLVERS)}")
    options.solvers = options.solvers or SOLVERS
    options.seeds = options.seeds or range(1, options.problems + 1)
    if min(options.seeds, default=0) < 1:
        parser.error("--problems and --seeds must be positive")
    if options.lineal and not options.lineal.is_file():
        parser.error(f"there is no binary at {options.lineal}")
    return options


def prepare(solver: str, seeds: range | list[int], data: Path) -> list[tuple[Problem, Json]]:
    draw = importlib.import_module(f".{solver}", __package__).draw
    problems = [draw(seed) for seed in seeds]
    return list(zip(problems, references(solver, problems, data / solver), strict=True))


def write_fixture(data: Path) -> None:
    lines = [
        json.dumps({"solver": solver, "seed": problem.seed, "checksum": problem.checksum} | found)
        for solver in SOLVERS
        for problem, found in prepare(solver, QUICK_SEEDS, data)
    ]
    FIXTURE.write_text("[\n" + ",\n".join(lines) + "\n]\n")


def attempt(problem: Problem, found: Json, command: list[str]) -> Verdict:
    try:
        done = subprocess.run([*command, "--json"], capture_output=True, timeout=TIME_LIMIT)
    except subprocess.TimeoutExpired:
        return Verdict({"Refused": f"still running after {TIME_LIMIT} s"})
    if done.returncode:
        return Verdict({"Refused": " ".join(done.stderr.decode().split())[:160]})
    return judge(problem, found, json.loads(done.stdout))


def remarks(problem: Problem, verdict: Verdict) -> list[str]:
    if verdict.misses or verdict.excess >= -problem.target.over_best:
        return [f"{name}: {detail}" for name, detail in verdict.misses.items()]
    return [f"No miss, but better than both references by {-verdict.excess:.2g}"]


def main() -> int:
    options = arguments()
    if options.write_fixture:
        write_fixture(options.data)
        return 0
    lineal = (options.lineal or install.lineal()).absolute()
    rows: dict[Target, Row] = {}
    for solver in options.solvers:
        for problem, found in prepare(solver, options.seeds, options.data):
            path = data_file(options.data / solver, problem)
            command = [str(lineal), "fit", str(path), problem.formula, *problem.flags]
            verdict = attempt(problem, found, command)
            row = rows.setdefault(problem.target, Row(problem.target))
            row.include(verdict, r_worse=is_r_worse(problem, found))
            if said := remarks(problem, verdict):
                line = f"{solver} {problem.seed} [{problem.kind}] {'; '.join(said)}"
                print(f"{line}; repeat with: {shlex.join(command)}", file=sys.stderr)
    rule = ["---"] + ["---:"] * (len(HEADER) - 1)
    for cells in [HEADER, rule, *(row.cells() for row in rows.values())]:
        print(f"| {' | '.join(cells)} |")
    return 0 if all(row.is_met() for row in rows.values()) else 1

"""Writes the problems' data, and finds their reference objectives once."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import install

from .problem import Json, Problem


def data_file(folder: Path, problem: Problem) -> Path:
    return folder / f"{problem.seed}.csv"


def _ask_r(solver: str, problems: list[Problem], folder: Path) -> list[Json | None]:
    asked = [one.request() | {"path": str(data_file(folder, one))} for one in problems]
    with tempfile.TemporaryDirectory() as scratch:
        requests, answers = Path(scratch, "requests.json"), Path(scratch, "answers.json")
        requests.write_text(json.dumps(asked))
        command = [install.rscript(), Path(__file__).with_name("peers.R"), solver]
        subprocess.run([*command, requests, answers], check=True, stdout=sys.stderr)
        return json.loads(answers.read_text())


def references(solver: str, problems: list[Problem], folder: Path) -> list[Json]:
    """They are kept in the folder, and found again only for a problem that has changed."""
    folder.mkdir(parents=True, exist_ok=True)
    for problem in problems:
        data_file(folder, problem).write_text(problem.csv)
    cache = folder / "references.json"
    known = json.loads(cache.read_text()) if cache.exists() else {}
    if missing := [problem for problem in problems if problem.checksum not in known]:
        print(f"{solver}: finding {len(missing):,} references", file=sys.stderr)
        try:
            for problem, answer in zip(missing, _ask_r(solver, missing, folder), strict=True):
                known[problem.checksum] = problem.references(answer)
        finally:
            cache.write_text(json.dumps(known))
    return [known[problem.checksum] for problem in problems]

"""Finds each program that a benchmark runs, installing or building it on first use."""

import json
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = HERE.parent / "target" / "benchmarks"
R_PACKAGES = [
    "r-base=4.5",
    "r-data.table",
    "r-fixest=0.14",
    "r-glmnet=5",
    "r-marginaleffects",
    "r-jsonlite",
    "r-lme4",
    "r-mass",
    "r-mboost",
    "r-quantreg",
]


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=sys.stderr)


@cache
def python() -> str:
    if given := os.environ.get("LINEAL_BENCH_PYTHON"):
        return given
    program = CACHE / "python" / "bin" / "python"
    if not program.exists():
        _run(sys.executable, "-m", "venv", CACHE / "python")
    _run(program, "-m", "pip", "install", "--quiet", "-r", HERE / "requirements.txt")
    return str(program)


@cache
def package(*, spark: bool) -> None:
    """Builds lineal's Python package into the peers' environment."""
    if not os.environ.get("LINEAL_BENCH_PYTHON"):
        _run(python(), "-m", "pip", "install", "--quiet", f"{HERE.parent}{'[spark]' * spark}")


@cache
def rscript() -> str:
    if given := os.environ.get("LINEAL_BENCH_RSCRIPT"):
        return given
    program = CACHE / "r" / "bin" / "Rscript"
    if not program.exists():
        if not shutil.which("micromamba"):
            raise OSError("this job needs R: install micromamba, or set LINEAL_BENCH_RSCRIPT")
        _run("micromamba", "create", "-y", "-p", CACHE / "r", "-c", "conda-forge", *R_PACKAGES)
    return str(program)


def lineal() -> Path:
    command = ["cargo", "build", "--release", "--bins", "--examples"]
    command.append("--message-format=json-render-diagnostics")
    log = subprocess.run(command, cwd=HERE.parent, check=True, stdout=subprocess.PIPE).stdout
    built = (json.loads(line).get("executable") for line in log.splitlines())
    return next(Path(path) for path in built if path and Path(path).stem == "lineal")

"""Times lineal and a job's peers, and compares their answers.

A child's peak memory is never reported as less than its parent's, so this process stays small:
whatever needs numpy or polars runs in a process of its own.
"""

import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory, TemporaryFile

import install
from jobs import Job, Peer, Process, Python, R
from peers import Answer

# Where these are set they tie numpy to an older, slower kernel.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if name not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
}


@dataclass(frozen=True)
class Settings:
    lineal: Path
    folder: Path
    scale: float
    repeats: int


@dataclass(frozen=True)
class Timing:
    seconds: float
    answer: Answer
    megabytes: float = 0


class CommandError(Exception):
    """A command failed; the message is the start of its own."""


def execute(command: list[str], output: Path) -> Timing:
    """Runs a whole process, with its standard output sent to a file."""
    with output.open("wb") as stdout, TemporaryFile("w+") as stderr:
        start = time.perf_counter()
        child = subprocess.Popen(
            command, stdout=stdout, stderr=stderr, cwd=install.HERE, env=ENVIRONMENT
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            stderr.seek(0)
            message = stderr.read()
            print(message, file=sys.stderr)
            raise CommandError(message.partition("\n")[0] or f"exit status {child.returncode}")
    unit = 1 if sys.platform == "darwin" else 1024
    return Timing(seconds, {}, usage.ru_maxrss * unit / 1e6)


def coefficients(output: Path, kinds: tuple[str, ...]) -> Answer:
    """The coefficients that a command printed as JSON, averaged where there are several fits."""
    result = json.loads(output.read_bytes())
    values = defaultdict(list)
    for fit in result.get("fits", [result]):
        for row in fit.get("coefficients") or fit.get("effects", []):
            for kind in kinds:
                if row.get(kind) is not None:
                    values[kind, row.get("term") or row["variable"]].append(row[kind])
    return {kind: {t: fmean(v) for (k, t), v in values.items() if k == kind} for kind in kinds}


def disagreement(ours: Answer, theirs: Answer, tolerance: float) -> str | None:
    """Describes the first of the peer's values that lineal's does not match."""
    for kind, values in theirs.items():
        allowed = tolerance * max(map(abs, values.values()))
        for term, value in values.items():
            found = ours.get(kind, {}).get(term)
            if found is None or not abs(found - value) <= allowed:
                return f"{kind} of {term} is {found}, not {value}"
    return None


class Trial:
    """One job's data and scratch folder, ready for timing."""

    def __init__(self, job: Job, settings: Settings) -> None:
        self.job, self.settings = job, settings
        self.scratch = TemporaryDirectory()
        self.stdout = Path(self.scratch.name) / "stdout"
        self.task = {
            "data": str(settings.folder / (job.data or "")),
            "formula": job.formula,
            "options": job.options,
            "scratch": self.scratch.name,
            "rows": max(100_000, round(10_000_000 * settings.scale)),
        }

    def prepare(self) -> None:
        for name in filter(None, [self.job.data, self.job.other_data]):
            path = self.settings.folder / name
            if not path.exists():
                command = [install.python(), "datasets.py", str(path), str(self.settings.scale)]
                execute(command, self.stdout)
            _load_into_page_cache(path)
        if self.job.setup:
            execute(self._expand(self.job.setup), self.stdout.with_name("setup.json"))

    def time_lineal(self) -> Timing:
        if self.job.is_rust:
            example = self.settings.lineal.with_name("examples") / "in_memory"
            arguments = [self.task["data"], self.job.formula, self.settings.repeats]
            execute([str(each) for each in [example, *arguments]], self.stdout)
            return Timing(**json.loads(self.stdout.read_bytes()))
        if self.job.function:
            install.package(spark=self.job.function.startswith("spark."))
            return self._time_function(_python(self.job.function))
        best = self._time_process(self.job.command)
        if self.job.read_back:
            self.stdout.rename(self.stdout.with_name("printed"))
            answer = self._time_function(_python(self.job.read_back), repeats=1).answer
        elif "--json" in self.job.command:
            answer = self._printed("estimate", "std_error")
        else:
            answer = {}
        return Timing(best.seconds, answer, best.megabytes)

    def time_peer(self, peer: Peer) -> Timing:
        match peer:
            case Python():
                return self._time_function(_python(peer.function))
            case R():
                command = [install.rscript(), "peers/peers.R", peer.function]
                return self._time_function(command, formula=peer.formula or self.job.formula)
            case Process():
                return Timing(self._time_process(peer.command).seconds, self._printed("estimate"))

    def _printed(self, *kinds: str) -> Answer:
        # Another process parses it, as the JSON of 20,000 fits would bloat this one.
        answer = self.stdout.with_name("answer.json")
        execute([sys.executable, __file__, str(self.stdout), *kinds], answer)
        return dict(json.loads(answer.read_bytes()))

    def _expand(self, command: str) -> list[str]:
        names = self.task | {"lineal": self.settings.lineal, "folder": self.settings.folder}
        if "{rscript}" in command:
            names["rscript"] = install.rscript()
        return [word.format_map(names) for word in command.split()]

    def _time_process(self, command: str) -> Timing:
        runs = [execute(self._expand(command), self.stdout) for _ in range(self.settings.repeats)]
        return Timing(min(run.seconds for run in runs), {}, max(run.megabytes for run in runs))

    def _time_function(self, command: list[str], **changes: object) -> Timing:
        task = self.task | {"repeats": self.settings.repeats} | changes
        execute([*command, json.dumps(task)], self.stdout)
        return Timing(**json.loads(self.stdout.read_bytes()))


def _python(function: str) -> list[str]:
    return [install.python(), "-m", "peers", function]


def _load_into_page_cache(path: Path) -> None:
    for each in path.iterdir() if path.is_dir() else [path]:
        with each.open("rb") as file:
            while file.read(1 << 18):
                pass


if __name__ == "__main__":
    json.dump(coefficients(Path(sys.argv[1]), tuple(sys.argv[2:])), sys.stdout)

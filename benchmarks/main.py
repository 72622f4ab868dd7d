"""Times lineal beside its fastest peers and prints a Markdown table."""

import argparse
import os
import platform
import sys
from dataclasses import replace
from pathlib import Path

import install
from jobs import GROUPS, Job
from measure import CommandError, Settings, Timing, Trial, disagreement

HEADER = ["Job", "lineal, s", "Fastest peer", "Peer, s", "Ratio", "Target", "Peak MB", "Result"]


def arguments() -> argparse.Namespace:
    listing = (f"  {name}: {' '.join(job.name for job in jobs)}" for name, jobs in GROUPS.items())
    parser = argparse.ArgumentParser(
        "benchmarks/run",
        description=__doc__,
        epilog="\n".join(["groups and their jobs:", *listing]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("jobs", nargs="*", metavar="JOB", help="a job, a group or `all` (default: headline)")
    add("--lineal", type=Path, help="the binary to time (default: build it)")
    add("--data", type=Path, default=install.CACHE / "data", help="the folder that keeps the data")
    add("--scale", type=float, default=1.0, help="the share of the rows to use (default: 1)")
    add("--repeats", type=int, default=3, help="runs to take the best of (default: 3)")
    options = parser.parse_args()
    if options.repeats < 1 or not options.scale > 0:
        parser.error("--repeats and --scale must be positive")

    every = [job for jobs in GROUPS.values() for job in jobs]
    known = {"all": every} | GROUPS | {job.name: [job] for job in every}
    names = options.jobs or ["headline"]
    if unknown := [name for name in names if name not in known]:
        parser.error(f"no job or group is named {unknown[0]}; --help lists them")
    options.jobs = list(dict.fromkeys(job for name in names for job in known[name]))
    return options


def verdict(job: Job, ours: Timing, peers: dict[str, Timing], ratio: float) -> tuple[str, bool]:
    """The result in words, and whether the answers can be trusted."""
    compared = [peer for peer in peers.values() if peer.answer and ours.answer]
    for peer in compared:
        if difference := disagreement(ours.answer, peer.answer, job.tolerance):
            return f"DISAGREES: {difference}", False
    is_slow = ratio < job.target or ours.seconds > (job.seconds_target or ours.seconds)
    misses = ["too slow"] if is_slow else []
    if job.memory_target_mb and ours.megabytes > job.memory_target_mb:
        misses.append(f"over {job.memory_target_mb} MB")
    return (", ".join(misses) or "met") + ("" if compared else "; no answer to compare"), True


def run(job: Job, settings: Settings) -> tuple[list[str], bool]:
    """The job's row, and whether it ran and agreed."""
    cells = {"Job": job.name, "Target": f"{job.target:.2g}x"}
    trial = Trial(job, settings)
    stage = "setup"
    try:
        trial.prepare()
        stage = "lineal"
        ours = trial.time_lineal()
        cells |= {"lineal, s": f"{ours.seconds:.3g}", "Peak MB": f"{ours.megabytes:.0f}"}
        if job.function or job.is_rust:
            del cells["Peak MB"]
        stage = "peer"
        peers = {peer.label: trial.time_peer(peer) for peer in job.peers}
        targets = {peer.label: getattr(peer, "target", None) or job.target for peer in job.peers}
        label, fastest = max(peers.items(), key=lambda item: targets[item[0]] / item[1].seconds)
        job = replace(job, target=targets[label])
        cells["Target"] = f"{job.seconds_target} s" if job.seconds_target else f"{job.target:.2g}x"
        ratio = fastest.seconds / ours.seconds
        cells |= {"Fastest peer": label, "Peer, s": f"{fastest.seconds:.3g}"}
        cells["Ratio"] = f"{ratio:.3g}x"
        cells["Result"], sound = verdict(job, ours, peers, ratio)
    except (CommandError, OSError) as error:
        cells["Result"], sound = f"FAILED ({stage}): {error}", False
    finally:
        trial.scratch.cleanup()
    return [cells.get(column, "") for column in HEADER], sound


def show(cells: list[str]) -> None:
    print("|", " | ".join(cell.replace("|", r"\|") for cell in cells), "|", flush=True)


def main() -> int:
    options = arguments()
    folder = options.data if options.scale == 1 else options.data / f"scale-{options.scale:g}"
    lineal = options.lineal or install.lineal()
    settings = Settings(lineal.resolve(), folder.resolve(), options.scale, options.repeats)
    machine = f"{os.cpu_count()} {platform.machine()} cores"
    print(f"{machine}; scale {options.scale:g}; best of {options.repeats}.\n")
    show(HEADER)
    show(["---", "--:", "---", "--:", "--:", "--:", "--:", "---"])
    failures = 0
    for job in options.jobs:
        cells, sound = run(job, settings)
        show(cells)
        failures += not sound
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())

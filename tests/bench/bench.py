#!/usr/bin/python3
"""Times the tools relative to md5sum and their peers, and prints a table."""

import argparse
import importlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import MIB, Bench, Input, Job


@dataclass
class Timing:
    seconds: float
    cpu_seconds: float


def resolve_command(command: Sequence[str | Path | Input]) -> list[str]:
    return [
        str(argument.ensure_generated() if isinstance(argument, Input) else argument)
        for argument in command
    ]


def time_command(command: list[str]) -> Timing:
    redirections = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
    start = time.perf_counter()
    child = os.posix_spawnp(command[0], command, os.environ, file_actions=redirections)
    _, status, usage = os.wait4(child, 0)
    seconds = time.perf_counter() - start
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        sys.exit(f"failed: {' '.join(command)}")
    return Timing(seconds, usage.ru_utime + usage.ru_stime)


def measure_peak_mebibytes(command: list[str]) -> float:
    """Uses GNU time, because a direct child would inherit this process's peak RSS."""
    with tempfile.NamedTemporaryFile("r") as report:
        subprocess.run(
            ["time", "-q", "-f", "%M", "-o", report.name, *command],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        return int(report.read()) / 1024


def get_median_seconds(timings: list[Timing], use_cpu_time: bool) -> float:
    return statistics.median(
        timing.cpu_seconds if use_cpu_time else timing.seconds for timing in timings
    )


def measure_job(job: Job, run_count: int, use_cpu_time: bool) -> list[str]:
    command = resolve_command(job.command)
    files = [
        argument.path
        for argument in job.command
        if isinstance(argument, Input) and argument not in job.unmeasured
    ]
    files = [file for path in files for file in (path.iterdir() if path.is_dir() else [path])]
    baseline = ["md5sum", *map(str, files)] if files else ["true"]
    memory = measure_peak_mebibytes(command)
    pairs = [(time_command(command), time_command(baseline)) for _ in range(run_count)]
    seconds = get_median_seconds([pair[0] for pair in pairs], use_cpu_time)
    ratio = seconds / get_median_seconds([pair[1] for pair in pairs], use_cpu_time)
    size = sum(file.stat().st_size for file in files)
    notes = []
    if job.target and files:
        notes.append(f"target {job.target:g}" + ("" if ratio <= job.target else " MISSED"))
    if job.units:
        notes.append(f"{job.units[0] / seconds:,.0f} {job.units[1]}/s")
    if job.peer:
        peer = resolve_command(job.peer)
        first = time_command(peer)
        repeats = [time_command(peer) for _ in range(run_count - 1 if first.seconds < 2 else 0)]
        notes.append(
            f"{get_median_seconds([first, *repeats], use_cpu_time) / seconds:.1f} times as fast as "
            f"{Path(peer[0]).name}"
        )
    return [
        job.name,
        f"{size / MIB:.0f}" if files else "",
        f"{seconds * 1000:.1f}",
        f"{ratio:.2f}" if files else "",
        f"{memory:.0f}",
        "; ".join(notes),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "keywords", nargs="*", help="run only the jobs whose name contains one of these"
    )
    parser.add_argument("--scale", type=float, default=1, help="multiply the input sizes")
    parser.add_argument("--runs", type=int, default=5, help="use the median of this many runs")
    parser.add_argument("--cpu", action="store_true", help="compare CPU time, not wall time")
    parser.add_argument(
        "--inputs",
        type=Path,
        default=Path(tempfile.gettempdir()) / "pm4kit-bench",
        help="the cache directory for generated inputs",
    )
    options = parser.parse_args()
    options.inputs.mkdir(parents=True, exist_ok=True)
    bench = Bench(options.inputs, options.scale)
    print("| Job | Input, MiB | ms | Times md5sum | Peak MiB | |\n|---|--:|--:|--:|--:|---|")
    for module in sorted(Path(__file__).parent.glob("jobs_*.py")):
        for job in importlib.import_module(module.stem).create_jobs(bench):
            if not options.keywords or any(keyword in job.name for keyword in options.keywords):
                print(
                    "| " + " | ".join(measure_job(job, options.runs, options.cpu)) + " |",
                    flush=True,
                )


if __name__ == "__main__":
    main()

#!/usr/bin/python3
"""Runs the libFuzzer targets, each from its seeds in fixtures/. `./run fuzz` builds them first."""

import argparse
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def list_targets(program: Path) -> dict[str, list[Path]]:
    """Maps each target name to its seeds and regression inputs."""
    listing = subprocess.run([program], capture_output=True, text=True, check=True).stdout
    seeds_by_target = {}
    for line in listing.splitlines():
        name, *patterns = line.split()
        paths = [
            path
            for pattern in [*patterns, f"fuzz/{name}/*"]
            for path in sorted((ROOT / "fixtures").glob(pattern))
        ]
        seeds_by_target[name] = [path for path in paths if path.is_file()]
    return seeds_by_target


def run_target(program: Path, name: str, seeds: list[Path], seconds: int) -> bool:
    target_directory = program.parent / name
    corpus = target_directory / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(seeds):
        shutil.copyfile(seed, corpus / f"seed-{index}")
    with (target_directory / "log").open("w") as log:
        result = subprocess.run(
            [
                program,
                corpus,
                f"-max_total_time={seconds}",
                "-max_len=16384",
                "-timeout=10",
                "-rss_limit_mb=2048",
                "-malloc_limit_mb=512",
                f"-artifact_prefix={target_directory}/",
            ],
            env={**os.environ, "PM4KIT_FUZZ_TARGET": name},
            stderr=log,
        )
    last_line = (target_directory / "log").read_text(errors="replace").splitlines()[-1]
    print(
        f"{name}: {last_line if result.returncode == 0 else f'FAILED, see {target_directory}/log'}",
        flush=True,
    )
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="TARGET", help="by default all")
    parser.add_argument("--seconds", type=int, default=300, help="the duration per target")
    parser.add_argument(
        "--jobs", type=int, default=os.cpu_count(), help="the number of concurrent targets"
    )
    options = parser.parse_args()
    program = Path(os.environ["PM4KIT_BUILD"]) / "tests" / "fuzz" / "fuzz"
    seeds = list_targets(program)
    if set(options.names) - set(seeds):
        parser.error(f"the targets are {', '.join(seeds)}")
    with ThreadPoolExecutor(options.jobs) as pool:
        results = list(
            pool.map(
                lambda name: run_target(program, name, seeds[name], options.seconds),
                options.names or seeds,
            )
        )
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

"""Planning and emitting counter configs, through the library and the program."""

import random
from collections.abc import Iterator
from pathlib import Path

from harness import FIXTURES, Bench, Job, get_program_path, get_tool_path

# aqlprofile builds a config of KEY counters in the time that md5sum needs for VALUE bytes.
AQLPROFILE_BYTES = {1: 3_000, 8: 7_000, 104: 260_000}


def create_jobs(bench: Bench) -> Iterator[Job]:
    size = bench.scale_size(256)

    def write_noise(path: Path) -> None:
        path.write_bytes(random.Random(1).randbytes(size // 64) * 64)

    # Each job is as much work as aqlprofile does while md5sum reads the baseline file.
    baseline_file = bench.define_input("md5_baseline.bin", write_noise)
    for builder in ("default", "aqlprofile"):
        for counter_count, md5_bytes in AQLPROFILE_BYTES.items():
            repeat_count = max(1, size // md5_bytes)
            yield Job(
                f"plan and emit {counter_count} counters, {builder}",
                [
                    get_program_path("plan_counters"),
                    builder,
                    str(counter_count),
                    str(repeat_count),
                    baseline_file,
                ],
                target=0.1,
                units=(repeat_count, "configs"),
            )
    config = FIXTURES / "reference" / "spm-encode" / "gfx908-tcc-full" / "config.json"
    yield Job(
        "pm4-encode, 128 counters",
        [
            get_tool_path("pm4-encode"),
            bench.define_input("tcc.json", lambda path: path.write_bytes(config.read_bytes())),
            "-o",
            bench.input_directory / "encoded",
        ],
    )

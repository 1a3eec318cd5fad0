"""pm4-dump --asm, and pm4-asm on what it writes."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import Bench, Job, get_tool_path
from streams import stream


def create_jobs(bench: Bench) -> Iterator[Job]:
    packets = stream(bench)

    def write_source(path: Path) -> None:
        subprocess.run(
            [
                get_tool_path("pm4-dump"),
                "--chip",
                "gfx11",
                "--asm",
                packets.ensure_generated(),
                "-o",
                path,
            ],
            check=True,
            stderr=subprocess.DEVNULL,
        )

    yield Job("pm4-dump --asm", [get_tool_path("pm4-dump"), "--asm", packets])
    yield Job("pm4-asm", [get_tool_path("pm4-asm"), bench.define_input("gfx11.pm4s", write_source)])

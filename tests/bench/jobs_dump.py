"""pm4-dump, on driver output and on inputs that it was not tuned to."""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from harness import Bench, Input, Job, get_tool_path
from streams import define_sdma_stream, noise, padding, stream, write_stream


def build_mesa_parser(path: Path) -> None:
    build_directory = path.with_name("mesa")
    if not (build_directory / "mesa-parser").exists():
        script = Path(__file__).with_name("peer") / "build-mesa-parser"
        subprocess.run([script, build_directory], stdout=sys.stderr, check=True)
    path.hardlink_to(build_directory / "mesa-parser")


def create_jobs(bench: Bench) -> Iterator[Job]:
    dump = get_tool_path("pm4-dump")
    packets = stream(bench)
    os.environ["AMD_COLOR"] = "0"  # the parser's fastest setting
    mesa = Input(bench.input_directory / "mesa-parser", build_mesa_parser)
    # The parser holds its whole output in memory, some 35 times the input.
    peer: list[str | Input] | None = [mesa, "gfx11", packets] if bench.scale <= 1 else None
    yield Job("pm4-dump --all-fields", [dump, "--all-fields", packets], 2.85, peer=peer)
    yield Job("pm4-dump", [dump, packets])
    yield Job("pm4-dump --color always", [dump, "--color", "always", packets])
    yield Job("pm4-dump --json", [dump, "--json", packets], 6)
    yield Job("pm4-dump --stats", [dump, "--stats", packets], 0.5)
    yield Job("pm4-dump --draws", [dump, "--draws", packets], 2)
    yield Job("pm4-dump --draws --json", [dump, "--draws", "--json", packets])
    yield Job("pm4-dump --brief", [dump, "--brief", packets])
    yield Job("pm4-dump --raw", [dump, "--raw", packets])
    yield Job("pm4-dump --register", [dump, "--register", "DB_*", packets])
    sdma = define_sdma_stream(bench)
    yield Job("pm4-dump --all-fields, SDMA", [dump, "--all-fields", sdma], 2.85)
    yield Job("pm4-dump, SDMA", [dump, sdma])
    yield Job("pm4-dump --json, SDMA", [dump, "--json", sdma], 6)
    yield Job("pm4-dump --stats, SDMA", [dump, "--stats", sdma], 0.5)
    for generation in ("gfx8", "gfx12"):
        yield Job(
            f"pm4-dump --all-fields, {generation}",
            [dump, "--all-fields", stream(bench, generation)],
        )
    size = bench.scale_size(64) // 4 * 4
    # Text is copied for packets that repeat. Here no register packet does.
    unique = bench.define_input("unique.bin", lambda path: write_stream(path, "gfx11", size, True))
    yield Job(
        "pm4-dump --all-fields, random register values",
        [dump, "--all-fields", "--chip", "gfx11", unique],
    )
    yield Job("pm4-dump, all padding", [dump, padding(bench)])
    yield Job("pm4-dump, random bytes", [dump, "--input-format", "raw", noise(bench)])

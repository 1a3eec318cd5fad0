"""The thread-trace tools, on synthetic streams and on third-party ones if they are present."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import ROOT, Bench, Input, Job, get_tool_path

TRACES = ROOT.parent / "shared" / "traces"
TOTALS = ["--table=instructions", "--format=csv"]

# Set, stream, code object, and the size of the header that must not be repeated.
HARDWARE_INPUTS = [
    ("gfx1200-gemm-large", "se1.att.zst", "code.elf", 0),
    ("gfx1200-elementwise", "se1.att", "code.elf", 0),
    (
        "gfx950-rocprofv3-random",
        "382_26423_shader_engine_0_1.att.zst",
        "382_gfx950_code_object_id_1.out.zst",
        8,
    ),
]


def write_repeated(data: bytes, header_size: int, size: int, path: Path) -> None:
    path.write_bytes(data[:header_size] + data[header_size:] * max(1, round(size / len(data))))


def write_hardware_stream(source: Path, header_size: int, size: int, path: Path) -> None:
    write_repeated(subprocess.check_output(["zstd", "-dcf", source]), header_size, size, path)


def write_synthetic(family: int, size: int, path: Path) -> None:
    """Writes a stream, or with a `size` of 0 its code object."""
    sys.path.append(str(ROOT / "tests" / "cli"))
    from sqtt_synthetic import Program, build_elf, simulate_dispatch

    program = Program(family)
    if size == 0:
        path.write_bytes(build_elf(family, program.code))
        return
    stream, _ = simulate_dispatch(program, round_count=20, iteration_count=200)
    write_repeated(stream.encode(), 8 if family == 9 else 0, size, path)


def create_jobs(bench: Bench) -> Iterator[Job]:
    size = bench.scale_size(60)
    dump = get_tool_path("sqtt-dump")
    for name, stream_name, code_name, header_size in HARDWARE_INPUTS if TRACES.is_dir() else []:
        generate = partial(write_hardware_stream, TRACES / name / stream_name, header_size, size)
        inputs: list[str | Path | Input] = [
            bench.define_input(f"{name}.att", generate),
            "--code",
            TRACES / name / code_name,
        ]
        yield Job(f"sqtt-dump instructions, {name}", [dump, *TOTALS, *inputs], 3.2)
        yield Job(f"sqtt-validate, {name}", [get_tool_path("sqtt-validate"), *inputs])
    for family in (9, 11):
        code = bench.define_input(f"gfx{family}.co", partial(write_synthetic, family, 0))
        stream = bench.define_input(f"gfx{family}.att", partial(write_synthetic, family, size))
        for options in (TOTALS, ["--table=waves", "--format=csv"], ["--format=perfetto"]):
            yield Job(
                f"sqtt-dump {options[0]}, synthetic gfx{family}",
                [dump, *options, stream, "--code", code],
                unmeasured=[code],
            )

"""pm4-validate, on driver output and on inputs that it was not tuned to."""

import struct
from collections.abc import Iterator

from harness import FIXTURES, Bench, Job, get_tool_path
from streams import noise, padding, repeated, stream


def create_jobs(bench: Bench) -> Iterator[Job]:
    validate = get_tool_path("pm4-validate")
    yield Job("pm4-validate", [validate, stream(bench)], 1.5)
    yield Job(
        "pm4-validate, every rule on",
        [validate, "--enable", "register-bits,timestamp-zpass", stream(bench)],
    )
    for generation in ("gfx8", "gfx12"):
        yield Job(f"pm4-validate, {generation}", [validate, stream(bench, generation)])
    counters = FIXTURES / "reference" / "pmc-encode" / "gfx942-mixed"
    for name, unit in {
        "compute queue": (FIXTURES / "mesa" / "gfx11-navi31-radv-compute-queue.bin").read_bytes(),
        "counter streams": b"".join(
            (counters / f"{stream_name}.bin").read_bytes()
            for stream_name in ("start", "read", "stop")
        ),
        "every count wrong": struct.pack("<4I", 0xC0017600, 0x240, 1, 2),
        "all calls": struct.pack("<4I", 0xC0023F00, 0x1000, 1, 0x800008),
        "type 2 padding": struct.pack("<I", 0x80000000),
    }.items():
        yield Job(
            f"pm4-validate, {name}",
            [
                validate,
                "--input-format",
                "raw",
                repeated(bench, name.replace(" ", "-") + ".bin", unit),
            ],
        )
    yield Job("pm4-validate, all padding", [validate, padding(bench)])
    yield Job("pm4-validate, random bytes", [validate, "--input-format", "raw", noise(bench)])

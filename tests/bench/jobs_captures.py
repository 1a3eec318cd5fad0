"""Each importer on tens of megabytes of its text, and pm4-hang."""

import runpy
import subprocess
from array import array
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from harness import FIXTURES, ROOT, Bench, Job, get_tool_path
from streams import load_driver_words, stream

FORMATS = runpy.run_path(str(ROOT / "tests" / "cli" / "capture_formats.py"))

# 200 MB/s, where md5sum reads 700.
TARGET = 3.5
HEXDUMP_COMMANDS = {
    "xxd": ["xxd"],
    "xxd -p": ["xxd", "-p"],
    "hexdump -C": ["hexdump", "-C"],
    "od -tx4": ["od", "-tx4"],
    "od": ["od"],
}


def write_format(write: Callable[["array[int]"], str], size: int, path: Path) -> None:
    words = load_driver_words("gfx11")
    if (
        write is FORMATS["format_json"]
        or write is FORMATS["format_gdb"]
        or write is FORMATS["format_kernel_log"]
    ):
        path.write_text(write(words * (size // len(write(words)) + 1)))
    else:
        write_repeated(write(words * 16).encode(), size, path)


def write_repeated(text: bytes, size: int, path: Path) -> None:
    with path.open("wb") as file:
        while file.tell() < size:
            file.write(text)


def write_hexdump(bench: Bench, command: list[str], path: Path) -> None:
    with path.open("wb") as file:
        subprocess.run(
            [*command, stream(bench, "gfx11", 8).ensure_generated()], stdout=file, check=True
        )


def create_jobs(bench: Bench) -> Iterator[Job]:
    size = bench.scale_size(32)
    generators = {
        name: partial(write_format, write, size) for name, write in FORMATS["TEXT_FORMATS"].items()
    }
    generators |= {
        name: partial(write_hexdump, bench, command) for name, command in HEXDUMP_COMMANDS.items()
    }
    log = FIXTURES / "mesa" / "text" / "gfx11-navi31-radv-dumpibs.txt"
    generators["RADV's log"] = partial(write_repeated, log.read_bytes(), size)
    dump = FIXTURES / "hang" / "synthetic-devcoredump.txt"
    generators["many devcoredumps"] = partial(write_repeated, dump.read_bytes(), size)
    for name, generate in generators.items():
        text = bench.define_input("".join(filter(str.isalnum, name)) + ".txt", generate)
        yield Job(
            f"import {name}",
            [get_tool_path("pm4-dump"), "--stats", "--chip", "gfx11", text],
            TARGET,
        )
    yield Job("pm4-hang, one devcoredump", [get_tool_path("pm4-hang"), dump])
    trace = FIXTURES / "mesa" / "text" / "gfx10.3-navi21-radv-hang-trace.txt"
    long_trace = bench.define_input("trace.txt", partial(write_repeated, trace.read_bytes(), size))
    incident = (FIXTURES / "incidents" / "kernel-log.md").read_bytes()
    noise = b"Mar 03 10:15:00 box kernel: usb 1-2: new high-speed USB device using xhci_hcd\n"
    log = bench.define_input("journal.txt", partial(write_repeated, noise * 4096 + incident, size))
    yield Job("pm4-hang, long kernel log", [get_tool_path("pm4-hang"), log], TARGET)
    yield Job("pm4-hang, long trace log", [get_tool_path("pm4-hang"), long_trace], TARGET)

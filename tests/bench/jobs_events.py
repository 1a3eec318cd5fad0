"""Event strings: the library beside libpfm4, and the tool."""

import ctypes.util
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

from harness import FIXTURES, Bench, Job, get_program_path, get_tool_path


def write_events(path: Path, count: int) -> None:
    """The strings of the reference vectors, valid or not, over and over."""
    vectors = FIXTURES / "reference/cpu-events"
    events = [
        line.split("\t")[1] + "\n"
        for pmu in ("amd64_fam17h_zen2", "knl_unc_m2pcie")
        for line in (vectors / f"{pmu}.tsv").read_text().splitlines()[1:]
    ]
    path.write_text("".join(islice(cycle(events), count)))


def create_jobs(bench: Bench) -> Iterator[Job]:
    count = int(200_000 * bench.scale)
    events = bench.define_input("events.txt", lambda path: write_events(path, count))
    yield Job(
        "event encoding, library",
        [get_program_path("event_encode"), events],
        units=(count, "events"),
        peer=[get_program_path("libpfm4"), events] if ctypes.util.find_library("pfm") else None,
    )
    yield Job("pm4-events encode, one", [get_tool_path("pm4-events"), "encode", "gfx942::SQ_WAVES"])
    yield Job("pm4-events show", [get_tool_path("pm4-events"), "show", "gfx90a::TCC_HIT"])
    yield Job("pm4-events list, gfx1100", [get_tool_path("pm4-events"), "list", "gfx1100"])

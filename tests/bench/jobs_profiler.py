"""Profiler files, and writing and reading .pm4k."""

import random
import struct
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness import Bench, Input, Job, get_tool_path
from jobs_spm import recording
from streams import stream

COMPACT = '{"counter_id":{"handle":%d},"instance_id":%d,"timestamp":%d,"value":%d.0},'


def write_rocprof(path: Path, size: int, series_count: int, by_sample: bool) -> None:
    """Records with no white space, the worst case per byte."""
    generator = random.Random(6)
    units = [
        (1 + i % 4, (1 + i % 4) << 48 | i // 32 << 36 | i // 4 % 8) for i in range(series_count)
    ]
    names = ",".join(f'{{"id":{{"handle":{i}}},"name":"C{i}"}}' for i in range(1, 5))
    with path.open("w") as file:
        file.write(f'{{"rocprofiler-sdk-tool":[{{"counters":[{names}],')
        file.write('"callback_records":{"spm_counter_collection":[')
        while (start := file.tell()) < size:
            timestamps = range(start << 20, (start << 20) + 200 * (20_000 // series_count), 200)
            cells = [(*unit, timestamp) for unit in units for timestamp in timestamps]
            if by_sample:
                cells.sort(key=lambda cell: cell[2])
            records = "".join(COMPACT % (*cell, generator.getrandbits(12)) for cell in cells)
            file.write(f'{{"records":[{records[:-1]}]}},')
        file.write("{}]}}]}")


def write_rgp(path: Path, size: int, counter_count: int = 1200) -> None:
    """The SQTT container, with one raw chunk."""
    samples = size // (2 * counter_count + 8)
    generator = random.Random(7)
    values_offset = 8 * samples + 20 * counter_count
    with path.open("wb") as file:
        file.write(struct.pack("<4s4I36x", b"B00P", 1, 5, 0, 56))
        file.write(
            struct.pack("<B3xHHI4x", 8, 0, 2, 40 + values_offset + 2 * samples * counter_count)
        )
        file.write(struct.pack("<6I", 0, 40, samples, counter_count, 20, 4096))
        file.write(struct.pack(f"<{samples}Q", *range(1000, 1000 + 200 * samples, 200)))
        for i in range(counter_count):
            file.write(struct.pack("<5I", 10, i % 60, i // 60, values_offset + 2 * samples * i, 2))
        for i in range(counter_count):
            file.write(generator.randbytes(2 * samples).replace(b"\xff", b"\0"))


def get_packed_input(bench: Bench, name: str, arguments: Sequence[str | Input]) -> Input:
    def write_pack(path: Path) -> None:
        words = [word.ensure_generated() if isinstance(word, Input) else word for word in arguments]
        subprocess.run(
            [get_tool_path("pm4-pack"), *words, "-o", path], check=True, capture_output=True
        )

    return bench.define_input(name, write_pack)


def create_jobs(bench: Bench) -> Iterator[Job]:
    dump, pack = get_tool_path("spm-dump"), get_tool_path("pm4-pack")
    size = bench.scale_size(200)
    for title, series_count, by_sample in (
        ("by sample", 512, True),
        ("by series", 512, False),
        ("one series", 1, True),
    ):

        def write(
            path: Path, series_count: int = series_count, by_sample: bool = by_sample
        ) -> None:
            write_rocprof(path, size, series_count, by_sample)

        source = bench.define_input(f"rocprof-{title.replace(' ', '-')}.json", write)
        yield Job(f"spm-dump, rocprofv3, {title}", [dump, source], units=(size, "bytes"))
    rgp = bench.define_input("raw.rgp", lambda path: write_rgp(path, bench.scale_size(64)))
    yield Job("spm-dump, .rgp", [dump, rgp])

    packets = stream(bench)
    samples, layout = recording(bench, 104)
    yield Job("pm4-pack, packets", [pack, packets])
    yield Job("pm4-pack, samples", [pack, *samples], unmeasured=layout)
    yield Job(
        "pm4-dump --stats, .pm4k",
        [get_tool_path("pm4-dump"), "--stats", get_packed_input(bench, "packets.pm4k", [packets])],
        units=(bench.scale_size(64), "raw bytes"),
    )
    yield Job(
        "spm-dump, .pm4k",
        [dump, get_packed_input(bench, "samples.pm4k", samples)],
        units=(bench.scale_size(256), "raw bytes"),
    )

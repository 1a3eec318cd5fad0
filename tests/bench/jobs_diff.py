"""pm4-diff, on ordinary edits and on inputs that are hard to align."""

import random
from array import array
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import Bench, Input, Job, get_tool_path
from streams import load_driver_words, split_packets, stream, find_user_data_indices

DRAW = [0xC0012D00, 9, 2]


def write_edited(path: Path, source: Input, edit_count: int) -> None:
    """Changes, adds and removes packets. The source repeats one run of driver buffers."""
    words = array("I", source.ensure_generated().read_bytes())
    period = load_driver_words("gfx11")
    starts = list(split_packets(period))
    generator = random.Random(3)
    indices = generator.sample(range(len(words) // len(period) * len(starts)), edit_count)
    written_count = 0
    with path.open("wb") as file:
        for edit_index, index in enumerate(sorted(indices)):
            offset, length = starts[index % len(starts)]
            offset += index // len(starts) * len(period)
            words[written_count:offset].tofile(file)
            written_count = offset
            if edit_index % 3 == 0 and length > 2:
                words[offset + length - 1] ^= 2
            elif edit_index % 3 == 1:
                array("I", DRAW).tofile(file)
            else:
                written_count += length
        words[written_count:].tofile(file)


def write_relocated(path: Path, source: Input) -> None:
    """All user data differs, as in a run whose buffers have other addresses."""
    words = array("I", source.ensure_generated().read_bytes())
    period = load_driver_words("gfx11")
    for index in find_user_data_indices(period):
        moved = (word + 0x10000 & 0xFFFFFFFF for word in words[index :: len(period)])
        words[index :: len(period)] = array("I", moved)
    path.write_bytes(words.tobytes())


def write_swapped(path: Path, source: Input) -> None:
    data = source.ensure_generated().read_bytes()
    period = 4 * len(load_driver_words("gfx11"))
    split_offset = len(data) // period // 3 * period
    path.write_bytes(data[split_offset:] + data[:split_offset])


def make_random_draw_writer(seed: int, size: int) -> Callable[[Path], object]:
    """Two draws in random order: short matches everywhere, and no anchors."""
    packets_by_count = [array("I", [DRAW[0], count, 2]).tobytes() for count in (3, 6)]
    return lambda path: path.write_bytes(
        b"".join(random.Random(seed).choices(packets_by_count, k=size // 12))
    )


def make_padding_writer(draw_count: int, size: int) -> Callable[[Path], object]:
    nops = b"\0\x10\xff\xff" * (size // 4 // draw_count)
    return lambda path: path.write_bytes((nops + array("I", DRAW).tobytes()) * draw_count)


def make_write_and_load_writer(size: int) -> Callable[[Path], object]:
    """WRITE_DATA to a random address, then a LOAD_CONTEXT_REG_INDEX from another."""
    generator = random.Random(4)
    period = array("I")
    for value in range(1 << 14):
        destination, source = (0x100000 + 4 * generator.randrange(1 << 14) for _ in range(2))
        period.extend(
            [0xC0033700, 0x500, destination, 0, value, 0xC0039F00, source, 0, 0, 1, *DRAW]
        )
    return lambda path: path.write_bytes(period.tobytes() * max(1, size // (4 * len(period))))


def make_repeat_writer(packets: list[int], size: int) -> Callable[[Path], object]:
    """Sets 1,000 context registers, then repeats `packets`, a register write and a draw."""
    preamble = array("I", [0xC3E86900, 0, *range(1000)])
    period = array("I")
    for index in range(1000):
        period.extend([*packets, 0xC0016900, index, index + 1, *DRAW])
    return lambda path: path.write_bytes(
        (preamble + period * max(1, size // (4 * len(period)))).tobytes()
    )


def create_jobs(bench: Bench) -> Iterator[Job]:
    diff = get_tool_path("pm4-diff")
    size = bench.scale_size(64)
    a = stream(bench)
    edited = bench.define_input("edited.bin", lambda path: write_edited(path, a, 100))
    yield Job("pm4-diff, 100 edits", [diff, a, edited], 2)
    yield Job("pm4-diff --state, 100 edits", [diff, "--state", a, edited], 3)
    ignore = "--ignore=addresses,padding,fences"
    yield Job("pm4-diff --ignore, 100 edits", [diff, ignore, a, edited])
    yield Job("pm4-diff --state --ignore, 100 edits", [diff, "--state", ignore, a, edited])
    repeated_packets = {
        "a load of 1,000 registers": [0xC0039F00, 0x100000, 0, 0, 1000],
        "a context push and pop": [0xC0001200, 1, 0xC0016900, 7, 0, 0xC0001200, 2],
    }
    for index, (name, packets) in enumerate(repeated_packets.items()):
        path = bench.define_input(f"repeats-{index}.bin", make_repeat_writer(packets, size))
        yield Job(
            f"pm4-diff --state, {name} before each draw",
            [diff, "--state", "--chip=gfx11", path, path],
            10,
        )
    worst_cases = {
        "20,000 edits": (
            a,
            bench.define_input("many-edits.bin", lambda path: write_edited(path, a, 20000)),
        ),
        "other user data": (
            a,
            bench.define_input("moved.bin", lambda path: write_relocated(path, a)),
        ),
        "a third moved": (
            a,
            bench.define_input("swapped.bin", lambda path: write_swapped(path, a)),
        ),
        "unrelated": (a, stream(bench, "gfx8")),
        "two draws at random": (
            bench.define_input("letters-1.bin", make_random_draw_writer(1, size)),
            bench.define_input("letters-2.bin", make_random_draw_writer(2, size)),
        ),
        "all padding": (
            bench.define_input("padding-100.bin", make_padding_writer(100, size)),
            bench.define_input("padding-170.bin", make_padding_writer(170, size)),
        ),
    }
    for name, pair in worst_cases.items():
        yield Job(f"pm4-diff, {name}", [diff, *pair])
        yield Job(f"pm4-diff --state, {name}", [diff, "--state", *pair])
    parts = [
        bench.define_input(f"part-{index}.bin", lambda path: path.symlink_to(a.ensure_generated()))
        for index in range(4)
    ]
    yield Job(
        "pm4-dump --stats --sequence",
        [get_tool_path("pm4-dump"), "--stats", "--sequence", *parts],
        0.5,
    )
    loads = bench.define_input("writes-and-loads.bin", make_write_and_load_writer(size))
    yield Job(
        "pm4-diff --state, a memory write before each load",
        [diff, "--state", "--chip=gfx11", loads, loads],
    )

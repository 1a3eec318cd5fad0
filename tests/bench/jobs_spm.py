"""The SPM tools, on synthetic samples of few and of many counters."""

import json
import random
import struct
from array import array
from collections.abc import Iterator
from pathlib import Path

from harness import Bench, Input, Job, get_tool_path


def list_counters(block: str, instance_count: int, events: list[int]) -> list[dict[str, object]]:
    return [
        {"block": block, "instance": instance, "event": event}
        for event in events
        for instance in range(instance_count)
    ]


CONFIGS = {
    1: list_counters("TCC", 1, [17]),
    104: list_counters("SQ", 1, [2, 3, 4, 26, 56, 58, 60, 65])
    + list_counters("TCC", 16, [17, 19, 3, 12])
    + list_counters("TCP", 16, [0, 1]),
}
SAMPLE_BYTES = {1: 64, 104: 704, 400: 2240}


def create_layout(bench: Bench, count: int) -> tuple[str, Input]:
    if count in CONFIGS:
        config = {"chip": "gfx942", "builder": "default", "topology": {"xcc": 1}}
        text = json.dumps({**config, "counters": CONFIGS[count]})
        return "--config", bench.define_input(
            f"spm-{count}.json", lambda path: path.write_text(text)
        )
    # More counters than a config can request: half are global, and half on each of four SEs.
    entries = [*range(0x8004, 0x8004 + count // 2), *range(count // 2)]
    page = struct.pack(f"<8IQ{count}H", 1, 14, 14, 4, 0, 1, 1, 0, count, *entries).ljust(
        4096, b"\0"
    )
    return "--descriptor", bench.define_input(
        f"spm-{count}.page", lambda path: path.write_bytes(page)
    )


def write_samples(path: Path, sample_size: int, size: int) -> None:
    """Every word has a random number of bits, so that lengths in decimal are unpredictable."""
    row_count = (1 << 20) // sample_size
    generator = random.Random(4)
    words = array(
        "H",
        (
            generator.getrandbits(generator.randint(1, 16))
            for _ in range(row_count * sample_size // 2)
        ),
    )
    timestamps = memoryview(words).cast("B").cast("Q")[:: sample_size // 8]
    with path.open("wb") as file:
        for first in range(0, size // sample_size, row_count):
            start = (1 << 44) + 400 * first
            timestamps[:] = memoryview(array("Q", range(start, start + 400 * row_count, 400)))
            file.write(words[: min(row_count, size // sample_size - first) * sample_size // 2])


def recording(bench: Bench, count: int) -> tuple[list[str | Input], list[Input]]:
    option, config = create_layout(bench, count)
    samples = bench.define_input(
        f"spm-{count}.bin",
        lambda path: write_samples(path, SAMPLE_BYTES[count], bench.scale_size(256)),
    )
    return [option, config, samples], [config]


def create_jobs(bench: Bench) -> Iterator[Job]:
    dump = get_tool_path("spm-dump")
    for count in SAMPLE_BYTES:
        arguments, config = recording(bench, count)
        title = f"{count} counter{'s' * (count > 1)}"
        targets = (0.1, 0.3, 1, 1) if count > 1 else (None, None, None, 1)
        commands: list[list[str | Path]] = [
            [dump],
            [get_tool_path("spm-validate")],
            [dump, "--format", "csv"],
            [dump, "--phases"],
        ]
        for command, target in zip(commands, targets):
            name = " ".join(Path(word).name for word in command)
            yield Job(f"{name}, {title}", [*command, *arguments], target, unmeasured=config)

    arguments, config = recording(bench, 104)
    for options in (
        "--format json",
        "--format long",
        "--format csv --by xcc",
        "--format csv --by device --all",
        "--format csv --by xcc --metric L2CacheHit",
        "--format csv --bin 100samples",
        "--from 1000samples --to 200000samples",
    ):
        yield Job(f"spm-dump {options}", [dump, *options.split(), *arguments], unmeasured=config)
    yield Job("spm-diff", [get_tool_path("spm-diff"), *arguments, arguments[-1]], unmeasured=config)

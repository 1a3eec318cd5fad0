"""Round trip: config, stream, hardware model, samples, and counts decoded using the stream."""

import csv
import io
import itertools
import json
import random
import subprocess
import zlib
from pathlib import Path
from typing import Any

from counter_hardware import Counts, Hardware, Source
from support import BUILD, REFERENCE, Case, run_tool, read_tsv

SAMPLE_COUNT = 3
EVENTS = read_tsv(REFERENCE / "tables" / "events.tsv")
Event = tuple[str, int, str]


def get_events(chip: str) -> set[Event]:
    return {(row["block"], int(row["event"]), row["name"]) for row in EVENTS if row["chip"] == chip}


def choose_random_events(chip: str, generator: random.Random) -> list[Event]:
    """Events of each block. gfx900 and gfx906 streams are identical, so only shared names."""
    equivalent_chip = {"gfx900": "gfx906", "gfx906": "gfx900"}.get(chip, chip)
    events = {
        event[:2]: event for event in sorted(get_events(chip) & get_events(equivalent_chip))
    }.values()
    chosen = []
    for block in read_tsv(REFERENCE / "tables" / "spm_blocks.tsv"):
        block_events = [event for event in events if event[0] == block["block"] != "TCA"]
        if block["chip"] == chip and block_events:
            max_count = min(len(block_events), int(block["spm_counters"]))
            chosen += generator.sample(block_events, generator.randint(1, max_count))
    return chosen


def make_count_function(sq_limit: int) -> Counts:
    def count(source: Source, sample: int) -> int:
        limit = sq_limit if source.block == "SQ" else 0xFFFF
        return zlib.crc32(repr((tuple(source), sample)).encode()) % limit

    return count


class Model(Case):
    def decode(self, begin: Path, data: bytes, *options: str) -> list[tuple[Source, int, str, str]]:
        """Each value's source, sample number, text and name."""
        text = run_tool(
            "spm-dump",
            "--pm4",
            begin,
            "--format",
            "long",
            *options,
            self.write_file("samples.bin", data),
        ).out
        rows: list[dict[str, Any]] = list(csv.DictReader(io.StringIO(text)))
        times = sorted({row["timestamp"] for row in rows})
        self.assertEqual(len(times), SAMPLE_COUNT)
        # A ring's instances are numbered through the chip. These configs use each array's first.
        first_instances: dict[tuple[str, str, str], int] = {}
        for row in rows if options else []:
            parent = row["block"], row["se"], row["sa"]
            first_instances[parent] = min(
                first_instances.get(parent, 1 << 16), int(row["instance"])
            )
        for row in rows if options else []:
            row["instance"] = (
                int(row["instance"]) - first_instances[row["block"], row["se"], row["sa"]]
            )
        return [
            (
                Source(
                    row["block"],
                    int(row["event"]),
                    *(int(row[level]) if row[level] else None for level in ("se", "sa")),
                    int(row["wgp"] or row["instance"]),
                ),
                times.index(row["timestamp"]),
                row["value"],
                row["counter"],
            )
            for row in rows
        ]

    def encode(self, chip: str, counters: list[str], builder: str) -> Path:
        config = json.dumps({"chip": chip, "kind": "spm", "counters": counters}).encode()
        run_tool(
            "pm4-encode", "-", "--builder", builder, "-o", self.directory / "streams", stdin=config
        )
        return self.directory / "streams" / "begin.bin"

    def check_named_counts(self, chip: str, builder: str, requested: list[Event]) -> None:
        begin = self.encode(chip, [name for _, _, name in requested], builder)
        count = make_count_function(1 << 31)
        rows = self.decode(
            begin, Hardware(chip, begin.read_bytes()).generate_samples(count, SAMPLE_COUNT)
        )
        wrap = 1 << (32 if builder == "default" else 16)  # aqlprofile routes only the low half
        self.assertEqual([int(row[2]) for row in rows], [count(*row[:2]) % wrap for row in rows])
        self.assertEqual(max(int(row[2]) for row in rows) > 65535, builder == "default")
        decoded = {(source.block, source.event, name) for source, _, _, name in rows}
        self.assertEqual({event[:2] for event in decoded}, {event[:2] for event in requested})
        self.assertEqual(decoded - get_events(chip), set())

    def test_named_counts_round_trip_on_gfx9(self) -> None:
        generator = random.Random(9)
        for chip in "gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950":
            for builder in "default", "aqlprofile":
                with self.subTest(chip=chip, builder=builder):
                    self.check_named_counts(chip, builder, choose_random_events(chip, generator))

    def test_aqlprofile_reference_streams(self) -> None:
        for path in sorted((REFERENCE / "spm-encode").glob("*/case.json")):
            case = json.loads(path.read_text())
            if not case["stock"] or "Q8" in case["quirks"]:
                continue
            with self.subTest(path.parent.name):
                begin, count = path.with_name("begin.bin"), make_count_function(0xFFFF)
                hardware = Hardware(path.parent.name.split("-")[0], begin.read_bytes())
                rows = self.decode(begin, hardware.generate_samples(count, SAMPLE_COUNT))
                self.assertEqual([int(row[2]) for row in rows], [count(*row[:2]) for row in rows])
                self.assertEqual(
                    {(row[0].block, row[0].instance, row[0].event) for row in rows},
                    {
                        (counter["block"], counter["instance"], counter["event"])
                        for counter in case["counters"]
                    },
                )

    def test_counts_round_trip_through_ring(self) -> None:
        names = [
            "SQ:4",
            "SQ:3",
            "SQ:14",
            "TA:15",
            "TCP:9[0-1]",
            "TCP:18[1]",
            "GL2C:3",
            "GL2C:42[2]",
        ]
        chips = "gfx1010", "gfx1030", "gfx1100", "gfx1101", "gfx1151", "gfx1201"
        for chip, builder in itertools.product(chips, ("radv", "default")):
            with self.subTest(chip=chip, builder=builder):
                begin = self.encode(chip, names, builder)
                count = make_count_function(
                    1 << 31 if builder == "default" and chip < "gfx11" else 0xFFFF
                )
                hardware = Hardware(chip, begin.read_bytes(), is_legacy=builder == "radv")
                rows = self.decode(
                    begin,
                    hardware.generate_ring(count, SAMPLE_COUNT),
                    "--chip",
                    chip,
                )
                self.assertEqual([int(row[2]) for row in rows], [count(*row[:2]) for row in rows])
                self.assertEqual(
                    {f"{row[0].block}:{row[0].event}" for row in rows},
                    {name.partition("[")[0] for name in names},
                )

    def test_count_above_16_bits_is_saturated(self) -> None:
        begin = self.encode("gfx942", ["SQ_WAVES", "TCC_HIT[0]"], "default")
        rows = self.decode(
            begin,
            Hardware("gfx942", begin.read_bytes()).generate_samples(
                lambda source, sample: 70000, SAMPLE_COUNT
            ),
        )
        self.assertEqual(
            {(name, value) for _, _, value, name in rows}, {("SQ_WAVES", "70000"), ("TCC_HIT", "")}
        )


class Example(Case):
    def test_round_trip_example(self) -> None:
        self.assertEqual(
            subprocess.check_output([BUILD / "tests" / "example-round_trip"], text=True),
            "SQ_WAVES on instance 0, 32 bits\nTCC_HIT on instance 3, 16 bits\n0 errors\n",
        )

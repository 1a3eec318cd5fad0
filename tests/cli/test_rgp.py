"""spm-dump on .rgp files: Mesa's own, and synthetic ones in both containers."""

import csv
import io
import math
import random
import struct
from dataclasses import replace
from typing import Any

import zstandard
from profiler_files import (
    GL2C,
    SQ_WGP,
    TCP,
    Chunk,
    Counter,
    build_asic_info,
    build_derived_chunk,
    pack_array,
    build_sqtt_chunk,
    build_sqtt_file,
    build_spm_db,
    build_rdf,
    build_session,
)
from support import MESA, THIRD_PARTY, Case, Result, needs_third_party, run_tool

NAVI21 = MESA / "rgp" / "gfx10.3-navi21-radv-synthetic-values.rgp"
GFX1201 = MESA / "rgp" / "gfx12-gfx1201-radv-synthetic-values.rgp"
TIMESTAMPS = [2**60 + 1, 2**60 + 200, 2**60 + 390]
COUNTERS: list[Counter] = [
    (TCP, 0, 9, [1, 2, 3], 2),
    (TCP, 1, 9, [10, 20, 30], 2),
    (GL2C, 5, 3, [400, 500, 600], 2),
]


def parse_series(result: Result) -> dict[tuple[str, ...], list[tuple[int, str]]]:
    series: dict[tuple[str, ...], list[tuple[int, str]]] = {}
    for row in csv.DictReader(io.StringIO(result.out)):
        key = (row["block"], row["instance"], row["event"])
        series.setdefault(key, []).append((int(row["timestamp"]), row["value"]))
    return series


def build_expected_series(timestamps: list[int], counters: list[Counter]) -> Any:
    names = {TCP: "TCP", GL2C: "GL2C", SQ_WGP: "SQ"}
    return {
        (names[block], str(instance), str(event)): list(zip(timestamps, map(str, values)))
        for block, instance, event, values, _ in counters
    }


def run_dump(data: bytes, *options: object, code: int = 0) -> Result:
    return run_tool("spm-dump", *options, "-", stdin=data, code=code)


class MesaFiles(Case):
    def test_raw_chunk_matches_mesa_series(self) -> None:
        table = NAVI21.with_name("gfx10.3-navi21-radv-synthetic-ring.counters.tsv").read_text()
        header, *rows = [line.split("\t") for line in table.splitlines()]
        expected = {tuple(row[:3]): list(zip(map(int, header[3:]), row[3:])) for row in rows}
        self.assertEqual(parse_series(run_tool("spm-dump", "--format=long", NAVI21)), expected)

    def test_chip_clock_and_active_ses_come_from_the_file(self) -> None:
        text = run_tool("spm-dump", NAVI21).out
        self.assertIn("gfx1030, 16 samples in 30 us", text)
        self.assertNotIn("partial", text)
        header = run_tool("spm-dump", "--format=csv", "--by=se", "--counter=TCP_REQ", NAVI21).out
        self.assertRegex(header, r"\A[^\n]*TCP_REQ.se0,TCP_REQ.se1,TCP_REQ.se2\n")

    def test_the_ring_and_its_rgp_file_agree_on_every_unit(self) -> None:
        ring = NAVI21.with_name("gfx10.3-navi21-radv-synthetic-ring.raw")
        layout = ("--chip=navi21", "--pm4", MESA / "gfx10.3-navi21-radv-spm-setup.bin")
        tables = [
            run_tool("spm-dump", "--format=long", *a).out for a in ((*layout, ring), (NAVI21,))
        ]
        rows = [sorted(row[:2] + row[3:12] for row in csv.reader(io.StringIO(t))) for t in tables]
        self.assertEqual(*rows)

    def test_derived_chunk_counters_are_named(self) -> None:
        # The chunk ends with 16 doubles for each of 14 counters and then of 17 components.
        derived_values = GFX1201.read_bytes()[-31 * 16 * 8 :]
        sums = [sum(column) for column in struct.iter_unpack("<16d", derived_values)]
        summary = run_tool("spm-dump", "--json", GFX1201).json()
        self.assertEqual(summary["totals"]["Fetch size"], sums[5])
        self.assertEqual(summary["totals"]["Scalar cache hit: Hits"], sums[18])
        self.assertAlmostEqual(
            summary["totals"]["Instruction cache hit"], 100 * sums[15] / sums[14]
        )

    def test_wrapped_hit_counts_are_reported(self) -> None:
        hits = struct.unpack_from("<16d", GFX1201.read_bytes()[-10 * 16 * 8 :])
        findings = run_tool("spm-validate", "--json", GFX1201).records("finding")
        self.assertEqual([item["rule"] for item in findings], ["wrapped-count"] * 2)
        self.assertIn(
            f"'L0 cache hit: Hits' is near 2^64 in {sum(item > 1e19 for item in hits)} of 16",
            findings[0]["message"],
        )

    def test_wrapped_hit_counts_are_recomputed(self) -> None:
        totals = run_tool("spm-dump", "--json", GFX1201).json()["totals"]
        for name in "L0 cache hit", "L2 cache hit":
            hits = totals[f"{name}: Requests"] - totals[f"{name}: Misses"]
            self.assertEqual(totals[f"{name}: Hits"], hits)
            self.assertAlmostEqual(totals[name], 100 * hits / totals[f"{name}: Requests"])

    def test_list(self) -> None:
        chunks = run_tool("spm-dump", "--list", "--json", NAVI21).records("chunk")
        self.assertEqual((chunks[-1]["name"], chunks[-1]["version"]), ("SpmDb", "2.0"))
        self.assertEqual(56 + sum(chunk["bytes"] for chunk in chunks), NAVI21.stat().st_size)
        both = run_tool("spm-dump", "--list", NAVI21, GFX1201).out
        self.assertRegex(both, r"(?s)navi21.*2\.0 +SpmDb\n.*gfx1201.*0\.0 +DerivedSpmDb\n")

    def test_compressed_and_piped(self) -> None:
        compressed = zstandard.compress(NAVI21.read_bytes())
        self.assertEqual(
            run_dump(compressed, "--format=csv").out,
            run_tool("spm-dump", "--format=csv", NAVI21).out,
        )

    def test_truncated_files(self) -> None:
        data = NAVI21.read_bytes()
        for size in (4, 30, 60, 3000, len(data) - 1):
            self.assertIn("truncated", run_dump(data[:size], code=2).err)
        self.assertIn("AsicInfo", run_dump(data[:3000], "--list", code=1).out)
        result = run_dump(data + b"tail", "--json", code=1)
        self.assertEqual(result.json()["samples"], 16)
        self.assertIn("damaged-file", result.err)

    def test_index_size_must_be_a_multiple_of_the_entry_size(self) -> None:
        data = struct.pack("<8sIIQQ", b"AMD_RDF ", 3, 0, 32, 65) + bytes(128)
        self.assertIn("not a multiple of the entry size", run_dump(data, code=2).err)


class SqttContainer(Case):
    def test_both_versions(self) -> None:
        for version in ((1, 3), (2, 0)):
            data = build_sqtt_file(
                build_sqtt_chunk(99, (0, 0), b"odd"), build_spm_db(version, TIMESTAMPS, COUNTERS)
            )
            self.assertEqual(
                parse_series(run_dump(data, "--format=long")),
                build_expected_series(TIMESTAMPS, COUNTERS),
            )

    def test_events_are_named_only_with_a_chip(self) -> None:
        data = build_sqtt_file(
            build_spm_db((2, 0), TIMESTAMPS, [*COUNTERS, (200, 0, 7, [1, 1, 1], 2)])
        )
        self.assertEqual(
            run_dump(data, "--json").json()["totals"],
            {"TCP_9": 66, "GL2C_3": 1500, "BLOCK200_7": 3},
        )
        self.assertEqual(run_dump(data, "--json", "--chip=navi21").json()["totals"]["TCP_REQ"], 66)

    def test_invalid_files_are_rejected(self) -> None:
        raw = build_spm_db((2, 0), TIMESTAMPS, COUNTERS)
        huge = raw[:24] + b"\xff\xff\xff\x7f" + raw[28:]
        overlapping = (
            pack_array("I", [0, 40, 100, 50, 20, 1])
            + bytes(800)
            + pack_array("I", [TCP, 0, 9, 0, 4]) * 50
        )
        for data, message in {
            build_sqtt_file(build_spm_db((3, 1), TIMESTAMPS, COUNTERS)): "SpmDb has version 3.1",
            build_sqtt_file(
                build_sqtt_chunk(128, (1, 0), bytes(28))
            ): "DerivedSpmDb has version 1.0",
            build_sqtt_file(raw, major=2): "version 2.5",
            build_sqtt_file(
                build_sqtt_chunk(2, (0, 0), b""), build_sqtt_chunk(2, (0, 0), b"")
            ): "SqttData (2)",
            build_sqtt_file(huge): "too short for its declared content",
            build_sqtt_file(build_sqtt_chunk(8, (2, 0), overlapping)): "overlap",
            build_sqtt_file(bytes(16)): "declares a size of 0 bytes",
        }.items():
            self.assertIn(message, run_dump(data, code=2).err)


class RdfContainer(Case):
    def test_random_sessions_with_and_without_compression(self) -> None:
        generator = random.Random(8)
        for count in (0, 1, 127, 300):
            timestamps = [1000 + 200 * i for i in range(count)]
            counters: list[Counter] = [
                (SQ_WGP, i, 4, [generator.randrange(256**width - 1) for _ in timestamps], width)
                for i, width in enumerate(generator.choices((2, 4), k=90))
            ]
            chunks = [build_asic_info(), *build_session(timestamps, counters)]
            chunks = [c.compress() if generator.random() < 0.5 else c for c in chunks]
            result = run_tool(
                "spm-dump", "--format=long", self.write_file("a.rgp", build_rdf(chunks))
            )
            self.assertEqual(
                parse_series(result), build_expected_series(timestamps, counters) if count else {}
            )

    def test_chip_clock_and_units(self) -> None:
        wgps: list[Counter] = [(SQ_WGP, i, 4, [i, i, i], 2) for i in range(8)]
        data = build_rdf([*build_session(TIMESTAMPS, wgps), build_asic_info(cus_per_se=8)])
        self.assertRegex(run_dump(data).out, r"gfx1100, 3 samples in 3\.\d+ us")
        self.assertIn(",6,SQ_WAVES,SQ,6,4,1,1,0,6,,", run_dump(data, "--format=long").out)
        for chip, name in {(0, (12, 0, 1)): "gfx1201", (0, (11, 5, 9)): "gfx11.5"}.items():
            self.assertIn(
                f"{name},",
                run_dump(build_rdf([build_asic_info(chip), *build_session(TIMESTAMPS, wgps)])).out,
            )
        result = run_dump(
            build_rdf(
                [replace(build_asic_info(), version=9), *build_session(TIMESTAMPS, COUNTERS)]
            ),
            "--json",
        )
        self.assertIn("AsicInfo of version 9", result.err)
        self.assertEqual(result.json()["totals"]["TCP_9"], 66)

    def test_derived_ratio_is_sum_over_sum(self) -> None:
        chunks = [
            build_derived_chunk(0, "L2 hit", 1, [50, 10, math.nan], components=[1, 2]),
            build_derived_chunk(1, "Requests", 5, [10, 1000, 0]),
            build_derived_chunk(2, "Hits", 5, [5, 100, 0]).compress(),
            build_derived_chunk(3, "Busy", 1, [20, math.inf, 40]),
        ]
        totals = run_dump(
            build_rdf([build_asic_info(), *build_session(TIMESTAMPS, COUNTERS), *chunks]), "--json"
        ).json()["totals"]
        self.assertAlmostEqual(totals["L2 hit"], 100 * 105 / 1010)
        self.assertEqual((totals["Hits"], totals["Busy"], totals["TCP_REQ"]), (105, 30, 66))

    def test_single_instance_of_a_global_block_is_partial(self) -> None:
        chunks = [build_asic_info(), *build_session(TIMESTAMPS, [(GL2C, 0, 3, [1, 2, 3], 2)])]
        details = run_dump(build_rdf(chunks), "--json").json()["total_details"]
        self.assertEqual(details["GL2C_REQ"]["marks"], ["partial"])

    def test_trace_error_is_reported(self) -> None:
        error = Chunk(
            "TraceError", 1, struct.pack("<16sIiI", b"SpmSession", 0, -4, 1), b"No memory"
        )
        result = run_dump(build_rdf([build_asic_info(), error]), code=2)
        self.assertIn("SpmSession, with result code -4: No memory", result.err)

    def test_two_gpus(self) -> None:
        first = build_session(TIMESTAMPS, COUNTERS)
        second = build_session(TIMESTAMPS[:2], [(TCP, 0, 9, [7, 8], 2)], bus=0x900)
        gpus = [build_asic_info(), build_asic_info((0x73BF, (10, 3, 0)), bus=0x900)]
        data = build_rdf([*gpus, first[0], *second, *first[1:]])
        self.assertIn("2 SPM sessions, numbered from 0 to 1", run_dump(data, code=2).err)
        self.assertEqual(run_dump(data, "--json", "--agent=0").json()["totals"]["TCP_REQ"], 66)
        self.assertRegex(run_dump(data, "--agent=1").out, r"(?s)gfx1030.*TCP_REQ +15\b")
        self.assertIn("not split by dispatch", run_dump(data, "--dispatch=1", code=2).err)

    def test_missing_counter_is_an_error(self) -> None:
        result = run_dump(build_rdf(build_session(TIMESTAMPS, COUNTERS)[:-1]), "--json", code=1)
        self.assertIn("declares 3 hardware counters, but the file contains 2", result.err)

    def test_invalid_files_are_rejected(self) -> None:
        start, values = build_session(TIMESTAMPS, COUNTERS[:1])
        zero_chunk = Chunk("", 0, data=bytes(1 << 24)).compress()
        oversized = replace(start, header=pack_array("I", [0x300, 0, 1, 2**32 - 1, 0]))
        cases: list[tuple[list[Chunk], str]] = [
            ([replace(start, version=1)], "SpmSession has version 1"),
            ([start, replace(values, version=3)], "SpmCounterData has version 3"),
            (
                [start, values, replace(build_derived_chunk(0, "a", 5, [1, 2, 3]), version=2)],
                "has version 2",
            ),
            ([start, replace(values, data=b"\1\0")], "too short"),
            ([start, replace(values, header=b"")], "header is too short"),
            ([start, replace(values, header=pack_array("I", [0x300, TCP, 0, 9, 3]))], "2 nor 4"),
            ([start, replace(values, compression=7, size=6)], "compression 7"),
            ([start, replace(values, compression=1, size=6)], "is corrupt"),
            (
                [start, replace(zero_chunk, name=values.name, version=2, header=values.header)],
                "longer",
            ),
            ([start, replace(values, data=zero_chunk.data, compression=1, size=6)], "is corrupt"),
            ([oversized], "too short"),
            (
                [replace(oversized, data=zero_chunk.data, compression=1, size=8 * (2**32 - 1))],
                "--max-size",
            ),
            ([Chunk("\x1b[31m", 1)], "no SPM data; it contains the chunks \\x1b[31m"),
            ([], "no chunks"),
        ]
        for chunks, message in cases:
            self.assertIn(message, run_dump(build_rdf(chunks), code=2).err)
        complete = build_rdf([start, values])
        self.assertIn("version 4", run_dump(build_rdf([start], version=4), code=2).err)
        self.assertIn("the index", run_dump(complete[:-130], code=2).err)
        self.assertIn(
            "the index", run_dump(complete[:24] + b"\xff" * 8 + complete[32:], code=1).err
        )

    @needs_third_party
    def test_amd_container_fixture(self) -> None:
        path = THIRD_PARTY / "public" / "rdf-container-only.rdf"
        keys = ("name", "version", "compression", "stored_bytes", "bytes")
        chunks = run_tool("spm-dump", "--list", "--json", path).records()
        self.assertEqual(
            [tuple(chunk[key] for key in keys) for chunk in chunks],
            [
                ("chunk0", "2", "zstd", 18, 9),
                ("chunk0", "1", "none", 9, 9),
                ("chunk1", "3", "none", 5, 5),
                ("chunk2", "1", "none", 0, 0),
            ],
        )
        self.assertIn("chunk0 (2), chunk1, chunk2", run_tool("spm-dump", path, code=2).err)

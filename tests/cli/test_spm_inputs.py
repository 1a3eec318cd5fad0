"""Every format of raw samples, and every source of their layout."""

import json
import random
import struct
import subprocess
from dataclasses import replace

from spm_case import MIXED, SpmCase, parse_csv
from spm_synthetic import GLOBAL, Layout, pack_driver_buffer, make_timestamps, format_text_dump
from support import MESA, REFERENCE, run_tool, read_tsv

AMBIGUOUS = REFERENCE / "spm-decode" / "ambiguous-as-old"


def compress_zstd(data: bytes) -> bytes:
    return subprocess.run(["zstd"], input=data, capture_output=True, check=True).stdout


class InputFormats(SpmCase):
    def dump_rows(self, *arguments: object, stdin: bytes = b"", code: int = 0) -> list[list[int]]:
        text = run_tool("spm-dump", "--format", "csv", *arguments, stdin=stdin, code=code).out
        return [
            [int(cell) for key, cell in row.items() if key not in ("sample", "seconds")]
            for row in parse_csv(text)
        ]

    def build_expected_rows(self, *runs: list[int]) -> list[list[int]]:
        """The rows of MIXED.samples for each XCC's timestamps."""
        return [
            [xcc, timestamp, 1 + n, *(1 + n + entry + se for entry in (1, 2) for se in range(4))]
            for xcc, timestamps in enumerate(runs)
            for n, timestamp in enumerate(timestamps)
        ]

    def test_pipes_and_zstd(self) -> None:
        samples = MIXED.pack_samples(make_timestamps(300))
        for data in (
            samples,
            pack_driver_buffer(samples, 320 * 400),
            format_text_dump(samples).encode(),
        ):
            for stdin in data, compress_zstd(data):
                rows = self.dump_rows(*self.write_descriptor(), "-", stdin=stdin)
                self.assertEqual(rows, self.build_expected_rows(make_timestamps(300)))

    def test_truncated_compressed_data(self) -> None:
        samples = MIXED.pack_samples(make_timestamps(1500))
        for data in samples, pack_driver_buffer(samples, len(samples)):
            file = self.write_file("cut.zst", compress_zstd(data)[:-20])
            self.assertIn("damaged-file", self.get_findings(*self.write_descriptor(), file, code=1))
            rows = self.dump_rows(*self.write_descriptor(), file, code=1)
            self.assertGreater(len(rows), 1000)
            self.assertEqual(rows, self.build_expected_rows(make_timestamps(len(rows))))

    def test_directory_xccs_come_from_file_names(self) -> None:
        layout = replace(MIXED, xcc_count=12)
        self.write_file(
            "spm_buffer_10.bin.zst", compress_zstd(layout.pack_samples(make_timestamps(1)))
        )
        xcc2_file = self.write_file("spm_buffer_2.bin", layout.pack_samples(make_timestamps(2)))
        self.write_file("SPM_DUMP_0.TXT", format_text_dump(layout.pack_samples(make_timestamps(1))))
        self.assertIn("--descriptor", run_tool("spm-dump", self.directory, code=2).err)
        self.write_file("spm_header.bin", layout.pack_descriptor())
        self.assertEqual([row[0] for row in self.dump_rows(self.directory)], [0, 2, 2, 10])
        self.assertIn("totals cover 3 of 12 XCCs", run_tool("spm-dump", self.directory).out)
        self.assertIn(
            "is read as XCC 0", run_tool("spm-dump", *self.write_descriptor(), xcc2_file).out
        )
        self.assertIn(
            "both an input", run_tool("spm-dump", self.directory, "-o", xcc2_file, code=2).err
        )
        self.write_file("spm_dump_2.txt", "")
        self.assertIn("same XCC", run_tool("spm-dump", self.directory, code=2).err)

    def test_driver_buffers_of_any_geometry_are_detected(self) -> None:
        generator = random.Random(1)
        for _ in range(40):
            runs = [
                make_timestamps(generator.randrange(4))
                for _ in range(generator.choice((1, 2, 6, 8, 10)))
            ]
            capacity = 320 * generator.randint(3, 9)
            file = self.write_file(
                "kfd.bin",
                b"".join(pack_driver_buffer(MIXED.pack_samples(t), capacity) for t in runs),
            )
            write_descriptor = self.write_descriptor(
                replace(MIXED, xcc_count=generator.choice((0, len(runs))))
            )
            self.assertEqual(
                self.dump_rows(*write_descriptor, file), self.build_expected_rows(*runs)
            )

    def test_zero_samples_are_not_detected_as_a_header(self) -> None:
        for count in 1, 2, 3, 20:
            for first in 1, 1 << 24, 320 << 32:
                timestamps = [first + 400 * n for n in range(count)]
                file = self.write_file(
                    "quiet.bin", MIXED.pack_samples(timestamps, lambda *indices: 0)
                )
                rows = self.dump_rows(*self.write_descriptor(), file)
                self.assertEqual([row[1] for row in rows], timestamps)

    def test_a_driver_buffer_read_as_raw_is_an_error(self) -> None:
        layout = Layout([GLOBAL | 4], se_lines=0, xcc_count=2)
        for count in 1, 2, 9:
            file = self.write_file(
                "kfd.bin",
                2 * pack_driver_buffer(layout.pack_samples(make_timestamps(count)), 64 * count),
            )
            findings = self.get_findings(
                *self.write_descriptor(layout), "--input-format", "raw", file, code=1
            )
            self.assertIn("format driver-buffer", findings["sample-size"]["message"])

    def test_allocation_buffers_are_sorted_by_timestamp(self) -> None:
        layout = replace(MIXED, xcc_count=2)
        samples = MIXED.pack_samples(make_timestamps(9))
        chunks = [samples[1920:], samples[:640], samples[640:1920]]
        for buffers in chunks, [chunks[0], b"", b"", b"", *chunks[1:]]:
            partitions = b"".join(2 * pack_driver_buffer(chunk, 1600) for chunk in buffers)
            file = self.write_file("all.bin", layout.pack_descriptor() + partitions + bytes(700))
            self.assertEqual(
                self.dump_rows(file),
                self.build_expected_rows(make_timestamps(9), make_timestamps(9)),
            )
        self.assertEqual(self.get_findings(*self.write_descriptor(layout), file), {})
        self.assertIn("layout-mismatch", self.get_findings(*self.write_descriptor(), file, code=1))
        buffer_files = [
            self.write_file(f"{n}.bin", pack_driver_buffer(item, 1600))
            for n, item in enumerate(chunks)
        ]
        self.assertEqual(
            self.dump_rows(*self.write_descriptor(), *buffer_files),
            self.build_expected_rows(make_timestamps(9)),
        )

    def test_corrupt_driver_buffers(self) -> None:
        samples = MIXED.pack_samples(make_timestamps(4))
        for rule, data, rows in (
            ("data-loss", pack_driver_buffer(samples, 1600, has_data_loss=True), 4),
            ("cut-sample", pack_driver_buffer(samples, 1600, valid_size=1024), 3),
            ("damaged-file", pack_driver_buffer(samples, 1600)[:1000], 3),
        ):
            arguments = (
                *self.write_descriptor(),
                "--input-format=driver-buffer",
                self.write_file("b", data),
            )
            self.assertEqual(list(self.get_findings(*arguments, code=1)), [rule])
            self.assertEqual(
                self.dump_rows(*arguments, code=1), self.build_expected_rows(make_timestamps(rows))
            )
        truncated = self.write_file("b", (2 * pack_driver_buffer(samples, 1600))[:-400])
        findings = self.get_findings(
            *self.write_descriptor(replace(MIXED, xcc_count=2)), truncated, code=1
        )
        self.assertIn("damaged-file", findings)

    def test_text_dump_variants(self) -> None:
        text = format_text_dump(MIXED.pack_samples(make_timestamps(3)))
        for variant in (
            "\ufeff" + text.replace("\n", "\r\n"),
            text.replace("\n", "\r"),
            "$ cat spm_dump_0.txt\n" + text.upper().replace("\n", " \n\n"),
            "".join(f"  0x{line}\n" for line in text.split()).rstrip(),
        ):
            rows = self.dump_rows(*self.write_descriptor(), self.write_file("dump.txt", variant))
            self.assertEqual(rows, self.build_expected_rows(make_timestamps(3)))
        lines = text.split()
        for variant, message in (
            (lines[:400], "ends after 768 of its 960"),
            ([*lines[:400], "12g4", *lines[401:]], "line 401: '12g4'"),
        ):
            arguments = (*self.write_descriptor(), self.write_file("dump.txt", "\n".join(variant)))
            self.assertIn(message, self.get_findings(*arguments, code=1)["damaged-file"]["message"])
            self.assertEqual(
                self.dump_rows(*arguments, code=1), self.build_expected_rows(make_timestamps(2))
            )

    def test_other_inputs_are_rejected(self) -> None:
        write_descriptor = self.write_descriptor()
        samples = self.write_file("samples.bin", MIXED.pack_samples(make_timestamps(2)))
        (self.directory / "empty").mkdir()
        for arguments, message in (
            ([samples], "--pm4"),
            (
                [self.write_file("titled", '$ cat run.json\n{"rocprofiler-sdk-tool": []}')],
                "lines above",
            ),
            (["--descriptor", MESA / "gfx11-navi31-radv-spm-setup.bin", samples], "with --pm4"),
            ([*write_descriptor, write_descriptor[1]], "is a descriptor"),
            ([*write_descriptor, self.write_file("notes.txt", "a\nb\n")], "not an SPM dump"),
            (
                [*write_descriptor, self.write_file("wide.txt", "0140\n".encode("utf-16") * 99)],
                "UTF-16",
            ),
            ([*write_descriptor, MESA / "gfx11-navi31-radv-spm-setup.bin"], "--pm4"),
            ([*write_descriptor, self.directory / "empty"], "no spm_buffer_N.bin"),
            ([*write_descriptor, self.directory / "absent"], "absent: No such file"),
            ([*write_descriptor, "--input-format", "ring", samples], "radv-ring"),
            ([*write_descriptor, "--input-format", "radv-ring", samples], "from gfx10 on"),
            ([*write_descriptor, "--builder", "default", samples], "--config"),
            (["--pm4", MESA / "gfx11-navi31-radv-draws.bin", samples], "SPM"),
        ):
            with self.subTest(message):
                result = run_tool("spm-dump", *arguments, code=2)
                self.assertIn(message, result.err)
                self.assertEqual(result.out, "")


class Layouts(SpmCase):
    def test_ambiguous_descriptor_is_resolved_or_rejected(self) -> None:
        write_descriptor = ("--json", "--descriptor", AMBIGUOUS / "descriptor.bin")
        file = AMBIGUOUS / "spm_buffer_0.bin"
        self.assertIn(
            "--descriptor-layout", run_tool("spm-dump", *write_descriptor, file, code=2).err
        )
        buffer = self.write_file("kfd.bin", pack_driver_buffer(file.read_bytes(), 960))
        for extra_options, counters in (
            (["--descriptor-layout", "new", file], 1),
            (["--config", AMBIGUOUS / "config.json", file], 2),
            ([file, file], 1),
            ([buffer], 2),
        ):
            self.assertEqual(
                len(run_tool("spm-dump", *write_descriptor, *extra_options).json()["counters"]),
                counters,
            )

    def test_descriptor_layout_with_overlapping_counters_is_discarded(self) -> None:
        layout = Layout([11], xcc_count=8)
        file = self.write_file(
            "samples.bin", layout.pack_samples(make_timestamps(2), lambda n, entry, se: 5)
        )
        summary = run_tool("spm-dump", "--json", *self.write_descriptor(layout), file).json()
        self.assertEqual(summary["totals"], {"counter_0": 40})

    def test_bad_descriptors(self) -> None:
        samples = self.write_file("samples.bin", MIXED.pack_samples(make_timestamps(2)))
        page = MIXED.pack_descriptor()
        for data, message in (
            (b"", "only 0"),
            (replace(MIXED, global_lines=0, se_lines=0).pack_descriptor(), "no global lines"),
            (replace(MIXED, se_count=1 << 30).pack_descriptor(), "limits"),
            (replace(MIXED, entries=[99]).pack_descriptor("old"), "at word 99"),
            (replace(MIXED, entries=[0, 99]).pack_descriptor(), "at word 99"),
            (replace(MIXED, entries=[GLOBAL | 2]).pack_descriptor("old"), "overlaps the timestamp"),
            (page[:24] + b"\xff" * 16 + page[40:], "exceed the map capacity"),
        ):
            with self.subTest(message):
                write_descriptor = ("--descriptor", self.write_file("bad.bin", data))
                self.assertIn(message, run_tool("spm-dump", *write_descriptor, samples, code=2).err)
                (findings,) = run_tool(
                    "spm-validate", "--json", *write_descriptor, samples, code=1
                ).records("finding")
                self.assertEqual(findings["rule"], "bad-descriptor")

    def test_ambiguous_builder_is_rejected(self) -> None:
        directory = self.encode_config(["SQ_WAVES", "SPI_CSN_BUSY"])
        layout = Layout.read(directory / "descriptor.bin")
        samples = self.write_file(
            "s.bin", layout.pack_samples(make_timestamps(2), lambda n, i, se: (70000, 5)[i])
        )
        config = ("--json", "--config", directory / "config.json", samples)
        self.assertIn("--builder", run_tool("spm-dump", *config, code=2).err)
        for extra_options in (
            ("--builder", "default"),
            ("--pm4", directory / "begin.bin"),
            ("--descriptor", directory / "descriptor.bin"),
        ):
            totals = run_tool("spm-dump", *config, *extra_options).json()["totals"]
            self.assertEqual(totals, {"SQ_WAVES": 560000, "SPI_CSN_BUSY": 40})
        unambiguous = self.encode_config(["SPI_CSN_BUSY"], "agreed")
        run_tool("spm-dump", "--config", unambiguous / "config.json", samples)

    def test_reference_streams_and_configs_give_equal_names(self) -> None:
        checked_count = 0
        for path in sorted((REFERENCE / "spm-encode").glob("*/config.json")):
            case = json.loads(path.with_name("case.json").read_text())
            if {"Q9", "Q10", "Q11"} & set(case.get("quirks", [])):
                continue
            with self.subTest(path.parent.name):
                page = path.with_name("descriptor.bin")
                _, global_lines, se_lines, ses = struct.unpack_from("<4I", page.read_bytes())
                size = 32 * (global_lines + se_lines * ses)
                random_bytes = random.Random(size).randbytes
                data = b"".join(
                    struct.pack("<Q", t) + random_bytes(size - 8) for t in make_timestamps(3)
                )
                dump = ("spm-dump", "--json", self.write_file("samples.bin", data))
                stream = ("--pm4", path.with_name("begin.bin"))
                combined = run_tool(*dump, *stream, "--config", path, "--descriptor", page).json()
                # These two have the same registers and delays, but not the same events.
                chip = ["--chip", combined["chip"]] * (combined["chip"] in ("gfx900", "gfx906"))
                self.assertEqual(
                    run_tool(*dump, *stream, *chip).json()["totals"], combined["totals"]
                )
                checked_count += 1
        self.assertGreater(checked_count, 35)


class RadvRings(SpmCase):
    RINGS = {"gfx10.3-navi21": 1, "gfx11-navi31": 32}

    def test_series_match_mesa(self) -> None:
        for name in self.RINGS:
            stream = ("--pm4", MESA / f"{name}-radv-spm-setup.bin")
            ring = MESA / "rgp" / f"{name}-radv-synthetic-ring.raw"
            series: dict[tuple[str, ...], dict[str, str]] = {}
            for row in parse_csv(run_tool("spm-dump", *stream, "--format", "long", ring).out):
                key = (row["block"], row["instance"], row["event"])
                series.setdefault(key, {})[row["timestamp"]] = row["value"]
            expected = {
                (row.pop("block").removesuffix("_WGP"), row.pop("instance"), row.pop("event")): row
                for row in read_tsv(ring.with_suffix(".counters.tsv"))
            }
            self.assertEqual(series, expected)
            self.assertEqual(self.get_findings(*stream, "--input-format", "radv-ring", ring), {})

            summary = run_tool("spm-dump", "--json", *stream, ring).json()
            for metric, block, requests, misses in (
                ("L1CacheHit", "GL1C", 14, 18),
                ("L2CacheHit", "GL2C", 3, 43),
            ):
                total, missed = (
                    sum(
                        int(value)
                        for key, row in expected.items()
                        if key[::2] == (block, str(event))
                        for value in row.values()
                    )
                    for event in (requests, misses)
                )
                self.assertAlmostEqual(summary["metrics"][metric], 100 - 100 * missed / total)
            for total in summary["total_details"].values():
                self.assertNotIn("partial", total["marks"])

    def test_overflow(self) -> None:
        for name, unit in self.RINGS.items():
            stream = ("--pm4", MESA / f"{name}-radv-spm-setup.bin")
            ring = (MESA / "rgp" / f"{name}-radv-synthetic-ring.raw").read_bytes()
            full = len(ring) - 32
            for written, samples, overflows in (
                (full // 2, 8, False),
                (0, 0, False),
                (full - 32, 15, True),
                (2 * full, 16, True),
            ):
                file = self.write_file("ring", struct.pack("<I", written // unit) + ring[4:])
                summary = run_tool("spm-dump", "--json", *stream, file, code=int(overflows)).json()
                rules = [finding["rule"] for finding in summary["findings"]]
                self.assertEqual(
                    (summary["samples"], "ring-overflow" in rules), (samples, overflows)
                )

    def test_mesa_26_repeats_mux_words(self) -> None:
        stream = ("--pm4", MESA / "gfx12-gfx1201-radv-spm-setup.bin")
        findings = self.get_findings(
            *stream, MESA / "rgp" / "gfx12-gfx1201-radv-synthetic-ring.raw"
        )
        self.assertEqual(list(findings), ["duplicate-mux-word"])

    def test_metrics_match_mesa(self) -> None:
        ring = MESA / "rgp" / "gfx12-gfx1201-radv-synthetic-ring.raw"
        options = ("--pm4", MESA / "gfx12-gfx1201-radv-spm-setup.bin", "--all", "--by=xcc")
        actual_rows = parse_csv(run_tool("spm-dump", "--format=csv", *options, ring).out)
        trace = ring.with_name("gfx12-gfx1201-radv-synthetic-values.rgp")
        mesa_rows = parse_csv(run_tool("spm-dump", "--format=csv", trace).out)
        self.assertEqual(len(actual_rows), 16)
        for name, title in {
            "InstCacheHit": "Instruction cache hit",
            "ScalarCacheHit": "Scalar cache hit",
            "L0CacheHit": "L0 cache hit",
            "L2CacheHit": "L2 cache hit",
            "CsLdsBankConflict": "LDS Bank Conflict",
            "FetchBytes": "Fetch size",
            "WriteBytes": "Write size",
            "LocalVideoMemoryBytes": "Local video memory bytes",
            "PcieBytes": "PCIe bytes",
            "MemUnitBusy": "Memory unity busy",
            "MemUnitStalled": "Memory unit stalled",
            "WriteUnitStalled": "WriteUnitStalled",
            "RayBoxTests": "Ray-box tests",
            "RayTriangleTests": "Ray-triangle tests",
        }.items():
            # Random counts can have more misses than requests, where Mesa's subtraction wraps.
            pairs = [(float(a[name]), float(b[title])) for a, b in zip(actual_rows, mesa_rows)]
            ratios = {round(value / expected, 9) for value, expected in pairs if value >= 0}
            self.assertEqual(ratios, {1}, name)

"""Each check, on samples that trigger it and on boundary cases that must not."""

import itertools
import random
from dataclasses import replace
from typing import Any

from spm_case import MIXED, SpmCase
from spm_synthetic import GLOBAL, START, STEP, Layout, pack_driver_buffer, make_timestamps
from support import FIXTURES, REFERENCE, run_tool


class Checks(SpmCase):
    def check_samples(self, samples: bytes, code: int = 0) -> dict[str, Any]:
        return self.get_findings(
            *self.write_descriptor(), self.write_file("samples.bin", samples), code=code
        )

    def test_a_valid_run_has_no_findings(self) -> None:
        directory = FIXTURES / "spm" / "matmul"
        result = run_tool(
            "spm-validate",
            *(
                "--strict",
                "--descriptor",
                directory / "descriptor.bin",
                "--pm4",
                directory / "begin.bin",
            ),
            *("--config", directory / "config.yaml", directory),
        )
        self.assertEqual(result.out, f"{directory}: 0 errors, 0 warnings in 256 samples\n")

    def test_the_sample_size_that_fits_is_suggested(self) -> None:
        noise = random.Random(1)
        for se_lines, se_count in (0, 4), (2, 2), (2, 8), (4, 4), (1, 3), (6, 3):
            actual = Layout([], se_lines=se_lines, se_count=se_count)
            for count in 10, 500:
                with self.subTest(size=actual.size, count=count):
                    data = b"".join(
                        timestamp.to_bytes(8, "little") + noise.randbytes(actual.size - 8)
                        for timestamp in make_timestamps(count)
                    )
                    for file in data, pack_driver_buffer(data, len(data) + actual.size):
                        message = self.check_samples(file, code=1)["sample-size"]["message"]
                        self.assertIn(f"they fit samples of {actual.size} bytes", message)
        self.assertIn(
            "no other size", self.check_samples(noise.randbytes(6400), 1)["sample-size"]["message"]
        )

    def test_increasing_counts_are_not_detected_as_timestamps(self) -> None:
        for layout in Layout([0], se_count=8), Layout([0]), Layout([GLOBAL | 16], se_lines=0):
            for count in 1, 2, 3:
                data = layout.pack_samples(
                    range(100, 100 + 400 * count, 400), lambda n, entry, se: 2000 + 10 * n + se
                )
                self.assertEqual(
                    self.get_findings(*self.write_descriptor(layout), self.write_file("s", data)),
                    {},
                )

    def test_a_single_sample_is_not_split(self) -> None:
        layouts = Layout([0]), Layout([0, 1], se_count=8)
        for layout, timestamp in itertools.product(layouts, (0, 2**64 - 100)):
            data = layout.pack_samples([timestamp], lambda n, entry, se: 100 * (se + 1))
            self.assertEqual(
                self.get_findings(*self.write_descriptor(layout), self.write_file("s", data)), {}
            )

    def test_counts_that_restart_in_each_sample_are_not_timestamps(self) -> None:
        layout = Layout([0], se_count=8)
        data = layout.pack_samples([0, 1, 2], lambda n, entry, se: 32 * (se + 1))
        self.assertEqual(
            self.get_findings(*self.write_descriptor(layout), self.write_file("s", data)), {}
        )

    def test_the_size_is_detected_from_three_small_timestamps(self) -> None:
        file = self.write_file("s", Layout([0, 16], se_count=2).pack_samples([1000, 1100, 1200]))
        for se_count in 4, 6:
            findings = self.get_findings(
                *self.write_descriptor(Layout([0], se_count=se_count)), file, code=1
            )
            self.assertIn("fit samples of 192 ", findings["sample-size"]["message"])

    def test_one_bad_timestamp_keeps_the_declared_size(self) -> None:
        for order in (0, 0, 2, 3), (0, 2, 1, 3), (0, 1, 3, 2), (1, 0, 3, 4, 5):
            data = MIXED.pack_samples([make_timestamps(6)[number] for number in order])
            self.assertEqual(
                set(self.check_samples(data, code=1)) - {"timestamp-gap"}, {"timestamp-order"}
            )

    def test_trailing_zeros_are_reported(self) -> None:
        layout = Layout([0])
        for start in 0, 1 << 24, 10**12:
            data = layout.pack_samples(range(start, start + 400, 100)) + bytes(100 * layout.size)
            findings = self.get_findings(
                *self.write_descriptor(layout), self.write_file("s", data), code=1
            )
            self.assertIn("goes back", findings["timestamp-order"]["message"])

    def test_a_timestamp_is_not_detected_as_a_driver_header(self) -> None:
        for start in 0, 100, 1 << 24, 1 << 40:
            data = Layout([0], se_count=8).pack_samples(range(start, start + 1600, 160))
            findings = self.check_samples(data, code=1)
            self.assertIn("fit samples of 576 ", findings["sample-size"]["message"])

    def test_size_detection_with_smooth_counts(self) -> None:
        generator = random.Random(5)
        dimensions = [(2, 2, 4), (6, 2, 4), (2, 2, 8), (4, 4, 4), (6, 2, 8), (2, 4, 8)]
        for _ in range(40):
            actual_layout, declared_layout = (
                Layout([GLOBAL | 16, 0, 16], *item) for item in generator.sample(dimensions, 2)
            )
            start, step = generator.choice((1000, START)), generator.choice((32, 8192))
            timestamps = [start + step * n for n in range(generator.choice((10, 120)))]
            data = actual_layout.pack_samples(
                timestamps, lambda n, entry, se: 1 + 100 * n + 10 * entry + se
            )
            for content in data, pack_driver_buffer(data, len(data) + actual_layout.size):
                self.assertEqual(
                    self.get_findings(
                        *self.write_descriptor(actual_layout), self.write_file("s", content)
                    ),
                    {},
                )
            findings = self.get_findings(
                *self.write_descriptor(declared_layout), self.write_file("s", data), code=1
            )
            self.assertIn(
                f"fit samples of {actual_layout.size} ", findings["sample-size"]["message"]
            )

    def test_timestamps_out_of_order(self) -> None:
        for timestamps, expected_text in (
            (make_timestamps(100) + make_timestamps(100, first=20), "goes back"),
            (make_timestamps(100) + make_timestamps(100, first=99), "repeats"),
            (make_timestamps(100) + [0], "goes back"),
        ):
            (findings,) = self.check_samples(MIXED.pack_samples(timestamps), code=1).values()
            self.assertEqual((findings["rule"], findings["sample"]), ("timestamp-order", 100))
            self.assertIn(expected_text, findings["message"])

    def test_gaps_but_not_jitter(self) -> None:
        noise = random.Random(2)
        jittered = [timestamp + noise.randrange(STEP // 10) for timestamp in make_timestamps(700)]
        slower = [START + STEP * n + max(n - 300, 0) * STEP for n in range(700)]
        for timestamps in jittered, slower:
            self.assertEqual(self.check_samples(MIXED.pack_samples(timestamps)), {})
        for missing in 1, 63, 64, 65, 400, 698:
            (findings,) = self.check_samples(
                MIXED.pack_samples(jittered[:missing] + jittered[missing + 1 :])
            ).values()
            self.assertEqual((findings["rule"], findings["sample"]), ("timestamp-gap", missing))
        self.assertIn(
            "timestamp-gap",
            self.check_samples(
                MIXED.pack_samples(make_timestamps(3) + make_timestamps(2, first=9))
            ),
        )

    def test_saturation(self) -> None:
        below_limit = MIXED.pack_samples(
            make_timestamps(5), lambda n, entry, se: (0xFFFE, 1, 0xFFFF)[entry]
        )
        self.assertEqual(self.check_samples(below_limit), {})
        saturated = MIXED.pack_samples(
            make_timestamps(5), lambda n, entry, se: 2**32 - 1 if entry == 2 == n else 1
        )
        findings = self.check_samples(saturated)["saturated"]
        self.assertEqual(findings["counter"], "counter_2")
        self.assertIn("4 of 20", findings["message"])

    def test_zero_counters_and_instances(self) -> None:
        rare = MIXED.pack_samples(make_timestamps(5), lambda n, entry, se: n == 4)
        self.assertEqual(self.check_samples(rare), {})
        for counts, rule, expected_text in (
            (lambda n, entry, se: entry != 1, "always-zero", "zero in every sample"),
            (lambda n, entry, se: 0, "always-zero", "all 3 counters"),
            (lambda n, entry, se: (entry, se) != (1, 2), "zero-instance", "1 of 4 units: xcc0.se2"),
        ):
            (findings,) = self.check_samples(
                MIXED.pack_samples(make_timestamps(5), counts)
            ).values()
            self.assertEqual(findings["rule"], rule)
            self.assertIn(expected_text, findings["message"])
            self.assertIn("power profile", findings["cause"])

    def test_xccs_that_are_empty_or_too_many(self) -> None:
        files = self.write_file("a", MIXED.pack_samples(make_timestamps(2))), self.write_file(
            "b", b""
        )
        self.assertEqual(
            set(self.get_findings(*self.write_descriptor(), *files)), {"no-samples", "xcc-count"}
        )
        two = self.write_descriptor(replace(MIXED, xcc_count=2))
        self.assertEqual(self.get_findings(*two, files[0], files[0]), {})
        self.assertIn("[no-samples]", run_tool("spm-validate", *two, files[1], code=2).out)

    def test_strict_and_disable(self) -> None:
        file = self.write_file(
            "samples.bin", MIXED.pack_samples(make_timestamps(5), lambda *location: 0)
        )
        run_tool("spm-validate", *self.write_descriptor(), "--strict", file, code=1)
        run_tool(
            "spm-validate", *self.write_descriptor(), "--strict", "--disable", "always-zero", file
        )
        self.assertIn("profile_standard", run_tool("spm-validate", "--explain", "always-zero").out)

    def test_unknown_event(self) -> None:
        directory = self.encode_config(["TCC_HIT[0]", "TCC:1000[0]"])
        file = self.write_file(
            "s.bin", Layout.read(directory / "descriptor.bin").pack_samples(make_timestamps(2))
        )
        (findings,) = self.get_findings("--pm4", directory / "begin.bin", file).values()
        self.assertEqual((findings["rule"], findings["counter"]), ("unknown-event", "TCC_1000"))

    def test_sources_that_disagree(self) -> None:
        counters = ["SQ_WAVES", "TCC_HIT[0]"]
        directory = self.encode_config(counters)
        file = self.write_file(
            "s.bin", Layout.read(directory / "descriptor.bin").pack_samples(make_timestamps(2))
        )
        stream, descriptor = ("--pm4", directory / "begin.bin"), (
            "--descriptor",
            directory / "descriptor.bin",
        )
        cases: list[tuple[tuple[object, ...], list[str], dict[str, Any], str]] = [
            (stream, ["SQ_WAVES", "TCC_MISS[0]"], {}, "TCC_HIT[0] in the stream, and TCC_MISS[0]"),
            (stream, ["SQ_WAVES", "TCC_HIT[1]"], {}, "TCC_HIT[1] in the config"),
            (stream, counters, {"options": {"sample_interval": 4096}}, "4096 in the config"),
            (stream, ["SQ_WAVES", "TCC:17[0]"], {"chip": "gfx950"}, "gfx950"),
            (descriptor, ["SQ_WAVES"], {}, "2 counters"),
            (descriptor, ["TCC_HIT[0-1]"], {}, "320 bytes"),
            (descriptor, counters, {"builder": "aqlprofile"}, "32 bits"),
        ]
        for number, (source, names, overrides, expected_text) in enumerate(cases):
            with self.subTest(expected_text):
                config = self.encode_config(names, str(number), **overrides) / "config.json"
                findings = self.get_findings(*source, "--config", config, file, code=1)
                self.assertIn(expected_text, findings["layout-mismatch"]["message"])

    def test_builder_quirks(self) -> None:
        empty = self.write_file("empty.bin", b"")
        for case, source, expected_text in (
            ("gfx942-sq-waves", "begin.bin", "low 16 bits"),
            ("gfx942-sq-16bit-eight", "begin.bin", "half of another counter"),
            ("gfx950-three-se", "begin.bin", "the layout has 3"),
            ("gfx942-odd-only-block", "descriptor.bin", "the same offset"),
        ):
            option = "--pm4" if source == "begin.bin" else "--descriptor"
            result = run_tool(
                "spm-validate", option, REFERENCE / "spm-encode" / case / source, empty, code=2
            )
            self.assertRegex(result.out, f"{expected_text}.*builder-quirk")
        valid_stream = REFERENCE / "spm-encode" / "gfx950-tcc-hit-miss" / "begin.bin"
        result = run_tool("spm-validate", "--pm4", valid_stream, empty, code=2)
        self.assertNotIn("builder-quirk", result.out)

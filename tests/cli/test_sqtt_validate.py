"""Tests each rule of sqtt-validate on synthetic streams."""

import random

import zstandard
from sqtt_support import TraceCase, read_table, start_single_wave
from sqtt_synthetic import (
    FAMILIES,
    LOAD_ADDRESS,
    LOOP,
    Location,
    Program,
    Stream,
    build_elf,
    simulate_dispatch,
)
from support import FIXTURES, run_tool


def simulate(family):
    return simulate_dispatch(Program(family), address=LOAD_ADDRESS)[0]


class Validate(TraceCase):
    def assert_rules(self, arguments, expected_rules, code):
        findings = run_tool("sqtt-validate", "--json", *arguments, code=code).records("finding")
        self.assertEqual({finding["rule"] for finding in findings}, set(expected_rules.split()))
        return findings

    def check_change(self, change_stream, expected_rules, code):
        for family in FAMILIES:
            with self.subTest(family):
                stream = simulate(family)
                change_stream(stream)
                self.assert_rules(self.write_trace(stream, LOOP), expected_rules, code)

    def test_a_complete_trace_has_no_finding(self):
        self.check_change(lambda stream: None, "", 0)
        traces = FIXTURES / "traces"
        result = run_tool(
            "sqtt-validate",
            "--strict",
            traces / "before",
            *sorted(traces.glob("*.rgp")),
        )
        self.assertEqual(result.out.count("0 errors, 0 warnings"), 5)

    def test_lost_tokens(self):
        self.check_change(lambda stream: stream.lose_tokens(1200), "lost-tokens", 1)

    def test_unpaired_waves(self):
        self.check_change(lambda stream: stream.end_wave(1200, Location(cu=5)), "unpaired-wave", 1)
        self.check_change(
            lambda stream: stream.start_wave(1200, Location(cu=1)), "unpaired-wave", 1
        )
        self.check_change(
            lambda stream: stream.end_wave(stream.end_time, Location()),
            "unpaired-wave",
            1,
        )

    def test_an_instruction_in_an_empty_slot(self):
        self.check_change(lambda stream: stream.issue(1200, 8, "valu"), "orphan-instruction", 1)

    def test_a_context_switch_is_not_a_new_wave(self):
        self.check_change(
            lambda stream: stream.start_wave(1200, Location(cu=1), 70),
            "context-switch",
            0,
        )
        self.assertEqual(read_table("--table=occupancy", self.directory)[0]["starts"], "32")

    def test_every_truncation_during_the_waves_is_an_error(self):
        generator = random.Random(1)
        for family in FAMILIES:
            data = simulate(family).encode()
            header_size = len(data) % 32
            sizes = [generator.randrange(100, len(data)) | 1 for _ in range(3)]
            for size in [*sizes, header_size + 32 * 5, len(data) - 64]:
                with self.subTest(family, size=size):
                    result = run_tool("sqtt-validate", "-", stdin=data[:size], code=1)
                    self.assertIn("[truncated]", result.out)

    def test_garbage_after_a_valid_header(self):
        for family in FAMILIES:
            with self.subTest(family):
                data = Stream(family).encode()[:8] + random.Random(family).randbytes(32768)
                path = self.write_file("se0.att", data)
                self.assert_rules([path], "garbage", 1)
                run_tool("sqtt-dump", path, code=1)

    def test_an_invalid_token_has_its_byte_offset(self):
        stream = Stream(12)
        stream.add(0, 0x41, 8)
        findings = self.assert_rules(self.write_trace(stream), "invalid-token no-waves", 1)
        self.assertEqual((findings[0]["se"], findings[0]["byte"]), (0, 8))
        stream = Stream(9)
        stream.start_wave(0, Location(slot=10))
        self.assert_rules(self.write_trace(stream), "invalid-token no-waves", 1)

    def test_code_that_did_not_run(self):
        sources = [
            LOOP.replace("add", "count"),
            LOOP.replace("store", "store count"),
            "loop: add branch end",
        ]
        for family in FAMILIES:
            for source in sources:
                with self.subTest(family, source=source):
                    self.assert_rules(
                        self.write_trace(simulate(family), source), "code-mismatch", 1
                    )

    def test_code_for_another_generation_or_address(self):
        arguments = self.write_trace(simulate(11))
        code = self.write_file("kernel.co", build_elf(12, Program(12).code))
        findings = self.assert_rules([*arguments, "--code", code], "code-mismatch missing-code", 1)
        self.assertIn("gfx1201", findings[0]["message"])
        code = self.write_file("kernel.co", build_elf(11, Program(11).code))
        self.assert_rules([*arguments, "--code", f"{code}@0x1000"], "code-mismatch missing-code", 1)

    def test_the_summary_says_that_the_code_was_not_checked(self):
        result = run_tool("sqtt-validate", *self.write_trace(simulate(11)))
        self.assertRegex(
            result.out,
            r"not run, because a traced kernel has no code[^:]*:\s+code-mismatch",
        )

    def test_unreadable_streams_next_to_a_valid_one(self):
        data = simulate(12).encode()
        for name, content in [
            ("se1.att", b""),
            ("se1.att", zstandard.compress(data)[:-9]),
        ]:
            self.write_file("se0.att", data)
            self.write_file(name, content)
            self.assertIn("[damaged-file]", run_tool("sqtt-validate", self.directory, code=1).out)

    def test_warnings_and_notes(self):
        def end_wave(stream):
            stream.end_wave(200, Location())
            return stream

        stream = end_wave(start_single_wave(11))
        stream.write_rgp_marker(10, 6 << 7 | 1 << 31, 0, 0, 3, 1, 1)
        stream.issue(110, 0, 25)
        stream.add(120, 0x51 | 1 << 20, 24, 7, 9)
        arguments = self.write_trace(stream)
        self.assert_rules(arguments, "wave-count unknown-operation trace-stall no-instructions", 0)
        run_tool("sqtt-validate", "--strict", *arguments, code=1)
        stream = end_wave(start_single_wave(11))
        stream.issue(110, 0, 5)
        self.assert_rules(self.write_trace(stream, "set_pc end"), "missing-target", 0)
        self.assert_rules(
            [self.write_file("se0.att", simulate(12).encode() * 2)],
            "clock-restart missing-code",
            0,
        )

"""Tests the times and addresses that sqtt-dump decodes from synthetic streams."""

import struct
from collections import defaultdict

from sqtt_support import (
    TraceCase,
    needs_llvm,
    read_table,
    select_columns,
    start_single_wave,
)
from sqtt_synthetic import (
    FAMILIES,
    LOAD_ADDRESS,
    TEXT_ADDRESS,
    Location,
    Program,
    Stream,
    build_elf,
    simulate_dispatch,
)
from support import pack_dwords, run_tool

RECORD_COLUMNS = "category time stall duration address"
OMITS_BARRIER_WAIT = 1 << 59


class RandomTraces(TraceCase):
    def simulate(self, family, **options):
        program = Program(family)
        stream, waves = simulate_dispatch(program, seed=family, **options)
        self.write_file("kernel.hsaco", build_elf(family, program.code))
        self.write_file("se3.att", stream.encode())
        return waves

    def test_instruction_and_category_totals_equal_the_simulation(self):
        """The streams are longer than the decoder's buffer."""
        for family in FAMILIES:
            with self.subTest(family):
                waves = self.simulate(family, round_count=5, iteration_count=240)
                self.assertGreater((self.directory / "se3.att").stat().st_size, 128 << 10)
                totals = defaultdict(lambda: [0, 0, 0, 0])
                for _, last_end, _, records in waves:
                    for record in records:
                        values = (
                            1,
                            record.duration,
                            record.stall,
                            record.time - last_end,
                        )
                        last_end = record.time + record.duration
                        for key in (TEXT_ADDRESS + record.offset, record.category):
                            totals[key] = [sum(pair) for pair in zip(totals[key], values)]
                rows = read_table("--table=instructions", self.directory)
                self.assertEqual(
                    select_columns(rows, "address hits latency stall idle"),
                    sorted(
                        (key, *values) for key, values in totals.items() if isinstance(key, int)
                    ),
                )
                rows = read_table("--table=categories", self.directory)
                self.assertEqual(
                    sorted(select_columns(rows, "category hits latency stall")),
                    sorted(
                        (key, *values[:3]) for key, values in totals.items() if isinstance(key, str)
                    ),
                )

    def test_waves_records_and_occupancy_equal_the_simulation(self):
        for family in FAMILIES:
            with self.subTest(family):
                waves = self.simulate(family)
                end_delay = 4 if family == 9 else 0
                self.assertEqual(
                    select_columns(
                        read_table("--table=waves", self.directory),
                        "se slot begin end instructions",
                    ),
                    [
                        (3, slot, begin, end + end_delay, len(records))
                        for slot, begin, end, records in waves
                    ],
                )
                self.assertEqual(
                    select_columns(read_table("--wave=5", self.directory), RECORD_COLUMNS),
                    [
                        (
                            item.category,
                            item.time,
                            item.stall,
                            item.duration,
                            TEXT_ADDRESS + item.offset,
                        )
                        for item in waves[5][3]
                    ],
                )
                cycles = sum(4 * (end - begin) - 24 for _, begin, end, _ in waves)
                last_end = max(end for _, _, end, _ in waves)
                rows = read_table("--table=occupancy", self.directory)
                self.assertEqual(
                    select_columns(
                        rows,
                        "se starts ends first_start last_end wave_cycles active_cus",
                    ),
                    [(3, 32, 32, 1000, last_end, cycles, 4)],
                )
                run = run_tool("sqtt-dump", "--json", self.directory).json()["runs"][0]
                self.assertEqual(run["duration"], last_end - 1000)
                self.assertAlmostEqual(sum(run["occupancy"]) / 64 * run["duration"], cycles, 3)

    def test_a_wait_lists_the_loads_that_it_waits_for(self):
        for family in FAMILIES:
            with self.subTest(family):
                self.simulate(family)
                addresses = [TEXT_ADDRESS + offset for offset in Program(family).offsets]
                rows = read_table("--table=instructions", "--llvm=absent.so", self.directory)
                self.assertEqual(
                    select_columns([row for row in rows if row["waits_for"]], "address waits_for"),
                    [(addresses[wait], addresses[load]) for wait, load in [(1, 0), (4, 2), (6, 3)]],
                )

    @needs_llvm
    def test_llvm_disassembles_for_the_target_of_the_code_object(self):
        names = {
            9: "global_load_dword",
            10: "global_load_dword",
            11: "global_load_b32",
            12: "global_load_b32",
        }
        for family, name in names.items():
            with self.subTest(family):
                self.simulate(family)
                rows = read_table("--table=instructions", self.directory)
                self.assertEqual(
                    select_columns(rows, "mnemonic text")[2],
                    (name, f"{name} v1, v0, s[0:1]"),
                )
                self.assertEqual(rows[-1]["text"], "s_endpgm")


class SpecialCases(TraceCase):
    def read_records(self, stream, source=None, code=0):
        rows = read_table("--wave=0", *self.write_trace(stream, source), code=code)
        return select_columns(rows, RECORD_COLUMNS)

    def test_a_barrier_lasts_until_the_next_instruction_before_gfx12(self):
        stream = start_single_wave(11)
        for time, operation in [(110, "valu"), (115, 19), (300, "valu")]:
            stream.issue(time, 0, operation)
        stream.end_wave(301, Location())
        self.assertEqual(
            self.read_records(stream, "add barrier add end"),
            [
                ("valu", 110, 0, 1, 0),
                ("message", 111, 4, 189, 4),
                ("valu", 300, 0, 1, 8),
            ],
        )

    def test_a_barrier_has_two_records_on_gfx9(self):
        stream = start_single_wave(9)
        for time, operation in [(120, 15), (200, "immed"), (204, 15)]:
            stream.issue(time, 0, operation)
        stream.end_wave(208, Location())
        self.assertEqual(
            self.read_records(stream, "barrier end"),
            [
                ("message", 120, 0, 4, 0),
                ("immed", 124, 80, 80, 0),
                ("message", 204, 0, 4, 4),
            ],
        )

    def test_a_barrier_wait_gets_a_record_only_if_it_has_no_token(self):
        cases = [
            ("add barrier add end", ["valu", "valu"], [0, 4, 8]),
            ("add barrier add end", ["valu", "immed", "valu"], [0, 4, 8]),
            ("add barrier wait_0 add end", ["valu", "immed", "valu"], [0, 4, 8, 12]),
            ("add barrier wait_0 count end", ["valu", "immed", 0], [0, 4, 8, 12]),
            (
                "add barrier wait_0 add end",
                ["valu", "immed", "immed", "valu"],
                [0, 4, 8, 12],
            ),
        ]
        for source, operations, expected_addresses in cases:
            with self.subTest(source, operations=operations):
                stream = start_single_wave(12, OMITS_BARRIER_WAIT)
                for index, operation in enumerate(operations):
                    stream.issue(110 + 50 * index, 0, operation)
                stream.end_wave(61 + 50 * len(operations), Location())
                records = self.read_records(stream, source)
                self.assertEqual([record[4] for record in records], expected_addresses)
                if operations == ["valu", "valu"]:
                    self.assertEqual(records[1], ("immed", 111, 0, 49, 4))

    def test_a_dependency_wait_may_or_may_not_have_a_token(self):
        for operations, expected_addresses in [
            (["valu"], [4]),
            (["immed", "valu"], [0, 4]),
        ]:
            stream = start_single_wave(11)
            for index, operation in enumerate(operations):
                stream.issue(110 + index, 0, operation)
            stream.end_wave(110 + len(operations), Location())
            records = self.read_records(stream, "wait_alu add end")
            self.assertEqual([record[4] for record in records], expected_addresses)

    def test_an_indirect_jump_continues_at_its_target_even_if_that_arrives_late(self):
        for family in FAMILIES:
            for target_time in (120, 132, 400):
                with self.subTest(family, target_time=target_time):
                    stream = start_single_wave(family)
                    stream.issue(120, 0, 7 if family == 9 else 5)
                    stream.issue(128, 0, "valu")
                    stream.jump(target_time, 0, LOAD_ADDRESS + 8)
                    if family == 9:
                        stream.issue(136, 0, 15)
                    stream.end_wave(140, Location())
                    records = self.read_records(stream, "set_pc count add end")
                    self.assertEqual([record[4] for record in records], [0, 8, 12])

    def test_the_instructions_of_a_trap_handler_are_dropped(self):
        stream = start_single_wave(11)
        for time, operation in [
            (110, "valu"),
            (120, 6),
            (130, 0),
            (140, 117),
            (150, "valu"),
        ]:
            stream.issue(time, 0, operation)
        stream.jump(125, 0, 0x1000)
        stream.jump(155, 0, LOAD_ADDRESS + 4)
        stream.end_wave(151, Location())
        self.assertEqual(
            self.read_records(stream, "add add end"),
            [
                ("valu", 110, 0, 1, 0),
                ("context", 120, 0, 1, ""),
                ("valu", 150, 0, 1, 4),
            ],
        )

    def test_the_header_gives_the_cost_of_double_precision(self):
        rate_4_derated_by_2 = 3 << 28 | 1 << 33
        for family, operation, cycles in [
            (10, 13, 8),
            (11, 10, 4),
            (12, 146, 4),
            (12, 147, 8),
            (12, 10, 1),
        ]:
            with self.subTest(family, operation=operation):
                stream = start_single_wave(family, rate_4_derated_by_2)
                stream.issue(110, 0, operation)
                stream.end_wave(110 + cycles, Location())
                self.assertEqual(self.read_records(stream), [("valu", 110, 0, cycles, "")])

    def test_memory_work_of_the_other_simd_has_no_record(self):
        stream = start_single_wave(12)
        stream.issue(110, 0, 190)
        stream.issue(112, 7, 190)
        stream.end_wave(120, Location())
        rows = read_table("--table=waves", *self.write_trace(stream))
        self.assertEqual(select_columns(rows, "instructions"), [(0,)])

    def test_a_gfx9_time_reset_applies_the_next_timestamp(self):
        stream = Stream(9)
        for time, timestamp in [(0, 10_000), (40, 90_002)]:
            stream.add(time, 1 << 13, 16)
            stream.start_wave(time + 4, Location(slot=time // 40))
            stream.end_wave(time + 8, Location(slot=time // 40))
            stream.add(time + 8, 1 | timestamp << 16, 64)
        rows = read_table("--table=waves", *self.write_trace(stream))
        # The first timestamp is the origin plus 4, and times round down to 4 cycles.
        self.assertEqual(select_columns(rows, "begin"), [(4,), (80_000,)])

    def test_waves_that_start_together_are_ordered_by_location(self):
        stream = Stream(12)
        for slot in (5, 2, 9):
            stream.start_wave(100, Location(slot))
            stream.issue(100 + slot, slot, "valu")
            stream.end_wave(120 - slot, Location(slot))
        arguments = self.write_trace(stream)
        rows = read_table("--table=waves", *arguments)
        self.assertEqual(select_columns(rows, "wave slot"), [(0, 2), (1, 5), (2, 9)])
        self.assertEqual(read_table("--wave=1", *arguments)[0]["time"], "105")

    def test_an_extended_wave_start_may_have_an_extra_byte(self):
        stream = Stream(12)
        stream.add(10, 0x1C | 1 << 15 | 1 << 40, 48, 5, 2)
        stream.add(20, 0x1C | 2 << 15, 40, 5, 2)
        stream.add(20, 0, 4)
        for slot in (1, 2):
            stream.end_wave(30, Location(slot))
        rows = read_table("--table=waves", *self.write_trace(stream))
        self.assertEqual(select_columns(rows, "slot begin end"), [(1, 10, 30), (2, 20, 30)])

    def test_graphics_waves_do_not_get_the_compute_address(self):
        stream = Stream(11)
        stream.dispatch(40, LOAD_ADDRESS)
        stream.write_rgp_marker(50, 0, 0, 1)
        for slot, count in enumerate((127, 32)):
            stream.start_wave(100, Location(slot), count)
            stream.issue(110, slot, "valu" if count == 127 else 0)
            stream.end_wave(120, Location(slot))
        arguments = self.write_trace(stream, "add end")
        self.assertEqual(
            select_columns(read_table("--table=dispatches", *arguments), "kernel waves"),
            [(f"kernel@{LOAD_ADDRESS:#x}", 1), ("(graphics or unknown)", 1)],
        )

    def test_rgp_markers(self):
        stream = start_single_wave(12)
        stream.end_wave(110, Location())
        stream.write_rgp_marker(10, 5 | 2 << 12, 6, *struct.unpack("<II", b"=blur\x1b\0\0"))
        stream.write_rgp_marker(20, 12 | 1 << 7, 0x22222222, 0x11111111)
        stream.write_rgp_marker(30, 6 << 7 | 1 << 31 | 1 << 4, 0, 9, 1, 1, 1, 0xDEAD)
        stream.write_rgp_marker(200, 5 | 1 << 12)
        rows = run_tool("sqtt-dump", "--table=markers", "--json", *self.write_trace(stream)).json()[
            "rows"
        ]
        self.assertEqual(
            [(row["time"], row["marker"], row["phase"], row["value"], row["text"]) for row in rows],
            [
                (10, "user", "begin", "0x0", "=blur\x1b"),
                (20, "bind pipeline", None, "0x1111111122222222", "compute"),
                (30, "command", None, "0x9", "Dispatch"),
                (200, "user", "end", "0x0", None),
            ],
        )
        self.assertNotIn("\x1b", run_tool("sqtt-dump", "--table=markers", self.directory).out)
        self.assertFalse(read_table("--table=markers", self.directory)[0]["text"].startswith("="))

    @needs_llvm
    def test_an_instruction_that_crashes_llvm_loses_only_its_own_text(self):
        stream = start_single_wave(10)
        for time in (110, 111):
            stream.issue(time, 0, "valu")
        stream.end_wave(120, Location())
        code = pack_dwords([0x729BA8F9, 0x75678169]) + Program(10, "add end").code
        arguments = [
            *self.write_trace(stream),
            "--code",
            self.write_file("code.bin", code),
        ]
        rows = read_table("--table=instructions", *arguments)
        self.assertEqual([row["mnemonic"] for row in rows], ["", "v_add_f32_e32", "s_endpgm"])

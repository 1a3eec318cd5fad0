"""Tests sqtt-diff on synthetic traces."""

import random

from sqtt_support import TraceCase
from sqtt_synthetic import (
    LOAD_ADDRESS,
    LOOP,
    TEXT_ADDRESS,
    Location,
    Program,
    Stream,
    build_elf,
    run_wave,
)
from support import run_tool


class NoDelays(random.Random):
    def choice(self, sequence):
        return 0


class Diff(TraceCase):
    def write_run(self, name, kernels, wave_count=2, base=LOAD_ADDRESS, has_code=True, **options):
        """`kernels` maps names to sources. Only waits take longer than one cycle."""
        stream, code, symbols, time = Stream(12), b"", {}, 100
        for kernel, source in kernels.items():
            program = Program(12, source)
            symbols[kernel] = len(code)
            stream.dispatch(time, base + TEXT_ADDRESS + len(code))
            code += program.code.ljust(256, b"\0")
            for _ in range(wave_count):
                time = run_wave(stream, program, 0, time + 10, NoDelays(), **options)[1]
        stream.write_load_marker(0, 1, base)
        (self.directory / name).mkdir()
        self.write_file(f"{name}/1_2_shader_engine_0_1.att", stream.encode())
        if has_code:
            self.write_file(f"{name}/1_gfx1201_code_object_id_1.out", build_elf(12, code, symbols))
        return self.directory / name

    def list_differences(self, *arguments, scope):
        records = run_tool("sqtt-diff", "--json", *arguments, code=1).records("difference")
        return [record for record in records if record["scope"] == scope]

    def test_more_waves_at_another_address_in_another_order_do_not_differ(self):
        a = self.write_run("a", {"first": LOOP, "second": "add end"})
        b = self.write_run("b", {"second": "add end", "first": LOOP}, 5, LOAD_ADDRESS + (1 << 20))
        self.assertEqual(
            run_tool("sqtt-diff", a, b).out,
            "No difference in 2 kernels and 14 instructions\n",
        )

    def test_a_slower_wait_is_found_in_the_kernel_its_category_and_its_instruction(
        self,
    ):
        source = "load wait_1 add end"
        a = self.write_run("a", {"k": source}, memory_cycles=189)
        b = self.write_run("b", {"k": source}, 3, memory_cycles=209)
        expected_cycles = {
            "kernel": (200, 220),
            "category": (190, 210),
            "instruction": (190, 210),
        }
        for scope, cycles in expected_cycles.items():
            (record,) = self.list_differences(a, b, scope=scope)
            self.assertEqual((record["a"]["cycles"], record["b"]["cycles"]), cycles)
        self.assertEqual(record["a"]["address"], TEXT_ADDRESS + 12)
        run_tool("sqtt-diff", "--tolerance=9.9", a, b, code=1)
        self.assertIn(
            "No difference above 10.1%",
            run_tool("sqtt-diff", "--tolerance=10.1", a, b).out,
        )

    def test_instructions_stay_aligned_after_an_insertion_and_a_removal(self):
        a = self.write_run("a", {"k": LOOP})
        b = self.write_run(
            "b",
            {"k": LOOP.replace("loop: load", "loop: count load").replace("store ", "")},
        )
        records = self.list_differences(a, b, scope="instruction")
        self.assertEqual(
            [(record["change"], (record["a"] or record["b"])["hits"]) for record in records],
            [("added", 3), ("removed", 1)],
        )

    def test_a_changed_operand_is_one_changed_instruction(self):
        a = self.write_run("a", {"k": "load wait_0 add end"})
        b = self.write_run("b", {"renamed": "load wait_1 add end"}, memory_cycles=0)
        (record,) = self.list_differences(a, b, scope="instruction")
        self.assertEqual((record["change"], record["code_changed"]), ("changed", True))
        self.assertIn("1 changed", run_tool("sqtt-diff", "--tolerance=1", a, b).out)

    def test_a_kernel_on_one_side_is_a_difference_unless_it_is_filtered_out(self):
        a = self.write_run("a", {"first": "add end"})
        b = self.write_run("b", {"first": "add end", "second": "add end"})
        (record,) = self.list_differences("--tolerance=50", a, b, scope="kernel")
        self.assertEqual(
            (record["change"], record["kernel"], record["a"]), ("added", "second", None)
        )
        run_tool("sqtt-diff", "--kernel=f*", a, b)
        run_tool("sqtt-diff", "--kernel=none", a, b, code=2)

    def test_the_result_says_that_instructions_without_code_were_not_compared(self):
        a = self.write_run("a", {"k": LOOP})
        b = self.write_run("b", {"k": LOOP}, has_code=False)
        self.assertIn(
            "Not compared: the instructions of 1 kernel",
            run_tool("sqtt-diff", a, b).out,
        )
        code = next(a.glob("*.out"))
        self.assertNotIn("Not compared", run_tool("sqtt-diff", "--b-code", code, a, b).out)

    def test_an_incomplete_trace_fails_and_an_empty_one_cannot_be_compared(self):
        stream = Stream(12)
        empty = self.write_file("empty.att", stream.encode())
        self.assertIn("nothing to compare", run_tool("sqtt-diff", empty, empty, code=2).err)
        run_wave(stream, Program(12), 0, 10, NoDelays())
        stream.start_wave(20, Location(1))
        path = self.write_file("se0.att", stream.encode())
        self.assertIn("[truncated]", run_tool("sqtt-diff", path, path, code=1).err)

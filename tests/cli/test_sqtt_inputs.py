"""Tests the containers, file names and code lookup of the thread-trace tools."""

import gzip
import shutil

import zstandard
from exports_support import read_trace
from profiler_files import build_asic_info, build_session
from sqtt_support import TraceCase, read_table, select_columns
from sqtt_synthetic import (
    FAMILIES,
    LOAD_ADDRESS,
    TEXT_ADDRESS,
    Pipeline,
    Program,
    build_elf,
    build_rdf_rgp,
    build_sqtt_rgp,
    simulate_dispatch,
    write_fixtures,
    write_rocprof_run,
)
from support import FIXTURES, run_tool

TRACES = FIXTURES / "traces"
TOTAL_COLUMNS = "address hits latency stall idle"


def read_totals(*arguments, **options):
    return select_columns(read_table("--table=instructions", *arguments, **options), TOTAL_COLUMNS)


class Inputs(TraceCase):
    def test_the_fixtures_are_current(self):
        write_fixtures(self.directory)
        paths = [path for path in self.directory.rglob("*") if path.is_file()]
        self.assertEqual(len(paths), 10)
        for path in paths:
            self.assertEqual(
                path.read_bytes(),
                (TRACES / path.relative_to(self.directory)).read_bytes(),
            )

    def test_both_rgp_containers_give_the_totals_of_the_raw_stream(self):
        for family in FAMILIES:
            program = Program(family)
            stream, _ = simulate_dispatch(program, address=LOAD_ADDRESS)
            code = self.write_file("code.bin", program.code)
            expected = read_totals(*self.write_trace(stream), "--code", code)
            pixel_elf = build_elf(family, bytes(64), {"_amdgpu_ps_main": 0}, (7, 7))
            compute_elf = build_elf(family, program.code, {"_amdgpu_cs_main": 0}, (1 << 63, 5))
            pipelines = [
                Pipeline(pixel_elf, (7, 7), 0x1000),
                Pipeline(compute_elf, (1 << 63, 5), LOAD_ADDRESS, "blur"),
            ]
            for data in (
                build_sqtt_rgp([stream], pipelines),
                build_rdf_rgp([stream], pipelines),
                build_rdf_rgp([stream], pipelines, is_compressed=True),
            ):
                with self.subTest(family, container=data[:4]):
                    rows = read_table("--table=instructions", self.write_file("frame.rgp", data))
                    self.assertEqual(select_columns(rows, TOTAL_COLUMNS), expected)
                    self.assertEqual(rows[0]["kernel"], "blur (_amdgpu_cs_main)")
                    self.assertEqual(read_totals("-", stdin=gzip.compress(data)), expected)

    def test_a_truncated_rgp_file_is_an_error_but_its_streams_are_used(self):
        path = self.write_file("cut.rgp", (TRACES / "gfx11.rgp").read_bytes()[:-10])
        self.assertEqual(
            read_table("--table=categories", path, code=1),
            read_table("--table=categories", TRACES / "gfx11.rgp"),
        )

    def test_a_stream_from_a_pipe_supports_views_with_two_passes(self):
        path = next((TRACES / "before").glob("*_0_1.att"))
        for view in ("--wave=1", "--table=tokens", "--table=categories"):
            actual = read_table(view, "-", stdin=zstandard.compress(path.read_bytes()))
            expected = read_table(view, self.write_file("se0.att", path.read_bytes()))
            self.assertEqual(actual, expected)

    def test_engines_are_numbered_by_their_file_names(self):
        data = simulate_dispatch(Program(9))[0].encode()
        for name in ("k_v0_se10.att", "k_v0_se2.ATT", "k_v0_SE7.att.gz"):
            self.write_file(name, gzip.compress(data) if name.endswith(".gz") else data)
        self.write_file("stats.csv", "not a trace")
        self.write_file("a.out", "not a code object")
        rows = read_table("--table=occupancy", self.directory)
        self.assertEqual(select_columns(rows, "se run"), [(2, 0), (7, 0), (10, 0)])

    def test_rocprofv3_runs_use_the_code_objects_of_their_own_process(self):
        programs = {7: Program(9), 8: Program(9, "count add end")}
        for process, program in programs.items():
            for dispatch in (2, 10):
                write_rocprof_run(self.directory / "host", program, dispatch + process, process)
        rows = read_table("--table=dispatches", self.directory)
        self.assertEqual(
            select_columns(rows, "run dispatch_id waves"),
            [(0, 9, 64), (1, 17, 64), (2, 10, 64), (3, 18, 64)],
        )
        rows = read_table("--table=instructions", "--dispatch=10", "--dispatch=18", self.directory)
        self.assertEqual(select_columns(rows, "code_object hits"), [(1, 32)] * 3)
        result = run_tool("sqtt-dump", "--dispatch=3", self.directory, code=2)
        self.assertIn("dispatch 9", result.err)

    def test_a_load_marker_may_follow_the_waves(self):
        program = Program(11)
        stream, _ = simulate_dispatch(program)
        stream.write_load_marker(stream.end_time, 4, LOAD_ADDRESS)
        self.write_file("1_2_shader_engine_0_3.att", stream.encode())
        # Two kernels at the same offset in a page make inference impossible.
        code = program.code.ljust(4096, b"\0") * 2
        elf = self.write_file(
            "1_gfx1100_code_object_id_4.out", build_elf(11, code, {"a": 0, "b": 4096})
        )
        self.assertEqual(
            select_columns(read_table("--table=dispatches", self.directory), "kernel"),
            [("a",)],
        )
        moved_elf = elf.rename(self.directory / "kernel.co")
        self.write_file("1_2_shader_engine_0_3.att", simulate_dispatch(program)[0].encode())
        self.assertIn("cannot be inferred", run_tool("sqtt-validate", self.directory, code=1).out)
        address = LOAD_ADDRESS - 4096
        rows = read_table(
            "--table=instructions", self.directory, "--code", f"{moved_elf}@{address}"
        )
        self.assertEqual(select_columns(rows, "kernel address")[0], ("b", TEXT_ADDRESS + 4096))

    def test_without_llvm_only_the_text_is_missing(self):
        result = run_tool("sqtt-dump", "--llvm=absent.so", "--json", TRACES / "before")
        self.assertIn("libllvm22", result.err)
        rows = result.json()["instructions"]
        self.assertEqual({row["text"] for row in rows}, {None})
        self.assertEqual([row["hits"] for row in rows[:3]], [16, 16, 48])

    def test_invalid_inputs_name_the_cause(self):
        text = self.write_file("notes.txt", "not a trace at all")
        newer = self.write_file("newer.att", (0x11 | 5 << 7).to_bytes(32, "little"))
        host_elf = bytearray(build_elf(11, bytes(4)))
        host_elf[18] = 62
        before = TRACES / "before"
        cases = [
            ([text], "not a thread trace"),
            ([self.write_file("empty.att", b"")], "it has 0 bytes"),
            ([newer], "version 5"),
            ([FIXTURES / "configs"], "no thread-trace streams"),
            ([FIXTURES / "profiler" / "synthetic-rdf.rgp"], "no thread trace"),
            ([FIXTURES / "profiler" / "version-1-samples.pm4k"], "no thread trace"),
            ([TRACES / "gfx9.rgp", TRACES / "gfx10.rgp"], "cannot be combined"),
            (
                [before, "--code", self.write_file("host", bytes(host_elf))],
                "not AMDGPU",
            ),
            ([before, "--code", "missing.co@12x"], "expects an address"),
            ([before, "--format=csv"], "--table"),
            ([before, "--wave=16"], "ran 16 waves"),
            ([before, "--kernel=other*"], "the first is scale"),
        ]
        for arguments, message in cases:
            with self.subTest(message):
                result = run_tool("sqtt-dump", *arguments, code=2)
                self.assertIn(message, result.err)
                self.assertEqual(result.data, b"")

    def test_the_output_cannot_replace_a_file_of_the_directory(self):
        shutil.copytree(TRACES / "before", self.directory / "run")
        path = next((self.directory / "run").glob("*.out"))
        run_tool("sqtt-dump", "-o", path, self.directory / "run", code=2)
        self.assertTrue(path.read_bytes().startswith(b"\x7fELF"))


class Packs(TraceCase):
    def read_json(self, *arguments):
        return {**run_tool("sqtt-dump", "--json", *arguments).json(), "name": None}

    def test_a_packed_trace_gives_the_same_results(self):
        program = Program(12)
        loose_files = self.write_trace(simulate_dispatch(program, address=LOAD_ADDRESS)[0])
        loose_files += [
            "--code",
            f"{self.write_file('code.bin', program.code)}@{LOAD_ADDRESS}",
        ]
        first, second = self.directory / "first.pm4k", self.directory / "second.pm4k"
        for arguments in (
            [TRACES / "before"],
            [TRACES / "gfx9.rgp"],
            [TRACES / "gfx12.rgp"],
            loose_files,
        ):
            with self.subTest(arguments[0].name):
                run_tool("pm4-pack", *arguments, "-o", first)
                run_tool(
                    "pm4-pack",
                    FIXTURES / "profiler" / "version-1-samples.pm4k",
                    first,
                    "-o",
                    second,
                )
                for path in (first, second):
                    self.assertEqual(self.read_json(path), self.read_json(*arguments))
                self.assertEqual(read_table("--wave=2", second), read_table("--wave=2", *arguments))

    def test_an_extracted_trace_gives_the_same_results(self):
        path = self.directory / "trace.pm4k"
        run_tool("pm4-pack", TRACES / "before", "-o", path)
        result = run_tool("pm4-pack", "--json", "--extract", self.directory / "files", path)
        self.assertEqual(
            [(row["se"], row["dispatch"]) for row in result.records("stream")],
            [(0, 1), (1, 1)],
        )
        self.assertEqual(
            self.read_json(self.directory / "files"), self.read_json(TRACES / "before")
        )

    def test_the_stored_format_2_trace_still_opens(self):
        self.assertEqual(
            self.read_json(FIXTURES / "pack" / "format-2" / "trace.pm4k"),
            self.read_json(TRACES / "before"),
        )

    def test_a_truncated_pack_does_not_pass(self):
        data = (FIXTURES / "pack" / "format-2" / "trace.pm4k").read_bytes()
        for size in range(20, len(data), len(data) // 9):
            self.assertNotEqual(
                run_tool("sqtt-validate", "-", stdin=data[:size], code=None).code, 0
            )


class Perfetto(TraceCase):
    FIRST_TICK = (3 << 36) + 5_000_000

    def write_rgp(self, first_sample_tick):
        """The clock has 20 cycles per tick of 10 ns, and only its low 36 bits are in the trace."""
        program = Program(11)
        stream, self.waves = simulate_dispatch(program, address=LOAD_ADDRESS)
        stream.read_clock(0, self.FIRST_TICK)
        stream.read_clock(20_000, self.FIRST_TICK + 1000)
        stream.write_rgp_marker(200, 5 | 2 << 12, 4, int.from_bytes(b"blur", "little"))
        stream.write_rgp_marker(9000, 5 | 1 << 12)
        samples = build_session(
            [first_sample_tick + 100 * index for index in range(4)],
            [(6, 0, 4, [1, 2, 3, 4], 2)],
        )
        pipeline = Pipeline(build_elf(11, program.code, {"main": 0}, (1, 2)), (1, 2), LOAD_ADDRESS)
        return self.write_file(
            "frame.rgp",
            build_rdf_rgp([stream], [pipeline], False, [build_asic_info(), *samples]),
        )

    def convert_cycle(self, cycle):
        return 10 * self.FIRST_TICK + (cycle + 1) // 2

    def test_waves_dispatches_markers_occupancy_and_samples_share_one_time_axis(self):
        rgp = self.write_rgp(self.FIRST_TICK + 50)
        run_tool("pm4-pack", rgp, "-o", self.directory / "frame.pm4k")
        for path in (rgp, self.directory / "frame.pm4k"):
            trace = read_trace(run_tool("sqtt-dump", "--format=perfetto", path).data)
            self.assertEqual(
                [event[:2] for event in trace.others["SA 0 WGP 00 (traced)", "SIMD 0 slot 01"]],
                [
                    (self.convert_cycle(cycle), event_type)
                    for slot, begin, end, _ in self.waves
                    for cycle, event_type in ((begin, 1), (end, 2))
                    if slot == 1
                ],
            )
            self.assertEqual(
                trace.others["SE 00", "Dispatches"][0],
                (self.convert_cycle(1000), 1, "Dispatch 0: main"),
            )
            self.assertEqual(
                trace.others["SE 00", "Markers of ME 1 pipe 0: user"],
                [
                    (self.convert_cycle(200), 1, "blur"),
                    (self.convert_cycle(9000), 2, ""),
                ],
            )
            occupancy = [value for _, value in trace.counters["SE 00", "Occupancy (waves)"]]
            self.assertEqual((max(occupancy), occupancy[-1], len(occupancy)), (16, 0, 64))
            samples = next(
                points for (group, _), points in trace.counters.items() if "XCC" in group
            )
            self.assertEqual(
                samples[:2],
                [(self.convert_cycle(1000), 1), (self.convert_cycle(3000), 2)],
            )

    def test_samples_on_another_clock_are_omitted(self):
        result = run_tool("sqtt-dump", "--format=perfetto", self.write_rgp(1000))
        self.assertIn("SPM counters are omitted", result.err)
        self.assertEqual(list(read_trace(result.data).counters), [("SE 00", "Occupancy (waves)")])

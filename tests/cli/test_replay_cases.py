"""Runs diff_cases/, state_cases/ and hang_cases/*.pm4s.

pm4s_cases.py describes the file format. The kinds of case are:

    #: equal [OPTION...]      pm4-diff exits with 0
    #: differs [OPTION...]    pm4-diff exits with 1
    #: state N [OPTION...]    pm4-dump --state N
    #: dump [OPTION...]       pm4-dump; its buffer records are not compared
    #: trace ID               pm4-hang on a RADV trace log whose last trace point reached is ID
    #: ring RPTR              pm4-hang on a debugfs ring file with this read pointer

The summary record of pm4-diff is compared only if the case expects one.
"""

import capture_formats
from pm4s_cases import SourceCase, add_test_methods, assert_records, write_input
from support import Case, pack_dwords, run_tool, unpack_dwords

RAW_JSON = ("--json", "--input-format=raw")
RING_DWORDS = 256
ONE_DWORD_NOP = 0xFFFF1000


class DiffCases(Case):
    def check_case(self, case: SourceCase) -> None:
        a, b = case.inputs
        inputs = [
            argument if argument.startswith("--") else f"--{prefix}file={argument}"
            for prefix, buffers in (("a-", a), ("b-", b))
            for argument in write_input(self, buffers, prefix)
        ]
        options = [*RAW_JSON, *case.gpu_options, *case.arguments]
        result = run_tool("pm4-diff", *options, *inputs, code={"equal": 0, "differs": 1}[case.kind])
        has_summary = any(record.get("type") == "summary" for record in case.expected_records)
        assert_records(self, case, result.records(None if has_summary else "difference"))


class StateCases(Case):
    def check_case(self, case: SourceCase) -> None:
        (buffers,) = case.inputs
        mode = {"state": ["--state"], "dump": []}[case.kind]
        options = [*RAW_JSON, "--sequence", *case.gpu_options, *mode, *case.arguments]
        records = run_tool("pm4-dump", *options, *write_input(self, buffers)).records()
        assert_records(self, case, [record for record in records if record.get("type") != "buffer"])


def format_trace_log(words: list[int], trace_id: int) -> bytes:
    return f"Trace ID: {trace_id:x}\n{capture_formats.format_mesa(words)}".encode()


def format_ring(words: list[int], read_pointer: int) -> bytes:
    padding = [ONE_DWORD_NOP] * (RING_DWORDS - len(words))
    return pack_dwords([read_pointer, len(words), len(words), *words, *padding])


class HangCases(Case):
    def check_case(self, case: SourceCase) -> None:
        (buffers,) = case.inputs
        format_input = {"trace": format_trace_log, "ring": format_ring}[case.kind]
        data = format_input(unpack_dwords(buffers[0].assemble()), int(case.arguments[0], 0))
        options = ["--json", *case.gpu_options, *write_input(self, buffers[1:])]
        assert_records(self, case, run_tool("pm4-hang", *options, "-", stdin=data).records())


add_test_methods(DiffCases, "diff_cases", DiffCases.check_case)
add_test_methods(StateCases, "state_cases", StateCases.check_case)
add_test_methods(HangCases, "hang_cases", HangCases.check_case)

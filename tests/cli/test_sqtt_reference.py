"""Compares the thread-trace tools with AMD's decoder on third-party traces from hardware."""

import csv
import io
import unittest

from sqtt_support import read_table
from support import SHARED, Case, read_tsv, run_tool

TRACES = SHARED / "traces"
needs_traces = unittest.skipUnless(TRACES.is_dir(), "third-party traces are absent")
GARBAGE = "gfx942-rocprofv2-garbage"

# AMD's decoder loses the address in these sets, so their tables were made without code. Each runs
# straight to the s_endpgm at this address.
END_ADDRESSES = {
    "gfx1100-waitcnt-sgpr": 7492,
    "gfx1200-every-op": 7332,
    "gfx1201-every-op": 6324,
    "gfx1201-barriers": 128,
}


def list_sets():
    rows = read_tsv(TRACES / "MANIFEST.tsv")
    return [row for row in rows if row["set"] != GARBAGE]


def get_arguments(row, has_address=True):
    directory = TRACES / row["set"]
    if row["file"].endswith(".rgp"):
        return [directory / row["file"]]
    if row["code"].startswith("code."):
        suffix = f"@{row['load_address']}" if has_address else ""
        return [directory, "--code", f"{directory / row['code']}{suffix}"]
    return [directory]


def read_expected(row, name):
    path = TRACES / row["set"] / f"{name}.csv"
    return list(csv.DictReader(io.StringIO(path.read_text()))) if path.exists() else []


@needs_traces
class Reference(Case):
    def assert_rows(self, actual, expected, ignored_columns=()):
        self.assertEqual(len(actual), len(expected))
        for actual_row, expected_row in zip(actual, expected):
            columns = [name for name in expected_row if name not in ignored_columns]
            self.assertEqual(
                {name: actual_row[name] for name in columns},
                {name: expected_row[name] for name in columns},
            )

    def check_table(self, name, file_name=None):
        for row in list_sets():
            with self.subTest(row["set"], file=row["file"]):
                actual = read_table("--table", name, *get_arguments(row))
                self.assert_rows(actual, read_expected(row, file_name or name))

    def test_waves(self):
        self.check_table("waves")

    def test_categories(self):
        self.check_table("categories")

    def test_occupancy(self):
        self.check_table("occupancy")

    def test_token_counts(self):
        self.check_table("tokens")

    def test_counters(self):
        self.check_table("counters", "perf")

    def test_clocks(self):
        """AMD's decoder omits the engines whose markers lack ROCm's signature."""
        for row in list_sets():
            with self.subTest(row["set"]):
                expected = read_expected(row, "clocks")
                engines = {clock["se"] for clock in expected}
                actual = read_table("--table=clocks", *get_arguments(row))
                self.assert_rows([clock for clock in actual if clock["se"] in engines], expected)

    def test_instructions_at_the_inferred_load_address(self):
        for row in list_sets():
            with self.subTest(row["set"], file=row["file"]):
                actual = read_table("--table=instructions", *get_arguments(row, has_address=False))
                if row["set"] in END_ADDRESSES:
                    self.assertEqual(int(actual[-1]["address"]), END_ADDRESSES[row["set"]])
                    self.assertEqual(len({line["hits"] for line in actual}), 1)
                    continue
                # tinygrad wrote the mnemonics of bare code, and omits LLVM's encoding suffixes.
                has_mnemonics = actual and actual[0]["mnemonic"] and row["code"] != "code.bin"
                ignored_columns = () if has_mnemonics else ("mnemonic",)
                self.assert_rows(actual, read_expected(row, "instructions"), ignored_columns)

    def test_the_records_of_the_first_wave(self):
        for row in list_sets():
            counts = [int(wave["instructions"]) for wave in read_expected(row, "waves")]
            if not any(counts):
                continue
            with self.subTest(row["set"], file=row["file"]):
                index = next(index for index, count in enumerate(counts) if count)
                actual = read_table("--wave", index, *get_arguments(row))
                self.assertEqual(len(actual), counts[index])
                ignored_columns = ("address",) if row["set"] in END_ADDRESSES else ()
                self.assert_rows(actual[:1500], read_expected(row, "first-wave"), ignored_columns)

    def test_valid_sets_have_no_errors_or_warnings(self):
        for row in list_sets():
            with self.subTest(row["set"], file=row["file"]):
                findings = run_tool("sqtt-validate", "--json", *get_arguments(row)).records(
                    "finding"
                )
                rules = {finding["rule"] for finding in findings if finding["severity"] != "note"}
                self.assertEqual(rules, set())

    def test_garbage_fails_validation(self):
        findings = run_tool("sqtt-validate", "--json", TRACES / GARBAGE, code=1).records("finding")
        self.assertEqual([finding["rule"] for finding in findings], ["garbage"])

    def test_the_code_of_another_set_fails_validation(self):
        rows = [
            row
            for row in list_sets()
            if row["code"].startswith("code.") and "empty" not in row["set"]
        ]
        for row, other in zip(rows, rows[1:]):
            if {row["set"], other["set"]} == {"gfx1100-gemm", "gfx1151-gemm"}:
                continue
            with self.subTest(row["set"], code=other["set"]):
                code = TRACES / other["set"] / other["code"]
                result = run_tool("sqtt-validate", TRACES / row["set"], "--code", code, code=1)
                self.assertIn("[code-mismatch]", result.out)

"""spm-dump on the vectors produced by aqlprofile's decoders."""

import csv
import io
import json
from pathlib import Path
from typing import Any

from support import REFERENCE, Case, run_tool

CASES = REFERENCE / "spm-decode"
ALL_ONES = {"old": str(2**16 - 1), "new": str(2**64 - 1)}
FAILURES = {
    "old-bad-version": (2, "version is 2"),
    "old-odd-byte": (1, "1 trailing byte at offset 640"),
    "old-truncated": (1, "220 trailing bytes at offset 960"),
}


def load_expected_rows(directory: Path, case: dict[str, Any]) -> list[tuple[str, ...]]:
    rows = []
    with (directory / "expected.csv").open() as file:
        for row in csv.DictReader(file):
            saturated = row["value"] == ALL_ONES[case["descriptor_layout"]]
            rows.append(
                (row["xcc"], row["timestamp"], row["event"], row["se"], row["sa"], row["wgp"])
                + (("", "saturated") if saturated else (row["value"], ""))
            )
    return rows


def parse_long_rows(text: str) -> list[tuple[str, ...]]:
    return [
        (row["xcc"], row["timestamp"], row["index"], row["se"] or "-1", row["sa"] or "0")
        + (row["wgp"] or "0", row["value"], row["flags"])
        for row in csv.DictReader(io.StringIO(text))
    ]


class ReferenceVectors(Case):
    def load_cases(self) -> list[tuple[Path, dict[str, Any]]]:
        cases = [(path.parent, json.loads(path.read_text())) for path in CASES.glob("*/case.json")]
        self.assertEqual(len(cases), 16)
        return sorted(cases, key=lambda item: item[0])

    def test_values_with_explicit_layout_and_format(self) -> None:
        for directory, case in self.load_cases():
            with self.subTest(directory.name):
                code, message = FAILURES.get(directory.name, (0, ""))
                input_format = {"raw": "raw", "kfd": "driver-buffer"}[case["container"]]
                result = run_tool(
                    "spm-dump",
                    *("--descriptor", directory / "descriptor.bin", "--format", "long"),
                    *(
                        "--descriptor-layout",
                        case["descriptor_layout"],
                        "--input-format",
                        input_format,
                    ),
                    *(directory / name for name in case["files"]),
                    code=code,
                )
                self.assertIn(message, result.err)
                self.assertEqual(parse_long_rows(result.out), load_expected_rows(directory, case))

    def test_layout_and_format_are_detected(self) -> None:
        for directory, case in self.load_cases():
            if directory.name in FAILURES or directory.name == "ambiguous-as-old":
                continue
            with self.subTest(directory.name):
                source = directory if case["container"] == "raw" else directory / case["files"][0]
                result = run_tool(
                    "spm-dump",
                    "--descriptor",
                    directory / "descriptor.bin",
                    "--format=long",
                    source,
                )
                self.assertEqual(parse_long_rows(result.out), load_expected_rows(directory, case))

    def test_sums_and_wide_rows_match_the_values(self) -> None:
        for directory, case in self.load_cases():
            if directory.name == "old-bad-version":
                continue
            with self.subTest(directory.name):
                arguments = [
                    *("--descriptor", directory / "descriptor.bin"),
                    *("--descriptor-layout", case["descriptor_layout"]),
                    *(directory / name for name in case["files"]),
                ]
                rows = load_expected_rows(directory, case)
                code = FAILURES.get(directory.name, (0,))[0]
                summary = run_tool("spm-dump", "--json", *arguments, code=code).json()
                self.assertEqual(summary["samples"], len({row[:2] for row in rows}))
                self.assertEqual(len(summary["counters"]), len({row[2] for row in rows}))
                for counter in summary["counters"]:
                    values = [row[6] for row in rows if row[2] == str(counter["index"])]
                    counts = [int(value) for value in values if value]
                    self.assertEqual(
                        (counter["sum"], counter["peak"], counter["saturated"]),
                        (sum(counts), max(counts), values.count("")),
                    )
                text = run_tool("spm-dump", "--format", "csv", *arguments, code=code).out
                wide = list(csv.reader(io.StringIO(text)))
                self.assertEqual(len(set(wide[0])), len(wide[0]))
                self.assertEqual(
                    [(*row[:2], cell) for row in wide[1:] for cell in row[4:]],
                    [(*row[:2], row[6]) for row in rows],
                )

    def test_config_names_the_descriptor_entries(self) -> None:
        for directory, case in self.load_cases():
            if not (directory / "config.json").exists():
                continue
            with self.subTest(directory.name):
                summary = run_tool(
                    "spm-dump",
                    *("--json", "--descriptor", directory / "descriptor.bin"),
                    *("--config", directory / "config.json"),
                    *(directory / name for name in case["files"]),
                    code=FAILURES.get(directory.name, (0,))[0],
                ).json()
                keys = ("block", "instance", "event")
                self.assertEqual(
                    [{key: counter[key] for key in keys} for counter in summary["counters"]],
                    json.loads((directory / "config.json").read_text())["counters"],
                )

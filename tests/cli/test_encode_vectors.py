"""pm4-encode against aqlprofile's output for the same configs."""

import csv
import json
from pathlib import Path
from typing import Any

from support import REFERENCE, Case, run_tool, read_tsv, unpack_dwords

SPM_FILES = ("begin.bin", "end.bin", "descriptor.bin")
PMC_FILES = ("start.bin", "stop.bin", "read.bin")
EXPECTED_ERRORS = {
    "gfx942-event-overflow": "does not fit the",
    "gfx942-instance-overflow": "has no instance",
    "gfx942-odd-blocks-pairing": "but not slot",
    "gfx942-odd-only-block": "but not slot",
    "gfx950-interval-overflow": "sample_interval is 65536",
    "gfx950-slot-gap": "but not slot",
}


def load_cases(kind: str) -> list[tuple[Path, Any]]:
    paths = sorted((REFERENCE / f"{kind}-encode").glob("*/case.json"))
    assert len(paths) == {"spm": 49, "pmc": 24}[kind]
    return [(path.parent, json.loads(path.read_text())) for path in paths]


def get_counter_keys(counters: list[Any]) -> list[tuple[Any, ...]]:
    return [
        tuple(counter[key] for key in ("block", "instance", "event", "slot"))
        for counter in counters
    ]


def read_result_layout(path: Path) -> list[tuple[str, ...]]:
    return [
        (row["offset"], row["block"], row["instance"], row["event"])
        for row in csv.DictReader(path.read_text().splitlines())
    ]


class Vectors(Case):
    def check_bytes(self, directory: Path, case: Any, names: tuple[str, ...]) -> tuple[Path, str]:
        """Checks that the config and the generated plan.yaml both reproduce the vectors."""
        output, reencoded = self.directory / directory.name, self.directory / "again"
        first = run_tool(
            "pm4-encode",
            directory / "config.json",
            "--builder",
            "aqlprofile",
            "-o",
            output,
            "--json",
        )
        run_tool("pm4-encode", output / "plan.yaml", "-o", reencoded)
        self.assertEqual(
            get_counter_keys(first.json()["counters"]), get_counter_keys(case["counters"])
        )
        for name in names:
            self.assertEqual((output / name).read_bytes(), (directory / name).read_bytes(), name)
        for name in (*names, "plan.yaml"):
            self.assertEqual((reencoded / name).read_bytes(), (output / name).read_bytes(), name)
        return output, first.err

    def test_spm(self) -> None:
        for directory, case in load_cases("spm"):
            with self.subTest(directory.name):
                if {"Q9", "Q10", "Q11"} & set(case["quirks"]):
                    for builder in ("aqlprofile", "default"):
                        result = run_tool(
                            "pm4-encode",
                            directory / "config.json",
                            "--builder",
                            builder,
                            "-o",
                            self.directory / "refused",
                            code=2,
                        )
                        self.assertIn(EXPECTED_ERRORS[directory.name], result.err)
                    self.assertFalse((self.directory / "refused").exists())
                    continue
                _, warnings = self.check_bytes(directory, case, SPM_FILES)
                self.assertEqual("half of another counter" in warnings, "Q5" in case["quirks"])
                self.assertEqual("size registers" in warnings, "Q8" in case["quirks"])
                self.assertEqual(
                    "wraps" in warnings,
                    any(counter["block"] == "SQ" for counter in case["counters"]),
                )

    def test_pmc(self) -> None:
        for directory, case in load_cases("pmc"):
            with self.subTest(directory.name):
                output, _ = self.check_bytes(directory, case, PMC_FILES)
                self.assertEqual(
                    read_result_layout(output / "layout.csv"),
                    read_result_layout(directory / "layout.csv"),
                )
                self.assertIn(
                    f"output: {case['output_bytes']} bytes",
                    run_tool("pm4-encode", output / "plan.yaml", "--explain").out,
                )

    def test_configs_undefined_in_aqlprofile_are_rejected(self) -> None:
        expected_errors = {
            "-": "TA is full",
            "Q2": "delay table",
            "Q3": "delay table",
            "Q7": "se_per_xcc is 8",
            "Q11": "no slot 16",
        }
        for row in read_tsv(REFERENCE / "spm-encode" / "undefined.tsv"):
            chip, se_count, counters, _, quirk = row.values()
            config = {
                "kind": "spm",
                "chip": chip,
                "topology": {"se_per_xcc": int(se_count)},
                "counters": [
                    dict(zip(("block", "instance", "event", "slot"), c.split(":")))
                    for c in counters.split()
                ],
            }
            with self.subTest(row):
                self.assertIn(
                    expected_errors[quirk],
                    run_tool(
                        "pm4-encode",
                        "-",
                        "--builder",
                        "aqlprofile",
                        "--explain",
                        stdin=json.dumps(config).encode(),
                        code=2,
                    ).err,
                )

    def test_default_builder_differs_only_by_bug_fixes(self) -> None:
        for directory, case in load_cases("spm"):
            if directory.name in EXPECTED_ERRORS:
                continue
            with self.subTest(directory.name):
                is_rejected = bool({"Q5", "Q8"} & set(case["quirks"]))
                output = run_tool(
                    "pm4-encode",
                    directory / "config.json",
                    "-o",
                    self.directory,
                    code=2 if is_rejected else 0,
                )
                if is_rejected:
                    self.assertRegex(output.err, "sq_32bit|size registers")
                    continue
                actual, expected = (
                    unpack_dwords((parent / "begin.bin").read_bytes())
                    for parent in (self.directory, directory)
                )
                self.assertEqual(get_final_values(actual), get_final_values(expected))
                self.assertEqual(
                    len(get_delay_writes(actual)), len(set(get_delay_writes(expected)))
                )
                if all(counter["block"] != "SQ" for counter in case["counters"]):
                    self.assertEqual(
                        (self.directory / "descriptor.bin").read_bytes()[40:],
                        (directory / "descriptor.bin").read_bytes()[32:-8],
                    )
                self.assertEqual(
                    (self.directory / "end.bin").read_bytes(), (directory / "end.bin").read_bytes()
                )


def get_uconfig_writes(words: list[int]) -> list[tuple[int, int, int]]:
    """GRBM_GFX_INDEX, register and value of each SET_UCONFIG_REG to another register."""
    writes, index, offset = [], 0xE0000000, 0
    while offset < len(words):
        if words[offset] == 0xC0017900 and words[offset + 1] == 0x200:
            index = words[offset + 2]
        elif words[offset] == 0xC0017900:
            writes.append((index, 0xC000 + words[offset + 1], words[offset + 2]))
        offset += 1 if words[offset] == 0xFFFF1000 else (words[offset] >> 16 & 0x3FFF) + 2
    return writes


def get_final_values(words: list[int]) -> dict[tuple[int, int], int]:
    return {(index, register): value for index, register, value in get_uconfig_writes(words)}


def get_delay_writes(words: list[int]) -> list[tuple[int, int, int]]:
    """Only the sample delays go to the RLC's registers with no broadcast."""
    return [write for write in get_uconfig_writes(words) if write[0] >> 31 == 0]

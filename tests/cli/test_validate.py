"""pm4-validate on driver output, hardware captures and corrupted copies, and its options."""

import json
from collections.abc import Iterable
from pathlib import Path

import mutation
from support import (
    MESA,
    THIRD_PARTY,
    REFERENCE,
    ROOT,
    Case,
    needs_third_party,
    pack_dwords,
    run_tool,
    read_tsv,
)

MANUAL = ROOT / "docs" / "development" / "verification.md"
GFX11 = ("--chip", "navi31", "--engine", "gfx")
TYPE2_PADDING = pack_dwords([0xC0002F00, 1, 0x80000000, 0xFFFF1000])
WRONG_COUNT = pack_dwords([0xC0017600, 0x240, 1, 0x40000000, 0xC0002F00, 1])


def get_findings(*arguments: object, code: int = 0) -> set[tuple[str, str]]:
    """The name of the file and of the rule for each warning and error."""
    findings = run_tool("pm4-validate", "--json", *arguments, code=code).records("finding")
    return {
        (Path(record["file"]).name, record["rule"])
        for record in findings
        if record["severity"] != "note"
    }


def get_stream_paths(directory: Path) -> list[Path]:
    names = ("begin", "end") if (directory / "begin.bin").exists() else ("start", "read", "stop")
    return [directory / f"{name}.bin" for name in names]


def list_stock_cases() -> Iterable[Path]:
    for path in sorted(REFERENCE.glob("*-encode/*/case.json")):
        if json.loads(path.read_text()).get("stock", True):
            yield path.parent


class WorkingDrivers(Case):
    """Each warning that is allowed here is explained in docs/development/verification.md."""

    def assert_explained(self, warnings: set[tuple[str, str]], allowed: dict[str, str]) -> None:
        self.assertEqual(
            {
                (name, rule)
                for name, rule in warnings
                if not any(substring in name for substring in allowed.get(rule, "").split())
            },
            set(),
        )
        for rule in allowed:
            self.assertIn(f"| `{rule}` |", MANUAL.read_text())

    def test_mesa(self) -> None:
        rows = read_tsv(MESA / "MANIFEST.tsv")
        warnings = get_findings(
            *(MESA / row["file"] for row in rows),
            *MESA.glob("pairs/*.bin"),
            *MESA.glob("text/*.bin"),
            *MESA.glob("text/*.txt"),
        )
        for chip, engine in {(row["chip"], row["engine"]) for row in rows}:
            warnings |= get_findings(
                "--chip",
                chip,
                "--engine",
                engine,
                "--origin",
                "ib",
                *(
                    MESA / row["file"]
                    for row in rows
                    if (row["chip"], row["engine"]) == (chip, engine)
                ),
            )
        self.assert_explained(
            warnings,
            {
                "left-counting": "spm-setup",
                "absent-counter": "navi31-radeonsi-perf-query",
                "unselected-read": "navi31-radeonsi-perf-query",
                "counter-stop": "navi31-radv-spm-stop navi21-radv-perf",
                "unknown-register": "gfx1201-radv-init-state",
                "repeated-mux-word": "spm-setup-26 spm-setup-compute gfx1201-radv-spm",
            },
        )

    def test_aqlprofile(self) -> None:
        for directory in list_stock_cases():
            with self.subTest(directory.name):
                chip = directory.name.split("-")[0]
                self.assert_explained(
                    get_findings("--sequence", "--chip", chip, *get_stream_paths(directory)), {}
                )

    def test_the_default_builder_passes_strict(self) -> None:
        for directory in list_stock_cases():
            with self.subTest(directory.name):
                out = self.directory / directory.parent.name / directory.name
                out.parent.mkdir(exist_ok=True)
                run_tool("pm4-encode", directory / "config.json", "-o", out)
                run_tool(
                    "pm4-validate",
                    "--strict",
                    "--sequence",
                    "--config",
                    directory / "config.json",
                    *get_stream_paths(out),
                )

    @needs_third_party
    def test_hardware(self) -> None:
        rows = read_tsv(THIRD_PARTY / "public" / "MANIFEST.tsv")
        paths = [
            THIRD_PARTY / "public" / row["file"]
            for row in rows
            if "real hardware" in row["provenance"] and "vcn" not in row["file"]
        ]
        paths += (path for path in (THIRD_PARTY / "umr").glob("gfx*") if "-atc-" not in path.name)
        self.assertGreater(len(paths), 25)
        self.assert_explained(
            get_findings(*paths),
            {"skip-target": "phoenix", "bad-header": "devcoredump", "register-operand": "pmc-sqtt"},
        )

    @needs_third_party
    def test_the_bug_in_aqlprofiles_log(self) -> None:
        result = run_tool(
            "pm4-validate",
            "--json",
            THIRD_PARTY / "public" / "aqlprofile-sequence-gfx9-atc.txt",
            code=1,
        )
        (error,) = (record for record in result.records("finding") if record["severity"] == "error")
        self.assertEqual((error["rule"], error["offset"]), ("register-range", 15))
        self.assertRegex(error["message"], "0xffff4c3e.*ATC_PERFCOUNTER0_CFG")


class CorruptInput(Case):
    def test_the_published_mutation_run(self) -> None:
        totals = mutation.run_campaign(seed=1, mutants_per_kind=10, has_chip=True)
        self.assertGreaterEqual(totals["All", "caught"], 0.95 * totals["All", "mutants"])
        self.assertIn(mutation.format_report(totals), MANUAL.read_text())

    def test_corruption_far_into_a_pipe(self) -> None:
        valid = (MESA / "gfx11-navi31-radv-draws.bin").read_bytes()
        before = valid * ((6 << 20) // len(valid))
        result = run_tool(
            "pm4-validate",
            "--json",
            *GFX11,
            "-",
            code=1,
            stdin=before + WRONG_COUNT + valid + WRONG_COUNT,
        )
        (finding,) = result.records("finding")
        self.assertEqual(
            (finding["rule"], finding["offset"], finding["count"], finding["last_offset"]),
            ("wrong-count", len(before) // 4, 2, (len(before) + len(valid)) // 4 + 6),
        )


class Program(Case):
    def test_warnings_fail_only_with_strict(self) -> None:
        path = self.write_file("ib.bin", TYPE2_PADDING)
        self.assertIn(
            "0 errors, 1 warning in 3 packets", run_tool("pm4-validate", *GFX11, path).out
        )
        run_tool("pm4-validate", *GFX11, "--strict", path, code=1)
        run_tool("pm4-validate", *GFX11, "--strict", "--disable", "Bad-Header", path)

    def test_a_run_of_type_2_padding_counts_once(self) -> None:
        path = self.write_file("ib.bin", pack_dwords(([0xC0002F00, 1] + [0x80000000] * 1000) * 2))
        (finding,) = run_tool("pm4-validate", "--json", *GFX11, path).records("finding")
        self.assertEqual([finding[key] for key in ("offset", "count", "last_offset")], [2, 2, 1004])

    def test_an_invalid_packet_is_checked_on_a_chip_that_has_its_opcode(self) -> None:
        set_sh_reg_pairs = [0xC002BA04, 0x240, 1, 0x241]
        path = self.write_file(
            "ib.bin", pack_dwords([0xC0002F00, 1, *set_sh_reg_pairs, 0xC0002F00, 1])
        )
        self.assertEqual(get_findings(path, code=1), {("ib.bin", "missing-value")})

    def test_a_sequence_names_the_file_of_each_finding(self) -> None:
        paths = self.write_file("a.bin", TYPE2_PADDING), self.write_file("b.bin", WRONG_COUNT)
        self.assertEqual(
            get_findings(*GFX11, "--input-format", "raw", "--sequence", *paths, code=1),
            {("a.bin", "bad-header"), ("b.bin", "wrong-count")},
        )

    def test_a_missing_file_does_not_hide_the_others(self) -> None:
        path = self.write_file("ib.bin", TYPE2_PADDING)
        self.assertEqual(
            get_findings(*GFX11, self.directory / "absent", path, code=2),
            {("ib.bin", "bad-header")},
        )

    def test_invalid_options(self) -> None:
        path = self.write_file("ib.bin", TYPE2_PADDING)
        for arguments, message in (
            ((path, "--disable", "wrong-cuont"), "did you mean wrong-count"),
            (("--explain", "xyz"), "--list-rules"),
            ((path, "--list-rules"), "accept no file"),
            ((path, "--origin", "kernel"), "submission"),
            ((path, "--builder", "radv"), "--config"),
            ((path, "--config", self.directory / "absent"), "absent"),
            ((), "no file"),
        ):
            with self.subTest(arguments):
                self.assertIn(message, run_tool("pm4-validate", *arguments, code=2).err)

    def test_rule_list_and_explanations_agree(self) -> None:
        names = [
            line.split()[0] for line in run_tool("pm4-validate", "--list-rules").out.splitlines()
        ]
        explained = " ".join(run_tool("pm4-validate", "--explain", ",".join(names)).out.split())
        for rule in run_tool("pm4-validate", "--list-rules", "--json").records("rule"):
            self.assertIn(rule["explanation"], explained)

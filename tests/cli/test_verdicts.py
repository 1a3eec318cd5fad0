"""No pass without a check, baselines, and outputs that must not damage or disclose anything."""

import shutil
import subprocess
import unittest
from pathlib import Path

from support import BUILD, FIXTURES, SHARED, Case, pack_dwords, run_tool

CASES = SHARED / "cases"
needs_cases = unittest.skipUnless(CASES.is_dir(), "the shared cases are absent")
MATMUL = FIXTURES / "spm" / "matmul"
GFX11 = ("--chip", "navi31", "--engine", "gfx")
NULL_WRITE = "WRITE_DATA DST_SEL=MEMORY 1\n"
CALL = "INDIRECT_BUFFER IB_BASE=0x800000001000 IB_SIZE=2"


class VerdictCase(Case):
    def assemble(self, name: str, source: str) -> Path:
        return self.write_file(
            name, run_tool("pm4-asm", "-", stdin=f".chip navi31\n{source}".encode()).data
        )

    def list_findings(self, *arguments: object, code: int) -> list[tuple[str, str, int]]:
        findings = run_tool("pm4-validate", "--json", *arguments, code=code).records("finding")
        return [(finding["severity"], finding["rule"], finding["offset"]) for finding in findings]


class InferredChip(VerdictCase):
    def test_packets_of_two_generations_conflict_in_either_order(self) -> None:
        for first, second in ((8, 7), (7, 8)):
            path = self.assemble(
                "ib.bin", f"ACQUIRE_MEM +dwords={first} ACQUIRE_MEM +dwords={second}"
            )
            self.assertEqual(self.list_findings(path, code=1), [("error", "chip-conflict", first)])

    def test_packets_of_one_generation_pass(self) -> None:
        for length in (7, 8):
            path = self.assemble("ib.bin", f"ACQUIRE_MEM +dwords={length} +repeat=2")
            self.assertEqual(self.list_findings("--strict", path, code=0), [])

    def test_registers_of_two_generations_conflict(self) -> None:
        path = self.assemble(
            "ib.bin",
            ".chip gfx8 SET_SH_REG SPI_SHADER_TMA_LO_VS=1\n"
            ".chip gfx10.3 SET_UCONFIG_REG GE_CNTL=1",
        )
        self.assertEqual(
            self.list_findings("--strict", path, code=1), [("warning", "chip-conflict", 3)]
        )


class Repeats(VerdictCase):
    def test_each_repeat_of_an_invalid_value_counts_among_valid_ones(self) -> None:
        source = "".join(
            f"SET_CONTEXT_REG SPI_SHADER_COL_FORMAT={value} "
            f"DRAW_INDEX_AUTO SOURCE_SELECT={select}\n"
            for value, select in ((4, 2), (12, 0))
        )
        result = run_tool("pm4-validate", "--json", *GFX11, self.assemble("ib.bin", source * 5))
        self.assertEqual(
            [(finding["rule"], finding["count"]) for finding in result.records("finding")],
            [("reserved-value", 5), ("index-source", 5)],
        )


class Coverage(VerdictCase):
    def test_an_absent_ib_and_an_unused_file_are_reported(self) -> None:
        caller = self.assemble("caller.bin", CALL)
        callee = self.assemble("callee.bin", "NUM_INSTANCES NUM_INSTANCES=1")
        for address, count in (("800000001000", 1), ("0x800000001000", 0)):
            result = run_tool(
                "pm4-validate", "--json", *GFX11, "--memory", f"{address}={callee}", caller
            )
            (summary,) = result.records("summary")
            self.assertEqual(summary["coverage"]["unknown"]["calls"], count)
            self.assertEqual(summary["coverage"]["unused"]["memory_files"], count)
            self.assertEqual(f"unused memory file (at {800000001000:#x})" in result.err, count)
            self.assertIn("ib-padding", [entry["rule"] for entry in summary["not_run"]])

    def test_conflicting_memory_is_refused(self) -> None:
        caller = self.assemble("caller.bin", CALL)
        first = self.write_file("first.bin", pack_dwords([0xC0002F00, 1]))
        second = self.write_file("second.bin", pack_dwords([0xC0002F00, 2]))
        for tool, operands in (("pm4-validate", [caller]), ("pm4-diff", [caller, caller])):
            common = tool, *GFX11, *operands, "--memory", f"0x800000001000={first}", "--memory"
            for address in ("0x800000001000", "0xffff800000001004"):
                self.assertIn("conflict", run_tool(*common, f"{address}={second}", code=2).err)
            run_tool(*common, f"0x800000001000={first}")
            run_tool(*common, f"0x800000001008={second}")

    def test_an_input_without_packets_is_no_pass(self) -> None:
        path = self.write_file("ring.bin", pack_dwords([1, 2, 3, 4]))
        result = run_tool("pm4-validate", "--engine", "video", "--input-format=raw", path, code=2)
        self.assertIn("nothing was validated", result.err)
        self.assertEqual(result.out, "")


class Baselines(VerdictCase):
    def setUp(self) -> None:
        super().setUp()
        self.baseline = self.directory / "baseline.txt"

    def validate(self, option: str, *paths: Path, code: int = 0):
        options = "--strict", "--json", *GFX11, option, self.baseline
        return run_tool("pm4-validate", *options, *paths, code=code)

    def test_findings_are_suppressed_at_other_offsets_and_addresses(self) -> None:
        def make_source(address: int) -> str:
            return (
                f"{NULL_WRITE} ATOMIC_MEM ADDR={address + 2:#x}\n"
                "SET_SH_REG +count=1 COMPUTE_USER_DATA_0=1 0x40000000 NUM_INSTANCES NOP NOP"
            )

        self.validate("--write-baseline", self.assemble("a.bin", make_source(0x8000_0000_1000)))
        self.assertNotIn(str(self.directory), self.baseline.read_text())
        moved = self.assemble("b.bin", "NOP +repeat=9 " + make_source(0x8000_0100_0000))
        result = self.validate("--baseline", moved)
        self.assertEqual([(r["type"], r["suppressed"]) for r in result.records()], [("summary", 3)])
        self.assertIn("3 suppressed by the baseline", result.err)

        text = self.baseline.read_text().replace("\n", "\r\n\r\n")
        self.baseline.write_bytes(text.encode("utf-8-sig"))
        self.validate("--baseline", moved)

    def test_new_findings_fail(self) -> None:
        clean = self.assemble("clean.bin", "NUM_INSTANCES")
        self.validate("--write-baseline", self.assemble("a.bin", NULL_WRITE), clean)
        for name, source, rule in (
            ("a.bin", NULL_WRITE + "DRAW_INDEX_AUTO", "index-source"),
            ("a.bin", NULL_WRITE * 2, "null-address"),
            ("clean.bin", NULL_WRITE, "null-address"),
        ):
            result = self.validate("--baseline", self.assemble(name, source), code=1)
            self.assertEqual([finding["rule"] for finding in result.records("finding")], [rule])

    def test_other_files_are_neither_read_nor_replaced(self) -> None:
        path = self.assemble("a.bin", NULL_WRITE)
        self.baseline.write_text("notes\n")
        self.assertIn("not a baseline", self.validate("--baseline", path, code=2).err)
        self.validate("--write-baseline", path, code=2)
        self.assertEqual(self.baseline.read_text(), "notes\n")
        self.baseline.write_text("# pm4kit baseline 1\nmany warning null-address\n")
        self.assertIn("positive count", self.validate("--baseline", path, code=2).err)

    def test_a_failed_run_writes_no_baseline(self) -> None:
        self.validate("--write-baseline", self.directory / "absent.bin", code=2)
        self.assertFalse(self.baseline.exists())

    def test_a_stored_baseline_still_applies(self) -> None:
        self.baseline = FIXTURES / "baselines" / "perf-query.txt"
        path = FIXTURES / "mesa" / "gfx11-navi31-radeonsi-perf-query.bin"
        self.assertEqual(self.validate("--baseline", path).records()[0]["suppressed"], 7)

    def test_samples(self) -> None:
        arguments = "--strict", "--pm4", MATMUL / "begin.bin", MATMUL / "spm_buffer_0.bin"
        self.assertIn("[xcc-count]", run_tool("spm-validate", *arguments).out)
        run_tool("spm-validate", *arguments, "--write-baseline", self.baseline)
        result = run_tool("spm-validate", *arguments, "--baseline", self.baseline)
        self.assertNotIn("[xcc-count]", result.out)
        self.assertIn("1 suppressed", result.out)


class Outputs(VerdictCase):
    def test_a_file_of_an_input_directory_is_not_replaced(self) -> None:
        run_tool("pm4-pack", MATMUL, "-o", self.directory / "run.pm4k")
        parts, run = self.directory / "parts", self.directory / "run"
        run_tool("pm4-pack", "--extract", parts, self.directory / "run.pm4k")
        shutil.copytree(MATMUL, run)
        memory = self.directory / "memory"
        memory.mkdir()
        self.assemble("memory/0x800000001000.bin", "NUM_INSTANCES")
        caller = self.assemble("caller.bin", CALL)
        for path, arguments in (
            (parts / "layout.pm4k", ("spm-dump", parts)),
            (run / "begin.bin", ("pm4-pack", run)),
            (run / "config.yaml", ("spm-dump", "--pm4", MATMUL / "begin.bin", run)),
            (memory / "0x800000001000.bin", ("pm4-dump", "--memory", memory, caller)),
        ):
            with self.subTest(path.name):
                before = path.read_bytes()
                self.assertIn("an input", run_tool(*arguments, "-o", path, code=2).err)
                self.assertEqual(path.read_bytes(), before)
        for _ in range(2):
            run_tool("spm-dump", run, "-o", run / "report.txt")

    def test_a_closed_stderr_does_not_corrupt_the_output(self) -> None:
        path = self.assemble("ib.bin", "NUM_INSTANCES")
        output = self.directory / "out.pm4k"
        script = '"$0" "$1" -o "$2" 2>&- <&-'
        subprocess.run(["sh", "-c", script, BUILD / "bins" / "pm4-pack", path, output], check=True)
        self.assertEqual(output.read_bytes(), run_tool("pm4-pack", path).data)

    def test_shared_outputs_have_no_directory(self) -> None:
        run = self.directory / "private-directory" / "run"
        shutil.copytree(MATMUL, run)
        stream = run / "begin.bin"
        for arguments in (
            *(("spm-dump", "--format", name, run) for name in ("html", "cbor", "perfetto", "csv")),
            ("pm4-dump", "--asm", "--memory", f"0x1000={stream}", stream),
            ("pm4-dump", "--asm", "--sequence", stream, stream),
            ("pm4-dump", "--counters", stream),
        ):
            with self.subTest(arguments):
                self.assertNotIn(b"private-directory", run_tool(*arguments).data)

    def test_names_are_packed_only_on_request(self) -> None:
        key = self.write_file("key.json", '{"/srv/private/ib.bin": [3221237504, 1]}')
        log = self.write_file(
            "ddebug.txt",
            "Command: /usr/bin/private-viewer\nDriver vendor: AMD\n"
            "------------------ IB begin ------------------\n"
            "c0002f00 NUM_INSTANCES:\n00000001         VGT_NUM_INSTANCES <- 1\n"
            "------------------- IB end -------------------\n",
        )
        for path in (key, log):
            for options in ((), ("--keep-names",)):
                pack = run_tool("pm4-pack", *options, path).data
                listing = run_tool("pm4-pack", "--list", "-", stdin=pack).out
                self.assertEqual("private" in listing, bool(options), listing)


class Tables(VerdictCase):
    def test_value_names_belong_to_their_register(self) -> None:
        options = "--register", "SQ_PERFCOUNTER_CTRL", "--chip", "gfx942"
        self.assertIn("VS_EN=1", run_tool("pm4-dump", *options, MATMUL / "begin.bin").out)


@needs_cases
class SharedCases(VerdictCase):
    def test_working_drivers_pass_strict(self) -> None:
        paths = [CASES / "driver" / "chain" / "ib.log.zst"]
        for name in ("chain", "unknown-reg", "blind", "rerun", "versions"):
            paths += (CASES / "driver" / name).glob("*.pm4k")
        self.assertEqual(self.list_findings("--strict", *paths, code=0), [])

    def test_the_unpatched_chain_of_a_log_is_followed(self) -> None:
        result = run_tool("pm4-validate", "--json", CASES / "driver" / "chain" / "ib.log.zst")
        self.assertEqual(result.records("summary")[0]["coverage"]["unknown"]["calls"], 0)

    def test_field_reports(self) -> None:
        for name, options, rule, offset in (
            ("reserved-export-format.hex", "--chip cezanne", "reserved-value", 0),
            ("ce-packets-beside-draw.bin", "--chip gfx7 --engine gfx", "constant-engine", 3),
        ):
            path = CASES / "field" / name
            findings = self.list_findings("--strict", *options.split(), path, code=1)
            self.assertIn(("warning", rule, offset), findings)
        options = "--strict --origin submission --chip gfx1201 --engine compute".split()
        path = CASES / "field" / "rsrc3-at-wrong-offset.bin"
        self.assertIn("COMPUTE_PGM_RSRC3", run_tool("pm4-validate", *options, path, code=1).out)
        run_tool("pm4-validate", CASES / "field" / "hqds-stalled.txt", code=2)

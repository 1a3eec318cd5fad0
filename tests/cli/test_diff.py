"""pm4-diff on driver output. Expected differences come from PAIRS.tsv and Mesa's parser."""

import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

from support import (
    BUILD,
    MESA,
    THIRD_PARTY,
    Case,
    Result,
    needs_third_party,
    pack_dwords,
    run_tool,
    read_tsv,
    unpack_dwords,
)

PAIRS = {
    row["before"].removesuffix("-before.bin"): row for row in read_tsv(MESA / "pairs/PAIRS.tsv")
}
DRAW = [0xC0012D00, 3, 2]
Values = dict[str, tuple[int | None, int | None]]


def get_pair(suffix: str) -> tuple[Path, Path]:
    (row,) = (row for name, row in PAIRS.items() if name.endswith(suffix))
    return MESA / "pairs" / row["before"], MESA / "pairs" / row["after"]


def run_diff(*arguments: object, code: int = 1, stdin: bytes = b"") -> Result:
    result = run_tool("pm4-diff", "--json", *arguments, code=code, stdin=stdin)
    kinds = [record["type"] for record in result.records()]
    assert kinds == ["difference"] * (len(kinds) - 1) + ["summary"], kinds
    assert result.records()[-1]["differences"] == len(kinds) - 1
    return result


def get_register_values(records: list[Any]) -> Values:
    return {
        entry["register"]: (entry["a"], entry["b"])
        for line in records
        for entry in line["registers"]
    }


def list_changes(result: Result) -> list[tuple[str, str]]:
    return [(line["change"], line["op"]) for line in result.records("difference")]


def read_mesa_final_values(path: Path) -> dict[str, int]:
    rows = read_tsv(path.with_suffix(".regs.tsv"))
    return {row["register"]: int(row["value"], 16) for row in rows}


def make_z_info_write(value: int) -> list[int]:
    return [0xC0016900, 0x10, value]


class Pairs(Case):
    def test_depth_test(self) -> None:
        for mode in ([], ["--state"]):
            (line,) = run_diff(*mode, *get_pair("depth-test")).records("difference")
            self.assertEqual(get_register_values([line]), {"DB_DEPTH_CONTROL": (0x10, 0x16)})
            self.assertEqual(
                line["registers"][0]["fields"],
                [{"field": name, "a": 0, "b": 1} for name in ("Z_ENABLE", "Z_WRITE_ENABLE")],
            )
            self.assertEqual((line["a_draw"], line["b_draw"]), (0, 0))

    def test_cull_bit_and_unrelocated_pointer_are_reported(self) -> None:
        expected = {
            "PA_SU_SC_MODE_CNTL": (0x80244, 0x80246),
            "SPI_SHADER_USER_DATA_GS_4": (0xC00000, 0xE00000),
        }
        for mode in ([], ["--ignore", "addresses"], ["--state", "--ignore", "addresses"]):
            self.assertEqual(
                get_register_values(run_diff(*mode, *get_pair("cull")).records("difference")),
                expected,
            )
        self.assertRegex(run_tool("pm4-diff", *get_pair("cull"), code=1).out, r"CULL_BACK +0 -> 1")
        run_diff("--ignore-register", "pa_su_sc_*,*USER_DATA*", *get_pair("cull"), code=0)

    def test_blend(self) -> None:
        result = run_diff(*get_pair("blend"))
        writes = [(change, "SET_CONTEXT_REG") for change in ("added", "changed", "changed")]
        self.assertEqual(list_changes(result), [*writes, ("removed", "NOP")])
        expected: Values = {
            **{f"CB_BLEND_{suffix}": (None, 0) for suffix in ("RED", "GREEN", "BLUE", "ALPHA")},
            "CB_BLEND0_CONTROL": (0, 0x40000504),
            "SX_MRT0_BLEND_OPT": (0x06000600, 0x01540154),
        }
        self.assertEqual(get_register_values(result.records("difference")), expected)
        self.assertEqual(
            get_register_values(run_diff("--state", *get_pair("blend")).records("difference")),
            expected,
        )
        self.assertIn("--ignore padding", result.err)

    def test_extra_draw(self) -> None:
        added = ("added", "DRAW_INDEX_AUTO")
        self.assertEqual(
            list_changes(run_diff(*get_pair("extra-draw"))), [added, ("changed", "NOP")]
        )
        for mode in ("--state", "--ignore=Padding", "--ignore-op=nop"):
            result = run_diff(mode, *get_pair("extra-draw"))
            self.assertEqual(list_changes(result), [added])
            line = result.records()[0]
            self.assertEqual((line["a"], line["b"]), (None, {"buffer": 0, "offset": 388}))
            self.assertEqual((line["b_draw"], line["registers"]), (1, []))

    def test_addresses(self) -> None:
        for name in ("radv-addresses", "radeonsi-addresses"):
            (description,) = (row["difference"] for key, row in PAIRS.items() if key.endswith(name))
            registers, packets = re.findall(r": ([A-Z][\w, ]+)\.", description)
            result = run_diff(*get_pair(name))
            lines = result.records("difference")
            self.assertEqual(set(get_register_values(lines)), set(registers.split(", ")))
            self.assertEqual(
                {line["op"] for line in lines if not line["registers"]}, set(packets.split(", "))
            )
            self.assertIn("--ignore addresses", result.err)
            summary = run_diff("--ignore", "addresses", *get_pair(name), code=0).json()
            self.assertIn(f" {summary['ignored']['addresses']} dwords differ", description)
            run_diff("--state", "--ignore", "addresses", *get_pair(name), code=0)

    def test_end_state_matches_mesa_parser(self) -> None:
        for name, count in (("radeonsi-version", 22 + 7 + 14), ("radv-version", 10 + 1 + 4)):
            a, b = map(read_mesa_final_values, get_pair(name))
            expected = {key: (a.get(key), b.get(key)) for key in a | b if a.get(key) != b.get(key)}
            self.assertEqual(len(expected), count)
            result = run_diff("--state", *get_pair(name))
            self.assertEqual(get_register_values([result.records()[-1]["end_state"]]), expected)
            self.assertLessEqual(
                expected.items(), get_register_values(result.records("difference")).items()
            )
            self.assertEqual(
                {change for change, op in list_changes(result) if op.startswith("DRAW")},
                {"changed"},
            )


class Inputs(Case):
    def test_a_text_dump_equals_its_binary(self) -> None:
        stem = MESA / "text" / "gfx10.3-navi21-radv-hang-trace"
        binary = Path(f"{stem}-0.bin").read_bytes()
        result = run_diff("--ignore", "padding", f"{stem}.txt", "-", stdin=binary, code=0)
        self.assertGreater(result.json()["packets"]["a"], 170)

    @needs_third_party
    def test_dwords_omitted_by_umr_count_as_unknown(self) -> None:
        stem = THIRD_PARTY / "umr" / "gfx9-dropped-draws"
        summary = run_diff(f"{stem}.hex", f"{stem}.umr2025.txt", code=0).json()
        self.assertEqual(summary["unknown"], 12)
        for stem in (stem, stem.with_name("gfx9-atc-start")):
            summary = run_diff("--state", f"{stem}.hex", f"{stem}.umr2025.txt", code=0).json()
            self.assertGreater(summary["unknown"], 0)
            self.assertEqual(summary["end_state"], {"registers": [], "fields": []})

    def test_generations_are_compared_by_name(self) -> None:
        paths = [MESA / f"{chip}-radv-draws.bin" for chip in ("gfx8-polaris10", "gfx9-vega10")]
        a, b = map(read_mesa_final_values, paths)
        result = run_diff("--state", "--a-chip", "polaris10", "--b-chip", "vega10", *paths)
        actual = get_register_values([result.records()[-1]["end_state"]])
        shared = a.keys() & b.keys()
        self.assertIn("DB_Z_INFO", shared)  # its address differs between the chips
        self.assertEqual(
            {name: actual[name] for name in shared if name in actual},
            {name: (a[name], b[name]) for name in shared if a[name] != b[name]},
        )

    def test_comparison_continues_after_decode_error(self) -> None:
        before, after = get_pair("depth-test")
        words = unpack_dwords(after.read_bytes())
        corrupt = self.write_file("broken.bin", pack_dwords(words[:6] + [0x41414141] + words[6:]))
        result = run_diff(before, corrupt)
        self.assertEqual(list_changes(result), [("added", "FAULT"), ("changed", "SET_CONTEXT_REG")])
        self.assertRegex(result.err, "broken.bin: dword 6: .*invalid data")
        self.assertEqual(list_changes(run_diff(corrupt, corrupt)), [])

    def test_captures_in_pack_are_compared_separately(self) -> None:
        packs = self.directory / "a.pm4k", self.directory / "b.pm4k"
        old_chip = get_pair("radv-version")[0]
        run_tool("pm4-pack", old_chip, get_pair("blend")[0], "-o", packs[0])
        run_tool("pm4-pack", old_chip, get_pair("blend")[1], old_chip, "-o", packs[1])
        for mode in ([], ["--state"]):
            unpacked = run_diff(*mode, *get_pair("blend")).records("difference")
            *lines, unmatched, summary = run_diff(*mode, *packs).records()
            self.assertEqual(lines, [line | {"file": "#2"} for line in unpacked])
            self.assertEqual(
                (unmatched["op"], unmatched["change"], unmatched["file"]), ("FILE", "added", "#3")
            )
            self.assertEqual((summary["files"]["same"], summary["files"]["differing"]), (1, 1))

    def test_threads_do_not_change_the_result(self) -> None:
        before, after = (path.read_bytes() for path in get_pair("blend"))
        paths = self.write_file("a", before * 3200), self.write_file(
            "b", before * 3100 + after + before * 99
        )
        for mode in ([], ["--state"]):
            one, two = (run_diff(*mode, "--threads", count, *paths) for count in (1, 2))
            self.assertEqual(one.out, two.out)
            self.assertIn("CB_BLEND0_CONTROL", one.out)

    def test_the_example_program(self) -> None:
        text = subprocess.check_output([BUILD / "tests" / "example-diff"], text=True)
        self.assertEqual(text, "DB_DEPTH_CONTROL: 0x10 -> 0x16\n")

    def test_invalid_arguments_are_reported(self) -> None:
        a, b = get_pair("cull")
        for arguments, words in (
            (["--ignore", "adresses", a, b], "not 'adresses'"),
            (["--ignore-register", "DB_DEPTH_CONTRL", a, b], "did you mean DB_DEPTH_CONTROL"),
            (["--ignore-op", "NOPE", a, b], "unknown packet"),
            (["--context", "65", a, b], "at most 64"),
            (["--b-chip", "gfx99", a, b], "gfx99"),
            (["-", "-"], "only one side"),
            ([a], "too few"),
        ):
            self.assertIn(words, run_tool("pm4-diff", *arguments, code=2).err)


class Text(Case):
    def test_one_added_packet_is_one_line(self) -> None:
        before = get_pair("cull")[0]
        after = self.write_file(
            "after.bin", pack_dwords(make_z_info_write(3)) + before.read_bytes()
        )
        lines = run_tool("pm4-diff", "-U0", before, after, code=1).out.splitlines()
        self.assertEqual(lines[2], "@@ up to draw 0")
        self.assertEqual(lines[3].split(), ["+", "0", "SET_CONTEXT_REG", "DB_Z_INFO=0x3"])
        self.assertEqual(lines[4:], ["1 added in 78 and 79 packets"])

    def test_long_payload_is_truncated_only_in_text(self) -> None:
        a, b = (
            self.write_file(str(word), pack_dwords([0xC0131000] + [word] * 20)) for word in (1, 2)
        )
        self.assertIn("and 12 more dwords", run_tool("pm4-diff", a, b, code=1).out)
        self.assertEqual(
            run_diff(a, b).records()[0]["fields"],
            [{"field": "dword", "index": index, "a": 1, "b": 2} for index in range(1, 21)],
        )

    def test_color_only_adds_escape_codes(self) -> None:
        for mode in ([], ["--state"]):
            plain, colored = (
                run_tool("pm4-diff", *mode, "--color", when, *get_pair("radv-version"), code=1).out
                for when in ("never", "always")
            )
            self.assertNotEqual(plain, colored)
            self.assertEqual(plain.split(), re.sub("\033.*?m", "", colored).split())

    def test_units_and_the_mux_ram_are_named(self) -> None:
        paths = [MESA / f"gfx10.3-navi21-radv-spm-setup{end}.bin" for end in ("", "-26")]
        text = run_tool("pm4-diff", "--state", *paths, code=1).out
        self.assertRegex(text, r"SE_MUX_RAM\[\d+\] .*\[SE 1\]")
        registers = [
            entry
            for line in run_diff("--state", *paths).records("difference")
            for entry in line["registers"]
        ]
        self.assertIn(
            ("SQ_PERFCOUNTER6_SELECT", None, 1),
            [(entry["register"], entry["a"], entry.get("se")) for entry in registers],
        )


class Directories(Case):
    def setUp(self) -> None:
        super().setUp()
        self.a, self.b = self.directory / "a", self.directory / "b"
        for side, directory in enumerate((self.a, self.b)):
            (directory / "deep").mkdir(parents=True)
            shutil.copy(get_pair("depth-test")[side], directory / "deep" / "depth.bin")
            (directory / "moved.bin").symlink_to(get_pair("radv-addresses")[side])
            (directory / "README").write_text("Not a capture.\n")
            (directory / ".hidden").write_text(str(side))
            (directory / f"only\033{side}").write_bytes(pack_dwords(DRAW))

    def test_files_are_paired_by_name_under_one_summary(self) -> None:
        result = run_diff("--ignore", "addresses", self.a, f"{self.b}/")
        self.assertEqual(
            [(line["file"], line["change"]) for line in result.records("difference")],
            [("deep/depth.bin", "changed"), ("only\0330", "removed"), ("only\0331", "added")],
        )
        self.assertEqual(
            result.records()[-1]["files"],
            dict(same=1, differing=1, only_a=1, only_b=1, failed=0, skipped=1, updated=0),
        )
        text = run_tool("pm4-diff", "--ignore", "addresses", self.a, self.b, code=1).out
        self.assertIn("- only in A: only\\x1b0\n", text)
        self.assertIn(
            "Files: 1 the same, 1 differs, 1 only in A, 1 only in B, 1 not a capture\n", text
        )
        run_diff(self.a, self.a, code=0)

    def test_unreadable_file_does_not_stop_comparison(self) -> None:
        (self.b / "README").write_text("Still not a capture.\n")
        result = run_diff(self.a, self.b, code=2)
        self.assertIn("README", result.err)
        files = result.records()[-1]["files"]
        self.assertEqual((files["failed"], files["differing"]), (1, 2))

    def test_file_is_compared_with_same_name_in_directory(self) -> None:
        result = run_diff(self.a / "deep", self.b / "deep" / "depth.bin")
        self.assertEqual(
            list(get_register_values(result.records("difference"))), ["DB_DEPTH_CONTROL"]
        )

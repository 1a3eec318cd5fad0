"""pm4-pack: equal results from every tool, exact bytes back, size, and the manual's reader."""

import json
import random
import re
import struct
import subprocess
from array import array
from pathlib import Path
from typing import Any
from unittest import mock

import zstandard
from support import (
    BUILD,
    FIXTURES,
    MESA,
    THIRD_PARTY,
    REFERENCE,
    ROOT,
    Case,
    needs_third_party,
    run_tool,
)

DRAWS = MESA / "gfx11-navi31-radv-draws.bin"
EIGHT = REFERENCE / "spm-decode" / "old-eight-xcc"
LAYOUT = ("--descriptor", EIGHT / "descriptor.bin", "--descriptor-layout=old")
SAMPLE_SIZE = json.loads((EIGHT / "case.json").read_text())["sample_bytes"]

MANUAL: dict[str, Any] = {}
exec(
    re.findall(r"```python\n(.*?)```", (ROOT / "docs/reference/pm4k.md").read_text(), re.S)[0],
    MANUAL,
)


def read_with_manual_reader(path: Path) -> Any:
    with path.open("rb") as file:
        return MANUAL["read_pm4k"](file)


def generate_samples(kind: str, count: int, seed: int = 1) -> bytes:
    """Synthetic samples that suit one arrangement each: "plain", "planes" or "deltas"."""
    generator = random.Random(seed)
    column_count = SAMPLE_SIZE // 2 - 4
    levels = [generator.randrange(60000) for _ in range(column_count)]
    cycle = [generator.randbytes(2 * column_count) for _ in range(7)]
    rows = []
    for row in range(count):
        if kind == "deltas":
            levels = [(level + i % 9 * 300) % 65535 for i, level in enumerate(levels)]
        elif kind == "planes":
            levels = [a & 0xFE00 | b for a, b in zip(levels, generator.randbytes(column_count))]
        values = generator.choice(cycle) if kind == "plain" else array("H", levels).tobytes()
        rows.append(struct.pack("<Q", 5000 + 200 * row) + values)
    return b"".join(rows)


class PackCase(Case):
    def pack(self, *arguments: object, code: int | None = 0) -> Path:
        run_tool("pm4-pack", *arguments, "-o", self.directory / "out.pm4k", code=code)
        return self.directory / "out.pm4k"

    def extract(self, packed: Path, code: int | None = 0) -> list[bytes]:
        lines = run_tool(
            "pm4-pack", "--json", "--extract", self.directory / "x", packed, code=code
        ).records()
        return [
            (self.directory / "x" / line["saved"]).read_bytes() for line in lines if "saved" in line
        ]

    def assert_same(self, command: str, original: list[Any], packed: Path) -> None:
        """The names of the files and of the process are all that may differ."""
        results = [run_tool(*command.split(), *files, code=None) for files in (original, [packed])]
        texts = [
            re.sub(r'"(file|process|pid)": ?("[^"]*"|\w+)', "", result.out) for result in results
        ]
        self.assertEqual(results[0].code, results[1].code, f"{command}: {results[1].err}")
        self.assertEqual(*texts)

    def assert_small(self, packed: Path, raw: bytes) -> None:
        limit = len(zstandard.compress(raw, 3)) + len(raw) // 100 + 1000
        self.assertLessEqual(packed.stat().st_size, limit)


class Captures(PackCase):
    def check(self, paths: list[Path]) -> None:
        for path in paths:
            with self.subTest(path.name):
                if run_tool("pm4-dump", "--stats", path, code=None).code == 2:
                    self.pack(path, code=None)
                    continue
                packed = self.pack(path, code=None)
                for command in ("pm4-dump --json", "pm4-validate --json", "pm4-hang --json"):
                    self.assert_same(command, [path], packed)
                contents = self.extract(packed, code=None)
                self.assertEqual(
                    contents, [content for _, content in read_with_manual_reader(packed)]
                )
                if (
                    b'"foreign"'
                    not in run_tool("pm4-pack", "--list", "--json", packed, code=None).data
                ):
                    self.assertEqual(
                        b"".join(contents), run_tool("pm4-dump", "--raw", path, code=None).data
                    )

    def test_every_format(self) -> None:
        patterns = ("captures/*", "hang/*", "mesa/text/*.txt")
        self.check([path for pattern in patterns for path in sorted(FIXTURES.glob(pattern))])

    @needs_third_party
    def test_captures_from_hardware(self) -> None:
        paths = sorted([*THIRD_PARTY.glob("public/*"), *THIRD_PARTY.glob("umr/*")])
        self.check([path for path in paths if path.suffix not in (".tsv", ".md", ".rdf")])

    def test_a_crash_report_with_many_registers(self) -> None:
        numbers = random.Random(2)
        text = "".join(
            f"regCP_SCRATCH_{n % 40:<36} \t 0x{numbers.getrandbits(8):08x}\n" for n in range(2500)
        )
        report = (FIXTURES / "hang" / "synthetic-devcoredump.txt").read_text()
        path = self.write_file(
            "core.txt", report.replace("regCP_RB_RPTR", text + "regCP_RB_RPTR", 1)
        )
        packed = self.pack(path)
        self.assert_same("pm4-hang --json", [path], packed)
        self.assertEqual(
            run_tool("pm4-pack", "--list", "--json", packed).records()[0]["facts"], 2512
        )
        self.assertLess(packed.stat().st_size, 2 * 2512 + 1000)

    def test_files_are_separate_captures(self) -> None:
        paths = sorted(MESA.glob("*.bin"))
        packed = self.pack(*paths)
        self.assert_same("pm4-dump --json", paths, packed)
        self.assertEqual(self.extract(packed), [path.read_bytes() for path in paths])

    def test_options_are_stored(self) -> None:
        call = self.write_file(
            "call.bin",
            struct.pack("<4I", 0xC0023F00, 0x12000, 0x8000, 1 << 23 | DRAWS.stat().st_size // 4),
        )
        options: list[Any] = ["--chip=navi33", "--engine=gfx", f"--memory=0x800000012000={DRAWS}"]
        options += ["--sequence", call, call]
        packed = self.pack(*options)
        self.assert_same("pm4-dump --stats --json", options, packed)
        self.assertEqual(run_tool("pm4-dump", "--stats", packed).err, "")
        self.assertEqual(read_with_manual_reader(packed)[2][0]["address"], 0x800000012000)

    def test_paths_need_keep_names_and_output_is_deterministic(self) -> None:
        copy = self.write_file("secret.bin", DRAWS.read_bytes())
        for options in ([copy], ["--sequence", copy, copy, f"--memory=0x1000={copy}"]):
            for extra, is_stored in (([], False), (["--keep-names"], True)):
                data = run_tool("pm4-pack", *extra, *options).data
                self.assertEqual(
                    "secret" in run_tool("pm4-pack", "--list", "-", stdin=data).out, is_stored
                )
        self.assertEqual(
            run_tool("pm4-pack", copy).data,
            run_tool("pm4-pack", "-", stdin=DRAWS.read_bytes()).data,
        )

    def test_command_line_is_reduced_to_the_program_name(self) -> None:
        text = (MESA / "text" / "gfx10-navi10-radeonsi-ddebug.txt").read_bytes()
        dump = self.write_file("a.txt", text.replace(b"./demo", b"/home/secret/game --host secret"))
        report = run_tool("pm4-hang", "--json", self.pack("--keep-names", dump), code=None)
        self.assertEqual(report.json()["process"], "game")

    def test_long_streams(self) -> None:
        data = DRAWS.read_bytes() * (9_000_000 // DRAWS.stat().st_size)
        paths = [
            self.write_file("a.bin", data + b"\1"),
            DRAWS,
            self.write_file("b.bin", data[: 5 << 20]),
        ]
        packed = self.pack(*paths)
        self.assert_same("pm4-dump --stats --json", paths, packed)
        expected = [path.read_bytes() for path in paths]
        self.assertTrue(self.extract(packed) == expected)
        self.assertTrue([content for _, content in read_with_manual_reader(packed)] == expected)
        self.assertIn("--max-size", run_tool("pm4-dump", "--max-size=1M", packed, code=2).err)

    def test_diagnostics_of_a_streamed_hexdump_are_stored(self) -> None:
        lines = "ffff1000 ffff1000 ffff1000 ffff1000\n" * 300_000
        listing = self.write_file("long.txt", lines + "ffff1000 ffffzz00 ffff1000 ffff1000\n")
        original = run_tool("pm4-dump", "--stats", listing, code=1)
        packed = run_tool("pm4-dump", "--stats", self.pack(listing, code=1), code=1)
        self.assertEqual(packed.err.replace("out.pm4k", "long.txt"), original.err)

    def test_size(self) -> None:
        generator = random.Random(5)
        words = [generator.randbytes(4) for _ in range(300)]
        for raw in (
            DRAWS.read_bytes(),
            generator.randbytes(300_000) * 40,
            generator.randbytes(1_000_000),
            *(b"".join(generator.choices(words, k=count)) for count in (3000, 60_000, 300_000)),
        ):
            self.assert_small(self.pack("--input-format=raw", self.write_file("a.bin", raw)), raw)

    def test_unknown_dwords_are_listed_beside_the_binary(self) -> None:
        lines = (FIXTURES / "captures" / "xxd.txt").read_text().splitlines(keepends=True)
        listing = self.write_file("gaps.txt", "".join(lines[:3] + lines[4:6] + lines[8:]))
        packed = self.pack(listing, code=1)
        self.assert_same("pm4-dump --json", [listing], packed)
        self.extract(packed, code=1)
        ranges = self.directory / "x" / "capture_000_buffer_000.unknown.csv"
        self.assertEqual(ranges.read_text(), "first,dwords\n12,4\n24,8\n")


class Samples(PackCase):
    def test_every_reference_case(self) -> None:
        for path in sorted(REFERENCE.glob("spm-decode/*/case.json")):
            case = json.loads(path.read_text())
            files = [path.with_name(name) for name in case["files"]]
            options: list[Any] = ["--descriptor", path.with_name("descriptor.bin"), *files]
            options += ["--descriptor-layout", case["descriptor_layout"]]
            if path.with_name("config.json").exists():
                options += ["--config", path.with_name("config.json")]
            with self.subTest(path.parent.name):
                if path.parent.name == "old-bad-version":
                    self.pack(*options, code=2)
                    continue
                packed = self.pack(*options, code=None)
                self.assert_same("spm-dump --format=long", options, packed)
                self.assert_same("spm-validate --json", options, packed)
                if case["container"] == "raw":
                    raw = [file.read_bytes() for file in files]
                    self.assertEqual(self.extract(packed, code=None), raw)
                    self.assert_small(packed, b"".join(raw))

    def test_profiler_files(self) -> None:
        for path in [*MESA.glob("rgp/*.rgp"), *FIXTURES.glob("profiler/synthetic-*")]:
            with self.subTest(path.name):
                packed = self.pack(path)
                self.assert_same("spm-dump --format=long", [path], packed)
                self.assert_same("spm-dump --json", [path], packed)
                run_tool("spm-diff", path, packed)

    def test_each_arrangement_is_chosen_and_undone(self) -> None:
        raw = [generate_samples(kind, 1200) + b"\7" for kind in ("plain", "planes", "deltas")]
        packed = self.pack(
            *LAYOUT, *(self.write_file(f"{i}.bin", data) for i, data in enumerate(raw))
        )
        with mock.patch.dict(MANUAL, decode_rows=mock.Mock(wraps=MANUAL["decode_rows"])):
            self.assertTrue([content for _, content in read_with_manual_reader(packed)] == raw)
            seen = {
                call.args[1].get("arrangement") for call in MANUAL["decode_rows"].call_args_list
            }
        self.assertEqual(seen, {None, "planes", "deltas"})
        self.assertTrue(self.extract(packed) == raw)
        self.assertLess(packed.stat().st_size, len(zstandard.compress(b"".join(raw), 3)))

    def test_the_arrangement_follows_the_data(self) -> None:
        raw = generate_samples("deltas", 14_000) + generate_samples("plain", 5000) * 8
        packed = self.pack(*LAYOUT, self.write_file("a.bin", raw))
        self.assert_small(packed, raw)
        self.assertTrue(self.extract(packed) == [raw])

    def test_layout_from_the_set_up_stream(self) -> None:
        for name in ("gfx10.3-navi21", "gfx11-navi31", "gfx12-gfx1201"):
            ring = MESA / "rgp" / f"{name}-radv-synthetic-ring.raw"
            setup = MESA / f"{name}-radv-spm-setup.bin"
            options: list[Any] = ["--chip", name.split("-")[1], "--pm4", setup, ring]
            packed = self.pack(*options)
            self.assert_same("spm-dump --format=long", options, packed)
            self.assert_same("spm-dump --json", options, packed)
            self.assert_small(packed, ring.read_bytes())

    def test_extracted_directory_is_read_like_the_original(self) -> None:
        self.extract(self.pack(*LAYOUT, EIGHT))
        again = run_tool("spm-dump", "--format=csv", *LAYOUT, self.directory / "x")
        self.assertEqual(again.out, run_tool("spm-dump", "--format=csv", *LAYOUT, EIGHT).out)
        rows = (self.directory / "x" / "layout.csv").read_text().splitlines()
        first = struct.unpack_from(
            "<H", (EIGHT / "spm_buffer_0.bin").read_bytes(), int(rows[1].split(",")[1])
        )
        self.assertEqual(str(first[0]), again.out.splitlines()[1].split(",")[4])

    def test_extracted_samples_need_no_option(self) -> None:
        matmul, directory = FIXTURES / "spm" / "matmul", self.directory / "x"
        original: list[Any] = ["--pm4", matmul / "begin.bin", matmul]
        self.extract(self.pack(*original))
        self.assert_same("spm-dump --format=long", original, directory)
        self.assert_same("spm-dump --json", original, directory)
        (directory / "spm_buffer_0.bin").unlink()
        self.assertIn("no-samples", run_tool("spm-validate", directory).out)
        (directory / "spm_buffer_9.bin").write_bytes(b"")
        self.assertIn("no XCC 9", run_tool("spm-dump", directory, code=2).err)

    def test_extraction_never_overwrites_its_input(self) -> None:
        packed = run_tool("pm4-pack", *LAYOUT, EIGHT).data
        path = self.write_file("layout.pm4k", packed)
        self.assertIn(
            "both an input", run_tool("pm4-pack", "--extract", self.directory, path, code=2).err
        )
        self.assertEqual(path.read_bytes(), packed)

    def test_merging_and_the_wrong_tool(self) -> None:
        samples_only = self.write_file("samples.pm4k", run_tool("pm4-pack", *LAYOUT, EIGHT).data)
        self.assertIn("spm-dump and sqtt-dump", run_tool("pm4-dump", samples_only, code=2).err)
        self.assertIn("pm4-dump reads", run_tool("spm-dump", self.pack(DRAWS), code=2).err)
        both = self.pack(samples_only, DRAWS)
        self.assert_same("pm4-dump --json", [DRAWS], both)
        self.assert_same("spm-dump --format=long", [samples_only], both)

    def test_invalid_arguments(self) -> None:
        samples_only = self.write_file("samples.pm4k", run_tool("pm4-pack", *LAYOUT, EIGHT).data)
        cases: list[tuple[list[object], str]] = [
            ([samples_only, samples_only], "two recordings"),
            (["--dispatch=1", samples_only], "pack the originals"),
            ([EIGHT / "spm_buffer_0.bin"], "--descriptor"),
            ([*LAYOUT, "--sequence", EIGHT], "do not apply"),
            (["--list", DRAWS], "does not start with the .pm4k magic"),
            (["--extract", self.directory, samples_only, samples_only], "expects one"),
            (["--extract", DRAWS, samples_only], "cannot write to the directory"),
            (["--json", DRAWS], "requires --list"),
        ]
        for arguments, message in cases:
            self.assertIn(message, run_tool("pm4-pack", *arguments, code=2).err)


class Corruption(PackCase):
    def test_data_before_the_corruption_is_delivered(self) -> None:
        generator = random.Random(2)
        stream = b"".join(b"\0\x10\x3f\xc0" + generator.randbytes(256) for _ in range(25_000))
        for raw, options, tool in (
            (stream, (), "pm4-dump --stats"),
            (generate_samples("planes", 3000), LAYOUT, "spm-dump"),
        ):
            data = self.pack(*options, self.write_file("a.bin", raw)).read_bytes()
            for offset in (len(data) // 2, len(data) * 9 // 10):
                for corrupt in (
                    data[:offset],
                    data[:offset] + bytes([data[offset] ^ 1]) + data[offset + 1 :],
                ):
                    path = self.write_file("broken.pm4k", corrupt)
                    self.assertIn("corrupt from byte", run_tool(*tool.split(), path, code=1).err)
                    (content,) = self.extract(path, code=1)
                    self.assertTrue(raw.startswith(content))
                    self.assertGreater(len(content), len(raw) * offset // len(data) - 300_000)

    def test_error_of_a_corrupt_input_is_stored(self) -> None:
        truncated = self.write_file(
            "cut.zst", zstandard.compress(generate_samples("planes", 1000))[:-50]
        )
        packed = self.pack(*LAYOUT, truncated, code=1)
        self.assertIn("zstd data is truncated", run_tool("spm-dump", packed, code=1).err)

    def test_a_killed_writer_leaves_the_old_file(self) -> None:
        target = self.write_file("out.pm4k", "old")
        command = [BUILD / "bins" / "pm4-pack", "--input-format=raw", "-", "-o", target]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as writer:
            assert writer.stdin
            writer.stdin.write(random.Random(1).randbytes(10 << 20))
            writer.stdin.flush()
            writer.kill()
        self.assertEqual(target.read_text(), "old")

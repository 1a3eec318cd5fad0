"""The exit code of pm4-diff: known false passes, properties, golden files and sequences."""

import itertools
import random
import shutil
import unittest
from pathlib import Path

from support import MESA, SHARED, Case, pack_dwords, read_tsv, run_tool

CASES = SHARED / "cases"
needs_cases = unittest.skipUnless(CASES.is_dir(), "the shared cases are absent")
RAW_OPTIONS = ("--chip=navi31", "--engine=gfx", "--input-format=raw")
DRAW = [0xC0012D00, 3, 2]
DEPTH_PAIR = [MESA / f"pairs/gfx10.3-navi21-radv-depth-test-{s}.bin" for s in ("before", "after")]


def get_summary(*arguments, code):
    return run_tool("pm4-diff", "--json", "--summary", *arguments, code=code).json()


def make_context_write(offset, values):
    return [0xC0006900 | len(values) << 16, offset, *values]


class DiffCase(Case):
    def write_streams(self, *streams):
        return [self.write_file(f"{i}.bin", pack_dwords(words)) for i, words in enumerate(streams)]


@needs_cases
class SharedCases(DiffCase):
    def test_each_pair_differs(self):
        for row in read_tsv(CASES / "verdicts/differ.tsv"):
            gpu = ["--chip", row["chip"], "--engine", "gfx"]
            arguments = [*gpu, *row["options"].split()]
            for side in "ab":
                for column, prefix in (
                    (side, ""),
                    (f"{side}_memory_at_0x1000", f"--{side}-memory=0x1000="),
                ):
                    if row[column]:
                        data = run_tool("pm4-asm", *gpu, "-", stdin=row[column].encode()).data
                        arguments.append(f"{prefix}{self.write_file(column + '.bin', data)}")
            with self.subTest(row["kind"]):
                self.assertGreater(get_summary(*arguments, code=1)["differences"], 0)

    def test_driver_runs(self):
        driver = CASES / "driver"
        run_tool("pm4-diff", "--state", *sorted(driver.glob("blind/*barrier.pm4k")), code=1)
        for mode in ([], ["--state"]):
            options = [*mode, "--ignore=addresses,padding,fences"]
            summary = get_summary(*options, *driver.glob("rerun/*"), code=0)
            self.assertEqual(summary["ignored"]["addresses"], 10)

    def test_groups_are_the_distinct_changes(self):
        paths = sorted(CASES.glob("driver/versions/cube-*"))
        changes = [
            [
                (entry["register"], entry["a"], entry["b"])
                for line in run_tool(
                    "pm4-diff", "--state", "--json", *options, *paths, code=1
                ).records("difference")
                for entry in line["registers"]
            ]
            for options in ([], ["--grouped"])
        ]
        self.assertGreater(len(changes[0]), len(changes[1]))
        self.assertCountEqual(changes[1], set(changes[0]))

    def test_files_without_packets_are_not_equal(self):
        run_tool("pm4-diff", *sorted(CASES.glob("field/hqds-*.txt")), code=2)


class Properties(DiffCase):
    def test_counts_mirror(self):
        paths = sorted(MESA.glob("gfx[89]-*-rad*-draws.bin"))
        for (a, b), mode in itertools.product(
            itertools.combinations(paths, 2), ([], ["--state"], ["--state", "--ignore=addresses"])
        ):
            forward, backward = (get_summary(*mode, *pair, code=1) for pair in ((a, b), (b, a)))
            self.assertEqual(
                [forward[key] for key in ("changed", "added", "removed")],
                [backward[key] for key in ("changed", "removed", "added")],
                (a, b, mode),
            )

    def test_only_a_one_to_one_relocation_is_ignored(self):
        def make_stream(bases, uses):
            words = []
            for buffer_index, kind in uses:
                address = bases[buffer_index]
                low, high = address & 0xFFFFFFFF, address >> 32
                words += [
                    make_context_write(0x318, [address >> 8 & 0xFFFFFFFF]),  # CB_COLOR0_BASE
                    [0xC0042700, 3, low + 6, high, 3, 0],  # DRAW_INDEX_2
                    [0xC0033700, 0x500, low + 8, high, 7],  # WRITE_DATA
                    [0xC0047600, 0x10, low, high, 64, 0x30016FAC],  # a buffer descriptor
                ][kind] + DRAW
            return words

        generator = random.Random(1)
        for _ in range(12):
            uses = [(i % 4, generator.randrange(4)) for i in generator.sample(range(16), 16)]
            a, b = (
                [0x800100000000 + (page << 12) for page in generator.sample(range(1, 1 << 22), 4)]
                for _ in "ab"
            )
            for bases, code in ((b, 0), ([b[1], *b[1:]], 1)):
                paths = self.write_streams(make_stream(a, uses), make_stream(bases, uses))
                for mode in ([], ["--state"]):
                    run_tool(
                        "pm4-diff", *RAW_OPTIONS, *mode, "--ignore=addresses", *paths, code=code
                    )

    def test_repeated_loads_and_pops_equal_explicit_writes(self):
        generator = random.Random(2)
        table = [generator.randrange(3) for _ in range(40)]
        memory = self.write_file("table", pack_dwords(table))
        a, b = make_context_write(0, [0] * 32), make_context_write(0, [0] * 32)
        values = [0] * 32
        saved = None
        for _ in range(3000):
            kind, start, index = (generator.randrange(limit) for limit in (6, 3, 32))
            if kind == 0:
                a += [0xC0039F00, 0x1000 + 4 * start, 0, index & 8, 24]
                values[index & 8 : (index & 8) + 24] = table[start : start + 24]
            elif kind == 1:
                a += make_context_write(index, [start])
                values[index] = start
            elif kind < 4:
                is_pop = kind == 3 and saved is not None
                a += [0xC0001200, 1 + is_pop]
                b += [0xC0001200, 1 + is_pop]
                values = list(saved if is_pop else values)
                saved = list(values)
            else:
                a += DRAW
                b += make_context_write(0, values) + DRAW
        paths = self.write_streams(a, b + make_context_write(0, values))
        run_tool("pm4-diff", *RAW_OPTIONS, "--state", f"--memory=0x1000={memory}", *paths)

    def test_partial_packets_of_rings_are_compared(self):
        rings = [[0, 0, 0, value, *DRAW * 85] for value in (0x41414141, 0x41414142)]
        paths = self.write_streams(*rings)
        for mode in ([], ["--state"]):
            run_tool("pm4-diff", *mode, "--input-format=ring", *paths, code=1)
            run_tool("pm4-diff", *mode, "--input-format=ring", paths[0], paths[0])

    def test_a_late_contradiction_of_the_inferred_chip_is_reported(self):
        old, new = (
            (MESA / f"{chip}-radv-draws.bin").read_bytes()
            for chip in ("gfx8-polaris10", "gfx12-gfx1201")
        )
        path = self.write_file("late.bin", old * ((5 << 20) // len(old)) + new)
        self.assertIn("contradict the inferred chip", run_tool("pm4-diff", path, path, code=1).err)

    def test_comparing_nothing_fails(self):
        paths = self.write_streams([0xFFFF1000], [0xFFFF1000] * 2)
        for option in ("--state", "--ignore=padding"):
            result = run_tool("pm4-diff", *RAW_OPTIONS, option, *paths, code=2)
            self.assertIn("nothing was compared", result.err)
            self.assertNotIn("No difference", result.out)


class Directories(DiffCase):
    def setUp(self):
        super().setUp()
        self.a, self.b = self.directory / "a", self.directory / "b"
        for directory in (self.a, self.b):
            directory.mkdir()
            shutil.copyfile(DEPTH_PAIR[0], directory / "ib2.bin")

    def test_equal_files_must_be_captures(self):
        for content in ("", "scene: cannot open the device\n"):
            for directory in (self.a, self.b):
                (directory / "scene.log").write_text(content)
            files = get_summary(self.a, self.b, code=2)["files"]
            self.assertEqual((files["same"], files["failed"]), (1, 1))
        for directory in (self.a, self.b):
            (directory / "ib2.bin").unlink()
            (directory / "scene.log").rename(directory / "README")
        self.assertIn("nothing was compared", run_tool("pm4-diff", self.a, self.b, code=2).err)

    def test_update_replaces_and_adds_only_what_differs(self):
        before, after = (path.read_bytes() for path in DEPTH_PAIR)
        contents = {  # name: A, B and the expected A
            "changed.bin": (before, after, after),
            "padded.bin": (before, before + pack_dwords([0xFFFF1000]), before),
            "empty.bin": (b"", after, after),
            "deep/new.bin": (None, after, after),
            "old.bin": (before, None, before),
        }
        (self.b / "deep").mkdir()
        for name, (a, b, _) in contents.items():
            for path, data in ((self.a / name, a), (self.b / name, b)):
                if data is not None:
                    path.write_bytes(data)
        summary = get_summary("--update", "--ignore=padding", self.a, self.b, code=0)
        self.assertEqual(summary["files"]["updated"], 3)
        for name, (_, _, expected) in contents.items():
            self.assertEqual((self.a / name).read_bytes(), expected, name)
        run_tool("pm4-diff", "--update", self.directory / "new", self.b)
        run_tool("pm4-diff", self.directory / "new", self.b)

    def test_update_rejects_an_error_log(self):
        (self.b / "ib2.bin").write_text("scene: cannot open the device\n")
        run_tool("pm4-diff", "--update", self.a, self.b, code=2)
        self.assertEqual((self.a / "ib2.bin").read_bytes(), DEPTH_PAIR[0].read_bytes())

    def test_sequences_run_in_numeric_order(self):
        shutil.copyfile(DEPTH_PAIR[1], self.a / "ib10.bin")
        joined = self.write_file("joined.bin", b"".join(map(Path.read_bytes, DEPTH_PAIR)))
        run_tool("pm4-diff", "--sequence", self.a, joined)
        run_tool("pm4-diff", "--sequence", self.a, self.b, code=1)
        run_tool("pm4-diff", joined, *(f"--b-file={path}" for path in DEPTH_PAIR))
        run_tool("pm4-diff", joined, *(f"--a-file={path}" for path in DEPTH_PAIR[::-1]), code=1)

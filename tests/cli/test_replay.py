"""The replay on inputs that the case files cannot express: many files, and driver captures."""

import json
import re
import shutil
import subprocess
from pathlib import Path

from support import (
    BUILD,
    THIRD_PARTY,
    Case,
    is_instrumented,
    needs_dependency,
    needs_third_party,
    pack_dwords,
    run_tool,
)

UPLOADS = THIRD_PARTY / "with-memory" / "gfx12-gfx1201-radeonsi-uploads"
CHIP = ("--chip", "navi31", "--engine", "gfx")
DRAW = [0xC0012D00, 3, 2]


def make_load(address: int) -> list[int]:
    """Returns a LOAD_CONTEXT_REG_INDEX of context register 0, DB_RENDER_CONTROL."""
    return [0xC0039F00, address & 0xFFFFFFFF, address >> 32, 0, 1]


def make_call(address: int, dword_count: int) -> list[int]:
    return [0xC0023F00, address, 0, dword_count]


def get_loaded_value(*arguments: object) -> int | None:
    state = run_tool("pm4-dump", "--state", 0, "--json", *arguments).json()
    value: int | None = state["registers"]["DB_RENDER_CONTROL"]["value"]
    return value


class Memory(Case):
    def test_small_files_do_not_hide_the_large_one_around_them(self) -> None:
        large = self.write_file("large.bin", pack_dwords(range(1024)))
        small = self.write_file("small.bin", pack_dwords([9999]))
        options = [f"--memory=0x10000={large}"]
        options += [f"--memory={0x10008 + 8 * index:#x}={small}" for index in range(200)]
        for offset, expected in ((0xFFC, 1023), (0x104, 65), (0x100, 9999)):
            stream = self.write_file("stream.bin", pack_dwords(make_load(0x10000 + offset) + DRAW))
            self.assertEqual(get_loaded_value(*CHIP, *options, stream), expected)

    @needs_third_party
    def test_radeonsi_uploads_its_shaders_in_earlier_submissions(self) -> None:
        reference = json.loads((UPLOADS / "facts.json").read_text())
        options = ("--chip", "gfx1201", "--sequence", "--memory", UPLOADS / "memory")
        for shader in reference["shaders"].values():
            listing = (UPLOADS / shader["file"]).read_text().splitlines()
            first_encoding = (
                next(line for line in listing if "; " in line).split("; ")[1].split()[0]
            )
            load = make_load(int(shader["address"], 16))
            stream = self.write_file("stream.bin", pack_dwords(load + DRAW))
            uploads = sorted(UPLOADS.glob("upload-*.bin"))
            self.assertEqual(get_loaded_value(*options, *uploads, stream), int(first_encoding, 16))

    def test_dump_omits_draw_indices_after_the_repeat_limit(self) -> None:
        called = self.write_file("ib.bin", pack_dwords(DRAW + [0xFFFF1000] * 65533))
        stream = self.write_file("stream.bin", pack_dwords(make_call(0x100000, 65536) * 400 + DRAW))
        options = (*CHIP, f"--memory=0x100000={called}", stream)
        draws = run_tool("pm4-dump", "--json", "--op=DRAW_*", *options).records("packet")
        self.assertEqual([draw.get("number") for draw in draws], [0, None])
        self.assertIn("repeated IB calls", run_tool("pm4-dump", "--stats", *options, code=2).err)

    def test_assembler_source_omits_indices_that_depend_on_a_call(self) -> None:
        called = self.write_file("ib.bin", pack_dwords(DRAW))
        stream = self.write_file("stream.bin", pack_dwords(DRAW + make_call(0x1000, 3) + DRAW))
        for options, expected in (((), ["0", "1"]), ((f"--memory=0x1000={called}",), ["0"])):
            source = run_tool("pm4-dump", "--asm", *CHIP, *options, stream).out
            self.assertEqual(re.findall(r"# draw (\d+)", source), expected)


class Sequences(Case):
    FILE_COUNT = 20
    DRAWS_PER_FILE = 1100

    def write_large_files(self) -> list[Path]:
        """Each file has 4.4 MiB, and sets DB_RENDER_CONTROL to its index."""
        draws = pack_dwords(DRAW + [0xC3FF1000] + [0] * 1024) * self.DRAWS_PER_FILE
        return [
            self.write_file(f"{index}.bin", pack_dwords([0xC0016900, 0, index]) + draws)
            for index in range(self.FILE_COUNT)
        ]

    def test_large_files_execute_completely_and_in_order(self) -> None:
        paths = self.write_large_files()
        stats = run_tool("pm4-dump", "--stats", "--json", "--sequence", *CHIP, *paths).json()
        self.assertEqual(stats["draws"], self.FILE_COUNT * self.DRAWS_PER_FILE)
        self.assertEqual(4 * stats["dwords"], sum(path.stat().st_size for path in paths))
        draw_index = 18 * self.DRAWS_PER_FILE - 1
        state = run_tool(
            "pm4-dump", "--state", draw_index, "--json", "--sequence", *CHIP, *paths
        ).json()
        self.assertEqual(
            (state["submission"], state["registers"]["DB_RENDER_CONTROL"]["value"]), (17, 17)
        )

    @needs_dependency("GNU time", shutil.which("time"))
    def test_large_files_are_streamed_within_64_megabytes(self) -> None:
        if is_instrumented():
            self.skipTest("instrumentation changes the memory use")
        command = ["time", "-q", "-f", "%M", BUILD / "bins" / "pm4-dump", "--stats", "--sequence"]
        result = subprocess.run(
            [*map(str, command), *self.write_large_files()], capture_output=True, check=True
        )
        self.assertLess(1024 * int(result.stderr.split()[-1]), 64_000_000)

"""pm4-asm, and pm4-dump --asm."""

import random
import subprocess
from pathlib import Path

from support import BUILD, FIXTURES, MESA, REFERENCE, Case, run_tool, unpack_dwords

DISPATCH = FIXTURES / "asm" / "dispatch.pm4s"
DRAWS = MESA / "gfx11-navi31-radeonsi-draws.bin"


class Assembler(Case):
    def test_source_assembles_to_the_named_packets(self) -> None:
        output_path = self.directory / "out.bin"
        self.assertEqual(run_tool("pm4-asm", DISPATCH, "-o", output_path).data, b"")
        packets = run_tool("pm4-dump", "--json", "--chip", "gfx1100", output_path).records("packet")
        self.assertEqual(
            [packet["op"] for packet in packets],
            ["SET_SH_REG"] * 4 + ["DISPATCH_DIRECT", "RELEASE_MEM", "NOP", "NOP"],
        )
        self.assertEqual(
            [(write["register"], write["value"]) for write in packets[3]["writes"]],
            [("COMPUTE_USER_DATA_0", 0x200000), ("COMPUTE_USER_DATA_1", 0)],
        )

    def test_the_example_program(self) -> None:
        text = subprocess.check_output([BUILD / "tests" / "example-assemble"], text=True)
        self.assertEqual(
            [int(line, 16) for line in text.split()],
            [0xC0017600, 0x207, 64, 0xC0031500, 16, 1, 1, 1],
        )

    def test_options_override_directives(self) -> None:
        source = b".chip gfx6\n.engine gfx\nDISPATCH_INDIRECT"
        self.assertEqual(
            unpack_dwords(run_tool("pm4-asm", "-", stdin=source).data), [0xC0011600, 0, 0]
        )
        result = run_tool("pm4-asm", "--chip", "NAVI21", "--engine", "compute", "-", stdin=source)
        self.assertEqual(unpack_dwords(result.data), [0xC0021600, 0, 0, 0])

    def test_a_syntax_error_writes_no_file(self) -> None:
        source = self.write_file("bad.pm4s", ".chip gfx9\nNOP +repeat=999999\n  SET_SH_RG")
        output_path = self.directory / "out.bin"
        self.assertIn(
            f"{source}:3:3: gfx9 has no packet SET_SH_RG; did you mean SET_SH_REG?",
            run_tool("pm4-asm", source, "-o", output_path, code=2).err,
        )
        self.assertFalse(output_path.exists())

    def test_invalid_inputs_are_rejected(self) -> None:
        for arguments, source, cause in (
            (["-"], b"# nothing\n", "contains no packets"),
            (["-"], b"NOP", "--chip"),
            (["-", "--chip", "navi99"], b"NOP", "unknown chip"),
            (["-", "--max-size", "1K"], b".fill 257 0", "--max-size"),
            (["-"], "NOP".encode("utf-16"), "ASCII text"),
            ([str(DRAWS)], b"", "pm4-dump --asm"),
            ([f"{self.directory}/absent"], b"", "absent"),
            (["-", "-o", "/dev/full"], b".fill 1000000 0", "No space"),
        ):
            with self.subTest(cause):
                self.assertIn(cause, run_tool("pm4-asm", *arguments, stdin=source, code=2).err)

    def test_compressed_source(self) -> None:
        compressed = subprocess.run(
            ["zstd", "-c", DISPATCH], capture_output=True, check=True
        ).stdout
        self.assertEqual(
            run_tool("pm4-asm", "-", stdin=compressed).data, run_tool("pm4-asm", DISPATCH).data
        )
        run_tool("pm4-asm", "-", stdin=compressed[:-9], code=2)

    def test_a_closed_pipe_ends_the_run(self) -> None:
        source = self.write_file("long.pm4s", ".fill 1000000000 0")
        process = subprocess.run(
            ["sh", "-c", '"$0" "$1" | head -c 4', BUILD / "bins/pm4-asm", source],
            capture_output=True,
            timeout=20,
        )
        self.assertEqual((process.stdout, process.stderr), (bytes(4), b""))


class RoundTrip(Case):
    def assert_round_trip(self, path: Path, *options: str, code: int = 0) -> str:
        source = run_tool("pm4-dump", "--asm", *options, path, code=code)
        self.assertTrue(run_tool("pm4-asm", "-", stdin=source.data).data == path.read_bytes(), path)
        return source.out

    def test_driver_buffers_need_no_raw_dwords(self) -> None:
        for path in [*MESA.glob("*.bin"), *REFERENCE.glob("*-encode/gfx942-*/[br]e*.bin")]:
            self.assertNotIn(".dword", self.assert_round_trip(path), path)

    def test_corrupt_streams(self) -> None:
        original = DRAWS.read_bytes()
        for data in (
            original[:-5],
            original + b"x",
            original[:401] + original[400:],
            bytes(64) + original,
            original[:800] + random.Random(1).randbytes(333) + original[800:],
        ):
            self.assertIn(
                "# at dword", self.assert_round_trip(self.write_file("corrupt", data), code=1)
            )

    def test_random_bytes_after_the_buffered_prefix(self) -> None:
        data = DRAWS.read_bytes() * 1700 + random.Random(2).randbytes(100_003)
        self.assertGreater(len(data), 4 << 20)
        self.assert_round_trip(self.write_file("long", data), "--input-format", "raw", code=1)

    def test_an_edit_changes_one_field(self) -> None:
        source = run_tool("pm4-dump", "--asm", "--chip", "navi31", DRAWS).data
        edited = source.replace(b"SOURCE_SELECT=DI_SRC_SEL_AUTO_INDEX", b"SOURCE_SELECT=3", 1)
        pairs = zip(
            unpack_dwords(DRAWS.read_bytes()),
            unpack_dwords(run_tool("pm4-asm", "-", stdin=edited).data),
        )
        self.assertEqual([old ^ new for old, new in pairs if old != new], [1])

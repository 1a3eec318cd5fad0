"""gzip and zstd inputs: every tool reads them, and keeps the data before an error."""

import gzip
import random
import zlib

import zstandard
from spm_case import MIXED, SpmCase, parse_csv
from spm_synthetic import make_timestamps
from support import FIXTURES, MESA, run_tool

SAMPLES = MIXED.pack_samples(make_timestamps(1000))
STREAM = FIXTURES / "spm" / "matmul" / "begin.bin"
COMPRESSORS = (gzip.compress, zstandard.ZstdCompressor(write_checksum=True).compress)


class Compression(SpmCase):
    def count_samples(self, data: bytes, *options: object, code: int = 0) -> int:
        arguments = ("--format=csv", *self.write_descriptor(), *options, "-")
        rows = parse_csv(run_tool("spm-dump", *arguments, stdin=data, code=code).out)
        self.assertEqual([int(row["counter_0"]) for row in rows], list(range(1, len(rows) + 1)))
        return len(rows)

    def test_output_equals_that_for_the_uncompressed_file(self) -> None:
        packed = self.write_file("a.pm4k", run_tool("pm4-pack", STREAM).data)
        for *command, path in (
            ("pm4-dump", "--brief", STREAM),
            ("pm4-dump", "--brief", packed),
            ("pm4-encode", "--json", STREAM.with_name("config.yaml")),
            ("spm-dump", "--format=long", FIXTURES / "profiler" / "synthetic-rocprofv3.json"),
            (
                "spm-dump",
                "--format=long",
                MESA / "rgp" / "gfx10.3-navi21-radv-synthetic-values.rgp",
            ),
        ):
            data = path.read_bytes()
            expected_text = run_tool(*command, "-", stdin=data).out
            for compress in COMPRESSORS:
                self.assertEqual(run_tool(*command, "-", stdin=compress(data)).out, expected_text)

    def test_concatenated_members_and_frames(self) -> None:
        for compress in COMPRESSORS:
            data = b"".join(map(compress, (SAMPLES[:1001], b"", SAMPLES[1001:])))
            self.assertEqual(self.count_samples(data), 1000)

    def test_truncated_gzip_keeps_what_zlib_decompresses(self) -> None:
        data = gzip.compress(SAMPLES)
        for size in random.Random(1).sample(range(len(data) // 4, len(data)), 8):
            intact_size = len(zlib.decompressobj(31).decompress(data[:size]))
            self.assertEqual(self.count_samples(data[:size], code=1), intact_size // MIXED.size)

    def test_blocks_before_a_corrupt_block_are_decompressed(self) -> None:
        head = SAMPLES[: 700 * MIXED.size]
        zstd, deflate = zstandard.ZstdCompressor().compressobj(), zlib.compressobj(wbits=31)
        for blocks in (
            zstd.compress(head) + zstd.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK),
            deflate.compress(head) + deflate.flush(zlib.Z_FULL_FLUSH),
        ):
            # Both formats reserve block type 3.
            data = blocks + b"\x07" + bytes(99)
            self.assertEqual(self.count_samples(data, code=1), 700)
            packed = run_tool("pm4-pack", *self.write_descriptor(), "-", stdin=data, code=1).data
            self.assertEqual(
                run_tool("spm-dump", "--json", "-", stdin=packed, code=1).json()["samples"], 700
            )

    def test_checksum_error_has_no_position(self) -> None:
        for compress, checksum_offset in zip(COMPRESSORS, (-8, -4)):
            data = bytearray(compress(SAMPLES))
            data[checksum_offset] ^= 1
            file = self.write_file("samples.bin", bytes(data))
            finding = self.get_findings(*self.write_descriptor(), file, code=1)["damaged-file"]
            self.assertRegex(finding["message"], f"checksum.* all values .*{len(SAMPLES)}")
            self.assertIsNone(finding.get("sample"))

    def test_zstd_dictionary_is_requested(self) -> None:
        # A single-segment frame with dictionary ID 7 and one raw block of 4 bytes.
        data = bytes.fromhex("28b52ffd 21 07 04 210000 00000000")
        self.assertIn("zstd -dc -D", run_tool("pm4-dump", "-", stdin=data, code=2).err)

    def test_first_timestamp_may_equal_a_magic_number(self) -> None:
        for magic in 0xFD2FB528, 0x184D2A53, 0x00088B1F:
            data = MIXED.pack_samples((1 << 32) + magic + 400 * i for i in range(20))
            self.assertEqual(self.count_samples(data, "--input-format=raw"), 20)

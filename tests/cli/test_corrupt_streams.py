"""Decode errors have the right offset, decoding continues, and records cover every byte once."""

import random
import unittest
from typing import Any

from support import MESA, pack_dwords, run_tool, read_tsv, unpack_dwords

ROWS = [row for row in read_tsv(MESA / "MANIFEST.tsv") if 300 < int(row["dwords"]) < 1100]


def split_packets(words: list[int]) -> list[tuple[int, int]]:
    """The offset and length of each packet of a valid stream."""
    spans, offset = [], 0
    while offset < len(words):
        length = (
            1 if words[offset] in (0xFFFF1000, 0x80000000) else (words[offset] >> 16 & 0x3FFF) + 2
        )
        spans.append((offset, length))
        offset += length
    return spans


class CorruptStreams(unittest.TestCase):
    def decode_stream(self, row: dict[str, str], data: bytes) -> tuple[list[int], list[Any]]:
        """Returns the packet headers and the decode errors."""
        result = run_tool("pm4-dump", "--json", "--chip", row["chip"], "-", stdin=data, code=1)
        packets, errors = result.records("packet"), result.records("fault")
        covered_size = sum(
            4 * record["dwords"] + len(record.get("stray_bytes", [])) for record in packets + errors
        )
        self.assertEqual(covered_size, len(data))
        self.assertIn(f"dword {errors[0]['offset']}:", result.err)
        return [record["header"] for record in packets], errors

    def test_bytes_inserted_between_packets_lose_no_packet(self) -> None:
        generator = random.Random(1)
        for row in ROWS:
            data = (MESA / row["file"]).read_bytes()
            words = unpack_dwords(data)
            spans = split_packets(words)
            for inserted in (
                generator.randbytes(generator.randint(1, 3)),
                generator.randbytes(4 * generator.randint(1, 300)),
                pack_dwords([0xDEADBEEF] * 3),
                bytes(40),
                pack_dwords([1, 2, 3, 4]),
                b"some log line\n",
            ):
                offset = generator.choice(spans)[0]
                with self.subTest(row["file"], offset=offset, inserted=inserted[:8]):
                    headers, errors = self.decode_stream(
                        row, data[: 4 * offset] + inserted + data[4 * offset :]
                    )
                    self.assertEqual(headers, [words[start] for start, _ in spans])
                    self.assertEqual(errors[0]["offset"], offset)

    def test_truncation_at_the_end(self) -> None:
        generator = random.Random(2)
        for row in ROWS:
            data = (MESA / row["file"]).read_bytes()
            words = unpack_dwords(data)
            spans = split_packets(words)
            index = generator.choice(
                [
                    i
                    for i, (offset, length) in enumerate(spans)
                    if i > 9 and length > 2 and words[offset] >> 8 & 0xFF != 0x10
                ]
            )
            offset, length = spans[index]
            with self.subTest(row["file"], offset=offset):
                headers, errors = self.decode_stream(
                    row, data[: 4 * offset + generator.randrange(1, 4 * length)]
                )
                self.assertEqual(headers, [words[start] for start, _ in spans[:index]])
                self.assertEqual([error["offset"] for error in errors], [offset])

    def test_truncation_in_the_middle_loses_only_that_packet(self) -> None:
        generator = random.Random(3)
        for row in ROWS:
            data = (MESA / row["file"]).read_bytes()
            words = unpack_dwords(data)
            spans = split_packets(words)
            index = generator.choice(
                [i for i in range(len(spans) - 9) if spans[i][1] > 2 < spans[i + 1][1]]
            )
            offset, length = spans[index]
            end = 4 * (offset + length)
            with self.subTest(row["file"], offset=offset):
                headers, errors = self.decode_stream(
                    row, data[: end - generator.choice((1, 4))] + data[end:]
                )
                self.assertEqual(headers, [words[start] for start, _ in spans if start != offset])
                self.assertEqual([error["offset"] for error in errors], [offset])

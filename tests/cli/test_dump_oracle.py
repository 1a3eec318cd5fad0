"""pm4-dump compared with Mesa's parser, and on buffers captured from hardware."""

import re
import unittest
from collections.abc import Iterator
from pathlib import Path

from support import MESA, THIRD_PARTY, needs_third_party, run_tool, read_tsv

HARDWARE = {"gfx9-cezanne": "gfx9", "gfx10-navi10": "gfx10", "gfx11-phoenix": "gfx11"}


def list_buffers() -> Iterator[tuple[Path, dict[str, str]]]:
    for manifest in sorted(MESA.rglob("MANIFEST.tsv")):
        for row in read_tsv(manifest):
            yield manifest.parent / row["file"], row


def parse_candidate_generations(message: str) -> list[str]:
    return re.findall(r"gfx[\d.]*\d", message.split("inferred chip")[1])


class Oracle(unittest.TestCase):
    def is_same_register(
        self, chip: str, expected: str, actual: dict[str, object], path: Path
    ) -> bool:
        if expected.startswith("0x"):
            return int(expected, 16) // 4 == actual["address"]
        # An alias is a name under which the filter finds the same address.
        result = run_tool("pm4-dump", "--json", "--chip", chip, "--register", expected, path)
        return actual in [
            write for packet in result.records("packet") for write in packet["writes"]
        ]

    def test_counts_and_every_register_write(self) -> None:
        aliases = set()
        for path, row in list_buffers():
            with self.subTest(path.name):
                options = ["--json", "--chip", row["chip"], "--engine", row["engine"], path]
                stats = run_tool("pm4-dump", "--stats", *options).json()
                for key in ("dwords", "packets", "draws", "dispatches"):
                    self.assertEqual(stats[key], int(row[key]), key)
                self.assertFalse([name for name in stats["opcodes"] if name.startswith("0x")])
                actual = [
                    write
                    for packet in run_tool("pm4-dump", *options).records("packet")
                    if re.match(r"SET_\w+_REG", packet["op"])
                    for write in packet["writes"]
                ]
                expected = read_tsv(path.with_suffix(".regs.tsv"))
                self.assertEqual(
                    [write["value"] for write in actual],
                    [int(write["value"], 16) for write in expected],
                )
                for actual_write, expected_write in zip(actual, expected):
                    pair = (row["generation"], expected_write["register"], actual_write["address"])
                    if (
                        actual_write["register"] != expected_write["register"]
                        and pair not in aliases
                    ):
                        self.assertTrue(
                            self.is_same_register(
                                row["chip"], expected_write["register"], actual_write, path
                            ),
                            f"{actual_write} is not {expected_write}",
                        )
                        aliases.add(pair)

    def test_inference_includes_the_actual_generation_and_engine(self) -> None:
        for path, row in list_buffers():
            with self.subTest(path.name):
                result = run_tool("pm4-dump", "--json", "--stats", path)
                self.assertIn(row["generation"], parse_candidate_generations(result.err))
                self.assertEqual(result.json()["packets"], int(row["packets"]))
                if int(row["draws"]):
                    self.assertLessEqual(len(parse_candidate_generations(result.err)), 3)
                if row["generation"] != "gfx6" or int(row["draws"]):  # gfx6 has one packet set
                    self.assertIn(f"engine {row['engine']}", result.err)

    @needs_third_party
    def test_hardware_buffers_have_every_register_named(self) -> None:
        paths = sorted((THIRD_PARTY / "umr").glob("*.bin"))
        self.assertEqual(len(paths), 6)
        for path in paths:
            with self.subTest(path.name):
                generation = HARDWARE[path.name.split("-ib")[0]]
                self.assertIn(
                    generation,
                    parse_candidate_generations(run_tool("pm4-dump", "--stats", path).err),
                )
                packets = run_tool("pm4-dump", "--json", "--chip", generation, path).records(
                    "packet"
                )
                self.assertEqual(
                    sum(packet["dwords"] for packet in packets), path.stat().st_size // 4
                )
                self.assertFalse(
                    [
                        write
                        for packet in packets
                        for write in packet["writes"]
                        if write["register"] is None
                    ]
                )

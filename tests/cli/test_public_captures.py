"""Other people's captures give the values that their manifests list."""

import re
from typing import Any

from support import THIRD_PARTY, Case, needs_third_party, run_tool

PUBLIC = THIRD_PARTY / "public"
UMR = THIRD_PARTY / "umr"

# For each buffer, in the file's order: dwords and packets. Then some counts by opcode.
EXPECTED_COUNTS: dict[str, tuple[list[tuple[int, int]], dict[str, int]]] = {
    "radv-hang-trace-navi32-excerpt.log": ([(114, 27)], {"DRAW_INDEX_AUTO": 1}),
    "radv-dumpibs-bc250-dispatch.txt": ([(24, 5), (64, 15)], {"DISPATCH_DIRECT": 1}),
    "od-debugfs-ring-bc250-gfx.txt": ([(2048, 27 + 256)], {"SET_CONTEXT_REG": 9}),
    "debugfs-ring-cezanne-gfx.bin": (
        [(2048, 72 + 1664)],
        {"INDIRECT_BUFFER": 8, "RELEASE_MEM": 16},
    ),
    "umr-decode-cezanne-ring.txt": ([(512, 434), (768, 361), (512, 274)], {}),
    "umr-decode-phoenix-ring.txt": ([(512, 454), (1528, 379), (232, 54)], {}),
    "umr-decode-navi10-ring.txt.zst": ([(256, 220), (8448, 1767), (10240, 2026)], {}),
    "umr-decode-cezanne-ib.txt": ([(50, 12), (2304, 669)], {}),
    "umr-old-ring-polaris11-excerpt.txt": ([(43, 33)], {"NOP": 31, "WAIT_REG_MEM": 1}),
    "raw-ib-phoenix.bin": ([(1528, 379)], {"SET_CONTEXT_REG": 179, "DMA_DATA": 24}),
    "raw-ib-navi10.bin": ([(8448, 1767)], {"SET_SH_REG": 678, "DRAW_INDEX_2": 353}),
    "aqlprofile-sequence-gfx9-atc.txt": ([(90, 22)], {"SET_UCONFIG_REG": 11, "COPY_DATA": 6}),
    "kfd-rls-3nodes.txt": ([(35, 3)] * 3, {"MAP_PROCESS": 3, "MAP_QUEUES": 6}),
    "hex-ib-cezanne-handrolled.log": ([(75, 17)], {"DISPATCH_DIRECT": 1}),
    "json-words-ps5-dispatch.json": ([(58, 13)], {"SET_SH_REG": 10}),
}

# Pending dwords, pending packets, and the IBs that the test log contains.
RECORDINGS = {
    "cezanne": (0x300, 18 + 416, ["gfx9-cezanne-ib0", "gfx9-cezanne-ib1"]),
    "navi10": (0x300, 10 + 210, ["gfx10-navi10-ib0", "gfx10-navi10-ib0-chained"]),
    "phoenix": (0x100, 16 + 438, ["gfx11-phoenix-ib0", "gfx11-phoenix-ib1"]),
}


def dump_packets(*arguments: object, code: int = 0) -> list[Any]:
    return run_tool("pm4-dump", "--json", *arguments, code=code).records("packet")


def get_writes(records: list[Any], buffer: int) -> list[tuple[int, int, int]]:
    return [
        (item["offset"], write["address"], write["value"])
        for item in records
        if item["buffer"] == buffer
        for write in item["writes"]
    ]


@needs_third_party
class Manifests(Case):
    def test_dwords_packets_and_opcodes(self) -> None:
        for name, (sizes, opcodes) in EXPECTED_COUNTS.items():
            with self.subTest(name):
                result = run_tool("pm4-dump", "--json", PUBLIC / name)
                records = result.records("packet")
                actual = [
                    (item["dwords"], sum(p["buffer"] == item["buffer"] for p in records))
                    for item in result.records("buffer")
                ]
                self.assertEqual(actual, sizes)
                counts = {op: sum(item["op"] == op for item in records) for op in opcodes}
                self.assertEqual(counts, opcodes)

    def test_aqlprofile_logs(self) -> None:
        for name, expected in {"pmc-sqtt": (699, 162, 81, 4), "gcea": (107, 26, 12, 2)}.items():
            path = PUBLIC / f"aqlprofile-log-gfx900-{name}.txt"
            stats = run_tool("pm4-dump", "--stats", "--json", path).json()
            counts = stats["opcodes"]["SET_UCONFIG_REG"], stats["opcodes"]["INDIRECT_BUFFER"]
            self.assertEqual((stats["dwords"], stats["packets"], *counts), expected)
            self.assertEqual(stats["chip"], "gfx900")

    def test_umr_test_logs_contain_the_ring_and_its_ibs(self) -> None:
        for chip, (rptr, count, ibs) in RECORDINGS.items():
            with self.subTest(chip):
                path = PUBLIC / f"umr-harness-{chip}-ring.txt"
                ring = next(UMR.glob(f"*-{chip}.ring")).read_bytes()[12:]
                expected = ring + b"".join((UMR / f"{ib}.bin").read_bytes() for ib in ibs)
                self.assertEqual(run_tool("pm4-dump", "--raw", path).data, expected)
                pending = [item for item in dump_packets(path) if item.get("pending")]
                self.assertEqual((pending[0]["offset"], len(pending)), (rptr, count))

    def test_umrs_output_gives_the_writes_of_the_raw_ibs(self) -> None:
        for chip, (_, _, ibs) in RECORDINGS.items():
            decoded = dump_packets(next(PUBLIC.glob(f"umr-decode-{chip}-ring.*")))
            for number, ib in enumerate(ibs, 1):
                with self.subTest(ib):
                    raw_packets = dump_packets("--chip", chip, UMR / f"{ib}.bin")
                    self.assertEqual(get_writes(decoded, number), get_writes(raw_packets, 0))

    def test_old_and_new_umr_agree_with_their_input(self) -> None:
        expected = run_tool("pm4-dump", "--raw", UMR / "gfx9-atc-start.hex").data
        for name in ("umr2019", "umr2019-bits"):
            path = UMR / f"gfx9-atc-start.{name}.txt"
            self.assertEqual(run_tool("pm4-dump", "--raw", path).data, expected)
        dropped = run_tool("pm4-dump", UMR / "gfx9-dropped-draws.umr2025.txt")
        self.assertIn("omitted 12 of the dwords", dropped.err)

    def test_memory_supplies_a_rings_ibs_and_their_chains(self) -> None:
        records = dump_packets(
            f"--memory=0x800000096000={UMR}/gfx10-navi10-ib0.bin",
            f"--memory=0x8000000a0000={UMR}/gfx10-navi10-ib0-chained.bin",
            UMR / "gfx10-navi10.ring",
        )
        self.assertEqual(sum(item["op"].startswith("DRAW") for item in records), 353 + 514)

    def test_the_devcoredumps_ring(self) -> None:
        records = dump_packets(PUBLIC / "devcoredump-navi32-excerpt.txt", code=1)
        ops = [item["op"] for item in records if item["buffer"] == 0]
        self.assertEqual(
            (len(ops), ops.count("INDIRECT_BUFFER"), ops.count("RELEASE_MEM")), (104, 12, 20)
        )


def rotate_ring(text: str, rotation: int) -> str:
    start = text.index("0x0 \t", text.index("ring name: gfx_0.0.0"))
    end = text.index("ring name: mes")
    words = [line.split()[1] for line in text[start:end].splitlines()]
    ring = "".join(f"{4 * index:#x} \t {words[index - rotation]}\n" for index in range(2048))
    head = re.sub(
        r"(CP_RB0?_RPTR\s+)0x00000327",
        lambda m: f"{m[1]}0x{(0x327 + rotation) % 2048:08x}",
        text[:start],
    )
    head = head.replace("Rptr: 0x200", f"Rptr: {(0x200 + rotation) % 2048:#x}")
    return head.replace("0x517f6500", hex(0x517F6500 + rotation)) + ring + text[end:]


@needs_third_party
class Hangs(Case):
    DUMP = PUBLIC / "devcoredump-navi32-excerpt.txt"

    def test_the_register_counts_and_the_ib_is_not_credible(self) -> None:
        text = run_tool("pm4-hang", self.DUMP).out
        for expected_text in (
            "INDIRECT_BUFFER at dword 807 (0x327)",
            "not credible",
            "3200 dwords",
            "0x5e2d3b",
        ):
            self.assertIn(expected_text, text)
        self.assertLessEqual(len(text.splitlines()), 24)

    def test_any_rotation(self) -> None:
        text = self.DUMP.read_text()
        rotations = [*range(0, 2048, 67), *range(2048 - 0x32B, 2048 - 0x325), 2048 - 0x500, 2047]
        stdin = "".join(rotate_ring(text, rotation) for rotation in rotations).encode()
        reports = run_tool("pm4-hang", "--json", "-", stdin=stdin).records()
        self.assertEqual(
            [(item["packet"]["op"], item["packet"]["offset"]) for item in reports],
            [("INDIRECT_BUFFER", (0x327 + rotation) % 2048) for rotation in rotations],
        )
        for item in reports:
            self.assertEqual(
                (item["ib"]["address"], item["ib"]["dwords"]), ("0xffff800105501000", 31120)
            )
            self.assertEqual(
                (item["ib"]["credible"], item["missing_fence"]["value"]), (False, 0x5E2D3B)
            )
            self.assertEqual((item["ring"], item["fault_address"]), ("gfx_0.0.0", "0x800135a000"))

    def test_the_trace_log(self) -> None:
        report = run_tool(
            "pm4-hang", "--json", PUBLIC / "radv-hang-trace-navi32-excerpt.log"
        ).json()
        self.assertEqual((report["last_trace_point"], report["next_trace_point"]), (103, 104))
        self.assertEqual((report["packet"]["op"], report["work_count"]), ("DRAW_INDEX_AUTO", 1))

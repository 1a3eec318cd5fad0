"""pm4-dump --state on driver output, and its text format. See also state_cases/."""

from pathlib import Path
from typing import Any

from support import MESA, Case, run_tool, read_tsv

DRAW = "DRAW_INDEX_AUTO INDEX_COUNT=3 "


def get_state(draw_index: int, *arguments: object) -> Any:
    return run_tool("pm4-dump", "--state", draw_index, "--json", *arguments).json()


class State(Case):
    def assemble_file(self, chip: str, source: str) -> Path:
        data = run_tool("pm4-asm", "--chip", chip, "-", stdin=source.encode()).data
        return self.write_file("stream.bin", data)

    def test_values_match_mesa_parser(self) -> None:
        rows = [row for row in read_tsv(MESA / "MANIFEST.tsv") if "radv-draws.bin" in row["file"]]
        self.assertGreater(len(rows), 8)
        for row in rows:
            with self.subTest(row["file"]):
                path = MESA / row["file"]
                last = int(row["draws"]) + int(row["dispatches"]) - 1
                state = get_state(last, "--chip", row["chip"], path)
                packets = run_tool("pm4-dump", "--json", "--chip", row["chip"], path).records(
                    "packet"
                )
                writes = [
                    (packet["offset"], write["address"])
                    for packet in packets
                    for write in packet["writes"]
                    if packet["op"].startswith("SET_")
                ]
                expected = {
                    address: (int(line["value"], 16), offset)
                    for (offset, address), line in zip(
                        writes, read_tsv(path.with_suffix(".regs.tsv")), strict=True
                    )
                    if offset < state["offset"]
                }
                # Mesa's parser does not model the registers that indirect draws overwrite.
                for entry in state["registers"].values():
                    if "INDIRECT" in entry["op"]:
                        expected.pop(entry["address"], None)
                self.assertEqual(
                    {
                        entry["address"]: (entry["value"], entry["offset"])
                        for entry in state["registers"].values()
                        if entry["op"].startswith("SET_")
                    },
                    expected,
                )

    def test_state_includes_preamble_and_called_ib(self) -> None:
        preamble, called, main = (
            MESA / f"gfx11-navi31-radv-{name}.bin" for name in ("preamble", "init-state", "draws")
        )
        state = get_state(
            0, "--sequence", "--memory", f"0xffff800100015000={called}", preamble, main
        )
        self.assertEqual({entry["buffer"] for entry in state["registers"].values()}, {0, 1, 2})
        self.assertIsNone(state["unseen"])
        text_without_memory = run_tool("pm4-dump", "--state", 0, "--sequence", preamble, main).out
        self.assertIn("may have changed in uncaptured packets", text_without_memory)

    def test_values_are_tracked_per_unit(self) -> None:
        source = """SET_UCONFIG_REG TA_PERFCOUNTER0_SELECT=1
            SET_UCONFIG_REG GRBM_GFX_INDEX=0xa0000003
            SET_UCONFIG_REG TA_PERFCOUNTER0_SELECT=15
            SET_UCONFIG_REG GRBM_GFX_INDEX=0xe0000000
            PRED_EXEC DEVICE_SELECT=6 EXEC_COUNT=3
            SET_UCONFIG_REG TA_PERFCOUNTER0_SELECT=7
            DISPATCH_DIRECT DIM_X=1 DIM_Y=1 DIM_Z=1"""
        path = self.assemble_file("gfx942", source)
        select = get_state(0, "--chip", "gfx942", path)["registers"]["TA_PERFCOUNTER0_SELECT"]
        self.assertEqual(
            [(unit["instance"], unit["xcc_mask"], unit["value"]) for unit in select["units"]],
            [(None, None, 1), (3, None, 15), (None, 6, 7)],
        )
        text = run_tool("pm4-dump", "--state", 0, "--chip", "gfx942", path).out
        self.assertRegex(text, r"0x0000000f .*\[instance 3\]\n.*0x00000007 .*\[XCC 1\+2\]")

    def test_text_reports_clear_state_and_unknown_values(self) -> None:
        load = "LOAD_CONTEXT_REG_INDEX MEM_ADDR=0x1000 REG=PA_SC_WINDOW_SCISSOR_TL NUM_DWORDS=1 "
        path = self.assemble_file("navi21", DRAW + "CLEAR_STATE " + load + DRAW)
        self.assertRegex(
            run_tool("pm4-dump", "--state", 1, "--chip", "navi21", path).out,
            r"SCISSOR_TL +unknown(.|\n)*defaults of the CLEAR_STATE at dword 3",
        )

    def test_state_includes_mux_ram(self) -> None:
        setup = (MESA / "gfx10-navi10-radv-spm-setup.bin").read_bytes()
        path = self.write_file("setup.bin", setup + self.assemble_file("navi10", DRAW).read_bytes())
        ram = get_state(0, path)["mux_ram"]
        self.assertEqual(len(ram), 8 * (3 + 5 + 5))
        self.assertEqual((ram[2]["ram"], ram[2]["mux"][1]["block"]), ("global", "GL2C"))
        self.assertRegex(
            run_tool("pm4-dump", "--state", 0, path).out,
            r"SE mux RAM, dword 0 +0x09c001c0  TCP\[0\] SA 0 slot 0, .*\[SE 1\]",
        )

    def test_draw_index_out_of_range_is_rejected(self) -> None:
        result = run_tool("pm4-dump", "--state", 2, self.assemble_file("navi21", DRAW * 2), code=2)
        self.assertIn("numbered 0 to 1", result.err)

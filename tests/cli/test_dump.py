"""pm4-dump: output formats, filters, inputs and IB calls."""

import re
import subprocess

from support import BUILD, MESA, Case, pack_dwords, run_tool, unpack_dwords

DRAWS = MESA / "gfx11-navi31-radv-draws.bin"
CHIP = ("--chip", "navi31", "--engine", "gfx")
NOP = 0xFFFF1000
DRAW = [0xC0012D00, 3, 2]


def build_call(address: int, dword_count: int, chain: bool = False) -> list[int]:
    return [0xC0023F00, address & 0xFFFFFFFF, address >> 32, dword_count | chain << 20]


def build_depth_control(value: int) -> list[int]:
    return [0xC0016900, 0x200, value]


class Text(Case):
    def dump_text(self, words: list[int], *options: str) -> str:
        return re.sub(
            " +", " ", run_tool("pm4-dump", *CHIP, *options, "-", stdin=pack_dwords(words)).out
        )

    def test_fields_enums_and_zeros(self) -> None:
        self.assertIn(
            "DB_DEPTH_CONTROL 0x00000016 Z_ENABLE=1 Z_WRITE_ENABLE=1 ZFUNC=FRAG_LESS\n",
            self.dump_text(build_depth_control(0x16)),
        )
        self.assertIn("STENCIL_ENABLE=0", self.dump_text(build_depth_control(0x16), "--all-fields"))

    def test_rare_fields_follow_pal_and_the_kernel(self) -> None:
        unmap = [0xC004A300, 0x30000003, 0x22C, 0x300, 0, 0]
        for chip, words, text in [
            ("fiji", [0xC0033700, 0x01000500, 0x1000, 0, 0], "ATC"),
            ("hawaii", [0xC0044000, 0x8501, 0x1000, 0, 0x2000, 0], "SRC_VOLATILE"),
            ("tahiti", [0xC0044700, 0x100514, 0x1000, 0, 0, 0], "INV_L2"),
            ("tahiti", [0xC0013900, 0x1000, 0xE0001001], "WAIT_ON_SIGNAL"),
            ("vega10", unmap, "RB_WPTR"),
            ("gfx942", unmap, "FENCE_ADDR"),
            ("navi10", unmap, "FENCE_ADDR"),
            ("navi10", [0xC0074500, 0x100113, 0x1000, 0, 0, 0, 0x2000, 0, 0], "WR_CONFIRM"),
            ("navi10", [0xC0044000, 0x70C, 4, 0, 8, 0], "EXEC_IND_ARG_BUF"),
            ("navi10", [0xC0044000, 0x70C, 4, 0, 8, 0], "EXEC_IND_SPILL_TABLE"),
            ("navi21", [0xC0064900, 0x528, 7 << 29, 0x1000, 0, 1, 0, 0], "ATOMIC_ADD_32BIT"),
            ("navi31", [0xC0064900, 0x528, 6 << 29, 0x1000, 0, 0, 0, 0], "EMULATED_SCLK"),
        ]:
            self.assertIn(
                text, run_tool("pm4-dump", "--chip", chip, "-", stdin=pack_dwords(words)).out
            )

    def test_floats(self) -> None:
        for bits, text in [
            (0x43800000, "256.0"),
            (0xBF000000, "-0.5"),
            (0x3DCCCCCD, "0.1"),
            (0x7F800000, "inf"),
            (0x3F800001, "1.0000001"),
        ]:
            self.assertIn(
                f"XSCALE 0x{bits:08x} {text}\n", self.dump_text([0xC0016900, 0x10F, bits])
            )

    def test_addresses_are_joined(self) -> None:
        self.assertIn(
            "address 0x801234567800", self.dump_text([0xC0027600, 0x20C, 0x12345678, 0x80])
        )
        self.assertIn(
            "0xffff800100080006", self.dump_text([0xC0042700, 8, 0x80006, 0xFFFF8001, 6, 0])
        )

    def test_draws_and_dispatches_share_one_numbering(self) -> None:
        text = self.dump_text(DRAW + [0xC0031502, 1, 1, 1, 1] + DRAW)
        self.assertEqual(
            re.findall(r"(?:draw|dispatch) \d", text), ["draw 0", "dispatch 1", "draw 2"]
        )

    def test_writes_show_their_target(self) -> None:
        select = [0xC0017900, 0x19C0, 4]
        text = self.dump_text(
            [0xC0017900, 0x200, 0x20020003, *select, 0xC0017900, 0x200, 0xE0000000, *select]
        )
        self.assertEqual(text.count("[SE 2, instance 3]"), 1)

    def test_pred_exec_masks_only_its_dword_range(self) -> None:
        words = [0xC0002300, 0x04000003, *[0xC0017900, 0x1808, 0] * 2]
        packets = run_tool(
            "pm4-dump", "--json", "--chip", "mi300x", "-", stdin=pack_dwords(words)
        ).records("packet")
        self.assertEqual([packet.get("xcc_mask") for packet in packets], [None, 4, None])

    def test_padding_of_any_length_is_folded(self) -> None:
        text = self.dump_text(DRAW + [NOP] * 50000 + [0xC0011000, 0, 0] + DRAW)
        self.assertIn("3 padding 50003 dwords in 50001 NOPs\n", text)
        self.assertEqual(self.dump_text(DRAW + [NOP] * 5, "--brief").count("\n"), 6)

    def test_unknown_opcodes_and_registers_are_printed_by_number(self) -> None:
        text = self.dump_text(DRAW + [0xC001EE00, 7, 8, 0xC0017900, 0x3ABC, 1] + DRAW)
        self.assertIn("unknown opcode 0xee c001ee00 00000007 00000008", text)
        self.assertIn(" 0xfabc 0x00000001", text)

    def test_color_adds_only_escape_sequences(self) -> None:
        colored = run_tool("pm4-dump", "--color", "always", "--all-fields", DRAWS).out
        self.assertIn("\x1b[", colored)
        self.assertEqual(
            re.sub(r"\x1b\[[\d;]*m", "", colored), run_tool("pm4-dump", "--all-fields", DRAWS).out
        )

    def test_every_register_write_encoding(self) -> None:
        for words, expected in [
            ([0xC0033700, 0, 0xC200, 0, 5], [(0xC200, 5)]),
            ([0xC0043700, 0x10000, 0xDC89, 0, 5, 6], [(0xDC89, 5), (0xDC89, 6)]),
            ([0xC0033700, 0x500, 0xC200, 0, 5], []),
            ([0xC0044000, 0x405, 9, 0, 0xD9C0, 0], [(0xD9C0, 9)]),
            ([0xC0044000, 0x001, 0x1000, 0, 0xC242, 0], [(0xC242, None)]),
            ([0xC003B800, 1, 7, 0x200, 8], [(0xA001, 7), (0xA200, 8)]),
            ([0xC003B900, 2, 0x02000001, 7, 8], [(0xA001, 7), (0xA200, 8)]),
            ([0xC0025100, 0x200, 0xF, 6], [(0xA200, 6)]),
            ([0x0001A200, 1, 2], [(0xA200, 1), (0xA201, 2)]),
        ]:
            with self.subTest(hex(words[0])):
                result = run_tool("pm4-dump", "--json", *CHIP, "-", stdin=pack_dwords(words + DRAW))
                writes = result.records("packet")[0]["writes"]
                self.assertEqual([(write["address"], write["value"]) for write in writes], expected)

    def test_loads(self) -> None:
        words = [0xC0036100, 0x1000, 0, 0x200, 3]
        self.assertIn("(3 registers): loaded from 0x1800", self.dump_text(words))
        packet = run_tool("pm4-dump", "--json", *CHIP, "-", stdin=pack_dwords(words)).records(
            "packet"
        )[0]
        self.assertEqual(
            packet["loads"],
            [{"register": "DB_DEPTH_CONTROL", "address": 0xA200, "count": 3, "memory": "0x1800"}],
        )


class Filters(Case):
    def dump_packets(self, *options: str) -> list[dict[str, object]]:
        return run_tool("pm4-dump", "--json", *CHIP, *options, DRAWS).records("packet")

    def test_by_opcode_register_and_range(self) -> None:
        all_packets = self.dump_packets()
        self.assertEqual(
            self.dump_packets("--op", "draw_index_auto,NOP"),
            [packet for packet in all_packets if packet["op"] in ("DRAW_INDEX_AUTO", "NOP")],
        )
        self.assertEqual(
            [packet["offset"] for packet in self.dump_packets("--range", "7:0xc")], [6, 9]
        )
        names = [
            write["register"]
            for packet in self.dump_packets("--register", "sx_blend_opt_*")
            for write in packet["writes"]
        ]  # type: ignore[attr-defined]
        self.assertEqual(names, ["SX_BLEND_OPT_EPSILON", "SX_BLEND_OPT_CONTROL"])

    def test_invalid_options_are_reported(self) -> None:
        for options, message in [
            (["--op", "SET_SH_RG"], "did you mean SET_SH_REG?"),
            (["--register", "DB_DEPHT_CONTROL"], "DB_DEPTH_CONTROL?"),
            (["--range", "9"], "--range expects"),
            (["--buffer", "1"], "no buffer 1"),
            (["--chip", "navy31"], "did you mean navi31?"),
            (["--engine", "dma"], "gfx|compute"),
            (["--breif"], "--brief?"),
            (["--skip", "1x"], "a size"),
            (["--stats", "--raw"], "one of them"),
            (["--memory", "ib.bin"], "ADDRESS=FILE"),
        ]:
            self.assertIn(message, run_tool("pm4-dump", *options, DRAWS, code=2).err)


class Inputs(Case):
    def test_pipes_compression_and_threads_give_the_same_output(self) -> None:
        data = b"".join(path.read_bytes() for path in sorted(MESA.glob("gfx11-*draws*.bin"))) * 125
        self.assertGreater(len(data), 4 << 20)
        data = data[:4300003] + b"\xde\xad" * 9 + data[4300003:]
        compressed = subprocess.run(
            ["zstd", "-c"], input=data, capture_output=True, check=True
        ).stdout
        expected = run_tool(
            "pm4-dump", "--brief", "--threads", "1", self.write_file("a", data), code=1
        ).data
        self.assertEqual(
            run_tool("pm4-dump", "--brief", "--threads", "4", "-", stdin=compressed, code=1).data,
            expected,
        )
        self.assertEqual(run_tool("pm4-dump", "--raw", "-", stdin=data, code=1).data, data)
        truncated = run_tool("pm4-dump", "--raw", "-", stdin=compressed[:-5], code=1)
        self.assertIn("truncated", truncated.err)
        self.assertTrue(data.startswith(truncated.data) and len(truncated.data) > 4 << 20)

    def test_a_later_contradiction_is_reported(self) -> None:
        start = (MESA / "gfx9-vega10-radv-draws.bin").read_bytes()
        data = (
            start
            + pack_dwords([NOP]) * (1 << 20)
            + (MESA / "gfx12-gfx1201-radv-draws.bin").read_bytes()
        )
        self.assertIn(
            "match gfx12; specify the chip with --chip",
            run_tool("pm4-dump", "--stats", "-", stdin=data, code=1).err,
        )
        data = pack_dwords([NOP]) * (1 << 20) + start
        self.assertIn(
            "need gfx; specify the engine with --engine",
            run_tool("pm4-dump", "--stats", "--chip", "gfx9", "-", stdin=data, code=1).err,
        )

    def test_invalid_inputs_are_rejected(self) -> None:
        for content in (b"", b"This line is text and not a packet.\n" * 9, bytes(4096)):
            self.assertEqual(
                run_tool("pm4-dump", self.write_file("input", content), code=2).data, b""
            )
        self.assertIn("No such file", run_tool("pm4-dump", self.directory / "absent", code=2).err)
        self.assertIn("is a directory", run_tool("pm4-dump", self.directory, code=2).err)

    def test_output_is_atomic_and_never_overwrites_an_input(self) -> None:
        path = self.write_file("ib.bin", DRAWS.read_bytes())
        self.assertIn(
            "both an input and the output", run_tool("pm4-dump", "-o", path, path, code=2).err
        )
        run_tool("pm4-dump", "-o", path, DRAWS, self.directory / "absent", code=2)
        self.assertEqual(path.read_bytes(), DRAWS.read_bytes())
        run_tool("pm4-dump", "-o", path, DRAWS)
        self.assertEqual(path.read_bytes(), run_tool("pm4-dump", DRAWS).data)
        self.assertEqual(list(self.directory.iterdir()), [path])
        self.assertIn("No space", run_tool("pm4-dump", "-o", "/dev/full", DRAWS, code=2).err)

    def test_a_closed_pipe_exits_without_a_message(self) -> None:
        path = self.write_file("long", DRAWS.read_bytes() * 500)
        with subprocess.Popen(
            [BUILD / "bins" / "pm4-dump", *CHIP, path],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        ) as child:
            assert child.stdout and child.stderr
            child.stdout.close()
            self.assertEqual((child.stderr.read(), child.wait()), (b"", 2))


class Calls(Case):
    def walk_calls(
        self, root_words: list[int], memory: dict[int, list[int]], code: int = 0
    ) -> list[tuple[int, str]]:
        options = [
            f"--memory={address:#x}={self.write_file(f'{address:x}', pack_dwords(words))}"
            for address, words in memory.items()
        ]
        result = run_tool(
            "pm4-dump", "--json", *CHIP, *options, "-", stdin=pack_dwords(root_words), code=code
        )
        return [
            (packet["buffer"], packet.get("call", packet["op"]))
            for packet in result.records("packet")
        ]

    def test_calls_return_and_chains_do_not(self) -> None:
        memory = {0x800000001000: build_call(0x2008, 3, chain=True), 0x2000: [0, 0, *DRAW, 0]}
        self.assertEqual(
            self.walk_calls(
                build_call(0xFFFF800000001000, 4) + [NOP] + build_call(0x9000, 8), memory
            ),
            [(0, "followed"), (1, "followed"), (2, "DRAW_INDEX_AUTO"), (0, "NOP"), (0, "missing")],
        )

    def test_a_buffer_is_printed_once(self) -> None:
        self.assertEqual(
            self.walk_calls(build_call(0x1000, 3) * 2, {0x1000: DRAW}),
            [(0, "followed"), (1, "DRAW_INDEX_AUTO"), (0, "seen")],
        )

    def test_loops_and_deep_nesting_are_decode_errors(self) -> None:
        loop = {
            0x1000: build_call(0x2000, 4, chain=True),
            0x2000: build_call(0x1000, 4, chain=True),
        }
        self.assertEqual(self.walk_calls(build_call(0x1000, 4), loop, code=1)[-1], (2, "loop"))
        nested = {
            0x1000: [word for level in range(1, 12) for word in build_call(0x1000 + 16 * level, 4)]
        }
        self.assertEqual(
            [
                call_status
                for _, call_status in self.walk_calls(build_call(0x1000, 4), nested, code=1)
            ],
            ["followed"] * 8 + ["too deep"],
        )

    def test_a_ring_reads_the_same_at_any_rotation(self) -> None:
        stream = unpack_dwords(DRAWS.read_bytes())
        stream += [NOP] * (512 - len(stream))
        expected = [
            packet["op"]
            for packet in run_tool("pm4-dump", "--json", "-", stdin=pack_dwords(stream)).records(
                "packet"
            )
        ]
        for rotation in (0, 1, 200, 509):
            rptr = (rotation + 355) % 512
            ring = pack_dwords(
                [rptr, rotation, rotation] + stream[512 - rotation :] + stream[: 512 - rotation]
            )
            packets = run_tool("pm4-dump", "--json", "-", stdin=ring).records("packet")
            self.assertEqual([packet["op"] for packet in packets], expected)
            first = next(packet for packet in packets if packet.get("pending"))
            self.assertEqual((first["op"], first["offset"]), ("DRAW_INDEX_AUTO", rptr))

"""The hex dump reader: the output of xxd, hexdump and od, custom formats, and limits."""

import base64
import itertools
import random
import resource
import shutil
import subprocess

from capture_formats import (
    NOP,
    format_c_array,
    format_gdb,
    format_hex_lines,
    split_packets,
    split_rows,
    format_spaced,
)
from support import (
    is_instrumented,
    needs_dependency,
    BUILD,
    MESA,
    Case,
    pack_dwords,
    run_tool,
    unpack_dwords,
)

DRAWS = (MESA / "gfx11-navi31-radv-draws.bin").read_bytes()
# Repeated lines and zeros become `*` lines, in the middle and at the end.
PADDED = (MESA / "gfx8-polaris10-radeonsi-draws.bin").read_bytes() + pack_dwords(
    [0xC03F1000] + [0] * 64 + [NOP] * 70
)
WORDS = unpack_dwords(DRAWS)
SHORT = [0xC0017900, 0x200, 0xE0000000]

MODES = """
xxd
xxd -e
xxd -g1
xxd -g4
xxd -u
xxd -a
xxd -p
xxd -p -c4
xxd -i
xxd -b
xxd -e -c32
xxd -e -g8
xxd -c8 -o 4096
xxd -d
hexdump
hexdump -C
hexdump -v -C
hexdump -x
hexdump -d
hexdump -o
hexdump -b
hexdump -v -e '1/4 "%08x" "\\n"'
od
od -x
od -tx1
od -tx4
od -tx8
od -Ax -tx4
od -Ax -tx1z
od -Ax -tx4z -w32
od -Ad -tx4
od -An -v -tx4
od -An -v -tx4 -w4
od -tu4
od -td4
od -to4
od -b
od -tu8
od -td8
od -to8
""".strip().splitlines()


def dump_raw(text: str | bytes, *options: str, code: int = 0) -> bytes:
    data = text.encode() if isinstance(text, str) else text
    return run_tool("pm4-dump", "--raw", *options, "-", stdin=data, code=code).data


def run_hexdump_tool(mode: str, data: bytes) -> bytes:
    return subprocess.run(mode, shell=True, input=data, capture_output=True, check=True).stdout


@needs_dependency("xxd, hexdump or od", all(map(shutil.which, ("xxd", "hexdump", "od"))))
class HexdumpTools(Case):
    def test_each_mode_gives_the_dwords_back(self) -> None:
        for mode in MODES:
            for data in (DRAWS, PADDED, pack_dwords(SHORT * 2)):
                with self.subTest(mode, size=len(data)):
                    self.assertEqual(dump_raw(run_hexdump_tool(mode, data)), data)

    def test_truncated_ring_hexdump_is_detected_as_a_ring(self) -> None:
        ring = pack_dwords([16, 512, 512] + WORDS + [NOP] * (1024 - len(WORDS)))
        for mode in ("xxd", "od -Ax -tx4", "hexdump -C", "xxd -e | head -40", "od | head -40"):
            with self.subTest(mode):
                text = run_tool("pm4-dump", "-", stdin=run_hexdump_tool(mode, ring)).out
                order = "partial" if "head" in mode else "oldest first"
                self.assertIn(f"ring, {order}: rptr 16 (0x10), wptr 512 (0x200)", text)

    def test_skipped_offsets_are_missing_data(self) -> None:
        format_lines = run_hexdump_tool("xxd -e", DRAWS).splitlines(keepends=True)
        result = run_tool(
            "pm4-dump", "--json", "-", stdin=b"".join(format_lines[:20] + format_lines[22:]), code=1
        )
        self.assertIn("line 21: the offsets are not contiguous: 32 bytes are missing", result.err)
        self.assertEqual(result.records("buffer")[0]["dwords"], len(WORDS))
        complete = run_tool("pm4-dump", "--json", "-", stdin=DRAWS).records("packet")
        self.assertEqual(result.records("packet")[-20:], complete[-20:])

    def test_a_star_needs_offsets(self) -> None:
        result = run_tool("pm4-dump", "-", stdin=run_hexdump_tool("od -An -tx4", PADDED), code=1)
        self.assertIn("repeat the dump with -v", result.err)


class CustomFormats(Case):
    def test_windbg_backtick_separator(self) -> None:
        for base in (0x1D2C0011000, 0x1FFFFFFF0):
            for row_format in ("{:08x} {:08x} {:08x} {:08x}", "{1:08x}`{0:08x} {3:08x}`{2:08x}"):
                text = "0:000> d rax\n" + "".join(
                    "{:08x}`{:08x}  ".format(*divmod(base + 4 * at, 1 << 32))
                    + row_format.format(*row)
                    + "\r\n"
                    for at, row in split_rows(WORDS, 4)
                )
                self.assertEqual(dump_raw(text), DRAWS)

    def test_json_literal_among_dwords_keeps_later_offsets(self) -> None:
        for word in ("null", "true", "false"):
            text = f'{{"ib": [{SHORT[0]}, 512, {word}, {SHORT[0]}, 512, 0]}}'
            result = run_tool("pm4-dump", "--json", "-", stdin=text.encode(), code=1)
            self.assertIn(f"'{word}', is not a dword", result.err)
            self.assertEqual([item["offset"] for item in result.records("packet")], [0, 3])

    def test_separators_prefixes_and_notes(self) -> None:
        def format_lines(pattern: str, width: int = 4, item: str = "{:08x}", gap: str = " ") -> str:
            return "".join(
                pattern.format(gap.join(map(item.format, row)), at=at, byte=4 * at) + "\n"
                for at, row in split_rows(WORDS, width)
            )

        texts = {
            "one line": format_spaced(WORDS),
            "commas": format_lines("{},", 8, "0x{:08X}", ", "),
            "semicolons": format_lines("{}", 5, gap=";"),
            "tabs": format_lines("{}", 3, gap="\t"),
            "bars": format_lines("| {} |", gap=" | "),
            "no zeros": format_lines("{}", 1, "{:x}"),
            "no zeros, 0x": format_lines("{}", 7, "{:#x}"),
            "decimal": format_lines("{}", 1, "{}"),
            "suffix": "uint32_t ib[] = {\n" + format_lines("{},", 4, "0x{:08x}u", ", ") + "};",
            "index": format_lines("[{at}] = {}", 1, "0x{:08x}"),
            "index, colon": format_lines("{at:4}: {}", 1),
            "csv": "offset,value\n" + format_lines("{at},{}", 1, "0x{:08x}"),
            "byte offsets": format_lines("+0x{byte:04x}  {}"),
            "log": format_lines("Jan  4 12:00:01 box app[71]: ib: {}", 8),
            "mail": "> the IB:\n" + format_lines("> {}"),
            "comments": format_lines("{} # dword {at}", 1),
            "c comments": format_lines("/* {at:4} */ {}, // note", 1, "0x{:08x}"),
            "names": format_lines("{}  PKT3 word {at}", 1),
            "markdown": "Dump of face 2:\n\n```\n" + format_lines("{}") + "```\nThanks\n",
            "python": str(WORDS),
            "rust": "let ib = [\n" + format_lines("{},", 4, "0x{:09_x}", ", ") + "];",
            "braces in a log": "ib = {" + format_spaced(WORDS) + "}",
            "dated title": "20240105 dump\n" + format_lines("{}"),
            "announced": "".join(
                f"packet {packet[0]:08x} follows\n" + format_hex_lines(packet)
                for _, packet in split_packets(WORDS)
            ),
            "labels": "".join(
                f"{('value', 'next word', 'more')[at % 3]}: {word:08x}\n"
                for at, word in enumerate(WORDS)
            ),
            "gdb print": "$1 = {" + ", ".join(map(hex, WORDS)) + "}\n",
            "gdb print, decimal": "$1 = {" + ", ".join(map(str, WORDS)) + "}\n",
            "gdb indices": "$2 = {"
            + format_lines("[{at}] = {}, ", 1, "{:#x}").replace("\n", "")
            + "}",
            "escapes": "".join(f"\\x{byte:02x}" for byte in DRAWS),
        }
        for name, text in texts.items():
            with self.subTest(name):
                self.assertEqual(dump_raw(text), DRAWS)

    def test_skipped_lines_are_counted(self) -> None:
        result = run_tool(
            "pm4-dump", "-", stdin=f"my IB\n\n{format_hex_lines(WORDS)}the end\n".encode()
        )
        self.assertIn("skipped 2 lines without data (the first is line 1)", result.err)

    def test_gdb_repeats_and_truncation(self) -> None:
        text = "$1 = {0xc0017900, 0x200, 0x0, 0xffff1000 <repeats 13 times>"
        expected = pack_dwords([0xC0017900, 0x200, 0] + [NOP] * 13)
        self.assertEqual(dump_raw(text + "}"), expected)
        result = run_tool("pm4-dump", "--raw", "-", stdin=f"{text}...}}".encode(), code=1)
        self.assertEqual(result.data, expected)
        self.assertIn("set print elements", result.err)

    def test_a_mistyped_dword_is_unknown_and_shifts_nothing(self) -> None:
        format_lines = format_hex_lines(SHORT * 20).splitlines()
        for typo in ("e000000", "e00000000", "e0000o00"):
            with self.subTest(typo):
                text = "\n".join([*format_lines[:5], typo, *format_lines[6:]])
                result = run_tool("pm4-dump", "--json", "-", stdin=text.encode(), code=None)
                offsets = [item["offset"] for item in result.records("packet")]
                self.assertEqual(offsets, list(range(0, 60, 3)))
                if len(typo) != 7:
                    self.assertIn(f"line 6: '{typo}' is not a valid number", result.err)

    def test_a_name_among_numbers_is_an_unknown_dword(self) -> None:
        text = format_c_array(SHORT * 4).replace("0xe0000000", "ALL_UNITS", 1).partition("{")[2]
        result = run_tool("pm4-dump", "--stats", "--json", "-", stdin=text.encode(), code=1)
        self.assertIn("'ALL_UNITS' is not a valid number", result.err)
        self.assertEqual((result.json()["dwords"], result.json()["packets"]), (12, 4))

    def test_prose_and_tables_are_refused(self) -> None:
        numbers = random.Random(5)
        table = "".join(f"{i},{numbers.getrandbits(32)}\n" for i in range(5000))
        noise = format_hex_lines([numbers.getrandbits(32) for _ in range(5000)])
        for text in ("A bad face.\n", "see c0017900\nor\nnot\n", table, noise, "\n\n"):
            with self.subTest(text[:20]):
                self.assertIn("not PM4", run_tool("pm4-dump", "-", stdin=text.encode(), code=2).err)
        self.assertEqual(
            dump_raw("00000001 00000002", "--input-format", "hex", code=1), pack_dwords([1, 2])
        )


def format_rows(words: list[int], pattern: str, width: int, first: int = 0) -> str:
    return "".join(
        pattern.format(format_spaced(row), index=first + index) + "\n"
        for index, row in split_rows(words, width)
    )


def get_buffer_sizes(text: str, code: int = 0) -> list[int]:
    result = run_tool("pm4-dump", "--json", "-", stdin=text.encode(), code=code)
    return [item["dwords"] for item in result.records("buffer")]


class Blocks(Case):
    def test_a_decimal_column_is_not_data(self) -> None:
        # The last value has eight digits in both bases.
        words = [0xC0017900, 0x24B, 4, 0xC0016900, 0x202, 0xCC0010] * 6
        patterns = (
            "[{index}] 0x{0:08x} ({0})",
            "{0:08x} {0}",
            "{0:x} {0}",
            "{0} {0:08x}",
            "{0:#x},{0}",
            "{index} {0:#010x} {0:08}",
            "{0:08x}\t{other}",
            "{other} {0:#x}",
            "{0:#010x},{other}",
            "200000{other} {0:08x}",
            "200000{other},{0:#010x}",
        )
        for pattern in patterns:
            with self.subTest(pattern):
                text = "".join(
                    pattern.format(word, index=index, other=index * index % 7 + 10) + "\n"
                    for index, word in enumerate(words)
                )
                self.assertEqual(dump_raw(text), pack_dwords(words))

    def test_each_layout_of_a_log_is_read(self) -> None:
        layouts = (
            format_rows(WORDS, "[{index:03}] {} annotated", 1),
            format_rows(WORDS, "  {}", 8),
            format_rows(WORDS, "dbg: ring vmid=0 [{index:#x}] {}", 8),
            format_rows(WORDS, "{index:04x}: {}", 4),
            format_c_array(WORDS),
        )
        for first, second in itertools.permutations(layouts, 2):
            with self.subTest(first[:30], second=second[:30]):
                self.assertEqual(get_buffer_sizes(first + "again:\n" + second), [len(WORDS)] * 2)

    def test_other_log_lines_are_not_data(self) -> None:
        text = format_rows(WORDS, "ib: {}\nframe {index}7 is at 0x7f000000", 4)
        self.assertEqual(dump_raw(text), DRAWS)
        self.assertEqual(dump_raw(format_rows(WORDS, "{index:04x}: {}", 8) + "$ ls *\n"), DRAWS)
        self.assertIn(
            "base64 -d", run_tool("pm4-dump", "-", stdin=base64.encodebytes(DRAWS), code=2).err
        )

    def test_an_excerpt_keeps_its_offsets(self) -> None:
        # COND_EXEC skips past the end, and the first and last packets are incomplete.
        words = [7, 0xC0032200, 0x1000, 0, 0, 0x50, *SHORT * 4, 0xC0064900, 0x514]
        text = format_rows(words, "dbg: ring [{index:#x}] {}", 8, first=0x7F5)
        result = run_tool("pm4-dump", "--json", "-", stdin=text.encode())
        offsets = [item["offset"] for item in result.records("packet")]
        self.assertEqual(offsets[:5], [0x7F6, 0x7FB, 0x7FE, 0x801, 0x804])
        run_tool("pm4-validate", "--chip", "raphael", "-", stdin=text.encode())

    def test_an_address_is_not_the_offset_of_an_excerpt(self) -> None:
        result = run_tool("pm4-dump", "--json", "-", stdin=format_gdb(SHORT * 4).encode())
        self.assertEqual([item["offset"] for item in result.records("packet")], [0, 3, 6, 9])

    def test_unused_numbers_are_reported(self) -> None:
        listing = format_rows(WORDS, "{index:04x}: {}", 8)
        table = format_rows([0x11110000 + i for i in range(16)], "shader {index:2}: {}", 4)
        result = run_tool("pm4-dump", "--raw", "-", stdin=(table + listing).encode())
        self.assertEqual(result.data, DRAWS)
        self.assertIn("line 1: skipped the numbers from here to line 4", result.err)
        text = listing + "later we saw 00000001 c0017900 there\n"
        result = run_tool("pm4-dump", "--raw", "-", stdin=text.encode(), code=1)
        self.assertIn("skipped a packet that is not part of a listing", result.err)

    def test_random_layouts_give_the_dwords_back(self) -> None:
        generator = random.Random(23)
        for _ in range(40 if is_instrumented() else 150):
            number = generator.choice(("{:08x}", "{:08X}", "0x{:08x}", "{:#x}", "{:x}", "{}"))
            offset = generator.choice(
                ("", "{index}: ", "[{index:4}] ", "{byte:06x} ", "{byte:#x}: ", "{byte:08x}  ")
            )
            label = generator.choice(("", "ib ", "app[7]: cs 2 ", "  "))
            gap = generator.choice((" ", ", ", "\t"))
            text = generator.choice(("", "Run 3 of 20240105\n")) + "".join(
                label
                + offset.format(index=index, byte=4 * index)
                + gap.join(map(number.format, row))
                + "\n"
                for index, row in split_rows(WORDS, generator.choice((1, 2, 4, 8, 16)))
            )
            with self.subTest(text[:80]):
                self.assertEqual(dump_raw(text), DRAWS)


class SourceCode(Case):
    def test_declaration_styles(self) -> None:
        items = ", ".join(f"{word:#x}" for word in SHORT)
        declarations = (
            "constexpr std::array NAME{ITEMS};",
            "auto NAME = std::to_array<u32>({ITEMS});",
            "const uint32_t NAME[]{ITEMS};",
            "let NAME = vec![ITEMS];",
        )
        for declaration in declarations:
            text = "".join(
                declaration.replace("NAME", name).replace("ITEMS", f"\n{items}\n") + "\n"
                for name in ("reset", "draw")
            )
            result = run_tool("pm4-dump", "--json", "-", stdin=text.encode())
            buffers = [(item["name"], item["dwords"]) for item in result.records("buffer")]
            self.assertEqual(buffers, [("reset", 3), ("draw", 3)], declaration)
        self.assertEqual(dump_raw(f"data = {list(DRAWS)}\n"), DRAWS)

    def test_header_macros_and_operators_are_evaluated(self) -> None:
        text = """
            #include "soc15d.h"
            static const u32 ib[] =
            {
                PACKET3(PACKET3_SET_UCONFIG_REG, 1), 0x200, 7u << 29, /* all units, {0x1} */
                PKT3(PKT3_DISPATCH_DIRECT, 3, 1) |
                    PKT3_SHADER_TYPE_S(1),
                10, 010, (2 + 3) * 4 - 1 | 1 << 8, ~0u, // 0xc0001000,
                PACKET3_COMPUTE(0x10, 0), -2,
                PKT3_NOP_PAD, PKT2_NOP_PAD, PACKET3(IT_NOP, 0), (uint32_t)0x1ffffffffULL
            };
            int main(void) { return 0; }
        """
        words = [*SHORT, 0xC0031503, 10, 8, 0x113, 0xFFFFFFFF, 0xC0001002, 0xFFFFFFFE]
        words += [NOP, 0x80000000, 0xC0001000, 0xFFFFFFFF]
        self.assertEqual(dump_raw(text), pack_dwords(words))
        self.assertEqual(dump_raw(text.lower().replace("\n", "\r\n")), pack_dwords(words))
        pasted = "0xc0001000, 0x00000000,\nPACKET3(PACKET3_NOP, 0), 12,\n0xffff1000,\n"
        self.assertEqual(dump_raw(pasted), pack_dwords([0xC0001000, 0, 0xC0001000, 12, NOP]))

    def test_unsupported_expression_is_one_unknown_dword(self) -> None:
        deep = "(" * 100 + "1" + ")" * 100
        for item in ("lower_32_bits(va, 4)", "BASE + 4", "1 << 40", "1.5f", "[9] = 1", deep):
            with self.subTest(item):
                text = format_c_array(SHORT * 4).replace("0xe0000000", item, 1)
                result = run_tool("pm4-dump", "--json", "-", stdin=text.encode(), code=1)
                self.assertIn(f"line 2: '{item[:20]}", result.err)
                values = [item["writes"][0]["value"] for item in result.records("packet")]
                self.assertEqual(values, [None] + [0xE0000000] * 3)

    def test_each_array_with_packets_is_a_buffer(self) -> None:
        text = (
            "static const struct info info = { .size = SIZE, .kind = 2 };\n"
            + format_c_array([0xBF810000, 0xBF9F0000]).replace(" ib", " shader")
            + format_c_array(SHORT).replace(" ib", " start")
            + f"std::vector<uint32_t> more{{{NOP}}}; stop = {[*SHORT, NOP]}\n".replace("; ", ";\n")
        )
        result = run_tool("pm4-dump", "--json", "-", stdin=text.encode())
        buffers = [(item["name"], item["dwords"]) for item in result.records("buffer")]
        self.assertEqual(buffers, [("start", 3), ("more", 1), ("stop", 4)])
        self.assertIn("the array 'shader', which contains no packets", result.err)

    def test_missing_data_between_packets_is_an_error(self) -> None:
        half = format_hex_lines(SHORT * 4)
        cases = {
            half + "[...]\n" + half: "line 13 contains a packet header or an elision marker",
            half + "then ffff1000 came\n" + half: "line 13 contains a packet header",
            half + "emit(cs, PKT3_NOP_PAD);\n" + half: "line 13: PKT3_NOP_PAD is evaluated only",
            format_c_array(SHORT * 4).replace(
                "};", "#if 0\n0xffff1000,\n#endif\n};"
            ): "'#if 0' is not",
            format_c_array(SHORT * 4).replace("};", ""): "ends inside an array, after 12 dwords",
        }
        for text, message in cases.items():
            with self.subTest(message):
                self.assertIn(message, run_tool("pm4-dump", "-", stdin=text.encode(), code=1).err)


class Limits(Case):
    def test_repeat_marker_size_is_limited(self) -> None:
        first, repeated = format_spaced(SHORT + [NOP]), format_spaced([NOP] * 4)
        text = f"000000 {first}\n000010 {repeated}\n*\n40000000000\n"
        result = run_tool("pm4-dump", "-", stdin=text.encode(), code=2)
        self.assertIn(
            "line 4: the data to load into memory exceeds the limit of 4294967296 bytes", result.err
        )

    def test_gdb_repeat_count_is_limited(self) -> None:
        text = "$1 = {0xc0017900, 0x200, 0x0, 0xffff1000 <repeats 999999999999 times>}"
        self.assertIn(
            "exceeds the limit", run_tool("pm4-dump", "-", stdin=text.encode(), code=2).err
        )

    def test_line_length_is_limited(self) -> None:
        command = f"yes '{format_spaced(SHORT)}' | tr '\\n' ' ' | '{BUILD}/bins/pm4-dump' --stats -"
        process = subprocess.run(command, shell=True, capture_output=True, text=True, timeout=100)
        self.assertEqual(process.returncode, 2)
        self.assertIn("line 1 is longer than the limit", process.stderr)

    def test_long_hexdump_is_streamed(self) -> None:
        repeat_count = (5 << 20) // len(DRAWS)
        text = ("title\n" + format_hex_lines(WORDS) * repeat_count + "the end\n").encode()
        result = run_tool("pm4-dump", "--raw", "-", stdin=text)
        self.assertEqual(result.data, DRAWS * repeat_count)
        self.assertIn("skipped 2 lines without data", result.err)
        self.assertEqual(run_tool("pm4-hang", "-", stdin=text).err.count("skipped 2 lines"), 1)
        corrupt = text + b"c0017900\n0000020\n00000000\n" + format_c_array(SHORT).encode()
        result = run_tool("pm4-dump", "--raw", "-", stdin=corrupt, code=1)
        self.assertRegex(result.err, "'0000020' is not a.*reading stopped")
        self.assertEqual(result.data, DRAWS * repeat_count + pack_dwords(SHORT[:1]))

    def test_bytes_that_span_lines_are_streamed_too(self) -> None:
        data = DRAWS * ((5 << 20) // len(DRAWS))
        self.assertEqual(dump_raw(data.hex("\n", -29)), data)

    def test_streaming_uses_bounded_memory(self) -> None:
        def limit_memory() -> None:
            resource.setrlimit(resource.RLIMIT_DATA, (64 << 20, 64 << 20))

        tool = BUILD / "bins" / "pm4-dump"
        if subprocess.run(
            [tool, "--version"], preexec_fn=limit_memory, capture_output=True
        ).returncode:
            self.skipTest("a sanitizer needs more memory")
        command = f"yes ffff1000 | head -n 20000000 | '{tool}' --stats --json --chip gfx11 -"
        process = subprocess.run(command, shell=True, preexec_fn=limit_memory, capture_output=True)
        self.assertIn(b'"packets":20000000,', process.stdout, process.stderr)

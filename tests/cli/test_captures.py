"""The readers of drivers' and tools' dumps, on Mesa's own logs and on synthetic files."""

import json
import quopri
import struct
from typing import Any

import capture_formats as formats
from capture_formats import NOP, TEXT_FORMATS
from support import MESA, Case, Result, pack_dwords, run_tool, read_tsv, unpack_dwords
from synthetic_hang import IB, Hang, call

LOGS = MESA / "text"
WORDS = unpack_dwords((MESA / "gfx11-navi31-radv-draws.bin").read_bytes())
SHORT = [0xC0017900, 0x200, 0xE0000000]
SDMA = [0x00000005, 0x1000, 0, 7]


def run_dump(content: str | bytes, *options: object, code: int | None = 0) -> Result:
    data = content.encode() if isinstance(content, str) else content
    return run_tool("pm4-dump", *options, "-", stdin=data, code=code)


def get_buffers(content: str | bytes, *keys: str, code: int = 0) -> list[tuple[Any, ...]]:
    records = run_dump(content, "--json", code=code).records("buffer")
    return [tuple(record.get(key) for key in keys) for record in records]


def make_text_variants(text: str) -> dict[str, str]:
    return {
        "CRLF and BOM": "\ufeff" + text.replace("\n", "\r\n"),
        "CR": text.replace("\n", "\r"),
        "upper case": text.upper().replace("[0M", "[0m").replace("6M", "6m").replace("3M", "3m"),
        "blank lines": "\n" + text.replace("\n", "  \n\n"),
        "title": "Capture of 4 January, second try\n\n" + text,
        "no-break spaces": text.replace(" ", "\xa0"),
        "indented": "".join("    " + line for line in text.splitlines(keepends=True)),
    }


class EveryFormat(Case):
    def test_text_variants_give_the_same_dwords(self) -> None:
        for format_name, write in TEXT_FORMATS.items():
            text = write(WORDS)
            expected = run_dump(text, "--raw").data
            self.assertTrue(expected.endswith(pack_dwords(WORDS)), format_name)
            for change, changed in make_text_variants(text).items():
                with self.subTest(format_name, change=change):
                    self.assertEqual(run_dump(changed, "--raw").data, expected)

    def test_line_prefixes_are_removed(self) -> None:
        prefixes = (
            "> ",
            ">> > [Mon Jan  4 12:00:01 2027] ",
            "Jan  4 12:00:01 box app[71]: ",
            "<4>[   12.{0:06}][  T{0}] ",
            "2027-01-04T22:10:00.{0:06}Z 01O ",
            "2027-01-04T22:10:00.{0:07}Z ",
            "2027-01-04T22:10:00+0100 box app[71]: ",
            "{0:6}\t",
            "> {0:6}  12:00:01.5 ",
        )
        for format_name, write in TEXT_FORMATS.items():
            text = write(WORDS)
            expected = run_dump(text, "--json").out
            for prefix in prefixes:
                with self.subTest(format_name, prefix=prefix):
                    lines = enumerate(text.splitlines(keepends=True), 1)
                    prefixed = "".join(prefix.format(number) + line for number, line in lines)
                    self.assertEqual(run_dump(prefixed, "--json").out, expected)

    def test_a_label_on_every_line_is_removed(self) -> None:
        for format_name in ("devcoredump", "mesa", "umr", "umr-old", "pal-text", "kfd"):
            lines = TEXT_FORMATS[format_name](WORDS).splitlines(keepends=True)
            with self.subTest(format_name):
                text = "".join("[1.5] test-1  | " + line for line in lines)
                self.assertEqual(run_dump(text, "--raw").data, pack_dwords(WORDS))

    def test_quoted_printable_is_named(self) -> None:
        texts = (
            formats.format_umr_old(WORDS),
            formats.format_spaced(WORDS),
            "ring gfx timeout, signaled seq=41, emitted seq=42\n",
        )
        for text in texts:
            result = run_dump(quopri.encodestring(text.encode()), code=2)
            self.assertIn("quoted-printable", result.err)

    def test_console_names_are_chips(self) -> None:
        text = formats.format_hex_lines(SHORT)
        chips = {"ps4": "gfx7", "liverpool": "gfx7", "PS5": "gfx1013", "oberon": "gfx1013"}
        for name, chip in chips.items():
            self.assertEqual(
                run_dump(text, "--stats", "--json", "--chip", name).json()["chip"], chip
            )

    def test_truncated_file_gives_a_prefix_of_the_dwords(self) -> None:
        for format_name, write in TEXT_FORMATS.items():
            text = write(WORDS)
            for truncated_size in range(len(text) // 2, len(text) // 2 + 12, 3):
                with self.subTest(format_name, truncated_size=truncated_size):
                    result = run_dump(text[:truncated_size], "--raw", code=None)
                    words = unpack_dwords(result.data)[
                        256 if format_name == "umr-recording" else 0 :
                    ]
                    self.assertGreater(len(words), 20)
                    if "written as 0" in result.err:
                        words = list(bytes(pack_dwords(words)).rstrip(b"\0"))
                        self.assertEqual(bytes(words), pack_dwords(WORDS)[: len(words)])
                    else:
                        self.assertEqual(words, WORDS[: len(words)])

    def test_max_size_limits_loaded_data(self) -> None:
        for format_name, write in TEXT_FORMATS.items():
            with self.subTest(format_name):
                self.assertIn("--max-size", run_dump(write(WORDS), "--max-size", 512, code=2).err)

    def test_explicit_format_without_packets_fails(self) -> None:
        result = run_dump(formats.format_hex_lines(WORDS), "--input-format", "umr", code=2)
        self.assertIn("no packets found in format umr", result.err)


class Mesa(Case):
    def test_each_log_gives_the_submitted_dwords(self) -> None:
        for row in read_tsv(LOGS / "TEXT.tsv"):
            expected = []
            for section in row["sections"].split():
                name, span = section.split(":")
                first, count = map(int, span.split("+"))
                expected.append((LOGS / name).read_bytes()[4 * first : 4 * (first + count)])
            with self.subTest(row["file"]):
                log = (LOGS / row["file"]).read_bytes()
                self.assertEqual(run_dump(log, "--raw").data, b"".join(expected))
                self.assertEqual(
                    get_buffers(log, "dwords"), [(len(item) // 4,) for item in expected]
                )

    def test_nested_and_chained_ibs_get_their_addresses(self) -> None:
        text = formats.format_mesa_section(
            formats.format_mesa_packets(call(0x5000, 3, 0))
            + "    ------------------ nested begin ------------------\n"
            + formats.format_mesa_packets(SHORT, "    ")
            + "    ------------------- nested end -------------------\n"
            + formats.format_mesa_packets(call(0x6000, 1 << 20 | 6, 0) + SHORT * 2),
            engine="COMPUTE",
        ) + formats.format_mesa_section(formats.format_hex_lines(SDMA), engine="SDMA")
        self.assertEqual(
            get_buffers(text, "address", "dwords", "engine")[:3],
            [(None, 8, "compute"), ("0x5000", 3, "compute"), ("0x6000", 6, "compute")],
        )
        self.assertIn("SDMA  gfx9 (inferred), sdma engine", run_dump(text).out)

    def test_end_banner_detects_missing_lines(self) -> None:
        lines = (LOGS / "gfx11-navi31-radeonsi-debug-ib.txt").read_bytes().splitlines(True)
        del lines[next(i for i, line in enumerate(lines) if line.startswith(b"c0"))]
        self.assertIn("the end banner gives dword 96", run_dump(b"".join(lines), code=1).err)

    def test_interleaved_ibs_are_reported_and_skipped(self) -> None:
        clean = formats.format_mesa(SHORT)
        first = formats.format_mesa(SHORT * 4)
        for index in (first.index("\n") + 1, first.index("\n", len(first) // 2)):
            text = clean + first[:index] + formats.format_mesa([NOP]) + first[index:] + clean
            result = run_dump(text, "--raw", code=1)
            self.assertEqual(result.data, pack_dwords(SHORT * 2))
            self.assertRegex(result.err, "log is damaged.*several threads")
        truncated = first[: first.index("c0017900", 150)]
        self.assertIn("may be truncated", run_dump(truncated + clean + clean).err)

    def test_an_excerpt_needs_no_banner(self) -> None:
        text = "c0017900 SET_UCONFIG_REG:\n00000200 \ne0000000         GRBM_GFX_INDEX <- 1\n"
        self.assertEqual(run_dump(text, "--raw").data, pack_dwords(SHORT))


class Kernel(Case):
    def test_rings_of_other_engines_are_named_and_not_decoded(self) -> None:
        others = {"vcn_unified_0": "video", "vpe": "vpe"}
        extra_rings = "".join(
            formats.format_devcoredump_ring(name, SHORT + [NOP] * 29, 0, 0) for name in others
        )
        text = run_dump(str(Hang(more=extra_rings))).out
        for name, engine in others.items():
            self.assertIn(f"{name}  not PM4, not decoded: {engine} engine", text)
        path = self.write_file("amdgpu_ring_vcn_dec", pack_dwords([0, 8, 8] + SHORT + [NOP] * 253))
        self.assertEqual(run_tool("pm4-dump", "--json", path).records("packet"), [])

    def test_the_kiq_that_mes_serves_runs_pm4(self) -> None:
        set_resources = [0xC006A000, 0, 0xFF, 0, 0, 0, 0, 0]  # gfx11_kiq_set_resources
        path = self.write_file(
            "amdgpu_ring_mes_kiq_3.1.0", pack_dwords([8, 8, 8] + set_resources + [NOP] * 248)
        )
        self.assertRegex(
            run_tool("pm4-dump", "--chip=navi31", path).out, r"(?s)compute engine.*SET_RESOURCES"
        )

    def test_packets_of_kernel_rings_are_known(self) -> None:
        """gfx_v9_0.c has its own cleaner shader opcode; gfx_v6_0.c switches on compute rings."""
        for chip, words in (("vega10", [0xC000D700, 0]), ("gfx6", [0xC0008B00, 0])):
            options = ("--strict", "--origin=ring", "--engine=compute", "--chip", chip)
            run_tool("pm4-validate", *options, "-", stdin=pack_dwords(words))

    def test_ring_file_name_selects_the_engine(self) -> None:
        path = self.write_file(
            "amdgpu_ring_comp_1.0.1", pack_dwords([0, 8, 8] + SHORT + [NOP] * 253)
        )
        self.assertIn(
            "comp_1.0.1  gfx9, compute engine,", run_tool("pm4-dump", "--chip=gfx9", path).out
        )

    def test_the_ib_is_shown_at_its_call(self) -> None:
        packets = run_dump(str(Hang()) + "\0" * 100000, "--json").records("packet")
        locations = [(item["buffer"], item["offset"]) for item in packets]
        self.assertEqual(locations[locations.index((0, 71)) + 1], (1, 0))
        self.assertEqual(sum(item["dwords"] for item in packets), 256 + len(IB))

    def test_family_and_revision_name_the_chip_without_a_gc_version(self) -> None:
        head = "SOC Family: 130\nSOC External Revision id: 80\n"
        text = formats.format_devcoredump(SHORT).replace("version: 1\n", head)
        self.assertEqual(get_buffers(text, "chip"), [("polaris10",)])

    def test_concatenated_dumps_are_separate_captures(self) -> None:
        text = str(Hang()) + str(Hang(version="10.3.0"))
        chips = [item["chip"] for item in run_dump(text, "--stats", "--json").records()]
        self.assertEqual(chips, ["gfx1100", "gfx1030"])

    def test_a_dump_without_rings_is_for_pm4_hang(self) -> None:
        text = "**** AMDGPU Device Coredump ****\nkernel: 6.1.0\nAMDGPU register dumps:\n"
        self.assertIn("pm4-hang", run_dump(text + "0x00008010: 0xc0017900\n", code=2).err)

    def test_declared_sizes_are_not_allocated(self) -> None:
        text = formats.format_devcoredump(SHORT).replace(" 3 dw", " 999999999999 dw")
        self.assertIn("contains 3 of its 999999999999 dwords", run_dump(text).err)
        text = (
            formats.format_devcoredump_ring("gfx", SHORT + [NOP] * 29, 0, 0) + "0xfffffff0 \t 0x1\n"
        )
        self.assertIn("is not a dword of the ring", run_dump(text, code=1).err)

    def test_queue_descriptors_are_named_and_not_decoded(self) -> None:
        data = f"    00000000: {formats.format_spaced(SHORT)}\n"
        mqds = f"Process 71 PASID 0x8001:\n  Compute queue on device 1576\n{data}"
        hqds = f"Node 1, gpu_id 1576:\n   Inst 0,  CP Pipe 0, Queue 2\n{data}"
        self.assertRegex(run_dump(mqds).out, r"queue descriptor \(MQD\).*not PM4, not decoded")
        self.assertRegex(run_dump(hqds, code=2).err, r"queue registers \(hqds\).*not packets")
        self.assertIn(
            "No active runlist", run_dump("Node 1, gpu_id 1576:\n  No active runlist\n", code=2).err
        )


def make_pal_chunk(words: list[int], engine: int) -> bytes:
    return pack_dwords([12, 4 * len(words), engine] + words)


class Pal(Case):
    MAIN = call(0x300000000, 3, 0) + SHORT
    BINARY = (
        pack_dwords([20, 1, 145, 1, 3, 12, 0, 3])
        + make_pal_chunk(MAIN, 0)
        + make_pal_chunk(SHORT, 3)
        + make_pal_chunk(SDMA, 4)
        + pack_dwords([12, 0, 1, 24, 12, 0, 0])
        + struct.pack("<Q", 0x300000000)
        + pack_dwords(SHORT)
    )

    def test_binary(self) -> None:
        self.assertEqual(
            get_buffers(self.BINARY, "chip", "engine", "dwords", "address")[:3],
            [
                ("gfx1100", "gfx", 7, None),
                ("gfx1100", "gfx", 3, "0x300000000"),
                ("gfx1100", "compute", 3, None),
            ],
        )
        self.assertIn("SDMA  gfx1100, sdma engine, version 6.0", run_dump(self.BINARY).out)

    def test_chunk_size_past_the_end_is_an_error(self) -> None:
        result = run_dump(
            pack_dwords([20, 1, 145, 1, 0, 12, 0, 1, 12, 0xFFFFFFF0, 0] + SHORT), code=1
        )
        self.assertIn("has 12 of its 4294967280 bytes", result.err)
        self.assertIn("GRBM_GFX_INDEX", result.out)
        self.assertIn("is truncated", run_dump(self.BINARY[:-16], code=1).err)

    def test_text(self) -> None:
        text = (
            formats.format_pal_text(self.MAIN)
            + formats.format_pal_text(SHORT, "Universal Queue - ACE")
            + formats.format_pal_text(SDMA, "DMA Queue -")
            + "# IB2 - Command Length: 3 - IB2 GPU VA: 0000000300000000\n"
            + "".join(f"0x{word:08x}\n" for word in SHORT)
        )
        self.assertEqual(
            get_buffers(text, "engine", "dwords", "address")[:3],
            [("gfx", 7, None), ("gfx", 3, "0x300000000"), ("compute", 3, None)],
        )
        self.assertIn("but its title declares 3", run_dump(text[:-11], code=1).err)


class Tools(Case):
    def test_umr_register_offsets_are_rebuilt_from_names(self) -> None:
        text = (
            "Decoding IB at 0x0@0x0 from 0x0@0x0 of 5 words (type 4)\n"
            "[0x0@0x00000000 + 0x0000]\t[        0xc0017900]\tOpcode 0x79 [PKT3_SET_UCONFIG_REG]\n"
            "[0x0@0x00000000 + 0x0008]\t[        0xe0000000]\t|---> gfx900.mmGRBM_GFX_INDEX=0xe\n"
            "Done decoding IB\n"
        )
        result = run_dump(text, "--json")
        self.assertEqual(result.records("packet")[0]["writes"][0]["address"], 0xC200)
        self.assertIn("umr omitted 2 of the dwords", result.err)

    def test_umr_register_pairs_name_the_chip(self) -> None:
        text = formats.format_umr([0xC001BE00, 0x200, 0]).replace(
            "FIELD=0", "REG_OFFSET=[gfx1201.regGRBM_GFX_INDEX]/0x200", 1
        )
        self.assertEqual(get_buffers(text, "chip"), [("gfx1201",)])

    def test_missing_dword_count_is_limited(self) -> None:
        ib = "Decoding IB at 0x1@0x8000 from 0x0@0x0 of 1000000 words (type 4)\nDone decoding IB\n"
        self.assertIn("between the offsets exceed the limit", run_dump(ib * 2000, code=2).err)

    def test_an_old_umr_ring_may_wrap(self) -> None:
        text = "vega10.gfx.rptr == 254\nvega10.gfx.wptr == 1\n" + "".join(
            f"vega10.gfx.ring[{index % 256:4}] == 0x{word:08x}    ... \n"
            for index, word in enumerate([NOP] * 3 + SHORT + [NOP], 251)
        )
        packets = run_dump(text, "--json").records("packet")
        self.assertEqual([item["offset"] for item in packets if item.get("pending")], [254])

    def test_a_recording_is_followed_through_its_page_tables(self) -> None:
        def format_entry(address: int, value: int) -> str:
            return f"VRAM@{address:#x} = {{{struct.pack('<Q', value).hex()}}}\n"

        ring = [0, 8, 8, *call(0x40203FFC, 3, vmid=2)] + [NOP] * 252
        text = (
            "RINGDATA = { " + ", ".join(map(hex, ring)) + " }\n"
            "MMIO@0x1 = { 0x5 } ; gfx1030.mmGCVM_CONTEXT2_CNTL\n"
            "MMIO@0x2 = { 0x10001 } ; gfx1030.mmGCVM_CONTEXT2_PAGE_TABLE_BASE_ADDR_LO32\n"
            + format_entry(0x10008, 0x20001)
            + format_entry(0x20008, 0x30001)
            + format_entry(0x30018, 0x77003)
            + format_entry(0x30020, 0x55003)
            + f"SYSRAM@0x77ffc = {{{pack_dwords(SHORT[:1]).hex()}}}\n"
            + f"SYSRAM@0x55000 = {{{pack_dwords(SHORT[1:]).hex()}}}\n"
        )
        self.assertEqual(run_dump(text, "--raw", "--buffer", 1).data, pack_dwords(SHORT))

    def test_gfx12_page_tables_mark_pages_in_the_top_bit(self) -> None:
        def format_entry(address: int, value: int) -> str:
            return f"VRAM@{address:#x} = {{{struct.pack('<Q', value).hex()}}}\n"

        # amdgpu_vm.h. Bit 54, which marks a page before gfx12, is a memory type here.
        page, memory_type, fragment = 1 << 63, 1 << 54, 9 << 58
        last = (0x30018, page | 0x603003)
        cases = {
            "4 KiB page": (0x5, 0x20001, (0x20008, memory_type | 0x30001), last),
            "2 MiB page": (0x5, 0x20001, (0x20008, page | 0x600003)),
            "further table": (0x93, fragment | 0x20001, (0x20008, 0x30001), last),
        }
        ring = [0, 8, 8, *call(0x40203010, 3, vmid=2)] + [NOP] * 252
        for name, (control, top, *lower) in cases.items():
            text = (
                "RINGDATA = { " + ", ".join(map(hex, ring)) + " }\n"
                f"MMIO@0x1 = {{ {control:#x} }} ; gfx1201.regGCVM_CONTEXT2_CNTL\n"
                "MMIO@0x2 = { 0x10001 } ; gfx1201.regGCVM_CONTEXT2_PAGE_TABLE_BASE_ADDR_LO32\n"
                + "".join(format_entry(*item) for item in [(0x10008, top), *lower])
                + f"SYSRAM@0x603010 = {{{pack_dwords(SHORT).hex()}}}\n"
            )
            with self.subTest(name):
                self.assertEqual(run_dump(text, "--raw", "--buffer", 1).data, pack_dwords(SHORT))

    def test_elided_packets_are_an_error(self) -> None:
        for name in ("mesa", "aqlprofile", "devcoredump"):
            lines = formats.TEXT_FORMATS[name]([NOP] * 12).splitlines(keepends=True)
            with self.subTest(name):
                result = run_dump("".join([*lines[:7], "[...]\n", *lines[9:]]), code=1)
                self.assertIn("line 9: data is missing before this line: line 8 is an", result.err)
                self.assertNotIn("elision marker", run_dump("".join([*lines[:7], "...\n"])).err)

    def test_buffer_metadata_size_is_limited(self) -> None:
        text = json.dumps([[NOP]] * 200000)
        self.assertIn("buffer metadata", run_dump(text, "--stats", code=2).err)
        stats = run_dump(text, "--stats", "--json", "--max-size", "16G").json()
        self.assertEqual(stats["buffers"], 200000)

    def test_aqlprofile_streams_are_split_by_their_launches(self) -> None:
        launches = formats.format_aqlprofile(call(0x1000, 6, 0) + call(0x2000, 3, 0))
        queue_packet = f"AQL 'IB' size(16)   : {formats.format_spaced([0] * 16)}\n"
        text = ">> Name : gfx900\n" + formats.format_aqlprofile(SHORT * 3) + launches + queue_packet
        self.assertEqual(
            get_buffers(text, "chip", "address", "dwords"),
            [("gfx900", None, 8), ("gfx900", "0x1000", 6), ("gfx900", "0x2000", 3)],
        )
        text = f"'Build' size(4000000000) : {formats.format_spaced(SHORT)}\n"
        self.assertIn("declares size(4000000000) but has 3", run_dump(text, code=1).err)

    def test_json_of_any_structure(self) -> None:
        signed = [word - (word >> 31 << 32) for word in SHORT]
        document = {"chip": "navi21", "size": [4, 4], "ibs": [SHORT, signed, list(map(hex, SHORT))]}
        self.assertEqual(run_dump(json.dumps(document), "--raw").data, pack_dwords(SHORT * 3))
        self.assertEqual(get_buffers(json.dumps(document), "chip"), [("gfx1030",)] * 3)
        self.assertIn("item 2 of the array", run_dump(json.dumps([*SHORT[:2], 1.5]), code=1).err)
        self.assertIn("nesting depth exceeds the limit", run_dump("[" * 5000, code=2).err)

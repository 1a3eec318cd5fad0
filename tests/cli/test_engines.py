"""SDMA in every tool, and the engines whose streams are only identified."""

import random
from pathlib import Path

import capture_formats as formats
from support import (
    FIXTURES,
    MESA,
    ROOT,
    THIRD_PARTY,
    Case,
    needs_third_party,
    pack_dwords,
    read_tsv,
    run_tool,
    unpack_dwords,
)

ENGINES = FIXTURES / "engines"
SDMA_STREAMS = sorted(ENGINES.glob("sdma*.bin"))
COPIES = ENGINES / "sdma5.2-navi21-radv-copies.bin"
VIDEO = ENGINES / "vcn3.0-navi21-decode-h264.bin"
TABLES = ROOT / "formats" / "tables" / "data"
DECODED_ENGINES = ("sdma", "mes", "aql")
VERSIONS = "1.0 2.0 2.4 3.0 4.0 4.4 5.0 5.2 6.0 7.0 7.1".split()

# Encoded by hand from the kernel's sdma_v5_2.c.
FENCE = [0x00030005, 0x1000, 0x8001, 7]
COPY = [0x00000001, 0xFFF, 0, 0x200000, 0x8001, 0x400000, 0x8001]


def get_version_option(path: Path) -> str:
    return "--ip-version=" + path.name.removeprefix("sdma").split("-")[0]


def read_expected_framing(path: Path) -> list[tuple[int, int]]:
    rows = read_tsv(path.with_suffix(".packets.tsv"))
    return [(int(row["offset"]), int(row["length"])) for row in rows]


def dump_records(*arguments: object, stdin: bytes = b"", code: int | None = 0) -> list[dict]:
    return run_tool("pm4-dump", "--json", *arguments, stdin=stdin, code=code).records()


def get_framing(records: list[dict]) -> list[tuple[int, int]]:
    return [(item["offset"], item["dwords"]) for item in records if item["type"] == "packet"]


def get_engines(records: list[dict]) -> list[str]:
    return [record["engine"] for record in records if record["type"] == "buffer"]


def get_expected_engine(path: Path) -> str:
    names = ("sdma", "mes", "aql", "vpe")
    return next((name for name in names if path.name.startswith(name)), "video")


def assemble(source: str, *options: str) -> list[int]:
    return unpack_dwords(run_tool("pm4-asm", *options, "-", stdin=source.encode()).data)


def reassemble(data: bytes, *options: str) -> bytes:
    source = run_tool("pm4-dump", "--asm", *options, "-", stdin=data, code=None).data
    return run_tool("pm4-asm", "-", stdin=source).data


class Framing(Case):
    def test_driver_streams_match_their_packet_lists(self) -> None:
        self.assertGreater(len(SDMA_STREAMS), 20)
        for path in SDMA_STREAMS:
            for options in ([], [get_version_option(path)]):
                with self.subTest(path.name, options=options):
                    records = dump_records(path, *options)
                    self.assertEqual(get_engines(records), ["sdma"])
                    self.assertEqual(get_framing(records), read_expected_framing(path))
                    result = run_tool("pm4-validate", "--json", path, *options)
                    self.assertEqual(result.records("finding"), [])
                    self.assertEqual(reassemble(path.read_bytes(), *options), path.read_bytes())

    @needs_third_party
    def test_hardware_ring_matches_its_packet_list(self) -> None:
        path = THIRD_PARTY / "engines" / "sdma5.0-bc250-amdgpu_ring_sdma1.txt"
        for listing in (path, path.with_suffix(".umr.txt")):
            self.assertEqual(get_framing(dump_records(listing)), read_expected_framing(path))
            self.assertEqual(run_tool("pm4-validate", "--json", listing).records("finding"), [])

    def test_a_corrupt_header_loses_only_its_packet(self) -> None:
        words = unpack_dwords(COPIES.read_bytes())
        expected = read_expected_framing(COPIES)
        for offset, _ in expected:
            with self.subTest(offset):
                data = pack_dwords([*words[:offset], 0x77777777, *words[offset + 1 :]])
                records = dump_records("--ip-version=5.2", "-", stdin=data, code=1)
                intact = {item for item in expected if item[0] != offset and words[item[0]] & 0xFF}
                self.assertLessEqual(intact, set(get_framing(records)))
                self.assertEqual(sum(record["dwords"] for record in records[1:]), len(words))

    def test_a_wrapped_ring_starts_at_its_oldest_complete_packet(self) -> None:
        words = ((COPY + FENCE) * 24)[-256:]
        for wptr in (0, 8, 104, 248):
            ring = [wptr] * 3 + words[-wptr:] + words[:-wptr]
            records = dump_records(self.write_file("amdgpu_ring_sdma0", pack_dwords(ring)))
            self.assertEqual(
                [record.get("op", record["type"]) for record in records[1:]],
                ["gap"] + ["COPY_LINEAR", "FENCE"] * 23,
            )

    def test_a_write_may_exceed_the_record_limit(self) -> None:
        data = pack_dwords([2, 0x1000, 0x8001, 19999, *range(1, 20001), *FENCE])
        records = dump_records("--chip=navi21", "--engine=sdma", "-", stdin=data)
        self.assertEqual((records[1]["bytes"], records[-1]["op"]), (80000, "FENCE"))
        self.assertEqual(sum(record["dwords"] for record in records[1:]), 20008)
        self.assertEqual(reassemble(data, "--chip=navi21", "--engine=sdma"), data)
        options = ("--chip=navi21", "--engine=sdma", "-")
        run_tool("pm4-validate", *options, stdin=data)
        truncated = run_tool("pm4-validate", *options, stdin=data[:-400], code=1)
        self.assertIn("packet-overrun", truncated.out)

    def test_a_streamed_input_is_framed_completely(self) -> None:
        stats = run_tool("pm4-dump", "--stats", "--json", "-", stdin=COPIES.read_bytes() * 9000)
        self.assertEqual(
            (stats.json()["packets"], stats.json()["faults"]),
            (9000 * len(read_expected_framing(COPIES)), 0),
        )

    def test_calls_are_followed(self) -> None:
        ib = self.write_file("ib.bin", pack_dwords(COPY + [0]))
        ring = pack_dwords([0x00010000, 0, 0x00030004, 0x5000, 0x8001, 8, 0, 0, *FENCE])
        records = dump_records(f"--memory=0x800100005000={ib}", "-", stdin=ring)
        self.assertEqual(
            [record["op"] for record in records if record["type"] == "packet"],
            ["NOP", "INDIRECT", "COPY_LINEAR", "NOP", "FENCE"],
        )


class Fields(Case):
    def test_kernel_transfers_have_their_known_operands(self) -> None:
        """The values are the arguments that the kernel's emit functions were called with."""
        sizes = {"1": 0, "2.0": 1, "3.0": 3, "4.0": 0, "6.0": 3, "7.0": 0, "7.1": 1}
        for version, step in sizes.items():
            records = dump_records(
                ENGINES / f"sdma{version}-kernel-ib.bin", "--ip-version", version
            )
            self.assertEqual(
                [
                    (
                        item["op"],
                        item["fields"].get("SRC_ADDR"),
                        item["fields"]["DST_ADDR"],
                        item["bytes"],
                    )
                    for item in records
                    if "bytes" in item
                ],
                [
                    ("COPY_LINEAR", "0x401000", "0x3f700000", 128),
                    ("WRITE_LINEAR", None, "0x3f700100", 8 * (3 + step)),
                    ("PTEPDE", None, "0x3f700200", 800),
                    ("COPY_LINEAR", "0x100200000", "0x200300000", 65536 + 256 * step),
                    ("CONST_FILL", None, "0x300400000", 4096 + 256 * step),
                ],
                version,
            )

    def test_text_shows_the_quantity_of_a_count(self) -> None:
        for chip, size in (("polaris10", 4095), ("vega10", 4096)):
            text = run_tool("pm4-dump", "--chip", chip, "-", stdin=pack_dwords(COPY)).out
            self.assertRegex(text, rf"COUNT +4095  \({size} bytes\)")

    def test_filters_select_sdma_packets(self) -> None:
        records = dump_records("--op=fence", "-", stdin=pack_dwords(COPY + FENCE))
        self.assertEqual(get_framing(records), [(7, 4)])

    def test_a_mixed_capture_keeps_the_packet_sets_apart(self) -> None:
        text = "".join(
            formats.format_devcoredump_ring(name, words, 0, 0)
            for name, words in (
                ("gfx_0.0.0", [0xFFFF1000] * 32),
                ("sdma0", FENCE + [0] * 28),
                ("vcn_dec", [0x504, 0] * 16),
            )
        ).encode()
        records = dump_records("--engine=compute", "-", stdin=text)
        self.assertEqual(get_engines(records), ["compute", "sdma", "video"])
        stats = run_tool("pm4-dump", "--stats", "--json", "-", stdin=text).json()
        self.assertEqual(stats["opcodes"], {"NOP": 32, "sdma:NOP": 28, "sdma:FENCE": 1})


class Assembler(Case):
    def test_packets_match_the_kernel_encoding(self) -> None:
        for version, source, expected in (
            ("5.2", "FENCE MTYPE=3 ADDR=0x800100001000 DATA=7", FENCE),
            ("5.2", "COPY_LINEAR COUNT=4095 SRC_ADDR=0x800100200000 DST_ADDR=0x800100400000", COPY),
            ("5.2", "WRITE_LINEAR DST_ADDR=0x1000 7 8 9", [2, 0x1000, 0, 2, 7, 8, 9]),
            ("3.0", "WRITE_LINEAR DST_ADDR=0x1000 7 8 9", [2, 0x1000, 0, 3, 7, 8, 9]),
            ("5.2", "NOP COUNT=2 NOP +repeat=2", [0x20000, 0, 0, 0, 0]),
            ("7.0", "COPY_LINEAR DCC=1", [0x80001] + [0] * 7),
            (
                "1.0",
                "CONST_FILL COUNT=4 DST_ADDR=0x1200001000 DATA=5",
                [0xD0000004, 0x1000, 5, 0x120000],
            ),
        ):
            self.assertEqual(assemble(f".ip_version {version}\n{source}"), expected, source)

    def test_options_override_the_version(self) -> None:
        source = ".engine sdma .ip_version 5.2 WRITE_LINEAR DST_ADDR=0x1000 7"
        for option, count in (("--ip-version=3.0", 1), ("--chip=gfx8", 1), ("--chip=navi21", 0)):
            self.assertEqual(assemble(source, option), [2, 0x1000, 0, count, 7], option)

    def test_errors_name_their_cause(self) -> None:
        for source, message in (
            (".engine sdma FENCE", '".ip_version 6.0"'),
            (".ip_version 9.0", "unsupported IP version 9.0"),
            (".engine gfx .ip_version 5.2", "depend on the chip"),
            (".ip_version 5.2 FENSE", "sdma 5.2 has no packet FENSE"),
            (".ip_version 3.0 COPY_LINEAR TMZ=1", "no field TMZ on sdma 3.0"),
            (".ip_version 5.2 FENCE 1 2", "has 3 dwords including its header, but expects 4"),
            (".ip_version 5.2 WRITE_LINEAR COUNT=0 7 8", "has 6 dwords"),
            (".ip_version 5.2 WRITE_LINEAR COUNT=99999", "declares 100004 dwords"),
            (".ip_version 7.0 COPY_LINEAR DATA_FORMAT=1", "of 7 dwords has no DATA_FORMAT"),
            (".ip_version 5.2 FENCE +predicate", "applies only to type 3"),
            (".engine video NOP", "use .dword"),
        ):
            self.assertIn(message, run_tool("pm4-asm", "-", stdin=source.encode(), code=2).err)

    def test_random_packets_round_trip_in_every_version(self) -> None:
        generator = random.Random(19)
        headers = [
            (int(line.split()[0], 16), int(line.split()[1], 16))
            for path in TABLES.glob("*dma_opcodes.tsv")
            for line in path.read_text().splitlines()
            if line.startswith("0x")
        ]
        words = []
        for value, mask in headers * 20:
            bits = [generator.getrandbits(32) & generator.getrandbits(32) for _ in range(24)]
            count_mask = generator.choice((0, 0x80080003, 0xFF000000))
            words += [value | bits[0] & count_mask & ~mask]
            words += [generator.choice((0, word % 4, word & ~0xFFFFC)) for word in bits[1:]]
            words += [0] * 8
        for version in VERSIONS:
            options = ("--engine=sdma", "--ip-version", version)
            self.assertEqual(reassemble(pack_dwords(words), *options), pack_dwords(words), version)


class Detection(Case):
    def check_engines(self, paths: list[Path]) -> None:
        for path in paths:
            with self.subTest(path.name):
                records = dump_records(path)
                self.assertEqual(set(get_engines(records)), {get_expected_engine(path)})
                self.assertEqual(bool(get_framing(records)), path.name.startswith(DECODED_ENGINES))
                code = 0 if get_framing(records) else 2
                findings = run_tool("pm4-validate", "--json", path, code=code).records("finding")
                # One dispatch of this queue has no dimension count, as in a hang report.
                expected = ["aql-dispatch"] if path.name == "aql-rocr-queue.bin" else []
                self.assertEqual([finding["rule"] for finding in findings], expected)

    def test_fixtures_are_identified(self) -> None:
        self.check_engines([*ENGINES.glob("*.bin"), *ENGINES.glob("*.txt")])

    @needs_third_party
    def test_third_party_streams_and_listings_are_identified(self) -> None:
        self.check_engines(
            [
                path
                for path in (THIRD_PARTY / "engines").iterdir()
                if path.suffix in (".bin", ".txt", ".ring") and not path.name.startswith("shader")
            ]
        )

    def test_pm4_is_not_mistaken_for_another_engine(self) -> None:
        for path in MESA.glob("gfx1[12]*.bin"):
            for skip in (0, 4, 8):
                records = dump_records("--skip", skip, "--op=NOP", path, code=None)
                self.assertLessEqual(set(get_engines(records)), {"gfx", "compute"}, path.name)

    def test_listings_of_sdma_are_read(self) -> None:
        words = unpack_dwords(COPIES.read_bytes())
        for text in (
            formats.format_hex_lines(words),
            str(words),
            "u32 ib[] = {%s};" % ", ".join(map(hex, words)),
        ):
            self.assertEqual(
                run_tool("pm4-dump", "--raw", "-", stdin=text.encode()).data, COPIES.read_bytes()
            )

    def test_a_stated_engine_needs_no_recognizable_content(self) -> None:
        words = [0x12345678, 0x01020304]
        for content in (pack_dwords(words), formats.format_hex_lines(words).encode()):
            run_tool("pm4-dump", "-", stdin=content, code=2)
            records = dump_records("--engine=video", "-", stdin=content)
            self.assertEqual((records[0]["kind"], records[1]["words"]), ("foreign", words))

    def test_the_version_comes_from_the_option_or_the_chip(self) -> None:
        for option, version in (
            ("--chip=mi300x", "4.4"),
            ("--chip=tahiti", "1.0"),
            ("--ip-version=6.1.2", "6.0"),
        ):
            buffer = dump_records("--engine=sdma", option, COPIES, code=None)[0]
            self.assertEqual(
                (buffer["ip_version"], buffer["ip_version_inferred"]), (version, False)
            )
        self.assertIn("inferred engine sdma version", run_tool("pm4-dump", COPIES).err)

    def test_a_pack_keeps_the_stated_engine_and_version(self) -> None:
        packed = run_tool(
            "pm4-pack", "--engine=sdma", "--ip-version=2.4", "-", stdin=pack_dwords(COPY)
        )
        buffer, packet = dump_records("-", stdin=packed.data)
        self.assertEqual(
            (buffer["ip_version"], buffer["ip_version_inferred"], packet["bytes"]),
            ("2.4", False, 4095),
        )

    def test_a_video_ring_in_a_umr_listing_is_not_pm4(self) -> None:
        """umr titles a video decode ring with the stream type of PM4."""
        listing = (
            "Decoding IB at 0x0@0x0 from 0x0@0x0 of 2 words (type 4)\n"
            "[0x0@0x00000000 + 0x0000]\t[        0x00000504]\tOpcode 0x504 "
            "[mmUVD_GPCOM_VCPU_DATA0] (1 words, type: 0, hdr: 0x504)\n"
            "[0x0@0x00000000 + 0x0004]\t[        0x00000000]\t|---> mmUVD_GPCOM_VCPU_DATA0=0x0\n"
            "Done decoding IB\n"
        )
        result = run_tool("pm4-validate", "--json", "-", stdin=listing.encode(), code=2)
        self.assertEqual(result.records("finding"), [])
        self.assertIn("skipped 1 buffer of engine video, which is not PM4", result.err)

    def test_invalid_options_are_rejected(self) -> None:
        for options, message in (
            (["--ip-version=five"], "expected X.Y"),
            (["--ip-version=8.0"], "sdma 7.1"),
            (["--engine=gfx", "--ip-version=5.2"], "depend on the chip"),
        ):
            self.assertIn(message, run_tool("pm4-dump", *options, COPIES, code=2).err)

    def test_undecoded_streams_keep_every_byte(self) -> None:
        data = VIDEO.read_bytes()
        self.assertIn(
            "not PM4, not decoded: video engine", run_tool("pm4-dump", "--brief", VIDEO).out
        )
        self.assertEqual(
            [word for record in dump_records(VIDEO)[1:] for word in record["words"]],
            unpack_dwords(data),
        )
        self.assertEqual(reassemble(data + b"\1"), data + b"\1")
        self.assertIn(
            "1 trailing byte", run_tool("pm4-validate", "-", stdin=data + b"\1", code=1).out
        )


class Diff(Case):
    def compare(self, path: Path, words: list[int], *options: str, code: int = 1) -> str:
        changed = self.write_file("changed.bin", pack_dwords(words))
        return run_tool("pm4-diff", *options, path, changed, code=code).out

    def test_every_changed_dword_is_a_difference(self) -> None:
        for path in (
            COPIES,
            VIDEO,
            ENGINES / "vpe6.1-strix1-scale.bin",
            ENGINES / "sdma1-kernel-ib.bin",
        ):
            words = unpack_dwords(path.read_bytes())
            engine = "--engine=" + get_expected_engine(path)
            self.compare(path, words, code=0)
            for index in range(len(words)):
                with self.subTest(path.name, index=index):
                    self.compare(
                        path,
                        [*words[:index], words[index] ^ 1 << index % 32, *words[index + 1 :]],
                        engine,
                    )

    def test_an_sdma_difference_names_its_field(self) -> None:
        path = self.write_file("base.bin", pack_dwords(COPY + FENCE))
        text = self.compare(path, [*COPY[:5], 0x500000, *COPY[6:], *FENCE])
        self.assertRegex(text, r"DST_ADDR.*0x800100400000.*0x800100500000")
        self.compare(path, [*COPY, *FENCE[:3], 8], "--ignore=fences", code=0)
        self.compare(path, [*COPY, 0, 0, *FENCE], "--ignore=padding", code=0)
        self.compare(path, [*COPY, 0, 0, *FENCE])

    def test_a_video_difference_shows_both_dwords(self) -> None:
        words = unpack_dwords(VIDEO.read_bytes())
        text = self.compare(VIDEO, [*words[:7], 0xABCD1234, *words[8:]])
        self.assertRegex(text, rf"VALUE +0x{words[7]:x}.*0xabcd1234")

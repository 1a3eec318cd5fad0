"""MES frames and AQL packets in every tool."""

import random
import re

import capture_formats as formats
from support import (
    THIRD_PARTY,
    Case,
    needs_third_party,
    pack_dwords,
    read_tsv,
    run_tool,
    unpack_dwords,
)
from test_engines import ENGINES, dump_records, get_framing, reassemble

MES_STREAMS = {version: ENGINES / f"mes{version}-kernel-frames.bin" for version in ("11.0", "12.0")}
QUEUE = ENGINES / "aql-rocr-queue.bin"
DESCRIPTOR = ENGINES / "shader-gfx1100.kd"
# The operands with which the queue was generated.
KERNEL_OBJECTS = (0x7FCBC5532BC0, 0x7F755E1CA6C0)
IB_ADDRESS = 0x7F0004D30000
IB = [0xC0017900, 0x200, 0xE0000000] * 19


def dump_packets(*arguments: object, **options) -> list[dict]:
    return [item for item in dump_records(*arguments, **options) if item["type"] == "packet"]


def get_field_value(packet: dict, name: str) -> int:
    return int(str(packet["fields"][name]), 0)


class Framing(Case):
    def check_packet_list(self, path, packet_list) -> None:
        expected = [
            (int(row["offset"]), re.sub("^(MES_SCH_API|HSA)_", "", row["name"]), int(row["length"]))
            for row in read_tsv(packet_list)
        ]
        actual = [(item["offset"], item["op"], item["dwords"]) for item in dump_packets(path)]
        self.assertEqual(actual, expected, path.name)

    def test_streams_match_their_packet_lists(self) -> None:
        for path in (*MES_STREAMS.values(), QUEUE):
            self.check_packet_list(path, path.with_suffix(".packets.tsv"))
            self.assertEqual(reassemble(path.read_bytes()), path.read_bytes())

    @needs_third_party
    def test_third_party_streams_and_listings_match_their_packet_lists(self) -> None:
        directory = THIRD_PARTY / "engines"
        for name in (
            "aql-gfx1201-hung-queue.bin",
            "aql-umr-dispatch.bin",
            "aql-umr-dispatch.umr.txt",
            "mes11-navi32-devcoredump-excerpt.txt",
            "mes11-navi32-devcoredump-excerpt.umr.txt",
        ):
            self.check_packet_list(
                directory / name, directory / f"{name.split('.')[0]}.packets.tsv"
            )
        listed = run_tool("pm4-dump", "--raw", directory / "aql-umr-dispatch.umr.txt").data
        self.assertEqual(listed, (directory / "aql-umr-dispatch.bin").read_bytes())

    def test_a_corrupt_header_loses_only_its_slot(self) -> None:
        for path, size in ((MES_STREAMS["12.0"], 64), (QUEUE, 16)):
            words = unpack_dwords(path.read_bytes())
            for offset in (0, 3 * size, len(words) - size):
                data = pack_dwords([*words[:offset], 0x77777777, *words[offset + 1 :]])
                expected = [
                    (index, size) for index in range(0, len(words), size) if index != offset
                ]
                self.assertEqual(get_framing(dump_records("-", stdin=data, code=1)), expected)
                self.assertIn("bad-header", run_tool("pm4-validate", "-", stdin=data, code=1).out)
            truncated = path.read_bytes()[:-8]
            self.assertIn("overrun", run_tool("pm4-validate", "-", stdin=truncated, code=1).out)

    def test_a_queue_is_detected_after_many_free_slots(self) -> None:
        data = pack_dwords([1] + [0] * 15) * 1000 + QUEUE.read_bytes()
        self.assertEqual(dump_records("-", stdin=data)[0]["engine"], "aql")

    def test_a_mes_ring_is_framed_and_reassembled(self) -> None:
        words = unpack_dwords(MES_STREAMS["11.0"].read_bytes())[:256] + [0] * 256
        text = formats.format_devcoredump_ring("gfx_0.0.0", [formats.NOP] * 32, 0, 0)
        text += formats.format_devcoredump_ring("mes_3.0.0", words, 0, 256)
        packets = dump_packets("--buffer=1", "-", stdin=text.encode())
        self.assertEqual([item["offset"] for item in packets], [0, 64, 128, 192])
        self.assertEqual(reassemble(text.encode()), pack_dwords([formats.NOP] * 32 + words))

    def test_random_packets_round_trip(self) -> None:
        generator = random.Random(23)
        for options, size, headers in (
            (["--engine=mes", "--ip-version=11"], 64, [0x40001 | code << 4 for code in range(24)]),
            (["--engine=mes", "--ip-version=12"], 64, [0x40001 | code << 4 for code in range(24)]),
            (["--engine=aql"], 16, [*range(7), 0x11400, 0x20100, 0x30000, 0x31502, 0xFFFFE102]),
        ):
            words = []
            for header in headers * 6:
                values = (0, 0, generator.randrange(12), generator.getrandbits(32))
                words += [header] + [generator.choice(values) for _ in range(size - 1)]
            self.assertEqual(reassemble(pack_dwords(words), *options), pack_dwords(words), options)


class Mes(Case):
    def test_fields_are_where_the_compiler_puts_them(self) -> None:
        # These members of a union repeat another's value.
        aliases = ("queue_sch_level", "kfd_queue_size", "change_config.option.all")
        for version, path in MES_STREAMS.items():
            self.assertEqual(dump_records(path)[0]["ip_version"], version)
            packets = {item["offset"]: item for item in dump_packets(path)}
            for row in read_tsv(path.with_suffix(".fields.tsv")):
                name = row["field"]
                if name not in aliases and not name.startswith("header"):
                    value = get_field_value(
                        packets[int(row["offset"])], name.split(".")[-1].upper()
                    )
                    self.assertEqual(value, int(row["value"], 16), (version, row))

    def test_a_difference_names_its_field(self) -> None:
        path = MES_STREAMS["11.0"]
        words = unpack_dwords(path.read_bytes())
        changed = self.write_file("queue.bin", pack_dwords([*words[:18], 0x1004, *words[19:]]))
        self.assertRegex(run_tool("pm4-diff", path, changed, code=1).out, "DOORBELL_OFFSET.*0x1004")
        changed = self.write_file("fence.bin", pack_dwords([*words[:68], 7, *words[69:]]))
        run_tool("pm4-diff", path, changed, code=1)
        run_tool("pm4-diff", "--ignore=fences", path, changed)


class Aql(Case):
    def test_dispatch_fields(self) -> None:
        names = [f"{kind}_SIZE_{axis}" for kind in ("GRID", "WORKGROUP") for axis in "XYZ"]
        names += ["PRIVATE_SEGMENT_SIZE", "DIMENSIONS"]
        second = dump_packets("--op=KERNEL_DISPATCH", QUEUE)[1]
        values = [get_field_value(second, name) for name in names]
        self.assertEqual(values, [512, 8, 96, 32, 8, 1, 2096, 0])

    def test_a_vendor_packet_is_followed_into_its_pm4(self) -> None:
        memory = f"--memory={IB_ADDRESS:#x}={self.write_file('ib.bin', pack_dwords(IB))}"
        for options in ([], ["--engine=aql"]):
            names = [item["op"] for item in dump_packets(memory, *options, QUEUE)]
            self.assertEqual(
                names[4:25], ["VENDOR_PM4_IB", *["SET_UCONFIG_REG"] * 19, "VENDOR_BARRIER_VALUE"]
            )
        self.write_file("ib.bin", pack_dwords([0xC0012D00, 3, 2, *IB[3:]]))
        result = run_tool("pm4-validate", "--chip=navi31", memory, QUEUE, code=1)
        self.assertIn("graphics-only", result.out)
        result = run_tool("pm4-validate", "--origin=submission", QUEUE)
        self.assertNotIn("[unset-state]", result.out)

    def test_a_dispatch_is_followed_to_its_kernel_descriptor(self) -> None:
        memory = [f"--memory={address:#x}={DESCRIPTOR}" for address in KERNEL_OBJECTS]
        packets = dump_packets(*memory, QUEUE)
        self.assertEqual(
            [item["op"] for item in packets[1:6]],
            ["KERNEL_DISPATCH", "KERNEL_DESCRIPTOR"] * 2 + ["BARRIER_AND"],
        )
        # The values of LLVM's disassembly.
        expected = {
            "GROUP_SEGMENT_FIXED_SIZE": 1024,
            "PRIVATE_SEGMENT_FIXED_SIZE": 324,
            "KERNARG_SIZE": 24,
            "SGPR_KERNARG_SEGMENT_PTR": 1,
            "WAVEFRONT_SIZE32": 1,
        }
        self.assertEqual({name: get_field_value(packets[2], name) for name in expected}, expected)
        # Only the first dispatch has no scratch.
        findings = run_tool("pm4-validate", "--json", *memory, QUEUE, code=1).records("finding")
        (finding,) = [item for item in findings if item["severity"] == "error"]
        self.assertEqual((finding["rule"], finding["offset"]), ("aql-segment-size", 16))

    def test_every_changed_dword_is_a_difference(self) -> None:
        words = unpack_dwords(DESCRIPTOR.read_bytes())
        address = f"{KERNEL_OBJECTS[0]:#x}"
        for index in range(len(words)):
            changed_words = [*words[:index], words[index] ^ 1 << 2 * index, *words[index + 1 :]]
            changed = self.write_file("changed.bin", pack_dwords(changed_words))
            memory = (f"--a-memory={address}={DESCRIPTOR}", f"--b-memory={address}={changed}")
            run_tool("pm4-diff", *memory, QUEUE, QUEUE, code=1)
        words = unpack_dwords(QUEUE.read_bytes())
        for index in range(0, 128, 3):
            changed_words = [*words[:index], words[index] ^ 1 << index % 32, *words[index + 1 :]]
            changed = self.write_file("changed.bin", pack_dwords(changed_words))
            for options in ([], ["--state"]) if index >= 16 else ([],):
                with self.subTest(index, options=options):
                    run_tool("pm4-diff", "--engine=aql", *options, QUEUE, changed, code=1)

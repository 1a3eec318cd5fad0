"""Queues, submissions and pages in .pm4k format 2, and the inputs of --memory."""

import random
import struct

import zstandard
from support import FIXTURES, Case, pack_dwords, run_tool
from test_pack_compatibility import decode_contents, decode_records
from test_pack_format import CAPTURE, encode_pack

PAGE = 4096
ADDRESS = 0x800000010000
STORED_FILE = FIXTURES / "pack" / "format-2" / "submissions.pm4k"


def encode_call(dword_count, address=ADDRESS):
    return pack_dwords([0xC0023F00, address & 0xFFFFFFFF, address >> 32, 1 << 23 | dword_count])


def encode_write(value):
    """SET_CONTEXT_REG of DB_DEPTH_CONTROL."""
    return pack_dwords([0xC0016900, 0x200, value])


def encode_submissions():
    """Three calls of one address: the second submission replaces the IB, the third unmaps it."""
    call = {"type": "buffer", "kind": "ib", "bytes": 16}
    mapping = {"type": "mapping", "address": ADDRESS, "size": 2 * PAGE + 5, "bytes": 12}
    records = [
        CAPTURE,
        {"type": "queue", "name": "gfx_0.0.0", "engine": "gfx"},
        {"type": "pages", "bytes": 2 * PAGE},
        {"type": "submission", "queue": 0, "vmid": 3},
        {**mapping, "vmid": 3},
        {"type": "mapping", "kind": "uncaptured", "address": 0x1000, "size": 1 << 40},
        call,
        {"type": "submission", "queue": 0, "vmid": 3},
        {**mapping, "submission": 1},
        call,
        {"type": "submission"},
        {"type": "mapping", "kind": "unmapped", "submission": 2, "address": ADDRESS, "size": PAGE},
        call,
        {"type": "buffer", "kind": "memory", "address": 0x2001, "paged_size": 7, "bytes": 4},
    ]
    pages = b"".join(encode_write(value).ljust(PAGE, b"\0") for value in (0x10, 0x20))
    data = [pages, pack_dwords([1, 0, 2]), encode_call(3), pack_dwords([2, 2, 0]), encode_call(3)]
    return encode_pack(records, b"".join([*data, encode_call(3), pack_dwords([1])]), version=2)


def list_written_values(*arguments, **options):
    packets = run_tool("pm4-dump", "--json", *arguments, **options).records("packet")
    return [write["value"] for packet in packets for write in packet["writes"]]


class Format2(Case):
    def list_records(self, path):
        lines = run_tool("pm4-pack", "--list", "--json", path).records()
        return [line for line in lines if line["type"] != "capture"]

    def test_each_submission_reads_its_own_memory(self):
        for path in (self.write_file("synthetic.pm4k", encode_submissions()), STORED_FILE):
            self.assertEqual(list_written_values(path), [0x10, 0x20])

    def test_the_listing_has_queues_submissions_and_mappings(self):
        lines = self.list_records(STORED_FILE)

        def select(record_type, *keys):
            rows = (line for line in lines if line["type"] == record_type)
            return [tuple(row[key] for key in keys) for row in rows]

        self.assertEqual(select("queue", "name", "engine"), [("gfx_0.0.0", "gfx")])
        self.assertEqual(select("submission", "queue", "vmid"), [(0, 3), (0, 3), (None, None)])
        self.assertEqual(select("buffer", "submission"), [(0,), (1,), (2,), (None,)])
        self.assertEqual(
            select("mapping", "submission", "kind", "bytes", "vmid"),
            [
                (0, "data", PAGE, 3),
                (0, "zeros", PAGE, 3),
                (0, "data", 5, 3),
                (0, "uncaptured", 1 << 40, None),
                (1, "data", PAGE, None),
                (1, "data", PAGE, None),
                (1, "zeros", 5, None),
                (2, "unmapped", PAGE, None),
            ],
        )

    def test_a_repack_keeps_every_record(self):
        original = self.write_file("original.pm4k", encode_submissions())
        repacked = self.write_file("repacked.pm4k", run_tool("pm4-pack", original).data)
        self.assertEqual(self.list_records(repacked), self.list_records(original))

    def test_random_mappings_are_extracted_exactly(self):
        generator = random.Random(1)
        pages = [bytes(PAGE), *(generator.randbytes(PAGE) for _ in range(5))]
        records = [{"type": "pages", "bytes": 5 * PAGE}]
        data, expected = b"".join(pages[1:]), {}
        for capture in range(3):
            records += [CAPTURE, {"type": "buffer", "bytes": 12}]
            data += encode_write(0)
            for slot in range(8):
                numbers = generator.choices(range(6), k=generator.randint(1, 6))
                size = len(numbers) * PAGE - generator.randrange(PAGE)
                mapping = {"address": slot << 20 | 3, "size": size, "bytes": 4 * len(numbers)}
                records.append({"type": "mapping", **mapping})
                data += pack_dwords(numbers)
                expected[capture, slot] = b"".join(pages[number] for number in numbers)[:size]
        repacked = run_tool("pm4-pack", "-", stdin=encode_pack(records, data, version=2)).data
        result = run_tool("pm4-pack", "--json", "--extract", self.directory, "-", stdin=repacked)
        actual = dict.fromkeys(expected, b"")
        for line in result.records("mapping"):
            slot, offset = divmod(int(line["address"], 16) - 3, 1 << 20)
            self.assertEqual(offset, len(actual[line["capture"], slot]))
            saved = line["saved"] and (self.directory / line["saved"]).read_bytes()
            actual[line["capture"], slot] += saved or bytes(line["bytes"])
        self.assertTrue(actual == expected)

    def test_equal_pages_are_stored_once(self):
        generator = random.Random(2)
        pages = [generator.randbytes(PAGE) for _ in range(3)]
        contents = [b"".join(generator.choices([*pages, bytes(PAGE)], k=40)) for _ in range(4)]
        for index, content in enumerate(contents):
            self.write_file(f"{index + 1:#x}00000.bin", content)
        stream = self.write_file("stream", encode_write(1))
        data = run_tool("pm4-pack", "--memory", self.directory, stream, stream).data
        sizes = [record["bytes"] for record in decode_records(data) if record["type"] == "pages"]
        self.assertEqual(sum(sizes), 3 * PAGE)
        stored = decode_contents(self.write_file("packed", data))
        self.assertTrue(stored == 2 * [encode_write(1), *contents])

    def test_invalid_references_are_rejected(self):
        mapping = {"type": "mapping", "size": PAGE, "bytes": 4}
        paged = {"type": "buffer", "kind": "memory", "bytes": 4}
        cases = [
            ({"type": "submission", "queue": 0}, "undefined queue"),
            ({**mapping, "submission": 1}, "undefined submission"),
            (mapping, "undefined page"),
            ({**mapping, "size": PAGE + 1}, "does not match"),
            ({**mapping, "address": (1 << 48) - 1}, "48-bit address space"),
            ({"type": "pages", "bytes": 4}, "partial page"),
            ({"type": "pages", "bytes": 1 << 50}, "--max-size"),
            ({**paged, "paged_size": 1}, "undefined page"),
            ({**paged, "paged_size": 1 << 50}, "--max-size"),
        ]
        for record, message in cases:
            with self.subTest(message):
                data = encode_pack([CAPTURE, record], struct.pack("<I", 1), version=2)
                self.assertIn(message, run_tool("pm4-pack", "--list", "-", stdin=data, code=2).err)


class MemoryInputs(Case):
    def setUp(self):
        super().setUp()
        self.options = ["--chip", "navi21", self.write_file("ring", encode_call(3))]
        (self.directory / "memory").mkdir()

    def read_with_file(self, name, content, **options):
        argument = f"{ADDRESS:#x}={self.write_file(name, content)}"
        return list_written_values(*self.options, "--memory", argument, **options)

    def test_a_listing_gives_the_dwords_that_it_lists(self):
        listings = [
            "c0016900 00000200 00000070",
            "\ufeff0xC0016900,\r\n0x00000200,\r\n0x00000070,\r\n",
            "00000000: 0069 01c0 0002 0000 7000 0000            .i......p...\n",
            "[3221317888, 512, 112]\n",
        ]
        for listing in listings:
            self.assertEqual(self.read_with_file("ib.log", listing), [0x70], listing)
        self.assertEqual(self.read_with_file("ib.bin", listings[1]), [0x70])

    def extract_memory(self, name, content):
        argument = f"0x1000={self.write_file(name, content)}"
        data = run_tool("pm4-pack", *self.options, "--memory", argument).data
        return decode_contents(self.write_file("packed", data))[1]

    def test_a_listing_need_not_contain_packets(self):
        listing = "00000003\n00000001\n00000000\n00000009\n"
        self.assertEqual(self.extract_memory("arguments.txt", listing), pack_dwords([3, 1, 0, 9]))

    def test_printable_binary_data_stays_binary(self):
        for content in (b"AAAAAAAA", b"text\nin memory\n", b"\xff" * 8):
            self.assertEqual(self.extract_memory("data.bin", content), content)

    def test_other_text_is_an_error(self):
        for content in (b"Permission denied\n", "c0016900 00000200".encode("utf-16")):
            argument = f"0x1000={self.write_file('ib.log', content)}"
            result = run_tool("pm4-dump", *self.options, "--memory", argument, code=2)
            self.assertIn("ib.log: the file is text, but not a listing", result.err)

    def test_a_directory_supplies_the_files_named_after_addresses(self):
        ib = encode_write(0x30)
        self.write_file(f"memory/{ADDRESS:#x}.bin.zst", zstandard.compress(ib[:7]))
        self.write_file(f"memory/{ADDRESS + 7:#X}.BIN", ib[7:])
        self.write_file("memory/notes.txt", "not memory")
        arguments = [*self.options, "--memory", self.directory / "memory"]
        self.assertEqual(list_written_values(*arguments), [0x30])
        self.assertIn("notes.txt", run_tool("pm4-dump", *arguments).err)

    def test_a_directory_needs_a_memory_file_and_obeys_the_size_limit(self):
        arguments = [*self.options, "--memory", self.directory / "memory", "--max-size", "100"]
        self.assertIn("named after its address", run_tool("pm4-dump", *arguments, code=2).err)
        for name in ("0x1000", "0x2000"):
            self.write_file(f"memory/{name}.bin", bytes(60))
        self.assertIn("--max-size", run_tool("pm4-dump", *arguments, code=2).err)

"""The .pm4k format: stored format 1 files, and files built from the specification."""

import hashlib
import re
import struct
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import cbor2
import zstandard
from support import FIXTURES, ROOT, Case, run_tool

NOP = struct.pack("<2I", 0xC0001000, 7)
CAPTURE = {"type": "capture", "chip": "navi21", "engine": "gfx"}
BUFFER = {"type": "buffer", "bytes": len(NOP)}
RECORDING = [
    {"type": "recording", "sample_size": 10},
    {"type": "counters", "count": 1, "name": ["X"], "series": [1]},
    {"type": "series", "count": 1, "offset_step": [8]},
    {"type": "track", "tail": True},
    {"type": "tails"},
]
SAMPLES = struct.pack("<QHQH", 100, 3, 200, 4)


def encode_container(streams: Iterable[tuple[int, bytes]], version: int = 1) -> bytes:
    out = b"\x89PM4K\r\n\x1a" + struct.pack("<I", version)
    crc = zlib.crc32(out)
    blocks = [
        (c, s[offset : offset + 100_000])
        for c, s in streams
        for offset in range(0, len(s), 100_000)
    ]
    for channel, payload in [*blocks, (2, b"")]:
        block = struct.pack("<I", channel << 24 | len(payload)) + payload
        crc = zlib.crc32(block, crc)
        out += block + struct.pack("<I", crc)
    return out


def encode_pack(records: list[Any] | bytes, data: bytes = b"", version: int = 1) -> bytes:
    encoded = records if isinstance(records, bytes) else b"".join(map(cbor2.dumps, records))
    return encode_container(enumerate(map(zstandard.compress, (encoded, data))), version)


class SyntheticFiles(Case):
    def test_unknown_keys_records_and_attributes_are_skipped(self) -> None:
        extra = {"later": [1.5, {"a": None}, cbor2.CBORTag(6, b"x")], "zz": -5}
        records = [
            {**CAPTURE, **extra},
            {"type": "facts", "count": 2, "kind": ["weather", "mood"], "text": ["fine", None]},
            {"type": "thumbnail", "bytes": 3, "tail": True},
            {**BUFFER, **extra},
            *RECORDING,
            {"type": "data", "bytes": 2, "arrangement": "unheard-of"},
            {"type": "end"},
            {"type": "comment", "bytes": 1},
            {"type": "data", "bytes": 20, **extra},
            {"type": "end"},
        ]
        data = encode_pack(records, b"PNG" + NOP + b"??" + b"!" + SAMPLES)
        self.assertEqual(run_tool("pm4-dump", "--raw", "-", stdin=data).data, NOP)
        self.assertEqual(run_tool("spm-dump", "--json", "-", stdin=data).json()["totals"], {"X": 7})

    def test_attribute_count_needs_a_kind_list(self) -> None:
        data = encode_pack([CAPTURE, BUFFER, {"type": "facts", "count": 65536}], NOP)
        self.assertIn("has no kinds", run_tool("pm4-dump", "-", stdin=data, code=2).err)

    def test_data_may_come_first_and_in_several_frames(self) -> None:
        frames = [(1, NOP[:3]), (1, NOP[3:]), (0, cbor2.dumps(CAPTURE)), (0, cbor2.dumps(BUFFER))]
        data = encode_container((channel, zstandard.compress(frame)) for channel, frame in frames)
        self.assertEqual(run_tool("pm4-dump", "--raw", "-", stdin=data).data, NOP)

    def test_extraction_stays_inside_the_output_directory(self) -> None:
        name = f"../../{self.directory}/escaped\x1b[2J"
        data = encode_pack([{**CAPTURE, "name": name}, {**BUFFER, "name": name, "file": name}], NOP)
        outside = self.write_file("outside", "kept")
        saved = self.directory / "x" / "capture_000_buffer_000.bin"
        saved.parent.mkdir()
        saved.symlink_to(outside)
        listing = run_tool("pm4-pack", "--extract", saved.parent, "-", stdin=data).out
        self.assertNotIn("\x1b", listing)
        self.assertEqual(set(self.directory.rglob("*")), {outside, saved.parent, saved})
        self.assertEqual((outside.read_text(), saved.read_bytes()), ("kept", NOP))

    def test_invalid_files(self) -> None:
        start = cbor2.dumps(CAPTURE)
        wide = zstandard.ZstdCompressionParameters.from_level(1, window_log=27)
        compressor = zstandard.ZstdCompressor(compression_params=wide).compressobj()
        arranged = {"type": "data", "arrangement": "planes", "row_size": 10}
        cases = [
            (encode_pack([CAPTURE, BUFFER], NOP, version=3), "version 3"),
            (encode_pack([{**CAPTURE, "chip": "gfx99"}]), "unknown chip 'gfx99'"),
            (encode_pack([CAPTURE, {**BUFFER, "kind": "shader"}], NOP), "unknown kind"),
            (encode_pack([CAPTURE, {**BUFFER, "vmid": 256}], NOP), '"vmid" has an invalid value'),
            (
                encode_pack([CAPTURE, {**BUFFER, "ring_size": 2, "rptr": 2}], NOP),
                "is inconsistent",
            ),
            (encode_pack([CAPTURE, {**BUFFER, "bytes": 1 << 50}], NOP), "--max-size"),
            (encode_pack([CAPTURE, {**BUFFER, "bytes": 3 << 30}], NOP), "data channel ends before"),
            (encode_pack([CAPTURE, BUFFER], NOP * 2), "record channel ends early"),
            (encode_pack([CAPTURE, 5]), "has no type"),
            (encode_pack(start + b"\xbf\xff"), "definite length"),
            (encode_pack(start + b"\x9b" + b"\xff" * 8), "definite length"),
            (encode_pack(start + b"\x81" * 100_000), "record channel ends early"),
            (encode_pack(start + b"\x5a\xff\xff\xff\xff" + bytes(17 << 20)), "limit of 16 MiB"),
            (encode_pack(cbor2.dumps({"type": "", "a": [0] * 1_000_000}) * 17), "CBOR items"),
            (
                encode_container([(0, compressor.compress(start) + compressor.flush())]),
                "too much memory",
            ),
            (encode_container([(0, zstandard.compress(start)[:-1])]), "frame is not terminated"),
            (encode_pack(RECORDING), "section has no end"),
            (encode_pack(RECORDING[:2]), "no layout"),
            (
                encode_pack([*RECORDING[:2], {"type": "series", "count": 1 << 40}]),
                "exceeds the limit",
            ),
            (
                encode_pack([*RECORDING[:2], {**RECORDING[2], "offset_step": [10]}]),
                "invalid offset",
            ),
            (
                encode_pack([*RECORDING, {**arranged, "bytes": 15}], bytes(15)),
                "multiple of its row size",
            ),
            (
                encode_pack([*RECORDING, {**arranged, "bytes": 10 << 40}]),
                "multiple of its row size",
            ),
        ]
        for data, message in cases:
            with self.subTest(message):
                self.assertIn(message, run_tool("pm4-pack", "--list", "-", stdin=data, code=2).err)


class Version1(Case):
    """These files are never written again, and their contents never change."""

    MIXED = FIXTURES / "profiler" / "version-1.pm4k"
    RAW = FIXTURES / "profiler" / "version-1-samples.pm4k"

    def get_digests(self, path: Path, code: int) -> str:
        lines = run_tool(
            "pm4-pack", "--json", "--extract", self.directory, path, code=code
        ).records()
        saved = [(self.directory / line["saved"]).read_bytes() for line in lines if "saved" in line]
        return " ".join(hashlib.sha256(data).hexdigest()[:12] for data in saved)

    def test_the_manual_has_every_key_and_word(self) -> None:
        manual = (ROOT / "docs/reference/pm4k.md").read_text().split("```cddl")[1].split("```")[0]
        sources = [ROOT / "formats/pack/records.c", *ROOT.glob("formats/pack/write_*.c")]
        words = {w for path in sources for w in re.findall(r'"([\w-]+)"', path.read_text())}
        self.assertGreater(len(words), 90)
        self.assertEqual({w for w in words if not re.search(rf'\b{w}:|"{w}"', manual)}, set())

    def test_bytes(self) -> None:
        """The digests are those of the manual's Python reader."""
        self.assertEqual(
            self.get_digests(self.MIXED, code=1),
            "cda7f8f44d68 186009cd6a75 e27f1d4b0b13 4b3bfe1c71ec 4131ca3af90c "
            "3fee1cc5edd9 ab7f4571224f 9f5a22bd72a0 3f8e7e9860ce 97242e08f9f0",
        )
        self.assertEqual(
            self.get_digests(self.RAW, code=0), "9712a990665a 5cafe05707e7 def5151eb878"
        )

    def test_captures(self) -> None:
        """The third is a hex dump with a missing line, so its error is stored."""
        listing = run_tool("pm4-pack", "--list", "--json", self.MIXED, code=1)
        self.assertIn("16 bytes are missing", listing.err)
        self.assertEqual(
            [(c["chip"], c["form"]) for c in listing.records("capture")],
            [("gfx1100", "raw"), ("gfx1100", "devcoredump"), ("gfx90a", "hex"), ("gfx90a", "raw")],
        )
        keys = ("kind", "dwords", "unknown", "address", "rptr", "wptr")
        self.assertEqual(
            [tuple(buffer[key] for key in keys) for buffer in listing.records("buffer")],
            [
                ("stream", 4, 0, None, None, None),
                ("memory", 5, 0, "0x800000012000", None, None),
                ("ring", 256, 0, None, 32, 128),
                ("ib", 40, 0, "0xffff800000030000", None, None),
                ("stream", 40, 4, None, None, None),
                ("stream", 1_100_000, 0, None, None, None),
            ],
        )
        hang = run_tool("pm4-hang", "--json", self.MIXED, code=None).records()[1]
        self.assertEqual(
            (hang["ring"], hang["fault_address"], hang["process"], hang["pid"]),
            ("gfx_0.0.0", "0x800000410000", "demo", 4242),
        )

    def test_samples(self) -> None:
        second = run_tool("spm-dump", "--json", "--dispatch=2", self.MIXED).json()
        self.assertEqual(second["totals"]["SQ_CYCLES"], 6 * 4096)
        self.get_digests(self.RAW, code=0)
        files = [path.read_bytes() for path in self.directory.glob("spm_buffer_*.bin")]
        rows = [row for data in files for row in struct.iter_unpack("<160H", data)]
        totals = run_tool("spm-dump", "--json", self.RAW).json()["totals"]
        self.assertEqual(totals["SQ_IFETCH"], sum(sum(row[33::32]) for row in rows))

"""Files that the released pm4-pack wrote in format 1 open completely. Never regenerate them."""

import io
import re
from pathlib import Path
from typing import Any

import cbor2
import zstandard
from support import FIXTURES, MESA, ROOT, Case, run_tool

DIRECTORY = FIXTURES / "pack" / "format-1"
ALL_KEYS = DIRECTORY / "all-keys.pm4k"
MIXED = FIXTURES / "profiler" / "version-1.pm4k"
FILES = sorted([*DIRECTORY.glob("*.pm4k"), *FIXTURES.glob("profiler/version-1*.pm4k")])
FILES_WITH_ERRORS = (ALL_KEYS, MIXED)

# Every record type of format 1, with its keys and, after "=", the values of its enumerations.
FORMAT_1 = {
    "capture": "name form chip fits engine chip_inferred engine_inferred engine=gfx engine=compute",
    "note": "text damage",
    "facts": "count kind value text scope kind=process kind=kernel kind=hung-ring "
    "kind=fault-address kind=fault-status kind=vram-lost kind=register kind=trace-reached "
    "kind=trace-missed kind=fence-signaled kind=fence-emitted kind=api-call",
    "unknown": "bytes",
    "buffer": "bytes tail dwords kind name name_is_path file engine engine_inferred address vmid "
    "first_offset open_start open_end unpadded ring_size rptr wptr driver_wptr engine=gfx "
    "engine=compute kind=ib kind=ring kind=runlist kind=memory kind=foreign",
    "recording": "sample_size name form chip fits interval interval_in_refclk timestamp_hz "
    "xcc_count raw chip_inferred steps_vary",
    "counters": "count series name block event instance chip_units unit description ratio formula",
    "series": "count offset_step storage se sa wgp storage=u16 storage=low16 storage=split32 "
    "storage=u32 storage=u64 storage=f64",
    "remark": "rule text",
    "track": "tail xcc dispatch agent kernel file lost_data",
    "tails": "",
    "data": "bytes arrangement row_size arrangement=planes arrangement=deltas",
    "end": "damage note note_is_damage",
}


def decode_records(data: bytes) -> list[dict[str, Any]]:
    """Decodes the record channel without pm4kit."""
    compressed, offset = b"", 12
    while offset < len(data):
        size = int.from_bytes(data[offset : offset + 3], "little")
        if data[offset + 3] == 0:
            compressed += data[offset + 4 : offset + 4 + size]
        offset += size + 8
    reader = zstandard.ZstdDecompressor().stream_reader(compressed, read_across_frames=True)
    stream = io.BytesIO(reader.readall())
    records = []
    while stream.tell() < len(stream.getbuffer()):
        records.append(cbor2.load(stream))
    return records


def decode_contents(path: Path) -> list[bytes]:
    """Returns the bytes of each buffer and track, from the manual's Python reader."""
    scope: dict[str, Any] = {}
    manual = (ROOT / "docs/reference/pm4k.md").read_text()
    exec(re.findall(r"```python\n(.*?)```", manual, re.S)[0], scope)
    with path.open("rb") as file:
        return [content for _, content in scope["read_pm4k"](file)]


def get_metadata(data: bytes) -> list[dict[str, Any]]:
    """Omits what a repack changes: the compression layout and the name of the input file."""
    records = [record for record in decode_records(data) if record["type"] not in ("data", "pages")]
    for record in records:
        if "paged_size" in record:
            record["bytes"] = record.pop("paged_size")
        if record["type"] in ("capture", "recording"):
            record.pop("name", None)
    return records


class Format1(Case):
    def test_fixtures_cover_every_record_type_and_key(self) -> None:
        actual: dict[str, set[str]] = {}
        for record in (record for path in FILES for record in decode_records(path.read_bytes())):
            keys = actual.setdefault(record.pop("type"), set())
            keys.update(record)
            for key in record.keys() & {"kind", "engine", "storage", "arrangement"}:
                values = record[key] if isinstance(record[key], list) else [record[key]]
                keys.update(f"{key}={value}" for value in values)
        self.assertEqual(actual, {name: set(keys.split()) for name, keys in FORMAT_1.items()})

    def test_every_byte_is_extracted(self) -> None:
        for path in FILES:
            with self.subTest(path.name):
                directory = self.directory / path.stem
                code = int(path in FILES_WITH_ERRORS)
                lines = run_tool(
                    "pm4-pack", "--json", "--extract", directory, path, code=code
                ).records()
                saved = [directory / line["saved"] for line in lines if "saved" in line]
                self.assertTrue([file.read_bytes() for file in saved] == decode_contents(path))

    def test_every_value_survives_a_repack(self) -> None:
        for path in FILES:
            with self.subTest(path.name):
                repacked = run_tool("pm4-pack", "--keep-names", path, code=None).data
                expected, actual = get_metadata(path.read_bytes()), get_metadata(repacked)
                self.assertEqual(len(actual), len(expected))
                for expected_record, record in zip(expected, actual):
                    if expected_record.get("kind") == "foreign":
                        expected_record |= {"kind": "ib", "engine": "sdma"}
                    self.assertEqual(
                        {key: record.get(key) for key in expected_record}, expected_record
                    )

    def test_capture_names_are_read(self) -> None:
        capture = run_tool("pm4-pack", "--list", "--json", ALL_KEYS, code=1).records("capture")[0]
        self.assertEqual(capture["name"], f"{ALL_KEYS}(in.pm4k(synthetic.txt))")

    def test_every_storage_type_is_decoded(self) -> None:
        """Each of the three samples has the same values."""
        values = {
            "U16": 1,
            "LOW16": 0xFFFF,
            "SPLIT32": 0x30002,
            "U32": 70000,
            "U64": 1 << 40,
            "F64": 0.5,
        }
        totals = run_tool("spm-dump", "--json", ALL_KEYS, code=1).json()["totals"]
        self.assertEqual(totals, {name: 3 * value for name, value in values.items()})

    def test_profiler_files_give_the_values_of_their_originals(self) -> None:
        originals = {
            "rdf.pm4k": FIXTURES / "profiler" / "synthetic-rdf.rgp",
            "rocprofv3.pm4k": FIXTURES / "profiler" / "synthetic-rocprofv3.json",
            "rgp.pm4k": MESA / "rgp" / "gfx12-gfx1201-radv-synthetic-values.rgp",
        }
        for name, original in originals.items():
            with self.subTest(name):
                # Version 0.1.0 stored the wrapped hit counts of the .rgp file uncorrected.
                is_rgp = name == "rgp.pm4k"
                result = run_tool(
                    "spm-diff", "--json", original, DIRECTORY / name, code=int(is_rgp)
                )
                self.assertEqual(
                    {record["counter"] for record in result.records()},
                    {f"L{level} cache hit{suffix}" for level in "02" for suffix in ("", ": Hits")}
                    if is_rgp
                    else set(),
                )

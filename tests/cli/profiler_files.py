"""Builders of synthetic profiler files, written from the published layouts."""

import json
import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import zstandard

# PAL's GpuBlock numbers. A Counter is (block, instance, event, values, value size in bytes).
SQ, TCP, GL1C, GL2C, SQ_WGP = 6, 10, 35, 38, 49
Counter = tuple[int, int, int, Sequence[int], int]
NAVI31 = (0x744C, (11, 0, 0))


def pack_array(type_code: str, values: Sequence[float]) -> bytes:
    return struct.pack(f"<{len(values)}{type_code}", *values)


@dataclass(frozen=True)
class Chunk:
    name: str
    version: int
    header: bytes = b""
    data: bytes = b""
    compression: int = 0
    size: int | None = None  # declared uncompressed size, if `data` is compressed

    def compress(self) -> "Chunk":
        return replace(self, data=zstandard.compress(self.data), compression=1, size=len(self.data))


def build_rdf(chunks: Iterable[Chunk], version: int = 3) -> bytes:
    body, index = bytearray(), bytearray()
    for chunk in chunks:
        offset = 32 + len(body)
        body += chunk.header + chunk.data
        index += struct.pack("<16sB3xI", chunk.name.encode(), chunk.compression, chunk.version)
        extents = [
            offset,
            len(chunk.header),
            offset + len(chunk.header),
            len(chunk.data),
            chunk.size or 0,
        ]
        index += pack_array("Q", extents)
    return (
        struct.pack("<8sIIQQ", b"AMD_RDF ", version, 0, 32 + len(body), len(index)) + body + index
    )


def build_asic_info(
    chip: tuple[int, tuple[int, int, int]] = NAVI31, bus: int = 0x300, cus_per_se: int = 16
) -> Chunk:
    data = bytearray(608)
    struct.pack_into("<I", data, 0, bus)
    struct.pack_into("<Q", data, 24, 100_000_000)
    struct.pack_into("<I", data, 48, chip[0])
    struct.pack_into("<II", data, 64, 2, cus_per_se)
    struct.pack_into("<3H", data, 104, *chip[1])
    return Chunk("AsicInfo", 3, data=bytes(data))


def build_session(
    timestamps: Sequence[int], counters: Sequence[Counter], bus: int = 0x300
) -> list[Chunk]:
    header = pack_array("I", [bus, 0, 4096, len(timestamps), len(counters)])
    return [Chunk("SpmSession", 2, header, pack_array("Q", timestamps))] + [
        Chunk(
            "SpmCounterData",
            2,
            pack_array("I", [bus, block, instance, event, width]),
            pack_array("H" if width == 2 else "I", values),
        )
        for block, instance, event, values, width in counters
    ]


def build_derived_chunk(
    index: int, name: str, unit: int, values: Sequence[float], components: Sequence[int] = ()
) -> Chunk:
    text = name.encode()
    header = pack_array("I", [0x300, index, len(components), unit, len(text), 5])
    data = pack_array("d", values) + pack_array("I", components) + text + b"About"
    return Chunk("DerivedSpmCtr", 1, header, data)


def build_sqtt_chunk(chunk_type: int, version: tuple[int, int], body: bytes) -> bytes:
    return struct.pack("<B3xHHI4x", chunk_type, version[1], version[0], 16 + len(body)) + body


def build_spm_db(
    version: tuple[int, int], timestamps: Sequence[int], counters: Sequence[Counter]
) -> bytes:
    is_old = version[0] == 1
    records, values = b"", b""
    for block, instance, event, column, width in counters:
        offset = 8 * len(timestamps) + (16 if is_old else 20) * len(counters) + len(values)
        records += pack_array(
            "I", [block, instance, *((offset, event) if is_old else (event, offset, width))]
        )
        values += pack_array("H" if width == 2 else "I", column)
    sizes = [len(timestamps), len(counters)]
    preamble = [0, *sizes, 4096] if is_old else [0, 40, *sizes, 20, 4096]
    return build_sqtt_chunk(
        8, version, pack_array("I", preamble) + pack_array("Q", timestamps) + records + values
    )


def build_sqtt_file(*chunks: bytes, major: int = 1) -> bytes:
    return struct.pack("<4s4I36x", b"B00P", major, 5, 0, 56) + b"".join(chunks)


def build_counter(
    handle: int,
    name: str,
    instances: dict[int, dict[str, int]],
    agent: int = 42,
    **extra_keys: object,
) -> dict[str, Any]:
    """`instances` maps each instance's id to its index in each dimension."""
    sizes: dict[str, int] = {}
    for coordinates in instances.values():
        sizes.update({key: max(sizes.get(key, 0), index + 1) for key, index in coordinates.items()})
    return {
        "agent_id": {"handle": agent},
        "id": {"handle": handle},
        "name": name,
        "dimensions": [{"name": f"DIMENSION_{k}", "instance_size": n} for k, n in sizes.items()],
        "instances": [
            {
                "instance_id": instance,
                "dimensions": [
                    {"dimension_name": f"DIMENSION_{k}", "index": i} for k, i in coordinates.items()
                ],
            }
            for instance, coordinates in instances.items()
        ],
        **extra_keys,
    }


def build_batch(
    records: Iterable[tuple[int, int, int, object]], dispatch: int = 1, agent: int = 42
) -> dict[str, Any]:
    """A record is a counter's handle, an instance's id, a timestamp and a value."""
    info = {"agent_id": {"handle": agent}, "dispatch_id": dispatch, "kernel_id": dispatch % 2}
    return {
        "dispatch_data": {"dispatch_info": info},
        "records": [
            {"counter_id": {"handle": c}, "instance_id": i, "timestamp": t, "value": v}
            for c, i, t, v in records
        ],
    }


def build_process(
    counters: list[Any], batches: list[Any], agents: dict[int, str] | None = None, **config: object
) -> dict[str, Any]:
    return {
        "metadata": {"config": config},
        "agents": [{"id": {"handle": h}, "name": n} for h, n in (agents or {42: "gfx942"}).items()],
        "counters": counters,
        "kernel_symbols": [
            {"kernel_id": 0, "kernel_name": "_Z5scalePf", "formatted_kernel_name": "scale"},
            {"kernel_id": 1, "kernel_name": "transpose"},
        ],
        "callback_records": {"counter_collection": [], "spm_counter_collection": batches},
    }


def build_rocprof_json(*processes: dict[str, Any], **json_options: Any) -> str:
    return json.dumps({"rocprofiler-sdk-tool": processes}, **json_options)

#!/usr/bin/python3
"""Writes synthetic thread traces and code objects. It shares no code or table with the libraries.

As a program, it regenerates fixtures/traces.
"""

import random
import struct
from dataclasses import dataclass
from pathlib import Path

from profiler_files import Chunk, build_rdf, build_sqtt_chunk, build_sqtt_file
from support import FIXTURES, pack_dwords

FAMILIES = (9, 10, 11, 12)
LOAD_ADDRESS = 0x7F12_3450_0000
TEXT_ADDRESS = 0x1100
USERDATA_2, USERDATA_3 = 0xC342, 0xC343


@dataclass(frozen=True)
class Location:
    slot: int = 0
    simd: int = 0
    cu: int = 0
    sa: int = 0


class Stream:
    """Collects tokens in any order, and encodes them in time order. It traces SIMD 0 of CU 0."""

    def __init__(self, family: int, header_bits: int = 0):
        self.family = family
        self.header_bits = header_bits
        self.tokens = []

    def add(self, time, bits, size, delta_lsb=None, delta_width=0):
        self.tokens.append((time, bits, size, delta_lsb, delta_width))

    def add_gfx9(self, time, bits, size):
        assert time % 4 == 0
        self.add(time, bits, size, 4, 1)

    def start_wave(self, time, at: Location, count=None):
        if self.family == 9:
            bits = at.sa << 5 | at.cu << 6 | at.slot << 10 | at.simd << 14
            self.add_gfx9(time, 3 | bits | (count or 64) << 22, 32)
        else:
            slot_lsb, me_lsb = (15, 22) if self.family == 12 else (13, 23)
            bits = at.sa << 7 | at.simd << 8 | at.cu << 10 | at.slot << slot_lsb | 1 << me_lsb
            self.add(time, 0xC | bits | (count or 127) << 25, 32, 5, 2)

    def end_wave(self, time, at: Location):
        if self.family == 9:
            self.add_gfx9(time, 6 | at.sa << 5 | at.cu << 6 | at.slot << 10 | at.simd << 14, 16)
        else:
            self.add(
                time,
                0x15 | at.sa << 8 | at.simd << 9 | at.cu << 11 | at.slot << 15,
                20,
                5,
                3,
            )

    def write_register(self, time, register, value, is_compute=False):
        if self.family != 9:
            self.add(
                time,
                9 | 1 << 9 | is_compute << 15 | register << 16 | value << 32,
                64,
                4,
                3,
            )
        elif is_compute:
            self.add_gfx9(time, 5 | 1 << 7 | register << 9 | value << 16, 48)
        else:
            self.add_gfx9(time, 2 | 1 << 7 | register << 16 | value << 32, 64)

    def dispatch(self, time, address, threads=64):
        values = {
            7: threads,
            8: 1,
            9: 1,
            0xC: address >> 8 & 0xFFFFFFFF,
            0xD: address >> 40,
        }
        for register, value in values.items():
            self.write_register(time, register, value, is_compute=True)
        if self.family == 9:
            self.write_register(time, 0, 1, is_compute=True)
        else:
            self.add(time, 0x71 | 1 << 16 | 2 << 18 | 0x8001 << 20, 64, 7, 3)

    def write_rgp_marker(self, time, *dwords):
        for index, dword in enumerate(dwords):
            self.write_register(time, USERDATA_2 + index % 2, dword)

    def write_load_marker(self, time, code_id, address, size=0x10000):
        fields = {
            2: address & 0xFFFFFFFF,
            3: address >> 32,
            1: size,
            4: 0,
            0: code_id << 2,
        }
        for field, value in fields.items():
            self.write_register(time, USERDATA_2, 4 | field << 8)
            self.write_register(time, USERDATA_2, value)

    def read_clock(self, time, ticks):
        if self.family == 9:
            for value in (5, ticks & 0xFFFFFFFF, ticks >> 32, ticks & 0xFFFFFFFF):
                self.write_register(time, USERDATA_3, value)
        elif self.family == 10:
            self.add(time, 1 | 2 << 14 | ticks << 16, 64)
        elif self.family == 11:
            self.add(time, 1 | 1 << 9 | ticks % (1 << 36) << 12, 48)
        else:
            self.add(time, 1 | 1 << 7 | ticks << 12, 64)

    def lose_tokens(self, time):
        if self.family == 9:
            self.add(time, 2 << 13, 16)
        elif self.family == 10:
            self.add(time, 0x51 | 1 << 16, 24, 7, 9)
        else:
            self.add(time, 1 | 1 << 8, 48 if self.family == 11 else 64)

    def issue_gfx9(self, time, slot, status):
        self.add_gfx9(time, 13 | status << 8 + 2 * slot, 32)

    def issue(self, time, slot, operation):
        """`operation` is a number, "valu" or "immed"."""
        if self.family == 9:
            self.issue_gfx9(time, slot, 3 if operation == "immed" else 2)
            if operation != "immed":
                self.add_gfx9(
                    time,
                    10 | slot << 5 | (5 if operation == "valu" else operation) << 11,
                    16,
                )
        elif operation == "valu":
            self.add(time, 3 | slot << 7, 12, 3, 3)
        elif operation == "immed":
            self.add(time, 0xD | slot << 7, 12, 4, 3)
        elif self.family == 12:
            self.add(time, 2 | slot << 7 | operation << 12, 20, 3, 3)
        else:
            self.add(time, 2 | slot << 8 | operation << 13, 20, 4, 3)

    def stall(self, time, slot):
        if self.family == 9:
            self.issue_gfx9(time, slot, 1)
        else:
            self.add(time + (self.family != 12), 0x14 | 1 << 8 + slot, 24, 5, 3)

    def jump(self, time, slot, address):
        if self.family == 9:
            self.add_gfx9(time, 11 | slot << 5 | address // 4 << 16, 64)
        else:
            self.add(
                time,
                0x21 | slot << 11 | address // 4 << 16,
                72 if self.family == 12 else 64,
                8,
                3,
            )

    def encode_delay(self, units):
        """Returns the (bits, size) of tokens that only advance the time."""
        if self.family == 9:
            return [(min(255, units - done) << 4, 16) for done in range(0, units, 255)]
        if units < 4:
            return [(0xE | units << 4, 8)] if units else []
        if units < 20:
            return [(8 | units - 4 << 4, 8)]
        if self.family == 10:
            return [(1 | 1 << 14 | units << 16, 64)]
        return [(1 | units << 12, 48 if self.family == 11 else 64)]

    def encode_tokens(self) -> bytes:
        """Returns whole 32-byte blocks, which from gfx10 on start with the header."""
        version = {10: 2, 11: 3, 12: 4}.get(self.family)
        encoded = [(0x11 | version << 7 | self.header_bits, 64)] if version else []
        previous_time = 0
        for time, bits, size, delta_lsb, delta_width in sorted(
            self.tokens, key=lambda token: token[0]
        ):
            units = (time - previous_time) // (4 if self.family == 9 else 1)
            delta = min(units, (1 << delta_width) - 1)
            encoded += self.encode_delay(units - delta)
            encoded.append((bits | delta << (delta_lsb or 0), size))
            previous_time = time
        nibbles = "".join(f"{bits:0{size // 4}x}"[::-1] for bits, size in encoded)
        nibbles += "0" * (-len(nibbles) % 64)
        return bytes.fromhex(nibbles[::-1])[::-1]

    def encode(self) -> bytes:
        header = struct.pack("<Q", 0xF8011) if self.family == 9 else b""
        return header + self.encode_tokens()


# Name: (category, operation on gfx9 and later, the dwords on gfx9, gfx10, gfx11 and gfx12).
INSTRUCTIONS = {
    "load_scalar": (
        "smem",
        (0, 1),
        [0xC0060000, 0],
        [0xF4040000, 0xFA000000],
        [0xF4040000, 0xF8000000],
        [0xF4002000, 0xF8000000],
    ),
    "wait_scalar": (
        "immed",
        ("immed",) * 2,
        [0xBF8CC07F],
        [0xBF8CC07F],
        [0xBF89FC07],
        [0xBFC70000],
    ),
    "load": (
        "vmem",
        (2, 47),
        [0xDC508000, 1 << 24],
        [0xDC308000, 1 << 24],
        [0xDC520000, 1 << 24],
        [0xEE050000, 1, 0],
    ),
    "store": (
        "vmem",
        (3, 49),
        [0xDC708000, 0x100],
        [0xDC708000, 0x100],
        [0xDC6A0000, 0x100],
        [0xEE068000, 1 << 23, 0],
    ),
    "wait_0": (
        "immed",
        ("immed",) * 2,
        [0xBF8C0F70],
        [0xBF8C3F70],
        [0xBF8903F7],
        [0xBFC00000],
    ),
    "wait_1": (
        "immed",
        ("immed",) * 2,
        [0xBF8C0F71],
        [0xBF8C3F71],
        [0xBF8907F7],
        [0xBFC00001],
    ),
    "add": ("valu", ("valu",) * 2, [0x02040501], *[[0x06040501]] * 3),
    "multiply": (
        "valu",
        ("valu",) * 2,
        [0x0A0404FF, 0x40400000],
        *[[0x100404FF, 0x40400000]] * 3,
    ),
    "count": ("salu", (1, 0), *[[0x81028102]] * 4),
    "branch": ("next", (13, 4), [0xBF850000], [0xBF850000], [0xBFA20000], [0xBFA20000]),
    "set_pc": ("salu", (7, 5), [0xBE801D00], [0xBE802000], [0xBE804800], [0xBE804800]),
    "barrier": (None, None, [0xBF8A0000], [0xBF8A0000], [0xBFBD0000], [0xBF94FFFF]),
    "wait_alu": (None, None, [], [0xBFA30000], [0xBF880000], [0xBF880000]),
    "delay": (None, None, [], [], [0xBF870000], [0xBF870000]),
    "end": (
        "message",
        (15, None),
        [0xBF810000],
        [0xBF810000],
        [0xBFB00000],
        [0xBFB00000],
    ),
}
LOOP = (
    "load_scalar wait_scalar loop: load load wait_1 add wait_0 delay multiply count branch "
    "store end"
)


class Program:
    """A list of instruction names. A `branch` goes back to `loop:`."""

    def __init__(self, family: int, source: str = LOOP):
        self.family = family
        self.names, self.offsets, dwords = [], [], []
        for name in source.split():
            if name == "loop:":
                self.loop_index = len(self.names)
                continue
            encoding = list(INSTRUCTIONS[name][family - 7])
            self.names.append(name)
            self.offsets.append(4 * len(dwords))
            if name == "branch":
                encoding[0] |= self.offsets[self.loop_index] // 4 - len(dwords) - 1 & 0xFFFF
            dwords += encoding
        self.code = pack_dwords(dwords)

    def list_steps(self, iteration_count):
        """Yields the offset, name, category and operation of each instruction that has a record."""
        index = 0
        while index < len(self.names):
            name = self.names[index]
            category, operations = INSTRUCTIONS[name][:2]
            iteration_count -= name == "branch"
            is_taken = name == "branch" and iteration_count > 0
            if is_taken:
                category, operations = "jump", (12, 3)
            if category:
                yield self.offsets[index], name, category, operations[self.family != 9]
            index = self.loop_index if is_taken else index + 1


@dataclass
class Record:
    offset: int
    category: str
    time: int
    stall: int
    duration: int


def run_wave(stream, program, slot, begin, generator, iteration_count=3, memory_cycles=200):
    """Adds a traced wave with random delays. Returns its records and the time of its end token."""
    step = 4 if stream.family == 9 else 1
    records, last_end = [], begin + step
    stream.start_wave(begin, Location(slot))
    for offset, name, category, operation in program.list_steps(iteration_count):
        start = last_end + step * generator.choice([0, 0, 1, 9])
        stall = step * generator.choice([0, 0, 1, 2, 30])
        if category == "immed":
            start = last_end
            stall += memory_cycles if name in ("wait_1", "wait_scalar") else 0
        if operation is None:
            records.append(Record(offset, category, last_end, 0, 7))
            last_end += 7
            break
        stream.issue(start + stall, slot, operation)
        if stall and category != "immed":
            stream.stall(start, slot)
        counted_stall = stall + 4 * (category == "immed" and stream.family == 9)
        records.append(Record(offset, category, start, counted_stall, stall + step))
        last_end = start + stall + step
    stream.end_wave(last_end, Location(slot))
    return records, last_end


def pack_message(value) -> bytes:
    """Encodes the subset of MessagePack that the pipeline hash needs."""
    if isinstance(value, int):
        return bytes([value]) if value < 128 else b"\xcf" + value.to_bytes(8, "big")
    if isinstance(value, str):
        return bytes([0xA0 | len(value)]) + value.encode()
    return bytes([0x90 | len(value)]) + b"".join(map(pack_message, value))


def build_elf(family, code, symbols=None, pipeline_hash=None) -> bytes:
    """`symbols` maps names to offsets in `code`. With a hash, it is relocatable, as Mesa's are."""
    text_address = 0 if pipeline_hash else TEXT_ADDRESS
    strings, table = b"\0.text\0", bytes(24)
    for name, offset in (symbols or {"scale": 0}).items():
        table += struct.pack("<IBBHQQ", len(strings), 0x12, 0, 1, text_address + offset, 0)
        strings += name.encode() + b"\0"
    metadata = b"\x81" + pack_message(".internal_pipeline_hash") + pack_message(pipeline_hash or [])
    note = (
        struct.pack("<III8s", 7, len(metadata), 32, b"AMDGPU") + metadata if pipeline_hash else b""
    )
    body, headers = b"", bytes(64)
    for kind, flags, address, data, link, entry_size in [
        (1, 6, text_address, code, 0, 0),
        (2, 0, 0, table, 3, 24),
        (3, 0, 0, strings, 0, 0),
        (7, 0, 0, note, 0, 0),
    ]:
        extent = (64 + len(body), len(data))
        headers += struct.pack(
            "<IIQQQQIIQQ",
            kind == 1,
            kind,
            flags,
            address,
            *extent,
            link,
            link > 0,
            4,
            entry_size,
        )
        body += data + bytes(-len(data) % 8)
    target = {9: 0x4C, 10: 0x36, 11: 0x41, 12: 0x4E}[family]
    fields = (
        1 if pipeline_hash else 3,
        224,
        1,
        0,
        0,
        64 + len(body),
        target,
        64,
        0,
        0,
        64,
        5,
        3,
    )
    return struct.pack("<16sHHIQQQIHHHHHH", b"\x7fELF\2\1\1\x40", *fields) + body + headers


@dataclass
class Pipeline:
    elf: bytes
    hash: tuple[int, int]
    address: int
    name: str = ""


def build_sqtt_rgp(streams, pipelines, extra_chunks=()) -> bytes:
    chunks, position = [], 56
    for se, stream in enumerate(streams):
        data = stream.encode_tokens()
        version = {9: 6, 10: 7}.get(stream.family, stream.family)
        chunks.append(build_sqtt_chunk(1, (0, 2), struct.pack("<IIHHI", se, version, 1, 0, 0)))
        position += len(chunks[-1])
        chunks.append(
            build_sqtt_chunk(2, (0, 0), struct.pack("<II", position + 24, len(data)) + data)
        )
        position += len(chunks[-1])
    tables = {
        9: [struct.pack("<I", len(item.elf)) + item.elf for item in pipelines],
        11: [struct.pack("<3Q64s", 1, *item.hash, item.name.encode()) for item in pipelines],
        10: [struct.pack("<II4Q", 0, 0, item.address, *item.hash, 0) for item in pipelines[::-1]],
    }
    for kind, records in tables.items():
        header = struct.pack("<4I", 0, 0, len(records[0]), len(records))
        chunks.append(build_sqtt_chunk(kind, (0, 0), header + b"".join(records)))
    return build_sqtt_file(*chunks, *extra_chunks)


def build_rdf_rgp(streams, pipelines, is_compressed=False, extra_chunks=()) -> bytes:
    chunks = []
    for se, stream in enumerate(streams):
        data = stream.encode_tokens()
        version = {9: 6, 10: 7}.get(stream.family, stream.family)
        header = struct.pack("<6IQII", 0x300, se, version, 1, 0, 0, 1 << 20, 1, 0)
        chunk = Chunk(name="SqttData", version=5, header=header, data=data)
        chunks.append(chunk.compress() if is_compressed else chunk)
    for item in pipelines:
        header = struct.pack("<3Q", 0x300, *item.hash)
        chunks.append(Chunk(name="CodeObject", version=2, header=header, data=item.elf))
    tables = {
        "COLoadEvent": [
            struct.pack("<II4Q", 0x300, 0, item.address, *item.hash, 0) for item in pipelines
        ],
        "PsoCorrelation": [
            struct.pack("<4Q64s", 0x300, 1, *item.hash, item.name.encode()) for item in pipelines
        ],
    }
    for name, records in tables.items():
        header = struct.pack("<I", len(records))
        chunks.append(Chunk(name=name, version=3, header=header, data=b"".join(records)))
    return build_rdf([*chunks, *extra_chunks])


def simulate_dispatch(
    program, seed=0, round_count=2, address=LOAD_ADDRESS + TEXT_ADDRESS, **options
):
    """Returns a stream of rounds of 4 traced and 12 other waves, and the expected records."""
    generator = random.Random(seed)
    stream = Stream(program.family)
    stream.dispatch(400, address)
    waves, begin = [], 1000
    for _ in range(round_count):
        ends = []
        for slot in range(4):
            records, end = run_wave(stream, program, slot, begin + 8 * slot, generator, **options)
            waves.append((slot, begin + 8 * slot, end, records))
            ends.append(end)
            for cu in range(1, 4):
                stream.start_wave(begin + 8 * slot, Location(slot, cu=cu))
                stream.end_wave(end - 4 * cu, Location(slot, cu=cu))
        begin = max(ends) + 4
    stream.end_time = begin
    return stream, waves


def write_rocprof_run(directory: Path, program, dispatch=1, process=77, code_id=1, **options):
    """Writes two engines and their code, with the names that rocprofv3 gives them."""
    directory.mkdir(parents=True, exist_ok=True)
    for se in range(2):
        stream, _ = simulate_dispatch(program, seed=se, **options)
        stream.write_load_marker(200, code_id, LOAD_ADDRESS)
        stream.read_clock(100, 5_000_000)
        stream.read_clock(20_100, 5_001_000)
        (directory / f"{process}_42_shader_engine_{se}_{dispatch}.att").write_bytes(stream.encode())
    name = f"{process}_gfx{program.family}_code_object_id_{code_id}.out"
    (directory / name).write_bytes(build_elf(program.family, program.code))


def write_fixtures(directory: Path):
    write_rocprof_run(directory / "before", Program(11))
    hoisted = LOOP.replace("loop: load load wait_1", "load load wait_1 loop:")
    write_rocprof_run(directory / "after", Program(11, hoisted))
    for family, build in zip(FAMILIES, (build_sqtt_rgp, build_rdf_rgp) * 2):
        program = Program(family)
        stream, _ = simulate_dispatch(program, round_count=1, address=LOAD_ADDRESS)
        stream.write_rgp_marker(300, 6 << 7 | 1 << 31, 0, 1, 16 if family == 9 else 8, 1, 1)
        elf = build_elf(family, program.code, {"_amdgpu_cs_main": 0}, (1 << 60, 2))
        pipeline = Pipeline(elf, (1 << 60, 2), LOAD_ADDRESS, "scale")
        (directory / f"gfx{family}.rgp").write_bytes(build([stream], [pipeline]))


if __name__ == "__main__":
    write_fixtures(FIXTURES / "traces")

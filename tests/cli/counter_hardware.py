"""A model of the counter hardware. It executes a counter program and reports what is measured.

It shares no code or table with the libraries. The gfx9 facts are from aqlprofile's tables in
fixtures/reference, and the later ones from PAL and Mesa 26.3. It was not compared with a GPU.
A register that a program does not write has the value None, which equals no programmed value.
"""

import functools
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from support import REFERENCE, read_tsv, unpack_dwords

GRBM_GFX_INDEX, CP_PERFMON_CNTL, COMPUTE_ENABLE = 0xC200, 0xD808, 0x2E0B
SQ_CTRL, SQ_MASK, SQ_CTRL2 = 0xD9E0, 0xD9E1, 0xD9E2
SPM_CNTL, RING_LOW, RING_HIGH, RING_SIZE, DELAY_MAX = 0xDC80, 0xDC81, 0xDC82, 0xDC83, 0xDCA4
BROADCAST = 0xE0000000
CS_PARTIAL_FLUSH, PERFCOUNTER_START, PERFCOUNTER_STOP, PERFCOUNTER_SAMPLE = 7, 0x17, 0x18, 0x1B
TIMESTAMP_START = 0x1234_5678_0000
L2_CHANNEL_COUNTS = {"gfx1100": 24, "gfx1101": 16, "gfx1151": 8, "gfx1201": 32}


def get_bits(value: int, low: int, high: int) -> int:
    return value >> low & (2 << high - low) - 1


def split_packets(words: list[int]) -> Iterator[tuple[int, list[int]]]:
    """Yields the offset and the dwords of each packet."""
    offset = 0
    while offset < len(words):
        header = words[offset]
        length = 1 if header >> 8 == 0xFFFF10 else get_bits(header, 16, 29) + 2
        yield offset, words[offset : offset + length]
        offset += length


class Source(NamedTuple):
    """An event on one unit. A level that the block does not have is None."""

    block: str
    event: int
    se: int | None
    sa: int | None
    instance: int  # the WGP, for SQ from gfx11 on


Counts = Callable[[Source, int], int]  # the count of a source in sample number n


@dataclass
class Block:
    name: str
    selects: list[int]  # SPM select registers, in the order of their counters
    lanes: str = "packed"  # two 16-bit counters in a select; "single": one; "wide": one of 32 bits
    levels: str = ""  # the GRBM_GFX_INDEX fields that it decodes: any of "se", "sa", "instance"
    delay_register: int = 0
    pmc_rows: list[tuple[int, int, int]] = field(default_factory=list)  # select, low, high


def get_level(chip: str) -> int:
    return int(chip[3:-2])


@functools.cache
def load_blocks(chip: str) -> dict[tuple[bool, int], Block]:
    """The blocks that the tests use, by (is global, mux block number)."""
    level = get_level(chip)
    source = {10: "gfx1030", 11: "gfx1100", 12: "gfx1201"}.get(level, chip)
    source = source if level >= 9 else "gfx900"
    rows = [r for r in read_tsv(REFERENCE / "tables" / "counter_regs.tsv") if r["chip"] == source]

    def get_addresses(block: str, *columns: str) -> list[tuple[int, ...]]:
        return [
            tuple(int(row[column].replace("-", "0"), 16) for column in columns)
            for row in rows
            if row["block"] == block
        ]

    blocks = {(True, -1): Block("GRBM", [])}
    if level <= 9:
        for row in read_tsv(REFERENCE / "tables" / "spm_blocks.tsv"):
            if row["chip"] != source:
                continue
            name, is_global = row["block"], row["scope"] == "global"
            columns = ["select"] if name == "SQ" else ["select", "select1"]
            blocks[is_global, int(row["spm_block_id"])] = Block(
                name,
                [address for pair in get_addresses(name, *columns) for address in pair],
                "wide" if name == "SQ" else "packed",
                ("" if is_global else "se ") + ("instance" if int(row["instances"]) > 1 else ""),
                int(row["delay_reg"], 16),
            )
    else:
        sq = list(range(0xD9C0, 0xD9D0))
        blocks[True, 8] = Block("GL2C", list(range(0xDB80, 0xDB84)), levels="instance")
        blocks[False, 5] = Block("TA", [0xDAC0, 0xDAC1], levels="se sa instance")
        blocks[False, 7] = Block("TCP", list(range(0xDB40, 0xDB44)), levels="se sa instance")
        if level == 10:
            blocks[False, 9] = Block("SQ", sq, "wide", "se")
        else:
            blocks[False, 17] = Block("SQ", sq, "single", "se sa instance")
    for block in blocks.values():
        block.pmc_rows = [
            (s, lo, hi) for s, lo, hi in get_addresses(block.name, "select", "lo", "hi")
        ]
    return blocks


class Route(NamedTuple):
    """What one word of an SPM sample contains."""

    source: Source
    mode: int  # 1: 16 bits, clamped; 2: 16 bits, wrapping; 3 and 4: 32 bits
    is_high_half: bool
    modifiers: tuple[object, ...]  # every other value that changes the count


class Hardware:
    """One XCC. With `is_legacy`, units are addressed as Mesa 25 assumed."""

    def __init__(self, chip: str, begin: bytes = b"", xcc: int = 0, is_legacy: bool = False):
        self.chip, self.level, self.xcc = chip, get_level(chip), xcc
        self.is_legacy = is_legacy
        self.blocks = load_blocks(chip)
        # The address registers of the global and the SE RAM. The data port is the next register.
        self.ports = {9: (0xDC9B, 0xDC85), 10: (0xDC89, 0xDC87)}.get(self.level, (0xDC88, 0xDC8A))
        self.index = BROADCAST
        self.writes: dict[int, list[tuple[int, int]]] = {}
        self.rams: dict[int | None, dict[int, int]] = {se: {} for se in (None, *range(8))}
        self.pointers: dict[int | None, int | None] = dict.fromkeys(self.rams)
        self.is_graphics = False  # the graphics engine filters repeated writes
        self.is_window_open = False
        self.is_busy = True  # earlier work may still run
        self.counted: list[str] | None = None  # what PMC has counted since its reset
        self.latched: tuple[str, ...] | None = None
        self.workload_writes: dict[int, list[tuple[int, int]]] = {}
        self.workload_index = BROADCAST
        self.cache: dict[int, object] = {}  # dwords in L2 that the CPU does not see yet
        self.memory: dict[int, object] = {}
        self.execute(unpack_dwords(begin))

    def execute(self, words: list[int]) -> None:
        skip_end = 0
        for offset, (header, *body) in split_packets(words):
            opcode = get_bits(header, 8, 15)
            if offset < skip_end:
                continue
            if opcode in (0x76, 0x79):  # SET_SH_REG, SET_UCONFIG_REG
                first = (0x2C00 if opcode == 0x76 else 0xC000) + get_bits(body[0], 0, 15)
                for address, value in enumerate(body[1:], first):
                    if not self.is_filtered(header, address, value):
                        self.write(address, value)
            elif opcode == 0x37 and get_bits(body[0], 8, 11) == 0:  # WRITE_DATA to registers
                for step, value in enumerate(body[3:]):
                    self.write(body[1] + (0 if get_bits(body[0], 16, 16) else step), value)
            elif opcode == 0x23 and not body[0] >> 24 + self.xcc & 1:  # PRED_EXEC
                skip_end = offset + 2 + get_bits(body[0], 0, 13)
            elif opcode == 0x46:
                self.send_event(get_bits(body[0], 0, 5))
            elif opcode == 0x40:
                self.copy_data(body)
            elif opcode == 0x58:
                self.write_back(body)

    def is_filtered(self, header: int, address: int, value: int) -> bool:
        if not self.is_graphics or header & 4 or address == GRBM_GFX_INDEX:
            return False
        return address in self.writes and self.writes[address][-1][1] == value

    def write(self, address: int, value: int) -> None:
        self.writes.setdefault(address, []).append((self.index, value))
        if address == GRBM_GFX_INDEX:
            self.index = value
        elif address == CP_PERFMON_CNTL:
            if get_bits(value, 0, 3) == 0:
                self.counted, self.latched = [], None
            elif get_bits(value, 0, 3) == 1 and self.is_busy and self.counted == []:
                self.counted = ["earlier work"]
            if value & 0x400:
                self.latch()
        ses = range(8) if get_bits(self.index, 31, 31) else [get_bits(self.index, 16, 23)]
        segments: list[list[int | None]] = [[None], [se for se in ses if se < 8]]
        for port, reached in zip(self.ports, segments):
            for se in reached:
                pointer = self.pointers[se]
                if address == port:
                    self.pointers[se] = value
                elif address == port + 1 and pointer is not None:
                    self.rams[se][pointer] = value
                    self.pointers[se] = pointer + 1

    def send_event(self, event: int) -> None:
        if event == CS_PARTIAL_FLUSH:
            self.is_busy = False
        elif event in (PERFCOUNTER_START, PERFCOUNTER_STOP):
            self.is_window_open = event == PERFCOUNTER_START
        elif event == PERFCOUNTER_SAMPLE:
            self.latch()

    def latch(self) -> None:
        if self.counted is not None:
            self.latched = (*self.counted, "unfinished" if self.is_busy else "finished")

    def read(self, address: int, levels: str = "", unit: tuple[int, ...] = (0, 0, 0)) -> int | None:
        """The value in one (se, sa, instance), of a register that exists at `levels`."""
        fields = zip(("se", "sa", "instance"), (31, 29, 30), (16, 8, 0), unit)
        decoded = [(bit, low, number) for name, bit, low, number in fields if name in levels]
        for index, value in reversed(self.writes.get(address, [])):
            if all(index >> bit & 1 or index >> low & 255 == n for bit, low, n in decoded):
                return value
        return None

    def read_field(self, address: int, low: int, high: int, se: int | None = None) -> int | None:
        value = self.read(address) if se is None else self.read(address, "se", (se, 0, 0))
        return None if value is None else get_bits(value, low, high)

    def get_gates(self, block: Block, se: int, is_spm: bool) -> tuple[object, ...]:
        """The shared registers that decide whether a block counts."""
        gates: list[object] = [self.read_field(COMPUTE_ENABLE, 0, 0), self.index >> 29]
        gates.append(self.read_field(CP_PERFMON_CNTL, 8, 9))
        if self.level in (8, 9) or (is_spm and self.level == 10):
            gates.append(self.read_field(0xDCBF if self.level <= 9 else 0xDCE4, 0, 0))
        if block.name == "SQ":
            stages = self.read_field(SQ_CTRL, 0, 6, se)
            existing_stages = 0x7F if self.level <= 8 else 0x57 if self.level <= 10 else 0x55
            gates.append(stages and stages & existing_stages)
            if self.level <= 9:
                gates.append(self.read_field(SQ_MASK, 0, 31, se))
            if self.chip in ("gfx942", "gfx950"):
                gates.append(self.read_field(SQ_CTRL, 16, 31, se))  # VMID_MASK
            if self.level >= 11 and not is_spm:
                gates.append(self.read_field(SQ_CTRL2, 0, 16, se))
        if is_spm and self.level >= 10:
            events = (0xC448, 0, 1) if self.level == 12 else (0xC440, 24, 25)
            gates += [self.read_field(*events), self.is_window_open or not self.is_graphics]
        return tuple(gates)

    # PMC

    def run_workload(self) -> None:
        if self.read_field(CP_PERFMON_CNTL, 0, 3) == 1 and self.counted is not None:
            self.counted.append("workload")
        self.is_busy = True
        self.workload_writes = {address: list(writes) for address, writes in self.writes.items()}
        self.workload_index = self.index

    def read_result(self, address: int) -> object:
        """Describes the dword that a read of a register returns."""
        for block in self.blocks.values():
            for select, low, high in block.pmc_rows:
                if address in (low, high):
                    fields = (("se", 31, 16), ("sa", 29, 8), ("instance", 30, 0))
                    unit = tuple(
                        get_bits(self.index, lsb, lsb + 7)
                        if name in block.levels and not self.index >> bit & 1
                        else 0
                        for name, bit, lsb in fields
                    )
                    current = self.writes, self.index
                    self.writes, self.index = self.workload_writes, self.workload_index
                    value = self.read(select, block.levels, unit)
                    gates = self.get_gates(block, unit[0], False)
                    self.writes, self.index = current
                    if value is not None and block.lanes == "packed":
                        value &= ~0xFFC00  # PERF_SEL1 serves SPM only
                    return self.xcc, block.name, unit, value, address == high, gates, self.latched
        return "register", address

    def copy_data(self, body: list[int]) -> None:
        if get_bits(body[0], 8, 11) not in (1, 2, 5):
            return
        destination = get_bits(body[4] << 32 | body[3], 2, 47) * 4
        for step in range(1 + get_bits(body[0], 16, 16)):
            is_register = get_bits(body[0], 0, 3) in (0, 4)
            value = self.read_result(body[1] + step) if is_register else "not a counter"
            self.cache[destination + 4 * step] = value

    def write_back(self, body: list[int]) -> None:
        if not (get_bits(body[6], 15, 15) if self.level >= 10 else body[0] & 0x840000):
            return
        first = get_bits(body[4] << 32 | body[3], 0, 39) << 8
        size = get_bits(body[2] << 32 | body[1], 0, 39) << 8
        self.memory |= {key: value for key, value in self.cache.items() if 0 <= key - first < size}

    # SPM

    def get_segments(self) -> list[tuple[int | None, int]]:
        """The RAMs that make a sample, with their line counts."""
        if self.level == 9:
            size, core1 = self.read(0xDC84) or 0, self.read(0xDCAF) or 0
            global_lines = get_bits(size, 11, 15)
            lines = [get_bits(size, low, low + 4) for low in (16, 21, 26)]
            lines.append(get_bits(size, 0, 7) - global_lines - sum(lines))
            lines += [get_bits(core1, low, low + 4) for low in (12, 17, 22, 27)]
        elif self.level == 10:
            global_lines = self.read_field(0xDCA0, 8, 15) or 0
            lines = list(struct.pack("<I", self.read(0xDC9F) or 0))
        else:
            size = self.read(0xDC87) or 0
            global_lines, se_lines = get_bits(size, 16, 23), get_bits(size, 24, 31)
            se_count = (get_bits(size, 0, 15) - global_lines) // se_lines if se_lines else 0
            lines = [se_lines] * min(se_count, 8)
        return [(None, global_lines), *enumerate(lines)]

    def locate_unit(self, block: Block, instance: int) -> tuple[int, list[int]] | None:
        """For a mux instance: the unit's number, and the GRBM instances that hold its select."""
        if block.lanes == "single" and self.is_legacy:
            return instance, [4 * instance if instance < 4 else 32 + 4 * (instance - 4)]
        if block.lanes == "single":  # one select in each SIMD
            wgp = instance // 2
            return None if instance % 2 else (wgp, list(range(4 * wgp, 4 * wgp + 4)))
        if self.level < 10 or self.is_legacy:
            return instance, [instance]
        if block.name == "GL2C" and self.level >= 11:
            instance = instance // 2 + instance % 2 * L2_CHANNEL_COUNTS[self.chip] // 2
        if block.name == "GL2C":
            return instance, [instance]
        wgp = instance // 2
        if self.chip.startswith("gfx101") and wgp >= 3:  # below the SPI
            wgp += 8 - 3
        return instance, [wgp << 2 | instance % 2]

    def get_route(self, se: int | None, word: int) -> Route | None:
        if self.level >= 11:
            ranges = ((0, 4), (5, 9), (10, 10), (11, 15))
            counter, instance, sa, number = (get_bits(word, *bits) for bits in ranges)
        else:
            counter, instance = get_bits(word, 0, 5), get_bits(word, 11, 15)
            number = get_bits(word, 6, 10 if self.level == 9 else 9)
            sa = get_bits(word, 10, 10) if self.level == 10 else 0
        block = self.blocks.get((se is None, number))
        location = block and self.locate_unit(block, instance)
        if not block or not location or word == 0xFFFF:
            return None
        instance, targets = location

        def read_select(index: int) -> int | None:
            address = block.selects[index] if index < len(block.selects) else 0
            values = {self.read(address, block.levels, (se or 0, sa, each)) for each in targets}
            return values.pop() if len(values) == 1 else None

        wire, is_odd = divmod(counter, 2)
        select = read_select(2 * wire if block.lanes == "single" else wire)
        mode = get_bits(select or 0, 20, 23)
        if block.lanes == "packed" and not mode:
            mode = get_bits(read_select(wire & ~1) or 0, 20, 23)
        is_second = is_odd and mode < 3
        if is_second and block.lanes == "single":
            select = read_select(counter)
            mode = get_bits(select or 0, 20, 23)
        if select is None or not mode:
            return None
        is_packed = block.lanes == "packed"
        event = get_bits(select >> 10 * is_second, 0, 9) if is_packed else get_bits(select, 0, 8)
        modifiers = [select & (0xFF000000 if is_packed else 0xFF0FFE00)]
        modifiers += self.get_gates(block, se or 0, True)
        if block.delay_register:
            delay = self.read(block.delay_register, block.levels, (se or 0, sa, instance))
            modifiers += [delay and delay & 0xFF, self.read_field(DELAY_MAX, 0, 7)]
        source = Source(block.name, event, se, sa if "sa" in block.levels else None, instance)
        return Route(source, mode, bool(is_odd and mode >= 3), tuple(modifiers))

    def get_sample_layout(self) -> tuple[list[int | None], list[Route | None]]:
        """The first four mux words, which should select the timestamp, and the other routes."""
        words = []
        for se, line_count in self.get_segments():
            for position in range(16 * line_count):
                dword = self.rams[se].get(position // 2)
                words.append((se, None if dword is None else dword >> 16 * (position % 2) & 0xFFFF))
        routes = [None if word is None else self.get_route(se, word) for se, word in words[4:]]
        return [word for _, word in words[:4]], routes

    def generate_samples(self, counts: Counts, sample_count: int) -> bytes:
        timestamp, routes = self.get_sample_layout()
        assert self.read_field(CP_PERFMON_CNTL, 4, 7) == 1, "SPM is not running"
        assert timestamp == ([*range(0xF840, 0xF844)] if self.level >= 11 else [0xF0F0] * 4)
        interval = self.read_field(SPM_CNTL, 16, 31) or 0
        data = b""
        for sample in range(sample_count):
            data += struct.pack("<Q", TIMESTAMP_START + sample * interval)
            for route in routes:
                value = 0xBAD
                if route:
                    value = counts(route.source, sample) >> 16 * route.is_high_half
                    value = min(value, 0xFFFF) if route.mode == 1 else value
                data += struct.pack("<H", value & 0xFFFF)
        return data

    def generate_ring(self, counts: Counts, sample_count: int) -> bytes:
        """The samples as RADV finds them, after the amount written."""
        data = self.generate_samples(counts, sample_count)
        return struct.pack("<I28x", len(data) // (32 if self.level == 11 else 1)) + data


def measure_spm(chip: str, streams: list[list[int]], is_graphics: bool) -> object:
    """Everything that decides the samples of a workload between the begin and end streams."""
    hardware = Hardware(chip)
    hardware.is_graphics = is_graphics
    hardware.execute(streams[0])
    ring = [(RING_LOW, 0, 31), (RING_HIGH, 0, 15), (RING_SIZE, 0, 31)]
    fields = [(CP_PERFMON_CNTL, 4, 7), (SPM_CNTL, 16, 31), *(ring if hardware.level >= 10 else [])]
    during = hardware.get_sample_layout(), [hardware.read_field(*each) for each in fields]
    hardware.execute(streams[1])
    return during, hardware.read_field(CP_PERFMON_CNTL, 4, 7) == 1


def measure_pmc(chip: str, streams: list[list[int]], xcc_count: int) -> object:
    """The output buffer after start, a workload, read and stop, and whether counting continues."""
    memory: dict[int, list[object]] = {}
    is_counting = []
    for xcc in range(xcc_count):
        hardware = Hardware(chip, xcc=xcc)
        hardware.execute(streams[0])
        hardware.run_workload()
        hardware.execute(streams[1])
        hardware.execute(streams[2])
        for address, value in hardware.memory.items():
            memory.setdefault(address, []).append(value)  # several values: the XCCs race
        # The SQ counters of gfx10 must not be stopped.
        is_counting.append(hardware.level != 10 and hardware.read_field(CP_PERFMON_CNTL, 0, 3) == 1)
    return memory, is_counting

"""Synthetic SPM samples, laid out from a descriptor alone. Run it to regenerate fixtures/spm."""

import math
import random
import struct
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from support import FIXTURES, run_tool

GLOBAL, WIDE = 0x8000, 0x1000
START, STEP = 0x1234_0000_0000, 400

# Returns the count for a sample index, a descriptor entry and an SE (0 for a global counter).
Counts = Callable[[int, int, int], int]


@dataclass
class Layout:
    entries: Sequence[int]
    global_lines: int = 2
    se_lines: int = 2
    se_count: int = 4
    xcc_count: int = 1

    @classmethod
    def read(cls, path: Path) -> "Layout":
        """Parses a descriptor in the new layout."""
        page = path.read_bytes()
        _, global_lines, se_lines, se_count, _, _, xcc_count, _, count = struct.unpack_from(
            "<8IQ", page
        )
        return cls(
            struct.unpack_from(f"<{count}H", page, 40), global_lines, se_lines, se_count, xcc_count
        )

    @property
    def size(self) -> int:
        return 32 * (self.global_lines + self.se_lines * self.se_count)

    def pack_descriptor(self, version: str = "new") -> bytes:
        extra_fields = [1, self.xcc_count, 0] if version == "new" else [self.xcc_count]
        header = [1, self.global_lines, self.se_lines, self.se_count, 0, *extra_fields]
        count = len(self.entries)
        return struct.pack(f"<{len(header)}IQ{count}H", *header, count, *self.entries).ljust(
            4096, b"\0"
        )

    def get_units(self, entry: int) -> range:
        return range(1 if self.entries[entry] & GLOBAL else self.se_count)

    def pack_samples(
        self, make_timestamps: Iterable[int], counts: Counts = lambda *location: 1 + sum(location)
    ) -> bytes:
        data = bytearray()
        for sample, timestamp in enumerate(make_timestamps):
            expected_text = [0] * (self.size // 2)
            for entry, bits in enumerate(self.entries):
                for se in self.get_units(entry):
                    word_index = bits & 0xFFF
                    word_index += (
                        0 if bits & GLOBAL else 16 * (self.global_lines + self.se_lines * se)
                    )
                    value = counts(sample, entry, se)
                    expected_text[word_index] = value & 0xFFFF
                    if bits & WIDE:
                        expected_text[word_index + 16] = value >> 16
            data += struct.pack(f"<Q{len(expected_text) - 4}H", timestamp, *expected_text[4:])
        return bytes(data)


def make_timestamps(count: int, first: int = 0) -> list[int]:
    return [START + STEP * number for number in range(first, first + count)]


def pack_driver_buffer(
    samples: bytes, capacity: int, has_data_loss: bool = False, valid_size: int | None = None
) -> bytes:
    """Returns one XCC's part of a KFD buffer, padded to `capacity` with stale bytes."""
    header = struct.pack(
        "<3I20x", 1 << 24, len(samples) if valid_size is None else valid_size, has_data_loss
    )
    return header + samples + random.Random(len(samples)).randbytes(capacity - len(samples))


def format_text_dump(samples: bytes) -> str:
    data = struct.pack("<I28x", len(samples)) + samples + b"\xab" * 40
    return "".join(f"{word:04x}\n" for (word,) in struct.iter_unpack("<H", data))


MATMUL_CONFIG = """\
# Synthetic: no GPU ran this. Two XCCs of an MI300X, during a made-up matrix product.
chip: mi300x
kind: spm
builder: default
topology: {xcc: 2}
counters: [SQ_WAVES, SQ_BUSY_CYCLES, SQ_INSTS_VALU, SQ_INSTS_MFMA, SQ_INSTS_VMEM_RD,
           TCC_HIT, TCC_MISS, TCC_EA0_WRREQ, TCC_EA0_WRREQ_64B]
"""
# For one unit in 8192 clocks, in the config's order.
IDLE = (0, 0, 0, 0, 0, 2, 1, 0, 0)
COPY_IN = (96, 8100, 9000, 0, 2600, 260, 1500, 1400, 1390)
PRODUCT = (6, 8190, 41000, 6100, 1900, 1350, 820, 12, 10)
TILED_PRODUCT = (8, 8190, 61000, 9150, 1250, 1380, 140, 18, 15)
WRITE_BACK = (64, 7900, 15000, 0, 500, 500, 90, 1750, 1700)


def write_matmul(directory: Path, phases: list[tuple[int, tuple[int, ...]]], seed: int) -> None:
    layout = Layout.read(FIXTURES / "spm" / "matmul" / "descriptor.bin")
    events = [*range(5), *(5 + entry // 16 for entry in range(64))]
    generator = random.Random(seed)
    rates = [rate for length, rate in phases for _ in range(length)]

    def counts(sample: int, entry: int, se: int) -> int:
        # Kernels ramp up and drain, and the L2 channels are not used evenly.
        recent_rates = rates[max(sample - 2, 0) : sample + 1]
        rate = sum(item[events[entry]] for item in recent_rates) / len(recent_rates)
        channel = (entry - 5) % 16
        weight = 1 + 0.15 * math.sin(channel) if entry >= 5 else 1 - 0.01 * se
        noise = random.Random(f"{seed} {xcc} {sample} {channel} {se}").gauss(1, 0.03)
        return round(rate * weight * (min(noise, 1) if entry == 1 else noise))

    directory.mkdir(exist_ok=True)
    for xcc in range(2):
        timestamps = [
            timestamp + 37 * xcc + generator.randrange(3)
            for timestamp in make_timestamps(len(rates))
        ]
        (directory / f"spm_buffer_{xcc}.bin").write_bytes(layout.pack_samples(timestamps, counts))


def write_fixtures() -> None:
    directory = FIXTURES / "spm" / "matmul"
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "config.yaml").write_text(MATMUL_CONFIG)
    run_tool("pm4-encode", directory / "config.yaml", "-o", directory)
    for name in ("end.bin", "plan.yaml"):
        (directory / name).unlink()
    for name, product in ("matmul", (72, PRODUCT)), ("matmul-tiled", (48, TILED_PRODUCT)):
        phases = [(8, IDLE), (20, COPY_IN), (6, IDLE), product, (14, WRITE_BACK), (8, IDLE)]
        write_matmul(directory.with_name(name), phases, len(name))
    dump = format_text_dump(Layout([GLOBAL | 4, WIDE]).pack_samples(make_timestamps(2)))
    directory.with_name("spm_dump_0.txt").write_text(dump)


if __name__ == "__main__":
    write_fixtures()

"""Large command streams, made by repeating the buffers that Mesa wrote."""

import csv
import random
from array import array
from collections.abc import Iterator
from pathlib import Path

from harness import FIXTURES, Bench, Input

SET_CONTEXT_REG = 0x69
SET_SH_REG = 0x76
SDMA_COPY_LINEAR = 1


def split_packets(words: "array[int]") -> Iterator[tuple[int, int]]:
    """The offset and length of each packet."""
    offset = 0
    while offset < len(words):
        header = words[offset]
        length = 1 if header in (0xFFFF1000, 0x80000000) else (header >> 16 & 0x3FFF) + 2
        yield offset, length
        offset += length


def load_driver_words(generation: str) -> "array[int]":
    """Every graphics buffer of a generation but the preamble, joined."""
    words = array("I")
    with (FIXTURES / "mesa" / "MANIFEST.tsv").open() as manifest:
        for row in csv.DictReader(manifest, delimiter="\t"):
            if (row["generation"], row["engine"]) == (generation, "gfx") and "preamble" not in row[
                "file"
            ]:
                words.frombytes((FIXTURES / "mesa" / row["file"]).read_bytes())
    return words


def find_user_data_indices(words: "array[int]") -> list[int]:
    """Dword indices of user data in SET_SH_REG packets; each stage uses the same offsets."""
    indices = []
    for offset, length in split_packets(words):
        if words[offset] >> 8 & 0xFF == SET_SH_REG and length > 2:
            for i in range(length - 2):
                register = (words[offset + 1] & 0xFFFF) + i
                if 0x240 <= register < 0x250 or (
                    register < 0x200 and 0x0C <= register % 0x40 < 0x2C
                ):
                    indices.append(offset + 2 + i)
    return indices


def find_value_indices(words: "array[int]") -> list[int]:
    """Dword indices of the values in SET_SH_REG and SET_CONTEXT_REG packets."""
    return [
        index
        for offset, length in split_packets(words)
        if words[offset] >> 8 & 0xFF in (SET_SH_REG, SET_CONTEXT_REG)
        for index in range(offset + 2, offset + length)
    ]


def write_stream(path: Path, generation: str, size: int, vary_all: bool = False) -> None:
    words = load_driver_words(generation)
    indices = find_value_indices(words) if vary_all else find_user_data_indices(words)
    generator = random.Random(1)
    with path.open("wb") as file:
        while file.tell() < size:
            for index, value in zip(indices, array("I", generator.randbytes(4 * len(indices)))):
                words[index] = value
            words.tofile(file)


def stream(bench: Bench, generation: str = "gfx11", mebibytes: float = 64) -> Input:
    """Real packets, with new user data in each repetition to defeat the text cache."""
    return bench.define_input(
        f"{generation}-{mebibytes:g}.bin",
        lambda path: write_stream(path, generation, bench.scale_size(mebibytes)),
    )


def repeated(bench: Bench, name: str, unit: bytes) -> Input:
    return bench.define_input(
        name, lambda path: path.write_bytes(unit * (bench.scale_size(64) // len(unit)))
    )


def padding(bench: Bench) -> Input:
    return repeated(bench, "padding.bin", b"\0\x10\xff\xff")


def noise(bench: Bench) -> Input:
    def write(path: Path) -> None:
        generator, size = random.Random(2), bench.scale_size(64) // 4 * 4
        with path.open("wb") as file:
            while file.tell() < size:
                file.write(generator.randbytes(min(size, 1 << 20)))

    return bench.define_input("noise.bin", write)


def write_sdma_stream(path: Path, size: int) -> None:
    """Repeats RADV's SDMA 6.0 copies, with a random source and destination in each linear copy."""
    name = FIXTURES / "engines" / "sdma6.0-navi31-radv-copies"
    words = array("I", Path(f"{name}.bin").read_bytes())
    with Path(f"{name}.packets.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    offsets = [int(row["offset"]) for row in rows if words[int(row["offset"])] == SDMA_COPY_LINEAR]
    generator = random.Random(1)
    with path.open("wb") as file:
        for _ in range(size // (4 * len(words))):
            for offset in offsets:
                words[offset + 3] = generator.getrandbits(30)
                words[offset + 5] = generator.getrandbits(30) | 1 << 31
            file.write(words)


def define_sdma_stream(bench: Bench) -> Input:
    size = bench.scale_size(64)
    return bench.define_input("sdma.bin", lambda path: write_sdma_stream(path, size))

"""Shared by register fields and packet fields: bit ranges, value lists and the name index."""

from typing import NamedTuple

from tablegen import SharedRuns, StringPool, c_array, c_struct, fail

Values = tuple[tuple[int, str], ...]


class Field(NamedTuple):
    name: str
    lsb: int
    width: int
    kind: str = "NUMBER"
    values: Values = ()

    @property
    def mask(self) -> int:
        return ((1 << self.width) - 1) << self.lsb


def parse_bits(text: str, location: str) -> tuple[int, int]:
    """The lowest bit and the width of "7:4" or "3"."""
    high, _, low = text.partition(":")
    if not (high.isdigit() and (low or high).isdigit() and 32 > int(high) >= int(low or high)):
        fail(location, f"{text} is not a range of bits in a dword")
    return int(low or high), int(high) - int(low or high) + 1


class FieldWriter:
    """Turns fields into `struct pm4k_field`, and collects their value lists."""

    def __init__(self, pool: StringPool) -> None:
        self._pool = pool
        self._entries: SharedRuns[tuple[int, str]] = SharedRuns()
        self._lists: dict[Values, int] = {(): 0}

    def to_c(self, field: Field) -> str:
        number = self._lists.setdefault(field.values, len(self._lists))
        return (
            f"{{{self._pool.add(field.name)},{number},{len(field.name)},{field.lsb},"
            f"{field.width},PM4K_FIELD_{field.kind}}}"
        )

    def lists_to_c(self) -> list[str]:
        lists = [c_struct(self._entries.add(values), len(values)) for values in self._lists]
        entries = [
            c_struct(value, self._pool.add(name), len(name)) for value, name in self._entries.items
        ]
        return [
            c_array("static const struct pm4k_row_span value_lists", lists),
            c_array("static const struct pm4k_named_value values", entries),
        ]


def check_values(values: Values, width: int, location: str) -> None:
    if len(dict(values)) != len(values) or len({name for _, name in values}) != len(values):
        fail(location, "a value or its name is listed twice")
    if values and max(values)[0] >> width:
        fail(location, f"value {max(values)[0]} does not fit in {width} bits")


def hash_name(name: str) -> int:
    """Must match hash_name in name_index.c."""
    text = name.encode().ljust(8, b"\0")
    state = 0
    for offset in (*range(0, len(text) - 8, 8), len(text) - 8):
        letters = int.from_bytes(text[offset : offset + 8], "little") | 0x2020202020202020
        state = (state >> 32 ^ state ^ letters) * 0x9E3779B97F4A7C15 % (1 << 64)
    return state >> 48


def format_name_index(
    symbol: str, pool: StringPool, names: dict[tuple[str, int], int]
) -> list[str]:
    """A hash table from a name to a number. Each entry holds the mask of sets where it is valid."""
    size = 1 << (2 * len(names)).bit_length()
    slots = [0] * size
    for entry, (name, _) in enumerate(names, 1):
        offset = hash_name(name) % size
        while slots[offset]:
            offset = (offset + 1) % size
        slots[offset] = entry
    entries = [f"{{{pool.add(name)},{number},{sets}}}" for (name, number), sets in names.items()]
    return [
        f"static constexpr uint32_t {symbol}_mask = {size - 1};\n",
        c_array(f"static const uint16_t {symbol}_slots", slots, 32),
        c_array(f"static const struct pm4k_name_entry {symbol}_entries", entries),
    ]

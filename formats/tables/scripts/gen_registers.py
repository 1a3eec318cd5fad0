"""The register tables as C."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from fields import Field, FieldWriter, Values, check_values, format_name_index, parse_bits
from register_sets import RegisterSets
from tablegen import Row, SharedRuns, StringPool, c_array, c_struct, fail, read_tsv

PAGE_SIZE = 256
PAGE_COUNT = 0x40000 // PAGE_SIZE  # PM4K_REGISTER_LIMIT
HEX_NAME = re.compile("MASK|ADDR|BASE|DATA|_EN$|ENABLE|RESERVED|UNUSED|^CLEAR_WORD|^ZERO$")
HEX_WIDTH = 8
SIGNED_NAME = re.compile(r"WINDOW_[XY]_OFFSET|S\d+_[XY]|POLY_OFFSET_NEG_NUM_DB_BITS")
NUMERIC_DWORD = re.compile("NUM_|_SIZE|COUNT|^SIZE|^START|INSTANCES|OFFSET")


class Register(NamedTuple):
    name: str
    fields: tuple[Field, ...]
    layout: str


class Annotation(NamedTuple):
    kind: str
    shift: int = 0
    high: str = ""


def get_field_kind(name: str, width: int) -> str:
    """Masks, addresses and whole dwords of no known meaning read best in hex."""
    if SIGNED_NAME.fullmatch(name):
        return "SIGNED"
    if width >= HEX_WIDTH and HEX_NAME.search(name):
        return "BITS"
    return "BITS" if width == 32 and not NUMERIC_DWORD.search(name) else "NUMBER"


def read_layouts(data: Path) -> dict[str, tuple[Field, ...]]:
    lists: dict[str, Values] = {"": ()}
    for row in read_tsv(data / "register_values.tsv"):
        pairs = (text.partition(":") for text in row["values"].split())
        lists[row["list"]] = tuple((int(value), name) for value, _, name in pairs)
    known: dict[str, Field] = {}

    def parse(text: str, location: str) -> Field:
        name, _, remainder = text.partition("@")
        bits, _, list_name = remainder.partition("=")
        lsb, width = parse_bits(bits, location)
        check_values(lists[list_name], width, location)
        return known.setdefault(
            text, Field(name, lsb, width, get_field_kind(name, width), lists[list_name])
        )

    layouts: dict[str, tuple[Field, ...]] = {"": ()}
    for row in read_tsv(data / "register_fields.tsv"):
        fields = tuple(
            known.get(text) or parse(text, row.location) for text in row["fields"].split()
        )
        if any(low.lsb + low.width > high.lsb for low, high in zip(fields, fields[1:])):
            fail(row.location, "fields overlap or are out of order")
        if len({field.name for field in fields}) != len(fields) or row["layout"] in layouts:
            fail(row.location, "a name is used twice")
        layouts[row["layout"]] = fields
    return layouts


class Registers:
    """Every set's registers by address, and the addresses by name."""

    def __init__(self, data: Path, sets: RegisterSets) -> None:
        self.maps: list[dict[int, Register]] = [{} for _ in sets.rows]
        self.addresses: list[dict[str, int]] = [{} for _ in sets.rows]
        self._names: dict[tuple[str, int], int] = defaultdict(int)
        layouts = read_layouts(data)
        for row in read_tsv(data / "registers.tsv"):
            layout = row["layout"].replace("*", row["names"].partition(" ")[0])
            self._add(row, layout, layouts[layout], sets.parse(row["sets"], row.location))
        self._annotations = self._find_annotations(read_tsv(data / "register_marks.tsv"))

    def _add(self, row: Row, layout: str, fields: tuple[Field, ...], numbers: list[int]) -> None:
        address, names = row.number("address"), row["names"].split()
        register = Register(names[0], fields, layout)
        if address >= PAGE_COUNT * PAGE_SIZE:
            fail(row.location, "the address is out of range")
        for number in numbers:
            if self.maps[number].setdefault(address, register) is not register:
                fail(row.location, "the address is listed twice")
            for name in names:
                if self.addresses[number].setdefault(name, address) != address:
                    fail(row.location, f"{name} has two addresses")
                self._names[name, address] |= 1 << number

    def _find_annotations(self, rules: list[Row]) -> dict[str, Annotation]:
        annotations: dict[str, Annotation] = {}
        names = "\n".join({name for name, _ in self._names})
        for rule in rules:
            matches = list(re.finditer(f"\n(?:{rule['names']})(?=\n)", f"\n{names}\n"))
            if not matches:
                fail(rule.location, "matches no register")
            for match in matches:
                annotations.setdefault(
                    match[0][1:],
                    Annotation(
                        rule["mark"].upper(), rule.number("shift"), match.expand(rule["high"])
                    ),
                )
        return annotations

    def find(self, number: int, name: str) -> Register | None:
        return self.maps[number].get(self.addresses[number].get(name, -1))

    def _annotate_addresses(self, number: int) -> dict[int, tuple[str, int, int]]:
        """Flags, address shift and partner."""
        annotated = {}
        for address, register in self.maps[number].items():
            annotation = self._annotations.get(register.name)
            if annotation and annotation.kind == "ADDRESS":
                high = self.addresses[number].get(annotation.high, 0)
                annotated[address] = ("PM4K_REGISTER_ADDRESS_LOW", annotation.shift, high)
                if high:
                    annotated[high] = ("PM4K_REGISTER_ADDRESS_HIGH", annotation.shift + 32, address)
            elif annotation:
                annotated.setdefault(address, (f"PM4K_REGISTER_{annotation.kind}", 0, 0))
        return annotated

    def to_c(self, pool: StringPool, writer: FieldWriter) -> list[str]:
        fields: SharedRuns[Field] = SharedRuns()
        starts: dict[tuple[str, bool], int] = {}
        rows: list[str] = []
        spans, pages, slots = [], [], [0] * PAGE_SIZE
        for number, registers in enumerate(self.maps):
            spans.append(c_struct(len(rows), len(registers)))
            annotated = self._annotate_addresses(number)
            used: dict[int, list[int]] = defaultdict(lambda: [0] * PAGE_SIZE)
            for slot, (address, register) in enumerate(sorted(registers.items()), 1):
                flags, shift, partner = annotated.get(address, ("0", 0, 0))
                is_float = flags == "PM4K_REGISTER_FLOAT"
                if (register.layout, is_float) not in starts:
                    starts[register.layout, is_float] = fields.add(
                        field._replace(kind="FLOAT") if is_float and field.width == 32 else field
                        for field in register.fields
                    )
                rows.append(
                    f"{{{address},{pool.add(register.name)},"
                    f"{starts[register.layout, is_float]},{partner},"
                    f"{len(register.fields)},{len(register.name)},{flags},{shift}}}"
                )
                used[address // PAGE_SIZE][address % PAGE_SIZE] = slot
            pages.append(
                c_struct(
                    *(
                        f"[{page}]={offset}"
                        for offset, page in enumerate(used, len(slots) // PAGE_SIZE)
                    )
                )
            )
            for page_slots in used.values():
                slots += page_slots
        return [
            c_array(
                "static const struct pm4k_field fields",
                [writer.to_c(field) for field in fields.items],
            ),
            c_array("static const struct pm4k_register registers", rows),
            c_array("static const struct pm4k_row_span register_spans", spans),
            c_array("static const pm4k_page_list register_pages", pages),
            c_array("static const uint16_t register_slots", slots, PAGE_SIZE),
            *format_name_index("register_names", pool, self._names),
        ]

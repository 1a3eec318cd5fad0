#!/usr/bin/env python3
"""Rewrites registers.tsv, register_fields.tsv and register_values.tsv from upstream sources.

Usage: import_registers.py LINUX MESA [DATA]

LINUX is the unpacked /usr/src/linux-source-6.12.tar.xz of Debian's linux-source-6.12 package,
and MESA is a source tree of Mesa 26.1. DATA defaults to formats/tables/data.
"""

import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from register_sets import RegisterSets
from tablegen import Row, read_tsv

ADDRESS_LIMIT = 0x40000  # packets carry 18 bits
DEFINE = re.compile(r"^#define\s+(\w+)\s+(0x[0-9a-fA-F]+|\d+)[UL]*\s*$", re.MULTILINE)
# Mesa links value names by the field's name alone. These registers reuse a name with other values.
UNRELATED_VALUES = re.compile(r"SQG?_PERFCOUNTER_CTRL|VGT_GROUP_PRIM_TYPE|GB_ADDR_CONFIG\w*")
# Values that the drivers write although the chip's list lacks them: Polaris has this mode.
ADDED_VALUES = {"VGT_DIST_MODE": [{"value": 3, "name": "TRAPEZOIDS"}]}

Values = tuple[tuple[int, str], ...]


@dataclass(frozen=True, order=True)
class Field:
    lsb: int
    width: int
    name: str
    list_name: str = ""
    values: Values = ()

    @property
    def mask(self) -> int:
        return ((1 << self.width) - 1) << self.lsb


@dataclass(frozen=True)
class Register:
    names: tuple[str, ...]  # the first is printed
    fields: tuple[Field, ...]


RegisterMap = dict[int, Register]


def merge_fields(*lists: Iterable[Field]) -> tuple[Field, ...]:
    """Each field that neither overlaps nor repeats the name of one before it."""
    merged: dict[str, Field] = {}
    used = 0
    for fields in lists:
        for field in fields:
            if not used & field.mask and field.name not in merged:
                merged[field.name] = field
                used |= field.mask
    return tuple(sorted(merged.values()))


def merge(first: Register, second: Register) -> Register:
    return Register(
        tuple(dict.fromkeys(first.names + second.names)), merge_fields(first.fields, second.fields)
    )


@cache
def read_masks(path: Path) -> dict[str, list[Field]]:
    fields = defaultdict(list)
    for name, text in DEFINE.findall(path.read_text()):
        register, _, field = name.removesuffix("_MASK").partition("__")
        mask = int(text, 0)
        if name.endswith("_MASK") and field and mask:
            lsb = (mask & -mask).bit_length() - 1
            candidate = Field(lsb, mask.bit_length() - lsb, field.upper())
            if candidate.mask == mask:
                fields[register].append(candidate)
    return fields


@cache
def read_header(path: Path, bases: tuple[int, ...]) -> list[tuple[int, Register]]:
    """The directly addressed registers of a kernel header."""
    masks = read_masks(path.with_name(re.sub(r"_(d|offset)\.h", "_sh_mask.h", path.name)))
    defines = {name: int(text, 0) for name, text in DEFINE.findall(path.read_text())}
    registers = []
    for macro, offset in defines.items():
        segment = defines.get(macro + "_BASE_IDX", 0)
        name = re.sub("^(mm|reg)", "", macro)
        if name != macro and not name.endswith("_BASE_IDX") and segment < len(bases):
            fields = merge_fields(masks.get(name, []))
            registers.append((bases[segment] + offset, Register((name.upper(),), fields)))
    return registers


@cache
def read_mesa(directory: Path, chip: str) -> list[tuple[int, Register]]:
    registers = []
    for stem in (chip, "registers-manually-defined"):
        table = json.loads((directory / f"{stem}.json").read_text())
        lists = {
            name: tuple(
                sorted(
                    {
                        entry["value"]: entry["name"].upper()
                        for entry in reversed(enum["entries"] + ADDED_VALUES.get(name, []))
                    }.items()
                )
            )
            for name, enum in table.get("enums", {}).items()
        }
        for mapping in table["register_mappings"]:
            if chip not in mapping["chips"]:
                continue
            layout = table["register_types"].get(mapping.get("type_ref"), {"fields": []})
            fields = [
                Field(
                    field["bits"][0],
                    field["bits"][1] - field["bits"][0] + 1,
                    field["name"].upper(),
                    field.get("enum_ref", ""),
                    lists.get(field.get("enum_ref"), ()),
                )
                for field in layout["fields"]
            ]
            registers.append(
                (mapping["map"]["at"] // 4, Register((mapping["name"].upper(),), tuple(fields)))
            )
    return registers


def add_new_registers(
    registers: RegisterMap, source: Iterable[tuple[int, Register]], names: str
) -> None:
    """Adds registers whose address and name are new. Within a source, later names are aliases."""
    used_addresses = set(registers)
    known = {name for register in registers.values() for name in register.names}
    for address, register in source:
        name = register.names[0]
        if address in used_addresses or address >= ADDRESS_LIMIT or name in known:
            continue
        if re.fullmatch(names, name):
            first = registers.get(address, Register((), ()))
            registers[address] = Register(
                first.names + register.names, first.fields or merge_fields(register.fields)
            )


def attach_values(field: Field, linked: Iterable[Field]) -> Field:
    for other in linked:
        values = tuple(entry for entry in other.values if entry[0] >> field.width == 0)
        if other.name == field.name and values:
            return replace(field, list_name=other.list_name, values=values)
    return replace(field, list_name="", values=())


def apply_mesa_names(registers: RegisterMap, mesa: list[tuple[int, Register]]) -> None:
    """Takes Mesa's choice among aliases, its value names, and fields that the kernel lacks."""
    for address, mesa_register in reversed(mesa):
        kernel_register = registers.get(address)
        if kernel_register and any(
            re.fullmatch(mesa_register.names[0] + "(_UMD|_REMAP)?", n)
            for n in kernel_register.names
        ):
            same_name = kernel_register.names[0] == mesa_register.names[0]
            fields = (
                merge_fields(kernel_register.fields, mesa_register.fields)
                if same_name
                else merge_fields(mesa_register.fields or kernel_register.fields)
            )
            is_unrelated = UNRELATED_VALUES.fullmatch(mesa_register.names[0])
            linked = () if is_unrelated else mesa_register.fields
            registers[address] = Register(
                tuple(dict.fromkeys(mesa_register.names + kernel_register.names)),
                tuple(attach_values(f, linked) for f in fields),
            )


def make_names_unique(registers: RegisterMap) -> None:
    """On gfx10, X is a privileged copy of the X_UMD that streams write and everyone calls X."""
    base_addresses = {
        register.names[0]: address
        for address, register in registers.items()
        if any(name.endswith(("_UMD", "_REMAP")) for name in register.names[1:])
    }
    for address, register in registers.items():
        names = tuple(
            name if base_addresses.get(name, address) == address else name + "_PRIV"
            for name in register.names
        )
        registers[address] = replace(register, names=names)


def merge_members(members: list[RegisterMap], mesa: list[tuple[int, Register]]) -> RegisterMap:
    """Registers that no member contradicts, and those that drivers use for the whole generation."""
    driver_names = {(address, register.names[0]) for address, register in mesa}
    addresses = defaultdict(set)
    for member in members:
        for address, register in member.items():
            for name in register.names:
                addresses[name].add(address)
    registers = {}
    for address in set().union(*members):
        matches = [member[address] for member in members if address in member]
        matching = [other for other in matches if set(other.names) & set(matches[0].names)]
        register = matching[0]
        for other in matching[1:]:
            register = merge(register, other)
        names = tuple(
            name
            for name in register.names
            if (address, name) in driver_names
            or (len(matching) == len(matches) and addresses[name] == {address})
        )
        if names:
            registers[address] = replace(register, names=names)
    return registers


def import_set(
    number: int,
    sets: RegisterSets,
    sources: list[Row],
    headers: Path,
    mesa: list[tuple[int, Register]],
) -> RegisterMap:
    registers: RegisterMap = {}
    for row in sources:
        if number not in sets.parse(row["sets"], row.location):
            continue
        if row["source"] == "mesa":
            add_new_registers(registers, mesa, row["names"])
        elif row["source"].endswith(".h"):
            bases = tuple(int(base, 0) for base in row["bases"].split(","))
            add_new_registers(registers, read_header(headers / row["source"], bases), row["names"])
        else:
            address, names = row.number("bases"), tuple(row["names"].split())
            registers[address] = merge(
                registers.get(address, Register((), ())), Register(names, ())
            )
    apply_mesa_names(registers, mesa)
    make_names_unique(registers)
    return registers


class NamedLists:
    """Distinct lists, each named after its first user. Later lists of that name get a number."""

    def __init__(self) -> None:
        self.names: dict[str, str] = {}
        self._uses: dict[str, int] = defaultdict(int)

    def name(self, text: str, base_name: str) -> str:
        if text not in self.names:
            self._uses[base_name] += 1
            self.names[text] = (
                base_name if self._uses[base_name] == 1 else f"{base_name}.{self._uses[base_name]}"
            )
        return self.names[text]

    def lines(self) -> list[str]:
        return sorted(f"{name}\t{text}" for text, name in self.names.items())


def write_tables(data: Path, sets: RegisterSets, maps: list[RegisterMap], origin: str) -> None:
    layouts, lists = NamedLists(), NamedLists()

    def format_field(field: Field) -> str:
        bits = f"{field.lsb + field.width - 1}:{field.lsb}" if field.width > 1 else field.lsb
        values = " ".join(f"{value}:{name}" for value, name in field.values)
        return f"{field.name}@{bits}" + (
            f"={lists.name(values, field.list_name)}" if values else ""
        )

    users = defaultdict(list)
    for number, registers in enumerate(maps):
        for address, register in sorted(registers.items()):
            text = " ".join(map(format_field, register.fields))
            name = register.names[0]
            layout = layouts.name(text, name) if text else "-"
            users[
                address,
                " ".join(register.names),
                layout.replace(name, "*", 1) if layout.partition(".")[0] == name else layout,
            ].append(number)
    rows = [
        f"0x{address:X}\t{sets.format(numbers)}\t{names}\t{layout}"
        for (address, names, layout), numbers in sorted(
            users.items(), key=lambda item: (item[0][0], item[1])
        )
    ]
    for name, description, columns, lines in (
        (
            "registers",
            "The first name is printed. In `layout`, * is that name.",
            "address\tsets\tnames\tlayout",
            rows,
        ),
        (
            "register_fields",
            "A field is NAME@BITS, or NAME@BITS=LIST with named values.",
            "layout\tfields",
            layouts.lines(),
        ),
        ("register_values", "Names of field values.", "list\tvalues", lists.lines()),
    ):
        head = (
            f"# Written by scripts/import_registers.py from {origin}.\n# {description}\n{columns}\n"
        )
        (data / f"{name}.tsv").write_text(head + "\n".join(lines) + "\n")


def main() -> None:
    if len(sys.argv) not in (3, 4):
        raise SystemExit(__doc__)
    linux, mesa_root = Path(sys.argv[1]), Path(sys.argv[2])
    data = Path(sys.argv[3]) if len(sys.argv) > 3 else Path(__file__).parent.parent / "data"
    sets = RegisterSets(data)
    sources = read_tsv(data / "register_sources.tsv")
    headers = linux / "drivers/gpu/drm/amd/include/asic_reg"
    mesa = [read_mesa(mesa_root / "src/amd/registers", row.mesa) for row in sets.rows]
    singles = {
        row.name: import_set(number, sets, sources, headers, mesa[number])
        for number, row in enumerate(sets.rows)
        if not row.members
    }
    maps = [
        merge_members([singles[name] for name in row.members], mesa[number])
        if row.members
        else singles[row.name]
        for number, row in enumerate(sets.rows)
    ]
    version = (mesa_root / "VERSION").read_text().strip()
    write_tables(data, sets, maps, f"AMD's headers in Linux 6.12 and from Mesa {version} (MIT)")


if __name__ == "__main__":
    main()

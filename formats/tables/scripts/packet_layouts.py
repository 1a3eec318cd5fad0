"""Parses packet layouts, in the notation that packets.txt describes, for a chip or version."""

import re
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from fields import Field, Values, check_values, parse_bits
from gen_registers import Registers
from register_sets import RegisterSets
from tablegen import fail, read_lines

# First and last register address of each space.
SPACES = {
    "": (0, 0),
    "config": (0x2000, 0x2BFF),
    "sh": (0x2C00, 0x2FFF),
    "context": (0xA000, 0xA3FF),
    "uconfig": (0xC000, 0xFFFF),
    "any": (0, 0xFFFF),
}
KINDS = {
    "hex": "BITS",
    "signed": "SIGNED",
    "float": "FLOAT",
    "address": "ADDRESS",
    "register": "REGISTER",
}
CHIPS = re.compile(r"(gfx)?\d[^:\[]*")
VALUE = re.compile(r"\d+:.*")
CONDITION = re.compile(r"(?:([A-Z]\w*)|(\d+)\[(.*)\])(!?)=([\d,]+)")
HIGH = re.compile(r"(\d+)(?:@(\d+):(\d+))?")
OPTIONS = {
    *KINDS,
    "on",
    "dwords",
    "high",
    "shift",
    "values",
    "prefix",
    "role",
    "minus_one",
    "unit",
    "align",
}
CONDITION_LIMIT = 2
CONDITION_WIDTH = 5


class Line(NamedTuple):
    location: str
    word: int
    bits: str
    name: str
    attributes: tuple[str, ...]


class Condition(NamedTuple):
    values: int
    word: int
    lsb: int
    width: int


class PacketField(NamedTuple):
    """The members of struct pm4k_packet_field."""

    word: int
    field: Field
    conditions: tuple[Condition, ...]
    high_word: int
    high_lsb: int
    high_width: int
    shift: int
    min_dwords: int
    max_dwords: int
    register_base: int
    role: str
    bias: int
    unit: int
    alignment: int

    def overlaps(self, other: "PacketField") -> bool:
        return any(
            word == other_word and mask & other_mask
            for word, mask in self.get_masks()
            for other_word, other_mask in other.get_masks()
        )

    def get_masks(self) -> tuple[tuple[int, int], ...]:
        return (
            (self.word, self.field.mask),
            (self.high_word, ((1 << self.high_width) - 1) << self.high_lsb),
        )

    def excludes(self, other: "PacketField") -> bool:
        """Whether the two fields are never active in the same packet."""
        return (
            0 < self.max_dwords < other.min_dwords
            or 0 < other.max_dwords < self.min_dwords
            or any(
                a[1:] == b[1:] and not a.values & b.values
                for a in self.conditions
                for b in other.conditions
            )
        )


def check_layout(fields: tuple[PacketField, ...], location: str) -> None:
    for a, b in combinations(fields, 2):
        is_near = b.word == a.word or a.high_width or b.high_width
        conflicts = a.field.name == b.field.name or (is_near and a.overlaps(b))
        if conflicts and not a.excludes(b):
            fail(location, f"{a.field.name} and {b.field.name} clash")


Blocks = dict[tuple[str, str], list[tuple[str, list[str]]]]


class Layouts:
    def __init__(
        self, path: Path, sets: RegisterSets, registers: Registers, shared: Blocks | None = None
    ) -> None:
        self.file_name = path.name
        self._sets, self._registers = sets, registers
        self._blocks: Blocks = {}
        self._checked: set[tuple[PacketField, ...]] = set()
        body: list[tuple[str, list[str]]] = []
        for location, text in read_lines(path):
            kind, *names = words = text.split()
            if text.startswith(" "):
                body.append((location, words))
                continue
            body = []
            for name in names:
                if self._blocks.setdefault((kind, name), body) is not body:
                    fail(location, f"{kind} {name} is defined twice")
        self._blocks = (shared or {}) | self._blocks
        self._lines = {
            name: list(self._expand(kind, name, 0, (), path.name))
            for kind, name in self._blocks
            if kind == "packet"
        }

    def derive(self, path: Path, versions: RegisterSets) -> "Layouts":
        """Reads the layouts of another packet set, which may use these lists and parts."""
        shared = {key: block for key, block in self._blocks.items() if key[0] != "packet"}
        return Layouts(path, versions, self._registers, shared)

    @property
    def packet_names(self) -> set[str]:
        return set(self._lines)

    def _get_block(self, kind: str, name: str, location: str) -> list[tuple[str, list[str]]]:
        if (kind, name) not in self._blocks:
            fail(location, f"there is no {kind} {name}")
        return self._blocks[kind, name]

    def _expand(
        self, kind: str, name: str, base: int, inherited: tuple[str, ...], used_at: str
    ) -> Iterator[Line]:
        for location, (word, bits, field, *remainder) in self._get_block(kind, name, used_at):
            if bits == "part":
                yield from self._expand(
                    bits, field, base + int(word), (*remainder, *inherited), location
                )
            else:
                prefixes = (text[7:] for text in reversed(inherited) if text.startswith("prefix="))
                yield Line(
                    location,
                    base + int(word),
                    bits,
                    "".join(prefixes) + field,
                    (*remainder, *inherited),
                )

    def _is_selected(self, line: Line, number: int, engine: str) -> bool:
        return all(
            number in self._sets.parse(text, line.location)
            if CHIPS.fullmatch(text)
            else not text.startswith("on=") or text == f"on={engine}"
            for text in line.attributes
        )

    def _get_register_fields(self, name: str, number: int, location: str) -> tuple[Field, ...]:
        """Compute-only chips lack some graphics registers: those come from the generation."""
        generation = self._sets.parse(self._sets.rows[number].generation, location)[0]
        register = self._registers.find(number, name) or self._registers.find(generation, name)
        if not register:
            fail(location, f"set {self._sets.rows[number].name} has no register {name}")
        return register.fields

    def _parse_values(self, line: Line, source: str, number: int, width: int) -> Values:
        register, _, field_name = source.partition(".")
        texts = [text for text in line.attributes if VALUE.fullmatch(text)]
        if field_name:
            return tuple(
                entry
                for field in self._get_register_fields(register, number, line.location)
                for entry in field.values
                if field.name == field_name and not entry[0] >> width
            )
        if source:
            texts = [
                text
                for _, words in self._get_block("list", source, line.location)
                for text in words
            ]
        values = []
        for text in texts:
            value, name, *chips = re.split("[:@]", text)
            if chips and number not in self._sets.parse(chips[0], line.location):
                continue
            if not source or not int(value) >> width:
                values.append((int(value), name))
        check_values(tuple(values), width, line.location)
        return tuple(sorted(values))

    def _parse_field(self, line: Line, number: int, space: str) -> Iterator[PacketField]:
        options = {
            key: value
            for key, _, value in (
                text.partition("=")
                for text in line.attributes
                if text[0].islower() and text[:3] != "gfx"
            )
        }
        unknown = options.keys() - OPTIONS
        if unknown:
            fail(line.location, f"unknown attribute {unknown.pop()}")
        if line.bits == "like":
            fields = self._get_register_fields(line.name, number, line.location)
        else:
            lsb, width = parse_bits(line.bits, line.location)
            kind = next((KINDS[key] for key in options if key in KINDS), "NUMBER")
            values = self._parse_values(line, options.get("values", ""), number, width)
            fields = (Field(line.name, lsb, width, kind, values),)
        shortest, _, longest = options.get("dwords", "0").replace("+", "-0").partition("-")
        base = SPACES[options.get("register", "").replace("own", space)][0]
        high = HIGH.fullmatch(options.get("high", "32" if "address" in options else "0"))
        if not high:
            fail(line.location, "high expects WIDTH or WIDTH@DWORD:LSB")
        high_width = int(high[1])
        for field in fields:
            yield PacketField(
                line.word,
                field,
                (),
                int(high[2] or line.word + 1) if high_width else 0,
                int(high[3] or 0),
                high_width,
                int(options.get("shift", 0)),
                int(shortest),
                int(longest or shortest),
                base,
                options.get("role", ""),
                int("minus_one" in options),
                int(options.get("unit", 0)),
                int(options.get("align", 0)),
            )

    def resolve(self, name: str, number: int, engine: str, space: str) -> tuple[PacketField, ...]:
        """The fields of a packet, by rising dword and bit."""
        lines = self._lines.get(name, [])
        matches = [
            (line, field)
            for line in lines
            if self._is_selected(line, number, engine)
            for field in self._parse_field(line, number, space)
        ]
        selectors = {field.field.name: field for _, field in matches}
        fields = []
        for line, field in matches:
            when = parse_conditions(line, selectors, {other.name for other in lines})
            if when is not None:
                fields.append(field._replace(conditions=when))
        layout = tuple(sorted(fields, key=lambda field: (field.word, field.field.lsb)))
        if layout and layout not in self._checked:
            check_layout(layout, lines[0].location)
            self._checked.add(layout)
        return layout


def parse_conditions(
    line: Line, selectors: dict[str, PacketField], names: set[str]
) -> tuple[Condition, ...] | None:
    """A selector that the chip or engine lacks reads as 0. None if that rules the field out."""
    when = []
    for match in filter(None, map(CONDITION.fullmatch, line.attributes)):
        name, word, bits, negated, listed = match.groups()
        values = sum(1 << int(value) for value in listed.split(",")) ^ (0xFFFFFFFF * bool(negated))
        if not name:
            when.append(Condition(values, int(word), *parse_bits(bits, line.location)))
        elif name in selectors:
            selector = selectors[name]
            when.append(Condition(values, selector.word, selector.field.lsb, selector.field.width))
        elif name not in names:
            fail(line.location, f"the packet has no field {name}")
        elif not values & 1:
            return None
    if len(when) > CONDITION_LIMIT or any(condition.width > CONDITION_WIDTH for condition in when):
        fail(line.location, f"at most {CONDITION_LIMIT} conditions of {CONDITION_WIDTH} bits fit")
    return tuple(when)

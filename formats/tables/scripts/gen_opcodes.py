"""The opcode and packet field tables of every packet set as C."""

import re
from collections import defaultdict
from pathlib import Path

from fields import FieldWriter, format_name_index
from packet_layouts import SPACES, Layouts, PacketField
from register_sets import RegisterSet, RegisterSets
from tablegen import Row, SharedRuns, StringPool, c_array, c_struct, fail, read_tsv

PM4_ENGINES = ("unknown", "gfx", "compute")  # the first values of enum pm4k_engine
# These match opcodes.h and hardware_rows.h, which the generated file asserts.
TYPE2_CODE, TYPE0_CODE, DWORD_CODE, FIRST_TABLE_CODE, CODE_COUNT = 256, 257, 258, 260, 384
TABLE_SETS_BIT = 31
MAX_FIELD_DWORDS = 64
LENGTH = re.compile(r"(\d+)(?:\+(?:(\d+)\*)?([A-Z]\w*))?")

Members = dict[str, object]


def parse_length_mask(text: str) -> int:
    mask = 0
    for part in text.replace("*", "1+").replace("/", ",").split(","):
        first, repeats, step = part.partition("+")
        mask |= 1 << int(first)
        if repeats:
            mask |= sum(1 << n for n in range(int(first), 31, int(step or 1))) | 1 << 31
    return mask


def format_members(members: Members) -> str:
    """A designated initializer that omits the zero members."""
    return c_struct(*(f".{name}={value}" for name, value in members.items() if value))


def format_field(field: PacketField, writer: FieldWriter) -> str:
    members: Members = field._asdict()
    members["field"] = writer.to_c(field.field)
    members["conditions"] = field.conditions and c_struct(
        *(c_struct(hex(item.values), *item[1:]) for item in field.conditions)
    )
    members["role"] = field.role and f"PM4K_ROLE_{field.role.upper()}"
    return format_members(members)


def describe_length(row: Row, layout: tuple[PacketField, ...]) -> Members:
    match = LENGTH.fullmatch(row["dwords"])
    if not match:
        fail(row.location, f"{row['dwords']} is not N, N+FIELD or N+FACTOR*FIELD")
    base, factor, name = int(match[1]), int(match[2] or 1), match[3]
    if not name:
        return {"length": format_members({"base": base}), "length_mask": hex(1 << min(base, 31))}
    field = next((field for field in layout if field.field.name == name), None)
    if not field or field.word >= base:
        fail(row.location, f"the first {base} dwords have no field {name}")
    lengths = {min(base + factor * value, 31) for value in range(min(1 << field.field.width, 32))}
    return {
        "length": c_struct(base, factor, field.word, field.field.lsb, field.field.width),
        "length_mask": hex(sum(1 << length for length in lengths)),
    }


def select_pm4_rows(rows: list[Row], sets: RegisterSets, number: int) -> dict[int, Row]:
    by_code: dict[int, Row] = {}
    for row in rows:
        if number in sets.parse(row["chips"], row.location):
            by_code.setdefault(row.number("code"), row)
    codes: dict[str, int] = {}
    for code, row in by_code.items():
        for name in row["names"].split():
            if codes.setdefault(name, code) != code:
                fail(row.location, f"{name} has two codes")
    return by_code


def check_headers_differ(rows: list[Row]) -> None:
    rows = [row for row in rows if row.number("mask")]
    for index, row in enumerate(rows):
        for other in rows[:index]:
            mask = row.number("mask") & other.number("mask")
            if not (row.number("value") ^ other.number("value")) & mask:
                fail(row.location, f"a header can also match {other['names']}")


def check_layout_names(layouts: Layouts, rows: list[Row]) -> None:
    for name in layouts.packet_names - {"DWORD"} - {row["names"].split()[0] for row in rows}:
        fail(layouts.file_name, f"{name} is not in the opcode table")


class OpcodeTables:
    """Collects tables of CODE_COUNT opcodes. Equal tables and field lists are stored once."""

    def __init__(self, pool: StringPool, data_layout: tuple[PacketField, ...]) -> None:
        self._pool = pool
        self._fields: SharedRuns[PacketField] = SharedRuns()
        self._rows: SharedRuns[str] = SharedRuns()
        self._names: dict[tuple[str, int], int] = defaultdict(int)
        self._table_codes: dict[str, int] = {}
        self._data_row: Members = {
            "name": pool.add("DWORD"),
            "name_length": len("DWORD"),
            "first_field": self._fields.add(data_layout),
            "field_count": len(data_layout),
        }

    def _describe(self, row: Row, layout: tuple[PacketField, ...], *flags: str) -> Members:
        name = row["names"].split()[0]
        encoding, _, space = row["writes"].partition(" ")
        roles = [*filter(None, row["roles"].split(",")), *flags]
        role_field_mask = sum(1 << index for index, field in enumerate(layout) if field.role)
        if role_field_mask >> 63:
            fail(row.location, f"only the first 63 fields of {name} can have a role")
        if any(max(field.word, field.high_word) >= MAX_FIELD_DWORDS for field in layout):
            fail(
                row.location, f"only the first {MAX_FIELD_DWORDS} dwords of {name} can have fields"
            )
        return {
            "role_field_mask": role_field_mask,
            "name": self._pool.add(name),
            "name_length": len(name),
            "first_field": self._fields.add(layout),
            "field_count": len(layout),
            "flags": "|".join(f"PM4K_OP_{role.upper()}" for role in roles),
            "write_encoding": encoding and f"PM4K_WRITES_{encoding.upper()}",
            "register_base": SPACES[space][0],
            "register_last": SPACES[space][1],
        }

    def add_table(self, framer: str, opcodes: dict[int, Members]) -> int:
        """Fills in the codes that `opcodes` lacks, and returns the index of the first row."""
        opcodes = opcodes | {DWORD_CODE: self._data_row}
        rows = []
        for code in range(CODE_COUNT):
            # No header matches mask 0 with value 1.
            mask, value = 0, 1
            if framer == "PM4" and code <= TYPE0_CODE:
                mask, value = {
                    TYPE2_CODE: (0xC0000000, 0x80000000),
                    TYPE0_CODE: (0xFFFFFFFF, 0),
                }.get(code, (0xFFFFFF00, 0xC0000000 | code << 8))
            defaults: Members = {
                "code": code,
                "framer": f"PM4K_FRAMER_{framer}",
                "length_mask": "~0U",
                "header_mask": mask,
                "header_value": value,
            }
            rows.append(format_members(defaults | opcodes.get(code, {})))
        return self._rows.add(rows)

    def add_pm4_set(self, rows: dict[int, Row], layouts: Layouts, number: int) -> list[int]:
        """Adds the tables of register set `number`, one per entry of PM4_ENGINES."""
        tables: dict[str, dict[int, Members]] = {engine: {} for engine in PM4_ENGINES}
        for code, row in rows.items():
            for name in row["names"].split():
                self._names[name, code] |= 1 << number
            name, space = row["names"].split()[0], row["writes"].partition(" ")[2]
            engines = PM4_ENGINES[1:] if row["engines"] == "both" else (row["engines"],)
            by_engine = {engine: layouts.resolve(name, number, engine, space) for engine in engines}
            for engine, table in tables.items():
                lengths = row["dwords"]
                if engine != "unknown":
                    lengths = lengths.split("/")[0 if engine == "gfx" else -1]
                table[code] = self._describe(
                    row,
                    by_engine.get(engine, by_engine[engines[0]]),
                    *(f"on_{name}" for name in engines),
                ) | {"length_mask": hex(parse_length_mask(lengths))}
        return [self.add_table("PM4", table) for table in tables.values()]

    def add_table_set(self, rows: list[Row], layouts: Layouts, number: int) -> int:
        """Adds version `number` of a packet set that the table framer decodes."""
        check_headers_differ(rows)
        table: dict[int, Members] = {}
        for row in rows:
            name = row["names"].split()[0]
            code = self._table_codes[name]
            # A row without a header cannot be assembled, so its name is not indexed.
            for alias in row["names"].split() if row.number("mask") else ():
                self._names[alias, code] |= 1 << TABLE_SETS_BIT
            layout = layouts.resolve(name, number, "", "")
            table[code] = (
                self._describe(row, layout)
                | describe_length(row, layout)
                | {"header_mask": row["mask"], "header_value": row["value"]}
            )
        return self.add_table("TABLE", table)

    def assign_codes(self, rows: list[Row]) -> None:
        """A name has the same code in every version, so that versions can be compared."""
        for row in rows:
            code = self._table_codes.setdefault(
                row["names"].split()[0], FIRST_TABLE_CODE + len(self._table_codes)
            )
            if code >= CODE_COUNT:
                fail(row.location, f"more than {CODE_COUNT} codes; raise PM4K_OPCODE_COUNT")

    def to_c(self, writer: FieldWriter) -> list[str]:
        return [
            f"static_assert(PM4K_OPCODE_COUNT == {CODE_COUNT} && PM4K_DWORD == {DWORD_CODE} && "
            f"PM4K_FIRST_TABLE_CODE == {FIRST_TABLE_CODE} && PM4K_TYPE2 == {TYPE2_CODE} && "
            f"PM4K_TYPE0 == {TYPE0_CODE} && PM4K_TABLE_SETS_BIT == {TABLE_SETS_BIT});\n",
            c_array(
                "static const struct pm4k_packet_field packet_fields",
                [format_field(field, writer) for field in self._fields.items],
            ),
            c_array("static const struct pm4k_opcode opcodes", self._rows.items),
            *format_name_index("opcode_names", self._pool, self._names),
        ]


def add_packet_sets(
    data: Path, sets: RegisterSets, pm4_layouts: Layouts, tables: OpcodeTables
) -> list[str]:
    """Adds the tables that packet_sets.tsv lists, and returns its rows as C."""
    packet_sets = read_tsv(data / "packet_sets.tsv")
    # The largest tables come first, so that their most frequent packets get the lowest codes.
    opcodes = {
        row["tables"]: read_tsv(data / f"{row['tables']}_opcodes.tsv") for row in packet_sets
    }
    for rows in sorted(opcodes.values(), key=len, reverse=True):
        tables.assign_codes(rows)
    result = []
    for row in packet_sets:
        versions = RegisterSets(
            [
                RegisterSet(other["version"], other["version"], (), "")
                for other in packet_sets
                if other["engine"] == row["engine"]
            ]
        )
        layouts = pm4_layouts.derive(data / f"{row['tables']}_packets.txt", versions)
        check_layout_names(layouts, opcodes[row["tables"]])
        number = versions.number(row["version"], row.location)
        selected = [
            opcode
            for opcode in opcodes[row["tables"]]
            if number in versions.parse(opcode["versions"], opcode.location)
        ]
        major, minor = map(int, row["version"].split("."))
        chip_sets = sets.parse(row["chips"], row.location) if row["chips"] else []
        result.append(
            format_members(
                {
                    "first_row": tables.add_table_set(selected, layouts, number),
                    "register_sets": sum(1 << chip_set for chip_set in chip_sets),
                    "version": major << 8 | minor,
                    "rank": row.number("rank"),
                    "engine": f"PM4K_ENGINE_{row['engine'].upper()}",
                    "generation": sets.generations.index(row["generation"]),
                }
            )
        )
    return result


def generate_opcodes(
    data: Path, sets: RegisterSets, layouts: Layouts, pool: StringPool, writer: FieldWriter
) -> list[str]:
    rows = read_tsv(data / "opcodes.tsv")
    check_layout_names(layouts, rows)
    tables = OpcodeTables(pool, layouts.resolve("DWORD", 0, "gfx", ""))
    starts = [
        c_struct(*tables.add_pm4_set(select_pm4_rows(rows, sets, number), layouts, number))
        for number in range(len(sets.rows))
    ]
    packet_sets = add_packet_sets(data, sets, layouts, tables)
    return [
        f"static constexpr uint32_t opaque_start = {tables.add_table('OPAQUE', {})};\n",
        c_array("static const pm4k_engine_starts opcode_starts", starts),
        c_array("static const struct pm4k_packet_set packet_sets", packet_sets),
        f"static constexpr size_t packet_set_count = {len(packet_sets)};\n",
        *tables.to_c(writer),
    ]

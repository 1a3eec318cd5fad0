"""Generates the thread-trace tables: gen_trace.py DATA SOURCE HEADER."""

import re
import sys
from pathlib import Path

from tablegen import Row, c_array, c_struct, fail, read_tsv, write_c

FAMILIES = ("9", "10", "11", "12")


def expand_ranges(text: str) -> list[int]:
    """Expands numbers and inclusive ranges, such as "1 4-6"."""
    ranges = ([int(end) for end in item.split("-")] for item in text.split())
    return [number for ends in ranges for number in range(ends[0], ends[-1] + 1)]


def format_layout(row: Row) -> str:
    delta = re.fullmatch(r"([\d-]*)(?:\*(\d+))?(?:\+(\d+))?", row["delta"])
    if not delta:
        fail(row.location, f"invalid delta: {row['delta']}")
    # A power-of-two factor is folded into the shift and the mask.
    factor_shift = int(delta[2] or 1).bit_length() - 1
    delta_bits = expand_ranges(delta[1])
    fields = []
    for field in row["fields"].split():
        name, _, bit_range = field.partition(":")
        bits = expand_ranges(bit_range)
        fields.append(f"[TOKEN_{name.upper()}]={c_struct(bits[0], len(bits))}")
    return f"[PM4K_TOKEN_{row['token']}]=" + c_struct(
        ((1 << len(delta_bits)) - 1) << factor_shift,
        delta_bits[0] - factor_shift if delta_bits else 0,
        delta[3] or 0,
        row["bits"],
        c_struct(*fields),
    )


def format_kinds(rows: list[Row]) -> str:
    """The token kind for each value of the low 8 bits."""
    kinds: dict[int, str] = {}
    for row in rows:
        pattern, width = (int(number, 0) for number in row["pattern"].split("/"))
        for byte in range(pattern, 256, 1 << width):
            if kinds.setdefault(byte, row["token"]) != row["token"]:
                fail(row.location, f"the pattern overlaps that of {kinds[byte]}")
    return c_struct(*(f"PM4K_TOKEN_{kinds.get(byte, 'INVALID')}" for byte in range(256)))


def format_operations(rows: list[Row]) -> str:
    operations: dict[int, str] = {}
    for row in rows:
        numbers, cycles = expand_ranges(row["operations"]), expand_ranges(row["cycles"])
        if len(cycles) not in (1, len(numbers)):
            fail(row.location, f"{len(numbers)} operations have {len(cycles)} cycle counts")
        for number, cycle_count in zip(numbers, cycles * len(numbers)):
            if number in operations:
                fail(row.location, f"operation {number} is defined twice")
            operations[number] = c_struct(
                f"OPERATION_{(row['role'] or 'normal').upper()}",
                f"PM4K_CATEGORY_{row['category'].upper()}" if row["category"] else 0,
                cycle_count,
                f"SCALE_{(row['scale'] or 'none').upper()}",
            )
    return c_struct(*(f"[{number}]={text}" for number, text in operations.items()))


def main(data: Path, output: Path, header: Path) -> None:
    tokens = read_tsv(data / "trace_tokens.tsv")
    operations = read_tsv(data / "trace_operations.tsv")
    formats, layouts = [], []
    for family in FAMILIES:
        family_tokens = [row for row in tokens if family in row["families"].split()]
        layouts.append(
            c_struct("[PM4K_TOKEN_INVALID]={0,0,0,8,{}}", *map(format_layout, family_tokens))
        )
        formats.append(
            c_struct(
                format_kinds(family_tokens),
                format_operations([row for row in operations if family in row["families"].split()]),
            )
        )
    write_c(
        header,
        ['"formats/tables/trace_rows.h"'],
        [
            "#ifndef PM4KIT_TRACE_LAYOUTS_H\n#define PM4KIT_TRACE_LAYOUTS_H\n"
            "[[maybe_unused]] static const struct token_layout "
            f"token_layouts[][PM4K_TOKEN_KIND_COUNT] = {c_struct(*layouts)};\n#endif\n"
        ],
    )
    names = sorted({"INVALID"} | {row["token"] for row in tokens})
    fields = sorted({field.split(":")[0] for row in tokens for field in row["fields"].split()})
    write_c(
        output,
        ['"formats/tables/trace_rows.h"'],
        [
            c_array("const struct token_format pm4k_token_formats", formats),
            c_array(
                "const char *const pm4k_token_names",
                [f'[PM4K_TOKEN_{name}]="{name}"' for name in names],
            ),
            c_array(
                "const char *const pm4k_token_field_names",
                [f'[TOKEN_{name.upper()}]="{name}"' for name in fields],
            ),
        ],
    )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))

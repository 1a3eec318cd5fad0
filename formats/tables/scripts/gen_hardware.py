#!/usr/bin/env python3
"""Turns the chip, register and packet tables into C. Usage: gen_hardware.py DATA OUTPUT.c"""

import gc
import sys
from pathlib import Path

from fields import FieldWriter
from gen_chips import generate_chips
from gen_opcodes import generate_opcodes
from gen_registers import Registers
from packet_layouts import Layouts
from register_sets import RegisterSets
from tablegen import StringPool, write_c


# The members of struct pm4k_hardware_tables. Each is initialized from the symbol of the same name.
MEMBERS = """chips single_chip_count chip_count chip_aliases chip_identities value_lists values
register_spans register_pages opcode_starts register_slots registers fields opcodes
packet_fields packet_sets packet_set_count opaque_start""".split()
NAME_INDICES = ("register_names", "opcode_names")


def format_tables() -> str:
    lines = [f".{name} = {name},\n" for name in MEMBERS]
    lines += [
        f".{name} = {{{name}_slots, {name}_entries, {name}_mask}},\n" for name in NAME_INDICES
    ]
    return f"const struct pm4k_hardware_tables pm4k_hardware_tables = {{\n{''.join(lines)}}};\n"


def main() -> None:
    if len(sys.argv) != 3:
        raise SystemExit(__doc__)
    gc.disable()  # No cyclic garbage is created, and collection takes a third of the time.
    data, output = map(Path, sys.argv[1:])
    pool = StringPool()
    writer = FieldWriter(pool)
    sets = RegisterSets(data)
    registers = Registers(data, sets)
    grbm_gfx_index = [addresses["GRBM_GFX_INDEX"] for addresses in registers.addresses]
    write_c(
        output,
        ['"formats/tables/hardware_rows.h"'],
        [
            *generate_chips(data, sets, pool, grbm_gfx_index),
            *generate_opcodes(
                data, sets, Layouts(data / "packets.txt", sets, registers), pool, writer
            ),
            *registers.to_c(pool, writer),
            *writer.lists_to_c(),
            pool.to_c("const char pm4k_name_pool"),
            format_tables(),
        ],
    )


if __name__ == "__main__":
    main()

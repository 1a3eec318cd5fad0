"""Generates the C tables of every chip's counter blocks. Usage: gen_blocks.py DATA OUTPUT"""

import sys
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from pathlib import Path

from register_sets import RegisterSets
from tablegen import Row, SharedRuns, c_array, c_string, c_struct, fail, read_tsv, write_c

MAX_BLOCKS = 64  # PM4K_MAX_BLOCKS
MAX_SLOTS = 32  # PM4K_MAX_SLOTS
SLOTS_PER_ROW = {"none": 0, "packed": 4, "single": 2, "wide": 1}
CLAMP_16_BITS = "0x100000"
LEVELS = ["per_se", "per_sa", "per_wgp"]
SCOPE_LEVEL_COUNTS = {"global": 0, "se": 1, "sa": 2, "wgp": 3}

# The members of struct pm4k_perfmon_registers, and the sets on which the builders use them.
# Of several names, the first that exists on a chip is used.
SHARED_REGISTERS = [
    ("CP_PERFMON_CNTL", "gfx6+"),
    ("COMPUTE_PERFCOUNT_ENABLE", "gfx7+"),
    ("RLC_PERFMON_CLK_CNTL", "gfx8-gfx10.3"),
    ("SQ_PERFCOUNTER_CTRL", "gfx6+"),
    ("SQ_PERFCOUNTER_CTRL2", "gfx11+"),
    ("SQ_PERFCOUNTER_MASK", "gfx7-gfx9"),
    ("SQG_PERFCOUNTER_CTRL", "gfx11+"),
    ("RLC_SPM_PERFMON_CNTL", "gfx7+"),
    ("RLC_SPM_PERFMON_RING_BASE_LO", "gfx7+"),
    ("RLC_SPM_PERFMON_RING_BASE_HI", "gfx7+"),
    ("RLC_SPM_PERFMON_RING_SIZE", "gfx7+"),
    ("RLC_SPM_RING_WRPTR", "gfx11+"),
    ("RLC_SPM_ACCUM_MODE", "gfx10+"),
    ("RLC_SPM_PERFMON_SAMPLE_DELAY_MAX", "gfx9"),
    ("RLC_SPM_PERFMON_SEGMENT_SIZE", "gfx7+"),
    ("RLC_SPM_PERFMON_SEGMENT_SIZE_CORE1", "9.x,9.4.1-9.4.3"),
    ("RLC_SPM_PERFMON_SE3TO0_SEGMENT_SIZE", "gfx10-gfx10.3"),
    ("RLC_SPM_PERFMON_GLB_SEGMENT_SIZE", "gfx10-gfx10.3"),
    ("RLC_SPM_GLOBAL_MUXSEL_ADDR", "gfx7+"),
    ("RLC_SPM_GLOBAL_MUXSEL_DATA", "gfx7+"),
    ("RLC_SPM_SE_MUXSEL_ADDR", "gfx7+"),
    ("RLC_SPM_SE_MUXSEL_DATA", "gfx7+"),
    ("SPI_SQG_EVENT_CTL SPI_CONFIG_CNTL_REMAP SPI_CONFIG_CNTL", "gfx10+"),
]


@dataclass(frozen=True)
class Chip:
    name: str
    register_set: int


@dataclass(frozen=True)
class CounterRow:
    select: int
    select1: int
    control: int
    low: int
    high: int


def format_flags(prefix: str, flags: str) -> str:
    return "|".join(prefix + flag.upper() for flag in flags.split(",") if flag) or "0"


def find_counter_rows(cells: Row, addresses: dict[str, int], lanes: str) -> list[CounterRow]:
    """Finds the counter rows of a block by register name."""
    stem = cells["registers"] or cells["block"]
    numbered = stem if "{}" in stem else stem + "_PERFCOUNTER{}"
    control = addresses[stem + "_PERFCOUNTER_CTRL"] if "shader" in cells["flags"] else 0

    def get_address(number: int, role: str) -> int:
        return addresses.get(f"{numbered.format(number)}_{role}", 0)

    if lanes == "single":  # two selects share a result
        return [
            CounterRow(
                get_address(2 * n, "SELECT"),
                get_address(2 * n + 1, "SELECT"),
                control,
                get_address(n, "LO"),
                0,
            )
            for n in range(8)
        ]
    rows = [
        CounterRow(
            get_address(n, "SELECT"),
            get_address(n, "SELECT1"),
            control,
            get_address(n, "LO"),
            get_address(n, "HI"),
        )
        for n in range(16)
        if get_address(n, "SELECT")
    ]
    shared = [addresses.get(f"{stem}_PERFCOUNTER_{role}", 0) for role in ("RSLT_CNTL", "LO", "HI")]
    return rows + [
        CounterRow(get_address(n, "CFG"), 0, *shared) for n in range(16) if get_address(n, "CFG")
    ]


class Generator:
    def __init__(self, data: Path) -> None:
        self.sets = RegisterSets(data)
        self.addresses: list[dict[str, int]] = [{} for _ in self.sets.rows]
        for row in read_tsv(data / "registers.tsv"):
            if any(word in row["names"] for word in ("PERF", "RLC_SPM", "SPI_CONFIG", "SPI_SQG")):
                for number in self.sets.parse(row["sets"], row.location):
                    self.addresses[number].update(
                        dict.fromkeys(row["names"].split(), row.number("address"))
                    )
        self.chip_table = read_tsv(data / "counter_chips.tsv")
        self.block_table = read_tsv(data / "counter_blocks.tsv")
        self.delay_table = read_tsv(data / "spm_delays.tsv")
        singles = read_tsv(data / "chips.tsv")
        self.chips = [
            Chip(row["name"], self.sets.number(row["set"], row.location)) for row in singles
        ]
        self.single_names = {chip.name for chip in self.chips}
        register_sets = {
            name: chip.register_set
            for chip, row in zip(self.chips, singles)
            for name in (chip.name, row["code_name"])
        }
        for row in read_tsv(data / "chip_groups.tsv"):
            self.chips.append(
                Chip(
                    row["name"],
                    register_sets[row["members"].split()[0]]
                    if row["members"]
                    else self.sets.parse(row["name"], row.location)[0],
                )
            )
        self.rows: SharedRuns[CounterRow] = SharedRuns()
        self.delays: SharedRuns[int] = SharedRuns()
        self.blocks: SharedRuns[str] = SharedRuns()
        self.registers: SharedRuns[str] = SharedRuns()

    def matches_chip(self, row: Row, chip: Chip) -> bool:
        names = row["chips"].split(",")
        if names[0] in self.single_names:
            return chip.name in names
        return chip.register_set in self.sets.parse(row["chips"], row.location)

    def merge_rows(self, rows: Iterable[Row], chip: Chip) -> Row:
        """Merges the rows that match `chip`, later cells overriding earlier ones."""
        cells = Row()
        for row in rows:
            if self.matches_chip(row, chip):
                cells.location = row.location
                for column, text in row.items():
                    before = cells.get(column, "")
                    cells[column] = f"{before},{text[1:]}" if text[:1] == "+" else text or before
        return cells

    def find_present_units(
        self, chip: Chip, cells: Row, scope: str, spm_instances: str
    ) -> tuple[list[str], str]:
        """Returns the levels of a block in the hardware, and its instance count per unit."""
        chip_cells = self.merge_rows(self.chip_table, chip)
        levels = [level for level in LEVELS if level in cells["flags"]]
        if cells["spm"] and chip_cells["mux"] != "gfx9" and "per_wgp" not in levels:
            return LEVELS[: SCOPE_LEVEL_COUNTS[scope]], spm_instances
        return levels, chip_cells.get(cells["present"]) or cells["instances"]

    def format_block(self, chip: Chip, cells: Row, index: int, rows: list[CounterRow]) -> str:
        scope, mux_block, lanes = (cells["spm"] or "global:0:none").split(":")
        spm_rows = [row for row in rows if row.select1 or lanes == "wide"]
        if spm_rows != rows[: len(spm_rows)] and lanes != "none":
            fail(
                cells.location, f"on {chip.name}, the rows that support SPM are not the first rows"
            )
        delay_row = self.merge_rows(
            (row for row in self.delay_table if row["block"] == cells["block"]), chip
        )
        delays = list(map(int, delay_row.get("delays", "").replace(",", " ").split()))
        delay_register = cells["delay"] and f"RLC_SPM_{cells['delay']}_PERFMON_SAMPLE_DELAY"
        spm_instances = (
            self.merge_rows(self.chip_table, chip)["l2"]
            if cells["spm_instances"] == "l2"
            else cells["spm_instances"] or cells["instances"]
        )
        flags = cells["flags"] + (",perfmon" if "per_se" in cells["flags"] else "")
        mux_blocks = mux_block.split("/")
        levels, present_count = self.find_present_units(chip, cells, scope, spm_instances)
        return c_struct(
            c_string(cells["block"]),
            cells["select_base"] or 0,
            cells["spm_select"] or CLAMP_16_BITS,
            self.addresses[chip.register_set][delay_register] if delay_register else 0,
            format_flags("PM4K_BLOCK_", flags),
            self.rows.add(rows),
            self.delays.add(delays),
            len(delays),
            index,
            len(rows),
            cells["event_bits"],
            cells["instances"],
            cells["slots"] or len(rows),
            f"PM4K_LANES_{lanes.upper()}",
            f"PM4K_SCOPE_{scope.upper()}",
            mux_blocks[0],
            cells["spm_slots"] or min(MAX_SLOTS, SLOTS_PER_ROW[lanes] * len(spm_rows)),
            spm_instances,
            mux_blocks[-1],
            format_flags("PM4K_BLOCK_", ",".join(levels)),
            present_count,
        )

    def format_perfmon(self, chip: Chip) -> str:
        addresses = self.addresses[chip.register_set]
        blocks: list[str] = []
        owners: dict[int, str] = {}
        for name in sorted({row["block"] for row in self.block_table}):
            cells = self.merge_rows((row for row in self.block_table if row["block"] == name), chip)
            rows = find_counter_rows(cells, addresses, cells["spm"].split(":")[-1]) if cells else []
            for number, row in enumerate(rows):
                for role, address in enumerate((row.select, row.select1, row.low, row.high)):
                    owners.setdefault(address, c_struct(hex(address), len(blocks), number, role))
            if rows:
                blocks.append(self.format_block(chip, cells, len(blocks), rows))
        if len(blocks) > MAX_BLOCKS:
            fail(chip.name, f"more than {MAX_BLOCKS} blocks")
        registers = [owners[address] for address in sorted(owners) if address]
        shared = [
            next(addresses[name] for name in names.split() if name in addresses)
            if chip.register_set in self.sets.parse(sets, names)
            else 0
            for names, sets in SHARED_REGISTERS
        ]
        cells = self.merge_rows(self.chip_table, chip)
        has_delays = any(self.matches_chip(row, chip) for row in self.delay_table)
        return c_struct(
            c_struct(*map(hex, shared)),
            *(
                hex(cells.number(column))
                for column in (
                    "sq_stages",
                    "window_stages",
                    "copy_control",
                    "stop_state",
                    "sqg_events_on",
                    "sqg_events_off",
                )
            ),
            self.blocks.add(blocks),
            self.registers.add(registers),
            len(registers),
            len(blocks),
            format_flags("PM4K_PERFMON_", cells["flags"] + ",delays" * has_delays),
            f"PM4K_MUX_{cells['mux'].upper()}",
            *map(
                cells.number, ("sample_delay_max", "ring_unit", "acquire_dwords", "wgps_above_spi")
            ),
        )


def main() -> None:
    generator = Generator(Path(sys.argv[1]))
    perfmons = [generator.format_perfmon(chip) for chip in generator.chips]
    write_c(
        Path(sys.argv[2]),
        ['"formats/tables/perfmon.h"'],
        [
            c_array("static const struct pm4k_perfmon perfmons", perfmons),
            c_array("static const struct pm4k_block blocks", generator.blocks.items),
            c_array(
                "static const struct pm4k_counter_row counter_rows",
                [c_struct(*map(hex, astuple(row))) for row in generator.rows.items],
            ),
            c_array("static const uint8_t delays", generator.delays.items, 32),
            c_array(
                "static const struct pm4k_register_owner register_owners",
                generator.registers.items,
                4,
            ),
            "const struct pm4k_block_tables pm4k_block_tables = "
            "{perfmons, blocks, counter_rows, delays, register_owners};\n",
        ],
    )


if __name__ == "__main__":
    main()

"""Checks the GPU event and metric tables and writes them as C. Usage: gen_events.py DATA OUT.c"""

import re
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from chip_sets import ChipSets
from metric_tables import STREAMABLE_SUFFIX, Metric, read_metrics
from tablegen import StringPool, c_array, c_struct, fail, read_tsv, write_c

SELECT_BITS = 10  # the widest PERF_SEL field
REDUCTIONS = {
    "sum": "all instances",
    "max": "the highest instance",
    "min": "the lowest instance",
    "avr": "mean of the instances",
}


@dataclass
class Event:
    block: str
    name: str
    number: int
    from_rocm: bool
    chips: int = 0
    preferred: int = 0


def read_events(data: Path, sets: ChipSets) -> list[Event]:
    """The first name for a number on a chip is the preferred one, so ROCm's table goes first."""
    events: dict[tuple[str, str, int], Event] = {}
    named: dict[str, int] = defaultdict(int)
    numbered: dict[tuple[str, int], int] = defaultdict(int)
    for table in ("events_rocm.tsv", "events_headers.tsv", "events_mesa.tsv"):
        for row in read_tsv(data / table):
            block, name = row["block"], row["name"]
            for group in row["numbers"].split():
                chip_list, _, digits = group.partition("=")
                chips, number = sets.parse(chip_list, row.location), int(digits)
                if number >> SELECT_BITS:
                    fail(row.location, f"{number} is too wide for a select field")
                if named[name.lower()] & chips:
                    fail(row.location, f"{name} is defined twice for a chip")
                event = events.setdefault(
                    (block, name, number), Event(block, name, number, table == "events_rocm.tsv")
                )
                event.chips |= chips
                event.preferred |= chips & ~numbered[block, number]
                named[name.lower()] |= chips
                numbered[block, number] |= chips
    return sorted(events.values(), key=lambda event: (event.block.lower(), event.number))


def read_descriptions(data: Path, names: set[str]) -> dict[str, str]:
    descriptions: dict[str, str] = defaultdict(str)
    for row in read_tsv(data / "event_descriptions.tsv"):
        for name in row["names"].split():
            if name not in names or name in descriptions:
                fail(row.location, f"{name} is unknown, or described twice")
            descriptions[name] = row["description"]
    return descriptions


def describe_derived_metrics(metrics: list[Metric], descriptions: dict[str, str]) -> None:
    for metric in metrics:
        match = re.fullmatch(r"reduce\((\w+),(\w+)\)", metric.formula)
        if match and descriptions[match[1]] and not descriptions[metric.name]:
            descriptions[metric.name] = f"{descriptions[match[1]]} ({REDUCTIONS[match[2]]})"
        base_description = descriptions[metric.name.removesuffix(STREAMABLE_SUFFIX)]
        if base_description and not descriptions[metric.name]:
            descriptions[metric.name] = f"{base_description} (streamable variant)"


def format_presets(data: Path, sets: ChipSets, names: set[str], pool: StringPool) -> list[str]:
    rows = []
    for row in read_tsv(data / "presets.tsv"):
        chips = sets.parse(row["chips"], row.location)
        for name in row["names"].split():
            if name not in names:
                fail(row.location, f"{name} is neither an event nor a metric")
            rows.append(c_struct(hex(chips), pool.add(row["preset"]), pool.add(name)))
    return rows


def format_peaks(data: Path, sets: ChipSets, pool: StringPool) -> list[str]:
    return [
        c_struct(
            hex(sets.parse(row["chip"], row.location)),
            pool.add(row["product"]),
            row.number("cu_count"),
            float(row["memory_bandwidth"]),
        )
        for row in read_tsv(data / "peaks.tsv")
    ]


def main(data: Path, output: Path) -> None:
    sets = ChipSets(data)
    events = read_events(data, sets)
    if len(events) >> 16:
        fail("events_headers.tsv", "too many rows for the 16-bit index")
    event_chips: dict[str, int] = defaultdict(int)
    for event in events:
        event_chips[event.name] |= event.chips
    metrics = read_metrics(data, sets, event_chips)
    names = {*event_chips, *(metric.name for metric in metrics)}
    descriptions = read_descriptions(data, names)
    describe_derived_metrics(metrics, descriptions)

    pool = StringPool()
    blocks, first = [], 0
    for block, count in Counter(event.block for event in events).items():
        blocks.append(c_struct(pool.add(block), first, count))
        first += count
    event_rows = [
        c_struct(
            hex(e.chips),
            hex(e.preferred),
            *map(pool.add, (e.name, e.block, descriptions[e.name])),
            e.number,
            len(e.name),
            int(e.from_rocm),
        )
        for e in events
    ]
    metric_rows = [
        c_struct(
            hex(m.chips),
            *map(pool.add, (m.name, m.formula, descriptions[m.name], m.unit)),
            int(m.is_key),
            int(m.is_utilization),
        )
        for m in metrics
    ]
    tables = [
        ("struct event_block", "block", blocks),
        ("struct pm4k_event", "event", event_rows),
        ("struct pm4k_metric", "metric", metric_rows),
        ("struct pm4k_preset_entry", "preset", format_presets(data, sets, names, pool)),
        ("struct pm4k_peak", "peak", format_peaks(data, sets, pool)),
    ]
    by_name = sorted(
        range(len(events)), key=lambda index: (events[index].name.lower(), events[index].chips)
    )
    members = "".join(
        f".{name}s = {name}s, .{name}_count = {len(rows)}, " for _, name, rows in tables
    )
    write_c(
        output,
        ['"formats/tables/event_tables.h"'],
        [
            *(c_array(f"static const {kind} {name}s", rows) for kind, name, rows in tables),
            c_array("static const uint16_t events_by_name", by_name, 16),
            pool.to_c("const char pm4k_event_pool"),
            "const struct pm4k_event_tables pm4k_event_tables = "
            f"{{{members}.events_by_name = events_by_name}};\n",
        ],
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))

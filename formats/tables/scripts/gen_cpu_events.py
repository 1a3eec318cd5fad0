"""Checks the CPU event tables and writes them as C. Usage: gen_cpu_events.py DATA OUT.c"""

import sys
from collections.abc import Hashable, Iterable
from itertools import groupby
from pathlib import Path

from tablegen import Row, SharedRuns, StringPool, c_array, c_struct, fail, read_tsv, write_c

MAX_COUNTERS = 8  # PM4K_MAX_CPU_COUNTERS
MAX_MASKS = 32  # the bits of pm4k_event_code.masks
MAX_FIELDS = 32  # the encoder keeps a bit for each
NAME_SIZE = 512  # PM4K_EVENT_NAME_SIZE
MAX_ATTRIBUTE_LENGTH = len(":c=4294967295")


def check_unique(keys: Iterable[tuple[Hashable, Row]]) -> None:
    seen = set()
    for key, row in keys:
        if key in seen:
            fail(row.location, f"{key} is defined twice")
        seen.add(key)


def check_width(row: Row, column: str, allowed_bits: int) -> None:
    if row.number(column) & ~allowed_bits:
        fail(row.location, f"{column} {row[column]} is too wide for its field")


def get_field_mask(field: Row) -> int:
    return ((1 << field.number("width")) - 1) << field.number("lsb")


def check_fields(fields: list[Row]) -> None:
    check_unique(
        (f"{field['register']} bit {bit}", field)
        for field in fields
        for bit in range(64)
        if get_field_mask(field) >> bit & 1
    )
    check_unique((field["modifier"], field) for field in fields if field["modifier"])
    for field in fields:
        if field.number("width") > 32 or get_field_mask(field) >> 64 or len(fields) > MAX_FIELDS:
            fail(field.location, "the field is too wide, or the PMU has too many")


def get_perf_code(mask: Row) -> str:
    return mask["flags"].partition("perf=")[2].partition(",")[0] or mask["code"]


def check_event(pmu: Row, fields: list[Row], event: Row, masks: list[Row]) -> None:
    def get_code_mask(*roles: str) -> int:
        return (1 << sum(field.number("width") for field in fields if field["role"] in roles)) - 1

    check_width(event, "code", get_code_mask("event", "event_high"))
    check_width(
        event,
        "preset",
        sum(
            get_field_mask(field)
            for field in fields
            if field["modifier"] or field["role"] == "mask"
        ),
    )
    for mask in masks:
        check_width(mask, "code", get_code_mask("mask"))
    check_unique((mask["mask"].upper(), mask) for mask in masks)
    check_unique((mask.number("code"), mask) for mask in masks)
    max_length = (
        len(f"{pmu['pmu']}::{event['event']}")
        + sum(len(m["mask"]) + 1 for m in masks)
        + MAX_ATTRIBUTE_LENGTH * (1 + sum(bool(field["modifier"]) for field in fields))
    )
    if len(masks) > MAX_MASKS or max_length >= NAME_SIZE:
        fail(event.location, "too many masks, or too long a canonical name")
    if event["mask"] or event.number("counters") > pmu.number("counters"):
        fail(event.location, "an event's first row has no mask, and no more counters than its PMU")


class Tables:
    def __init__(self) -> None:
        self.pool = StringPool()
        self.pmus: list[str] = []
        self.fields: list[str] = []
        self.events: SharedRuns[str] = SharedRuns()
        self.masks: SharedRuns[str] = SharedRuns()

    def add_strings(self, row: Row, *columns: str) -> list[int]:
        return [self.pool.add(row[column]) for column in columns]

    def format_field(self, row: Row) -> str:
        return c_struct(
            *self.add_strings(row, "register", "field", "description"),
            row["lsb"],
            row["width"],
            f"PM4K_CPU_{(row['role'] or 'other').upper()}",
            ord(row["modifier"] or "\0"),
            ord(row["perf"] or "\0"),
        )

    def format_event(self, pmu: Row, row: Row, masks: list[Row]) -> str:
        first_mask = self.masks.add(
            c_struct(
                *self.add_strings(mask, "mask", "description"),
                len(mask["mask"]),
                mask["code"],
                get_perf_code(mask),
                int("default" in mask["flags"]),
                int("nocombo" in mask["flags"]),
            )
            for mask in masks
        )
        return c_struct(
            *self.add_strings(row, "event", "alias", "description"),
            row.number("preset"),
            row["code"],
            first_mask,
            len(masks),
            len(row["event"]),
            len(row["alias"]),
            row["counters"] or pmu["counters"],
            int("paired" in row["flags"]),
        )

    def add_pmu(self, pmu: Row, fields: list[Row], rows: list[Row]) -> None:
        check_fields(fields)
        if not 0 < pmu.number("counters") <= MAX_COUNTERS:
            fail(pmu.location, f"a PMU has 1 to {MAX_COUNTERS} counters")
        select_fields = [field for field in fields if field["register"] == pmu["register"]]
        shared = [field for field in fields if field["register"] != pmu["register"]]
        if sum(field["role"] == "counter" for field in shared) not in (0, pmu.number("counters")):
            fail(pmu.location, "shared registers need a field for each counter")
        events = [(event, masks) for _, (event, *masks) in groupby(rows, lambda row: row["event"])]
        for event, masks in events:
            check_event(pmu, select_fields, event, masks)
        check_unique(
            (event[column].upper(), event)
            for event, _ in events
            for column in ("event", "alias")
            if event[column]
        )
        check_unique((event.number("code"), event) for event, _ in events)
        self.pmus.append(
            c_struct(
                *self.add_strings(pmu, "pmu", "description", "register", "prefix", "perf"),
                self.events.add([self.format_event(pmu, event, masks) for event, masks in events]),
                len(events),
                len(self.fields),
                len(fields),
                len(select_fields),
                pmu["counters"],
                next((event["code"] for event, _ in events if "idle" in event["flags"]), 0),
                int(bool(pmu["needs_mask"])),
            )
        )
        self.fields += map(self.format_field, select_fields + shared)


def main(data: Path, output: Path) -> None:
    pmus, fields, events = (
        read_tsv(data / f"cpu_{name}.tsv") for name in ("pmus", "fields", "events")
    )
    check_unique((pmu["pmu"].lower(), pmu) for pmu in pmus)
    tables = Tables()
    for pmu in pmus:
        tables.add_pmu(
            pmu,
            [row for row in fields if row["pmu"] == pmu["pmu"]],
            [row for row in events if row["table"] == pmu["table"]],
        )
    write_c(
        output,
        ['"formats/tables/cpu_events.h"'],
        [
            c_array("static const struct pm4k_cpu_pmu pmus", tables.pmus),
            c_array("static const struct pm4k_cpu_event events", tables.events.items),
            c_array("static const struct pm4k_cpu_mask masks", tables.masks.items),
            c_array("static const struct pm4k_cpu_field fields", tables.fields),
            tables.pool.to_c("static const char pool"),
            "const struct pm4k_cpu_tables pm4k_cpu_tables = "
            f"{{pool, pmus, events, masks, fields, {len(pmus)}}};\n",
        ],
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))

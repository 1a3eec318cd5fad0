#!/usr/bin/python3
"""Regenerates data/events_rocm.tsv and data/metrics_rocm.tsv from ROCm's counter definitions.

Run import_events.py afterwards: its table omits the names that this script writes.
"""

import argparse
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import yaml
from chip_sets import ChipSets, each_chip

DATA = Path(__file__).resolve().parents[1] / "data"
SDK = "projects/rocprofiler-sdk/source/share/rocprofiler-sdk"
# Newest first. The older revision contributes only the names that were removed since.
SDK_FILES = (f"518cddf16d0:{SDK}/config.yaml", f"1b1610fc2:{SDK}/counter_defs.yaml")
ROCPROF_EVENTS = "997b36f5bcd:projects/rocprofiler/test/tool/gfx_metrics.xml"
ROCPROF_METRICS = "997b36f5bcd:projects/rocprofiler/test/tool/metrics.xml"
SOURCE_COMMENT = """\
# Written by scripts/import_rocm.py from ROCm/rocm-systems: rocprofiler-sdk's config.yaml at
# 518cddf16d0 (October 2026), the names removed since 1b1610fc2, and rocprof's metrics.xml at
# 997b36f5bcd for gfx8. MIT licence, Copyright (c) 2017-2026 Advanced Micro Devices, Inc.
"""
EVENTS_HEADER = f"""\
# GPU events by ROCm's names. `numbers` contains CHIP,CHIP=NUMBER groups. Of two names for one
# number, the first is the canonical one.
{SOURCE_COMMENT}block\tname\tnumbers
"""
METRICS_HEADER = f"""\
# ROCm's derived metrics. A formula is listed for all chips that share the event list of a chip
# that ROCm names. gen_events.py omits it on those that lack one of its operands.
{SOURCE_COMMENT}name\tchips\tformula
"""
VEGA_CHIPS = "gfx900,gfx902,gfx904,gfx909,gfx90c"
ROCPROF_GFX8_CHIPS = "gfx801,iceland,tonga,fiji,polaris10,polaris11,polaris12,vegam"
EVENT_FAMILIES = ("gfx7,gfx8", VEGA_CHIPS, "gfx10", "gfx10.3", "gfx11", "gfx11.5", "gfx12")


@dataclass(frozen=True)
class Definition:
    """An event if `block` is set, else a metric."""

    name: str
    chips: int
    block: str = ""
    number: int = 0
    formula: str = ""


def read_revision(repository: Path, revision_and_path: str) -> str:
    return subprocess.check_output(["git", "-C", repository, "show", revision_and_path], text=True)


def parse_sdk_file(text: str, sets: ChipSets) -> Iterator[Definition]:
    for counter in yaml.load(text, yaml.CSafeLoader)["rocprofiler-sdk"]["counters"]:
        for entry in counter["definitions"]:
            chips = sum({sets.chips.get(name, 0) for name in entry["architectures"]})
            if "expression" in entry:
                # "gfx9" stands for the metrics that rocprof gives to every gfx9 chip.
                chips |= sets.chips["gfx900"] if "gfx9" in entry["architectures"] else 0
                yield Definition(counter["name"], chips, formula=str(entry["expression"]).strip())
                continue
            # ROCm gives gfx1010 the GL2C numbers of gfx1030. PAL, Mesa and the kernel differ.
            if entry["block"] == "GL2C":
                chips &= ~sets.chips["gfx1010"]
            yield Definition(counter["name"], chips, entry["block"], entry["event"])


def get_xml_section(text: str, name: str) -> str:
    return text.partition(f"<{name}>")[2].partition(f"</{name}>")[0]


def translate_rocprof_formula(formula: str, event_names: set[str]) -> str:
    """rocprof sums an event over the SEs before it applies max(), so it divides by SE_NUM."""

    def translate_operand(match: re.Match[str]) -> str:
        reduction, argument, name = match.groups()
        if reduction:
            return f"reduce({argument},{reduction})"
        if name in event_names:
            return f"reduce({name},{'max' if name.startswith('GRBM_') else 'sum'})"
        return name

    return re.sub(r"(\w+)\((\w+),16\)|(\w+)", translate_operand, formula.removesuffix("/SE_NUM"))


def parse_rocprof_gfx8(events_xml: str, metrics_xml: str, sets: ChipSets) -> Iterator[Definition]:
    chips = sets.parse(ROCPROF_GFX8_CHIPS, __file__)
    events = re.findall(
        r'name="(\w+)"\s+block=(\w+)\s+event=(\d+)', get_xml_section(events_xml, "gfx8")
    )
    for name, block, number in events:
        yield Definition(name, chips, block, int(number))
    event_names = {name for name, _, _ in events}
    sections = get_xml_section(metrics_xml, "gfx8_expr") + get_xml_section(metrics_xml, "global")
    for element in sections.split("<metric")[1:]:
        attributes = dict(re.findall(r'\b(name|expr)="?([^\s"]+)', element))
        formula = translate_rocprof_formula(attributes["expr"], event_names)
        yield Definition(attributes["name"], chips, formula=formula)


def derive_definitions(definitions: list[Definition], sets: ChipSets) -> Iterator[Definition]:
    """Yields what ROCm's files imply: old names, constants and formulas of related chips."""
    gfx908 = sets.chips["gfx908"]
    for definition in definitions:
        # Older input files spell gfx908's TCC_EA0_ events TCC_EA_.
        if definition.chips & gfx908 and definition.name.startswith("TCC_EA0_"):
            yield replace(definition, name=definition.name.replace("EA0", "EA"), chips=gfx908)
        if definition.name in ("CU_NUM", "SE_NUM", "SIMD_NUM", "MAX_WAVE_SIZE"):
            yield replace(definition, chips=sets.parse(",".join(EVENT_FAMILIES), __file__))
        for family in EVENT_FAMILIES if definition.formula else ():
            if definition.chips & sets.parse(family, __file__):
                yield replace(definition, chips=sets.parse(family, __file__))


def merge_definitions(definitions: list[Definition]) -> dict[Definition, int]:
    """Maps each distinct definition to its chips. The first one of a name on a chip wins."""
    defined_chips: dict[str, int] = defaultdict(int)
    merged: dict[Definition, int] = defaultdict(int)
    for definition in definitions:
        for chip in each_chip(definition.chips & ~defined_chips[definition.name]):
            merged[replace(definition, chips=0)] |= chip
        defined_chips[definition.name] |= definition.chips
    return merged


def write_tables(merged: dict[Definition, int], sets: ChipSets) -> None:
    numbers: dict[tuple[str, str], list[str]] = defaultdict(list)
    metric_rows = []
    for definition, chips in merged.items():
        if definition.block:
            numbers[definition.block, definition.name].append(
                f"{sets.spell(chips)}={definition.number}"
            )
        else:
            metric_rows.append(f"{definition.name}\t{sets.spell(chips)}\t{definition.formula}\n")
    event_rows = [
        f"{block}\t{name}\t{' '.join(numbers[block, name])}\n"
        for block, name in sorted(numbers, key=lambda key: key[0])
    ]
    (DATA / "events_rocm.tsv").write_text(EVENTS_HEADER + "".join(event_rows))
    (DATA / "metrics_rocm.tsv").write_text(METRICS_HEADER + "".join(sorted(metric_rows)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path, help="a clone of ROCm/rocm-systems")
    repository = parser.parse_args().repository
    sets = ChipSets(DATA)
    definitions = [
        definition
        for path in SDK_FILES
        for definition in parse_sdk_file(read_revision(repository, path), sets)
    ]
    definitions += parse_rocprof_gfx8(
        read_revision(repository, ROCPROF_EVENTS), read_revision(repository, ROCPROF_METRICS), sets
    )
    write_tables(merge_definitions([*definitions, *derive_definitions(definitions, sets)]), sets)


if __name__ == "__main__":
    main()

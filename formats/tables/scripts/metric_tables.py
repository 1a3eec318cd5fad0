"""Reads and checks the metric tables, and derives the streamable variants of metrics."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from chip_sets import ChipSets, each_chip
from tablegen import fail, read_tsv

STREAMABLE_SUFFIX = "_spm"
FORMULA_WORDS = set(
    """reduce sum max min avr accumulate HIGH_RES LOW_RES simd_count simd_per_cu wave_front_size
    array_count simd_arrays_per_engine duration_cycles duration_seconds peak_memory_bandwidth
    """.split()
)
GRBM_CYCLES = re.compile(r"reduce\(GRBM_(GUI_ACTIVE|COUNT),max\)")
PERCENTAGE = re.compile(r"^[14]00\*|\*100$")


@dataclass
class Metric:
    name: str
    formula: str
    chips: int
    location: str
    unit: str = ""
    is_key: bool = False
    is_utilization: bool = False

    def get_operands(self) -> set[str]:
        return set(re.findall(r"\b[A-Za-z_]\w*", self.formula)) - FORMULA_WORDS


def read_metric_rows(path: Path, sets: ChipSets) -> list[Metric]:
    return [
        Metric(row["name"], row["formula"], sets.parse(row["chips"], row.location), row.location)
        for row in read_tsv(path)
    ]


def collect_defined_chips(event_chips: dict[str, int], metrics: list[Metric]) -> dict[str, int]:
    """Maps each event or metric name to the chips that define it."""
    defined_chips = defaultdict(int, event_chips)
    for metric in metrics:
        if defined_chips[metric.name] & metric.chips:
            fail(metric.location, f"{metric.name} is defined twice for a chip")
        defined_chips[metric.name] |= metric.chips
    return defined_chips


def restrict_to_defined_operands(event_chips: dict[str, int], metrics: list[Metric]) -> None:
    """Removes from each metric the chips that lack one of its operands, until none changes."""
    has_changed = True
    while has_changed:
        defined_chips = collect_defined_chips(event_chips, metrics)
        has_changed = False
        for metric in metrics:
            for operand in metric.get_operands():
                has_changed |= bool(metric.chips & ~defined_chips[operand])
                metric.chips &= defined_chips[operand]


def check_for_cycles(metrics: list[Metric]) -> None:
    pending = {
        (chip, metric.name): (metric, operands)
        for metric in metrics
        for operands in [metric.get_operands()]
        for chip in each_chip(metric.chips)
    }
    while pending:
        blocked = {
            key: (metric, operands)
            for key, (metric, operands) in pending.items()
            if any((key[0], operand) in pending for operand in operands)
        }
        if len(blocked) == len(pending):
            metric, _ = next(iter(blocked.values()))
            fail(metric.location, "this formula depends on a loop of metrics")
        pending = blocked


def derive_streamable_variants(metrics: list[Metric], sets: ChipSets) -> list[Metric]:
    """GRBM cannot stream, so the length of the sample range replaces its cycle count."""
    defined_chips = collect_defined_chips({}, metrics)
    without_spm = sets.parse("gfx6,gfx7,gfx8", __file__)
    variants = []
    for metric in metrics:
        name = metric.name + STREAMABLE_SUFFIX
        formula = GRBM_CYCLES.sub("duration_cycles", metric.formula)
        chips = metric.chips & ~defined_chips[name] & ~without_spm
        variant = replace(metric, name=name, formula=formula, chips=chips)
        has_input = any(not operand.endswith("_NUM") for operand in variant.get_operands())
        is_streamable = "GRBM_" not in formula and "accumulate" not in formula
        if chips and formula != metric.formula and has_input and is_streamable:
            variants.append(variant)
    return variants


def set_attributes(data: Path, metrics: list[Metric]) -> None:
    attributes: dict[str, dict[str, str]] = {metric.name: {} for metric in metrics}
    for row in read_tsv(data / "metric_attributes.tsv"):
        for name in row["names"].split():
            if name not in attributes:
                fail(row.location, f"{name} is not a metric")
            attributes[name]["unit" if row["attribute"] == "unit" else row["value"]] = row["value"]
    for metric in metrics:
        values = attributes[metric.name.removesuffix(STREAMABLE_SUFFIX)]
        metric.unit = values.get("unit", "%" if PERCENTAGE.search(metric.formula) else "")
        metric.is_key, metric.is_utilization = "key" in values, "utilization" in values


def read_metrics(data: Path, sets: ChipSets, event_chips: dict[str, int]) -> list[Metric]:
    """Returns all metrics, sorted by name. `event_chips` maps an event name to its chips."""
    project_metrics = read_metric_rows(data / "metrics.tsv", sets)
    metrics = read_metric_rows(data / "metrics_rocm.tsv", sets) + [
        replace(metric) for metric in project_metrics
    ]
    restrict_to_defined_operands(event_chips, metrics)
    defined_chips = collect_defined_chips(event_chips, metrics)
    for metric in project_metrics:
        for operand in metric.get_operands():
            if missing := metric.chips & ~defined_chips[operand]:
                fail(metric.location, f"{operand} is not defined for {sets.spell(missing)}")
    metrics = [metric for metric in metrics if metric.chips]
    check_for_cycles(metrics)
    metrics += derive_streamable_variants(metrics, sets)
    set_attributes(data, metrics)
    return sorted(metrics, key=lambda metric: metric.name.lower())

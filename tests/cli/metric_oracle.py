"""An independent evaluator for metrics, written from docs/reference/metrics.md."""

import ast
import functools
import operator
import re
import statistics
from dataclasses import dataclass

SATURATED = "saturated"
OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
REDUCTIONS = {"sum": sum, "max": max, "min": min, "avr": statistics.fmean}
UNIT_COUNTS = ("simd_count", "cu_count", "array_count", "peak_memory_bandwidth")


class NoValue(Exception):
    pass


@dataclass(frozen=True, eq=False)
class Sample:
    agent: int
    dispatch: int | None
    xcc: int
    index: int  # within its dispatch
    run_index: int  # within its XCC
    timestamp: int
    values: dict  # by event and unit, which is (SE, instance); an absent value has no entry


@dataclass
class Recording:
    samples: list[Sample]
    formulas: dict[str, str]
    blocks: dict[str, str]  # by event
    units: dict[str, set]  # by event: those that were recorded
    full_unit_counts: dict[str, int]  # by block, in one XCC
    properties: dict[int, dict[str, float]]  # by agent; unit counts are those of one XCC
    interval: int
    step_seconds: float

    def __hash__(self) -> int:
        return id(self)

    @functools.cache
    def list_events(self, text: str) -> frozenset[str]:
        """Returns the events of a formula, and "accumulate" if it calls that."""
        events = set()
        for name in re.findall(r"\b[A-Za-z]\w*", text):
            if name in self.formulas:
                events |= self.list_events(self.get_formula(name))
            elif name == "accumulate" or (
                name[:2].isupper() and name not in ("HIGH_RES", "LOW_RES")
            ):
                events.add(name)
        return frozenset(events)

    @functools.cache
    def get_formula(self, name: str) -> str:
        candidates = [self.formulas[key] for key in (name, f"{name}_spm") if key in self.formulas]
        return min(candidates, key=lambda text: len(self.list_events(text) - self.units.keys()))

    @functools.cache
    def list_valid_units(self, events: frozenset[str], sample: Sample) -> dict | None:
        """Returns each block's units that have all `events`, or None if a block has none."""
        units: dict[str, set] = {}
        for event in events:
            present = set(sample.values.get(event, ()))
            units[self.blocks[event]] = units.get(self.blocks[event], present) & present
        return units if all(units.values()) else None

    def evaluate(self, name: str, samples: tuple[Sample, ...], **group: int) -> "Result":
        text = self.get_formula(name)
        events = self.list_events(text)
        if events - self.units.keys():
            return Result(None)
        evaluation = Evaluation(self, events, samples, group)
        try:
            evaluation.compute(parse_formula(text))  # collects the shares that scale unit counts
            value = evaluation.compute(parse_formula(text))
            if len({round(share, 9) for share in evaluation.shares}) > 1:
                raise NoValue
        except (NoValue, ZeroDivisionError):
            return Result(None)
        return Result(value, evaluation.is_saturated, len(evaluation.samples) < len(samples))


@dataclass
class Result:
    value: float | None
    is_saturated: bool = False
    has_excluded_samples: bool = False


@functools.cache
def parse_formula(text: str) -> ast.expr:
    return ast.parse(text.strip(), mode="eval").body


class Evaluation:
    def __init__(self, recording: Recording, events, samples, group: dict[str, int]) -> None:
        self.recording, self.events, self.group = recording, events, group
        self.samples = [s for s in samples if recording.list_valid_units(events, s) is not None]
        self.xccs = [(sample.agent, sample.xcc) for sample in self.samples]
        self.is_saturated = False
        self.shares: list[float] = []

    def is_in_group(self, unit: tuple) -> bool:
        return self.group.items() <= {"se": unit[0], "instance": unit[1]}.items()

    def get_share(self, event: str) -> float | None:
        """Returns the fraction of the block's units that the population has in the group."""
        recording, block = self.recording, self.recording.blocks[event]
        recorded = [recording.units[e] for e in self.events if recording.blocks[e] == block]
        count = sum(map(self.is_in_group, set.intersection(*recorded)))
        full_count = recording.full_unit_counts[block]
        return count / full_count if full_count > 1 else None

    def sum_units(self, event: str, reduction: str) -> list[int]:
        if (reduction == "sum" or self.group) and self.get_share(event) is not None:
            self.shares.append(self.get_share(event))
        sums: dict[tuple, int] = {}
        for sample in self.samples:
            units = self.recording.list_valid_units(self.events, sample)
            for unit in filter(self.is_in_group, units[self.recording.blocks[event]]):
                value = sample.values[event][unit]
                if value == SATURATED:
                    self.is_saturated = True
                else:
                    key = (sample.agent, sample.xcc, unit)
                    sums[key] = sums.get(key, 0) + value
        if not sums:
            raise NoValue
        return list(sums.values())

    def get_variable(self, name: str) -> float:
        recording = self.recording
        if not self.xccs:
            raise NoValue
        if name in ("duration_cycles", "duration_seconds"):
            length = recording.interval if name == "duration_cycles" else recording.step_seconds
            return max(map(self.xccs.count, self.xccs)) * length
        values = [recording.properties[agent].get(name) for agent, _ in set(self.xccs)]
        if None in values:
            raise NoValue
        if name not in UNIT_COUNTS:
            return values[0]
        return sum(values) * (self.shares[0] if self.shares else 1)

    def compute(self, node: ast.expr) -> float:
        if isinstance(node, ast.Constant):
            return node.value
        if isinstance(node, ast.BinOp):
            return OPERATORS[type(node.op)](self.compute(node.left), self.compute(node.right))
        if isinstance(node, ast.Call):
            operand, reduction = (argument.id for argument in node.args)
            if operand in self.recording.formulas:
                return self.compute(node.args[0])
            return REDUCTIONS[reduction](self.sum_units(operand, reduction))
        if node.id in self.recording.formulas:
            return self.compute(parse_formula(self.recording.get_formula(node.id)))
        if node.id in self.events:
            return sum(self.sum_units(node.id, "sum"))
        return self.get_variable(node.id)

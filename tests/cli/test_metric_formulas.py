"""The built-in metric formulas, on consistent synthetic counts and on real profiles."""

import contextlib
import csv
import functools
import math
import random
import re
import unittest
from collections.abc import Callable
from typing import Any

from support import SHARED, run_tool

PROFILES = SHARED / "profiles"
CYCLE_COUNT = 1_000_000
CU_COUNT = 64
SE_COUNT = 4

# Each event that matches the second pattern is a disjoint part of the first event.
PARTITIONS = [
    (r"\1_RDREQ", r"(TCC_EA\d?|TCC_MC|GL2C_EA)_RDREQ_\d+B"),
    (r"\1_WRREQ", r"(TCC_EA\d?|TCC_MC|GL2C_EA)_WRREQ_\d+B"),
    ("TCC_EA0_RDREQ", "TCC_BUBBLE"),
    (r"\1_REQ", r"(TCP|GL1C)_REQ_MISS"),
    (r"\1_REQ", r"(GL2C|SQC_[ID]CACHE)_(?:HITS?|MISS|MISSES|MISSES_DUPLICATE)"),
    (r"\1_LDS_IDX_ACTIVE", r"(SQC?)_LDS_BANK_CONFLICT"),
    ("SQ_WAVE_CYCLES", r"SQ_(?:WAIT_ANY|WAIT_INST_ANY|ACTIVE_INST_ANY)"),
    ("SQ_WAIT_INST_ANY", "SQ_WAIT_INST_LDS"),
    ("SQ_INSTS_VMEM_RD", "TA_FLAT_READ_WAVEFRONTS"),
    ("SQ_INSTS_VMEM_WR", "TA_FLAT_WRITE_WAVEFRONTS"),
    ("SQ_INSTS_LDS", "SQ_INSTS_FLAT"),
    ("SQ_INSTS_FLAT", "SQ_INSTS_FLAT_LDS_ONLY"),
    ("TCP_TOTAL_CACHE_ACCESSES", r"TCP_TCC_(?:READ|WRITE)_REQ"),
    ("TCP_UTCL1_REQUEST", "TCP_UTCL1_TRANSLATION_HIT"),
    ("TCP_GATE_EN1", "TCP_GATE_EN2"),
    ("TCP_GATE_EN2", r"TCP_(?:\w+_TAGCONFLICT|PENDING|TCR_TCP)_STALL_CYCLES"),
    ("TCC_BUSY", r"TCC_(?:\w+_CREDIT|TOO_MANY_EA_WRREQS|TAG)_STALL"),
    ("TD_TD_BUSY", "TD_TC_STALL"),
    ("SQG_CYCLES", "SQG_BUSY_CYCLES"),
]
SYNONYMS = {"GL2C_MC_WRREQ": "GL2C_EA_WRREQ", "CPF_CPF_STAT_BUSY": "GRBM_GUI_ACTIVE"}

# The largest values of ROCm's percentages that are not relative to the hardware's capacity.
MAX_PERCENTAGES = {
    ("gfx10", "ALUStalledByLDS"): 400,
    ("gfx11", "ALUStalledByLDS"): 400,
    ("gfx10", "OccupancyPercent"): 125,
    ("gfx11", "VALUBusy"): 400,
    ("gfx11", "ValuPipeIssueUtil"): 400,
    ("gfx12", "VALUBusy"): 400,
    ("gfx12", "ValuPipeIssueUtil"): 400,
}


@functools.cache
def load_metrics(chip: str) -> dict[str, Any]:
    records = run_tool("pm4-events", "list", chip, "--json").records("metric")
    return {record["name"]: record for record in records}


def evaluate_formula(chip: str, name: str, get_value: Callable[[str], float]) -> float:
    """Evaluate metric `name` with Python's parser. Each event has one unit."""
    metrics = load_metrics(chip)

    def replace_name(match: re.Match[str]) -> str:
        word = match[0]
        if word in ("reduce", "accumulate", "select"):
            return "first"
        if word in ("sum", "max", "min", "avr", "HIGH_RES", "LOW_RES", "NONE"):
            return "0"
        value = evaluate_formula(chip, word, get_value) if word in metrics else get_value(word)
        return f"({value!r})"

    formula = re.sub(r",\s*\[[^()]*\]", "", metrics[name]["formula"])
    expression = re.sub(r"\b[A-Za-z]\w*", replace_name, formula)
    return float(eval(expression, {"first": lambda value, *_: value}))


def get_family(chip: str) -> str:
    return chip[:-2]


def get_device_values(chip: str, cu_count: int, cycle_count: float) -> dict[str, float]:
    is_rdna = chip.startswith("gfx1")
    simd_per_cu = 2 if is_rdna else 4
    return {
        "simd_count": cu_count * simd_per_cu,
        "simd_per_cu": simd_per_cu,
        "cu_count": cu_count,
        "array_count": SE_COUNT,
        "simd_arrays_per_engine": 1,
        "wave_front_size": 32 if is_rdna else 64,
        "duration_cycles": cycle_count,
        "duration_seconds": cycle_count / 2e9,
        "peak_memory_bandwidth": 8000,
    }


class Workload:
    """Random event totals within the hardware's capacities, in which parts sum to their total."""

    def __init__(self, chip: str, generator: random.Random, is_saturated: bool) -> None:
        self.generator = generator
        self.is_saturated = is_saturated
        self.values = get_device_values(chip, CU_COUNT, CYCLE_COUNT)
        self.remainders: dict[str, float] = {}
        active = self.values["GRBM_GUI_ACTIVE"] = CYCLE_COUNT * self.draw_fraction()
        self.values["GRBM_COUNT"] = CYCLE_COUNT
        simd_count = self.values["simd_count"]
        is_rdna = self.values["simd_per_cu"] == 2
        slot_count = 10
        if is_rdna:
            slot_count = 20 if chip.startswith("gfx101") else 16
        elif chip in ("gfx90a", "gfx942", "gfx950"):
            slot_count = 8
        # Up to gfx9, the SQ counts wave and instruction cycles in units of four.
        simd_cycles = active * simd_count / (1 if is_rdna else 4)
        self.values["SQ_WAVES"] = simd_count * slot_count * generator.choice((1, 3))
        self.capacities = {
            "SQ_WAVE_CYCLES": simd_cycles * slot_count,
            "SQ_ACTIVE_INST_VALU": simd_cycles,
            "SQ_INST_CYCLES_VALU": simd_cycles,
            "SQ_INST_CYCLES_VALU_WMMA": simd_cycles,
            "SQ_INST_CYCLES_SALU": simd_cycles,
            "SQ_VALU_MFMA_BUSY_CYCLES": active * simd_count,
            "SQ_LDS_IDX_ACTIVE": active * CU_COUNT,
            "SQC_LDS_IDX_ACTIVE": active * CU_COUNT / 2,
        }

    def draw_fraction(self) -> float:
        if self.is_saturated:
            return 0.999
        return self.generator.choice((0.001, 0.999, self.generator.uniform(0.001, 0.999)))

    def get_value(self, name: str) -> float:
        name = SYNONYMS.get(name, name)
        if name not in self.values:
            self.values[name] = self.draw_value(name)
        return self.values[name]

    def draw_value(self, name: str) -> float:
        assert name[0].isupper(), f"no value for the variable {name}"
        if name == "SQ_THREAD_CYCLES_VALU":
            return self.get_value("SQ_ACTIVE_INST_VALU") * 64 * self.draw_fraction()
        if name == "TCP_TOTAL_ACCESSES":
            return self.get_value("TA_TOTAL_WAVEFRONTS") * 16 / self.draw_fraction()
        for template, pattern in PARTITIONS:
            if match := re.fullmatch(pattern, name):
                total_name = match.expand(template)
                remainder = self.remainders.get(total_name, self.get_value(total_name))
                part = remainder * self.draw_fraction()
                self.remainders[total_name] = remainder - part
                return part
        return self.capacities.get(name, self.values["GRBM_GUI_ACTIVE"]) * self.draw_fraction()


def list_chips() -> list[str]:
    pmus = run_tool("pm4-events", "list", "--json").records()
    return [pmu["name"] for pmu in pmus if pmu["metrics"]]


class SyntheticCounts(unittest.TestCase):
    def test_every_formula_has_a_valid_sign_and_range(self) -> None:
        failures = set()
        for chip in list_chips():
            generator = random.Random(chip)
            for index in range(8):
                workload = Workload(chip, generator, is_saturated=index == 0)
                for name, metric in load_metrics(chip).items():
                    key = (get_family(chip), name.removesuffix("_spm"))
                    limit = MAX_PERCENTAGES.get(key, 100) if metric["unit"] == "%" else math.inf
                    if not 0 <= evaluate_formula(chip, name, workload.get_value) <= limit:
                        failures.add((chip, name))
        self.assertFalse(sorted(failures))

    def test_utilization_of_a_saturated_device_is_100_percent(self) -> None:
        for chip in list_chips():
            workload = Workload(chip, random.Random(chip), is_saturated=True)
            for name in load_metrics(chip):
                if re.fullmatch(r"(WaveOccupancy|(VALU|Matrix)BusyPercent)(_spm)?", name):
                    value = evaluate_formula(chip, name, workload.get_value)
                    self.assertAlmostEqual(value, 100, delta=0.3, msg=(chip, name))

    def test_read_sizes(self) -> None:
        for chip, counts, expected_kib in (
            ("gfx950", {"TCC_EA0_RDREQ": 1024, "TCC_EA0_RDREQ_128B": 1024}, 128),
            ("gfx942", {"TCC_EA0_RDREQ": 48, "TCC_BUBBLE": 16}, 4),
            ("gfx1201", {"GL2C_EA_RDREQ_64B": 16, "GL2C_EA_RDREQ_256B": 16}, 5),
            ("gfx1010", {"GL2C_EA_RDREQ_32B": 32, "GL2C_EA_RDREQ_128B": 8}, 2),
        ):
            value = evaluate_formula(chip, "FETCH_SIZE", lambda name: counts.get(name, 0))
            self.assertEqual(value, expected_kib, chip)


@unittest.skipUnless(PROFILES.is_dir(), "third-party profiles are absent")
class Profiles(unittest.TestCase):
    def test_valu_utilization_of_each_gfx1151_dispatch(self) -> None:
        dispatches: dict[str, dict[str, float]] = {}
        with (PROFILES / "gfx1151-stall_counter_collection.csv").open() as file:
            for row in csv.DictReader(file):
                counts = dispatches.setdefault(
                    row["Dispatch_Id"], get_device_values("gfx1151", 40, 0)
                )
                counts[row["Counter_Name"]] = float(row["Counter_Value"])
        for counts in dispatches.values():
            value = evaluate_formula("gfx1151", "VALUBusyPercent", counts.__getitem__)
            self.assertTrue(0 <= value <= 100, value)

    def test_metrics_of_the_copy_kernel(self) -> None:
        """The kernel copies 8 MiB in 16,384 waves."""
        for file_name, chip, cu_count, xcc_count in (
            ("gfx90a", "gfx90a", 104, 1),
            ("gfx942-mi300a", "gfx942", 228, 6),
            ("gfx942-mi300x", "gfx942", 304, 8),
            ("gfx950", "gfx950", 128, 8),
        ):
            with (PROFILES / f"{file_name}_pmc_perf.csv").open() as file:
                row = next(csv.DictReader(file))
            counts = {
                name.removesuffix("_sum"): float(value) / (xcc_count if "GRBM" in name else 1)
                for name, value in row.items()
                if re.fullmatch(r"[\d.]+", value)
            }
            counts |= get_device_values(chip, cu_count, counts["GRBM_GUI_ACTIVE"])
            if chip == "gfx950":
                # The profile has no counts by size. The kernel reads full lines of 128 bytes.
                counts |= {"TCC_EA0_RDREQ_128B": counts["TCC_EA0_RDREQ"], "TCC_EA0_RDREQ_64B": 0}
            values = {}
            for name in load_metrics(chip):
                with contextlib.suppress(KeyError, ZeroDivisionError):
                    values[name] = evaluate_formula(chip, name, counts.__getitem__)
            with self.subTest(file_name):
                self.assertGreater(len(values), 150)
                self.assertEqual([name for name, value in values.items() if value < 0], [])
                self.assertAlmostEqual(values["FETCH_SIZE"], 8192, delta=100)
                self.assertAlmostEqual(values["WRITE_SIZE"], 8192, delta=100)
                self.assertEqual(values["Wavefronts"], 16384)
                self.assertAlmostEqual(values["L2CacheHit"], 34, delta=2)
                for name in ("WaveOccupancy", "VALUBusyPercent", "VectorL1CacheHit"):
                    self.assertTrue(0 < values[name] < 100, (name, values[name]))
                streamed = values.get("ReadBandwidth_spm", values["ReadBandwidth"])
                self.assertAlmostEqual(streamed / values["ReadBandwidth"], 1, delta=0.01)

"""spm-diff's exit codes, thresholds, significance test and phases."""

import math
import random
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from profiler_files import build_batch, build_counter, build_process, build_rocprof_json
from support import FIXTURES, Case, Result, run_tool

SATURATED = 2.0**64


class DiffCase(Case):
    def write_run(self, **series: Sequence[float]) -> Path:
        counters = [build_counter(i + 1, name, {7: {}}) for i, name in enumerate(series)]
        records = [
            (i + 1, 7, 100 + 10 * sample, value)
            for i, values in enumerate(series.values())
            for sample, value in enumerate(values)
        ]
        self.file_count = getattr(self, "file_count", 0) + 1
        text = build_rocprof_json(build_process(counters, [build_batch(records)]))
        return self.write_file(f"{self.file_count}.json", text)

    def compare_runs(
        self, a: Sequence[Path], b: Sequence[Path], *options: object, code: int | None
    ) -> Result:
        runs = [f"--{side}-run={path}" for side, paths in (("a", a), ("b", b)) for path in paths]
        return run_tool("spm-diff", *options, *runs, code=code)


class ExitCodes(DiffCase):
    def test_comparing_nothing_exits_with_2(self) -> None:
        run = self.write_run(TCC_HIT=[0, 0], TCC_MISS=[0, 0])
        run_tool("spm-diff", run, run)
        for option in (
            "--from=+1000",
            "--counter=L2CacheHit",
            "--counter=absent",
            "--metric=m=1/TCC_HIT",
            "--metric=m=SQ_WAVES",
            "--threshold=SQ_WAVES=+1",
            "--threshold=L2CacheHit=-1",
        ):
            self.assertEqual(run_tool("spm-diff", option, run, run, code=2).out, "")

    def test_saturated_total_is_never_equal(self) -> None:
        exact, saturated = self.write_run(X=[50, 0]), self.write_run(X=[50, SATURATED])
        for pair in (exact, saturated), (saturated, exact), (saturated, saturated):
            for options in (), ("--tolerance=1000",), ("--per-sample",), ("--threshold=X=5",):
                (record,) = run_tool("spm-diff", "--json", *options, *pair, code=1).records()
                self.assertTrue(record["undecided"])

    def test_lower_bound_decides_in_one_direction(self) -> None:
        exact, saturated = self.write_run(X=[50, 0]), self.write_run(X=[80, SATURATED])
        run_tool("spm-diff", "--threshold=X=-5", exact, saturated)
        result = run_tool("spm-diff", "--json", "--threshold=X=+5", exact, saturated, code=1)
        self.assertNotIn("undecided", result.json())


class Thresholds(DiffCase):
    def test_direction_and_size(self) -> None:
        a = self.write_run(TCC_HIT=[300], TCC_MISS=[100])
        b = self.write_run(TCC_HIT=[300], TCC_MISS=[110])  # L2CacheHit falls by 2.44%
        for thresholds, code in {
            "TCC_MISS=+10%": 0,
            "TCC_MISS=+9.9%": 1,
            "TCC_MISS=-0": 0,
            "TCC_MISS=9": 1,
            "tcc_*=+9": 1,
            "TCC_HIT=0": 0,
            "L2CacheHit=+0": 0,
            "L2CacheHit=-2.5": 0,
            "TCC_MISS=+20 L2CacheHit=-2.4": 1,
        }.items():
            options = [f"--threshold={item}" for item in thresholds.split()]
            records = run_tool("spm-diff", "--json", *options, a, b, code=code).records()
            self.assertEqual(any(record.get("fails_threshold") for record in records), bool(code))

    def test_rise_from_zero_and_missing_counter_fail(self) -> None:
        a = self.write_run(X=[0], Y=[1])
        run_tool("spm-diff", "--threshold=X=+1000", a, self.write_run(X=[1], Y=[1]), code=1)
        run_tool("spm-diff", "--threshold=*=+1", a, self.write_run(X=[0]), code=1)

    def test_invalid_syntax(self) -> None:
        for text in "X", "X=", "=+5", "X=+-5", "X=--5", "X=nan", "X=5 dB":
            result = run_tool("spm-diff", f"--threshold={text}", "a", "b", code=2)
            self.assertIn("NAME=+PERCENT", result.err)


class RepeatedRuns(DiffCase):
    def write_runs(self, totals: Sequence[int]) -> list[Path]:
        return [self.write_run(X=[total]) for total in totals]

    def test_interval_and_p_value_match_closed_forms(self) -> None:
        a, b = [100, 104], [130, 134]
        record = self.compare_runs(self.write_runs(a), self.write_runs(b), "--json", code=1).json()
        self.assertEqual([record[key] for key in ("a", "b", "a_runs", "b_runs")], [102, 132, 2, 2])
        # Student's distribution has closed forms for 1 and 2 degrees of freedom.
        self.assertAlmostEqual(record["a_interval"][1], 102 + 2 * math.tan(0.475 * math.pi))
        t = 30 / math.sqrt(8)
        self.assertAlmostEqual(record["p_value"], 1 - t / math.sqrt(2 + t * t))

    def test_interval_matches_the_t_table(self) -> None:
        for count, quantile in (3, 4.3027), (5, 2.7764), (11, 2.2281), (31, 2.0423):
            totals = random.Random(count).choices(range(900, 1000), k=count)
            runs = self.write_runs(totals), self.write_runs([5000, 5001, 5002])
            low, high = self.compare_runs(*runs, "--json", code=1).json()["a_interval"]
            standard_error = statistics.stdev(totals) / math.sqrt(count)
            self.assertAlmostEqual((high - low) / 2 / standard_error, quantile, places=4)

    def test_threshold_requires_significance_and_size(self) -> None:
        a = self.write_runs([1000, 1001, 1002])
        for totals, code in (
            ([1100, 1101, 1102], 1),
            ([1020, 1021, 1022], 0),
            ([700, 1100, 1500], 0),
        ):
            self.compare_runs(a, self.write_runs(totals), "--threshold=X=+5", code=code)

    def test_constant_runs_differ_by_any_change(self) -> None:
        self.compare_runs(self.write_runs([7, 7]), self.write_runs([7, 7]), code=0)
        self.compare_runs(self.write_runs([7, 7]), self.write_runs([8, 8]), code=1)

    def test_false_alarm_rate_and_power(self) -> None:
        generator = random.Random(18)

        def count_failures(trial_count: int, shift: float) -> int:
            failure_count = 0
            for _ in range(trial_count):
                sides = [
                    [
                        self.write_run(
                            **{
                                f"X{i}": [round(generator.gauss(10_000 + offset * (i == 0), 100))]
                                for i in range(8)
                            }
                        )
                        for _ in range(generator.randint(3, 6))
                    ]
                    for offset in (0, shift)
                ]
                code = self.compare_runs(*sides, code=None).code
                self.assertIn(code, (0, 1))
                failure_count += code
            return failure_count

        self.assertLessEqual(count_failures(300, 0), 15)
        self.assertGreaterEqual(count_failures(20, 1000), 19)

    def test_invalid_combinations(self) -> None:
        run = self.write_run(X=[1])
        self.assertIn("two runs", self.compare_runs([run], [run], code=2).err)
        self.compare_runs([run, run], [], code=2)
        self.compare_runs([run, run], [run], run, code=2)


class Phases(DiffCase):
    def get_phases(self, *arguments: object, code: int = 1) -> list[Any]:
        return run_tool("spm-diff", "--json", "--phases", *arguments, code=code).records("phase")

    def write_phases(self, seed: int, *phases: tuple[int, int]) -> Path:
        """Each phase is a sample count and a mean value."""
        generator = random.Random(seed)
        return self.write_run(
            X=[round(generator.gauss(mean, 10)) for length, mean in phases for _ in range(length)]
        )

    def test_only_the_gemm_phase_of_the_matmul_fixtures_is_shorter(self) -> None:
        a, b = FIXTURES / "spm" / "matmul", FIXTURES / "spm" / "matmul-tiled"
        phases = self.get_phases("--config", a / "config.yaml", a, b)
        self.assertEqual([phase["length_differs"] for phase in phases], [i == 3 for i in range(6)])
        self.assertEqual([phases[3][side]["sample_count"] for side in "ab"], [72, 48])
        self.assertIn("L2CacheHit", [item["counter"] for item in phases[3]["differences"]])
        self.assertFalse(any(phase["differences"] for phase in self.get_phases(a, a, code=0)))

    def test_inserted_phase_does_not_shift_the_pairs(self) -> None:
        a = self.write_phases(1, (40, 1000), (60, 9000), (30, 3000))
        b = self.write_phases(2, (40, 1000), (25, 5000), (60, 9000), (30, 3000))
        for runs, sides in ((a, b), "ab"), ((b, a), "ba"):
            self.assertEqual(
                [
                    tuple(phase[side] and phase[side]["sample_count"] for side in sides)
                    for phase in self.get_phases(*runs)
                ],
                [(40, 40), (None, 25), (60, 60), (30, 30)],
            )

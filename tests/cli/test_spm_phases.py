"""spm-dump --phases, on seeded synthetic runs whose change points are known."""

import itertools
import random

import pytest
from profiler_files import build_batch, build_counter, build_process, build_rocprof_json
from spm_case import SpmCase
from spm_synthetic import GLOBAL, STEP, WIDE, Layout, make_timestamps
from support import FIXTURES, run_tool

LAYOUT = Layout([GLOBAL | 4, GLOBAL | 5, WIDE], se_count=1, xcc_count=2)


class Phases(SpmCase):
    def find_phases(self, xccs, *options):
        """`xccs` has, for each XCC, the three counts of each sample."""
        files = [
            self.write_file(
                f"xcc{xcc}",
                LAYOUT.pack_samples(
                    make_timestamps(len(rows)), lambda n, entry, se: max(round(rows[n][entry]), 0)
                ),
            )
            for xcc, rows in enumerate(xccs)
        ]
        arguments = (*self.write_descriptor(LAYOUT), *options, *files)
        self.output = run_tool("spm-dump", "--json", "--phases", *arguments).json()
        return self.output["phases"]

    def test_planted_boundaries_are_found_within_two_samples(self):
        for seed in range(40):
            generator = random.Random(seed)
            lengths = [
                generator.choice((12, 30, 100, 767, 1100)) + generator.randrange(3)
                for _ in range(generator.randint(2, 6))
            ]
            levels, rows = [2000.0, 9000.0, 300000.0], []
            for length in lengths:
                # One counter changes by at least 20%, with noise of 4% on each XCC.
                entry = generator.randrange(3)
                levels[entry] *= generator.choice((0.2, 0.8, 1.25)) if levels[entry] > 500 else 9
                rows += [list(levels)] * length
            xccs = [[[generator.gauss(v, v * 0.04) for v in row] for row in rows] for _ in range(2)]
            starts = [phase["first_sample"] for phase in self.find_phases(xccs)]
            expected = [0, *itertools.accumulate(lengths[:-1])]
            self.assertEqual(starts, pytest.approx(expected, abs=2), f"seed {seed}")

    def test_a_stationary_run_has_one_phase(self):
        generator = random.Random(1)
        state = [0.0]

        def generate_correlated():
            state[0] = 0.9 * state[0] + generator.gauss(0, 30)
            return 1000 + state[0]

        distributions = {
            "constant": lambda: 7,
            "normal": lambda: generator.gauss(1000, 200),
            "exponential": lambda: generator.expovariate(1 / 1000),
            "sparse": lambda: generator.random() < 0.05,
            "spikes": lambda: generator.gauss(100, 3) + 9000 * (generator.random() < 0.01),
            "correlated": generate_correlated,
        }
        for (name, generate), length in itertools.product(distributions.items(), (1, 5, 200, 3000)):
            phases = self.find_phases([[[generate() for _ in range(3)] for _ in range(length)]])
            self.assertEqual(
                [(p["first_sample"], p["sample_count"]) for p in phases], [(0, length)], name
            )

    def test_each_phase_has_the_totals_and_metrics_of_its_samples(self):
        generator = random.Random(2)
        levels = [100] * 900 + [5000] * 700 + [40] * 300
        xccs = [
            [[level + generator.randrange(9), 50, 7] for level in levels[:length]]
            for length in (1900, 1750)
        ]
        options = ("--metric=ratio=counter_0/counter_1", "--from=100samples", "--timestamp-hz=1000")
        phases = self.find_phases(xccs, *options)
        ranges = [range(100, 900), range(900, 1600), range(1600, 1900)]
        for phase, indices in zip(phases, ranges, strict=True):
            rows = [row for xcc in xccs for row in xcc[indices.start : indices.stop]]
            sums = [sum(column) for column in zip(*rows)]
            self.assertEqual(
                (phase["first_sample"], phase["sample_count"]), (indices.start, len(indices))
            )
            self.assertEqual(list(phase["totals"].values()), sums)
            self.assertAlmostEqual(phase["metrics"]["ratio"], sums[0] / sums[1])
            self.assertAlmostEqual(phase["duration_seconds"], len(indices) * STEP / 1000)
        self.assertEqual(len(self.find_phases(xccs, "--counter=counter_1")), 1)
        self.assertEqual(self.find_phases(xccs, "--from=5000samples"), [])

    def test_only_the_gemm_phase_of_the_tiled_fixture_is_shorter(self):
        directory = FIXTURES / "spm" / "matmul"
        for name, length in (("matmul", 72), ("matmul-tiled", 48)):
            arguments = (
                "--phases",
                "--config",
                directory / "config.yaml",
                directory.with_name(name),
            )
            phases = run_tool("spm-dump", "--json", *arguments).json()["phases"]
            # The generator ramps each level up over three samples, which delays it by one.
            self.assertEqual([p["sample_count"] for p in phases], [9, 20, 6, length, 14, 7])
            self.assertRegex(
                run_tool("spm-dump", *arguments).out, rf"\nsamples +9 +20 +6 +{length} "
            )

    def test_phases_span_dispatches_of_one_agent(self):
        counters = [build_counter(1, "SQ_WAVES", {0: {"XCC": 0}}, agent) for agent in (42, 43)]
        batches = [
            build_batch(
                [(1, 0, 9000 * dispatch + 100 * n, level) for n in range(10)], dispatch, agent
            )
            for agent in (42, 43)
            for dispatch, level in enumerate((5, 5, 90), 1)
        ]
        process = build_process(counters, batches, {42: "gfx942", 43: "gfx942"})
        path = self.write_file("run.json", build_rocprof_json(process))
        self.assertIn("--agent", run_tool("spm-dump", "--phases", path, code=2).err)
        phases = run_tool("spm-dump", "--json", "--phases", "--agent=43", path).json()["phases"]
        self.assertEqual(
            [(p["first_sample"], p["totals"]["SQ_WAVES"], p["duration_ticks"]) for p in phases],
            [(0, 100, 2000), (20, 900, 1000)],
        )
        for options in (["--format=csv"], ["--bin=2samples", "--by=se"]):
            run_tool("spm-dump", "--phases", "--agent=43", *options, path, code=2)

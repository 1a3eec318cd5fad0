"""Totals, metrics, views and differences, checked against independently computed sums."""

import random
import subprocess
from collections.abc import Callable, Sequence
from typing import Any

from spm_case import MIXED, SpmCase, parse_csv
from spm_synthetic import GLOBAL, START, STEP, Layout, make_timestamps
from support import BUILD, Result, run_tool

SQ = ["SQ_WAVES", "SQ_INSTS_VALU", "SQ_INSTS_SALU", "SQ_INSTS_VALU_MFMA_MOPS_F16"]
SQ += ["SQ_THREAD_CYCLES_VALU", "SQ_ACTIVE_INST_VALU", "SQ_LDS_BANK_CONFLICT", "SQ_LDS_IDX_ACTIVE"]
TCC = ["TCC_HIT", "TCC_MISS", "TCC_EA0_WRREQ", "TCC_EA0_WRREQ_64B"]
ENTRIES = [(name, 0) for name in SQ] + [
    (name, i) for name in [*TCC, "TA_TA_BUSY"] for i in range(16)
]
LENGTHS = (40, 25)


class KnownCounts(SpmCase):
    """Two XCCs with independent clocks, read with the setup stream alone."""

    def setUp(self) -> None:
        super().setUp()
        self.run_directory = self.encode_config([*SQ, *TCC, "TA_TA_BUSY"], topology={"xcc": 2})
        layout = Layout.read(self.run_directory / "descriptor.bin")
        generator = random.Random(7)
        self.counts = {
            (xcc, sample, entry, se): generator.randrange(300000 if entry < len(SQ) else 65535)
            for xcc, length in enumerate(LENGTHS)
            for sample in range(length)
            for entry in range(len(ENTRIES))
            for se in layout.get_units(entry)
        }
        for xcc, length in enumerate(LENGTHS):
            timestamps = make_timestamps(length, first=10 * xcc)
            data = layout.pack_samples(timestamps, lambda *location: self.counts[(xcc, *location)])
            (self.run_directory / f"spm_buffer_{xcc}.bin").write_bytes(data)

    def run_dump(self, *options: object, code: int = 0) -> Result:
        stream = self.run_directory / "begin.bin"
        return run_tool("spm-dump", "--pm4", stream, *options, self.run_directory, code=code)

    def get_total(self, name: str, samples: Sequence[int] = range(99), **filters: int) -> int:
        return sum(
            count
            for (xcc, sample, entry, se), count in self.counts.items()
            if ENTRIES[entry][0] == name
            and sample in samples
            and filters.items() <= {"xcc": xcc, "se": se, "instance": ENTRIES[entry][1]}.items()
        )

    def get_hit_rate(self, samples: Sequence[int] = range(99), **filters: int) -> float:
        hits, misses = (self.get_total(name, samples, **filters) for name in TCC[:2])
        return 100 * hits / (hits + misses)

    def test_totals_and_metrics(self) -> None:
        formulas = [
            "ipw = (sq_insts_valu + SQ_INSTS_SALU) / SQ_WAVES",
            "third=-TCC_HIT[3]/2",
            "x=2*ipw",
        ]
        formulas += ["worst=reduce(TCC_MISS/(TCC_HIT+TCC_MISS),max)", "cus=SQ_WAVES/CU_NUM"]
        summary = self.run_dump("--json", *(f"--metric={text}" for text in formulas)).json()
        sums = {name: self.get_total(name) for name, _ in ENTRIES}
        self.assertEqual((summary["samples"], summary["totals"]), (65, sums))
        busy = [
            self.get_total("TA_TA_BUSY", xcc=xcc, se=se, instance=instance)
            for xcc in range(2)
            for se in range(4)
            for instance in range(16)
        ]
        writes = sums["TCC_EA0_WRREQ"] + sums["TCC_EA0_WRREQ_64B"]
        conflicts = sums["SQ_LDS_BANK_CONFLICT"]
        per_wave = (sums["SQ_INSTS_VALU"] + sums["SQ_INSTS_SALU"]) / sums["SQ_WAVES"]
        rates = [self.get_hit_rate(xcc=xcc, instance=i) for xcc in range(2) for i in range(16)]
        for name, value in {
            "L2CacheHit": self.get_hit_rate(),
            "WRITE_SIZE": writes * 32 / 1024,
            "MemWrites32B": writes,
            "MfmaFlopsF16": sums["SQ_INSTS_VALU_MFMA_MOPS_F16"] * 512,
            "VALUUtilization": sums["SQ_THREAD_CYCLES_VALU"] / sums["SQ_ACTIVE_INST_VALU"] / 0.64,
            "LdsBankConflict": conflicts / (sums["SQ_LDS_IDX_ACTIVE"] - conflicts),
            "TA_BUSY_avr": sum(busy) / len(busy),
            "TA_BUSY_max": max(busy),
            "TA_BUSY_min": min(busy),
            "TCC_HIT_sum": sums["TCC_HIT"],
            "ipw": per_wave,
            "x": 2 * per_wave,
            "third": -self.get_total("TCC_HIT", instance=3) / 2,
            "worst": 1 - min(rates) / 100,
            "cus": sums["SQ_WAVES"] / 76,
        }.items():
            self.assertAlmostEqual(summary["metrics"][name] / value, 1, 12, name)

    def test_a_metric_without_a_value_has_a_reason(self) -> None:
        options = ["--metric", "zero=TCC_HIT/(SQ_WAVES-SQ_WAVES)", "--metric", "GPU_UTIL"]
        options += ["--metric", "absent=TCC_HIT[20]"]
        summary = self.run_dump("--json", *options).json()
        text, rows = self.run_dump(*options).out, self.run_dump("--format=csv", *options)
        for name, reason in (
            ("zero", "a divisor is zero"),
            ("GPU_UTIL", "GRBM_GUI_ACTIVE (cannot be streamed)"),
            ("absent", "was not recorded"),
        ):
            self.assertIsNone(summary["metrics"][name])
            for location in summary["metric_details"][name]["reason"], text, rows.err:
                self.assertIn(reason, location)
            self.assertEqual({row[name] for row in parse_csv(rows.out)}, {""})

    def test_selection(self) -> None:
        summary = self.run_dump(
            "--json", "--counter", "tcc_hit[3]", "--counter", "SQ_W*.se1"
        ).json()
        self.assertEqual(
            summary["totals"],
            {
                "SQ_WAVES": self.get_total("SQ_WAVES", se=1),
                "TCC_HIT": self.get_total("TCC_HIT", instance=3),
            },
        )
        self.assertEqual(summary["total_details"]["TCC_HIT"]["marks"], ["partial"])
        header = self.run_dump("--format=csv", "--counter=SQ_WAVES", "--counter=L2*").out.split()[0]
        waves = [f"SQ_WAVES.se{se}" for se in range(4)]
        self.assertEqual(
            header.split(","), ["xcc", "timestamp", "sample", "seconds", *waves, "L2CacheHit"]
        )

    def test_groups(self) -> None:
        for by, name, count in (
            ("xcc", "TCC_HIT", 2),
            ("se", "TA_TA_BUSY", 4),
            ("instance", "TCC_HIT", 16),
        ):
            expected = [self.get_total(name, range(99), **{by: index}) for index in range(count)]
            summary = self.run_dump("--json", "--by", by).json()
            parts = summary["total_details"][name]["parts"]
            self.assertEqual([(part[by], part["sum"]) for part in parts], list(enumerate(expected)))
            rates = summary["metric_details"]["L2CacheHit"]["parts"]
            self.assertEqual(len(rates), 0 if by == "se" else count)
            for part in rates:
                self.assertAlmostEqual(
                    part["value"], self.get_hit_rate(range(99), **{by: part[by]})
                )
            sums = [0] * count
            for row in parse_csv(self.run_dump("--format=long", "--by", by, "--counter", name).out):
                sums[int(row[by])] += int(row["value"])
            self.assertEqual(sums, expected)
            self.assertRegex(self.run_dump("--by", by).out, f"\n  {by} 1 +{expected[1]:,} ")

    def test_windows(self) -> None:
        late = self.get_total("SQ_WAVES", range(12, 20), xcc=0)
        for options, expected in (
            (
                ["--from", "5samples", "--to", "20 samples"],
                self.get_total("SQ_WAVES", range(5, 20)),
            ),
            (["--from", f"+{5 * STEP}"], self.get_total("SQ_WAVES", range(5, 99))),
            (["--to", "0.02ms", "--timestamp-hz", 10**8], self.get_total("SQ_WAVES", range(5))),
            (
                ["--from", START + 12 * STEP, "--to", hex(START + 20 * STEP)],
                late + self.get_total("SQ_WAVES", range(2, 10), xcc=1),
            ),
        ):
            self.assertEqual(
                self.run_dump("--json", *options).json()["totals"]["SQ_WAVES"], expected
            )
        self.assertIn("no sample lies in the time window", self.run_dump("--to", 5).out)

    def test_the_ratio_of_a_bin_uses_its_sums(self) -> None:
        expected = [
            (xcc, range(first, min(first + 16, length)))
            for xcc, length in enumerate(LENGTHS)
            for first in range(0, length, 16)
        ]
        for width in "16samples", 16 * STEP:
            options = ("--bin", width, "--by=xcc", "--counter=TCC_HIT", "--metric=L2CacheHit")
            rows = parse_csv(self.run_dump("--format=csv", *options).out)
            bins = self.run_dump("--json", *options).json()["bins"]
            text = self.run_dump(*options).out
            for row, item, (xcc, samples) in zip(rows, bins, expected, strict=True):
                hits = self.get_total("TCC_HIT", samples, xcc=xcc)
                self.assertEqual(
                    [int(row[key]) for key in ("xcc", "timestamp", "samples", "TCC_HIT")],
                    [xcc, START + STEP * (10 * xcc + samples[0]), len(samples), hits],
                )
                self.assertAlmostEqual(
                    float(row["L2CacheHit"]), self.get_hit_rate(samples, xcc=xcc)
                )
                self.assertEqual(item["values"], [hits, float(row["L2CacheHit"])])
                self.assertIn(f"{hits:,}", text)

    def test_invalid_options(self) -> None:
        for options, message in (
            (["--counter", "TCC_HTI"], "did you mean TCC_HIT"),
            (["--metric", "L2CacheHt"], "did you mean L2CacheHit"),
            (["--metric", "a=1+"], "metric a: the formula ends"),
            (["--metric", "a=b", "--metric", "b=a"], "defined recursively"),
            (["--metric", "TCC_HIT=1"], "already in use"),
            (["--metric", "typo=TCC_HTI"], "did you mean TCC_HIT"),
            (["--from", "soon"], "is not a valid time"),
            (["--from", "9", "--to", "3"], "ends before"),
            (["--bin", "0"], "at least one"),
            (["--json", "--format", "csv"], "conflicts with"),
        ):
            self.assertIn(message, self.run_dump(*options, code=2).err)
        samples = self.write_file("s.bin", MIXED.pack_samples(make_timestamps(2)))
        result = run_tool("spm-dump", *self.write_descriptor(), "--from=2ms", samples, code=2)
        self.assertIn("--timestamp-hz", result.err)


class Flags(SpmCase):
    def get_summary(self, counters: list[str], counts: Callable[..., int], **overrides: Any) -> Any:
        directory = self.encode_config(counters, **overrides)
        layout = (
            Layout.read(directory / "descriptor.bin") if "builder" not in overrides else Layout([0])
        )
        self.arguments = ("--config", directory / "plan.yaml", directory)
        (directory / "spm_buffer_0.bin").write_bytes(
            layout.pack_samples(make_timestamps(4), counts)
        )
        return run_tool("spm-dump", "--json", *self.arguments).json()

    def test_flags_propagate_to_metrics(self) -> None:
        summary = self.get_summary(
            ["TCC_HIT[0]", "TCC_MISS[0]"], lambda n, entry, se: 0xFFFF if n == entry == 0 else 10
        )
        self.assertEqual(summary["totals"], {"TCC_HIT": 30, "TCC_MISS": 40})
        self.assertEqual(summary["total_details"]["TCC_MISS"]["marks"], ["partial"])
        self.assertEqual(
            summary["metric_details"]["L2CacheHit"]["marks"], ["saturated", "partial", "uncertain"]
        )
        self.assertRegex(run_tool("spm-dump", *self.arguments).out, r"L2CacheHit +42.86\?\*  %\n")

    def test_a_sum_over_saturated_values_is_flagged(self) -> None:
        self.get_summary(["TCC_HIT[0]"], lambda n, entry, se: 10 if n else 0xFFFF)
        binned = ("spm-dump", *self.arguments, "--bin", "2samples", "--format")
        rows = parse_csv(run_tool(*binned, "csv").out)
        self.assertEqual([row["TCC_HIT[0]"] for row in rows], ["", "20"])
        first = parse_csv(run_tool(*binned, "long").out)[0]
        self.assertEqual((first["value"], first["flags"]), ("10", "saturated"))

    def test_all_ones_is_a_count_in_a_low_half(self) -> None:
        summary = self.get_summary(["SQ_WAVES"], lambda *location: 0xFFFF, builder="aqlprofile")
        self.assertEqual(summary["totals"], {"SQ_WAVES": 16 * 0xFFFF})
        rows = parse_csv(run_tool("spm-dump", "--format=long", *self.arguments).out)
        self.assertEqual({(row["value"], row["flags"]) for row in rows}, {("65535", "may_wrap")})

    def test_an_event_counted_twice_is_added_once(self) -> None:
        entry = {"block": "TCC", "instance": 0, "event": 17}
        summary = self.get_summary([entry, entry], lambda *location: 5)  # type: ignore[list-item]
        self.assertEqual([counter["sum"] for counter in summary["counters"]], [20, 20])
        self.assertEqual(summary["totals"], {"TCC_HIT": 20})

    def test_the_text_fits_a_screen(self) -> None:
        layout = Layout([GLOBAL | word for word in range(4, 204)], global_lines=14)
        file = self.write_file(
            "s.bin", layout.pack_samples(make_timestamps(99), lambda n, i, se: 0xFFFF if n else 1)
        )
        self.assertLess(
            len(run_tool("spm-dump", *self.write_descriptor(layout), file).out.splitlines()), 45
        )
        self.assertIn(
            "counter_199", run_tool("spm-dump", "--all", *self.write_descriptor(layout), file).out
        )

    def test_names_are_escaped(self) -> None:
        name = '=a,"\x1b'
        file = self.write_file("s.bin", MIXED.pack_samples(make_timestamps(1)))
        arguments = (*self.write_descriptor(), "--metric", f"{name[1:]}=counter_0", file)
        self.assertEqual(
            run_tool("spm-dump", "--json", *arguments).json()["metrics"], {name[1:]: 1}
        )
        self.assertNotIn("\x1b", run_tool("spm-dump", *arguments).out)
        rows = parse_csv(run_tool("spm-dump", "--format=long", *arguments).out)
        self.assertEqual(rows[-1]["counter"], 'a,"\\x1b')


class Diff(SpmCase):
    def record_run(
        self, name: str, rates: dict[str, int], length: int = 10, **overrides: Any
    ) -> list[Any]:
        directory = self.encode_config(list(rates), name, **overrides)
        layout = Layout.read(directory / "descriptor.bin")
        values = list(rates.values())
        data = layout.pack_samples(
            make_timestamps(length), lambda n, entry, se: values[entry % len(values)]
        )
        (directory / "spm_buffer_0.bin").write_bytes(data)
        return [directory / "begin.bin", directory]

    def get_differences(self, b: list[Any], *options: object, code: int = 1) -> dict[str, Any]:
        arguments = ("--pm4", self.a[0], "--b-pm4", b[0], *options, self.a[1], b[1])
        result = run_tool("spm-diff", "--json", *arguments, code=code)
        self.text = run_tool("spm-diff", *arguments, code=code).out
        self.assertEqual(code, int(bool(result.out)), result.err)
        return {
            line["counter"] or line["kind"]: (line["a"], line["b"])
            for line in result.records("difference")
            if not str(line["counter"]).endswith("_sum")
        }

    def setUp(self) -> None:
        super().setUp()
        self.rates = {"TCC_HIT[0]": 300, "TCC_MISS[0]": 100}
        self.a = self.record_run("a", self.rates)

    def test_another_layout_of_the_same_counts(self) -> None:
        self.assertEqual(
            self.get_differences(self.record_run("b", dict(reversed(self.rates.items()))), code=0),
            {},
        )

    def test_a_change_and_the_tolerance(self) -> None:
        b = self.record_run("b", {**self.rates, "TCC_MISS[0]": 110})
        self.assertEqual(
            self.get_differences(b), {"TCC_MISS": (1000, 1100), "L2CacheHit": (75, 100 * 300 / 410)}
        )
        self.assertRegex(self.text, r"TCC_MISS +1,000\* +1,100\* +\+10%")
        self.assertEqual(list(self.get_differences(b, "--tolerance", "9.9")), ["TCC_MISS"])
        self.assertEqual(self.get_differences(b, "--tolerance", "10%", code=0), {})
        self.assertIn("percentage", run_tool("spm-diff", "--tolerance=-1", "a", "b", code=2).err)

    def test_runs_of_unequal_length(self) -> None:
        b = self.record_run("b", self.rates, length=37)
        self.assertEqual(list(self.get_differences(b)), ["TCC_HIT", "TCC_MISS"])
        self.assertIn("--per-sample", self.text)
        self.assertEqual(self.get_differences(b, "--per-sample", code=0), {})
        self.assertEqual(self.get_differences(b, "--to", "10samples", code=0), {})

    def test_the_setup_is_compared_first(self) -> None:
        options = {"chip": "gfx950", "options": {"sample_interval": 4096}}
        findings = self.get_differences(
            self.record_run("b", {"TCC_HIT[0]": 300, "SQ_WAVES": 1}, **options)
        )
        self.assertEqual(
            list(findings.items())[:4],
            [
                ("chip", ("gfx942", "gfx950")),
                ("interval", (8192, 4096)),
                ("TCC_MISS", (1000, None)),
                ("SQ_WAVES", (None, 40)),
            ],
        )
        self.assertIn("1 only in A, 1 only in B", self.text)
        spread = self.record_run("c", {"TCC_HIT[0]": 150, "TCC_HIT[1]": 150, "TCC_MISS[0]": 100})
        self.assertEqual(
            self.get_differences(spread), {"TCC_HIT": (3000, 3000), "L2CacheHit": (75, 60)}
        )
        self.assertIn("on 1 and 2 instances", self.text)


class Example(SpmCase):
    def test_read_samples_example(self) -> None:
        directory = self.encode_config(["TCC_HIT[0-1]", "TCC_MISS[0-1]"])
        layout = Layout.read(directory / "descriptor.bin")
        data = layout.pack_samples(
            make_timestamps(4), lambda n, entry, se: 20 if entry < 2 else (1, 9, 6, 4)[n]
        )
        command = [BUILD / "tests" / "example-read_samples", directory / "begin.bin"]
        printed = subprocess.check_output(
            [*command, self.write_file("samples.bin", data)], text=True
        )
        self.assertEqual(printed, f"XCC 0: 18 misses at {START + STEP}\nL2CacheHit: 80.00\n")

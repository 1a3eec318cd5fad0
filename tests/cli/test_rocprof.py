"""spm-dump on rocprofv3's JSON."""

import csv
import io
import math
import random
from typing import Any

import zstandard
from profiler_files import build_batch, build_counter, build_process, build_rocprof_json
from support import THIRD_PARTY, Case, Result, needs_third_party, run_tool

WAVES = build_counter(1, "SQ_WAVES", {7: {"XCC": 0}, 8: {"XCC": 1}})
CYCLES = build_counter(2, "SQ_CYCLES", {9: {}})
SIMPLE = build_process([WAVES], [build_batch([(1, 7, 100, 3), (1, 8, 102, 4.0), (1, 7, 110, 5)])])


def run_dump(text: str | bytes, *options: object, code: int = 0) -> Result:
    data = text.encode() if isinstance(text, str) else text
    return run_tool("spm-dump", *options, "-", stdin=data, code=code)


def get_totals(text: str | bytes, *options: object) -> Any:
    return run_dump(text, "--json", *options).json()["totals"]


def get_cells(result: Result, *keys: str) -> list[tuple[str, ...]]:
    return [tuple(row[key] for key in keys) for row in csv.DictReader(io.StringIO(result.out))]


def build_single_series(values: list[Any], entry: Any = CYCLES, **config: Any) -> str:
    records = [(2, 9, 100 + 10 * i, value) for i, value in enumerate(values)]
    return build_rocprof_json(build_process([entry], [build_batch(records)], **config))


@needs_third_party
class AmdFixtures(Case):
    def read_fixture(self, name: str) -> bytes:
        return (THIRD_PARTY / "public" / f"synthetic-rocprofv3-spm-{name}.json").read_bytes()

    def test_two_xccs(self) -> None:
        self.assertEqual(
            get_totals(self.read_fixture("2xcc")), {"SQ_CYCLES": 52, "TEST_COUNTER": 55}
        )
        rows = get_cells(run_dump(self.read_fixture("2xcc"), "--format=long"), "xcc", "timestamp")
        self.assertEqual(len(rows), 15)
        self.assertEqual(
            sorted(set(rows)),
            [("0", "100"), ("0", "110"), ("0", "120"), ("1", "102"), ("1", "112")],
        )

    def test_gap(self) -> None:
        result = run_dump(self.read_fixture("gap"), "--json")
        self.assertEqual(result.json()["totals"], {"SQ_CYCLES": 50, "TEST_COUNTER": 33})
        self.assertIn("timestamp 140 on XCC 0 covers 3 windows", result.err)

    def test_gfx1201(self) -> None:
        expected = {"SQ_WAVES": 1800, "TA_TA_BUSY": 2616, "GL2C_HIT": 54}
        self.assertEqual(get_totals(self.read_fixture("gfx1201")), expected)
        names = get_cells(
            run_dump(self.read_fixture("gfx1201"), "--format=long", "--to=1100"), "counter"
        )
        self.assertEqual([names.count((name,)) for name in expected], [8, 16, 3])


class Records(Case):
    def test_any_order_of_records_batches_and_keys(self) -> None:
        generator = random.Random(3)
        units = [(xcc, se, i) for xcc in range(3) for se in range(2) for i in range(4)]
        ids = {unit: 2**63 + generator.getrandbits(12) * 64 + n for n, unit in enumerate(units)}
        instances = {ids[u]: dict(zip(("XCC", "SHADER_ENGINE", "INSTANCE"), u)) for u in units}
        values = {
            (unit, 2**64 - 9000 + 100 * sample + unit[0]): generator.getrandbits(40)
            for unit in units
            for sample in range(80 - unit[0])
        }
        expected = sorted(
            tuple(map(str, (*u, timestamp, value))) for (u, timestamp), value in values.items()
        )
        records = [
            (2**64 - 1, ids[unit], timestamp, value)
            for (unit, timestamp), value in values.items()
        ]
        for order in (
            records,
            sorted(records, key=lambda r: r[2]),
            generator.sample(records, len(records)),
        ):
            batches = [
                build_batch(order[start : start + 700]) for start in range(0, len(order), 700)
            ]
            document = build_process([build_counter(2**64 - 1, "TCP_X", instances)], batches)
            result = run_dump(
                build_rocprof_json(document, sort_keys=order is records), "--format=long"
            )
            self.assertEqual(
                sorted(get_cells(result, "xcc", "se", "instance", "timestamp", "value")), expected
            )
            self.assertEqual(result.err, "")

    def test_undeclared_instance_ids_are_decoded_from_their_bits(self) -> None:
        instance = 5 << 48 | 700 << 36 | 3 << 30 | 1 << 24 | 2 << 12 | 6
        text = build_rocprof_json(build_process([], [build_batch([(5, instance, 1, 9)])]))
        keys = ("counter", "xcc", "se", "sa", "wgp", "instance", "value")
        self.assertEqual(
            get_cells(run_dump(text, "--format=long"), *keys),
            [("counter_5", "6", "2", "1", "3", "700", "9")],
        )

    def test_instances_in_an_unknown_dimension_are_separate_series(self) -> None:
        entry = build_counter(1, "X", {1: {"AID": 0}, 2: {"AID": 1}})
        result = run_dump(
            build_rocprof_json(
                build_process([entry], [build_batch([(1, 1, 5, 10), (1, 2, 5, 20)])])
            ),
            "--json",
        )
        self.assertEqual(result.json()["totals"], {"X": 30})
        self.assertIn("numbered from 1", result.err)

    def test_values(self) -> None:
        values = [2**53 + 1, 1e3, float(2**64), 2**64 - 1, None, math.nan, -math.inf, "7"]
        result = run_dump(
            build_single_series(values, build_counter(2, "X", {9: {}})), "--format=long"
        )
        self.assertEqual(
            get_cells(result, "value", "flags"),
            [
                (str(2**53 + 1), ""),
                ("1000", ""),
                *[("", "saturated")] * 2,
                *[("", "")] * 3,
                ("7", ""),
            ],
        )
        self.assertEqual(
            get_totals(build_single_series([1, 0.25, -2, math.nan])), {"SQ_CYCLES": -0.75}
        )

    def test_nan_is_accepted_at_any_chunk_boundary(self) -> None:
        entry = build_counter(2, "a: NaN", {9: {}})
        self.assertEqual(
            get_totals(build_single_series([math.nan] * 20000 + [1], entry)), {"a: NaN": 1}
        )

    def test_derived_ratio_is_sum_over_sum(self) -> None:
        entries = [build_counter(1, "A", {0: {}}), build_counter(2, "B", {0: {}})]
        entries.append(build_counter(3, "Share", {0: {}}, expression="100*A/B"))
        samples = {10: (1, 2, 50), 20: (1, 8, 12.5)}
        records = [
            (i + 1, 0, timestamp, v)
            for timestamp, row in samples.items()
            for i, v in enumerate(row)
        ]
        self.assertEqual(
            get_totals(build_rocprof_json(build_process(entries, [build_batch(records)])))["Share"],
            20,
        )

    def test_16_bit_saturation_marker(self) -> None:
        entry = build_counter(2, "TCC_HIT", {9: {}})
        summary = run_dump(build_single_series([500, 65535, 500], entry), "--json").json()
        self.assertEqual(summary["totals"], {"TCC_HIT": 1000})
        self.assertIn("saturated", summary["total_details"]["TCC_HIT"]["marks"])
        # A larger value proves that the counter has 32 bits.
        self.assertEqual(
            get_totals(build_single_series([65535, 70000], entry)), {"TCC_HIT": 135535}
        )

    def test_derived_value_of_a_saturated_input_is_saturated(self) -> None:
        entry = build_counter(2, "Bytes", {9: {}}, expression="reduce(TCC_HIT,sum)*32")
        summary = run_dump(build_single_series([64, 2.0**69, 32], entry), "--json").json()
        self.assertEqual(summary["totals"], {"Bytes": 96})
        self.assertIn("saturated", summary["total_details"]["Bytes"]["marks"])

    def test_derived_results_with_one_instance_id_are_separate_instances(self) -> None:
        entry = build_counter(2, "Access", {9: {}}, expression="TCC_HIT+TCC_MISS")
        records = [(2, 9, timestamp, 10) for timestamp in (100, 110) for _ in range(16)]
        text = build_rocprof_json(build_process([entry], [build_batch(records)]))
        self.assertEqual(get_totals(text), {"Access": 320})

    def test_repeated_records(self) -> None:
        for second, code, message in ((3, 0, "counted once: 1"), (4, 1, "different value")):
            text = build_rocprof_json(
                build_process(
                    [WAVES], [build_batch([(1, 7, 100, 3)]), build_batch([(1, 7, 100, second)])]
                )
            )
            result = run_dump(text, "--json", code=code)
            self.assertEqual(result.json()["totals"], {"SQ_WAVES": 3})
            self.assertIn(message, result.err)

    def test_missed_windows(self) -> None:
        cycles = [4096, 4090, 8200, 4100, 4096, 12288]
        self.assertIn(
            "(affected samples: 2; missed windows: 3)", run_dump(build_single_series(cycles)).out
        )
        for text in (
            build_single_series([9000, 4096, 6100, 4096, 4096]),
            build_single_series(cycles, agents={42: "gfx1201"}),
            build_single_series(cycles, spm_sample_interval_unit="refclk_cycles"),
        ):
            self.assertNotIn("missed-window", run_dump(text).out)


class Dispatches(Case):
    # The second agent gives the same name another handle.
    TEXT = build_rocprof_json(
        build_process(
            [
                WAVES,
                build_counter(1, "TCC_HIT", {7: {}}, agent=43),
                build_counter(2, "SQ_WAVES", {7: {}}, agent=43),
            ],
            [
                build_batch([(1, 7, 500, 1)], dispatch=2**60 + 1),
                build_batch([(2, 7, 100, 20), (1, 7, 100, 5)], dispatch=2, agent=43),
                build_batch([], dispatch=3),
                build_batch([(1, 7, 510, 300)], dispatch=2**60 + 1),
            ],
            agents={42: "gfx942", 43: "gfx942:xnack-"},
        )
    )

    def test_dispatch_and_agent_selection(self) -> None:
        result = run_dump(self.TEXT, "--json")
        self.assertEqual(result.json()["totals"], {"SQ_WAVES": 321, "TCC_HIT": 5})
        self.assertIn("several agents", result.err)
        self.assertEqual(get_totals(self.TEXT, "--dispatch", 2**60 + 1), {"SQ_WAVES": 301})
        self.assertEqual(get_totals(self.TEXT, "--agent=43"), {"TCC_HIT": 5, "SQ_WAVES": 20})
        self.assertIn(
            "no samples of dispatch 3; --list", run_dump(self.TEXT, "--dispatch=3", code=2).err
        )

    def test_list_and_pack_preserve_dispatches(self) -> None:
        packed = run_tool("pm4-pack", "-", stdin=self.TEXT.encode()).data
        for data in (self.TEXT, packed):
            lines = run_dump(data, "--list", "--json").records()
            self.assertEqual(lines[0]["chip"], "gfx942")
            self.assertEqual(
                [
                    (t["dispatch"], t["agent"], t["kernel"], t["samples"])
                    for t in lines
                    if t["type"] == "track"
                ],
                [(2, 43, "scale", 1), (2**60 + 1, 42, "transpose", 2)],
            )
        self.assertEqual(get_totals(packed, "--dispatch", 2**60 + 1)["SQ_WAVES"], 301)
        self.assertIn("on agent 9", run_dump(packed, "--agent=9", code=2).err)

    def test_dispatch_option_may_be_repeated(self) -> None:
        batches = [build_batch([(2, 9, 100 * i, 10**i)], dispatch=i) for i in (1, 2, 3)]
        text = build_rocprof_json(build_process([CYCLES], batches))
        for data in text, run_tool("pm4-pack", "-", stdin=text.encode()).data:
            self.assertEqual(get_totals(data, "--dispatch=1", "--dispatch=3"), {"SQ_CYCLES": 1010})
            self.assertIn("dispatch 4", run_dump(data, "--dispatch=1", "--dispatch=4", code=2).err)

    def test_process_is_selected_by_pid_or_index(self) -> None:
        other = build_process([WAVES], [build_batch([(1, 7, 100, 50)])])
        for pids, second_id in ((700, 300), 300), ((None, None), 1), ((5, 5), 1):
            text = build_rocprof_json(
                *({**p, "metadata": {"pid": pid}} for p, pid in zip((SIMPLE, other), pids))
            )
            self.assertIn("--process selects one", run_dump(text, "--dispatch=1").out)
            self.assertEqual(get_totals(text, "--process", second_id), {"SQ_WAVES": 50})
            self.assertIn("process 9", run_dump(text, "--process=9", code=2).err)

    def test_agent_properties_and_product_are_read_and_packed(self) -> None:
        waves = build_counter(1, "SQ_WAVES", {xcc: {"XCC": xcc} for xcc in range(8)})
        process = build_process([waves], [build_batch([(1, xcc, 100, 1) for xcc in range(8)])])
        process["agents"][0].update(
            product_name="AMD Instinct MI325X", num_xcc=8, cu_count=304, lds_size_in_kb=48
        )
        text = build_rocprof_json(process)
        options = ("--json", "--metric=lds=lds_size_in_kb", "--metric=peak=peak_memory_bandwidth")
        for data in text, run_tool("pm4-pack", "-", stdin=text.encode()).data:
            metrics = run_dump(data, *options).json()["metrics"]
            self.assertEqual((metrics["lds"], metrics["peak"]), (48, 6000))

    def test_pack_stores_pids_only_on_request(self) -> None:
        text = build_rocprof_json(*({**SIMPLE, "metadata": {"pid": pid}} for pid in (300, 700)))
        for options, expected_ids in ((), {0, 1}), (("--keep-names",), {300, 700}):
            packed = run_tool("pm4-pack", *options, "-", stdin=text.encode()).data
            tracks = run_dump(packed, "--list", "--json").records("track")
            self.assertEqual({track["process"] for track in tracks}, expected_ids)

    def test_ids_are_scoped_by_process(self) -> None:
        other = build_process(
            [build_counter(1, "TCC_HIT", {7: {}})], [build_batch([(1, 7, 100, 50)])]
        )
        for text in (
            build_rocprof_json(SIMPLE, other),
            build_rocprof_json(SIMPLE) + "\n" + build_rocprof_json(other),
        ):
            self.assertEqual(get_totals(text), {"SQ_WAVES": 12, "TCC_HIT": 50})


class BadInput(Case):
    def test_json_formatting_variants(self) -> None:
        indented = build_rocprof_json(SIMPLE, indent="\t")
        for text in (
            "\ufeff" + indented.replace("\n", "\r\n"),
            "// run 7\n" + indented,
            indented.replace('"timestamp": 100', '"timestamp": "100"'),
            indented.replace('"timestamp": 100', '"timestamp": 1e2'),
            zstandard.compress(indented.encode()),
        ):
            self.assertEqual(get_totals(text), {"SQ_WAVES": 12})

    def test_records_before_a_parse_error_are_used(self) -> None:
        text = build_rocprof_json(SIMPLE)
        offset = text.index('"timestamp": 110')
        for corrupt, message in {
            text[:offset]: f"truncated at byte {offset}",
            text[:offset] + "?" + text[offset:]: "not valid JSON at byte",
            text.replace('"timestamp": 110', '"timestamp": 1.5'): "missing or invalid: 1",
        }.items():
            result = run_dump(corrupt, "--json", code=1)
            self.assertEqual(result.json()["totals"], {"SQ_WAVES": 7})
            self.assertIn(message, result.err)

    def test_invalid_files_are_rejected(self) -> None:
        start = '{"rocprofiler-sdk-tool": [{"a": '
        scattered = [(1, (i % 1000) << 36 | (i // 1000) << 12, i, 1) for i in range(4000)]
        for text, message in {
            build_rocprof_json(build_process([WAVES], [])): "has no SPM records",
            build_rocprof_json(SIMPLE).replace("timestamp", "time"): "no SPM record has",
            build_rocprof_json(SIMPLE)[:100]: "before any SPM record",
            start + "[" * 100000: "depth exceeds the limit of 64",
            start + '"' + "x" * (5 << 20): "exceeds the limit of 4194304 bytes",
            start + " " * (5 << 20): "exceeds the limit of 4194304 bytes",
            build_rocprof_json(
                build_process([build_counter(1, "X", {1: {"XCC": 64}})], [])
            ): "exceeds the limit of 64",
            build_rocprof_json(build_process([], [build_batch(scattered)])): "fill less than 1%",
        }.items():
            self.assertIn(message, run_dump(text, code=2).err)
        self.assertIn("UTF-16", run_dump(build_rocprof_json(SIMPLE).encode("utf-16"), code=2).err)
        self.assertIn(
            "--max-size", run_dump(build_single_series([1] * 100), "--max-size=1K", code=2).err
        )

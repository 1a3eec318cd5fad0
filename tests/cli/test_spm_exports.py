"""spm-dump's CSV, CBOR and Perfetto output, decoded by independent readers."""

import array
import contextlib
import csv
import importlib.util
import io
import math
from typing import Any

import cbor2
from exports_support import (
    SPECIAL_CHARACTERS,
    LABELS,
    NAMES,
    SATURATED,
    STEP,
    ExportCase,
    generate_rows,
    read_trace,
)
from profiler_files import build_batch, build_counter, build_process, build_rocprof_json
from spm_case import parse_csv
from support import FIXTURES, ROOT, Result, needs_dependency, run_tool

TYPED_ARRAYS = {64: "B", 71: "Q", 86: "d"}  # RFC 8746
RATIO = f"ratio={NAMES[1]}/{NAMES[0]}"


def decode_array(tagged: Any) -> list[Any]:
    return array.array(TYPED_ARRAYS[tagged.tag], tagged.value).tolist()


def get_cbor_rows(document: Any, xcc: int, key: str = "values") -> list[list[Any]]:
    return [
        list(row)
        for block in document["blocks"]
        if block["xcc"] == xcc
        for row in zip(
            decode_array(block["timestamps"]), *map(decode_array, block[key]), strict=True
        )
    ]


class Cbor(ExportCase):
    def test_values_equal_the_input_and_the_csv(self) -> None:
        xccs = [generate_rows(3000, start=(1 << 63) + 1), generate_rows(700, seed=1)]
        document = cbor2.loads(self.export("cbor", xccs).data)
        self.assertEqual(tuple(column["label"] for column in document["columns"]), LABELS)
        self.assertEqual([column["se"] for column in document["columns"]], [None, 0, 1, 0, 1])
        self.assertEqual([get_cbor_rows(document, xcc) for xcc in (0, 1)], xccs)
        self.assertEqual(
            document["totals"][NAMES[2]]["value"],
            sum(row[4] + row[5] for rows in xccs for row in rows),
        )
        self.assertEqual((document["samples"], document["findings"]), (3700, []))
        table = csv.DictReader(self.export("csv", xccs).out.splitlines())
        self.assertEqual(
            [[int(row[key]) for key in ("timestamp", *LABELS)] for row in table],
            get_cbor_rows(document, 0) + get_cbor_rows(document, 1),
        )

    def test_missing_values_are_flagged(self) -> None:
        rows = generate_rows(20)
        rows[3][2], rows[7][1] = SATURATED, 0
        document = cbor2.loads(self.export("cbor", [rows], "--metric", RATIO).data)
        (block,) = document["blocks"]
        flags = [
            {row: flag for row, flag in enumerate(decode_array(item)) if flag} if item else None
            for item in block["flags"]
        ]
        self.assertEqual(flags, [None, {3: 3}, None, None, None, {3: 34, 7: 1}])
        ratios = decode_array(block["values"][5])
        self.assertTrue(math.isnan(ratios[7]))
        self.assertEqual(ratios[0], (rows[0][2] + rows[0][3]) / rows[0][1])
        self.assertEqual(document["totals"][NAMES[1]]["marks"], ["saturated"])
        self.assertIn("warning", [finding["severity"] for finding in document["findings"]])

    def test_bins_contain_sums_and_peaks(self) -> None:
        rows = generate_rows(1000)
        document = cbor2.loads(self.export("cbor", [rows], "--bin", "600samples").data)
        for key, combine in (("values", sum), ("peaks", max)):
            self.assertEqual(
                get_cbor_rows(document, 0, key),
                [
                    [bin_rows[0][0], *map(combine, list(zip(*bin_rows))[1:])]
                    for bin_rows in (rows[:600], rows[600:])
                ],
            )
        self.assertEqual(decode_array(document["blocks"][0]["samples"]), [600, 400])

    def test_special_characters_in_names_are_preserved(self) -> None:
        document = cbor2.loads(
            self.export("cbor", [generate_rows(9)], "--metric", f"{SPECIAL_CHARACTERS}=1").data
        )
        self.assertEqual(document["columns"][-1]["label"], SPECIAL_CHARACTERS)
        self.assertEqual(document["metrics"][SPECIAL_CHARACTERS]["value"], 1)


class Perfetto(ExportCase):
    def test_every_value_is_on_its_track(self) -> None:
        xccs = [generate_rows(2500, start=(1 << 60) + 1), generate_rows(300, seed=1)]
        trace = read_trace(self.export("perfetto", xccs).data)
        self.assertEqual(
            trace.counters,
            {
                (f"XCC {xcc} (1 ns = 1 tick)", label): [(row[0], row[column]) for row in rows]
                + ([(rows[-1][0] + STEP, 0)] if xcc else [])
                for xcc, rows in enumerate(xccs)
                for column, label in enumerate(LABELS, 1)
            },
        )
        self.assertEqual(
            trace.others,
            {
                ("XCC 1 (1 ns = 1 tick)", "Flagged values"): [
                    (xccs[1][-1][0] + STEP, 3, "Not sampled")
                ]
            },
        )

    def test_known_timestamp_rate_converts_to_nanoseconds(self) -> None:
        rows = generate_rows(10, start=1 << 55)
        trace = read_trace(self.export("perfetto", [rows], "--timestamp-hz", 25_000_000).data)
        self.assertEqual(trace.counters["XCC 0", LABELS[0]], [(r[0] * 40, r[1]) for r in rows])

    def test_timestamps_above_int64_are_relative_to_the_first(self) -> None:
        start = (1 << 63) + 7
        trace = read_trace(self.export("perfetto", [generate_rows(10, start)]).data)
        track = trace.counters[f"XCC 0, from timestamp {start} (1 ns = 1 tick)", LABELS[0]]
        self.assertEqual([time for time, _ in track], list(range(0, 10 * STEP, STEP)))

    def test_saturated_value_is_an_instant_event(self) -> None:
        rows = generate_rows(20)
        rows[3][1] = SATURATED
        trace = read_trace(
            self.export("perfetto", [rows], "--metric", f"{SPECIAL_CHARACTERS}=1/4").data
        )
        group = "XCC 0 (1 ns = 1 tick)"
        self.assertEqual(
            trace.counters[group, LABELS[0]],
            [(row[0], row[1]) for row in rows if row[1] != SATURATED],
        )
        self.assertEqual(
            trace.others, {(group, "Flagged values"): [(rows[3][0], 3, f"{LABELS[0]} (saturated)")]}
        )
        escaped = SPECIAL_CHARACTERS.replace("\t", "\\x09").replace("\x1b", "\\x1b")
        self.assertEqual(trace.counters[group, escaped][0], (rows[0][0], 0.25))


class CborAndPerfetto(ExportCase):
    def test_dispatches_keep_their_kernels(self) -> None:
        source = FIXTURES / "profiler" / "synthetic-rocprofv3.json"
        blocks = cbor2.loads(run_tool("spm-dump", "--format", "cbor", source).data)["blocks"]
        self.assertEqual(
            [(item["dispatch"], item["kernel"]) for item in blocks if item["xcc"]],
            [(1, "transpose"), (2, "scale")],
        )
        trace = read_trace(
            run_tool("spm-dump", "--format", "perfetto", "--timestamp-hz", 10**9, source).data
        )
        expected = [
            event
            for item in blocks
            if item["xcc"]
            for event in (
                (
                    decode_array(item["timestamps"])[0],
                    1,
                    f"Dispatch {item['dispatch']}: {item['kernel']}",
                ),
                (decode_array(item["timestamps"])[-1], 2, ""),
            )
        ]
        self.assertEqual(trace.others["Agent 42, XCC 1", "Dispatches"], expected)

    def test_output_is_independent_of_thread_count(self) -> None:
        xccs = [generate_rows(3000), generate_rows(3000, seed=1)]
        for output_format in ("cbor", "perfetto"):
            self.assertEqual(
                self.export(output_format, xccs, "--threads", 1).data,
                self.export(output_format, xccs, "--threads", 4).data,
            )


def build_two_agent_json() -> str:
    """Two processes on two agents. Each dispatch has 4 samples whose value identifies it."""
    counters = [build_counter(1, "SQ_WAVES", {7: {"XCC": 0}}, agent=agent) for agent in (42, 43)]
    processes = []
    for pid in 500, 600:
        batches = [
            build_batch(
                [(1, 7, start + 200 * i, pid + agent + dispatch) for i in range(4)], dispatch, agent
            )
            for agent, dispatch, start in ((42, 1, 1000), (43, 1, 1100), (42, 5, 900_000))
        ]
        process = build_process(counters, batches, {42: "unknown", 43: "unknown"})
        processes.append({**process, "metadata": {"pid": pid}})
    return build_rocprof_json(*processes)


class TrackIdentity(ExportCase):
    KEYS = [(pid, *key) for pid in (500, 600) for key in ((42, 1), (42, 5), (43, 1))]

    def export_agents(self, output_format: str) -> Result:
        data = build_two_agent_json().encode()
        return run_tool("spm-dump", "--format", output_format, "-", stdin=data)

    def test_csv_rows_have_process_agent_and_dispatch(self) -> None:
        for output_format, column in ("csv", "SQ_WAVES"), ("long", "value"):
            rows = [
                tuple(int(row[key]) for key in ("process", "agent", "dispatch", "sample", column))
                for row in parse_csv(self.export_agents(output_format).out)
            ]
            self.assertEqual(
                sorted(rows), [(*key, sample, sum(key)) for key in self.KEYS for sample in range(4)]
            )

    def test_cbor_blocks_have_process_agent_and_dispatch(self) -> None:
        blocks = cbor2.loads(self.export_agents("cbor").data)["blocks"]
        self.assertEqual(
            {
                (b["process"], b["agent"], b["dispatch"]): decode_array(b["values"][0])
                for b in blocks
            },
            {key: [sum(key)] * 4 for key in self.KEYS},
        )

    def test_perfetto_has_tracks_per_agent_and_holds_no_value_across_a_gap(self) -> None:
        trace = read_trace(self.export_agents("perfetto").data)
        self.assertEqual(len(trace.counters), 4)
        for pid in 500, 600:
            for agent, starts in (42, {1: 1000, 5: 900_000}), (43, {1: 1100}):
                group = f"Agent {agent}, process {pid}, XCC 0 (1 ns = 1 tick)"
                self.assertEqual(
                    sorted(trace.counters[group, "SQ_WAVES"]),
                    [
                        (start + 200 * i, pid + agent + dispatch if i < 4 else 0)
                        for dispatch, start in starts.items()
                        for i in range(5)
                    ],
                )
                self.assertEqual(len(trace.others[group, "Dispatches"]), 2 * len(starts))

    def test_perfetto_ends_a_value_at_lost_samples(self) -> None:
        for gap_index in 5, 2000:
            rows = generate_rows(gap_index) + generate_rows(50, start=10_000_000)
            trace = read_trace(self.export("perfetto", [rows]).data)
            group, end = "XCC 0 (1 ns = 1 tick)", rows[gap_index - 1][0] + STEP
            self.assertEqual(
                trace.counters[group, LABELS[0]], sorted([(end, 0), *((r[0], r[1]) for r in rows)])
            )
            self.assertEqual(trace.others, {(group, "Flagged values"): [(end, 3, "Not sampled")]})


class Csv(ExportCase):
    def test_floats_round_trip(self) -> None:
        rows = generate_rows(3000)
        for scale in 1, 1e-9, 3e-5, 1e7, 1e15, 1e40, -7:
            metric = f"m={NAMES[2]}/{NAMES[0]}*({scale!r})"
            table = parse_csv(self.export("csv", [rows], "--metric", metric).out)
            self.assertEqual(
                [float(row["m"]) for row in table], [(r[4] + r[5]) / r[1] * scale for r in rows]
            )

    def test_short_floats_have_no_excess_digits(self) -> None:
        rows = generate_rows(500)
        for divisor in 1, 32, 1000, 100_000:
            table = parse_csv(self.export("csv", [rows], f"--metric=m={NAMES[2]}/{divisor}").out)
            self.assertEqual(
                [row["m"] for row in table], [f"{(r[4] + r[5]) / divisor:.15g}" for r in rows]
            )

    def test_sample_and_seconds_are_independent_of_the_window(self) -> None:
        options = ("--timestamp-hz", 1000, "--from", "4samples", "--bin", "3samples")
        table = parse_csv(self.export("csv", [generate_rows(10)], *options).out)
        self.assertEqual(
            [(int(row["sample"]), float(row["seconds"])) for row in table], [(4, 0.4), (7, 0.7)]
        )


@needs_dependency("python3-pandas", importlib.util.find_spec("pandas"))
class Pandas(ExportCase):
    def read_frame(self, result: Result) -> Any:
        return importlib.import_module("pandas").read_csv(io.BytesIO(result.data))

    def test_frames_group_by_sample_time_and_unit(self) -> None:
        xccs = [generate_rows(50, start=(1 << 63) + xcc, seed=xcc) for xcc in range(2)]
        wide, long = (
            self.read_frame(self.export(name, xccs, "--timestamp-hz", 10**8))
            for name in ("csv", "long")
        )
        self.assertEqual({dtype.kind for dtype in wide.dtypes}, {"i", "u", "f"})
        self.assertEqual(list(wide.timestamp), [row[0] for rows in xccs for row in rows])
        expected_sums = [a[1] + b[1] for a, b in zip(*xccs)]
        self.assertEqual(list(wide.groupby("sample")[LABELS[0]].sum()), expected_sums)
        self.assertEqual(
            list(long[long.counter == NAMES[0]].groupby("sample").value.sum()), expected_sums
        )
        self.assertEqual(list(wide.groupby(["xcc", "seconds"]).size()), [1] * 100)
        self.assertEqual(
            long[long.counter == NAMES[1]].groupby(["xcc", "se"]).value.sum().to_dict(),
            {(xcc, se): sum(row[2 + se] for row in xccs[xcc]) for xcc in (0, 1) for se in (0, 1)},
        )

    def test_saturated_values_are_missing_numbers(self) -> None:
        rows = generate_rows(9)
        rows[3][1] = SATURATED
        column = self.read_frame(self.export("csv", [rows]))[LABELS[0]]
        self.assertEqual(column.sum(), sum(row[1] for row in rows) - SATURATED)

    def test_example_of_the_guide(self) -> None:
        guide = (ROOT / "docs" / "counter-data.md").read_text()
        source = guide.split("```python\n")[1].split("```")[0]
        matmul = FIXTURES / "spm" / "matmul"
        run_tool("spm-dump", "--format", "long", "-o", self.directory / "run.csv", matmul)
        variables: dict[str, Any] = {}
        with contextlib.chdir(self.directory):
            exec(source, variables)
        for name, length in ("by_sample", 128), ("by_time", 6), ("by_unit", 32):
            self.assertEqual((len(variables[name]), variables[name].sum()), (length, 2_944_620))

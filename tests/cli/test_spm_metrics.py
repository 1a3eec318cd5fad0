"""Metrics: every built-in one against an independent evaluator, and the formula grammar."""

import itertools
import json
import random
from collections import defaultdict

import pytest
from metric_oracle import SATURATED, Recording, Sample
from profiler_files import build_batch, build_counter, build_process, build_rocprof_json
from spm_case import SpmCase, parse_csv
from spm_synthetic import GLOBAL, START, STEP, Layout, make_timestamps
from support import run_tool

INTERVAL, TIMESTAMP_HZ = 4096, 50_000_000

CHIPS = "gfx803 gfx900 gfx906 gfx908 gfx90a gfx942 gfx950 gfx1010 gfx1030 gfx1100 gfx1150 gfx1201"

# A chip, and the CU count and the published peak in GB/s of one of an agent's two XCCs.
DEVICES = [(chip, 4, None) for chip in CHIPS.split()]
DEVICES += [("gfx942", 38, 5300 / 8), ("gfx1100", 48, 960 / 2)]

# A unit is an SE and an instance. An XCC has two SEs, each with two recorded CUs.
SE_UNITS = [(0, None), (1, None)]
CU_UNITS = list(itertools.product((0, 1), (0, 1)))
BLOCK_UNITS = {"SQ": SE_UNITS, "SPI": SE_UNITS, "TA": CU_UNITS, "TD": CU_UNITS, "TCP": CU_UNITS}
BLOCK_UNITS |= {"GRBM": [(None, None)], "CPF": [(None, None)]}
CHANNEL_UNITS = [(None, instance) for instance in range(3)]


def get_block_units(block):
    return BLOCK_UNITS.get(block, CHANNEL_UNITS)


def list_chip_rows(chip):
    """Returns the formula of each metric and the block of each event, without aliases."""
    rows = run_tool("pm4-events", "list", chip, "--json").records()
    formulas = {row["name"]: row["formula"] for row in rows if row["type"] == "metric"}
    return formulas, {row["name"]: row["block"] for row in rows if row["type"] == "event"}


def generate_recording(seed, chip, cu_count, peak):
    """Two agents of different sizes, with uneven XCCs and absent, saturated and unequal series."""
    generator = random.Random(f"{chip} {seed}")
    formulas, blocks = list_chip_rows(chip)
    properties = {
        agent: {
            "cu_count": cu_count,
            "simd_count": 4 * cu_count,
            "array_count": 2,
            "peak_memory_bandwidth": peak,
            "simd_per_cu": 4,
            "simd_arrays_per_engine": 1,
            "wave_front_size": 64,
        }
        for agent in (42, 43)
    }
    properties[43]["simd_count"] *= 2
    full_counts = {block: len(get_block_units(block)) for block in blocks.values()}
    full_counts |= {block: cu_count for block in ("TA", "TD", "TCP") if chip == "gfx942"}
    recording = Recording(
        [], formulas, blocks, {}, full_counts, properties, INTERVAL, STEP / TIMESTAMP_HZ
    )
    names = " ".join(formulas.values()).translate(str.maketrans("()+-*/,", " " * 7)).split()
    events = sorted(name for name in set(names) & blocks.keys() - formulas.keys())
    for event in events:
        units = get_block_units(blocks[event])
        if blocks[event] != "GRBM" or seed % 2:
            is_unequal = units is CHANNEL_UNITS and generator.random() < 0.15
            recording.units[event] = set(units[: len(units) - is_unequal])
    for agent, xcc in itertools.product(properties, range(2)):
        run_index = 0
        for dispatch in (1, 2):
            absent = generator.sample(events, len(events) // 25)
            for index in range(generator.randint(2, 4)):
                values = {
                    event: {
                        unit: SATURATED
                        if generator.random() < 0.002
                        else generator.randrange(1, 9999)
                        for unit in sorted(units, key=str)
                        if generator.random() > 0.01
                    }
                    for event, units in recording.units.items()
                    if event not in absent
                }
                timestamp = START + 7 * xcc + STEP * (50 * dispatch + index)
                recording.samples.append(
                    Sample(agent, dispatch, xcc, index, run_index, timestamp, values)
                )
                run_index += 1
    return recording


def format_rocprof_json(recording, chip):
    handles = {event: handle for handle, event in enumerate(recording.units)}
    ids, counters = {}, []
    for event, agent in itertools.product(handles, recording.properties):
        instances = {}
        for xcc, unit in itertools.product(range(2), get_block_units(recording.blocks[event])):
            indices = {"XCC": xcc, "SHADER_ENGINE": unit[0], "INSTANCE": unit[1]}
            number = ids.setdefault((xcc, unit), len(ids))
            instances[number] = {key: index for key, index in indices.items() if index is not None}
        counters.append(build_counter(handles[event], event, instances, agent))
    batches = [
        build_batch(
            (
                (
                    handles[event],
                    ids[s.xcc, unit],
                    s.timestamp,
                    2**64 if value == SATURATED else value,
                )
                for event, values in s.values.items()
                for unit, value in values.items()
            ),
            s.dispatch,
            s.agent,
        )
        for s in recording.samples
    ]
    agents = dict.fromkeys(recording.properties, chip)
    process = build_process(counters, batches, agents, spm_sample_interval=INTERVAL)
    for agent in process["agents"]:
        properties = recording.properties[agent["id"]["handle"]]
        agent |= {
            name: value * (2 if "count" in name else 1)
            for name, value in properties.items()
            if name != "peak_memory_bandwidth"
        }
        agent["num_xcc"] = 2
    return build_rocprof_json(process)


class Comparison:
    """Compares spm-dump's output for one input and time window with the evaluator."""

    def __init__(self, recording, arguments, samples):
        self.recording, self.arguments, self.samples = recording, arguments, samples
        self.names_with_values = set()

    def check_value(self, name, actual, flags, samples, **group):
        expected = self.recording.evaluate(name, tuple(samples), **group)
        context = f"{name} {group} on {[(s.agent, s.xcc, s.run_index) for s in samples]}"
        if expected.value is None:
            assert actual is None, context
            return
        self.names_with_values.add(name)
        assert actual == pytest.approx(expected.value, rel=1e-9, abs=1e-9), context
        assert ("saturated" in flags) == expected.is_saturated, context
        assert "partial" in flags or not expected.has_excluded_samples, context

    def check_summary(self, by):
        output = run_tool("spm-dump", "--json", f"--by={by}", *self.arguments).json()
        for name, details in output["metric_details"].items():
            if by == "device":
                self.check_value(name, output["metrics"][name], details["marks"], self.samples)
            for part in details["parts"]:
                samples = [s for s in self.samples if part["agent"] in (s.agent, None)]
                samples = [s for s in samples if by != "xcc" or s.xcc == part["xcc"]]
                group = {by: part[by]} if by in ("se", "instance") else {}
                self.check_value(name, part["value"], part["marks"], samples, **group)

    def list_rows(self, by, bin_width):
        """Returns the samples of each row, in the order of the output."""
        tracks = defaultdict(list)
        for s in self.samples:
            tracks[s.agent, s.dispatch, None if by == "device" else s.xcc].append(s)
        rows = defaultdict(list)
        for track, samples in tracks.items():
            indices = sorted({s.index for s in samples})
            for s in samples:
                position = indices.index(s.index)
                rows[*track, indices[position - position % bin_width]].append(s)
        return rows

    def check_rows(self, by, bin_width):
        options = ["--format=long", "--all", f"--by={by}"]
        options += [f"--bin={bin_width}samples"] if bin_width > 1 else []
        rows, seen = self.list_rows(by, bin_width), set()
        for cell in parse_csv(run_tool("spm-dump", *options, *self.arguments).out):
            if cell["counter"] not in self.recording.formulas:
                continue
            agent, *key = (
                int(cell[k]) if cell[k] else None for k in ("agent", "dispatch", "xcc", "sample")
            )
            key = (agent or 0, *key)
            group = {by: int(cell[by])} if by in ("se", "instance") and cell[by] else {}
            value = float(cell["value"]) if cell["value"] else None
            self.check_value(cell["counter"], value, cell["flags"], rows[key], **group)
            seen.add(key)
        assert seen == rows.keys()


def check_all_views(recording, arguments, generator, last_tick):
    origins = {}
    for s in recording.samples:
        origins.setdefault((s.agent, s.xcc), s.timestamp)
    windows = [
        ([], lambda s: True),
        (["--from=1samples", "--to=5samples"], lambda s: 1 <= s.run_index < 5),
        (
            [f"--from=+{STEP}", f"--to=+{last_tick}"],
            lambda s: STEP <= s.timestamp - origins[s.agent, s.xcc] < last_tick,
        ),
    ]
    names = set()
    for by in ("device", "xcc", "se", "instance"):
        for (options, is_in_window), bin_width in zip(windows, generator.sample((1, 2, 3), 3)):
            samples = list(filter(is_in_window, recording.samples))
            comparison = Comparison(recording, [*options, *arguments], samples)
            comparison.check_summary(by)
            comparison.check_rows(by, bin_width)
            names |= comparison.names_with_values
    return names


@pytest.mark.parametrize("seed, device", list(enumerate(DEVICES, 1)))
def test_builtin_metrics_match_an_independent_evaluator(tmp_path, seed, device):
    recording = generate_recording(seed, *device)
    (tmp_path / "run.json").write_text(format_rocprof_json(recording, device[0]))
    arguments = [f"--timestamp-hz={TIMESTAMP_HZ}", tmp_path / "run.json"]
    names = check_all_views(recording, arguments, random.Random(seed), 52 * STEP)
    computable = {
        name
        for name in recording.formulas
        if not name.endswith("_spm")
        and recording.list_events(recording.get_formula(name))
        and recording.evaluate(name, tuple(recording.samples)).value is not None
    }
    assert computable <= names and len(computable) > 0.7 * len(recording.formulas) - 30


def test_raw_samples_match_an_independent_evaluator(tmp_path):
    """Raw samples are summed on another code path, which has no absent values."""
    sq_events = ["SQ_WAVES", "SQ_WAVE_CYCLES", "SQ_ACTIVE_INST_VALU", "SQ_INSTS_VALU"]
    entries = [(event, 0) for event in sq_events]
    channels = {"TCC_HIT": 5, "TCC_MISS": 3, "TCC_EA0_WRREQ": 16, "TCC_EA0_WRREQ_64B": 16}
    entries += [(event, i) for event, count in channels.items() for i in range(count)]
    config = {"chip": "gfx942", "kind": "spm", "builder": "default", "topology": {"xcc": 2}}
    config["counters"] = [
        *sq_events,
        *(f"{event}[0-{count - 1}]" for event, count in channels.items()),
    ]
    (tmp_path / "config.json").write_text(json.dumps(config))
    run_tool("pm4-encode", tmp_path / "config.json", "-o", tmp_path)
    layout = Layout.read(tmp_path / "descriptor.bin")
    units = defaultdict(set)
    for entry, (event, instance) in enumerate(entries):
        units[event] |= {
            (se if event in sq_events else None, instance) for se in layout.get_units(entry)
        }
    properties = {"simd_count": 152, "cu_count": 38, "simd_per_cu": 4, "wave_front_size": 64}
    recording = Recording(
        [],
        *list_chip_rows("gfx942"),
        dict(units),
        {"SQ": 4, "TCC": 16},
        {0: properties},
        8192,
        STEP / 1e8,
    )
    generator = random.Random(1)
    for xcc, length in enumerate((9, 6)):
        timestamps = make_timestamps(length, first=3 * xcc)
        for index, timestamp in enumerate(timestamps):
            values = {
                event: {
                    u: generator.choice([*range(1, 9000, 90), SATURATED])
                    for u in sorted(units[event], key=str)
                }
                for event in units
            }
            recording.samples.append(Sample(0, None, xcc, index, index, timestamp, values))

        def get_count(index, entry, se):
            event, instance = entries[entry]
            value = recording.samples[index - length].values[event][
                se if event in sq_events else None, instance
            ]
            return value if value != SATURATED else 0xFFFFFFFF

        (tmp_path / f"spm_buffer_{xcc}.bin").write_bytes(layout.pack_samples(timestamps, get_count))
    names = check_all_views(
        recording, ["--config", tmp_path / "config.json", tmp_path], generator, 7 * STEP
    )
    assert names >= {"L2CacheHit", "WriteBandwidth", "WaveOccupancy", "VALUBusyPercent"}


class SmallProfiles(SpmCase):
    def write_profile(self, counts, expressions=None, xcc_count=2, dispatch_count=1, **agent):
        """`counts` maps an event to its instance count and a function (xcc, instance, sample)."""
        counters, batches = [], []
        for handle, (name, (instance_count, get_count)) in enumerate(counts.items()):
            units = list(itertools.product(range(xcc_count), range(instance_count)))
            instances = {n: {"XCC": xcc, "INSTANCE": i} for n, (xcc, i) in enumerate(units)}
            expression = {"expression": expressions[name]} if expressions else {}
            counters.append(build_counter(handle, name, instances, **expression))
            for dispatch in range(dispatch_count):
                records = [
                    (handle, n, 1000 + 10000 * dispatch + 100 * sample, get_count(*unit, sample))
                    for sample in range(4)
                    for n, unit in enumerate(units)
                ]
                batches.append(build_batch(records, dispatch + 1))
        process = build_process(counters, batches, spm_sample_interval=2048)
        process["agents"][0] |= agent
        return self.write_file("run.json", build_rocprof_json(process))

    def evaluate(self, path, formulas, *options):
        metrics = [f"--metric=m{i}={formula}" for i, formula in enumerate(formulas)]
        output = run_tool("spm-dump", "--json", *metrics, *options, path).json()
        self.details = {f: output["metric_details"][f"m{i}"] for i, f in enumerate(formulas)}
        return {formula: output["metrics"][f"m{i}"] for i, formula in enumerate(formulas)}

    def test_grammar_and_variables(self):
        # Each unit sums to 4, 8, 44 and 48.
        counts = {"TCC_HIT": (2, lambda xcc, instance, sample: 10 * xcc + instance + 1)}
        path = self.write_profile(counts, num_xcc=2, cu_count=60, device_id=0x74A1)
        expected = {
            "TCC_HIT // a comment\n + 1": 105,
            "TCC_HIT[1]": 56,
            "select(TCC_HIT,[DIMENSION_XCC=[1]])": 92,
            "select(TCC_HIT, [DIMENSION_XCC=[0:1], DIMENSION_INSTANCE=[0,5]])": 48,
            "select(TCC_HIT,[DIMENSION_XCC=[7]])": None,
            "reduce(TCC_HIT,sum,[DIMENSION_XCC])": 104,
            "reduce(TCC_HIT,max,[DIMENSION_INSTANCE])": 56,
            "reduce(reduce(TCC_HIT,sum,[DIMENSION_INSTANCE]),min)": 12,
            "reduce(TCC_HIT/reduce(TCC_HIT,sum,[DIMENSION_INSTANCE]),max)": 8 / 12,
            "reduce(TCC_HIT[1]-TCC_HIT[0],avg)": 4,
            "reduce(pmax(TCC_HIT,10),sum)+pmin(1,2)+pavg(1,2)": 114.5,
            "mean(TCC_HIT)": 6.5,
            "sample_count": 4,
            "duration_cycles": 4 * 2048,
            "duration_seconds*1e6": 4,
            "CU_NUM+simd_count+num_xcc": 60 + 240 + 2,
            "max_waves_per_simd*device_id": 8 * 0x74A1,
            "hive_id": None,
        }
        self.assertEqual(self.evaluate(path, list(expected)), pytest.approx(expected))
        rows = run_tool(
            "spm-dump", "--format=csv", "--metric=m=select(TCC_HIT,[DIMENSION_XCC=[1]])", path
        )
        self.assertEqual([row["m"] for row in parse_csv(rows.out)], [""] * 4 + ["23"] * 4)
        for formula, message in (
            ("reduce(TCC_HIT,median)", "expected sum, max, min, avr or avg"),
            ("select(TCC_HIT,[DIMENSION_CU=[0]])", "DIMENSION_WGP or DIMENSION_INSTANCE"),
            ("sqrt(TCC_HIT)", "expected reduce, select"),
            ("accumulate(1,HIGH_RES)", "must be an event"),
            ("duration_second", "did you mean duration_seconds"),
        ):
            self.assertIn(message, run_tool("spm-dump", f"--metric=m={formula}", path, code=2).err)

    def test_only_a_proven_lower_bound_is_not_uncertain(self):
        def get_count(xcc, instance, sample):
            return 2**64 if xcc == instance == sample == 0 else 10

        path = self.write_profile({"TCC_HIT": (2, get_count), "TCC_MISS": (2, get_count)})
        bounds = ["2*TCC_HIT+TCC_MISS", "(TCC_HIT-TCC_MISS)*32+TCC_MISS*64", "reduce(TCC_HIT,max)"]
        bounds += ["TCC_HIT/duration_seconds/CU_NUM"]
        others = ["1/TCC_HIT", "-TCC_HIT", "TCC_MISS-TCC_HIT", "TCC_HIT/(TCC_HIT+TCC_MISS)"]
        others += ["TCC_HIT*(1-simd_count)", "TCC_HIT[1]-TCC_HIT[0]"]
        self.evaluate(path, bounds + others)
        for formula, details in self.details.items():
            expected = ["saturated"] + ["uncertain"] * (formula in others)
            self.assertEqual(details["marks"], expected, formula)
        text = run_tool("spm-dump", "--counter=L2CacheHit", path).out
        self.assertIn("higher or lower", text)
        self.assertNotIn("lower bound", text)

    def test_recorded_metrics_combine_by_their_kind(self):
        # XCC 0 records 100 in each of four samples, and XCC 1 records 300.
        cases = {
            "Bytes": ("(TCC_EA0_WRREQ_sum*32+TCC_EA0_WRREQ_64B_sum*32)/1024", "additive", 1600),
            "Alias": ("Bytes", "additive", 1600),
            "Highest": ("reduce(TA_TA_BUSY,max)", "maximum", 1200),
            "Lowest": ("2*reduce(TA_TA_BUSY,min)", "minimum", 400),
            "Average": ("reduce(TA_TA_BUSY,avr)", "mean", 800),
            "Rate": ("L2CacheHit", "ratio", 200),
            "Size": ("simd_count", "constant", 200),
        }
        counts = dict.fromkeys(cases, (1, lambda xcc, instance, sample: 100 + 200 * xcc))
        path = self.write_profile(counts, {name: case[0] for name, case in cases.items()})
        output = run_tool("spm-dump", "--json", "--by=device", "--bin=4samples", path).json()
        for name, (_, kind, value) in cases.items():
            details = output["metric_details"][name]
            self.assertEqual(
                (details["kind"], output["totals"][name], output["metrics"][name]),
                (kind, value, value),
            )
            self.assertEqual("averaged" in details["marks"], kind == "ratio", name)
            self.assertEqual(output["bins"][0]["values"][output["columns"].index(name)], value)

    def test_relative_times_continue_across_dispatches(self):
        path = self.write_profile({"SQ_WAVES": (1, lambda *location: 1)}, dispatch_count=3)
        for option, count in (("--from=+10200", 6), ("--to=5samples", 5), ("--to=101us", 5)):
            self.assertEqual(self.evaluate(path, ["sample_count"], option), {"sample_count": count})
        self.assertEqual(
            self.evaluate(path, ["duration_seconds*1e6"]),
            {"duration_seconds*1e6": pytest.approx(12)},
        )


class RawSamples(SpmCase):
    def write_run(self, counters, get_count, timestamps=None, **overrides):
        directory = self.encode_config(counters, **overrides)
        layout = Layout.read(directory / "descriptor.bin")
        samples = layout.pack_samples(timestamps or make_timestamps(8), get_count)
        (directory / "spm_buffer_0.bin").write_bytes(samples)
        return "--config", directory / "plan.yaml", directory

    def test_texture_units_without_a_cu_are_left_out(self):
        # SEs 0 and 3 have 10 CUs. In the others, position 4 is fused off.
        def get_count(sample, instance, se):
            return 1000 * (instance < 10 and (instance != 4 or se in (0, 3)))

        arguments = self.write_run(["TA_TA_BUSY"], get_count)
        output = run_tool("spm-dump", "--json", "--by=se", *arguments).json()
        for name in ("TA_BUSY_avr", "TA_BUSY_min"):
            parts = [part["value"] for part in output["metric_details"][name]["parts"]]
            self.assertEqual([output["metrics"][name], *parts], [8000] * 5)
        self.assertEqual(output["total_details"]["TA_TA_BUSY"]["mean"], 1000)
        run_tool("spm-validate", "--strict", *arguments)

    def test_an_idle_texture_unit_still_counts(self):
        arguments = self.write_run(["TA_TA_BUSY"], lambda sample, instance, se: 19 * (instance < 5))
        metrics = run_tool("spm-dump", "--json", *arguments).json()["metrics"]
        self.assertEqual((metrics["TA_BUSY_avr"], metrics["TA_BUSY_min"]), (8 * 19 * 20 / 38, 0))
        run_tool("spm-validate", "--strict", *arguments, code=1)

    def test_a_gap_is_not_part_of_the_duration(self):
        timestamps = make_timestamps(20) + make_timestamps(20, first=1000)
        arguments = self.write_run(
            ["TCC_EA0_WRREQ", "TCC_EA0_WRREQ_64B"], lambda *location: 125, timestamps
        )
        output = run_tool("spm-dump", "--json", *arguments).json()
        # 16 channels write 125 requests of 64 bytes in 400 ticks of 10 ns.
        self.assertAlmostEqual(output["metrics"]["WriteBandwidth"], 16 * 125 * 64 / 4000)
        self.assertEqual(output["units"]["WriteBandwidth"], "GB/s")

    def test_the_summary_leads_with_the_busiest_resource_and_omits_aliases(self):
        counters = ["SQ_WAVE_CYCLES", "SQ_ACTIVE_INST_VALU", "TCC_EA0_WRREQ", "TCC_EA0_WRREQ_64B"]
        # An SE has 38 SIMDs, and the event counts in units of four cycles.
        arguments = self.write_run(
            counters, lambda sample, entry, se: 8192 * 38 // 8 if entry == 1 else 99
        )
        text = run_tool("spm-dump", *arguments).out
        self.assertRegex(text, r"\nbusiest: VALUBusy\w*, at 50% of peak\n\nmetric +value\nVALUBusy")
        self.assertNotIn("WriteSize", text)
        self.assertIn("WriteSize", run_tool("spm-dump", "--all", *arguments).out)

    def test_inputs_that_cover_different_parts_of_the_device(self):
        arguments = self.write_run(["SQ_WAVES", "TCC_HIT[0-3]"], lambda *location: 19)
        options = [
            "--metric=a=TCC_HIT/SQ_WAVES",
            "--metric=b=TCC_HIT/SQ_WAVES/CU_NUM",
            "--metric=c=TCC_HIT/CU_NUM",
        ]
        output = run_tool("spm-dump", "--json", *options, *arguments).json()
        self.assertEqual([output["metrics"][name] for name in "abc"], [1, None, 8 * 4 * 19 / 9.5])
        self.assertEqual(output["metric_details"]["a"]["marks"], ["partial"])
        self.assertIn("different parts", output["metric_details"]["b"]["reason"])

    def test_a_device_row_merges_samples_by_index(self):
        layout = Layout([GLOBAL | 4], xcc_count=2)
        files = [
            self.write_file(
                f"xcc{xcc}",
                layout.pack_samples(make_timestamps(count, 5 * xcc), lambda n, *_: n + 1),
            )
            for xcc, count in enumerate((300, 500))
        ]
        output = run_tool(
            "spm-dump", "--format=long", "--by=device", *self.write_descriptor(layout), *files
        )
        self.assertEqual(
            [
                (int(row["timestamp"]), int(row["value"]), row["flags"])
                for row in parse_csv(output.out)
            ],
            [
                (START + STEP * n, (n + 1) * (1 + (n < 300)), "" if n < 300 else "partial")
                for n in range(500)
            ],
        )

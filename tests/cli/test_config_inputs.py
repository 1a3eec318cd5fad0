"""pm4-encode: presets, streamable formulas, and the counter inputs of other programs."""

import json
import random
from typing import Any

from support import FIXTURES, SHARED, Case, Result, run_tool

CONFIGS = FIXTURES / "configs"
PRESETS = ("cache", "bandwidth", "occupancy", "instructions")


def encode_text(text: str, *options: object, code: int = 0) -> Result:
    return run_tool("pm4-encode", "-", "--json", *options, stdin=text.encode(), code=code)


def encode_arguments(chip: str, *options: object, code: int | None = 0) -> Result:
    return run_tool("pm4-encode", "--json", "--chip", chip, *options, code=code)


def list_events(plan: Any) -> list[str]:
    return list(dict.fromkeys(counter["name"] for counter in plan["counters"]))


def list_passes(result: Result) -> list[tuple[str, list[str]]]:
    return [(plan["kind"], list_events(plan)) for plan in result.records()]


def list_units(result: Result) -> list[tuple[Any, ...]]:
    keys = ("block", "event", "se", "sa", "wgp", "instance")
    return [tuple(counter.get(key) for key in keys) for counter in result.json()["counters"]]


class Presets(Case):
    def test_every_preset_encodes_on_every_chip_that_supports_the_kind(self) -> None:
        pmus = run_tool("pm4-events", "list", "--json").records()
        split = set()
        for chip in [pmu["name"] for pmu in pmus if pmu["metrics"]]:
            for kind in ("spm", "pmc"):
                if encode_arguments(chip, "--kind", kind, "--counter", "SQ:4", code=None).code:
                    continue
                for preset in PRESETS:
                    result = encode_arguments(chip, "--kind", kind, "--preset", preset)
                    if kind == "spm" and len(result.records()) > 1:
                        split.add((chip, preset))
        # gfx906 has two memory interfaces per channel, each with its own events.
        self.assertEqual(split, {("gfx906", "bandwidth")})

    def test_preset_contents(self) -> None:
        for chip, preset, expected in (
            ("mi300x", "cache", {"TCC_HIT", "TCC_MISS", "SQC_ICACHE_HITS"}),
            ("mi355x", "bandwidth", {"TCC_EA0_RDREQ_128B", "TCC_EA0_WRREQ_64B"}),
            ("navi31", "occupancy", {"SQ_WAVE_CYCLES", "SQ_INST_CYCLES_VALU"}),
            ("fiji", "instructions", {"SQ_INSTS_VALU", "SQ_WAVES"}),
        ):
            self.assertLessEqual(
                expected, set(list_events(encode_arguments(chip, "--preset", preset).json()))
            )

    def test_wave_cycles_of_the_occupancy_preset_have_32_bits(self) -> None:
        for chip in ("mi300x", "navi21", "navi31", "gfx1201"):
            counters = encode_arguments(chip, "--preset", "occupancy").json()["counters"]
            depths = {item["depth"] for item in counters if item["name"] == "SQ_WAVE_CYCLES"}
            self.assertEqual(depths, {32}, chip)

    def test_key_and_option_are_equivalent(self) -> None:
        expected = encode_arguments("mi300x", "--preset", "cache", "--preset", "bandwidth")
        self.assertEqual(len(expected.records()), 2)
        for text, options in (
            ("presets: [cache, BANDWIDTH]", ()),
            ("presets: cache", ("--preset", "bandwidth")),
            ("", ("--preset", "cache", "--preset", "bandwidth")),
        ):
            self.assertEqual(encode_text("chip: mi300x\n" + text, *options).out, expected.out)

    def test_invalid_presets(self) -> None:
        self.assertIn(
            "did you mean cache?", encode_arguments("mi300x", "--preset", "cach", code=2).err
        )
        self.assertIn("no pmc events", encode_arguments("tahiti", "--preset", "cache", code=2).err)

    def test_metric_selects_its_streamable_formula(self) -> None:
        for kind, expected in (
            ("pmc", {"SQ_ACTIVE_INST_VALU", "GRBM_GUI_ACTIVE"}),
            ("spm", {"SQ_ACTIVE_INST_VALU"}),
        ):
            plan = encode_arguments("mi300x", "--kind", kind, "--counter", "VALUBusy").json()
            self.assertEqual(set(list_events(plan)), expected)
        record = run_tool("pm4-events", "show", "mi300x::VALUBusy", "--json").json()
        self.assertEqual((record["streamable"], record["unit"]), (True, "%"))
        self.assertIn("duration_cycles", record["spm_formula"])

    def test_streamable_main_formula_is_preferred(self) -> None:
        plan = encode_arguments("navi31", "--counter", "L2CacheHit").json()
        self.assertEqual(list_events(plan), ["GL2C_HIT", "GL2C_MISS"])


class Rocprofv3(Case):
    def test_job_keys(self) -> None:
        result = encode_arguments("gfx942", CONFIGS / "rocprofv3.yaml")
        self.assertEqual(
            list_passes(result),
            [
                ("pmc", ["SQ_WAVES"]),
                ("pmc", ["TCC_HIT", "TCC_MISS"]),
                ("pmc", ["GRBM_COUNT"]),
                ("spm", ["SQ_CYCLES", "TA_TA_BUSY"]),
            ],
        )
        self.assertEqual(result.records()[3]["options"]["sample_interval"], 1200)
        self.assertIn("line 14: the key 'kernel_include_regex' is ignored", result.err)

    def test_list_of_lists_has_one_pass_per_list(self) -> None:
        result = encode_text(
            '{"jobs": [{"pmc": [["SQ_WAVES"], ["SQ_CYCLES"]]}]}', "--chip", "gfx942"
        )
        self.assertEqual(list_passes(result), [("pmc", ["SQ_WAVES"]), ("pmc", ["SQ_CYCLES"])])

    def test_extra_counters(self) -> None:
        definitions = self.write_file(
            "extra.yaml",
            "TOTAL:\n  description: x\n  architectures:\n"
            "    gfx9:\n      expression: SQ_CYCLES\n"
            "    gfx90a/gfx942/gfx9999:\n      expression: reduce(RAW,sum)*CU_NUM\n"
            "RAW:\n  architectures:\n    gfx942: {block: SQ, event: 4}\n",
        )
        job = json.dumps({"jobs": [{"pmc": ["TOTAL"], "extra_counters": str(definitions)}]})
        for result in (
            encode_text(job, "--chip", "gfx942"),
            encode_text("pmc: total", "--chip", "gfx942", "--extra-counters", definitions),
            encode_arguments(
                "gfx942", "--kind", "pmc", "--counter", "TOTAL", "--extra-counters", definitions
            ),
        ):
            self.assertEqual(list_passes(result), [("pmc", ["SQ_WAVES"])])
        self.assertEqual(
            list_passes(encode_text(job, "--chip", "gfx950")), [("pmc", ["SQ_CYCLES"])]
        )

    def test_file_of_definitions_counts_them(self) -> None:
        text = (CONFIGS / "rocprofv3.yaml").read_text().partition("jobs:")[0]
        result = encode_text(text, "--chip", "gfx942")
        self.assertEqual(list_passes(result), [("pmc", ["TCC_HIT", "TCC_MISS"])])
        self.assertIn("no counter for gfx1100", encode_text(text, "--chip", "navi31", code=2).err)

    def test_invalid_inputs(self) -> None:
        definition = "rocprofiler-sdk: {counters: [{name: A, definitions: [{%s}]}]}"
        for text, reason in {
            "jobs: [{spm: SQ_WAVES, spm_sample_interval_unit: refclk_cycles}]": "be sclk_cycles",
            "jobs: [{spm: SQ_WAVES, spm_sample_interval: 1}]": "column 45: sample_interval is 1",
            "jobs: [{pmc: A, extra_counters: /absent.yaml}]": "column 33: /absent.yaml: ",
            "jobs: [{pmc: A, extra_counters: '-'}]": "must be the path of a file",
            "jobs: [3]": "a job must be a mapping",
            definition % "architectures: gfx942": "either expression or block and event",
            definition % "architectures: gfx942, expression: A+1": "the expression of A",
            definition % "architectures: gfx942, block: NO, event: 1": "unknown block 'NO'",
            "rocprofiler-sdk: {counters: [{name: A}]}": "needs the keys name and definitions",
            "rocprofiler-sdk: 1": "must be a mapping",
        }.items():
            self.assertIn(reason, encode_text(text, "--chip", "gfx942", code=2).err)

    def test_accum_suffix_selects_an_accumulator(self) -> None:
        result = encode_text("pmc: SQ_INST_LEVEL_VMEM SQ_INST_LEVEL_VMEM_ACCUM", "--chip", "gfx942")
        self.assertEqual(list_events(result.json()), ["SQ_INST_LEVEL_VMEM", "SQ_ACCUM_PREV_HIRES"])

    def test_target_ids(self) -> None:
        for name in ("gfx942:sramecc+:xnack-", "gfx942:xnack+", "amdgcn-amd-amdhsa--gfx942:xnack-"):
            self.assertEqual(encode_arguments(name, "--counter", "SQ:4").json()["chip"], "gfx942")
        for name in ("gfx942:", "gfx942:xnack", "gfx94:xnack+", "gfx942:xnack+1"):
            self.assertIn("unknown chip", encode_arguments(name, "--counter", "SQ:4", code=2).err)

    def test_third_party_inputs(self) -> None:
        paths = sorted(SHARED.glob("profiles/inputs/*"))
        if not paths:
            self.skipTest("third-party profiles are absent")
        for path in paths:
            encode_arguments("mi100" if "mi100" in path.name else "mi300x", path)


class RadvAndGpuPerfApi(Case):
    def test_radv_config(self) -> None:
        result = encode_arguments("navi31", CONFIGS / "radv.conf")
        expected = encode_arguments(
            "navi31", "--counter", "SQ:4", "SQG:20", "GL2C:42", "GL2C:43[1]"
        )
        self.assertEqual(result.out, expected.out)
        self.assertIn("RADV's block SQ is SQG", result.err)

    def test_invalid_radv_lines(self) -> None:
        for line, reason in {
            "b=GL2C,1,ALL": "line 2, column 1: in RADV's format",
            "b=GL2C,1,ALL,sum,x": "in RADV's format",
            "[Group": "in RADV's format",
            "b=GL2C,x,ALL,sum": "the event must be a number",
            "b=GL2C,1,x,sum": "the instance must be",
            "b=GL2C,1,0,min": "the operation must be",
            "b=GL3C,1,0,sum": "unknown block 'GL3C'",
            "b=SQ_WGP,1,48,sum": "line 2",
            "/* b": "no closing */",
        }.items():
            text = "a=GL2C,3,ALL,sum\n" + line
            self.assertIn(reason, encode_text(text, "--chip", "navi31", code=2).err)

    def test_flat_indices_enumerate_all_units_in_order(self) -> None:
        for chip, name, gpa_name, block in (
            ("navi31", "SQ_INSTS_SMEM", "SQWGP{}_SQ_PERF_SEL_INSTS_SMEM", "SQ_WGP"),
            ("navi31", "GL2C_MISS", "GL2C{}_PERF_SEL_MISS", "GL2C"),
            ("navi21", "TA_TA_BUSY", "TA{}_PERF_SEL_TA_BUSY", "TA"),
            ("navi21", "SQ_WAVES", "SQ{}_PERF_SEL_WAVES", "SQ"),
            ("gfx1201", "SC_QZ0_QUAD_COUNT", "PA_SC{}_QZ0_QUAD_COUNT", "PA_SC"),
        ):
            expected = list_units(encode_arguments(chip, "--counter", name))
            indices = range(len(expected))
            names = [gpa_name.format(index) for index in indices]
            self.assertEqual(list_units(encode_arguments(chip, "--counter", *names)), expected)
            text = "".join(f"x={block},{expected[0][1]},{index},sum\n" for index in indices)
            self.assertEqual(list_units(encode_text(text, "--chip", chip)), expected)

    def test_gpa_names_have_gpa_numbers(self) -> None:
        for name, expected in {
            "GL2C2_PERF_SEL_MISS": 43,
            "SQWGP0_SQ_PERF_SEL_INSTS_SMEM": 59,
            "PA_SC0_QZ0_QUAD_COUNT": 159,
            "PA_SU0_PERF_PAPC_CLIP_BUSY": 105,
            "SPI0_PERF_RA_TMP_STALL_PS": 155,
            "GE_SE0_SPI_ESVERT_VALID": 12,
            "GE2_DIST_GE_DIST_WD_TE11_BUSY": 39,
        }.items():
            record = run_tool("pm4-events", "encode", "--json", "gfx1100::" + name).json()
            self.assertEqual(record["number"], expected, name)
        for name in ("SQWGP_CS0_SQ_PERF_SEL_WAVES", "TA0_SQ_WAVES", "GL2C2_PERF_SEL_MISS[1]"):
            encode_arguments("navi31", "--counter", name, code=2)


class DroppedInput(Case):
    def test_valid_yaml_and_json_have_no_title(self) -> None:
        tail = "\nchip: mi300x\ncounters: [SQ_WAVES]"
        for text, pass_count in {
            "&first kind: pmc" + tail: 1,
            "? kind\n: pmc" + tail: 1,
            "<<: [{kind: pmc, chip: fiji}, {kind: spm}]" + tail: 1,
            "-\n  &a {kind: pmc, chip: mi300x, counters: SQ_WAVES}\n-\n  <<: *a": 2,
            "{chip: mi300x, jobs: [{\n  pmc: [SQ_WAVES]}]}": 1,
            '{"title": "\\ud83d\\ude00\\\\", "chip"\n:"mi300x", "jobs": [{"pmc": "SQ_WAVES"}]}': 1,
        }.items():
            result = encode_text(text)
            self.assertEqual(list_passes(result), [("pmc", ["SQ_WAVES"])] * pass_count, text)
            self.assertEqual(result.records()[0]["chip"], "gfx942")
            self.assertNotIn("note", result.err)

    def test_notes(self) -> None:
        for text, expected in {
            "sample interval: 1024\ncounters: SQ_WAVES": "'sample interval: 1024' is not part of",
            "pmc: SQ_WAVES\ngpu: 0": "line 2: 'gpu: 0' is ignored",
            "pmc: SQ_WAVES\nchip: gfx90a": "line 2: 'chip: gfx90a' is ignored",
            "pmc:\npmc: SQ_WAVES": "line 1: this pmc: line has no counters",
            "pmc: SQ_WAVES:device=1": "'SQ_WAVES:device=1' is counted on any device",
            "jobs: [{pmc: SQ_WAVES}, {}]": "this job has no counters",
            "jobs: [{pmc: SQ_WAVES, pmc_groups: []}]": "this list has no counters",
            "jobs: [{pmc: SQ_WAVES, spm_sample_interval: 64}]": "spm_sample_interval is ignored",
            "pmc: SQ_WAVES\n" + "gpu: 0\n" * 200: "after the first 100 are omitted",
        }.items():
            result = encode_text(text, "--chip", "gfx942")
            self.assertEqual(list_events(result.json()), ["SQ_WAVES"])
            self.assertIn(expected, result.err)

    def test_file_without_counters_writes_nothing(self) -> None:
        path = self.write_file("timestamps.txt", "pmc:\n\ngpu:\nrange:\nkernel:\n")
        result = run_tool("pm4-encode", "--chip", "gfx942", path, "-o", self.directory / "out")
        self.assertEqual(result.err.count("note"), 1)
        self.assertFalse((self.directory / "out").exists())

    def test_recursive_merge_and_long_title_are_rejected(self) -> None:
        self.assertIn("<< must merge", encode_text("&a {chip: fiji, <<: *a}", code=2).err)
        encode_text("word\n" * 17 + "chip: fiji\ncounters: SQ_WAVES", code=2)

    def test_keys_that_aliases_repeat_are_limited(self) -> None:
        job = "{" + ",".join(f"k{index}: 1" for index in range(200)) + "}"
        text = f"jobs: [&a {job}" + ",*a" * 100_000 + "]"
        self.assertIn("at most 1048576 keys", encode_text(text, "--chip", "fiji", code=2).err)

    def test_inserted_line_has_an_effect_or_a_message(self) -> None:
        generator = random.Random(1)
        lines = ["pmc; TA:1", "pmc TA:1", "TA:1", "- TA:1", "kind pmc", "builder = aqlprofile"]
        lines += [
            "sample interval: 64",
            "gpu: 1",
            "&a builder: aqlprofile",
            "!x",
            "? x",
            "a=b",
            "-",
        ]
        lines += ["    pmc_group: [TA:1]", "x=TA,1,0,sum", "counters TA:1", "{kind: spm}"]
        for name, chip in (
            ("l2.yaml", "gfx90a"),
            ("rocprof.txt", "gfx90a"),
            ("rocprofv3.yaml", "gfx942"),
            ("radv.conf", "navi31"),
        ):
            original = (CONFIGS / name).read_text().splitlines()
            arguments = ("pm4-encode", "-", "--json", "--passes", "--chip", chip)
            expected = run_tool(*arguments, stdin="\n".join(original).encode())
            for line in lines:
                for index in (0, generator.randint(1, len(original))):
                    text = "\n".join([*original[:index], line, *original[index:]])
                    result = run_tool(*arguments, stdin=text.encode(), code=None)
                    self.assertTrue(
                        (result.out, result.err) != (expected.out, expected.err),
                        (name, index, line),
                    )

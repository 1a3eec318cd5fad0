"""pm4-encode: config formats, invalid configs, passes, and the output directory."""

import codecs
import json
import subprocess
from typing import Any

from support import BUILD, FIXTURES, REFERENCE, Case, run_tool, read_tsv

L2 = FIXTURES / "configs" / "l2.yaml"
ROCPROF = FIXTURES / "configs" / "rocprof.txt"
HEADER = "chip: gfx942\nkind: spm\n"


def encode_plans(text: str | bytes, *options: object) -> list[Any]:
    data = text.encode() if isinstance(text, str) else text
    return run_tool("pm4-encode", "-", "--json", *options, stdin=data).records()


def list_counters(plan: Any) -> list[tuple[str, int, int]]:
    return [
        (counter["block"], counter["instance"], counter["event"]) for counter in plan["counters"]
    ]


class ConfigFormats(Case):
    def test_name_expands_to_all_instances_and_metric_to_its_inputs(self) -> None:
        l2 = [("TCC", instance, event) for event in (17, 19) for instance in range(32)]
        self.assertEqual(
            list_counters(encode_plans(L2.read_text())[0]), [("SQ", 0, 4), ("TCC", 3, 3), *l2]
        )

    def test_reference_events_have_expected_numbers_and_instances(self) -> None:
        blocks = {
            (row["chip"], row["block"]): row
            for row in read_tsv(REFERENCE / "tables" / "blocks.tsv")
        }
        events = read_tsv(REFERENCE / "tables" / "events.tsv")
        for chip in sorted({row["chip"] for row in events}):
            rows = [row for row in events if row["chip"] == chip]
            with self.subTest(chip):
                actual = encode_plans(
                    "".join(f"pmc: {row['name']}\n" for row in rows),
                    "--chip",
                    chip,
                    "--builder",
                    "aqlprofile",
                )
                self.assertEqual(
                    [list_counters(plan) for plan in actual],
                    [
                        [
                            (row["block"], instance, int(row["event"]))
                            for instance in range(int(blocks[chip, row["block"]]["instances"]))
                        ]
                        for row in rows
                    ],
                )

    def test_equivalent_syntaxes_give_same_plan(self) -> None:
        expected = encode_plans(HEADER + 'counters: [SQ_WAVES, "TCC_HIT[0-1]", "TA:15[2]"]')
        self.assertEqual(
            list_counters(expected[0]),
            [("SQ", 0, 4), ("TCC", 0, 17), ("TCC", 1, 17), ("TA", 2, 15)],
        )
        for text in (
            "COUNTERS: sq_waves, Tcc_Hit [0, 1]; ta:0xf[2]\nKind: SPM\nChip: MI300X",
            "chip: ' gfx942 '\ntopology: {xcc: 8.0}\n"
            "counters: gfx942::SQ_WAVES mi300x::TCC_HIT[0-1] TA:15[2]",
            HEADER
            + "options:\ncounters:\n- SQ_WAVES\n-\n- TCC_HIT[0]\n- TCC_HIT[0-1]\n- TA: 15[2]",
            HEADER + "counters:\n- {name: SQ_WAVES, instance: all, slot: null}\n"
            "- {block: &l2 TCC, event: TCC_HIT, instance: 0}\n"
            "- {block: *l2, event: 17, instance: '1'}\n- {name: 'TA:15', instance: 2}",
            json.dumps(
                [
                    {
                        "chip": "gfx942",
                        "kind": "spm",
                        "options": {"sq_32bit": "yes"},
                        "counters": ["SQ_WAVES", "TCC_HIT[0-1]", "TA:15[2]"],
                    }
                ],
                indent="\t",
            ),
        ):
            with self.subTest(text):
                self.assertEqual(encode_plans(text), expected)
        for arguments in (
            ["SQ_WAVES", "TCC_HIT[0-1]", "TA:15[2]"],
            ["SQ_WAVES,TCC_HIT[0,1]", "--counter", "TA:15[2]"],
        ):
            self.assertEqual(
                run_tool(
                    "pm4-encode", "--json", "--chip", "gfx942", "--counter", *arguments
                ).records(),
                expected,
            )
        self.assertEqual(
            encode_plans(HEADER + "counters: [SQ_WAVES]", "--counter", "TCC_HIT[0-1] TA:15[2]"),
            expected,
        )

    def test_encoding_and_whitespace_variants(self) -> None:
        vector = REFERENCE / "spm-encode" / "gfx90a-sq-and-spi" / "config.json"
        for path in (L2, vector, ROCPROF):
            text, options = path.read_text(), ("--chip", "gfx90a", "--passes")
            expected = encode_plans(text, *options)
            variants = [
                text.upper().encode(),
                text.lower().encode(),
                codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
                text.replace("\n", " \n\t\n\n").encode(),
                text.replace("\n", "\r").encode(),
                "Z\xe4hler\n".encode("latin-1") + text.encode(),
            ]
            variants += [
                (title + text).encode()
                for title in (
                    "PMC counters of run 3: L2\n=====\n\n",
                    "--- mine ---\n",
                    "[draft]\n",
                    "// x\n",
                )
            ]
            variants += [] if path == ROCPROF else [text.encode("utf-16")]
            for variant in variants:
                with self.subTest(variant[:60]):
                    self.assertEqual(encode_plans(variant, *options), expected)

    def test_multiple_passes_in_each_format(self) -> None:
        expected = encode_plans(
            "pmc: SQ_WAVES TA:1[0]\npmc : GRBM_COUNT # 2\ngpu: 0", "--chip", "gfx942"
        )
        self.assertEqual(
            [list_counters(plan) for plan in expected],
            [[("SQ", 0, 4), ("TA", 0, 1)], [("GRBM", 0, 0)]],
        )
        for text in (
            "".join(json.dumps(plan) + "\n" for plan in expected),
            "---\n".join(json.dumps(plan, indent=1) + "\n" for plan in expected) + "---\n",
            "Title: mine\nchip: mi300x\npmc:SQ_WAVES,TA:1[0]\npmc: [GRBM_COUNT]",
            "chip: gfx942\njobs:\n- kernel_include_regex: a\n  pmc: [SQ_WAVES, 'TA:1[0]']\n"
            "- pmc: [GRBM_COUNT]",
        ):
            with self.subTest(text[:60]):
                self.assertEqual(encode_plans(text), expected)

    def test_default_kind(self) -> None:
        for text, kind in (
            ("chip: gfx942", "spm"),
            ("chip: navi31", "spm"),
            ("chip: fiji", "pmc"),
            ("chip: gfx942\noptions: {output_address: 0x1000}", "pmc"),
        ):
            self.assertEqual(encode_plans(text + "\ncounters: [SQ_WAVES]")[0]["kind"], kind, text)

    def test_product_sets_xcc_count(self) -> None:
        for plan, xcc_count in (
            (encode_plans("chip: MI300A\nkind: pmc\ncounters: GRBM_COUNT")[0], 6),
            (encode_plans("chip: mi308x\npmc: GRBM_COUNT")[0], 4),
            (encode_plans("chip: mi300a\npmc: GRBM_COUNT", "--chip", "mi300x")[0], 8),
            (
                encode_plans("chip: mi300a\nkind: pmc\ntopology: {xcc: 1}\ncounters: GRBM_COUNT")[
                    0
                ],
                1,
            ),
            (
                run_tool(
                    "pm4-encode",
                    "--json",
                    "--chip",
                    "mi300a",
                    "--kind",
                    "pmc",
                    "--counter",
                    "GRBM_COUNT",
                ).json(),
                6,
            ),
        ):
            self.assertEqual(plan["topology"]["xcc"], xcc_count)
            self.assertEqual(len(plan["counters"][0]["results"]), xcc_count)

    def test_example_program(self) -> None:
        text = subprocess.check_output([BUILD / "tests" / "example-encode_counters"], text=True)
        self.assertIn("TCC[1] event 17 is word 5 of its segment\n", text)
        self.assertIn("samples of 320 bytes", text)


INVALID_CONFIGS = [
    ("", "the config is empty"),
    ("just words", "not a config"),
    ("chp: gfx942", "line 1, column 1: unknown key 'chp'; did you mean chip?"),
    (HEADER + "zzz: 1", "the valid keys are chip, chip_candidates, kind"),
    (HEADER + "KIND: pmc", "line 3, column 1: duplicate key 'kind'"),
    (HEADER + "sample_interval: 64", "it belongs under options"),
    (HEADER + "options: {sample_intervall: 64}", "column 11: unknown key 'sample_intervall'; did"),
    (HEADER + "options: 3", "options must be a mapping, not '3'"),
    (HEADER + "options: {core1: maybe}", "core1 must be true or false"),
    (HEADER + "options: {engine: dma}", "engine must be gfx or compute"),
    (HEADER + "options: {sample_interval: -1}", "must be an integer"),
    (
        HEADER + "options: {sample_interval: 31}\ncounters: SQ_WAVES",
        "line 3, column 28: sample_interval is 31, but gfx942 accepts 32 to 65535",
    ),
    (HEADER + "builder: mesa", "default, aqlprofile or radv"),
    (HEADER + "builder: radv\ncounters: SQ_WAVES", "gfx10 and later"),
    ("builder aqlprofile\n" + HEADER + "counters: SQ_WAVES", "not valid YAML"),
    ("chip: gfx942\nkind: [spm]", "kind must be spm or pmc, not a list"),
    ("kind pmc\nchip: gfx942\ncounters: SQ_WAVES", "a colon and a space follow each key"),
    ("sample_interval = 64\n" + HEADER + "counters: SQ_WAVES", "a colon and a space"),
    ("topology {xcc: 1}\n" + HEADER + "counters: SQ_WAVES", "unknown key 'topology {xcc'"),
    ("chip:gfx942\ncounters:SQ_WAVES", "a colon and a space"),
    ("chip:\u00a0gfx942\ncounters: SQ_WAVES", "no-break space"),
    (HEADER + "counters: [\u201cTCC_REQ[3]\u201d]", "curly quotes"),
    ("```yaml\n" + HEADER + "counters: [SQ_WAVES]\n```", "remove the ``` line"),
    ('{\n// L2\n"chip": "gfx942"}', "start a comment with #"),
    ("chip: [gfx942, gfx950]", "chip must be one name, not a list"),
    (
        HEADER + "counters: gfx90a::SQ_WAVES",
        "SQ_WAVES has the PMU prefix gfx90a, but the chip is gfx942",
    ),
    (HEADER + "counters: SQ_WAVES[1]", "no instance 1 on gfx942, only 0\n"),
    ("chip: raven\ncounters: SQ:1", "no SPM delay table is known for gfx902; use kind pmc"),
    ("chip: mi205x", "line 1, column 7: unknown chip 'mi205x'"),
    ("kind: spm", "has no chip key"),
    (HEADER + "counters: []", "has no counters"),
    (
        HEADER + "counters:\n  - SQ_WAVES\n  - SQ_WAVE",
        "line 5, column 5: gfx942 has no event or metric 'SQ_WAVE'; did you mean SQ_WAVES?",
    ),
    (HEADER + "counters: [TCC_REQ[3]]", "put a name with instances in quotes"),
    (HEADER + "counters:\n\t- SQ_WAVES", "not tabs"),
    (HEADER + "counters: TCC_REQ[3", "invalid instance list"),
    (HEADER + "counters: TCC_REQ[3-1]", "invalid instance list"),
    (HEADER + "counters: TCC_REQ[16]", "TCC has no instance 16 on gfx942, only 0 to 15"),
    (HEADER + "counters: TCC:x", "no event number"),
    (HEADER + "counters: TCCC:1", "did you mean TCC?"),
    (HEADER + "counters: SQ:512", "9-bit select"),
    (HEADER + "counters: " + "A" * 300, "too long"),
    (HEADER + 'counters: "SQ_WAVES\\0x"', "NUL"),
    (HEADER + "counters: [[SQ_WAVES]]", "not a list"),
    (HEADER + "counters:\n- !SQ_WAVES\n- TCC_HIT", "'!SQ_WAVES' is a YAML tag or anchor"),
    (HEADER + "counters:\n- &SQ_WAVES\n- TCC_HIT", "'&SQ_WAVES' is a YAML tag or anchor"),
    (HEADER + "counters: [*a]", "no anchor &a"),
    (HEADER + "counters: [{block: SQ}]", "has no event"),
    (HEADER + "counters: [{block: SQ, event: 1.5}]", "event must be an integer"),
    (HEADER + "counters: [{name: SQ_WAVES, event: 5}]", "SQ_WAVES is event 4 of SQ"),
    (HEADER + "counters: [{name: 'TCC_HIT[1]', instance: 2}]", "conflicts with the instance list"),
    (HEADER + "counters: [{name: SQ_WAVES, se: 1}]", "cannot be restricted by se"),
    (HEADER + "counters: [{name: SQ:1, slot: 0}, {name: SQ:2, slot: 0}]", "already in use"),
    (HEADER + "counters: GPUBusy", "an input of GPUBusy: GRBM does not support SPM"),
    (HEADER + "counters: " + "[" * 100_000, "at most 32 levels"),
    (HEADER + "counters: [" + "&a x," * 300 + "]", "at most 256 anchors"),
    (HEADER + "counters: [" + "SQ:1," * 20_000 + "]", "at most 16384 counters"),
    (HEADER + " " * (4 << 20), "4 MiB"),
    ("%TAG ! a\n" * 100, "%TAG lines"),
    (HEADER + "jobs: 3", "jobs must be a list"),
    (HEADER + "jobs: [{a: 1}]", "no key pmc"),
    ('{"pmc": ["SQ_WAVES"]}', "under counters"),
    ("chip: gfx942\npmc: SQ_WAVES  SQ_WAVE", "line 2, column 16: gfx942 has no event"),
    ("chip: gfx942\npmc: ,", "name is missing"),
    ("pmc SQ_WAVES\npmc: SQ_CYCLES", "line 1, column 1: in a file with pmc: lines"),
    ("chip: gfx942\n" + "pmc: SQ:1\n" * 2000, "limited to 1024 passes"),
    ("chip: gfx6\nkind: pmc\ncounters: SQ:1", "pmc needs gfx7"),
    (
        "chip: raven\nkind: spm\ntopology: {se_per_xcc: 1}\nbuilder: aqlprofile\ncounters: SQ:1",
        "no SPM delay table is known for gfx902",
    ),
    ("chip: gfx942\nkind: pmc\ncounters: GCEA:1", "block-specific start and read sequence"),
    ("chip: navi21\nkind: pmc\nbuilder: aqlprofile\ncounters: DB:1", "aqlprofile has no block DB"),
    ("chip: navi21\nkind: pmc\noptions: {output_address: 2}\ncounters: SQ:1", "a multiple of 4"),
    ("chip: navi48\nkind: pmc\ncounters: " + " ".join(f"SQ:{n}" for n in range(9)), "SQ is full"),
    ("chip: navi48\nbuilder: radv\ncounters: GCEA:1 GCEA_SE:1", "the same mux block number"),
    ("chip: navi21\nkind: spm\noptions: {ring_size: 100}\ncounters: SQ:1", "a multiple of 32"),
    ("chip: navi21\nkind: spm\noptions: {ring_size: 64}\ncounters: SQ:1", "one sample need"),
    (
        "chip: navi48\nkind: spm\ncounters: " + " ".join(f"GL2C:{n}" for n in range(17)),
        "GL2C is full",
    ),
]


class InvalidInput(Case):
    def test_error_names_cause_and_writes_nothing(self) -> None:
        for text, message in INVALID_CONFIGS:
            with self.subTest(text[:120]):
                result = run_tool(
                    "pm4-encode",
                    self.write_file("bad.yaml", text),
                    "-o",
                    self.directory / "out",
                    code=2,
                )
                self.assertIn(message, result.err)
                self.assertIn("bad.yaml: ", result.err)
                self.assertFalse((self.directory / "out").exists())

    def test_binary_file_is_rejected(self) -> None:
        self.assertIn(
            "a config is YAML or JSON text",
            run_tool("pm4-encode", "-", "--json", stdin=b"\0y\1\xc0", code=2).err,
        )

    def test_invalid_command_lines(self) -> None:
        for arguments, message in (
            ([], "specify a config file, or --chip with --counter"),
            ([L2], "specify -o DIR"),
            ([L2, "out"], "the output directory after -o"),
            ([L2, "--json", "--explain"], "mutually exclusive"),
            (["--chip", "gfx942", "--counter", "SQ_WAVE", "--json"], "did you mean SQ_WAVES"),
            ([L2, "-o", self.write_file("file", "")], "Not a directory"),
        ):
            with self.subTest(arguments):
                self.assertIn(message, run_tool("pm4-encode", *arguments, code=2).err)


class OutputDirectory(Case):
    def test_excess_counters_are_split_into_passes(self) -> None:
        arguments = [
            "--chip",
            "gfx942",
            "-o",
            self.directory / "a" / "b",
            "--counter",
            "TA:1 TA:2[0-3]",
            "TA:3",
            "SQ_WAVES",
        ]
        error_text = run_tool("pm4-encode", *arguments, code=2).err
        self.assertIn("TA is full: instance 0 has 2 spm slots", error_text)
        self.assertRegex(
            error_text, r"2 passes.*\n  pass 1: TA:1 TA:3 SQ_WAVES\n  pass 2: TA:2\[0-3\]"
        )
        run_tool("pm4-encode", *arguments, "--passes")
        self.assertEqual(
            sorted(str(path.relative_to(self.directory)) for path in self.directory.rglob("*.*")),
            [
                f"a/b/pass{number}/{name}"
                for number in (1, 2)
                for name in ("begin.bin", "descriptor.bin", "end.bin", "plan.yaml")
            ],
        )

    def test_metric_stays_in_one_pass_if_pass_count_is_equal(self) -> None:
        actual = encode_plans(HEADER + "counters: TCC:1 TCC:2 TCC:3 L2CacheHit", "--passes")
        self.assertEqual(len(actual), 2)
        self.assertTrue(
            any({17, 19} <= {event for _, _, event in list_counters(plan)} for plan in actual)
        )

    def test_config_is_never_overwritten(self) -> None:
        config = self.write_file("plan.yaml", L2.read_text())
        self.assertIn(
            "both an input and the output",
            run_tool("pm4-encode", config, "-o", self.directory, code=2).err,
        )
        self.assertEqual(list(self.directory.iterdir()), [config])
        self.assertEqual(config.read_text(), L2.read_text())

    def test_stale_files_cause_warning(self) -> None:
        self.assertEqual(run_tool("pm4-encode", L2, "-o", self.directory).err, "")
        self.assertIn(
            "begin.bin is stale",
            run_tool("pm4-encode", L2, "--kind", "pmc", "-o", self.directory).err,
        )

    def test_unused_option_causes_note(self) -> None:
        text = HEADER + "options: {ring_size: 64}\ncounters: SQ_WAVES"
        self.assertIn(
            "ring_size has no effect",
            run_tool("pm4-encode", "-", "--json", stdin=text.encode()).err,
        )

    def test_explain_output(self) -> None:
        text = run_tool(
            "pm4-encode",
            "--chip",
            "gfx942",
            "--counter",
            "SPI:1",
            "SQ_WAVES",
            "TCC_HIT[2-3]",
            "--explain",
        ).out
        lines = [" ".join(line.split()).rstrip(" .") for line in text.splitlines()]
        for line in (
            "TCC instance 2-3: 1 of 4 slots",
            "slot 0 b SQ_WAVES (32 bits)",
            "0 time time time time c2 c3",
            "each of SE 0-3: 2 lines",
            "0 b0 a0",
            "1 b^",
            "sample: 320 bytes",
            "rate: 39063 bytes per million clocks from each XCC, 312500 from all 8",
        ):
            self.assertIn(line, lines)

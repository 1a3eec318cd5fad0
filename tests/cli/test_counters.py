"""pm4-dump --counters against aqlprofile's vectors and Mesa's streams."""

import csv
import json
import struct
from pathlib import Path
from typing import Any

from support import (
    MESA,
    THIRD_PARTY,
    REFERENCE,
    Case,
    needs_third_party,
    pack_dwords,
    run_tool,
    read_tsv,
    unpack_dwords,
)

SPM = REFERENCE / "spm-encode"
PMC = REFERENCE / "pmc-encode"
MESA_CHIPS = {row["file"]: row["chip"] for row in read_tsv(MESA / "MANIFEST.tsv")}


def load_json(path: Path) -> Any:
    return json.loads(path.read_text())


def load_case_counters(directory: Path) -> Any:
    return load_json(directory / "case.json")["counters"]


def recover_plans(*arguments: object, stdin: bytes = b"") -> list[Any]:
    return run_tool("pm4-dump", "--counters", "--json", *arguments, stdin=stdin).records()


def get_columns(counters: list[Any], *keys: str) -> list[tuple[Any, ...]]:
    return sorted(tuple(counter.get(key, -1) for key in keys) for counter in counters)


def get_name(counter: Any) -> str | None:
    """On chips with one memory interface, TCC_EA0_* and TCC_EA_* name the same events."""
    return counter["name"].replace("_EA0_", "_EA_") if "name" in counter else None


def get_slots(counters: list[Any]) -> list[tuple[Any, ...]]:
    return get_columns(counters, "block", "instance", "slot", "event")


def list_valid_spm_cases() -> list[Path]:
    return [
        case.parent
        for case in sorted(SPM.glob("*/case.json"))
        if not {"Q9", "Q10", "Q11"} & set(load_json(case)["quirks"])
    ]


class Aqlprofile(Case):
    def test_spm_counters_options_and_positions_are_recovered(self) -> None:
        for directory in list_valid_spm_cases():
            with self.subTest(directory.name):
                config, expected_counters = load_json(
                    directory / "config.json"
                ), load_case_counters(directory)
                (plan,) = recover_plans("--chip", config["chip"], directory / "begin.bin")
                page = (directory / "descriptor.bin").read_bytes()
                for counter, entry in zip(
                    expected_counters, struct.unpack_from(f"<{len(expected_counters)}H", page, 32)
                ):
                    counter["position"] = entry & 0x7FFF
                keys = "block", "instance", "slot", "event", "position"
                self.assertEqual(
                    get_columns(plan["counters"], *keys), get_columns(expected_counters, *keys)
                )
                self.assertLessEqual(plan["options"].items(), config["options"].items())
                global_lines, se_lines, ses = struct.unpack_from("<3I", page, 4)
                self.assertEqual(plan["sample_bytes"], 32 * (global_lines + se_lines * ses))
                expected, actual = (
                    {(entry["block"], entry["event"]) for entry in side if "name" in entry}
                    for side in (expected_counters, plan["counters"])
                )
                self.assertLessEqual(expected, actual)

    def test_the_delays_identify_the_chip(self) -> None:
        directories = list_valid_spm_cases()
        plans = recover_plans(*(directory / "begin.bin" for directory in directories))
        for directory, plan in zip(directories, plans, strict=True):
            chip = load_json(directory / "config.json")["chip"]
            is_ambiguous = chip in ("gfx900", "gfx906")
            self.assertEqual(
                (plan["chip"], plan.get("chip_candidates")),
                ("gfx9", ["gfx900", "gfx906"]) if is_ambiguous else (chip, None),
            )
            self.assertEqual(get_slots(plan["counters"]), get_slots(load_case_counters(directory)))

    def test_the_xcc_count_is_reported_as_unknown(self) -> None:
        (plan,) = recover_plans(SPM / "gfx942-two-xcc" / "begin.bin")
        self.assertNotIn("xcc", plan["topology"])
        self.assertIn("the XCC count is unknown, because an SPM stream omits it", plan["notes"])

    def test_the_yaml_encodes_to_the_same_mux_ram(self) -> None:
        for name in "gfx942-sq-and-spi", "gfx900-one-se", "gfx908-sq-16bit-five", "gfx906-mixed":
            with self.subTest(name):
                config = self.write_file(
                    "config.yaml", run_tool("pm4-dump", "--counters", SPM / name / "begin.bin").data
                )
                run_tool("pm4-encode", config, "-o", self.directory / name)
                actual, expected = (
                    [
                        write["value"]
                        for packet in run_tool(
                            "pm4-dump",
                            "--json",
                            "--register",
                            "*_MUXSEL_DATA",
                            "--chip",
                            "gfx9",
                            directory / name / "begin.bin",
                        ).records("packet")
                        for write in packet["writes"]
                    ]
                    for directory in (self.directory, SPM)
                )
                self.assertEqual(actual, expected)
                self.assertGreater(len(actual), 16)

    def test_pmc_counters_and_result_addresses_are_recovered(self) -> None:
        for directory in sorted(case.parent for case in PMC.glob("*/case.json")):
            with self.subTest(directory.name):
                config, expected_counters = load_json(
                    directory / "config.json"
                ), load_case_counters(directory)
                streams = [
                    directory / f"{stream_name}.bin" for stream_name in ("start", "read", "stop")
                ]
                (plan,) = recover_plans("--chip", config["chip"], "--sequence", *streams)
                loses_event = ("SX", "GDS") if config["chip"].startswith("gfx9") else ()
                for counter in expected_counters:
                    counter["event"] *= counter["block"] not in loses_event
                base = int(config["options"]["output_address"], 16)
                with (directory / "layout.csv").open() as file:
                    layout = [
                        (
                            base + int(row["offset"]),
                            row["block"],
                            int(row["instance"]),
                            int(row["event"]) * (row["block"] not in loses_event),
                        )
                        for row in csv.DictReader(file)
                    ]
                if config["chip"] == "gfx1030" and all(
                    row["block"] != "GRBM" for row in expected_counters
                ):
                    expected_counters.append(
                        {"block": "GRBM", "instance": 0, "slot": 0, "event": 0}
                    )
                    layout.append((base + 8 * len(layout), "GRBM", 0, 0))
                self.assertEqual(get_slots(plan["counters"]), get_slots(expected_counters))
                self.assertEqual(
                    sorted(
                        (
                            int(result["address"], 16),
                            counter["block"],
                            counter["instance"],
                            counter["event"],
                        )
                        for counter in plan["counters"]
                        for result in counter["results"]
                    ),
                    layout,
                )
                (start_only,) = recover_plans("--chip", config["chip"], streams[0])
                # aqlprofile sends one CU's select to both CUs of a WGP.
                duplicates = {("TA", 0, 0, 46)} if directory.name == "gfx1200-mixed" else set()
                self.assertEqual(
                    set(get_slots(start_only["counters"])),
                    set(get_slots(expected_counters)) | duplicates,
                )

                output_directory = self.directory / directory.name
                run_tool(
                    "pm4-encode",
                    self.write_file("config.json", json.dumps(plan)),
                    "--builder",
                    "aqlprofile",
                    "-o",
                    output_directory,
                )
                for stream in streams:
                    self.assertEqual(
                        (output_directory / stream.name).read_bytes(), stream.read_bytes()
                    )

    def test_pmc_with_no_chip_given(self) -> None:
        for directory in sorted(case.parent for case in PMC.glob("*/case.json")):
            with self.subTest(directory.name):
                streams = "--sequence", directory / "start.bin", directory / "read.bin"
                (with_chip,) = recover_plans("--chip", directory.name.split("-")[0], *streams)
                (inferred,) = recover_plans(*streams)
                self.assertEqual(get_slots(inferred["counters"]), get_slots(with_chip["counters"]))
                for actual, expected in zip(inferred["counters"], with_chip["counters"]):
                    self.assertIn(get_name(actual), (None, get_name(expected)))
                names = {
                    (entry["block"], entry["event"]): get_name(entry)
                    for entry in with_chip["counters"]
                }
                for actual in recover_plans(directory / "start.bin")[0]["counters"]:
                    self.assertIn(
                        get_name(actual), (None, names.get((actual["block"], actual["event"])))
                    )

    def test_a_start_stream_alone_shows_which_side_of_gfx10_it_is_for(self) -> None:
        for directory in sorted(case.parent for case in PMC.glob("*/case.json")):
            with self.subTest(directory.name):
                (plan,) = recover_plans(directory / "start.bin")
                chip = plan.get("chip_candidates", [plan["chip"]])[0]
                self.assertEqual(chip[:4], directory.name[:4])
                self.assertLessEqual(
                    {entry["block"] for entry in load_case_counters(directory)},
                    {entry["block"] for entry in plan["counters"]},
                )

    def test_a_block_with_two_names_rules_out_neither_generation(self) -> None:
        tcc_or_gl2c_select, perfmon_cntl = 0x1B80, 0x1808
        (plan,) = recover_plans(
            "-",
            stdin=pack_dwords([0xC0017900, tcc_or_gl2c_select, 17, 0xC0017900, perfmon_cntl, 1]),
        )
        self.assertRegex(" ".join(plan["notes"]), "also matches .*gfx10")
        self.assertEqual([entry for entry in plan["counters"] if "name" in entry], [])

    def test_setups_of_one_capture_are_listed_separately(self) -> None:
        directories = [
            SPM / "gfx942-each-block",
            PMC / "gfx942-mixed",
            SPM / "gfx942-sq-waves",
            PMC / "gfx942-grbm",
            SPM / "gfx942-sq-waves",
        ]
        data = b"".join(
            (directory / f"{stream_name}.bin").read_bytes()
            for directory in directories
            for stream_name in ("begin", "end", "start", "read", "stop")
            if (directory / f"{stream_name}.bin").exists()
        )
        plans = recover_plans("--chip", "mi300x", "-", stdin=data)
        self.assertEqual(
            [get_columns(plan["counters"], "block", "instance", "slot") for plan in plans],
            [
                get_columns(load_case_counters(directory), "block", "instance", "slot")
                for directory in directories
            ],
        )
        text = run_tool("pm4-dump", "--counters", "--chip", "mi300x", "-", stdin=data).out
        self.assertEqual(text.count("\n---\n"), 4)

    def test_the_august_2025_sequence(self) -> None:
        """It has ring mode 0, and a reset in place of the first stop."""
        directory = SPM / "gfx90a-each-block"
        words = unpack_dwords((directory / "begin.bin").read_bytes())
        words[words.index(0x20)] = 0
        control = next(i for i, word in enumerate(words) if word & 0xFFFF == 0x3000)
        words[control] &= ~0x3000
        (plan,) = recover_plans("-", stdin=pack_dwords(words))
        self.assertEqual(get_slots(plan["counters"]), get_slots(load_case_counters(directory)))

    @needs_third_party
    def test_a_log_from_hardware(self) -> None:
        plan = recover_plans(THIRD_PARTY / "public" / "aqlprofile-log-gfx900-pmc-sqtt.txt")[0]
        self.assertEqual(
            [
                (counter["block"], counter["instance"], counter["event"])
                for counter in plan["counters"][:8]
            ],
            [
                ("SQ", 0, 4),
                ("SQ", 0, 14),
                ("SQ", 0, 47),
                ("TCC", 2, 1),
                ("TCC", 2, 3),
                ("TCC", 2, 22),
                ("CPC", 0, 0),
                ("CPC", 0, 8),
            ],
        )
        self.assertTrue(all(counter["results"] for counter in plan["counters"]))


class Mesa(Case):
    def test_perf_queries(self) -> None:
        rows = [row for row in read_tsv(MESA / "MANIFEST.tsv") if "perf-query" in row["file"]]
        self.assertEqual(len(rows), 6)
        for row in rows:
            expected_counters = row["about"].partition("(")[2].partition(")")[0].split(", ")
            expected = (
                {("GRBM", 2), ("SQ", 4), ("SQ", 49), ("GL2C", 3), ("GL2C", 43)}
                if row["driver"] == "radv"
                else {(name[:-5], int(name[-4:])) for name in expected_counters}
            )
            if row["file"] == "gfx11-navi31-radeonsi-perf-query.bin":
                expected.remove(("SQ", 4))  # in an odd select, which drives no counter
            for chip in ([], ["--chip", row["chip"]]):
                with self.subTest(row["file"], chip=chip):
                    (plan,) = recover_plans(*chip, MESA / row["file"])
                    self.assertEqual(set(get_columns(plan["counters"], "block", "event")), expected)
                    self.assertTrue(all(counter["results"] for counter in plan["counters"]))
                    run_tool(
                        "pm4-encode",
                        self.write_file("config.json", json.dumps(plan)),
                        "-o",
                        self.directory / "streams",
                    )

    def test_positions_pick_the_series_that_mesa_reads_from_the_ring(self) -> None:
        for chip in "gfx10.3-navi21", "gfx11-navi31":
            (plan,) = recover_plans(MESA / f"{chip}-radv-spm-setup.bin")
            ring = (MESA / "rgp" / f"{chip}-radv-synthetic-ring.raw").read_bytes()
            lines = [plan["lines"]["global"], *plan["lines"]["se"]]
            actual = []
            for counter in plan["counters"]:
                start = 32 + 32 * sum(lines[: counter.get("se", -1) + 1]) + 2 * counter["position"]
                actual.append(
                    [
                        counter["block"],
                        str(counter["event"]),
                        *(
                            str(struct.unpack_from("<H", ring, start + i * plan["sample_bytes"])[0])
                            for i in range(16)
                        ),
                    ]
                )
            oracle = read_tsv(MESA / "rgp" / f"{chip}-radv-synthetic-ring.counters.tsv")
            self.assertEqual(
                sorted(actual),
                sorted(
                    [row["block"].replace("SQ_WGP", "SQ"), *list(row.values())[2:]]
                    for row in oracle
                ),
            )

    def test_mesa_26_repeats_mux_words(self) -> None:
        (plan,) = recover_plans(MESA / "gfx10.3-navi21-radv-spm-setup-26.bin")
        self.assertEqual(
            [
                counter["event"]
                for counter in plan["counters"]
                if (counter["block"], counter["instance"]) == ("GL2C", 5)
            ],
            [3, 43, 99, 100, 101, 102, 83, 85],
        )
        self.assertTrue(plan["options"]["repeat_mux_counters"])
        self.assertIn("repeats an earlier word", plan["notes"][0])

    def test_each_setup_encodes_again_to_the_same_plan(self) -> None:
        for path in sorted(MESA.glob("*-spm-setup*.bin")):
            with self.subTest(path.name):
                chip = MESA_CHIPS[path.name]
                config = self.write_file(
                    "config.yaml", run_tool("pm4-dump", "--counters", "--chip", chip, path).data
                )
                run_tool("pm4-encode", config, "-o", self.directory / "streams")
                expected, actual = recover_plans(
                    "--chip", chip, path, self.directory / "streams" / "begin.bin"
                )
                self.assertEqual(expected["options"]["ring_address"], "0x800100200000")
                self.assertEqual(actual, expected)


class Messages(Case):
    def test_a_stream_with_no_setup(self) -> None:
        for path in MESA / "gfx11-navi31-radv-spm-stop.bin", PMC / "gfx942-mixed" / "read.bin":
            result = run_tool("pm4-dump", "--counters", path)
            self.assertEqual(result.out, "")
            self.assertIn("no counter setup found", result.err)

    def test_an_event_is_named_only_if_the_chips_agree(self) -> None:
        path = MESA / "gfx10-navi10-radv-spm-setup.bin"
        result = run_tool("pm4-dump", "--counters", "--json", path)
        self.assertIn("specify the chip with --chip", result.err)
        (with_chip,) = recover_plans("--chip", "navi10", path)
        for plan, name in (result.json(), None), (with_chip, "GL2C_MISS"):
            self.assertEqual(
                {
                    counter.get("name")
                    for counter in plan["counters"]
                    if (counter["block"], counter["event"]) == ("GL2C", 35)
                },
                {name},
            )

    def test_a_truncated_stream_is_reported_and_recovered(self) -> None:
        data = (SPM / "gfx942-sq-waves" / "begin.bin").read_bytes()
        result = run_tool("pm4-dump", "--counters", "--json", "-", stdin=data[:-14], code=1)
        self.assertEqual(result.json()["counters"][0]["name"], "SQ_WAVES")
        self.assertIn("the capture ends before this setup is started", result.json()["notes"])

    def test_filters_are_refused(self) -> None:
        result = run_tool(
            "pm4-dump", "--counters", "--op", "NOP", SPM / "gfx942-sq-waves" / "begin.bin", code=2
        )
        self.assertIn("accepts no filter", result.err)


class OrdinaryDump(Case):
    def test_text_names_events_and_mux_sources(self) -> None:
        text = run_tool(
            "pm4-dump", "--chip", "gfx90a", SPM / "gfx90a-tcc-hit-miss" / "begin.bin"
        ).out
        self.assertRegex(text, r"TCC_PERFCOUNTER0_SELECT .*counts TCC_HIT, TCC_MISS")
        self.assertRegex(text, r"MUXSEL_DATA +0x09000100  TCC\[0\] slot 0, TCC\[1\] slot 0")
        self.assertRegex(text, r"MUXSEL_DATA +0xf0f0f0f0  timestamp, timestamp")
        text = run_tool("pm4-dump", MESA / "gfx11-navi31-radv-spm-setup.bin").out
        self.assertIn("0x8c208c00  SQ[0] SA 1 slot 0, SQ[1] SA 1 slot 0", text)
        text = run_tool("pm4-dump", MESA / "gfx10-navi10-radv-spm-setup.bin").out
        self.assertRegex(text, r"counts GL2C_REQ, GL2C:35 \(specify the chip with --chip\)")

    def test_json_has_the_same(self) -> None:
        packets = run_tool(
            "pm4-dump", "--json", "--chip", "gfx942", SPM / "gfx942-sq-waves" / "begin.bin"
        ).records("packet")
        writes = [write for packet in packets for write in packet["writes"]]
        self.assertEqual(
            [write["events"] for write in writes if "events" in write],
            [[{"block": "SQ", "slot": 0, "event": 4, "name": "SQ_WAVES"}]],
        )
        words = [word for write in writes for word in write.get("mux", []) if word]
        self.assertEqual(
            words,
            [{"timestamp": True}] * 4
            + [{"block": "SQ", "block_number": 9, "instance": 0, "counter": 0, "slot": 0}],
        )


class Comparison(Case):
    def encode(
        self, counters: str, *options: str, chip: str = "mi250x", extra_yaml: str = ""
    ) -> Path:
        directory = self.directory / str(len(list(self.directory.iterdir())))
        run_tool(
            "pm4-encode",
            "-",
            "-o",
            directory,
            *options,
            stdin=f"chip: {chip}\nkind: spm\ncounters: [{counters}]\n{extra_yaml}".encode(),
        )
        return directory / "begin.bin"

    def test_both_builders_count_the_same(self) -> None:
        for name in "gfx942-sq-and-spi", "gfx908-each-block", "gfx950-cu-blocks":
            run_tool("pm4-encode", SPM / name / "config.json", "-o", self.directory / name)
            sides = SPM / name / "begin.bin", self.directory / name / "begin.bin"
            count = len(load_case_counters(SPM / name))
            self.assertIn(
                f"No difference in {count} and {count} counters",
                run_tool("pm4-diff", "--counters", *sides).out,
            )
            run_tool("pm4-diff", *sides, code=1)

    def test_radvs_setups_show_no_difference_from_their_configs(self) -> None:
        for path in sorted(MESA.glob("*-spm-setup*.bin")):
            with self.subTest(path.name):
                config = run_tool("pm4-dump", "--counters", path).data
                run_tool("pm4-encode", "-", "-o", self.directory / "again", stdin=config)
                (summary,) = run_tool(
                    "pm4-diff", "--counters", "--json", path, self.directory / "again" / "begin.bin"
                ).records()
                self.assertEqual((summary["differences"], summary["laid_out_otherwise"]), (0, 0))
                self.assertGreater(summary["counters"]["b"], 150)

    def test_slots_are_counted_but_are_no_difference(self) -> None:
        result = run_tool(
            "pm4-diff",
            "--counters",
            self.encode("SQ_WAVES, SQ_INSTS_VALU"),
            self.encode("SQ_INSTS_VALU, SQ_WAVES"),
        )
        self.assertIn("Ignored: 2 counters' slots", result.out)

    def test_events_instances_and_the_interval_differ(self) -> None:
        a = self.encode("SQ_WAVES, 'TCC_HIT[0-5]', 'TCC_HIT[9]'")
        b = self.encode(
            "SQ_WAVES, 'TCC_HIT[2]', 'TCC:900[1]'", extra_yaml="options: {sample_interval: 64}"
        )
        self.assertEqual(
            run_tool("pm4-diff", "--counters", a, b, code=1).out.splitlines()[2:7],
            [
                "setup 0",
                "~ sample_interval: 8192 -> 64",
                "- TCC_HIT (TCC:17) on instances 0-1, 3-5, 9",
                "+ TCC:900 on instance 1",
                "1 changed, 1 added, 1 removed in 8 and 3 counters",
            ],
        )
        setting, removed, added = run_tool(
            "pm4-diff", "--counters", "--json", a, b, code=1
        ).records("difference")
        self.assertEqual(
            (setting["change"], setting["setting"], setting["b"]["value"]),
            ("changed", "sample_interval", 64),
        )
        self.assertEqual(
            (removed["name"], removed["b"], len(removed["units"])), ("TCC_HIT", None, 6)
        )
        self.assertEqual(
            (added["change"], added["name"], added["event"], added["units"]),
            ("added", None, 900, [{"instance": 1, "slot": 0}]),
        )

    def test_across_chips_events_are_matched_by_name(self) -> None:
        a, b = (self.encode("SQ_INSTS_LDS", chip=chip) for chip in ("gfx900", "gfx942"))
        self.assertNotEqual(*(recover_plans(path)[0]["counters"][0]["event"] for path in (a, b)))
        run_tool("pm4-diff", "--counters", a, b)
        number = recover_plans(a)[0]["counters"][0]["event"]
        run_tool("pm4-diff", "--counters", a, self.encode(f"'SQ:{number}'", chip="gfx942"), code=1)

    def test_an_inserted_setup_is_one_difference(self) -> None:
        first, extra, last = (
            self.encode(name).read_bytes() for name in ("SQ_WAVES", "TCC_HIT", "TA_TA_BUSY")
        )
        sides = self.write_file("a.bin", first + last), self.write_file(
            "b.bin", first + extra + last
        )
        (added,) = run_tool("pm4-diff", "--counters", "--json", *sides, code=1).records(
            "difference"
        )
        self.assertEqual((added["a"], added["b"], added["counters"]), (None, {"set_up": 1}, 32))
        self.assertIn(
            "- setup 1, spm: TCC_HIT (TCC:17) and 31 more",
            run_tool("pm4-diff", "--counters", *reversed(sides), code=1).out,
        )

    def test_the_kind_differs(self) -> None:
        result = run_tool(
            "pm4-diff",
            "--counters",
            "--chip",
            "gfx90a",
            self.encode("SQ_WAVES"),
            PMC / "gfx90a-sq-waves" / "start.bin",
            code=1,
        )
        self.assertIn("~ kind: spm -> pmc\n1 changed in 1 and 1 counters", result.out)


class Validation(Case):
    def test_an_error_is_found_in_any_repeat_of_a_setup(self) -> None:
        valid = unpack_dwords((SPM / "gfx942-sq-waves" / "begin.bin").read_bytes())
        invalid = [0xFFFF0242 if word == 0xFFFF0240 else word for word in valid]  # SQ slot 1
        end = unpack_dwords((SPM / "gfx942-sq-waves" / "end.bin").read_bytes())
        words = [word for begin in [valid] * 3 + [invalid] * 3 + [valid] for word in begin + end]
        findings = run_tool(
            "pm4-validate", "--json", "--chip", "gfx942", "-", stdin=pack_dwords(words), code=1
        ).records("finding")
        self.assertEqual(
            [(entry["rule"], entry["count"]) for entry in findings],
            [("mux-without-select", 3), ("select-without-mux", 3)],
        )


class AgainstAConfig(Case):
    def get_mismatches(self, config: object, *streams: Path) -> list[tuple[str, str]]:
        result = run_tool(
            "pm4-validate",
            "--json",
            "--sequence",
            "--config",
            self.write_file("config.json", json.dumps(config)),
            *streams,
            code=None,
        )
        self.assertNotEqual(result.code, 2, result.err)
        return [
            (entry["severity"], entry["message"])
            for entry in result.records("finding")
            if entry["rule"] == "config-mismatch" and entry["severity"] != "note"
        ]

    def test_aqlprofiles_streams_program_their_configs(self) -> None:
        for directory in [
            *list_valid_spm_cases(),
            *(case.parent for case in PMC.glob("*/case.json")),
        ]:
            with self.subTest(directory.name):
                first = next(
                    path
                    for name in ("begin", "start")
                    if (path := directory / f"{name}.bin").exists()
                )
                messages = [
                    text
                    for _, text in self.get_mismatches(load_json(directory / "config.json"), first)
                ]
                # There it writes 0 in place of SX's events.
                self.assertEqual(
                    len(messages), 3 * (directory == PMC / "gfx90a-cu-blocks"), messages
                )

    def test_each_kind_of_difference(self) -> None:
        directory = SPM / "gfx90a-tcc-hit-miss"
        config, begin = load_json(directory / "config.json"), directory / "begin.bin"
        counters, options = config["counters"], config["options"]
        slotted = [
            {**counter, "slot": 1 - counter["slot"]} for counter in load_case_counters(directory)
        ]
        for change, severity, text in [
            ({"counters": [*counters, "SQ_WAVES"]}, "error", "does not count SQ_WAVES"),
            ({"counters": counters[:-1]}, "error", "which the config does not request"),
            ({"counters": counters[::-1], "builder": "aqlprofile"}, "error", "is 1, expected 0"),
            ({"counters": slotted}, "error", "the slot of TCC_HIT on instance 0 is 0, expected 1"),
            ({"options": {**options, "sample_delay_max": 3}}, "error", "is 62, but the config"),
            ({"options": {**options, "core1": False}}, "error", "core1 is true, but"),
            ({"kind": "pmc", "options": {}}, "error", "of kind spm, but the config has pmc"),
        ]:
            with self.subTest(text):
                actual = self.get_mismatches({**config, **change}, begin)
                self.assertEqual(actual[0][0], severity)
                self.assertIn(text, actual[0][1])
        self.assertEqual(self.get_mismatches({**config, "counters": counters[::-1]}, begin), [])
        self.assertIn(
            "sets up no counters", self.get_mismatches(config, directory / "end.bin")[0][1]
        )

    def test_a_config_with_no_kind_fits_either(self) -> None:
        start, begin = PMC / "gfx90a-sq-waves/start.bin", SPM / "gfx942-sq-waves/begin.bin"
        for chip, stream in ("gfx90a", start), ("gfx942", begin):
            for name, count in ("SQ_WAVES", 0), ("SQ_INSTS_VALU", 2):
                actual = self.get_mismatches({"chip": chip, "counters": [name]}, stream)
                self.assertEqual(len(actual), count, actual)
        self.assertEqual(
            self.get_mismatches(
                {"chip": "gfx90a", "counters": ["GRBM_COUNT", "GRBM_GUI_ACTIVE"]},
                PMC / "gfx90a-grbm/start.bin",
            ),
            [],
        )

    def test_a_file_that_is_no_stream_gets_no_advice_about_the_samples(self) -> None:
        for content in (bytes(range(1, 30)) * 9, b"no dump at all\n"):
            result = run_tool("spm-dump", "--pm4", self.write_file("other", content), "-", code=2)
            self.assertIn("not PM4", result.err)
            self.assertNotIn("--input-format", result.err)

    def test_a_setup_may_be_any_pass_of_the_config(self) -> None:
        passes = self.write_file("passes.txt", "pmc: SQ_WAVES\npmc: GRBM_COUNT GRBM_GUI_ACTIVE\n")
        for name, code in ("gfx90a-sq-waves", 0), ("gfx90a-grbm", 0), ("gfx90a-l2-hit-miss", 1):
            run_tool(
                "pm4-validate",
                "--chip",
                "gfx90a",
                "--config",
                passes,
                PMC / name / "start.bin",
                code=code,
            )

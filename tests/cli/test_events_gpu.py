"""pm4-events on GPU events, against ROCm's and RADV's tables, and the tables' own checks."""

import itertools
import shutil
import subprocess
import sys
import unittest

from support import FIXTURES, REFERENCE, ROOT, Case, run_tool, read_tsv

TABLES = REFERENCE / "tables"
# Formulas of the reference table that ROCm has since corrected.
CORRECTED_FORMULAS = {
    ("gfx942", "BANDWIDTH_EA"),
    ("gfx950", "BANDWIDTH_EA"),
    ("gfx950", "FETCH_SIZE"),
    *itertools.product(
        ("gfx1200", "gfx1201"), ("FETCH_SIZE", "L0CacheHit", "MemUnitBusy", "WriteUnitStalled")
    ),
}


class Tables(unittest.TestCase):
    def test_rocm_events_and_metrics_keep_their_names(self) -> None:
        events, metrics = read_tsv(TABLES / "events.tsv"), read_tsv(TABLES / "derived.tsv")
        for chip in {row["chip"] for row in events}:
            listed = {
                item["name"]: item
                for item in run_tool("pm4-events", "list", chip, "--json").records()
            }
            chip_events = {row["name"]: row for row in events if row["chip"] == chip}
            for name, row in chip_events.items():
                self.assertEqual(
                    (listed[name]["block"], listed[name]["number"]),
                    (row["block"], int(row["event"])),
                )

            for row in metrics:
                if row["chip"] == chip and (chip, row["name"]) not in CORRECTED_FORMULAS:
                    self.assertEqual(listed[row["name"]]["formula"], row["formula"])
            if chip in ("gfx90a", "gfx942", "gfx950"):
                self.assertEqual(
                    {name for name in listed if "block" in listed[name]}, set(chip_events)
                )

    def test_radv_events_have_names(self) -> None:
        for row in read_tsv(FIXTURES / "events" / "radv.tsv"):
            matches = run_tool(
                "pm4-events",
                "list",
                row["chip"],
                "--block",
                row["block"],
                "--json",
                "*" + row["name"].partition("_PERF_SEL")[2],
            ).records()
            self.assertIn(int(row["number"], 16), [event["number"] for event in matches], row)

    def test_numbers_move_between_generations(self) -> None:
        numbers = run_tool("pm4-events", "show", "navi31::sq_insts_valu", "--json").json()[
            "numbers"
        ]
        self.assertEqual(
            [numbers[chip] for chip in ("gfx900", "gfx1010", "gfx1100", "gfx1201")],
            [0x1A, 0x40, 0x3E, 0x32],
        )
        self.assertNotIn("gfx600", numbers)


class Commands(unittest.TestCase):
    def test_decode_takes_a_block_or_a_register(self) -> None:
        for arguments in (
            "gfx90a SQ=4",
            "gfx90a sq 0x4",
            "mi250x SQ:4",
            "gfx90a::SQ 4",
            "--block SQ --chip gfx90a 4",
            "gfx90a SQ_PERFCOUNTER3_SELECT 4",
            "gfx90a 0xD9C0=4",
        ):
            self.assertEqual(
                run_tool("pm4-events", "decode", *arguments.split()).out, "0x4\tgfx90a::SQ_WAVES\n"
            )
        self.assertIn(
            "TCC_HIT\tleft over 0x104c00: PERF_SEL1=TCC_MISS CNTR_MODE=1",
            run_tool("pm4-events", "decode", "gfx942", "TCC_PERFCOUNTER0_SELECT=0x104c11").out,
        )

    def test_unresolvable_inputs(self) -> None:
        for arguments, reason in {
            "decode gfx942 4": "BLOCK=VALUE",
            "decode gfx942 SQ=511": "no name is known",
            "decode gfx9 TCC=17": "specify one chip",
            "decode gfx942 GL2C=1": "TCC",
            "decode gfx942 GRBM_GFX_INDEX=1": "selects no event",
            "decode gfx942 SQ=0x100000004": "wider",
            "encode gfx9::TCC_HIT": "gfx942",
            "encode gfx942::SQ_WAVE": "did you mean SQ_WAVES?",
            "encode SQ_WAVES": "::SQ_WAVES",
            "encode gfx942::GL2C_HIT": "known on gfx1010",
            "encode gfx942::SQ_WAVES:u": "'u'",
            "encode gfx942::L2CacheHit": "is a metric",
            "decode gfx942 0x36700=4": "address in dwords",
            "decode gfx942 mmSQ_PERFCOUNTER0_SELECT=4": "without a prefix",
            "encode zen2::RETIRED_UOPS": "did you mean amd64_fam17h_zen2?",
        }.items():
            error = run_tool("pm4-events", *arguments.split(), "--json", code=1).json()
            self.assertIn(reason, error["message"])

    def test_invalid_command_lines(self) -> None:
        for arguments in (
            "lsit",
            "show",
            "list gfx9422",
            "list gfx942 A B",
            "list p6 --block SQ",
            "list gfx942 --block NO",
            "list --perf",
            "decode gfx942",
            "decode no 1",
            "show gfx942::NO",
            "plan SQ_WAVES",
            "plan gfx942::SQ_WAVES p6::L2_LD",
            "plan --chip gfx942 NO",
            "plan --kind spm p6::L2_LD",
        ):
            self.assertTrue(run_tool("pm4-events", *arguments.split(), code=2).err)

    def test_list_filters(self) -> None:
        def list_names(*arguments: str) -> list[str]:
            return [
                item["name"]
                for item in run_tool("pm4-events", "list", "--json", *arguments).records()
            ]

        self.assertEqual(list_names("gfx942", "tca_*", "--block", "tca"), ["TCA_CYCLE", "TCA_BUSY"])
        self.assertEqual(list_names("gfx942::TCC_HIT*"), ["TCC_HIT", "TCC_HIT_sum"])
        self.assertEqual(list_names("dc_miss"), ["DC_MISS"] * 2)
        self.assertEqual(list_names("gfx942", "no*"), [])
        self.assertIn("'*waves*' finds", run_tool("pm4-events", "list", "gfx942", "waves").err)
        self.assertLessEqual({"p6", "gfx704", "gfx1201"}, set(list_names()))
        self.assertRegex(run_tool("pm4-events", "list").out, r"\namd64_fam17h_zen2 +58 ")
        self.assertRegex(
            run_tool("pm4-events", "list", "*TLB_FLUSH*").out, r"zen2::TLB_FLUSHES +0x78"
        )

    def test_show(self) -> None:
        event = run_tool("pm4-events", "show", "gfx90a::TCC_HIT", "--json").json()
        block = next(
            row
            for row in read_tsv(TABLES / "blocks.tsv")
            if (row["chip"], row["block"]) == ("gfx90a", "TCC")
        )
        self.assertEqual(
            (event["instances"], event["counters"], event["streamable"]),
            (int(block["instances"]), int(block["counters"]), True),
        )
        self.assertLessEqual({"L2CacheHit", "TCC_HIT_sum"}, set(event["metrics"]))
        self.assertNotIn("FetchSize", event["metrics"])
        records = run_tool(
            "pm4-events",
            "show",
            "--chip",
            "gfx90a",
            "--json",
            "GRBM_COUNT",
            "L2CacheHit",
            "LdsLatency",
        ).records()
        self.assertEqual([item["streamable"] for item in records], [False, True, False])
        self.assertEqual(records[1]["events"], ["TCC_HIT", "TCC_MISS"])

    def test_show_as_text(self) -> None:
        text = run_tool(
            "pm4-events",
            "show",
            "--chip",
            "mi250x",
            "TCC_HIT",
            "GRBM_COUNT",
            "L2CacheHit",
            "gfx1100::SQ_INSTS_VALU",
        ).out
        for pattern in (
            r"number +17 \(0x11\)\n +instances +32 per XCC",
            r"streamable +no",
            r"events +TCC_HIT TCC_MISS\n +streamable +yes",
            r"\n +50 +gfx12\n",
        ):
            self.assertRegex(text, pattern)

    def test_plan_takes_the_fewest_passes(self) -> None:
        events = [row for row in read_tsv(TABLES / "events.tsv") if row["chip"] == "gfx942"]
        requested = [
            row["name"]
            for block, count in (("SQ", 9), ("TCC", 9), ("GRBM", 2))
            for row in [row for row in events if row["block"] == block][:count]
        ]
        passes = run_tool(
            "pm4-events", "plan", "--chip", "mi300x", "--json", *requested, requested[0]
        ).json()
        self.assertEqual(len(passes["passes"]), 3)
        self.assertCountEqual([e["name"] for p in passes["passes"] for e in p["events"]], requested)
        text = run_tool(
            "pm4-events", "plan", "--kind", "spm", "gfx942::L2CacheHit", "TCC_REQ[3]"
        ).out
        self.assertRegex(text, r"pass 1 of 1\n +TCC +17 +TCC_HIT")
        self.assertIn("TCC_REQ[3]", text)

    def test_plan_lists_a_shared_event_once(self) -> None:
        plan = run_tool(
            "pm4-events",
            "plan",
            "--chip",
            "gfx90a",
            "--json",
            "TCC_HIT",
            "L2CacheHit",
            "TCC_HIT_sum",
            "L2CacheHit",
        ).json()
        self.assertEqual(
            [(e["name"], e["metrics"]) for e in plan["passes"][0]["events"]],
            [("TCC_HIT", ["L2CacheHit", "TCC_HIT_sum"]), ("TCC_MISS", ["L2CacheHit"])],
        )

    def test_show_and_plan_agree_on_what_can_be_streamed(self) -> None:
        for chip in ("gfx803", "gfx942", "gfx1201"):
            names = {
                event["block"]: event["name"]
                for event in run_tool("pm4-events", "list", chip, "--json").records("event")
            }
            for event in run_tool(
                "pm4-events", "show", "--chip", chip, "--json", *names.values()
            ).records():
                run_tool(
                    "pm4-events",
                    "plan",
                    "--chip",
                    chip,
                    "--kind",
                    "spm",
                    event["name"],
                    code=0 if event["streamable"] else 2,
                )


class BuildChecks(Case):
    def test_invalid_row_fails_build(self) -> None:
        for script, name, row, reason in (
            ("events", "events_mesa", "SQ SQ_WAVES gfx942=5", "defined twice"),
            ("events", "events_mesa", "SQ SQ_NEW gfx942=1024", "too wide"),
            ("events", "metrics", "New gfx942 GL2C_HIT", "not defined for gfx942"),
            ("events", "metrics", "New gfx942 1+New", "loop"),
            ("cpu_events", "cpu_events", "p6 New - 0x100 - - - - x", "too wide"),
            ("cpu_events", "cpu_events", "p6 New - 0xc0 - - - - x", "defined twice"),
            ("cpu_events", "cpu_events", "p6 l2_ld - 0x1 - - - - x", "defined twice"),
            ("cpu_events", "cpu_fields", "p6 PERFEVTSEL new 7 2 - - - -", "defined twice"),
        ):
            data = self.directory / "data"
            shutil.copytree(ROOT / "formats/tables/data", data, dirs_exist_ok=True)
            with (data / f"{name}.tsv").open("a") as file:
                file.write(row.replace(" ", "\t") + "\n")
            process = subprocess.run(
                [
                    sys.executable,
                    "-B",
                    ROOT / f"formats/tables/scripts/gen_{script}.py",
                    data,
                    self.directory / "rows.c",
                ],
                capture_output=True,
                text=True,
            )
            self.assertNotEqual(process.returncode, 0)
            self.assertRegex(process.stderr, rf"{name}\.tsv:\d+: .*{reason}")

"""The layout files of a sample directory, missing XCCs, and merged passes."""

import gzip
import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from profiler_files import build_batch, build_counter, build_process, build_rocprof_json
from spm_case import SpmCase, parse_csv
from spm_synthetic import Layout, make_timestamps
from support import FIXTURES, run_tool

MATMUL = FIXTURES / "spm" / "matmul"


def get_summary(*arguments: object, code: int = 0) -> Any:
    return run_tool("spm-dump", "--json", *arguments, code=code).json()


class Directories(SpmCase):
    def setUp(self) -> None:
        super().setUp()
        self.copy = Path(shutil.copytree(MATMUL, self.directory / "matmul"))

    def test_each_layout_file_is_sufficient_and_may_be_compressed(self) -> None:
        expected_totals = get_summary("--config", MATMUL / "config.yaml", MATMUL)["totals"]
        for layout_name in "begin.bin", "config.yaml":
            shutil.rmtree(self.copy)
            self.copy.mkdir()
            for name in layout_name, "spm_buffer_0.bin", "spm_buffer_1.bin":
                (self.copy / f"{name}.gz").write_bytes(gzip.compress((MATMUL / name).read_bytes()))
            self.assertEqual(get_summary(self.copy)["totals"], expected_totals)

    def test_stream_is_checked_against_other_layout_sources(self) -> None:
        config = (MATMUL / "config.yaml").read_text()
        swapped = self.write_file(
            "a.yaml", config.replace("TCC_HIT, TCC_MISS", "TCC_MISS, TCC_HIT")
        )
        run_tool("pm4-encode", swapped, "-o", self.directory / "other")
        for option in ("--config", swapped), ("--pm4", self.directory / "other" / "begin.bin"):
            self.assertIn("layout-mismatch", self.get_findings(*option, MATMUL, code=1))
        self.assertEqual(self.get_findings("--config", MATMUL / "config.yaml", MATMUL), {})

    def test_stream_without_a_setup_is_reported(self) -> None:
        (self.copy / "begin.bin").write_bytes(bytes.fromhex("001000c000000000"))
        self.assertIn(
            "begin.bin", self.get_findings(self.copy, code=1)["layout-mismatch"]["message"]
        )

    def test_contradicting_chip_is_reported(self) -> None:
        for source in [MATMUL], ["--pm4", MATMUL / "begin.bin", MATMUL / "spm_buffer_0.bin"]:
            result = run_tool("spm-validate", "--strict", "--chip=mi250x", *source, code=1)
            self.assertRegex(result.out, r"gfx942.*gfx90a.*\[chip-mismatch\]")
            run_tool("spm-validate", "--strict", "--chip=mi300x", *source)

    def test_missing_xccs_are_counted(self) -> None:
        (self.copy / "spm_buffer_1.bin").unlink()
        for source, text in (
            ([self.copy], "1 of 2 XCCs"),
            (["--pm4", MATMUL / "begin.bin", MATMUL / "spm_buffer_0.bin"], "1 of 8 XCCs"),
        ):
            summary = get_summary(*source)
            self.assertIn("partial", summary["total_details"]["SQ_WAVES"]["marks"])
            self.assertIn(text, json.dumps(summary["findings"]))

    def test_product_name_determines_the_topology(self) -> None:
        source = ("--pm4", MATMUL / "begin.bin", *[MATMUL / "spm_buffer_0.bin"] * 6)
        for product, marks in ("mi300a", []), ("mi300x", ["partial"]):
            summary = get_summary("--chip", product, *source)
            self.assertEqual(summary["total_details"]["SQ_WAVES"]["marks"], marks)
        summary = get_summary("--chip=mi300a", "--metric=cus=CU_NUM", *source)
        self.assertEqual(summary["metrics"]["cus"], 228)

    def test_output_does_not_replace_a_file_of_the_directory(self) -> None:
        extracted = self.directory / "extracted"
        run_tool("pm4-pack", "--extract", extracted, "-", stdin=run_tool("pm4-pack", MATMUL).data)
        for path in (
            extracted / "layout.pm4k",
            self.copy / "begin.bin",
            self.copy / "spm_buffer_1.bin",
        ):
            content = path.read_bytes()
            run_tool("spm-dump", path.parent, "-o", path, code=2)
            self.assertEqual(path.read_bytes(), content)


class Passes(SpmCase):
    def record_pass(
        self,
        name: str,
        counts: dict[str, Callable[[int], int]],
        length: int = 100,
        **overrides: Any,
    ) -> Path:
        """`counts` gives each counter's value by sample index."""
        directory = self.encode_config([f"{counter}[0]" for counter in counts], name, **overrides)
        functions = list(counts.values())
        data = Layout.read(directory / "descriptor.bin").pack_samples(
            make_timestamps(length, first=ord(name) * 10_000),
            lambda n, entry, _: functions[entry](n),
        )
        (directory / "spm_buffer_0.bin").write_bytes(data)
        return directory

    def test_metric_spans_passes_sample_by_sample(self) -> None:
        first = self.record_pass("a", {"TCC_HIT": lambda n: n + 1}, 5000)
        second = self.record_pass("b", {"TCC_MISS": lambda n: 7}, 5000)
        for name in "", "spm_buffer_0.bin":
            options = ("--format=csv", "--metric=L2CacheHit", first / name, "--pass", second / name)
            rows = parse_csv(run_tool("spm-dump", *options).out)
            self.assertEqual(len(rows), 5000)
            for n, row in enumerate(rows):
                self.assertAlmostEqual(float(row["L2CacheHit"]), 100 * (n + 1) / (n + 8))

    def test_shared_counter_is_totalled_once_and_its_disagreement_is_reported(self) -> None:
        first = self.record_pass("a", {"TCC_HIT": lambda n: 100, "TCC_REQ": lambda n: 200})
        for name, request_count, severity in ("b", 204, "note"), ("c", 260, "warning"):
            other = self.record_pass(
                name, {"TCC_REQ": lambda n: request_count, "TCC_MISS": lambda n: 1}
            )
            summary = get_summary(first, "--pass", other)
            self.assertEqual(
                summary["totals"], {"TCC_HIT": 10000, "TCC_REQ": 20000, "TCC_MISS": 100}
            )
            (finding,) = (item for item in summary["findings"] if item["rule"] == "pass-mismatch")
            self.assertEqual(finding["severity"], severity)
            self.assertIn(f"{request_count / 2 - 100:+.2f}%, in TCC_REQ", finding["message"])

    def test_unequal_lengths_are_reported(self) -> None:
        first = self.record_pass("a", {"TCC_HIT": lambda n: 30})
        for name, length in ("b", 50), ("c", 150):
            other = self.record_pass(name, {"TCC_MISS": lambda n: 10}, length)
            summary = get_summary(first, "--pass", other)
            self.assertEqual(summary["totals"], {"TCC_HIT": 3000, "TCC_MISS": 10 * length})
            message = self.get_findings(first, "--pass", other)["pass-mismatch"]["message"]
            self.assertIn(f"{length} samples and pass 1 has 100 ({length - 100:+.2f}%)", message)

    def test_incompatible_passes_are_rejected(self) -> None:
        counts: dict[str, Callable[[int], int]] = {"TCC_HIT": lambda n: 1}
        first = self.record_pass("a", counts)
        for other, text in (
            (self.record_pass("b", counts, chip="gfx90a"), "gfx90a"),
            (self.record_pass("c", counts, options={"sample_interval": 4096}), "interval"),
            (self.directory / "absent", "absent"),
        ):
            self.assertIn(text, run_tool("spm-dump", first, "--pass", other, code=2).err)

    def test_truncated_pass_does_not_end_the_others(self) -> None:
        first = self.record_pass("a", {"TCC_HIT": lambda n: 3})
        file = self.record_pass("b", {"TCC_MISS": lambda n: 1}) / "spm_buffer_0.bin"
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2 + 1])
        summary = get_summary(first, "--pass", file, code=1)
        self.assertEqual(summary["totals"], {"TCC_HIT": 300, "TCC_MISS": 50})

    def test_rocprofv3_passes_are_paired_by_dispatch(self) -> None:
        paths = []
        for name, agent, values in ("TCC_HIT", 42, {1: 30, 2: 10}), (
            "TCC_MISS",
            77,
            {2: 90, 1: 10},
        ):
            batches = [build_batch([(1, 7, agent * d, v)], d, agent) for d, v in values.items()]
            process = build_process(
                [build_counter(1, name, {7: {}}, agent)], batches, {agent: "gfx942"}
            )
            paths.append(self.write_file(f"{name}.json", build_rocprof_json(process)))
        text = run_tool(
            "spm-dump", "--format=csv", "--metric=L2CacheHit", paths[0], "--pass", paths[1]
        ).out
        self.assertEqual(
            [(row["dispatch"], float(row["L2CacheHit"])) for row in parse_csv(text)],
            [("1", 75), ("2", 10)],
        )

    def test_diff_merges_the_passes_of_each_side(self) -> None:
        hits = self.record_pass("a", {"TCC_HIT": lambda n: 30})
        before = self.record_pass("b", {"TCC_MISS": lambda n: 10})
        after = self.record_pass("c", {"TCC_MISS": lambda n: 30})
        options = ("--json", "--counter=L2CacheHit", "--a-pass", before, "--b-pass", after)
        (record,) = run_tool("spm-diff", *options, hits, hits, code=1).records()
        self.assertEqual((record["a"], record["b"]), (75, 50))

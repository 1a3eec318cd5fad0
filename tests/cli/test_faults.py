"""Injects I/O and allocation faults. No tool may crash or report a partial result as complete."""

import os
import resource
import shlex
import shutil
import subprocess
import unittest
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from support import BUILD, FIXTURES, Case, get_build_option

# @ marks a path relative to fixtures/. The first one is the job's main input.
JOBS = """
pm4-dump @mesa/gfx11-navi31-radv-draws.bin
pm4-dump --json @mesa/text/gfx11-navi31-radv-dumpibs.txt
pm4-dump --stats @mesa/text/gfx10.3-navi21-radv-hang-trace.txt
pm4-dump --asm --chip navi31 @mesa/gfx11-navi31-radv-draws.bin
pm4-dump --counters @mesa/gfx10.3-navi21-radv-spm-setup-26.bin
pm4-dump --counters --json @mesa/gfx10.3-navi21-radv-perf-query.bin
pm4-dump --draws @mesa/text/gfx10.3-navi21-radv-hang-trace.txt
pm4-dump --draw 0 --json --llvm absent.so @draws/gfx11-navi31-radeonsi/ib.bin \
    --memory @draws/gfx11-navi31-radeonsi/memory
pm4-dump --state 1 @mesa/gfx9-vega10-radeonsi-draws.bin
pm4-diff --counters @mesa/gfx10.3-navi21-radv-spm-setup.bin \
    @mesa/gfx10.3-navi21-radv-spm-setup-26.bin
pm4-validate --config @configs/l2.yaml @reference/spm-encode/gfx90a-sq-and-spi/begin.bin
pm4-hang @hang/synthetic-devcoredump.txt
pm4-hang @mesa/text/gfx10.3-navi21-radv-hang-trace.txt @hang/synthetic-devcoredump.txt
pm4-hang --json @captures/ring.od.txt
pm4-hang @incidents/umr-waves.txt @incidents/radv
pm4-hang --full @incidents/compute-after-reset.txt @incidents/compute-kernel-log.txt \
    @incidents/kernel-log.md @incidents/radeon_ring_gfx.txt
pm4-dump --stats @captures/words.json
pm4-dump --stats @captures/umr-recording.txt @captures/aqlprofile.txt @captures/pal.pm4
spm-dump --format html --metric half=counter_0/2 \
    @reference/spm-decode/new-32bit/spm_buffer_0.bin \
    --descriptor @reference/spm-decode/new-32bit/descriptor.bin
spm-dump --format perfetto --metric half=counter_0/2 \
    @reference/spm-decode/new-32bit/spm_buffer_0.bin \
    --descriptor @reference/spm-decode/new-32bit/descriptor.bin
spm-dump --format cbor --metric half=counter_0/2 \
    @reference/spm-decode/new-32bit/spm_buffer_0.bin \
    --descriptor @reference/spm-decode/new-32bit/descriptor.bin
pm4-diff --ignore addresses --ignore-register DB_EQAA \
    @mesa/gfx8-polaris10-radv-draws.bin @mesa/gfx9-vega10-radv-draws.bin
pm4-diff --state --json --ignore addresses \
    @mesa/gfx10.3-navi21-radv-spm-setup.bin @mesa/gfx10.3-navi21-radv-perf-query.bin
pm4-diff --state @mesa/gfx8-polaris10-radv-draws.bin @mesa/gfx11-navi31-radv-draws.bin
pm4-pack @pack/format-2/submissions.pm4k
pm4-dump @mesa/gfx11-navi31-radv-preamble.bin --memory @pack/format-2/memory
pmc-dump --chip gfx942 --by kernel @profiler/totals-synthetic.csv
pm4-asm @asm/dispatch.pm4s
pm4-pack --keep-names @hang/synthetic-devcoredump.txt @profiler/synthetic-rdf.rgp
pm4-pack --list @profiler/version-1-samples.pm4k
spm-dump --format csv @profiler/version-1-samples.pm4k
spm-dump --json @profiler/synthetic-rocprofv3.json
spm-dump --json @mesa/rgp/gfx12-gfx1201-radv-synthetic-values.rgp
spm-dump --list @profiler/synthetic-rdf.rgp
pm4-encode --explain @configs/l2.yaml
pm4-encode --json --passes --chip gfx90a @configs/rocprof.txt
pm4-validate @mesa/gfx11-navi31-radv-spm-setup.bin
pm4-validate --baseline @baselines/perf-query.txt @mesa/gfx11-navi31-radeonsi-perf-query.bin
spm-dump --pm4 @spm/matmul/begin.bin --by se --metric a=TCC_HIT/2 @spm/matmul/spm_buffer_0.bin
spm-dump @spm/matmul/spm_buffer_0.bin --config @spm/matmul/config.yaml --format csv --bin 9samples
spm-dump @spm/matmul/spm_buffer_0.bin --descriptor @spm/matmul/descriptor.bin --format long
spm-dump @mesa/rgp/gfx10.3-navi21-radv-synthetic-ring.raw --json \
    --pm4 @mesa/gfx10.3-navi21-radv-spm-setup.bin
spm-validate @reference/spm-decode/new-driver-buffer/driver_buffer.bin \
    --descriptor @reference/spm-decode/new-driver-buffer/descriptor.bin
spm-diff --descriptor @spm/matmul/descriptor.bin @spm/matmul @spm/matmul-tiled
pm4-dump --brief @compressed/begin.bin.gz
spm-diff --phases --threshold TCC_HIT=+1 --counter TCC_HIT @spm/matmul/spm_buffer_0.bin \
    --pm4 @spm/matmul/begin.bin @spm/matmul-tiled/spm_buffer_0.bin
spm-dump @profiler/synthetic-rocprofv3.json --pass @profiler/synthetic-rocprofv3.json
pm4-validate --json @mesa/gfx11-navi31-radeonsi-draws.bin --junit /dev/null
sqtt-dump @traces/gfx11.rgp
sqtt-dump --wave 1 --format csv @traces/gfx9.rgp
sqtt-dump --format perfetto @pack/format-2/trace.pm4k
sqtt-validate @traces/before/77_42_shader_engine_0_1.att \
    --code @traces/before/77_gfx11_code_object_id_1.out
sqtt-diff @traces/gfx10.rgp @traces/after
pm4-pack @traces/gfx12.rgp
pm4-validate --sequence @mesa/gfx7-bonaire-radv-draws.bin @mesa/gfx7-bonaire-radv-draws.bin
"""
PRELOAD = {
    "LD_PRELOAD": str(BUILD / "tests" / "libfaults.so"),
    "ASAN_OPTIONS": "verify_asan_link_order=0:abort_on_error=1",
}
ALLOCATION_FAILURE_MARKER = b"[allocation failed]"
ProcessResult = subprocess.CompletedProcess[bytes]


class Job:
    def __init__(self, line: str):
        self.line = line
        tool, *self.arguments = shlex.split(line)
        self.tool = BUILD / "bins" / tool
        self.input_argument = next(
            argument for argument in self.arguments if argument.startswith("@")
        )
        self.input_path = FIXTURES / self.input_argument[1:]

    def run(self, *extra_arguments: object, source: object = None, **options: Any) -> ProcessResult:
        paths = {
            argument: FIXTURES / argument[1:]
            for argument in self.arguments
            if argument.startswith("@")
        }
        arguments = [
            {**paths, self.input_argument: source or self.input_path}.get(argument, argument)
            for argument in self.arguments
        ]
        options.setdefault("stdout", subprocess.PIPE)
        options["env"] = {**os.environ, **options.get("env", {})}
        command = [str(argument) for argument in (self.tool, *arguments, *extra_arguments)]
        return subprocess.run(command, stderr=subprocess.PIPE, timeout=120, **options)


def limit_file_size() -> None:
    resource.setrlimit(resource.RLIMIT_FSIZE, (8, 8))


class Faults(Case):
    def list_jobs(self) -> Iterator[Job]:
        return map(Job, JOBS.strip().splitlines())

    def check_each_job(self, check_job: Callable[[Job], None]) -> None:
        for job in self.list_jobs():
            with self.subTest(job.line):
                check_job(job)

    def assert_failed(self, result: ProcessResult, expected_message: str) -> None:
        self.assertEqual(result.returncode, 2, result.stderr)
        self.assertIn(expected_message, result.stderr.decode())

    def assert_same_result(self, result: ProcessResult, expected: ProcessResult) -> None:
        self.assertEqual(result.returncode, expected.returncode, result.stderr)
        self.assertEqual(result.stdout, expected.stdout)

    def test_a_full_disk_is_reported(self) -> None:
        with open("/dev/full", "wb") as full:
            self.check_each_job(
                lambda job: self.assert_failed(job.run(stdout=full), "No space left")
            )

    def test_a_failed_write_leaves_the_old_file(self) -> None:
        def check_job(job: Job) -> None:
            existing_file = self.write_file("result", "old")
            self.assert_failed(
                job.run("-o", existing_file, preexec_fn=limit_file_size), "cannot write"
            )
            self.assertEqual(list(self.directory.iterdir()), [existing_file])
            self.assertEqual(existing_file.read_text(), "old")

        self.check_each_job(check_job)

    def test_a_closed_pipe_ends_the_run(self) -> None:
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        self.check_each_job(lambda job: self.assertEqual(job.run(stdout=writer).returncode, 2))

    def test_a_missing_file_or_a_directory_is_named(self) -> None:
        def check_job(job: Job) -> None:
            self.assert_failed(job.run(source=self.directory / "absent"), "absent")
            self.assert_failed(job.run(source=self.directory), self.directory.name)

        self.check_each_job(check_job)

    def test_an_input_is_never_overwritten(self) -> None:
        def check_job(job: Job) -> None:
            copy = Path(shutil.copy(job.input_path, self.directory))
            self.assert_failed(job.run("-o", copy, source=copy), "both an input and the output")
            self.assertEqual(copy.read_bytes(), job.input_path.read_bytes())

        self.check_each_job(check_job)

    def test_a_file_that_reports_a_wrong_size_is_read_completely(self) -> None:
        def check_job(job: Job) -> None:
            for size in ("zero", "page"):
                self.assert_same_result(job.run(env={**PRELOAD, "FILE_SIZE": size}), job.run())

        self.check_each_job(check_job)

    def test_a_file_that_shrinks_is_reported(self) -> None:
        def check_job(job: Job) -> None:
            result = job.run(env={**PRELOAD, "FILE_SIZE": "shrink"})
            self.assertIn(result.returncode, (1, 2))
            self.assertIn(b"shrank", result.stdout + result.stderr)

        self.check_each_job(check_job)

    @unittest.skipIf(get_build_option("b_coverage"), "gcov does not check its own allocations")
    def test_any_allocation_may_fail(self) -> None:
        def fail_each_site(job: Job) -> list[ProcessResult]:
            runs: list[ProcessResult] = []
            while not runs or ALLOCATION_FAILURE_MARKER in runs[-1].stderr:
                environment = {**PRELOAD, "FAIL_SITE": str(len(runs) + 1)}
                runs.append(job.run("--threads", "1", env=environment))
            return runs

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for job, runs in zip(self.list_jobs(), pool.map(fail_each_site, self.list_jobs())):
                self.assertGreater(len(runs), 3)
                for site, result in enumerate(runs[:-1], 1):
                    with self.subTest(job.line, site=site):
                        if result.returncode == 2:
                            self.assertIn("memory", result.stderr.decode())
                        else:  # the allocation was optional
                            self.assert_same_result(result, runs[-1])

"""spm-dump's exports: CSV with all metrics, the report, the trace and CBOR."""

from collections.abc import Iterator
from pathlib import Path

from harness import Bench, Job, get_tool_path
from jobs_spm import recording, write_samples


def create_jobs(bench: Bench) -> Iterator[Job]:
    # The layout of this fixture has 101 metric columns, and samples of 448 bytes.
    layout = Path(__file__).parents[2] / "fixtures" / "spm" / "matmul" / "begin.bin"
    samples = bench.define_input(
        "spm-matmul.bin", lambda path: write_samples(path, 448, bench.scale_size(256))
    )
    options = "--format csv --all --by instance"
    command = [get_tool_path("spm-dump"), *options.split()]
    yield Job(f"spm-dump {options}", [*command, f"--pm4={layout}", samples], 5)
    for output_format in ("html", "perfetto", "cbor"):
        for counter_count in (1, 104, 400):
            arguments, config = recording(bench, counter_count)
            yield Job(
                f"spm-dump --format {output_format}, "
                f"{counter_count} counter{'s' * (counter_count > 1)}",
                [get_tool_path("spm-dump"), "--format", output_format, *arguments],
                unmeasured=config,
            )

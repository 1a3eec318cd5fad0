"""Times each tool on a small file, where startup dominates."""

from collections.abc import Iterator

from harness import FIXTURES, Bench, Job, get_tool_path

JOBS = """
pm4-dump @mesa/gfx11-navi31-radv-draws.bin
pm4-validate @mesa/gfx11-navi31-radv-draws.bin
pm4-diff @mesa/gfx11-navi31-radv-draws.bin @mesa/gfx11-navi31-radv-draws-26.bin
pm4-diff --state @mesa/gfx11-navi31-radv-draws.bin @mesa/gfx11-navi31-radv-draws-26.bin
pm4-hang @hang/synthetic-devcoredump.txt
pm4-pack @mesa/gfx11-navi31-radv-draws.bin
pm4-asm @asm/dispatch.pm4s
pm4-encode --explain @configs/l2.yaml
pm4-events show gfx942::SQ_WAVES
spm-dump --pm4 @spm/matmul/begin.bin @spm/matmul
spm-dump --format=html --pm4 @spm/matmul/begin.bin @spm/matmul
spm-validate --pm4 @spm/matmul/begin.bin @spm/matmul
spm-diff --pm4 @spm/matmul/begin.bin @spm/matmul @spm/matmul-tiled
"""


def create_jobs(bench: Bench) -> Iterator[Job]:
    yield Job("small file: true", ["true"])
    for line in JOBS.strip().splitlines():
        name, *tokens = line.split()
        arguments = [FIXTURES / token[1:] if token[0] == "@" else token for token in tokens]
        yield Job("small file: " + line.split(" @")[0], [get_tool_path(name), *arguments])

"""Plan recovery and the register state, on driver output and on streams of only counter setups."""

from collections.abc import Iterator
from pathlib import Path

from harness import FIXTURES, Bench, Input, Job, get_tool_path
from streams import repeated, stream

DRAWS_IN_BUFFER = 60
SETUP_COUNT = 2000


def repeat_setup(bench: Bench, case: str, *stream_names: str) -> Input:
    directory = FIXTURES / "reference" / case
    return repeated(
        bench,
        f"{directory.name}-{stream_names[0]}.bin",
        b"".join((directory / f"{stream_name}.bin").read_bytes() for stream_name in stream_names),
    )


def define_setups(bench: Bench, name: str, *paths: Path) -> Input:
    data = b"".join(path.read_bytes() for path in paths)
    return bench.define_input(name, lambda path: path.write_bytes(data * SETUP_COUNT))


def create_diff_jobs(bench: Bench) -> Iterator[Job]:
    spm = FIXTURES / "reference" / "spm-encode" / "gfx942-each-block"
    pmc = FIXTURES / "reference" / "pmc-encode" / "gfx90a-mixed"
    radv = FIXTURES / "reference" / "spm-encode-newer" / "radv-26.3" / "gfx1100.bin"
    for kind, paths in {
        "SPM": [spm / "begin.bin", spm / "end.bin"],
        "PMC": [pmc / "start.bin", pmc / "read.bin", pmc / "stop.bin"],
        "RADV": [radv],
    }.items():
        setups = define_setups(bench, f"setups-{kind}.bin", *paths)
        command = [get_tool_path("pm4-diff"), "--counters", setups, setups]
        yield Job(f"pm4-diff --counters, 2,000 {kind} setups", command, target=5)


def create_jobs(bench: Bench) -> Iterator[Job]:
    dump = get_tool_path("pm4-dump")
    spm = repeat_setup(bench, "spm-encode/gfx908-tcc-full", "begin", "end")
    pmc = repeat_setup(bench, "pmc-encode/gfx90a-mixed", "start", "read", "stop")
    draws = (FIXTURES / "mesa" / "gfx11-navi31-radv-many-draws.bin").read_bytes()
    no_counters = repeated(bench, "draws.bin", draws)
    radv = FIXTURES / "mesa" / "gfx11-navi31-radv-spm-setup-compute.bin"
    yield Job("pm4-dump --counters", [dump, "--counters", stream(bench)])
    yield Job("pm4-dump --counters, only draws", [dump, "--counters", no_counters])
    yield Job("pm4-dump --counters, only SPM setups", [dump, "--counters", spm])
    yield Job("pm4-dump --counters, only PMC setups", [dump, "--counters", "--json", pmc])
    yield Job("pm4-dump --counters, one RADV setup", [dump, "--counters", radv])
    yield Job("pm4-dump, only SPM setups", [dump, spm])
    yield Job(
        "pm4-diff --counters",
        [get_tool_path("pm4-diff"), "--counters", stream(bench), stream(bench)],
    )
    yield from create_diff_jobs(bench)
    last = bench.scale_size(64) // len(draws) * DRAWS_IN_BUFFER - 1
    yield Job("pm4-dump --state, last draw", [dump, "--state", str(last), no_counters])

"""The counter gate: pm4-validate --config and pm4-diff --counters on whole programs.

fixtures/counter-gate has programs of release 0.1 with one planted bug each."""

import json
import re
import shutil
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
from counter_hardware import split_packets
from support import FIXTURES, REFERENCE, pack_dwords, read_tsv, run_tool, unpack_dwords

CASES = FIXTURES / "counter-gate"
NEWER = REFERENCE / "spm-encode-newer"


def get_findings(*arguments: object, code: int = 1) -> list[str]:
    records = run_tool("pm4-validate", "--strict", "--json", *arguments, code=code).records(
        "finding"
    )
    return [
        "{offset} {severity} {rule}: {message}; {cause}".format_map(record)
        for record in records
        if record["severity"] != "note"
    ]


def assert_finding(findings: list[str], pattern: str) -> None:
    assert any(re.search(pattern, finding) for finding in findings), findings


def encode(
    directory: Path, chip: str, kind: str, counters: list[Any], *options: str, **keys: Any
) -> Path:
    config = {"chip": chip, "kind": kind, "counters": counters, **keys}
    run_tool("pm4-encode", "-", "-o", directory, *options, stdin=json.dumps(config).encode())
    return directory


def get_case_arguments(directory: str, name: str) -> list[object]:
    config = "plan.yaml" if directory == "spm-mi300x" else "config.yaml"
    names = ("start", name, "stop") if directory == "pmc" else (name, "end")
    streams = [CASES / directory / f"{each}.bin" for each in names]
    return ["--config", CASES / directory / config, "--sequence", *streams]


@pytest.mark.parametrize(
    "directory, name", [("pmc", "read"), ("spm-mi300x", "begin"), ("spm-navi31", "begin")]
)
def test_unchanged_program_of_release_0_1_passes(directory: str, name: str) -> None:
    assert get_findings(*get_case_arguments(directory, name), code=0) == []


@pytest.mark.parametrize(
    "directory, name, patterns",
    [
        ("pmc", "no-reads", ["error .*no counter of the config is read"]),
        ("pmc", "overlap", ["error .*two results are written to 0x7f0000000028"]),
        ("pmc", "lo-hi-swapped", ["error .*at 0x7f0000000028 is not LO followed by HI"]),
        ("pmc", "lo-twice", ["error .*at 0x7f0000000028 is not LO followed by HI"]),
        (
            "pmc",
            "se-read-twice",
            ["SQ_WAVES on XCC 0 SE 2 .* read 2 times", "XCC 0 SE 3 .* never read"],
        ),
        (
            "pmc",
            "wrong-instance-read",
            ["TCC_HIT on XCC 0 instance 0 is read 2", "instance 1 is never read"],
        ),
        ("pmc", "wrong-slot-read", ["error .*TCC_MISS on XCC 0 instance 0 is never read"]),
        (
            "spm-mi300x",
            "mux-swapped",
            ["^580 error .*position of TCC_HIT on instance 0 is 16, expected 4"],
        ),
        ("spm-mi300x", "sq-upper-half-lost", ["error .*depth of SQ_WAVES .* is 16, expected 32"]),
        ("spm-mi300x", "mux-no-timestamp", ["error .*word 0 is 0xffff, expected the timestamp"]),
        ("spm-mi300x", "delay-missing-all", ["error .*delay of TCC instance 0 is never written"]),
        ("spm-mi300x", "delay-wrong", ["^70 error .*is 200, which exceeds sample_delay_max 39"]),
        ("spm-mi300x", "clock-gating-on", ["warning .*RLC_PERFMON_CLK_CNTL is never written"]),
        ("spm-mi300x", "broadcast-lost-before-mux", ["^565 warning broadcast-off"]),
        ("spm-mi300x", "broadcast-lost-before-sq", [r"^46 error .*never written in SE 0.*\(SE 3 "]),
        ("spm-mi300x", "segment-plus-one", ["error line-count: .* 11 lines, .* 10; .*miscounted"]),
        ("spm-navi31", "ring-unwritten", ["error config-mismatch: .*RING_SIZE is never written"]),
        ("spm-navi31", "ring-hi-lost", ["error config-mismatch: .*RING_BASE_HI is never written"]),
        ("spm-navi31", "interval-unwritten", ["never written, expected sample_interval 4096"]),
        ("spm-navi31", "segment-minus-one", ["error .*TOTAL_NUM_SEGMENT is 7, expected 8"]),
    ],
)
def test_planted_bug_is_reported(directory: str, name: str, patterns: list[str]) -> None:
    findings = get_findings(*get_case_arguments(directory, name))
    for pattern in patterns:
        assert_finding(findings, pattern)


@pytest.mark.parametrize(
    "name, pattern",
    [
        ("ring-32-bytes", "has 32 bytes.*256-byte sample"),
        ("ring-0-bytes", "has 0 bytes"),
        ("ring-null", "address 0"),
    ],
)
def test_invalid_ring_needs_no_config(name: str, pattern: str) -> None:
    streams = [CASES / "spm-navi31" / f"{each}.bin" for each in (name, "end")]
    assert_finding(
        get_findings("--chip", "navi31", "--sequence", *streams), f"error spm-ring: .*{pattern}"
    )


def test_more_than_one_line_per_clock_is_a_warning(tmp_path: Path) -> None:
    run_tool("pm4-encode", CASES / "spm-navi31" / "interval-32.yaml", "-o", tmp_path)
    assert_finding(get_findings(tmp_path), "warning spm-ring: .*every 32 clocks")


def test_repeated_pass_does_not_replace_a_missing_one() -> None:
    streams = [CASES / "passes" / f"pass1-{name}.bin" for name in ("begin", "end")] * 2
    findings = get_findings(
        "--config", CASES / "passes" / "two-passes.yaml", "--sequence", *streams
    )
    assert_finding(findings, "error config-mismatch: pass 2 of the config is never programmed")


def test_config_that_needs_two_passes_is_split(tmp_path: Path) -> None:
    config = CASES / "passes" / "needs-two-passes.yaml"
    run_tool("pm4-encode", config, "--passes", "-o", tmp_path)
    run_tool("pm4-validate", "--config", config, tmp_path / "pass1" / "begin.bin")
    run_tool("pm4-validate", "--strict", "--config", config, tmp_path)
    run_tool("pm4-validate", "--strict", tmp_path)
    run_tool(
        "pm4-validate",
        "--strict",
        "--config",
        config,
        "--sequence",
        tmp_path / "pass2",
        tmp_path / "pass1",
    )
    shutil.rmtree(tmp_path / "pass1")
    assert_finding(get_findings("--config", config, tmp_path), "pass 1 of the config is never")


def test_directory_without_a_program_is_an_error(tmp_path: Path) -> None:
    assert "begin.bin, start.bin or pass1/" in run_tool("pm4-validate", tmp_path, code=2).err


def edit_register(words: list[int], offset: int, edit: Callable[[int], int | None]) -> list[int]:
    """Applies `edit` to each nonzero value of a register. None removes the packet."""
    result = []
    for _, packet in split_packets(words):
        if packet[0] >> 8 & 0xFF in (0x76, 0x79) and packet[1] & 0xFFFF == offset and packet[2]:
            value = edit(packet[2])
            packet = [] if value is None else [*packet[:2], value]
        result += packet
    return result


@pytest.mark.parametrize("kind", ["spm", "pmc"])
@pytest.mark.parametrize(
    "offset, edit, name",
    [
        (0x1808, lambda value: None if value & 0x11 else value, "start"),
        (0x19E0, lambda value: 0, "control"),  # SQ_PERFCOUNTER_CTRL
        (0x19C0, lambda value: value & ~0xF000000, "select"),  # SIMD_MASK
        (0x20B, lambda value: 0, "control"),  # COMPUTE_PERFCOUNT_ENABLE
        (0x19C0, lambda value: value | 1 << 28, "select"),  # PERF_MODE
    ],
)
def test_diff_and_gate_report_the_same_bug(
    tmp_path: Path, kind: str, offset: int, edit: Callable[[int], int | None], name: str
) -> None:
    original = encode(tmp_path, "mi300x", kind, ["SQ_WAVES"]) / (
        "begin.bin" if kind == "spm" else "start.bin"
    )
    mutant = tmp_path / "mutant.bin"
    mutant.write_bytes(
        pack_dwords(edit_register(unpack_dwords(original.read_bytes()), offset, edit))
    )
    (tmp_path / "config.yaml").write_text(f"chip: mi300x\nkind: {kind}\ncounters: [SQ_WAVES]\n")
    run_tool("pm4-validate", "--config", tmp_path / "config.yaml", original)
    run_tool("pm4-validate", "--config", tmp_path / "config.yaml", mutant, code=1)
    [difference] = run_tool("pm4-diff", "--counters", "--json", original, mutant, code=1).records(
        "difference"
    )[-1:]
    assert difference["property"] == name
    assert "offset" in difference["b"]


def test_accumulator_must_follow_its_event(tmp_path: Path) -> None:
    events = ["SQ_INST_LEVEL_LDS", "SQ_ACCUM_PREV_HIRES", "SQ_WAVES"]
    a = encode(tmp_path / "a", "mi300x", "pmc", events)
    b = encode(tmp_path / "b", "mi300x", "pmc", events[::-1])
    c = encode(tmp_path / "c", "mi300x", "pmc", [events[2], *events[:2]])
    assert "- SQ_ACCUM_PREV_HIRES" in run_tool("pm4-diff", "--counters", a, b, code=1).out
    run_tool("pm4-diff", "--counters", a, c)


def test_directories_are_compared_as_programs(tmp_path: Path) -> None:
    a = encode(tmp_path / "a", "mi300x", "spm", ["SQ_WAVES", "TCC_HIT[0]"])
    b = encode(tmp_path / "b", "mi300x", "spm", ["SQ_WAVES", "TCC_HIT"])
    same = encode(
        tmp_path / "same", "mi300x", "spm", ["SQ_WAVES", "TCC_HIT[0]"], "--builder", "aqlprofile"
    )
    text = run_tool("pm4-diff", "--counters", a, b, code=1).out
    assert "+ TCC_HIT (TCC:17) on instances 1-15" in text
    assert "~ descriptor: the entry count: 2 -> 17" in text
    run_tool("pm4-diff", "--counters", a, same)

    shutil.copytree(a, tmp_path / "stale")
    shutil.copy(b / "descriptor.bin", tmp_path / "stale")
    assert "~ descriptor" in run_tool("pm4-diff", "--counters", a, tmp_path / "stale", code=1).out
    (tmp_path / "stale" / "end.bin").write_bytes(pack_dwords([0xFFFF1000]))
    assert "+ stop: " in run_tool("pm4-diff", "--counters", a, tmp_path / "stale", code=1).out


def test_diff_compares_the_units_that_are_read(tmp_path: Path) -> None:
    for name in "read", "se-read-twice":
        data = b"".join(
            (CASES / "pmc" / f"{each}.bin").read_bytes() for each in ("start", name, "stop")
        )
        (tmp_path / name).write_bytes(data)
    text = run_tool(
        "pm4-diff", "--counters", tmp_path / "read", tmp_path / "se-read-twice", code=1
    ).out
    assert "- read: SQ_WAVES on XCC 0 SE 3 instance 0 is read" in text


def test_diff_of_streams_without_counters_is_an_error() -> None:
    end = CASES / "spm-mi300x" / "end.bin"
    assert "neither capture" in run_tool("pm4-diff", "--counters", end, end, code=2).err


def test_packet_diff_decodes_mux_words() -> None:
    sides = (
        "--chip",
        "mi300x",
        CASES / "spm-mi300x" / "begin.bin",
        CASES / "spm-mi300x" / "mux-swapped.bin",
    )
    for mode in [], ["--state"]:
        assert "TCC[0] slot 0 -> TCC[0] slot 1" in run_tool("pm4-diff", *mode, *sides, code=1).out
    [difference] = run_tool("pm4-diff", "--json", *sides, code=1).records("difference")
    assert difference["registers"][0]["mux"] == [
        {"word": 0, "a": "TCC[0] slot 0", "b": "TCC[0] slot 1"}
    ]


@pytest.mark.parametrize(
    "offset, change, pattern",
    [
        (0, 1, "version is 2"),
        (4, 1, "sample size in bytes is 352 in the descriptor, but 320"),
        (24, -1, "XCC count is 7 in the descriptor, but 8"),
        (40, 2, r"word offset of entry 0 \(SQ_WAVES on instance 0\)"),
        (40, -0x1000, "depth of entry 0 .* is 16 in the descriptor, but 32"),
    ],
)
def test_altered_descriptor_is_reported(
    tmp_path: Path, offset: int, change: int, pattern: str
) -> None:
    shutil.copytree(CASES / "spm-mi300x", tmp_path, dirs_exist_ok=True)
    page = bytearray((tmp_path / "descriptor.bin").read_bytes())
    struct.pack_into("<H", page, offset, struct.unpack_from("<H", page, offset)[0] + change)
    (tmp_path / "descriptor.bin").write_bytes(page)
    assert_finding(get_findings(tmp_path), f"error descriptor-mismatch: .*{pattern}")


def test_descriptor_is_checked_without_a_config() -> None:
    options = (
        "--chip",
        "mi300x",
        "--descriptor",
        CASES / "spm-mi300x" / "descriptor.bin",
        "--sequence",
    )
    begin, mutant, end = (
        CASES / "spm-mi300x" / f"{name}.bin" for name in ("begin", "sq-upper-half-lost", "end")
    )
    assert get_findings(*options, begin, end, code=0) == []
    assert_finding(get_findings(*options, mutant, end), "descriptor-mismatch: the counter depth")
    assert_finding(get_findings(*options, end), "descriptor-mismatch: the input has 0 SPM setups")


def test_descriptor_is_dumped_compared_and_checked_without_samples() -> None:
    directory, other = NEWER / "gfx942-tcp-32-and-16", NEWER / "gfx942-sq-waves"
    descriptor, config = directory / "descriptor.bin", directory / "config.json"
    expected = json.loads((directory / "case.json").read_text())["counters"]
    dump = run_tool("spm-dump", "--json", "--config", config, descriptor).json()
    global_words = 16 * struct.unpack_from("<I", descriptor.read_bytes(), 4)[0]
    assert [
        (each["counter"], each["depth"], each["columns"][0]["word"]) for each in dump["counters"]
    ] == [(each["name"], each["depth"], global_words + each["position"]) for each in expected]
    assert "entries 13" in run_tool("spm-dump", "--descriptor", descriptor).out
    assert (
        run_tool("spm-validate", "--json", "--config", config, descriptor).records("finding") == []
    )
    result = run_tool("spm-validate", "--config", other / "config.json", descriptor, code=1)
    assert "layout-mismatch" in result.out
    run_tool("pm4-diff", descriptor, descriptor)
    assert (
        "entry count: 13 -> 1"
        in run_tool("pm4-diff", descriptor, other / "descriptor.bin", code=1).out
    )


def recover_plan(*arguments: object) -> Any:
    return run_tool("pm4-dump", "--counters", "--json", *arguments).json()


@pytest.mark.parametrize("directory", sorted(NEWER.glob("gfx*")), ids=lambda path: path.name)
def test_newest_aqlprofile_vector_is_recovered(directory: Path) -> None:
    expected = json.loads((directory / "case.json").read_text())["counters"]
    keys = "block", "instance", "event", "lane", "depth", "position"
    actual = recover_plan(directory / "begin.bin")["counters"]
    for counter in actual:
        counter["lane"] = counter["slot"] * (2 if counter["block"] == "SQ" else 1)
    assert sorted([each[key] for key in keys] for each in actual) == sorted(
        [each[key] for key in keys] for each in expected
    )
    run_tool("pm4-validate", "--strict", "--config", directory / "config.json", directory)


@pytest.mark.parametrize("has_chip", [True, False])
@pytest.mark.parametrize(
    "chip, cus_per_array",
    [("gfx1030", 10), ("gfx1100", 8), ("gfx1101", 10), ("gfx1151", 10), ("gfx1201", 8)],
)
def test_mesa_26_3_vector_is_recovered(chip: str, cus_per_array: int, has_chip: bool) -> None:
    stream = NEWER / "radv-26.3" / f"{chip}.bin"
    options = ["--chip", chip] if has_chip else []
    plan = recover_plan(*options, stream)
    lines = [plan["lines"]["global"], *plan["lines"]["se"]]
    counters = plan["counters"]

    def get_mesa_instance(counter: Any) -> int:
        """Mesa numbers the instances through the whole chip."""
        siblings = [each for each in counters if each["block"] == counter["block"]]
        count = 1 + max(each.get("wgp", each["instance"]) for each in siblings)
        parent = counter.get("se", 0) * (2 if "sa" in counter else 1) + counter.get("sa", 0)
        return parent * count + counter.get("wgp", counter["instance"])

    actual = sorted(
        (
            each["block"],
            each["event"],
            get_mesa_instance(each),
            16 * sum(lines[: each.get("se", -1) + 1]) + each["position"],
        )
        for each in counters
    )
    names = {"SQ_WGP": "SQ", "GCEA_CPWD": "GCEA"}
    assert actual == sorted(
        (
            names.get(row["block"], row["block"]),
            int(row["event"]),
            int(row["instance"]),
            int(row["word"]),
        )
        for row in read_tsv(stream.with_suffix(".tsv"))
    )
    assert max(each["instance"] for each in counters if each["block"] == "TCP") == cus_per_array - 1
    run_tool("pm4-validate", "--strict", "--disable", "left-counting", *options, stream)


def test_recovered_plan_keeps_the_array_count(tmp_path: Path) -> None:
    original = encode(
        tmp_path / "a", "navi21", "pmc", ["GL1C:1[0]", "TA:15"], topology={"sa_per_se": 1}
    )
    streams = [original / f"{name}.bin" for name in ("start", "read", "stop")]
    plan = recover_plan("--chip", "navi21", "--sequence", *streams)
    assert plan["topology"]["sa_per_se"] == 1
    run_tool("pm4-encode", "-", "-o", tmp_path / "b", stdin=json.dumps(plan).encode())
    assert (tmp_path / "b" / "read.bin").read_bytes() == streams[1].read_bytes()


def test_inferred_chip_is_not_stored_as_known(tmp_path: Path) -> None:
    """The events have different names on the chips that this stream matches."""
    original = encode(tmp_path / "a", "navi22", "spm", ["GL2C_HIT", "GL2C_MISS"])
    config = run_tool("pm4-dump", "--counters", original / "begin.bin").data
    run_tool("pm4-encode", "-", "-o", tmp_path / "b", stdin=config)
    for text in config.decode(), (tmp_path / "b" / "plan.yaml").read_text():
        assert re.search(r"^chip: null\nchip_candidates: \[.*gfx1031", text, re.M)
        assert "name:" not in text
    run_tool("pm4-diff", "--counters", "--chip", "navi22", original, tmp_path / "b")
    plan = run_tool("pm4-encode", "-", "--chip", "navi22", "--json", stdin=config).json()
    assert {counter["name"] for counter in plan["counters"]} == {"GL2C_HIT", "GL2C_MISS"}


def test_odd_sq_select_drives_no_pmc_counter() -> None:
    options = "--chip", "gfx1100", "--engine", "compute"
    odd, even = (CASES / f"sq-selects-{name}.bin" for name in ("consecutive", "even"))
    findings = get_findings(*options, odd)
    assert_finding(findings, "warning .*SQ_PERFCOUNTER1_SELECT .* drives no 32-bit counter")
    assert_finding(findings, "warning .*SQ_PERFCOUNTER1_LO, but its select, SQ_PERFCOUNTER2_SELECT")
    assert get_findings(*options, even, code=0) == []
    assert "+ SQ_WAVE_CYCLES" in run_tool("pm4-diff", "--counters", *options, odd, even, code=1).out


def test_counters_of_an_unknown_block_are_noted() -> None:
    plan = recover_plan("--chip", "fiji", CASES / "counters-of-unknown-block.txt")
    assert re.search("counting is started.*0x7d4, 0x7bc", plan["notes"][0])


def test_each_repeat_of_a_setup_has_its_own_findings(tmp_path: Path) -> None:
    """The recovery reuses the plan of a repeated setup, and must relocate its packets."""
    data = b"".join(
        (CASES / "spm-mi300x" / f"{name}.bin").read_bytes() for name in ("delay-wrong", "end")
    )
    valid = b"".join(
        (CASES / "spm-mi300x" / f"{name}.bin").read_bytes() for name in ("begin", "end")
    )
    (tmp_path / "a.bin").write_bytes(valid * 8)
    (tmp_path / "b.bin").write_bytes(data * 6 + valid + data)
    result = run_tool(
        "pm4-diff",
        "--counters",
        "--json",
        "--chip",
        "mi300x",
        tmp_path / "a.bin",
        tmp_path / "b.bin",
        code=1,
    )
    assert [
        (each["b"]["set_up"], each["b"]["offset"]) for each in result.records("difference")
    ] == [(index, 70 + index * len(data) // 4) for index in (0, 1, 2, 3, 4, 5, 7)]

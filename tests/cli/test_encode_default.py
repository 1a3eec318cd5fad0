"""The default builder against Mesa 26.3, aqlprofile of 2026, and the documented unit counts."""

import csv
import io
import json
import shutil
import struct
from collections import Counter, defaultdict

import pytest
from support import FIXTURES, REFERENCE, read_tsv, run_tool, unpack_dwords

NEWER = REFERENCE / "spm-encode-newer"
STORED = FIXTURES / "configs" / "release-0.1"
BROADCAST = 0xE0000000
MESA_BLOCKS = {"SQ_WGP": "SQ", "GCEA_CPWD": "GCEA"}


def encode(directory, config, *options, code=0):
    data = json.dumps(config).encode()
    return run_tool("pm4-encode", "-", "-o", directory, "--json", *options, stdin=data, code=code)


def get_plan(chip, counters, kind="spm", *options, **keys):
    config = json.dumps({"chip": chip, "kind": kind, "counters": counters, **keys})
    return run_tool("pm4-encode", "-", "--json", *options, stdin=config.encode())


def read_packets(path):
    """Yields the GRBM_GFX_INDEX value, opcode and body of each packet."""
    words, offset, index = unpack_dwords(path.read_bytes()), 0, BROADCAST
    while offset < len(words):
        length = 1 if words[offset] == 0xFFFF1000 else (words[offset] >> 16 & 0x3FFF) + 2
        opcode, body = words[offset] >> 8 & 0xFF, words[offset + 1 : offset + length]
        if opcode == 0x79 and body[0] == 0x200:
            index = body[1]
        else:
            yield index, opcode, body
        offset += length


def read_state(path):
    """Returns the last value of each register by index, and the data of each mux RAM port."""
    registers, ports = {}, defaultdict(list)
    for index, opcode, body in read_packets(path):
        if opcode == 0x79:
            registers[index, 0xC000 + body[0]] = body[1]
        elif opcode == 0x37:
            ports[index, body[1]] += body[3:]
    return registers, ports


def read_selects(path):
    """Returns the select registers, which are at dword addresses 0xD810 to 0xDC7F."""
    control_registers = {0xD9E0, 0xD9D8}
    return {
        key: value
        for key, value in read_state(path)[0].items()
        if 0xD800 <= key[1] < 0xDC80 and key[1] not in control_registers | {0xD808}
    }


def get_slots(plan):
    return [(counter["name"], counter["slot"]) for counter in plan["counters"]]


@pytest.mark.parametrize("chip", ["gfx1100", "gfx1101", "gfx1151", "gfx1201"])
def test_selects_and_mux_ram_equal_mesa_26_3(tmp_path, chip):
    rows = read_tsv(NEWER / "radv-26.3" / f"{chip}.tsv")
    events = dict.fromkeys(
        f"{MESA_BLOCKS.get(row['block'], row['block'])}:{row['event']}" for row in rows
    )
    plan = encode(tmp_path, {"chip": chip, "counters": list(events)}).json()
    mesa = NEWER / "radv-26.3" / f"{chip}.bin"
    assert (plan["builder"], len(plan["counters"])) == ("default", len(rows))
    assert read_selects(tmp_path / "begin.bin") == read_selects(mesa)
    assert read_state(tmp_path / "begin.bin")[1] == read_state(mesa)[1]


@pytest.mark.parametrize(
    "chip, instances",
    [
        ("navi21", [0x0, 0x1, 0x4, 0x5, 0x8, 0x9, 0xC, 0xD, 0x10, 0x11]),
        ("navi10", [0x0, 0x1, 0x4, 0x5, 0x8, 0x9, 0x20, 0x21, 0x24, 0x25]),
    ],
)
def test_gfx10_cus_are_addressed_as_in_pal(tmp_path, chip, instances):
    encode(tmp_path, {"chip": chip, "counters": "TA:15"})
    indices = [
        index for index, address in read_selects(tmp_path / "begin.bin") if address == 0xDAC0
    ]
    assert [index for index in indices if index < 0x100] == instances
    for block in "TA", "TD", "TCP":
        encode(tmp_path, {"chip": chip, "kind": "pmc", "counters": f"{block}:1"})
        indices = {
            index for index, opcode, _ in read_packets(tmp_path / "read.bin") if opcode == 0x40
        }
        assert sorted(index for index in indices if index < 0x100) == instances


@pytest.mark.parametrize(
    "chip, event", [("navi21", "SQ:4"), ("navi31", "SQG:1"), ("navi48", "SQG:1")]
)
def test_wide_counters_have_both_halves(tmp_path, chip, event):
    result = encode(tmp_path, {"chip": chip, "counters": [event, "TA:15"]})
    assert "wraps" not in result.err
    ram = next(
        data
        for (index, _), data in read_state(tmp_path / "begin.bin")[1].items()
        if index == 0x60000000
    )
    words = struct.unpack(f"<{2 * len(ram)}H", struct.pack(f"<{len(ram)}I", *ram))
    low_word = 9 << (6 if chip == "navi21" else 11)
    assert (words[0], words[16]) == (low_word, low_word + 1)
    assert "wraps" in encode(tmp_path, {"chip": chip, "builder": "radv", "counters": event}).err


@pytest.mark.parametrize("directory", sorted(NEWER.glob("gfx*")), ids=lambda path: path.name)
def test_gfx9_equals_aqlprofile_of_2026(tmp_path, directory):
    plan = run_tool("pm4-encode", directory / "config.json", "-o", tmp_path, "--json").json()
    expected = json.loads((directory / "case.json").read_text())["counters"]
    assert [(counter["depth"], counter["position"]) for counter in plan["counters"]] == [
        (counter["depth"], counter["position"]) for counter in expected
    ]
    assert read_state(tmp_path / "begin.bin") == read_state(directory / "begin.bin")
    descriptor = "descriptor.bin"
    assert (tmp_path / descriptor).read_bytes() == (directory / descriptor).read_bytes()


def test_32_bit_counters_on_gfx11_follow_pal(tmp_path):
    unit = {"se": 0, "sa": 0, "wgp": 1}
    counters = [
        {"name": "GL2C:3[0]"},
        {"name": "GL2C:42[0]", "depth": 32},
        {"name": "GL2C:43[0]", "depth": 32},
        {"name": "SQ:4", **unit},
        {"name": "SQ:3", "depth": 32, **unit},
    ]
    plan = encode(tmp_path, {"chip": "navi31", "counters": counters}).json()
    assert [(counter["slot"], counter["position"]) for counter in plan["counters"]] == [
        (0, 6),
        (4, 4),
        (6, 5),
        (0, 1),
        (2, 0),
    ]
    expected = {
        (0xA0000000, 0xDB80 + i): value for i, value in enumerate([0x100003, 0, 0x30002A, 43])
    }
    for simd in range(4):
        expected |= {
            (4 + simd, 0xD9C0): 0x100004,
            (4 + simd, 0xD9C2): 0x300003,
            (4 + simd, 0xD9C3): 0,
        }
    assert read_selects(tmp_path / "begin.bin") == expected


@pytest.mark.parametrize("chip", ["navi21", "navi31", "navi48"])
def test_level_events_are_unclamped(tmp_path, chip):
    encode(tmp_path, {"chip": chip, "counters": "SQ_LEVEL_WAVES"})
    selects = read_selects(tmp_path / "begin.bin")
    assert {value >> 20 & 0xF for (_, address), value in selects.items() if address == 0xD9C0} == {
        4
    }


def test_16_bit_request_shares_a_32_bit_counter():
    for counters in ["TCC_HIT[0]", {"name": "TCC_HIT[0]", "depth": 32}], [
        {"name": "TCC_HIT[0]", "depth": 32},
        "TCC_HIT[0]",
    ]:
        assert [
            counter["depth"] for counter in get_plan("mi300x", counters).json()["counters"]
        ] == [32]


@pytest.mark.parametrize(
    "chip, builder, counters, message",
    [
        ("mi300x", "default", [{"name": "TCC_HIT", "depth": 24}], "depth must be 16 or 32"),
        ("mi300x", "default", [{"name": "TCC_HIT", "depth": 32, "slot": 1}], "an even slot"),
        ("mi300x", "default", [{"name": "TCC_HIT", "depth": 32, "slot": 2}], "but not slot 1"),
        ("mi300x", "default", ["TA:1", {"name": "TA:2", "depth": 32}], "2 adjacent slots"),
        ("mi300x", "aqlprofile", [{"name": "TCC_HIT", "depth": 32}], "has no 32-bit TCC"),
        ("navi31", "radv", [{"name": "GL2C_HIT", "depth": 32}], "has no 32-bit GL2C"),
        ("navi31", "default", [{"name": "TA:2", "depth": 32}, "TA:1"], "has one depth"),
    ],
)
def test_impossible_depth_is_rejected(tmp_path, chip, builder, counters, message):
    config = {"chip": chip, "builder": builder, "counters": counters}
    assert message in encode(tmp_path, config, code=2).err


def test_unmet_depth_or_position_is_reported():
    assert (
        "depth 32"
        in get_plan("mi300x", [{"name": "SQ_WAVES", "depth": 32}], builder="aqlprofile").err
    )
    assert "depth 32" in get_plan("mi300x", [{"name": "TCC_HIT", "depth": 32}], "pmc").err
    assert "position 9" in get_plan("mi300x", [{"name": "TCC_HIT[0]", "position": 9}]).err


def test_each_accumulator_follows_its_event():
    names = "SQ_INST_LEVEL_VMEM SQ_ACCUM_PREV_HIRES SQ_INST_LEVEL_LDS SQ_ACCUM_PREV_HIRES".split()
    for builder in "default", "aqlprofile":
        plan = get_plan("mi300x", names, "pmc", builder=builder).json()
        assert get_slots(plan) == list(zip(names, range(4)))


@pytest.mark.parametrize("filler_count", range(16))
def test_passes_never_separate_an_accumulator(filler_count):
    levels = ["SQ_INST_LEVEL_VMEM", "SQ_INST_LEVEL_LDS", "SQ_LEVEL_WAVES"]
    names = [f"SQ:{20 + i}" for i in range(filler_count)] + [levels[0]]
    for level in levels:
        names += [level, "TCC_HIT[0]", "SQ_ACCUM_PREV_HIRES"]
    plans = get_plan("mi300x", names, "pmc", "--passes").records()
    assert len(plans) == (filler_count + 6 + 7) // 8
    sources = []
    for plan in plans:
        slots = {
            counter["slot"]: counter.get("name")
            for counter in plan["counters"]
            if counter["block"] == "SQ"
        }
        sources += [
            slots[slot - 1] for slot, name in slots.items() if name == "SQ_ACCUM_PREV_HIRES"
        ]
    assert sorted(sources) == sorted(levels)


def test_accumulator_without_event_causes_warning():
    assert "follows no SQ event" in get_plan("mi300x", "SQ_ACCUM_PREV_HIRES", "pmc").err


@pytest.mark.parametrize(
    "chip, metric, level, event",
    [
        ("mi250x", "VmemLatency", "SQ_INST_LEVEL_VMEM", 185),
        ("mi300x", "LdsLatency", "SQ_INST_LEVEL_LDS", 184),
        ("mi350x", "SmemLatency", "SQ_INST_LEVEL_SMEM", 200),
        ("mi300x", "MeanOccupancyPerActiveCU", "SQ_LEVEL_WAVES", 1),
        ("navi21", "LdsLatency", "SQ_INST_LEVEL_LDS", 1),
        ("navi31", "LdsLatency", "SQ_INST_LEVEL_LDS", 1),
    ],
)
def test_accumulate_takes_two_adjacent_slots(chip, metric, level, event):
    """The accumulating events are those of aqlprofile's GetAccumHiID() and GetAccumLowID()."""
    counters = get_plan(chip, ["SQ_WAVES", level, metric], "pmc").json()["counters"]
    [source] = [counter for counter in counters if counter["name"] == level]
    assert [counter["event"] for counter in counters if counter["slot"] == source["slot"] + 1] == [
        event
    ]


@pytest.mark.parametrize(
    "chip, unit_counts",
    [
        ("navi10", {"TA": 40, "TCP": 40, "GL2C": 16, "GL1A": 4, "GL1C": 16, "SX": 4, "SQ": 2}),
        ("navi21", {"TA": 80, "TD": 80, "TCP": 80, "GL2C": 16, "GL2A": 4, "GL1C": 32}),
        ("rx6800", {"TA": 60, "SQ": 3}),
        ("navi31", {"TA": 96, "TD": 96, "TCP": 96, "GL2C": 24, "SQ": 48, "GL1A": 12}),
        ("navi32", {"TA": 60, "TCP": 60, "GL2C": 16, "SQ": 30}),
        ("strix_halo", {"TCP": 40, "GL2C": 8, "SQ": 20}),
        ("navi48", {"TA": 64, "GL2C": 32, "GCEA": 1, "GCEA_SE": 32, "SQ": 32}),
        ("mi300x", {"TA": 320, "TCP": 320, "TCC": 128, "TCA": 16, "SQ": 32}),
        ("mi250x", {"TA": 112, "TCC": 32}),
        ("polaris11", {"TA": 16, "TCC": 4, "CB": 4}),
    ],
)
def test_pmc_reads_each_unit_once(tmp_path, chip, unit_counts):
    """The dies of MI300X and MI250X have 10 and 14 CUs per SE, of which any may be enabled."""
    for block, unit_count in unit_counts.items():
        encode(tmp_path, {"chip": chip, "kind": "pmc", "counters": f"{block}:1"})
        reads, xcc_mask = Counter(), 0
        for index, opcode, body in read_packets(tmp_path / "read.bin"):
            if opcode == 0x23:
                xcc_mask = body[0] >> 24
            is_grbm = opcode == 0x40 and 0xD040 <= body[1] <= 0xD045
            if opcode == 0x40 and body[3] % 8 == 0 and not is_grbm:
                reads[xcc_mask, index] += 1
        assert (len(reads), set(reads.values())) == (unit_count, {1}), block


def test_absent_pmc_instances_are_omitted_with_warning(tmp_path):
    result = get_plan("navi21", "GL2C_HIT[0-31]", "pmc")
    assert len(result.json()["counters"]) == 16 and "no instance above 15" in result.err
    config = {"chip": "navi21", "kind": "pmc", "counters": "GL2C_HIT[16]"}
    for options in [], ["--passes"]:
        assert "no instance above 15" in encode(tmp_path, config, *options, code=2).err


@pytest.mark.parametrize("chip, depth", [("navi21", 64), ("navi31", 32), ("navi48", 32)])
def test_sq_result_width_is_recorded(tmp_path, chip, depth):
    plan = encode(tmp_path, {"chip": chip, "kind": "pmc", "counters": "SQ_WAVES GRBM_COUNT"}).json()
    assert [counter.get("depth", 64) for counter in plan["counters"]] == [depth, 64]
    rows = csv.DictReader(io.StringIO((tmp_path / "layout.csv").read_text()))
    assert {(row["block"], int(row["depth"])) for row in rows} == {("SQ", depth), ("GRBM", 64)}


@pytest.mark.parametrize(
    "product, topology",
    [
        ("mi300a", (6, 4, 1, 228)),
        ("mi300x", (8, 4, 1, 304)),
        ("mi250x", (1, 8, 1, 110)),
        ("mi210", (1, 8, 1, 104)),
        ("rx7900xt", (1, 6, 2, 84)),
        ("rx7900xtx", (1, 6, 2, 96)),
        ("rx6800", (1, 3, 2, 60)),
    ],
)
def test_product_determines_topology(product, topology):
    for options in [], ["--passes"]:
        plan = get_plan(product, "SQ_WAVES", "pmc", *options).json()
        assert tuple(plan["topology"].values()) == topology


def test_product_keeps_the_bytes_of_the_radv_builder(tmp_path):
    for chip in "rx6800", "navi21":
        encode(tmp_path / chip, {"chip": chip, "builder": "radv", "counters": "SQ_WAVES TA:15"})
    assert (tmp_path / "rx6800/begin.bin").read_bytes() == (
        tmp_path / "navi21/begin.bin"
    ).read_bytes()


def test_data_rate_warning():
    counters = "TCP:9 TCP:17 SQ:4 SQ:3 SQ:294 GL1C:14 TA:1 TA:2 TD:1 TD:2 TD:3 TD:4"
    assert "bytes per clock" in get_plan("navi31", counters, options={"sample_interval": 32}).err
    assert "bytes per clock" not in get_plan("navi31", counters).err


@pytest.mark.parametrize("directory", sorted(STORED.glob("*/")), ids=lambda path: path.name)
def test_plan_of_release_0_1_encodes_to_its_streams(tmp_path, directory):
    run_tool("pm4-encode", directory / "plan.yaml", "-o", tmp_path / "first")
    run_tool("pm4-encode", tmp_path / "first" / "plan.yaml", "-o", tmp_path / "second")
    for stream in directory.glob("*.bin"):
        for output in "first", "second":
            assert (
                tmp_path / output / stream.name
            ).read_bytes() == stream.read_bytes(), stream.name


def test_builder_option_upgrades_a_plan_of_release_0_1():
    plan = run_tool(
        "pm4-encode", STORED / "navi21-spm/plan.yaml", "--builder", "default", "--json"
    ).json()
    assert {counter["depth"] for counter in plan["counters"] if counter["block"] == "SQ"} == {32}


class TestOldAndNewLayout:
    """On navi21, this config has 64-byte SE segments with both builders, but other columns."""

    CONFIG = {"chip": "navi21", "counters": ["TCP:9[0]", "TCP:18[0]", "SQ_WAVES"]}

    def get_waves(self, tmp_path, config, *options, code=0):
        # SQ_WAVES is word 2 of an SE in the old layout, and words 0 and 16 in the new one.
        se_words = [5, 0, 7] + [0] * 13 + [1] + [0] * 15
        samples = b"".join(
            struct.pack("<Q12H128H", 4096 * (i + 1), *[0] * 12, *se_words * 4) for i in range(4)
        )
        (tmp_path / "ring.bin").write_bytes(struct.pack("<I28x", len(samples)) + samples)
        (tmp_path / "config.json").write_text(json.dumps(config))
        result = run_tool(
            "spm-dump",
            "--config",
            tmp_path / "config.json",
            "--json",
            *options,
            tmp_path / "ring.bin",
            code=code,
        )
        return result.err if code else result.json()["totals"]["SQ_WAVES"] // 16

    @pytest.mark.parametrize("keys", [{}, {"builder": "default"}])
    def test_config_alone_is_ambiguous(self, tmp_path, keys):
        assert "--builder" in self.get_waves(tmp_path, self.CONFIG | keys, code=2)
        assert self.get_waves(tmp_path, self.CONFIG | keys, "--builder", "radv") == 7
        assert self.get_waves(tmp_path, self.CONFIG | keys, "--builder", "default") == 0x10005

    @pytest.mark.parametrize("builder, expected", [("radv", 7), ("default", 0x10005)])
    def test_plan_decides(self, tmp_path, builder, expected):
        plan = encode(tmp_path / "streams", self.CONFIG, "--builder", builder).json()
        assert self.get_waves(tmp_path, plan) == expected
        del plan["builder"]
        assert self.get_waves(tmp_path, plan) == expected


class TestDirectoryWithSamples:
    FIRST = {"chip": "mi300x", "counters": "TCC_HIT"}
    SECOND = {"chip": "mi300x", "counters": "TCC_READ"}
    SAMPLES = (FIXTURES / "spm" / "matmul" / "spm_buffer_0.bin").read_bytes()[:8192]

    @staticmethod
    def read_files(directory):
        return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}

    @pytest.mark.parametrize(
        "name", ["spm_buffer_0.bin", "SPM_BUFFER_1.bin.gz", "spm_dump_0.txt", "ring.bin"]
    )
    def test_other_setup_is_refused(self, tmp_path, name):
        encode(tmp_path, self.FIRST)
        (tmp_path / name).write_bytes(self.SAMPLES)
        files = self.read_files(tmp_path)
        for config in (
            self.SECOND,
            self.FIRST | {"kind": "pmc"},
            self.FIRST | {"topology": {"xcc": 2}},
        ):
            assert f"contains samples ({name})" in encode(tmp_path, config, code=2).err
        encode(tmp_path, self.FIRST)
        assert self.read_files(tmp_path) == files

    def test_plan_alone_is_protected(self, tmp_path):
        encode(tmp_path, self.FIRST)
        for stream in tmp_path.glob("*.bin"):
            stream.unlink()
        (tmp_path / "spm_buffer_0.bin").write_bytes(self.SAMPLES)
        assert "plan.yaml" in encode(tmp_path, self.SECOND, code=2).err

    def test_no_pass_is_written_if_one_is_refused(self, tmp_path):
        encode(tmp_path, [self.FIRST, self.FIRST])
        (tmp_path / "pass2" / "spm_buffer_0.bin").write_bytes(self.SAMPLES)
        files = self.read_files(tmp_path)
        encode(tmp_path, [self.SECOND, self.SECOND], code=2)
        assert self.read_files(tmp_path) == files

    def test_command_streams_are_not_samples(self, tmp_path):
        encode(tmp_path, self.FIRST)
        shutil.copy(tmp_path / "begin.bin", tmp_path / "workload.bin")
        assert encode(tmp_path, self.SECOND).json()["counters"][0]["name"] == "TCC_READ"


def test_metrics_with_accumulate_are_split_in_pairs():
    metrics = ["VmemLatency", "SmemLatency", "LdsLatency", "InstrFetchLatency", "LdsLatency"]
    sources = []
    for plan in get_plan("mi300x", metrics, "pmc", "--passes").records():
        slots = {counter["slot"]: counter["name"] for counter in plan["counters"]}
        sources += [slots[slot - 1] for slot, name in slots.items() if "ACCUM" in name]
    levels = ["SQ_IFETCH_LEVEL"] + [f"SQ_INST_LEVEL_{kind}" for kind in ("LDS", "SMEM", "VMEM")]
    assert sorted(sources) == levels
    passes = run_tool("pm4-events", "plan", "--chip", "mi300x", "--json", *metrics).json()["passes"]
    assert sum("ACCUM" in event["name"] for each in passes for event in each["events"]) == 4

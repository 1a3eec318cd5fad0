"""The default builder's fixes of aqlprofile bugs, and the radv builder against RADV captures."""

import json
import struct
from collections import defaultdict
from pathlib import Path
from typing import Any

from support import FIXTURES, MESA, Case, run_tool

Write = tuple[int, str, int]  # GRBM_GFX_INDEX, register, value


def read_packets(path: Path, chip: str) -> list[Any]:
    return run_tool("pm4-dump", "--json", "--chip", chip, path).records("packet")


def read_writes(path: Path, chip: str) -> list[Write]:
    register_writes, index = [], 0xE0000000
    for write in (write for packet in read_packets(path, chip) for write in packet["writes"]):
        if write["register"] == "GRBM_GFX_INDEX":
            index = write["value"]
        else:
            register_writes.append((index, write["register"], write["value"]))
    return register_writes


def get_values(register_writes: list[Write], register: str) -> list[int]:
    return [value for _, name, value in register_writes if name == register]


class BuilderCase(Case):
    def encode(self, chip: str, kind: str, counters: Any, **extra_keys: Any) -> str:
        config = json.dumps({"chip": chip, "kind": kind, "counters": counters, **extra_keys})
        self.chip = chip
        return run_tool("pm4-encode", "-", "-o", self.directory, stdin=config.encode()).err

    def read_writes(self, part: str) -> list[Write]:
        return read_writes(self.directory / f"{part}.bin", self.chip)


class DefaultBuilder(BuilderCase):
    def test_sq_counter_halves_share_column(self) -> None:
        self.encode("gfx942", "spm", "SPI:1 SQ:4 SQ:2")
        ram = get_values(self.read_writes("begin"), "RLC_SPM_SE_MUXSEL_DATA")
        words = struct.unpack("<34H", struct.pack("<17I", *ram))
        self.assertEqual(words[:4], (9 << 6, 9 << 6 | 2, 8 << 6, 0xFFFF))
        self.assertEqual(words[16:19], (9 << 6 | 1, 9 << 6 | 3, 0xFFFF))
        self.assertEqual(
            struct.unpack_from("<8IQ4H", (self.directory / "descriptor.bin").read_bytes()),
            (1, 2, 2, 4, 0, 1, 8, 0, 3, 2, 0x1000, 0x1001, 0),
        )

    def test_streams_pass_strict_validation(self) -> None:
        source = (FIXTURES / "asm" / "dispatch.pm4s").read_text()
        dispatch = source[source.index("SET_SH_REG") : source.index("RELEASE_MEM")].encode()
        for chip, names in (
            ("gfx900", "TCC_HIT TA:15"),
            ("gfx908", "TCC_HIT"),
            ("gfx90a", "TCC_HIT TA:15"),
            ("gfx942", "TCC_HIT TA:15"),
            ("gfx950", "TCC_HIT"),
            ("navi10", "GL2C:3"),
            ("navi21", "GL2C_HIT"),
            ("navi31", "GL2C_HIT"),
            ("navi32", "GL2C_HIT"),
            ("gfx1151", "GL2C_HIT"),
            ("gfx1201", "GL2C_HIT GCEA:3"),
        ):
            run_tool(
                "pm4-asm", "--chip", chip, "-", "-o", self.directory / "work.bin", stdin=dispatch
            )
            for kind, parts in (
                ("spm", "begin work end"),
                ("pmc", "start work read stop"),
                ("pmc", "start work stop read"),
            ):
                with self.subTest(chip=chip, parts=parts):
                    self.encode(chip, kind, "SQ:4 " + names)
                    run_tool(
                        "pm4-validate",
                        "--sequence",
                        "--strict",
                        "--chip",
                        chip,
                        *(self.directory / f"{part}.bin" for part in parts.split()),
                    )

    def test_stop_preserves_counts(self) -> None:
        for chip, state in (("gfx942", 2), ("navi10", 0x401), ("navi21", 0x401), ("navi31", 2)):
            self.encode(chip, "pmc", "SQ_WAVES")
            self.assertEqual(get_values(self.read_writes("stop"), "CP_PERFMON_CNTL"), [state], chip)

    def test_newest_aqlprofile_end_stream_is_accepted(self) -> None:
        self.encode("gfx942", "spm", "SQ_WAVES", options={"sample_interval": 1024})
        run_tool(
            "pm4-asm",
            "--chip",
            "gfx942",
            "-",
            "-o",
            self.directory / "flush.bin",
            stdin=b"SET_UCONFIG_REG RLC_SPM_PERFMON_CNTL=0x3000",
        )
        words = [
            "--sequence",
            "--chip",
            "gfx942",
            *(self.directory / f"{part}.bin" for part in ("begin", "flush", "end")),
        ]
        run_tool("pm4-validate", "--strict", *words)
        plan = run_tool("pm4-dump", "--counters", "--json", *words).json()
        self.assertEqual(plan["options"]["sample_interval"], 1024)

    def test_sx_and_gds_selects_contain_event(self) -> None:
        for builder, events in (("default", [7, 9]), ("aqlprofile", [0, 0])):
            warnings = self.encode("gfx900", "pmc", "SX:7 GDS:9", builder=builder)
            self.assertEqual(
                [value for _, name, value in self.read_writes("start") if "SELECT" in name], events
            )
            self.assertEqual("selects event 0" in warnings, builder == "aqlprofile")

    def test_each_array_is_read_with_distinct_index(self) -> None:
        for builder, index_count in (("default", 8), ("aqlprofile", 4)):
            warnings = self.encode("gfx1201", "pmc", "GL1A:1", builder=builder)
            indexes = {
                write["value"]
                for packet in read_packets(self.directory / "read.bin", "gfx1201")
                for write in packet["writes"]
                if write["register"] == "GRBM_GFX_INDEX"
            }
            self.assertEqual(len(indexes - {0xE0000000}), index_count)
            self.assertEqual("twice" in warnings, builder == "aqlprofile")

    def test_the_cus_of_a_wgp_can_count_different_events(self) -> None:
        self.encode("gfx1201", "pmc", "TA:1[0] TA:2[1]")
        self.assertEqual(
            {
                index & 0xFF: value
                for index, name, value in self.read_writes("start")
                if name == "TA_PERFCOUNTER0_SELECT"
            },
            {4 * wgp + cu: 1 + cu for wgp in range(4) for cu in range(2)},
        )
        self.assertIn(
            "both CUs", self.encode("gfx1201", "pmc", "TA:1[0] TA:2[1]", builder="aqlprofile")
        )

    def test_long_read_uses_multiple_pred_exec_packets(self) -> None:
        slots = {"TA": 2, "TD": 2, "TCP": 4, "TCC": 4}
        self.encode(
            "gfx942",
            "pmc",
            [f"{block}:{n}" for block, count in slots.items() for n in range(count)],
            builder="aqlprofile",
            topology={"xcc": 2, "se_per_xcc": 8},
        )
        stream = (self.directory / "read.bin").read_bytes()
        words = struct.unpack(f"<{len(stream) // 4}I", stream)
        offset, masks = 3, []
        while words[offset] == 0xC0002300:
            masks.append(words[offset + 1] >> 24)
            offset += 2 + (words[offset + 1] & 0x3FFF)
        self.assertEqual((masks, len(words) - offset), ([1, 1, 2, 2], 7))


def get_spm_state(register_writes: list[Write]) -> dict[tuple[int, str], list[int]]:
    """The mux RAMs, selects, sizes and ring, keyed by GRBM_GFX_INDEX and register."""
    state = defaultdict(list)
    for index, name, value in register_writes:
        if name and ("_SELECT" in name or "PERF" in name or name.startswith(("RLC_SPM", "SPI_"))):
            state[index if "_SELECT" in name or "MUX" in name else 0, name].append(value)
    return state


GFX10_EVENTS = "TCP:9 TCP:18 SQ:335 SQ:336 SQ:337 SQ:300 SQ:301 SQ:302 GL1C:14 GL1C:18 GL2C:3"
GFX11_EVENTS = "TCP:9 TCP:17 SQ:294 SQ:295 SQ:296 SQ:270 SQ:271 SQ:272 GL1C:14 GL1C:18 GL2C:3"


class RadvBuilder(BuilderCase):
    def encode(self, chip: str, kind: str, counters: Any, **extra_keys: Any) -> str:
        return super().encode(chip, kind, counters, builder="radv", **extra_keys)

    def test_radv_event_list_reproduces_radv_setup(self) -> None:
        for name, events, topology in (
            ("gfx10-navi10", GFX10_EVENTS + " GL2C:35", {}),
            ("gfx10.3-navi21", GFX10_EVENTS + " GL2C:43", {"se_per_xcc": 3}),
            ("gfx11-navi31", GFX11_EVENTS + " GL2C:43", {}),
        ):
            with self.subTest(name):
                chip = name.split("-")[1]
                expected = read_writes(MESA / f"{name}-radv-spm-setup.bin", chip)
                low, high = (
                    get_values(expected, f"RLC_SPM_PERFMON_RING_BASE_{half}")[0]
                    for half in ("LO", "HI")
                )
                self.encode(
                    chip,
                    "spm",
                    events,
                    topology=topology,
                    options={"ring_address": high << 32 | low},
                )
                self.assertEqual(get_spm_state(self.read_writes("begin")), get_spm_state(expected))

    def test_mesa_26_1_event_lists_reproduce_its_setups(self) -> None:
        for name, engine, events in (
            (
                "gfx11-navi31-radv-spm-setup-compute",
                "compute",
                GFX11_EVENTS + " GL2C:43 CPF:24 SQ:256 GL2C:99 GL2C:100 GL2C:101 GL2C:102 GL2C:83 "
                "GL2C:85 GCEA:55 GCEA:57 TA:15 TCP:39 TD:118 TD:116 TD:117",
            ),
            (
                "gfx12-gfx1201-radv-spm-setup",
                "gfx",
                "TCP:9 TCP:17 SQ:326 SQ:327 SQ:328 SQ:302 SQ:303 SQ:304 GL2C:3 GL2C:42 "
                "CPF:24 SQ:288 "
                "GL2C:146 GL2C:147 GL2C:148 GL2C:149 GL2C:108 GL2C:114 GCEA:3 GCEA:4 GCEA_SE:1 "
                "GCEA_SE:2 TA:15 TCP:39 GL2C:122 TD:118 TD:116 TD:117",
            ),
        ):
            with self.subTest(name):
                chip = name.split("-")[1]
                self.encode(
                    chip,
                    "spm",
                    events,
                    options={
                        "ring_address": 0x800100200000,
                        "engine": engine,
                        "repeat_mux_counters": True,
                    },
                )
                expected = get_spm_state(read_writes(MESA / f"{name}.bin", chip))
                expected[0, "COMPUTE_PERFCOUNT_ENABLE"].pop()  # RADV sets it twice
                self.assertEqual(get_spm_state(self.read_writes("begin")), expected)

    def test_end_stream_matches_radv(self) -> None:
        self.encode("navi31", "spm", "SQ_WAVES")
        self.assertEqual(
            get_spm_state(self.read_writes("end")),
            get_spm_state(read_writes(MESA / "gfx11-navi31-radv-spm-stop.bin", "navi31")),
        )

    def test_a_compute_queue_gets_no_graphics_packets(self) -> None:
        self.encode("navi21", "spm", "SQ_WAVES", options={"engine": "compute"})
        for part in ("begin", "end"):
            stream = (self.directory / f"{part}.bin").read_bytes()
            self.assertNotIn(struct.pack("<I", 0xC0017904), stream)
            self.assertEqual(stream.count(struct.pack("<I", 0xC0004600)), 1)

    def test_descriptor_positions_are_relative_to_sample_start(self) -> None:
        plan = run_tool(
            "pm4-encode", FIXTURES / "configs" / "navi31.yaml", "-o", self.directory, "--json"
        ).json()
        starts = [16 * (plan["lines"]["global"] + sum(plan["lines"]["se"][:se])) for se in range(6)]
        descriptor = (self.directory / "descriptor.bin").read_bytes()
        self.assertEqual(
            list(struct.unpack_from(f"<{len(plan['counters'])}H", descriptor, 40)),
            [
                0x8000 + counter["position"] + (starts[counter["se"]] if "se" in counter else 0)
                for counter in plan["counters"]
            ],
        )

    def test_too_many_counters_for_a_descriptor(self) -> None:
        events = [
            f"{block}:{n}"
            for block in ("SQ", "TCP", "TA", "TD", "GL1C", "DB")
            for n in range({"SQ": 16, "TCP": 8}.get(block, 4))
        ]
        self.assertIn("limited to 2028", self.encode("navi31", "spm", events))
        self.assertFalse((self.directory / "descriptor.bin").exists())

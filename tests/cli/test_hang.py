"""pm4-hang on synthetic dumps with known results. See also hang_cases/."""

import re
from typing import Any

import capture_formats as formats
from support import FIXTURES, MESA, Case, pack_dwords, run_tool
from synthetic_hang import FENCE_ADDRESS, IB, IB_ADDRESS, JOB_DWORDS, Hang

CALL_OFFSET = 2 * JOB_DWORDS + 7
NO_FAULT = (0, 0)


def get_report(content: object, *options: object) -> Any:
    data = content if isinstance(content, bytes) else str(content).encode()
    return run_tool("pm4-hang", "--json", *options, "-", stdin=data).json()


def get_text(content: object) -> str:
    return run_tool("pm4-hang", "-", stdin=str(content).encode()).out


def get_location(packet: Any) -> tuple[str, int]:
    return packet["op"], packet["offset"]


def get_fences(report: Any) -> tuple[int, int]:
    return report["last_fence"]["value"], report["missing_fence"]["value"]


class Devcoredumps(Case):
    def test_fixture_report(self) -> None:
        self.assertEqual((FIXTURES / "hang" / "synthetic-devcoredump.txt").read_text(), str(Hang()))
        report = get_report(Hang())
        self.assertEqual((report["chip"], report["ring"]), ("gfx1100", "gfx_0.0.0"))
        self.assertEqual((report["process"], report["pid"]), ("demo", 4242))
        self.assertEqual(
            (report["ib"]["address"], report["ib"]["dwords"]), (hex(IB_ADDRESS), len(IB))
        )
        self.assertEqual(get_location(report["ib"]["fetched_to"]), ("WAIT_REG_MEM", 24))
        self.assertEqual(get_location(report["wait"]["writer"]), ("RELEASE_MEM", 16))
        self.assertEqual(report["work"][0]["shaders"][0]["address"], "0x800000100000")
        self.assertEqual(get_fences(report), (41, 42))

    def test_every_rotation(self) -> None:
        stdin = "".join(str(Hang(rotation=rotation)) for rotation in range(256)).encode()
        reports = run_tool("pm4-hang", "--json", "-", stdin=stdin).records()
        self.assertEqual(
            [
                (get_location(entry["packet"]), get_fences(entry), entry["ib"]["credible"])
                for entry in reports
            ],
            [
                (("INDIRECT_BUFFER", (CALL_OFFSET + rotation) % 256), (41, 42), True)
                for rotation in range(256)
            ],
        )

    def test_registers_identify_ib_behind_read_pointer(self) -> None:
        for hardware_rptr, op in (
            (CALL_OFFSET + 2, "INDIRECT_BUFFER"),
            (CALL_OFFSET + 4, "RELEASE_MEM"),
            (3 * JOB_DWORDS - 1, "NOP"),
        ):
            report = get_report(Hang(hardware_rptr=hardware_rptr))
            self.assertEqual(
                (report["packet"]["op"], report["ib"]["call"]["offset"]), (op, CALL_OFFSET)
            )
            self.assertEqual(get_fences(report), (41, 42))

    def test_ring_wait_reports_fence_and_no_completed_ib(self) -> None:
        hang = Hang(hardware_rptr=3 * JOB_DWORDS, fetched_count=len(IB), fault=NO_FAULT)
        report = get_report(hang)
        self.assertEqual(
            (report["ib"], report["fault_address"], get_fences(report)), (None, None, (41, 42))
        )
        self.assertIn(f"waits until memory at {FENCE_ADDRESS:#x} == 0x2a", get_text(hang))

    def test_software_ring_ignores_hardware_pointer(self) -> None:
        for ring in ("gfx_low", "gfx_high"):
            report = get_report(
                Hang(ring=ring, version="9.3.0", rptr=CALL_OFFSET, hardware_rptr=200)
            )
            self.assertEqual(get_location(report["packet"]), ("INDIRECT_BUFFER", CALL_OFFSET))
            self.assertEqual((report["ib"]["fetched_estimate"], get_fences(report)), (26, (41, 42)))

    def test_compute_queue_uses_per_queue_registers(self) -> None:
        for ring, version in (("comp_1.2.1", "11.0.0"), ("comp_5.1.2.1", "9.4.3")):
            report = get_report(Hang(ring=ring, version=version))
            self.assertEqual(get_location(report["packet"]), ("INDIRECT_BUFFER", CALL_OFFSET))
            self.assertEqual(report["ib"]["fetched_estimate"], 26)
            self.assertEqual(report["last_headers"], {"MEC": ["WAIT_REG_MEM"]})

    def test_kernel_log_corrects_estimate_without_registers(self) -> None:
        report = get_report(Hang(hardware_rptr=None, rptr=JOB_DWORDS + 7))
        self.assertEqual(
            (report["located_by"], report["packet"]["offset"]), ("rptr", JOB_DWORDS + 7)
        )
        self.assertRegex(get_text(Hang(hardware_rptr=None)), r"stopped +~ ")
        log = "[ 812.1] amdgpu: ring gfx_0.0.0 timeout, signaled seq=41, emitted seq=43\n"
        report = get_report(Hang(hardware_rptr=None, rptr=JOB_DWORDS - 1, more=log))
        self.assertEqual(
            (report["ib"]["call"]["offset"], report["ib"]["estimated"]), (CALL_OFFSET, True)
        )
        self.assertEqual(
            report["missing_fence"], {"value": 42, "estimated": False, "offset": CALL_OFFSET + 12}
        )

    def test_ring_dumped_after_reset(self) -> None:
        text = re.sub(r"Rptr: \S+ Wptr: \S+", "Rptr: 0x0 Wptr: 0x0", str(Hang()))
        self.assertIn("fresh-ring", get_report(text)["lacks"])
        self.assertRegex(get_text(text), r"stopped +~ INDIRECT_BUFFER at dword 71")

    def test_ib_contents(self) -> None:
        cases = {
            "zeros": [0] * len(IB),
            "garbage": [0x3F800000] * len(IB),
            "cut-short": IB[:9],
            "absent": [],
        }
        for contents, ib in cases.items():
            with self.subTest(contents):
                self.assertEqual(get_report(Hang(ib=ib))["ib"]["contents"], contents)
                self.assertEqual(
                    "not credible" in get_text(Hang(ib=ib)), contents in ("zeros", "garbage")
                )
        memory = f"--memory={IB_ADDRESS:#x}={self.write_file('ib.bin', pack_dwords(IB))}"
        for ib in ([], [0] * len(IB)):
            self.assertEqual(
                get_report(Hang(ib=ib), memory)["ib"]["fetched_to"]["op"], "WAIT_REG_MEM"
            )

    def test_registers_identify_chained_ib(self) -> None:
        report = get_report(re.sub(r"(BASE_LO\s+)0x00030000", r"\g<1>0x00090000", str(Hang())))
        self.assertEqual(
            (report["ib"]["address"], report["ib"]["fetched_estimate"]), (hex(IB_ADDRESS), None)
        )
        self.assertEqual(report["inner_ib"]["address"], "0x800000090000")

    def test_video_hang_is_not_attributed_to_graphics(self) -> None:
        report = get_report(
            Hang(
                ring="vcn_dec",
                more=formats.format_devcoredump_ring("gfx_0.0.0", Hang().make_ring_words(), 0, 64),
            )
        )
        self.assertEqual(
            (report["ring"], report["packet"], report["lacks"]), ("vcn_dec", None, ["pm4"])
        )

    def test_old_dump_reports_available_metadata(self) -> None:
        report = get_report(
            "**** AMDGPU Device Coredump ****\nkernel: 6.1.0\nprocess_name: X PID: 7\n"
        )
        self.assertEqual(
            [report[key] for key in ("chip", "ring", "packet", "ib", "fault_address")], [None] * 5
        )
        self.assertEqual(
            (report["process"], report["kernel"], report["lacks"]), ("X", "6.1.0", ["place"])
        )

    def test_process_name_is_escaped(self) -> None:
        text = str(Hang()).replace("demo", 'a"\x1b]0;x\x07b')
        self.assertEqual(get_report(text)["process"], 'a"\x1b]0;x\x07b')
        self.assertNotIn("\x1b", get_text(text) + get_text(text * 2))


class PageFaults(Case):
    def test_the_status_is_decoded(self) -> None:
        # The first is the example in the kernel's Documentation/gpu/amdgpu/debugging.rst.
        cases = [
            ("9.0.1", 0x00301030, ("read", 3, 8, "TCP", "not valid, not readable")),
            ("12.0.1", 0x00542451, ("write", 5, 18, "WGS", "not valid, not writable, more faults")),
        ]
        for version, status, expected in cases:
            fault = get_report(Hang(version=version, fault=(0x1000, status)))["fault"]
            keys = ("access", "vmid", "client_id", "client", "causes")
            self.assertEqual(tuple(fault[key] for key in keys), expected)
        fault = get_report(Hang(fault=(0x1000, 0x0B04800C)), "--chip", "polaris10")["fault"]
        self.assertEqual((fault["access"], fault["vmid"], fault["client_id"]), ("write", 5, 72))

    def test_a_null_pointer_is_a_fault(self) -> None:
        self.assertEqual(get_report(Hang(fault=(0, 0x301030)))["fault_address"], "0x0")

    def test_packets_near_fault_address(self) -> None:
        def get_nearby_uses(address: int) -> list[tuple[str, int]]:
            uses = get_report(Hang(fault=(address, 0x301030)))["fault"]["near"]
            return [(use["field"], use["distance"]) for use in uses]

        self.assertEqual(get_nearby_uses(0x800000410000), [("DST_ADDR", 0)])
        self.assertEqual(get_nearby_uses(0x800000411000), [("DST_ADDR", -1)])
        self.assertEqual(
            get_nearby_uses(0x800000101000)[:2],
            [("COMPUTE_PGM_LO", -2048), ("COMPUTE_PGM_LO", -4096)],
        )
        self.assertEqual(get_nearby_uses(0x900000000000), [])


def make_trace_point(number: int) -> list[int]:
    return [0xC0033700, 0x100500, 0x1000, 0, number, 0xC0001000, 0xCAFE0000 | number & 0xFFFF]


def format_trace_log(reached: int, *packets: list[int]) -> str:
    return f"Trace ID: {reached:x}\n" + formats.format_mesa(
        [word for packet in packets for word in packet]
    )


class TraceLogs(Case):
    DRAW = [0xC0012D00, 3, 2]

    def test_draw_list_is_truncated(self) -> None:
        self.assertIn(
            "and 94 more",
            get_text(
                format_trace_log(1, make_trace_point(1), self.DRAW * 100, make_trace_point(2))
            ),
        )

    def test_radv_log_at_each_trace_point(self) -> None:
        log = (MESA / "text" / "gfx10.3-navi21-radv-hang-trace.txt").read_text()
        plain = re.sub(r"\x1b\[[0-9;]*m", "", log)
        for reached, section in enumerate(re.split(r"(?m)^cafe00.*\n", plain)[1:-1], 1):
            names = re.findall(r"(?m)^c0\w{6} ([A-Z_0-9]+)", section)[:-2]
            draws = [name for name in names if name.startswith(("DRAW", "DISPATCH"))]
            report = get_report(log.replace("Trace ID: 3", f"Trace ID: {reached:x}"))
            self.assertEqual(
                report["packet"] and report["packet"]["op"], (draws + names + [None])[0]
            )
            if draws:
                stages = [shader["stage"] for shader in report["work"][0]["shaders"]]
                self.assertEqual(stages, ["ES", "PS"] if "DRAW" in draws[0] else ["CS"])

    def test_ddebug_log_without_trace_id(self) -> None:
        log = (MESA / "text" / "gfx10-navi10-radeonsi-ddebug.txt").read_bytes()
        report = get_report(log)
        self.assertEqual((report["chip"], report["packet"]["op"]), ("gfx1010", "DRAW_INDEX_AUTO"))
        self.assertEqual((report["last_trace_point"], report["next_trace_point"]), (None, 2))


class OtherInputs(Case):
    def test_a_debugfs_ring(self) -> None:
        path = self.write_file(
            "amdgpu_ring_gfx_0.0.0",
            pack_dwords([JOB_DWORDS - 1, 128, 128] + Hang().make_ring_words()),
        )
        report = run_tool("pm4-hang", "--json", path).json()
        self.assertEqual(
            (report["chip"], report["ring"], report["ib"]["estimated"]), (None, "gfx_0.0.0", True)
        )
        idle = get_report(pack_dwords([128, 128, 128] + Hang().make_ring_words()))
        self.assertEqual(
            (idle["packet"], idle["ib"], idle["last_fence"]["value"]), (None, None, 43)
        )

    def test_files_are_grouped_despite_invalid_input(self) -> None:
        hangs = [Hang(fault=NO_FAULT), Hang(), Hang(rotation=9), Hang(ring="gfx")]
        paths = [self.write_file(f"{number}.txt", str(hang)) for number, hang in enumerate(hangs)]
        lines = run_tool("pm4-hang", self.write_file("empty", ""), *paths, code=2).out.splitlines()
        self.assertEqual(lines[0], "3 x gfx ring, at INDIRECT_BUFFER, page fault on a write by CPG")
        self.assertEqual(lines[4], "1 x gfx ring, at INDIRECT_BUFFER")
        self.assertEqual(re.findall(r"(\d)\.txt", "".join(lines)), ["1", "2", "3", "0"])
        self.assertEqual(run_tool("pm4-hang", "--full", *paths).out.count("unsignaled"), 4)

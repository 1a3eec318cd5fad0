"""pm4-hang on kernel logs, directories and the other attachments of a report. All are synthetic."""

import json
import random
import re
import shutil
import unittest

import capture_formats as formats
from support import (
    FIXTURES,
    MESA,
    SHARED,
    THIRD_PARTY,
    Case,
    needs_third_party,
    pack_dwords,
    read_tsv,
    run_tool,
    unpack_dwords,
)
from synthetic_hang import JOB_DWORDS, Hang

INCIDENTS = FIXTURES / "incidents"
RADV_DIRECTORY = SHARED / "cases" / "driver" / "hang-folder"
COMPUTE_DUMP = INCIDENTS / "compute-after-reset.txt"
ADDRESS_MASK = (1 << 48) - 1
FREE_SLOT = [1] + [0] * 15
DISPATCH = [0x31502, 0x10040, 1, 64, 1, 1, 0, 0, 0x5000, 0x7F00] + [0] * 6
BARRIER = [0x1503] + [0] * 15


def get_reports(*arguments, stdin=""):
    return run_tool("pm4-hang", "--json", *arguments, stdin=stdin.encode()).records()


def get_report(*arguments, stdin=""):
    (report,) = get_reports(*arguments, stdin=stdin)
    return report


def get_text(*arguments, stdin=""):
    return run_tool("pm4-hang", *arguments, stdin=stdin.encode()).out


def get_fences(report):
    return tuple(report[key] and report[key]["value"] for key in ("last_fence", "missing_fence"))


def get_access(report):
    return tuple(report["fault"][key] for key in ("access", "client", "vmid"))


def format_timeout(signaled, ring="gfx_0.0.0", pending_count=1):
    return f"ring {ring} timeout, signaled seq={signaled}, emitted seq={signaled + pending_count}"


def format_fault(address, pid=7, status=0x301031):
    return [
        "[gfxhub] page fault (src_id:0 ring:24 vmid:3 pasid:9)",
        f" in process Web Content pid {pid} thread cs0 pid 8",
        f"  in page starting at address {address:#018x} from client 0x1b (UTCL2)",
        f"GCVM_L2_PROTECTION_FAULT_STATUS:{status:#010x}",
        "\t Faulty UTCL2 client ID: " + ("TCP (0x8)" if status else "CB/DB (0x0)"),
    ]


def format_log(*messages, seconds=100, device="0000:03:00.0"):
    return "".join(f"[{seconds:5}.000001] amdgpu {device}: amdgpu: {text}\n" for text in messages)


class KernelLogs(Case):
    def test_journal_in_markdown(self):
        text = (INCIDENTS / "kernel-log.md").read_text()
        variants = {
            "original": text,
            "quoted": re.sub(r"(?m)^", "> > ", text),
            "crlf": "\ufeff" + text.replace("\n", "\r\n\r\n"),
            "lower case": text.lower().replace("tcp", "TCP"),
            "no prefix": re.sub(r"(?m)^.*amdgpu: ", "", text),
            "no final newline": text[: text.index("70414") + 5],
        }
        for name, variant in variants.items():
            with self.subTest(name):
                report = get_report("-", stdin=variant)
                self.assertEqual(
                    [report[key] for key in ("ring", "process", "pid", "fault_address", "packet")],
                    ["gfx_0.0.0", "viewer", 3100, "0x80011a2c5000", None],
                )
                self.assertEqual(get_access(report), ("read", "TCP", 4))
                self.assertEqual(get_fences(report), (70412, 70413))
                self.assertEqual((report["chip"], report["lacks"]), (None, ["devcoredump"]))

    def test_line_wrapped_at_every_blank(self):
        lines = format_log(*format_fault(0x5000), format_timeout(41))
        blanks = [match.start() for match in re.finditer(r"(?<=[\w,:]) (?=\w)", lines)]
        stdin = "".join(
            f"{lines[:index]}\n> {lines[index + 1:]}" + format_log("GPU reset(1) succeeded!")
            for index in blanks
        )
        reports = get_reports("-", stdin=stdin)
        self.assertEqual(
            [(get_fences(r), r["fault_address"], r["process"], get_access(r)) for r in reports],
            [((41, 42), "0x5000", "Web Content", ("read", "TCP", 3))] * len(blanks),
        )

    def test_wording_of_each_generation(self):
        gfx8 = get_report(INCIDENTS / "kernel-log-gfx8.txt")
        self.assertEqual((gfx8["fault_address"], gfx8["fault"]["client_id"]), ("0x312600000", 136))
        self.assertEqual((get_access(gfx8), get_fences(gfx8)), (("write", "TC6", 3), (5120, 5121)))
        cases = {
            "gfx6": (
                ["VM fault (0x0c, vmid 2) at page 5, read from TC (72)"],
                ("read", "TC", 2),
            ),
            "gfx9": (
                [
                    "[gfxhub0] retry page fault (src_id:0 ring:0 vmid:3 pasid:9, for process  pid 0"
                    " thread  pid 0)",
                    "  in page starting at address 0x0000000000005000 from client 27",
                    "VM_L2_PROTECTION_FAULT_STATUS:0x00340451",
                ],
                ("write", "IA", 3),
            ),
            "mmhub": (
                [
                    "[mmhub] page fault (src_id:0 ring:8 vmid:1 pasid:9)",
                    "  in page starting at address 0x0000000000005000 from client 18",
                    "MMVM_L2_PROTECTION_FAULT_STATUS:0x00105631",
                    "\t Faulty UTCL2 client ID: VCN0 (0x2b)",
                ],
                ("read", "VCN0", 1),
            ),
            "gfx12.1": (
                format_fault(0x5000)[:3] + ["GCVM_L2_PROTECTION_FAULT_STATUS_LO32:0x00D030A0"],
                ("write", "CPG", 3),
            ),
            "status 0": (format_fault(0x5000, status=0), (None, None, 3)),
        }
        for name, (messages, expected) in cases.items():
            with self.subTest(name):
                report = get_report("-", stdin=format_log(*messages))
                self.assertEqual(
                    (report["fault_address"], get_access(report)), ("0x5000", expected)
                )

    def test_repeated_radeon_lockup_is_one_incident(self):
        line = (
            "radeon 0000:01:00.0: GPU lockup (current fence id 0x50 last fence id 0x52 on ring 0)\n"
        )
        report = get_report("-", stdin=line * 3)
        self.assertEqual((report["ring"], get_fences(report)), ("gfx", (80, 81)))
        ring = get_report(INCIDENTS / "radeon_ring_gfx.txt", "-", stdin=line)
        self.assertEqual(ring["missing_fence"], {"value": 81, "estimated": False, "offset": 332})

    def test_errors_during_a_reset_are_not_incidents(self):
        failure = "MES failed to respond to msg=REMOVE_QUEUE"
        reset = ["GPU reset begin!", failure, *format_fault(0), "VRAM is lost due to GPU reset!"]
        log = format_log(format_timeout(5), *reset, "GPU reset(1) succeeded!", failure, *reset)
        first, second = get_reports("-", stdin=log)
        self.assertEqual(
            (first["log"]["error"], first["fault"], first["vram_lost"]), (None, None, True)
        )
        self.assertIn("no response from MES to REMOVE_QUEUE", second["conclusion"])

    def test_fault_of_another_process_device_or_time_is_separate(self):
        fault = format_log(*format_fault(0x5000), *format_fault(0x6000, status=0))
        timeout = (format_timeout(5), "Process Web Content pid 7 thread cs0 pid 8")
        report = get_report("-", stdin=fault + format_log(*timeout, seconds=110))
        self.assertEqual((report["fault_address"], report["fault"]["count"]), ("0x5000", 2))
        for later in (
            format_log(*timeout, seconds=900),
            format_log(*timeout, seconds=10),
            format_log(*timeout, device="0000:04:00.0"),
            format_log(timeout[0], "Process other pid 99 thread cs0 pid 100"),
        ):
            reports = get_reports("-", stdin=fault + later)
            self.assertEqual([item["fault_address"] for item in reports], ["0x5000", None])

    def test_random_incidents_among_other_messages(self):
        generator = random.Random(23)
        lines, expected = [], []
        for index in range(200):
            address = generator.choice([None, generator.randrange(1, 1 << 36) << 12])
            ring = generator.choice(["gfx_0.0.0", "comp_1.1.0", "sdma1"])
            lines += format_fault(address) * generator.randint(1, 3) if address else []
            lines += ["usb 1-2: default ring process failed"] * generator.randint(0, 3)
            lines += [format_timeout(index, ring, 2)]
            lines += generator.choice(
                [[], [f"Starting {ring} ring reset", f"Ring {ring} reset succeeded"]]
            )
            expected.append((ring, (index, index + 1), address and hex(address)))
        reports = get_reports("-", stdin=format_log(*lines))
        self.assertEqual(
            [(r["ring"], get_fences(r), r["fault_address"]) for r in reports], expected
        )

    def test_boot_messages_and_an_incident_beyond_the_head(self):
        boot = "[    0.000000] Linux version 6.18.0 (gcc)\n" + "".join(
            format_log(
                f"initializing kernel modesetting (IP DISCOVERY 0x1002:{pci_id})", device=device
            )
            for device, pci_id in (("0000:0e:00.0", "0x164E"), ("0000:03:00.0", "0x744C"))
        )
        noise = (
            "[   50.000000] usb 1-2: new high-speed USB device number 3 using xhci_hcd\n" * 60000
        )
        report = get_report("-", stdin=boot + noise + format_log(format_timeout(5)))
        self.assertEqual((report["chip"], report["kernel"]), ("gfx1100", "6.18.0"))
        self.assertEqual(report["log"]["line"], 60004)
        self.assertIn(
            "without a GPU timeout", run_tool("pm4-hang", "-", stdin=boot.encode(), code=2).err
        )

    def test_oops_does_not_make_the_log_a_listing(self):
        oops = ["RAX: ffffffffc0a01000 RBX: ffffffffc0011000 RCX: 00000000c0001000"] * 2
        log = self.write_file("log.txt", format_log(format_timeout(41), *oops, format_timeout(900)))
        self.assertEqual(
            [get_fences(report) for report in get_reports(log)], [(41, 42), (900, 901)]
        )
        self.assertEqual(get_reports("-", log, stdin=str(Hang()))[0]["log"]["line"], 1)

    def test_report_order_and_escaping(self):
        log = format_log(*format_fault(0x5000)).replace("Web", "\x07b").replace("TCP", "T\x07P")
        lines = get_text("-", stdin=log).splitlines()
        self.assertRegex(lines[0], r"^The GPU reported a page fault .* at 0x5000\.$")
        self.assertRegex(lines[-1], "^next step")
        self.assertNotIn("\x07", "".join(lines))

    def test_other_tools_refuse_files_without_packets(self):
        for name in ("kernel-log.md", "hqds-stalled.txt", "umr-waves.txt"):
            path = INCIDENTS / name
            self.assertIn("pm4-hang", run_tool("pm4-validate", path, code=2).err)
            run_tool("pm4-diff", path, path, code=2)


class Joining(Case):
    def test_log_file_in_either_order(self):
        paths = [COMPUTE_DUMP, INCIDENTS / "compute-kernel-log.txt"]
        for report in (get_report(*paths), get_report(*paths[::-1])):
            self.assertEqual(get_fences(report), (10, 11))
            self.assertFalse(report["missing_fence"]["estimated"])

    def test_timeout_that_contradicts_the_dump_is_not_used(self):
        for message in (format_timeout(90000), format_timeout(41, "sdma0"), format_timeout(42)):
            with self.subTest(message):
                embedded = get_report("-", stdin=str(Hang(more=format_log(message))))
                self.assertEqual((embedded["log"], len(embedded["mismatched_logs"])), (None, 1))
                self.assertTrue(embedded["missing_fence"]["estimated"])
                dump = self.write_file("dump.txt", str(Hang()))
                report, separate = get_reports(dump, "-", stdin=format_log(message))
                self.assertEqual((report["log"], separate["packet"]), (None, None))

    def test_matching_timeout_is_selected(self):
        log = format_log(format_timeout(7), format_timeout(41), format_timeout(90000))
        report = get_report("-", stdin=log + str(Hang()))
        self.assertEqual(report["log"]["line"], 2)
        self.assertEqual([item["signaled"] for item in report["mismatched_logs"]], [7, 90000])
        self.assertIn("mismatch", get_text("-", stdin=log + str(Hang())))

    def test_one_log_for_several_dumps(self):
        log = format_log(format_timeout(10, "comp_1.2.0"), format_timeout(41))
        reports = get_reports(self.write_file("a.txt", str(Hang())), COMPUTE_DUMP, "-", stdin=log)
        self.assertEqual([report["log"]["line"] for report in reports], [2, 1])

    def test_dump_without_fences_needs_a_single_candidate(self):
        text = (INCIDENTS / "wrapped-timeout.txt").read_text()
        self.assertEqual(get_fences(get_report("-", stdin=text)), (88120, 88121))
        report = get_report("-", stdin=text + format_log(format_timeout(5)))
        self.assertEqual((get_fences(report), len(report["mismatched_logs"])), ((None, None), 2))

    def test_log_selects_among_the_rings_of_a_directory(self):
        for name in ("gfx_0.0.0", "comp_1.0.0"):
            words = [2 * JOB_DWORDS + 7, 128, 128] + Hang().make_ring_words()
            self.write_file(f"amdgpu_ring_{name}", pack_dwords(words))
        self.write_file("log.txt", format_log(format_timeout(41, "comp_1.0.0")))
        self.write_file("notes.txt", "It hung again.\n")
        result = run_tool("pm4-hang", "--json", self.directory)
        self.assertEqual((result.json()["ring"], result.json()["log"]["line"]), ("comp_1.0.0", 1))
        self.assertRegex(result.err, "skipped .*notes.txt")

    def test_directory_of_dumps_is_grouped(self):
        for index in range(3):
            self.write_file(f"{index}.txt", str(Hang(rotation=index)))
        self.assertRegex(get_text(self.directory), "^3 x gfx ring, at INDIRECT_BUFFER")

    def test_directory_without_a_known_file(self):
        self.write_file("pipeline.log", "AMD_IP_GFX:\n")
        self.assertIn("no file in a known", run_tool("pm4-hang", self.directory, code=2).err)

    def test_streamed_packets_near_a_logged_fault(self):
        copy = [0xC0055000, 0xE0300000, 0, 0x7000, 0x4000, 0x8000, 0x2000]
        draws = (MESA / "gfx11-navi31-radeonsi-many-draws.bin").read_bytes()
        filler = draws * ((5 << 20) // len(draws))
        path = self.write_file("ib.bin", filler + pack_dwords(copy) + filler)
        report = get_report(path, "-", stdin=format_log(*format_fault(0x800000005000)))
        use = report["fault"]["near"][0]
        self.assertEqual(
            (use["op"], use["offset"], use["distance"]), ("DMA_DATA", len(filler) // 4, 0)
        )
        self.assertTrue(report["log"]["estimated"])


class RadvDirectories(Case):
    def test_directory_or_its_files(self):
        directory = shutil.copytree(INCIDENTS / "radv", self.directory / "radv_dumps_7_2026")
        for name in ("pipeline.log", "umr_ring.log", "a.spv"):
            (directory / name).touch()
        shutil.copy(INCIDENTS / "umr-waves.txt", directory / "umr_waves.log")
        other_process = format_log(format_timeout(5), "Process other pid 99 thread cs0 pid 100")
        (directory / "dmesg.log").write_text(other_process)
        for report in (get_report(directory), get_report(*sorted(directory.iterdir()))):
            self.assertEqual((report["chip"], report["chip_inferred"]), ("gfx1100", False))
            self.assertEqual((report["packet"]["op"], report["packet"]["offset"]), ("DMA_DATA", 23))
            self.assertEqual(report["fault_address"], "0x800100310000")
            self.assertEqual(get_access(report), ("write", "CPG", 3))
            self.assertEqual(report["fault"]["near"][0]["distance"], 0)
            self.assertEqual((report["wave_count"], report["log"]), (3, None))

    def test_output_does_not_replace_a_file_of_the_directory(self):
        directory = shutil.copytree(INCIDENTS / "radv", self.directory / "radv")
        run_tool("pm4-hang", directory, "-o", directory / "trace.log", code=2)
        self.assertIn("Trace ID", (directory / "trace.log").read_text())

    def test_fault_report_alone(self):
        self.assertEqual(
            get_access(get_report(INCIDENTS / "radv/vm_fault.log")), ("write", "CPG", 3)
        )

    def test_allocation_at_the_fault_address(self):
        def format_binding(kind, object_type, size):
            return (
                f"timestamp=1, VA=0000800100300000-{0x800100300000 + size:016x}, "
                f"binding_type={kind}, object_type=VK_OBJECT_TYPE_{object_type}, "
                "object_handle=0x55\n"
            )

        directory = shutil.copytree(INCIDENTS / "radv", self.directory / "radv")
        buffer = format_binding("bind", "BUFFER", 0x11000)
        cases = [
            (format_binding("bind", "DEVICE_MEMORY", 0x20000) + buffer, ("buffer", True, False)),
            (buffer + format_binding("unbind", "BUFFER", 0x11000), ("buffer", True, True)),
            (format_binding("bind", "IMAGE", 0x10000), ("image", False, False)),
        ]
        for bindings, (kind, overlaps, is_released) in cases:
            (directory / "addr_binding_report.log").write_text(bindings)
            resource = get_report(directory)["fault"]["allocation"]
            self.assertEqual(
                [resource[key] for key in ("name", "overlaps", "released")],
                [f"Vulkan {kind} 0x55", overlaps, is_released],
            )

    @unittest.skipUnless(RADV_DIRECTORY.is_dir(), "the recorded directory is absent")
    def test_directory_that_radv_wrote(self):
        report = get_report(RADV_DIRECTORY)
        self.assertEqual((report["chip"], report["api_call"]), ("gfx1030", "CmdDrawIndexed"))

    def test_secondary_command_buffer(self):
        log = (INCIDENTS / "secondary-trace.log").read_text()
        self.assertIn("DIM_X=103", get_text("--chip=navi21", "-", stdin=log))
        # Without Mesa's result for the secondary points, every dispatch up to point 3 is listed.
        head, nested = log.split("nested begin")
        log = head + "nested begin" + re.sub(".*!!!!! This is the last.*\n", "", nested)
        self.assertEqual(get_report("--chip=navi21", "-", stdin=log)["work_count"], 5)


def format_registers(title, prefix, **values):
    return f"{title}\n" + "".join(f"reg{prefix}{name} \t 0x{n:08x}\n" for name, n in values.items())


class Dumps(Case):
    def test_compute_queue_after_a_reset(self):
        report = get_report(f"--memory=0x800100008000={INCIDENTS}/compute-ib.bin", COMPUTE_DUMP)
        ib = report["ib"]
        self.assertEqual(
            (ib["address"], ib["dwords"], ib["fetched_estimate"]), ("0x800100008000", 64, 18)
        )
        self.assertEqual((ib["fetched_to"]["op"], ib["fetched_to"]["offset"]), ("WRITE_DATA", 13))
        self.assertEqual((report["packet"], report["missing_fence"]), (None, None))
        self.assertEqual((report["fault_address"], get_access(report)), (None, ("write", "CPC", 5)))
        past_half = COMPUTE_DUMP.read_text().replace("0x8030002e", "0x8030000e")
        self.assertEqual(get_report("-", stdin=past_half)["ib"]["dwords"], 32)

    def test_status_register_of_another_vmid_is_no_fault(self):
        for status in ("0x00640a51", "0x3ffffffc"):
            text = COMPUTE_DUMP.read_text().replace("0x00540a51", status)
            self.assertIsNone(get_report("-", stdin=text)["fault"])

    def test_finished_ib_and_register_wait(self):
        path = INCIDENTS / "compute-tlb-wait.txt"
        self.assertEqual((get_report(path)["ib"], get_fences(get_report(path))), (None, (41, 42)))
        self.assertRegex(get_text(path), r"writes 0xf80040 to \w+_REQ, .*_ACK & 0x40 == 0x40")

    def test_zero_status_and_missing_rings(self):
        result = run_tool("pm4-hang", INCIDENTS / "no-fault-recorded.md")
        self.assertIn("record no fault, since the status is 0", result.out)
        self.assertIn("cut off before its rings", result.err)

    def test_registers_of_graphics_pipe_1(self):
        hang = Hang(ring="gfx_0.1.0")
        own = format_registers("me 0, pipe 1, queue 0", "CP_", PFP_HEADER_DUMP=0xC0053C00)
        text = str(hang).replace("IP: gfx_v11_0\n", "IP: gfx_v11_0\nregCP_RB_RPTR 0x0\n" + own)
        report = get_report("-", stdin=text)
        self.assertEqual((report["packet"]["offset"], report["ib"]["fetched_estimate"]), (71, 26))
        self.assertEqual(report["last_headers"], {"PFP": ["WAIT_REG_MEM"]})

    def test_chip_identification(self):
        for version, family, revision, chip in (
            ("9.1.0", 142, 0x82, "gfx909"),
            ("9.1.0", 142, 0x02, "gfx902"),
            ("11.5.6", 150, 0xD0, None),
            ("11.7.0", 154, 0x0F, None),
            ("12.1.0", 152, 0x50, None),
        ):
            identity = f"SOC Family: {family}\nSOC External Revision id: {revision}\n"
            report = get_report("-", stdin=str(Hang(version=version, more=identity)))
            self.assertEqual(
                (report["chip"], report["unknown_gc_version"]), (chip, None if chip else version)
            )

    def test_fault_status_by_chip(self):
        report = get_report("-", stdin=str(Hang(version="12.1.0", fault=(0x1000, 0xD030A0))))
        self.assertEqual(get_access(report), ("write", "CPG", 3))
        for version, client in (("9.4.3", "TCP"), ("11.0.0", None)):
            text = str(Hang(version=version, fault=(0x1000, 0x301031))).replace("gfxhub", "mmhub")
            self.assertEqual(get_report("-", stdin=text)["fault"]["client"], client)

    def test_sdma_hang(self):
        def make_fence(address, value):
            return [5, address, 0, value]

        # Each job of 32 dwords calls an IB, and writes a 64-bit user fence and the kernel's fence.
        words = []
        for job in range(3):
            words += [0, 0, 0x30004, 0x10000 * (job + 1), 0, 16, 0, 0]
            words += make_fence(0x2000, 77) + make_fence(0x2004, 0) + [6, 0]
            words += make_fence(0x1000, 10 + job) + [6, 0] + [0] * 8
        ib = [1, 0x1FFF, 0, 0x50000, 0, 0x60000, 0] + [
            0xB0000008,
            0x3000,
            0,
            1,
            0xFFFFFFFF,
            4,
            0,
            0,
            0,
        ]
        pointers = dict(RB_RPTR=4 * (512 + 40), RB_WPTR=4 * (512 + 96))
        text = (
            "**** AMDGPU Device Coredump ****\nHWIP: GC[1][0]: v11.0.0.0.0\n"
            "IP Type: 2 Ring Name: sdma1\n[gfxhub] Page fault observed\n"
            "Faulty page starting at address: 0x61000\nProtection fault status register: 0x341c50\n"
            + format_registers("IP: sdma_v6_0\nInstance:0", "SDMA0_QUEUE0_", RB_RPTR=0, RB_WPTR=0)
            + format_registers("Instance:1", "SDMA0_QUEUE0_", **pointers)
            + format_registers("", "SDMA0_QUEUE0_", IB_BASE_LO=0x20000, IB_BASE_HI=0, IB_OFFSET=52)
            + formats.format_devcoredump_ring("sdma1", words + [0] * (256 - len(words)), 32, 96)
            + formats.format_devcoredump_ib(0, 0x20000, ib, len(ib))
        )
        report = get_report("-", stdin=text)
        self.assertEqual((report["packet"]["op"], report["packet"]["offset"]), ("FENCE", 40))
        self.assertEqual((report["ib"]["call"]["offset"], get_fences(report)), (34, (10, 11)))
        self.assertEqual(
            (report["wait"]["op"], report["wait"]["address"]), ("POLL_REGMEM", "0x3000")
        )
        use = report["fault"]["near"][0]
        self.assertEqual((use["op"], use["field"], use["distance"]), ("COPY_LINEAR", "DST_ADDR", 0))


@needs_third_party
class BoundResources(Case):
    """The expected addresses and sizes are those that the recorded programs requested."""

    def test_resource_and_shader_at_the_fault_address(self):
        for name in ("gfx9-vega10-radv", "gfx11-navi31-radv", "gfx12-gfx1201-radv"):
            directory = THIRD_PARTY / "with-memory" / name
            facts = json.loads((directory / "facts.json").read_text())
            storage = facts["api"]["buffers"]["storage"]
            address = int(storage["address"], 16) & ADDRESS_MASK
            shader = int(facts["shaders"]["cs"]["address"], 16) & ADDRESS_MASK
            packets = b"".join((directory / ib["file"]).read_bytes() for ib in facts["ibs"])
            options = [f"--chip={facts['chip']}", f"--memory={directory}/memory"]
            for offset, overlaps in ((0x2000, True), (storage["bytes"] + 0xFFF & ~0xFFF, False)):
                with self.subTest(name, offset=offset):
                    log = format_log(*format_fault(address + offset))
                    report = get_report(
                        *options, self.write_file("ib.bin", packets), "-", stdin=log
                    )
                    resource = report["fault"]["resource"]
                    self.assertEqual(
                        [resource[key] for key in ("name", "address", "bytes", "overlaps")],
                        [
                            f"buffer of the cs shader at {shader:#x}",
                            hex(address),
                            storage["bytes"],
                            overlaps,
                        ],
                    )
                    self.assertIn(resource["name"], report["conclusion"])


class OtherAttachments(Case):
    def test_wave_blocks(self):
        waves = get_report(INCIDENTS / "umr-waves.txt")["waves"]
        self.assertEqual(
            [(item["count"], item["pc"], item["shader"]) for item in waves],
            [(2, "0x800000100040", "0x800000100000"), (1, "0x800000100018", "0x800000100000")],
        )

    def test_wave_table(self):
        rows = [f"0 0 {cu} 0 3 08010100 00000001 0004{cu % 2:04x} bf8c0f70\n" for cu in range(5)]
        text = "SE SH CU SIMD WAVE# WAVE_STATUS PC_HI PC_LO INST_DW0\n" + "".join(rows)
        waves = get_report("-", stdin=text)["waves"]
        self.assertEqual(
            [(w["count"], w["pc"]) for w in waves], [(3, "0x100040000"), (2, "0x100040001")]
        )

    def test_kfd_queues(self):
        text = (INCIDENTS / "hqds-stalled.txt").read_text()
        sdma_registers = formats.format_spaced([0x19, 0x123, 0, 0x40, 0, 0x60])
        text += f"  SDMA Engine 0, RLC 1\n    00004e00: {sdma_registers}\n"
        keys = ("name", "address", "unread_dwords", "unread_packets")
        self.assertEqual(
            [tuple(queue[key] for key in keys) for queue in get_report("-", stdin=text)["queues"]],
            [
                ("node 1, pipe 0, queue 2", "0x7f1000200000", 256, 16),
                ("node 1, SDMA engine 0, queue 1", "0x12300", 8, None),
                ("node 1, pipe 1, queue 2", "0x7f1000800000", 0, 0),
            ],
        )

    def test_oldest_packet_of_an_aql_queue(self):
        for slots, offset in (
            (FREE_SLOT + DISPATCH + BARRIER + FREE_SLOT, 16),
            (BARRIER + FREE_SLOT + DISPATCH + BARRIER, 32),
        ):
            report = get_report("--engine=aql", self.write_file("queue.bin", pack_dwords(slots)))
            self.assertEqual(
                report["packet"], {"op": "KERNEL_DISPATCH", "offset": offset, "buffer": 0}
            )
            self.assertIn("probably", report["conclusion"])

    def test_kernel_of_a_stalled_kfd_queue(self):
        ring = self.write_file("ring.bin", pack_dwords(FREE_SLOT * 0x120 + DISPATCH + BARRIER * 15))
        descriptor = self.write_file(
            "kernel.kd", pack_dwords([0] * 4 + [0xFFFFF000, 0xFFFFFFFF] + [0] * 10)
        )
        memory = [f"--memory=0x7f1000200000={ring}", f"--memory=0x7f0000005000={descriptor}"]
        report = get_report(*memory, INCIDENTS / "hqds-stalled.txt")
        self.assertEqual(report["queues"][0]["packet"]["offset"], 0x1200)
        self.assertEqual(report["work"][0]["shaders"][0]["address"], "0x7f0000004000")

    def test_last_mes_request(self):
        words = unpack_dwords((FIXTURES / "engines/mes11.0-kernel-frames.bin").read_bytes())[:256]
        request = read_tsv(FIXTURES / "engines/mes11.0-kernel-frames.packets.tsv")[2]
        text = (
            "**** AMDGPU Device Coredump ****\nHWIP: GC[1][0]: v11.0.0.0.0\n"
            + formats.format_devcoredump_ring("gfx_0.0.0", Hang().make_ring_words(), 128, 128)
            + formats.format_devcoredump_ring("mes_3.0.0", words + [0] * 256, 0, 256)
        )
        self.assertEqual(get_report("-", stdin=text)["ring"], "gfx_0.0.0")
        report = get_report("-", stdin=text + format_log("MES failed to respond to msg=MISC"))
        self.assertEqual((report["ring"], report["located_by"]), ("mes_3.0.0", "last-request"))
        self.assertEqual(report["packet"]["offset"], int(request["offset"]))
        self.assertIn(report["packet"]["op"], request["name"])

    def test_radeon_ring_at_any_position(self):
        text = (INCIDENTS / "radeon_ring_gfx.txt").read_text()
        for shift in (0, -300, -325):

            def move(match, shift=shift):
                index = (int(match[2], 0) + shift) % (1 << 18)
                return match[1] + (hex(index) if "x" in match[2] else f"{index:5}")

            path = self.write_file("radeon_ring_gfx", re.sub(r"(r\[|ptr: ) *(\w+)", move, text))
            report = get_report(path)
            self.assertEqual(report["packet"]["op"], "INDIRECT_BUFFER_SI")
            self.assertEqual(report["packet"]["offset"], (323 + shift) % (1 << 18))
            self.assertEqual((report["ib"]["address"], report["ib"]["dwords"]), ("0x180000", 64))
            run_tool("pm4-validate", path)

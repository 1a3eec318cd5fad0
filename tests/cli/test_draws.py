"""pm4-dump --draws and --draw, the overhead in --stats, and the diff and the rule that use them.

The expected values are the API calls of the captured program, the drivers' own disassembly, and
Mesa's reading of descriptors. The shaders written here as dwords are synthetic."""

import ctypes.util
import json
import random
import re
import struct

import zstandard
from support import (
    FIXTURES,
    MESA,
    Case,
    needs_dependency,
    pack_dwords,
    read_tsv,
    run_tool,
    unpack_dwords,
)
from test_pack_format import encode_pack

DRAWS = FIXTURES / "draws"
CAPTURES = sorted(path for path in DRAWS.iterdir() if path.is_dir())
RADV = DRAWS / "gfx11-navi31-radv"
needs_llvm = needs_dependency("libllvm22", ctypes.util.find_library("LLVM-22"))

API_FORMATS = {
    "GL_RGBA8": "R8G8B8A8_UNORM",
    "GL_RGBA16F": "R16G16B16A16_SFLOAT",
    "GL_RGB10_A2": "A2B10G10R10_UNORM",
    "GL_SRGB8_ALPHA8": "R8G8B8A8_SRGB",
    "GL_RG8": "R8G8_UNORM",
    "GL_R32F": "R32_SFLOAT",
    "GL_R16F": "R16_SFLOAT",
    "GL_DEPTH_COMPONENT32F": "D32_SFLOAT",
}
CODE_ADDRESS = 0x10000
TABLE_ADDRESS = 0x20000


def convert_format(name):
    return API_FORMATS.get(name) or re.sub("VK_FORMAT_|_RGBA|_BLOCK|_PACK32", "", name)


def read_ground_truth(directory):
    return json.loads((directory / "facts.json").read_text())


def read_memory(directory):
    decompressor = zstandard.ZstdDecompressor()
    return {
        int(path.name.split(".")[0], 16): bytearray(
            decompressor.decompressobj().decompress(path.read_bytes())
        )
        for path in (directory / "memory").iterdir()
    }


def patch_memory(memory, address, data):
    base = max(start for start in memory if start <= address)
    memory[base][address - base : address - base + len(data)] = data


def list_arguments(directory):
    ground_truth = read_ground_truth(directory)
    files = [directory / ib["file"] for ib in ground_truth["ibs"]]
    return ["--chip", ground_truth["chip"], "--memory", directory / "memory", "--sequence", *files]


def dump_draw(number, *arguments):
    return run_tool("pm4-dump", "--json", "--draw", number, *arguments).json()


def encode_packet(opcode, *body):
    return [0xC0000000 | len(body) - 1 << 16 | opcode << 8, *body]


class DriverCaptures(Case):
    def test_counts_targets_and_shaders_equal_the_ground_truth(self):
        self.assertEqual(len(CAPTURES), 6)
        for directory in CAPTURES:
            with self.subTest(directory.name):
                ground_truth = read_ground_truth(directory)
                api = ground_truth["api"]
                draws = run_tool("pm4-dump", "--json", "--draws", *list_arguments(directory))
                draws = draws.records("draw")
                self.assertEqual(
                    [(draw["count"], draw["instances"], draw["groups"]) for draw in draws],
                    [
                        (call.get("indices"), call.get("instances"), call.get("groups"))
                        for call in api["calls"]
                        if call["call"] != "barrier"
                    ],
                )
                self.assertEqual([draw["pass"] for draw in draws], [0, 0, 1, 1])
                self.assertIn("ACQUIRE_MEM", draws[2]["barriers"])
                self.assertEqual(
                    [
                        (t["kind"], t["width"], t["height"], t["format"])
                        for t in draws[1]["targets"]
                    ],
                    [
                        (kind, t["width"], t["height"], convert_format(t["format"]))
                        for kind, t in (("color", api["render_target"]), ("depth", api["depth"]))
                    ],
                )
                self.assertEqual(
                    {(s["stage"], s["address"], s["bytes"]) for d in draws for s in d["shaders"]},
                    {
                        (name[:2], s["address"], s["bytes"])
                        for name, s in ground_truth["shaders"].items()
                    },
                )

    def test_state_and_resources_equal_the_ground_truth(self):
        for directory in CAPTURES:
            with self.subTest(directory.name):
                ground_truth = read_ground_truth(directory)
                api, buffers = ground_truth["api"], ground_truth["api"]["buffers"]
                draw, dispatch = (dump_draw(n, *list_arguments(directory)) for n in (0, 2))
                viewport = "x {x}, y {y}, width {width}, height {height}, depth {near} to {far}"
                self.assertEqual(draw["state"]["viewport"], viewport.format(**api["viewport"]))
                self.assertEqual(draw["state"]["topology"], api["calls"][0]["topology"])
                self.assertEqual(draw["state"]["depth"], f"test {api['depth']['test']}, write on")
                self.assertEqual(draw["state"]["blend0"], "off, write mask RGBA")
                self.assertIn("cull none", draw["state"]["rasterizer"])
                self.assertEqual(draw["index_buffer"]["index_bytes"], 2)
                self.assertEqual(dispatch["state"]["workgroup"], "32 x 2 x 1")

                resources = draw["resources"] + dispatch["resources"]
                self.assertEqual({item["status"] for item in resources}, {"resolved"})
                pixel = {item["kind"]: item for item in resources if item["stage"] == "ps"}
                texture = {**api["texture"], "format": convert_format(api["texture"]["format"])}
                for key in ("width", "height", "levels", "format"):
                    self.assertEqual(pixel["image"][key], texture[key])
                self.assertIn(
                    pixel["image"]["descriptor_address"],
                    ground_truth["descriptors_found_by_search"]["texture"],
                )
                sampler = "mag {mag}, min {min}, mip {mip}; wrap {wrap_u}, {wrap_v}"
                self.assertIn(sampler.format(**api["sampler"]), pixel["sampler"]["text"])
                for stage, name in zip(
                    ("vs", "ps", "cs", "cs"), ("vertex", "uniform", "uniform", "storage")
                ):
                    expected = buffers[name]
                    self.assertIn(
                        (stage, expected["bytes"], expected.get("address")),
                        [
                            (
                                item["stage"],
                                item.get("bytes"),
                                expected.get("address") and item["address"],
                            )
                            for item in resources
                        ],
                    )
                self.assertEqual(len(dispatch["resources"]), 2)

    @needs_llvm
    def test_instructions_equal_the_listings(self):
        for directory in CAPTURES:
            listings = {
                s["address"]: s["file"] for s in read_ground_truth(directory)["shaders"].values()
            }
            draws = (dump_draw(n, *list_arguments(directory)) for n in range(3))
            for shader in (shader for draw in draws for shader in draw["shaders"]):
                path = directory / listings[shader["address"]]
                expected, offset = [], 0
                for text, dwords in re.findall(
                    r"^\s+(\w.*?)\s*; ([0-9a-f ]+)$", path.read_text(), re.M
                ):
                    expected.append((offset, text))
                    offset += 4 * len(dwords.split())
                actual = [(item["offset"], item["text"]) for item in shader["instructions"]]
                # LLVM versions differ in the notation of operands, and ACO names branch targets.
                self.assertEqual(
                    [(offset, text.split()[0]) for offset, text in actual],
                    [(offset, text.split()[0]) for offset, text in expected],
                    path,
                )
                self.assertGreater(len(set(actual) & set(expected)), 0.7 * len(expected), path)

    def test_without_llvm_only_the_instruction_text_is_missing(self):
        result = run_tool("pm4-dump", "--draw", 2, "--llvm", "absent.so", *list_arguments(RADV))
        self.assertIn("libllvm22", result.err)
        self.assertIn(".long 0xbfb00000", result.out)
        self.assertIn("16640 bytes at 0xffff800100100000", result.out)

    def test_what_the_capture_lacks_is_unknown(self):
        draw = dump_draw(1, "--chip", "navi31", RADV / "ib.bin")
        self.assertEqual((draw["count"], draw["resources_complete"]), (None, False))
        self.assertEqual([shader["hash"] for shader in draw["shaders"]], [None, None])
        result = run_tool("pm4-dump", "--draw", 4, RADV / "ib.bin", code=2)
        self.assertIn("numbered 0 to 3", result.err)

    def test_api_calls_survive_joining_and_packing(self):
        log = MESA / "text" / "gfx10.3-navi21-radv-hang-trace.txt"
        packed = self.directory / "two.pm4k"
        run_tool("pm4-pack", "--sequence", log, log, "-o", packed)
        draws = run_tool("pm4-dump", "--draws", "--json", packed).records()
        calls = "Draw DrawIndexed DrawIndexed DispatchBase DispatchIndirect".split()
        self.assertEqual([draw["call"] for draw in draws], ["Cmd" + call for call in calls] * 2)


class SyntheticShaders(Case):
    def dump_dispatch(self, chip, code, table, user_data=(TABLE_ADDRESS, 0), llvm="absent.so"):
        stream = [
            *encode_packet(0x76, 0x20C, CODE_ADDRESS >> 8, 0),
            *encode_packet(0x76, 0x213, len(user_data) << 1),
            *encode_packet(0x76, 0x240, *user_data),
            *encode_packet(0x15, 1, 1, 1, 1),
        ]
        return dump_draw(
            0,
            *("--chip", chip, *(("--llvm", llvm) if llvm else ())),
            f"--memory={CODE_ADDRESS:#x}={self.write_file('code.bin', pack_dwords(code))}",
            f"--memory={TABLE_ADDRESS:#x}={self.write_file('table.bin', pack_dwords(table))}",
            self.write_file("ib.bin", pack_dwords(stream)),
        )

    def test_descriptors_equal_mesas_reading(self):
        # Each loads s[8:15] from s[0:1], then uses it as a buffer, an image and a sampler.
        gfx8 = [0xC00E0200, 0, 0xE0500000, 0x80020000, 0xF0800F00, 0x00420000, 0xBF810000]
        gfx10 = [0xF40C0200, 0xFA000000, 0xE0300000, 0x80020000, *gfx8[4:]]
        programs = {
            "gfx6": [0xC0C40100, 0xE0300000, 0x80020000, *gfx8[4:]],
            **{"gfx8": gfx8, "gfx9": gfx8, "gfx10": gfx10, "gfx10.3": gfx10},
            "gfx11": [0xF40C0200, 0xF8000000, *gfx8[2:4], 0xF06C0F04, 0x08020000, 0xBFB00000],
            "gfx12": [0xF4006200, 0xF8000000, 0xC405007C, 0x1000, 0]
            + [0xE7C6C001, 0x04001000, 0, 0xBFB00000],
        }
        for generation, code in programs.items():
            (path,) = DRAWS.glob(f"descriptors-{generation}-*.tsv")
            for row in read_tsv(path):
                words = [int(word, 16) for word in row["dwords"].split()]
                draw = self.dump_dispatch(path.stem.split("-")[-1], code, words + [0] * 4)
                (actual,) = (item for item in draw["resources"] if item["kind"] == row["kind"])
                request = row["asked of Vulkan"]
                with self.subTest(generation, request=request):
                    for name, value in re.findall(
                        r"\.(\w+)=(\d\w*)", row["fields as Mesa reads them"]
                    ):
                        if not name.endswith(("_STENCIL", "_FMASK", "META_DATA_ADDRESS")):
                            self.assertEqual(actual["fields"][name], int(value, 0), name)
                    self.check_request(actual, request)

    def check_request(self, actual, request):
        if name := re.search(r"; ([RB][\w]+);", request):
            self.assertEqual(actual["format"], name[1])
        if size := re.search(r"address (\w+); (\d+) bytes", request):
            self.assertEqual((actual["address"], actual["bytes"]), (size[1], int(size[2])))
        if size := re.search(r"; (\d+)x(\d+)", request):
            self.assertEqual((actual["width"], actual["height"]), (int(size[1]), int(size[2])))
            levels = 5 if "mips 2..6" in request else 10 if "10 mips" in request else 1
            self.assertEqual(actual["levels"], levels)
            self.assertEqual(actual["samples"], 4 if "4 samples" in request else 1)

    def test_control_flow_and_run_time_addresses(self):
        load = [0xC00A0200, 0]  # s_load_dwordx4 s[8:11], s[0:1], 0
        use = [0xE0500000, 0x80020000]  # buffer_load_dword v0, off, s[8:11], 0
        add_16 = 0x80009000  # s_add_u32 s0, s0, 16
        read_lane = 0x7E000500  # v_readfirstlane_b32 s0, v0
        compare_s1, compare_s2 = 0xBF068001, 0xBF068002  # s_cmp_eq_u32 sN, 0
        branch_scc1 = 0xBF850000
        jump = [0xBE841C00, 0x80049004, 0x82058005, 0xBE801D04, 0]  # s_setpc_b64 to dword 5
        first, second = ("resolved", "0x1000"), ("resolved", "0x2000")
        cases = {
            "constant offset": ([add_16, *load, *use], [second]),
            "offset from a lane": ([read_lane, *load, *use], [("unresolved", None)]),
            "pointer changed in a loop": (
                [*load, *use, add_16, compare_s2, branch_scc1 | 0xFFF9],
                [("unresolved", None)],
            ),
            "loop invariant": ([*load, *use, compare_s2, branch_scc1 | 0xFFFC], [first]),
            "skipped by user data": ([compare_s1, branch_scc1 | 4, *load, *use], []),
            "arms that disagree": (
                [compare_s2, branch_scc1 | 1, add_16, *load, *use],
                [("unresolved", None)],
            ),
            "after an early s_endpgm": (
                [compare_s2, branch_scc1 | 1, 0xBF810000, *load, *use],
                [first],
            ),
            "memory not captured": ([0xC00A0200, 0x100, *use], [("unknown", None)]),
            "after a prolog": ([*jump, *load, *use], [first]),
        }
        table = [0x1000, 0, 16, 0, 0x2000, 0, 16, 0]
        for name, (code, expected) in cases.items():
            resources = self.dump_dispatch("vega10", [*code, 0xBF810000], table)["resources"]
            self.assertEqual([(r["status"], r["address"]) for r in resources], expected, name)

    def test_gfx7_and_gfx8_instruction_boundaries_equal_llvms(self):
        for chip, target in (("bonaire", "gfx701"), ("polaris10", "gfx803")):
            code = unpack_dwords((DRAWS / f"shader-{target}.bin").read_bytes())
            (shader,) = self.dump_dispatch(chip, code, [0])["shaders"]
            self.assertEqual(
                [item["offset"] for item in shader["instructions"]],
                [
                    4 * int(row["offset"])
                    for row in read_tsv(DRAWS / f"shader-{target}.packets.tsv")
                ],
            )

    def test_random_code_and_descriptors(self):
        generator = random.Random(21)
        for chip in ("pitcairn", "polaris10", "vega10", "navi21", "navi31", "gfx1201"):
            code, table = (unpack_dwords(generator.randbytes(4096)) for _ in range(2))
            code[:2] = [0xE96D2E3E, 0xFF720BC4]  # crashes LLVM 22 on gfx8 and gfx9
            (shader,) = self.dump_dispatch(chip, code, table, llvm=None)["shaders"]
            self.assertEqual(shader["instructions"][0]["offset"], 0)


class Overhead(Case):
    def test_redundant_writes_rolls_and_dwords(self):
        def set_depth_control(value):
            return encode_packet(0x69, 0x200, value)

        draw, clear_state = encode_packet(0x2D, 3, 2), encode_packet(0x12, 0)
        stream = [
            *(*set_depth_control(1), *encode_packet(0x76, 0xC, 5, 6), *draw),  # 10 dwords
            *(*set_depth_control(1), *draw),  # a redundant roll
            *(*encode_packet(0x76, 0xC, 5, 7), *draw),  # no roll
            *(*set_depth_control(2), *draw),
            *(*clear_state, *set_depth_control(2), *draw),
        ]
        path = self.write_file("ib.bin", pack_dwords(stream))
        stats = run_tool("pm4-dump", "--stats", "--json", "--chip", "navi21", path).json()
        keys = "register_writes redundant_writes context_rolls redundant_context_rolls".split()
        self.assertEqual([stats[key] for key in keys], [8, 2, 3, 1])
        self.assertEqual(stats["dwords_per_draw"], round(37 / 5))
        self.assertEqual(stats["largest_draws"][0], {"number": 0, "dwords": 10})
        self.assertEqual(
            stats["most_changed_registers"], [{"register": "DB_DEPTH_CONTROL", "writes": 3}]
        )


class ChangedMemory(Case):
    def write_memory(self, name, memory):
        (self.directory / name).mkdir()
        for address, data in memory.items():
            self.write_file(f"{name}/{address:#x}.bin", bytes(data))
        return self.directory / name

    def write_capture(self, directory, removed_address=None):
        ground_truth = read_ground_truth(directory)
        records = [{"type": "capture", "chip": ground_truth["chip"]}, {"type": "submission"}]
        for mapping in ground_truth["mappings"]:
            address = int(mapping["address"], 16)
            if address != removed_address:
                records.append(
                    {
                        "type": "mapping",
                        "kind": "zeros",
                        "address": address,
                        "size": mapping["bytes"],
                    }
                )
        streams = [(directory / ib["file"]).read_bytes() for ib in ground_truth["ibs"]]
        for ib, data in zip(ground_truth["ibs"], streams):
            records.append(
                {"type": "buffer", "kind": "ib", "engine": ib["engine"], "bytes": len(data)}
            )
        return self.write_file("capture.pm4k", encode_pack(records, b"".join(streams), version=2))

    def compare(self, patches, *options, code=1):
        memory = read_memory(RADV)
        for address, data in patches.items():
            patch_memory(memory, address, data)
        capture = self.write_capture(RADV)
        changed = self.write_memory(f"b{len(list(self.directory.iterdir()))}", memory)
        options = ("--state", "--a-memory", RADV / "memory", "--b-memory", changed, *options)
        return run_tool("pm4-diff", *options, capture, capture, code=code).out

    @needs_llvm
    def test_a_changed_instruction_is_shown_once(self):
        patches = {0xFFFF800000001000: struct.pack("<I", 0xBFB50002)}
        report = self.compare(patches)
        self.assertEqual(
            len(re.findall("vs instruction 0000 +s_setprio 3 -> s_setprio 2", report)), 1
        )
        self.assertEqual(report.count("code hash"), 1)
        self.assertIn("1 shader", self.compare(patches, "--ignore", "shaders", code=0))

    def test_changed_descriptor_fields_and_indirect_arguments(self):
        self.compare({}, code=0)
        size = {0xFFFF800000000048: struct.pack("<I", 160)}
        self.assertRegex(self.compare(size), "ps buffer 0 NUM_RECORDS +0x90 -> 0xa0")
        self.compare(size, "--ignore", "shaders,addresses")
        instances = {0xFFFF800100140004: struct.pack("<I", 9)}
        self.assertRegex(self.compare(instances), "indirect command 0 instances +0x2 -> 0x9")
        # The direct draw reads indices 0 to 5, and the indirect one 3 to 5.
        index = self.compare({0xFFFF800100080008: struct.pack("<H", 0x77)})
        self.assertRegex(index, r"(?s)index 4 +\w+ -> 0x77.*index 1 +\w+ -> 0x77")
        self.compare({0xFFFF80010008000C: b"unused"}, code=0)
        moved = {0xFFFF800000000050: struct.pack("<I", 0x500000)}
        self.assertIn("0x800100100000 -> 0x800100500000", self.compare(moved))
        self.compare(moved, "--ignore", "addresses", code=0)
        self.compare({0xFFFF800000000080: b"unused"}, code=0)

    def list_unmapped(self, directory, removed_address=None):
        memory = read_memory(directory)
        memory.pop(removed_address, None)
        path = self.write_memory(f"{directory.name}-{removed_address}", memory)
        capture = self.write_capture(directory, removed_address)
        result = run_tool("pm4-validate", "--json", "--memory", path, capture, code=None)
        findings = [f for f in result.records("finding") if f["rule"] == "unmapped-address"]
        self.assertEqual(result.code, bool(findings), result.out + result.err)
        return [finding["message"] for finding in findings]

    def test_driver_captures_use_only_mapped_memory(self):
        for directory in CAPTURES:
            self.assertEqual(self.list_unmapped(directory), [], directory.name)

    def test_each_kind_of_access_outside_the_mappings(self):
        for address, subject in {
            0xFFFF800000001000: "vs code",
            0xFFFF800000000000: "ps image descriptor",
            0xFFFF800100080000: "the index buffer",
            0xFFFF800100140000: "indirect arguments",
            0xFFFF800100180000: "ps image",
            0xFFFF800100100000: "cs buffer",
        }.items():
            messages = self.list_unmapped(RADV, address)
            self.assertIn(f"accesses {subject} at {address:#x}", messages[0])

    def test_supplied_memory_is_not_a_list_of_mappings(self):
        packed = self.directory / "packed.pm4k"
        run_tool("pm4-pack", *list_arguments(RADV), "-o", packed)
        self.assertNotIn("unmapped-address", run_tool("pm4-validate", packed).out)

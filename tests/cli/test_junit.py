"""--junit: one test case for each input or pair, with the result of that input alone."""

import random
import shutil
from xml.etree import ElementTree

from support import BUILD, FIXTURES, MESA, Case, pack_dwords, run_tool

VALID = MESA / "gfx11-navi31-radv-draws.bin"
TRUNCATED_PACKET = pack_dwords([0xC0001000, 0, 0xC0056900, 0x200, 1])
MATMUL = FIXTURES / "spm" / "matmul"


class Junit(Case):
    def run_with_report(self, tool, *arguments, code):
        """Returns {case name: (element, text)}, and checks the totals and the usual output."""
        path = self.directory / "report.xml"
        result = run_tool(tool, "--junit", path, *arguments, code=code)
        self.assertEqual(result.data, run_tool(tool, *arguments, code=code).data)
        suite = ElementTree.parse(path).find("testsuite")
        elements = [case[0].tag for case in suite]
        self.assertEqual(
            [int(suite.get(key)) for key in ("tests", "failures", "errors")],
            [len(elements), elements.count("failure"), elements.count("error")],
        )
        return {case.get("name"): (case[0].tag, case[0].text or "") for case in suite}

    def test_every_validate_and_diff_tool_has_the_option(self):
        tools = [*BUILD.glob("bins/[a-z]*-validate"), *BUILD.glob("bins/[a-z]*-diff")]
        self.assertGreaterEqual(len(tools), 4)
        for tool in tools:
            self.assertIn("--junit", run_tool(tool.name, "--help").out, tool.name)

    def test_each_input_has_its_own_result(self):
        invalid, absent = (
            self.write_file("invalid.bin", TRUNCATED_PACKET),
            self.directory / "absent",
        )
        arguments = ["--chip", "navi31", "--color", "always", absent, invalid, VALID]
        cases = self.run_with_report("pm4-validate", *arguments, code=2)
        self.assertEqual(
            [(name, element) for name, (element, _) in cases.items()],
            [(str(absent), "error"), (str(invalid), "failure"), (str(VALID), "system-out")],
        )
        self.assertIn("No such file", cases[str(absent)][1])
        self.assertIn("packet-overrun", cases[str(invalid)][1])
        self.assertNotIn("packet-overrun", cases[str(VALID)][1])
        self.assertNotIn("x1b", cases[str(invalid)][1])

    def test_each_pair_of_two_directories_is_a_case(self):
        for side, value in (("a", 1), ("b", 2)):
            (self.directory / side).mkdir()
            shutil.copy(VALID, self.directory / side / "equal.bin")
            self.write_file(f"{side}/changed.bin", pack_dwords([0xC0016900, 0x200, value]))
        shutil.copy(VALID, self.directory / "b" / "added.bin")
        directories = [self.directory / "a", self.directory / "b"]
        cases = self.run_with_report("pm4-diff", "--chip", "navi31", *directories, code=1)
        self.assertEqual(
            {name: element for name, (element, _) in cases.items()},
            {"added.bin": "failure", "changed.bin": "failure", "equal.bin": "system-out"},
        )
        self.assertIn("DB_DEPTH_CONTROL", cases["changed.bin"][1])

    def test_a_run_without_separate_inputs_is_one_case(self):
        layout = ["--descriptor", MATMUL / "descriptor.bin"]
        runs = [
            ("spm-diff", [*layout, MATMUL, MATMUL.with_name("matmul-tiled")], 1, "failure"),
            ("spm-diff", [*layout, MATMUL, MATMUL], 0, "system-out"),
            ("pm4-validate", ["--disable", "no-such-rule", VALID], 2, "error"),
        ]
        for tool, arguments, code, expected in runs:
            cases = self.run_with_report(tool, *arguments, code=code)
            self.assertEqual([element for element, _ in cases.values()], [expected])

    def test_any_file_name_stays_text(self):
        generator = random.Random(1)
        pieces = ["<", "&", '"', "]]>", "\x1b[31m", "\x01", "\n", "\uffff", "\udcff", "é", "a"]
        names = {"".join(generator.choices(pieces, k=6)) + ".bin" for _ in range(20)}
        paths = [self.write_file(name, TRUNCATED_PACKET) for name in sorted(names)]
        cases = self.run_with_report("pm4-validate", "--chip", "navi31", *paths, code=1)
        self.assertEqual([element for element, _ in cases.values()], ["failure"] * len(names))

    def test_the_report_does_not_replace_a_capture(self):
        capture = self.write_file("capture.bin", TRUNCATED_PACKET)
        self.assertIn("only XML", run_tool("pm4-validate", "--junit", capture, VALID, code=2).err)
        self.assertEqual(capture.read_bytes(), TRUNCATED_PACKET)

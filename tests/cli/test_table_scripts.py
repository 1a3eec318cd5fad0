"""The table generator rejects an invalid table and reports the line number."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from support import ROOT, Case

TABLES = ROOT / "formats" / "tables"


def run_generator(data: Path) -> "subprocess.CompletedProcess[str]":
    command = [sys.executable, "-B", str(TABLES / "scripts/gen_hardware.py"), str(data)]
    return subprocess.run([*command, str(data.with_name("out.c"))], capture_output=True, text=True)


class SelfChecks(Case):
    def test_the_manual_adds_an_engine_with_valid_tables(self) -> None:
        data = shutil.copytree(TABLES / "data", self.directory / "data")
        page = (ROOT / "docs/development/engines.md").read_text()
        for name, rows in re.findall(r"^```\w+ (\S+)\n(.*?)^```", page, flags=re.M | re.S):
            with (data / name).open("a") as file:
                file.write(rows)
        self.assertEqual(run_generator(data).stderr, "")
        self.assertIn("PM4K_ENGINE_VPE", (self.directory / "out.c").read_text())

    def test_invalid_tables_are_rejected(self) -> None:
        data = shutil.copytree(TABLES / "data", self.directory / "data")
        for name, addition, cause in (
            ("register_fields.tsv", "NEW\tA@3:0 B@3", "overlap"),
            ("register_fields.tsv", "NEW\tA@32:0", "not a range of bits"),
            ("registers.tsv", "0xC200\t12\tNEW\t-", "listed twice"),
            ("registers.tsv", "0x3FFFF\t12\tGRBM_GFX_INDEX\t-", "two addresses"),
            ("chip_groups.tsv", "navi21\tgfx1030\t-", "already names"),
            ("packets.txt", "packet MARKER\n  1 3:0 A\n  1 3 B", "A and B clash"),
            ("packets.txt", "packet MARKER\n  1 0 A 2:TWO", "does not fit"),
            ("packets.txt", "packet MARKER\n  1 0 A B=1", "no field B"),
            ("sdma_opcodes.tsv", "0x5\t0xFF\tTRAP\t2.0\t1\t-\t-", "can also match"),
            ("sdma_opcodes.tsv", "0x77\t0xFF\tTRAP\t2.0\t1+SIZE\t-\t-", "no field SIZE"),
            ("sdma_opcodes.tsv", "0x77\t0xFF\tTRAP\t2.0\t1-2\t-\t-", "is not N"),
        ):
            with self.subTest(cause):
                original = (data / name).read_text()
                (data / name).write_text(original + addition + "\n")
                process = run_generator(data)
                (data / name).write_text(original)
                self.assertEqual(process.returncode, 1)
                self.assertRegex(process.stderr, rf"^{name}:\d+: .*{cause}")

"""Shared helpers for the tests of the SPM tools."""

import csv
import io
import json
from pathlib import Path
from typing import Any

from spm_synthetic import GLOBAL, WIDE, Layout
from support import Case, run_tool

# One global counter, and a 16-bit and a 32-bit counter on each of four SEs, in 320-byte samples.
MIXED = Layout([GLOBAL | 4, 0, WIDE | 1])


def parse_csv(text: str) -> list[dict[str, str]]:
    return list(csv.DictReader(io.StringIO(text)))


class SpmCase(Case):
    def write_descriptor(self, layout: Layout = MIXED) -> tuple[str, Path]:
        return "--descriptor", self.write_file("descriptor.bin", layout.pack_descriptor())

    def encode_config(self, counters: list[Any], name: str = "run", **overrides: Any) -> Path:
        """Encodes a config, by default for one XCC of gfx942, into the directory `name`."""
        directory = self.directory / name
        directory.mkdir()
        config = {"chip": "gfx942", "kind": "spm", "topology": {"xcc": 1}, **overrides}
        (directory / "config.json").write_text(json.dumps({**config, "counters": counters}))
        run_tool("pm4-encode", directory / "config.json", "-o", directory)
        return directory

    def get_findings(self, *arguments: object, code: int = 0) -> dict[str, Any]:
        """Returns the first warning or error of each rule, and checks that spm-dump agrees."""
        findings = run_tool("spm-validate", "--json", *arguments, code=code).records("finding")
        self.assertEqual(
            run_tool("spm-dump", "--json", *arguments, code=code).json()["findings"], findings
        )
        return {item["rule"]: item for item in reversed(findings) if item["severity"] != "note"}

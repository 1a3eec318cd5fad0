"""Paths, skip conditions and helpers for the command-line tests."""

import csv
import json
import os
import struct
import subprocess
import tempfile
import unittest
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PM4KIT_BUILD", ROOT / "build"))
FIXTURES = ROOT / "fixtures"
MESA = FIXTURES / "mesa"
REFERENCE = FIXTURES / "reference"

# Other people's captures are read in place, and never copied into the project.
SHARED = ROOT.parent / "shared"
THIRD_PARTY = SHARED / "captures"
needs_third_party = unittest.skipUnless(THIRD_PARTY.is_dir(), "third-party captures are absent")


def needs_dependency(name, is_installed):
    """A decorator that skips a test without a package, or fails if .ci/run requires them all."""
    if not is_installed and os.environ.get("PM4KIT_REQUIRE_DEPENDENCIES"):
        raise RuntimeError(f"{name} is not installed, and PM4KIT_REQUIRE_DEPENDENCIES is set")
    return unittest.skipUnless(is_installed, f"{name} is not installed")


def get_build_option(name: str) -> Any:
    options = json.loads((BUILD / "meson-info" / "intro-buildoptions.json").read_text())
    return next(option["value"] for option in options if option["name"] == name)


def is_instrumented() -> bool:
    return bool(get_build_option("b_sanitize") != "none" or get_build_option("b_coverage"))


@dataclass
class Result:
    code: int
    data: bytes
    err: str

    @property
    def out(self) -> str:
        return self.data.decode()

    def records(self, kind: str | None = None) -> list[Any]:
        """The JSON Lines of the output, or those of one type."""
        lines = [json.loads(line) for line in self.data.splitlines()]
        return [line for line in lines if kind is None or line.get("type") == kind]

    def json(self) -> Any:
        return json.loads(self.data)


def run_tool(tool: str, *arguments: object, stdin: bytes = b"", code: int | None = 0) -> Result:
    """Runs a tool and checks its exit code; None accepts any of 0, 1 and 2."""
    command = [str(BUILD / "bins" / tool), *map(str, arguments)]
    process = subprocess.run(command, input=stdin, capture_output=True, timeout=120)
    result = Result(process.returncode, process.stdout, process.stderr.decode())
    if result.code not in ((0, 1, 2) if code is None else (code,)):
        raise AssertionError(
            f"{' '.join(command)}: exit {result.code}, not {code}\n"
            f"{result.err}{result.data[-1000:].decode(errors='replace')}"
        )
    return result


def pack_dwords(words: Iterable[int]) -> bytes:
    return b"".join(struct.pack("<I", word) for word in words)


def unpack_dwords(data: bytes) -> list[int]:
    return [word for (word,) in struct.iter_unpack("<I", data)]


def read_tsv(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


class Case(unittest.TestCase):
    """A test with its own temporary directory."""

    def setUp(self) -> None:
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def write_file(self, name: str, content: bytes | str) -> Path:
        path = self.directory / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

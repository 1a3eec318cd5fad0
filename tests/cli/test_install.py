"""Checks the installed headers, libraries, tools and man pages outside the source tree."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from support import BUILD, MESA, ROOT, get_build_option, is_instrumented

LIBRARIES = ("formats", "encode", "decode")
MAX_EXPORT_COUNT = 200


def run_command(*command: object, **environment: str) -> str:
    process = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env={**os.environ, **environment}
    )
    if process.returncode != 0:
        raise AssertionError(
            f"{command}: exit {process.returncode}\n{process.stdout}{process.stderr}"
        )
    return process.stdout


@unittest.skipIf(
    is_instrumented(), "instrumented libraries need a program with the same instrumentation"
)
class Installed(unittest.TestCase):
    stage: Path
    prefix: Path
    libraries: Path

    @classmethod
    def setUpClass(cls) -> None:
        cls.stage = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        run_command("meson", "install", "-C", BUILD, "--destdir", cls.stage)
        cls.prefix = cls.stage / get_build_option("prefix").lstrip("/")
        cls.libraries = cls.prefix / get_build_option("libdir")

    def list_headers(self) -> list[Path]:
        return sorted((self.prefix / "include").rglob("*.h"))

    def test_each_header_compiles_alone_as_c_and_cpp(self) -> None:
        options = ["-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-I", self.prefix / "include"]
        run_command("cc", "-std=c11", *options, "-x", "c", *self.list_headers())
        for standard in ("-std=c++11", "-std=c++17"):
            run_command("c++", standard, *options, "-x", "c++", *self.list_headers())

    def list_exports(self, library: str) -> list[str]:
        path = self.libraries / f"libpm4kit-{library}.so"
        listing = run_command("nm", "-D", "--defined-only", path)
        return sorted(re.findall(r"^\w+ \w (\w+)$", listing, flags=re.M))

    def test_the_exports_equal_the_committed_lists(self) -> None:
        self.maxDiff = None
        export_count = 0
        for library in LIBRARIES:
            expected = (ROOT / library / "exports.txt").read_text().split()
            self.assertEqual(self.list_exports(library), expected, library)
            export_count += len(expected)
        self.assertLessEqual(export_count, MAX_EXPORT_COUNT)

    def test_the_exports_equal_the_declarations_of_the_headers(self) -> None:
        text = "".join(header.read_text() for header in self.list_headers())
        text = re.sub(r"/\*.*?\*/", "", text, flags=re.S)
        declared = set(re.findall(r"\b(pm4k_\w+)\(", text))
        inline = set(re.findall(r"(?:static inline|typedef)[^(;]*?\b(pm4k_\w+)\(", text))
        inline |= set(re.findall(r"#define (pm4k_\w+)", text))
        data = set(re.findall(r"^extern [^;(]*?\b(pm4k_\w+)(?:\[\w*\])*;", text, flags=re.M))
        exported = {name for library in LIBRARIES for name in self.list_exports(library)}
        # The other two libraries reach the table data through one struct per generated file.
        table_data = {name for name in exported if name.endswith("_tables")}
        self.assertEqual(exported - table_data, declared - inline | data)

    def test_encoder_and_decoder_do_not_link_each_other(self) -> None:
        for name in ("encode", "decode"):
            dynamic = run_command("readelf", "-d", self.libraries / f"libpm4kit-{name}.so")
            needed = re.findall(r"NEEDED.*\[(libpm4kit.*)\]", dynamic)
            self.assertEqual(needed, ["libpm4kit-formats.so.0"])

    def test_the_examples_build_with_pkg_config(self) -> None:
        flags = run_command(
            *("pkg-config", "--cflags", "--libs", "pm4kit-encode", "pm4kit-decode"),
            PKG_CONFIG_PATH=str(self.libraries / "pkgconfig"),
            PKG_CONFIG_SYSROOT_DIR=str(self.stage),
        ).split()
        for source in (ROOT / "docs" / "examples").glob("*.c"):
            program = self.stage / source.stem
            run_command("cc", source, "-o", program, f"-Wl,-rpath,{self.libraries}", *flags)
            # With no arguments an example either runs or prints its usage.
            actual, expected = (
                subprocess.run([source.stem], executable=path, capture_output=True, input=b"")
                for path in (program, BUILD / "tests" / f"example-{source.stem}")
            )
            self.assertEqual(
                (actual.returncode, actual.stdout), (expected.returncode, expected.stdout)
            )

    def test_a_tool_runs_from_where_it_is_installed(self) -> None:
        capture = MESA / "gfx11-navi31-radv-draws.bin"
        self.assertIn("DRAW_INDEX_AUTO", run_command(self.prefix / "bin" / "pm4-dump", capture))

    def test_the_installed_recorder_finds_its_preload_library(self) -> None:
        recorder = self.prefix / "bin" / "pm4-record"
        command = [recorder, "-o", self.stage / "unused.pm4k", "printenv", "LD_PRELOAD"]
        library = subprocess.run(command, capture_output=True, text=True).stdout.strip()
        self.assertEqual(library, str((self.libraries / "pm4kit/libpm4kit-record.so").resolve()))

    def test_man_pages_and_completions_have_every_option(self) -> None:
        share = self.prefix / "share"
        for tool in (self.prefix / "bin").iterdir():
            options = set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", run_command(tool, "--help"), re.M))
            page = (share / "man" / "man1" / f"{tool.name}.1").read_text().replace("\\-", "-")
            zsh = (share / "zsh" / "site-functions" / f"_{tool.name}").read_text()
            bash = share / "bash-completion" / "completions" / f"{tool.name}.bash"
            function = "_" + tool.name.replace("-", "_")
            script = f'. {bash}; {function} {tool.name} -- {tool.name}; echo "${{COMPREPLY[@]}}"'
            with self.subTest(tool=tool.name):
                self.assertLessEqual(options, set(re.findall(r"--[\w-]+", page)))
                self.assertEqual(options, set(re.findall(r"'\*(--[\w-]+)\[", zsh)))
                self.assertEqual(options, set(run_command("bash", "-c", script).split()))

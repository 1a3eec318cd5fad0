"""Checks the dependency order, call cycles and side effects of the libraries' object files."""

import json
import re
import subprocess
import unittest
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from support import BUILD, ROOT, is_instrumented

# Each directory may use only those before it. encode/ and decode/ never use each other.
FORMATS = "base tables model pack read"
ENCODE = "events plan emit asm"
DECODE = """
report events stream state shader draws recover dump diff rules hang
metrics samples totals trace
"""
ORDER = [
    f"{library}/{name}"
    for library, names in (("formats", FORMATS), ("encode", ENCODE), ("decode", DECODE))
    for name in names.split()
]
FORBIDDEN_CALLS = {
    *("exit", "_exit", "abort", "printf", "puts", "perror", "stdout", "stderr"),
    *("getenv", "setlocale", "signal", "strtok", "strerror", "rand", "localtime", "gmtime"),
}


@cache
def read_symbols():
    """Maps each source file of the libraries and tools to its (name, class, section) symbols."""
    symbols = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        source = (BUILD / entry["file"]).resolve()
        source = source.relative_to(BUILD if source.is_relative_to(BUILD) else ROOT).as_posix()
        if source.startswith(("formats/", "encode/", "decode/", "bins/cli/")):
            listing = subprocess.check_output(["nm", "-fsysv", BUILD / entry["output"]], text=True)
            rows = ([cell.strip() for cell in line.split("|")] for line in listing.splitlines())
            symbols[source] = [(row[0], row[2], row[6]) for row in rows if len(row) == 7]
    return symbols


def get_library_symbols():
    return {file: rows for file, rows in read_symbols().items() if not file.startswith("bins/")}


def build_call_graph():
    """Maps each source file to the files that it uses, each with one of the symbols used."""
    definitions = {
        name: file
        for file, rows in read_symbols().items()
        for name, symbol_class, _ in rows
        if symbol_class in "TDRB"
    }
    return {
        file: {
            definitions[name]: name
            for name, symbol_class, _ in rows
            if symbol_class == "U" and name in definitions
        }
        for file, rows in read_symbols().items()
    }


def may_use(user, used):
    if user.startswith("bins/"):
        return True
    user, used = ("/".join(path.split("/")[:2]) for path in (user, used))
    is_reachable = used.split("/")[0] in ("formats", user.split("/")[0])
    return is_reachable and ORDER.index(used) <= ORDER.index(user)


def list_library_sources():
    libraries = ("formats", "encode", "decode")
    return [path for library in libraries for path in (ROOT / library).rglob("*.[ch]")]


class Structure(unittest.TestCase):
    def assert_none(self, violations):
        self.assertFalse(bool(violations), "".join(f"\n- {line}" for line in violations))

    def test_a_directory_calls_only_earlier_directories(self):
        graph = build_call_graph()
        self.assertGreater(sum(map(len, graph.values())), 500)
        self.assert_none(
            [
                f"{user} calls {symbol} in {used}"
                for user, callees in graph.items()
                for used, symbol in callees.items()
                if not may_use(user, used)
            ]
        )

    def test_a_directory_includes_only_earlier_directories(self):
        violations = []
        for source in list_library_sources():
            user = source.relative_to(ROOT).as_posix()
            for used in re.findall(r'#include "(.*/.*)"', source.read_text()):
                if ".." in used or not may_use(user, used):
                    violations.append(f"{user} includes {used}")
        self.assert_none(violations)

    def test_object_files_have_no_call_cycle(self):
        graph = build_call_graph()
        cycles = []
        while True:
            try:
                TopologicalSorter(graph).prepare()
                break
            except CycleError as error:
                files = error.args[1][::-1]
                calls = [f"{a} calls {graph[a][b]} in" for a, b in zip(files, files[1:])]
                cycles.append(f"cycle: {' '.join(calls)} {Path(files[0]).name}")
                del graph[files[0]][files[1]]
        self.assert_none(cycles)

    def test_the_libraries_do_not_print_exit_or_use_process_state(self):
        self.assert_none(
            [
                f"{file} uses {name}"
                for file, rows in get_library_symbols().items()
                for name, symbol_class, _ in rows
                if symbol_class == "U"
                and name in FORBIDDEN_CALLS
                and (file, name) != ("decode/shader/disassembler.c", "_exit")  # its child process
            ]
        )

    def test_library_strings_name_no_command_line_option(self):
        options = set()
        for tool in (ROOT / "bins").glob("*.c"):
            help_text = subprocess.check_output([BUILD / "bins" / tool.stem, "--help"], text=True)
            options.update(re.findall(r"^  (?:-\w, )?(--[\w-]+)", help_text, re.M))
        self.assertIn("--max-size", options)
        self.assert_none(
            [
                f"{source.relative_to(ROOT)} names {option}"
                for source in list_library_sources()
                for string in re.findall(r'"(?:\\.|[^"\\\n])*"', source.read_text())
                for option in options.intersection(re.findall(r"--[\w-]+", string))
            ]
        )

    @unittest.skipIf(is_instrumented(), "instrumentation adds writable data")
    def test_the_libraries_have_no_writable_data(self):
        writable = re.compile(r"\.t?(bss|data(?!\.rel\.ro))|\*COM\*")
        self.assert_none(
            [
                f"{file} defines {name}"
                for file, rows in get_library_symbols().items()
                for name, _, section in rows
                if writable.match(section)
            ]
        )


if __name__ == "__main__":
    unittest.main()

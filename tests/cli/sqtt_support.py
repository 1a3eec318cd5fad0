"""Helpers for the tests of the thread-trace tools."""

import csv
import io
from pathlib import Path

from sqtt_synthetic import LOAD_ADDRESS, Location, Program, Stream
from support import Case, needs_dependency, run_tool

needs_llvm = needs_dependency("libllvm22", any(Path("/usr/lib").glob("*/libLLVM.so.22.1")))


def read_table(*arguments, **options):
    result = run_tool("sqtt-dump", "--format=csv", *arguments, **options)
    return list(csv.DictReader(io.StringIO(result.out)))


def select_columns(rows, names):
    """Returns a tuple of the space-separated columns for each row, with numbers as integers."""
    return [
        tuple(int(row[name]) if row[name].isdigit() else row[name] for name in names.split())
        for row in rows
    ]


def start_single_wave(family, header_bits=0):
    """Returns a stream in which a wave starts in slot 0 at cycle 100, at LOAD_ADDRESS."""
    stream = Stream(family, header_bits)
    stream.dispatch(40, LOAD_ADDRESS)
    stream.start_wave(100, Location())
    return stream


class TraceCase(Case):
    def write_trace(self, stream, source=None):
        """Returns the arguments for one stream, with bare code if `source` is given."""
        arguments = [self.write_file("se0.att", stream.encode())]
        if source:
            code = self.write_file("code.bin", Program(stream.family, source).code)
            arguments += ["--code", f"{code}@{LOAD_ADDRESS:#x}"]
        return arguments

"""Parser for test cases that are written as pm4-asm source.

The source before a file's first case is a prologue for each of its cases. The last .chip and
.engine directives of a case become options of the tool. These comments structure a file:

    #: KIND [ARGUMENT...] [| TITLE]   starts a case; the test module defines the kinds
    #: then                           starts the next file of a --sequence
    #: memory ADDRESS                 starts a buffer for --memory, after the files of its input
    #: versus                         starts the second input, for pm4-diff
    #= YAML                           an expected JSON record; "#  " continues it on the next line

A trailing `# $NAME` labels a packet with its location, and `# <- TEXT` marks a finding.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from support import Case, run_tool


@dataclass
class Buffer:
    directives: str  # the case's .chip and .engine
    source: str
    address: str | None  # set for a --memory buffer

    def assemble(self, end: int | None = None) -> bytes:
        source = self.source[:end]
        if not re.search(r"^(?!\.chip|\.engine|#)\S", source, flags=re.M):
            return b""
        return run_tool("pm4-asm", "-", stdin=(self.directives + source).encode()).data

    def find_comments(self, pattern: str) -> Iterator[tuple[int, str]]:
        """Yields the dword offset and the first group of each trailing comment that matches."""
        for match in re.finditer(rf"^.*# {pattern}$", self.source, flags=re.M):
            yield len(self.assemble(match.start())) // 4, match[1]


@dataclass
class SourceCase:
    location: str  # file and line
    title: str
    kind: str
    arguments: list[str]
    gpu_options: list[str]
    inputs: list[list[Buffer]]
    expected_records: list[Any]


def parse_input(source: str, directives: str) -> list[Buffer]:
    sections = re.split(r"^#: (?:then|memory (\S+))\n", source, flags=re.M)
    addresses = [None, *sections[1::2]]
    return [Buffer(directives, text, address) for text, address in zip(sections[::2], addresses)]


def parse_case(location: str, header: str, prologue: str, body: str) -> SourceCase:
    command, _, title = header.partition(" | ")
    kind, *arguments = command.split()
    gpu = dict(re.findall(r"^\.(chip|engine) (\S+)", prologue + body, flags=re.M))
    directives = "".join(f".{key} {value}\n" for key, value in gpu.items())
    records = re.findall(r"^#=(.*\n(?:#  .*\n)*)", body, flags=re.M)
    return SourceCase(
        location,
        title or command,
        kind,
        arguments,
        [f"--{key}={value}" for key, value in gpu.items() if value != "unknown"],
        [parse_input(prologue + source, directives) for source in body.split("#: versus\n")],
        [yaml.safe_load(record.replace("\n#", "\n")) for record in records],
    )


def read_cases(directory_name: str) -> Iterator[SourceCase]:
    for path in sorted(Path(__file__).with_name(directory_name).glob("*.pm4s")):
        text = path.read_text()
        headers = list(re.finditer(r"^#: (?!then|memory|versus)(.*)\n", text, flags=re.M))
        ends = [header.start() for header in headers[1:]] + [len(text)]
        for header, end in zip(headers, ends):
            line = text.count("\n", 0, header.start()) + 1
            prologue, body = text[: headers[0].start()], text[header.end() : end]
            yield parse_case(f"{path.name}:{line}", header[1], prologue, body)


def add_test_methods(test_class: type, directory_name: str, check: Callable[..., None]) -> None:
    """Adds one test method per case, named after its file, line and title, which calls `check`."""
    for case in read_cases(directory_name):
        name = re.sub(r"\W+", "_", f"test_{case.location.replace('.pm4s', '')}_{case.title}")
        setattr(test_class, name, lambda self, case=case: check(self, case))


def write_input(test: Case, buffers: list[Buffer], prefix: str = "") -> list[str]:
    """Assembles the buffers into files. Returns the operands and --[prefix]memory options."""
    arguments = []
    for index, buffer in enumerate(buffers):
        path = test.write_file(f"{prefix}{index}.bin", buffer.assemble())
        option = f"--{prefix}memory={buffer.address}=" if buffer.address else ""
        arguments.append(f"{option}{path}")
    return arguments


def get_labels(case: SourceCase) -> dict[str, dict[str, int]]:
    return {
        name: {"buffer": index, "offset": offset}
        for buffers in case.inputs
        for index, buffer in enumerate(buffers)
        for offset, name in buffer.find_comments(r"(\$\w+)")
    }


def resolve_labels(value: Any, labels: dict[str, dict[str, int]]) -> Any:
    """Replaces `$NAME` by its location. `at: $NAME` adds `buffer` and `offset` to its object."""
    if isinstance(value, list):
        return [resolve_labels(item, labels) for item in value]
    if isinstance(value, dict):
        members = {key: resolve_labels(item, labels) for key, item in value.items()}
        location = members.pop("at", {})
        return members | location
    return labels[value] if isinstance(value, str) and value.startswith("$") else value


def select_keys(actual: Any, expected: Any) -> Any:
    """Reduces `actual` to the keys of `expected`, recursively. An absent key reads as "absent"."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return {key: select_keys(actual.get(key, "absent"), item) for key, item in expected.items()}
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return [select_keys(*pair) for pair in zip(actual, expected)]
    return actual


def assert_records(test: Case, case: SourceCase, records: list[Any]) -> None:
    """Checks that `records` match the case's expected records one to one, in the keys given."""
    expected = resolve_labels(case.expected_records, get_labels(case))
    test.maxDiff = None
    test.assertEqual(select_keys(records, expected), expected, case.location)

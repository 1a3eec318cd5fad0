"""A synthetic recording with known values, and readers for spm-dump's exports."""

import html
import json
import random
import re
import struct
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from support import Case, Result, run_tool

STEP = 100
SATURATED = 0xFFFF
SPECIAL_CHARACTERS = "</script><img src onerror\t'a(1)'><!--\"&amp;\\\x1b[2J"

# aqlprofile's new descriptor for two global lines, and two lines for each of two SEs. Counter 0 is
# global, counter 1 is per SE, and counter 2 is per SE and 32 bits wide.
SAMPLE = struct.Struct("<QH54x" + "HH30xH28x" * 2)
NAMES = ("counter_0", "counter_1", "counter_2")
LABELS = ("counter_0", "counter_1.se0", "counter_1.se1", "counter_2.se0", "counter_2.se1")


def build_descriptor(xcc_count: int) -> bytes:
    page = struct.pack("<8IQ3H", 1, 2, 2, 2, 0, 1, xcc_count, 0, 3, 0x8004, 0, 0x1001)
    return page.ljust(4096, b"\0")


def generate_rows(count: int, start: int = 5000, seed: int = 0) -> list[list[int]]:
    """A timestamp, then a value for each of LABELS."""
    generator = random.Random(seed)
    return [
        [
            start + STEP * row,
            *(generator.randrange(1, 1000) for _ in range(3)),
            *(generator.randrange(1 << 24) for _ in range(2)),
        ]
        for row in range(count)
    ]


def pack_samples(rows: list[list[int]]) -> bytes:
    return b"".join(
        SAMPLE.pack(
            timestamp,
            global_value,
            a,
            wide_a & 0xFFFF,
            wide_a >> 16,
            b,
            wide_b & 0xFFFF,
            wide_b >> 16,
        )
        for timestamp, global_value, a, b, wide_a, wide_b in rows
    )


class ExportCase(Case):
    def export(
        self, output_format: str, xccs: list[list[list[int]]], *options: object, code: int = 0
    ) -> Result:
        files = [self.write_file(f"xcc{i}.bin", pack_samples(rows)) for i, rows in enumerate(xccs)]
        return run_tool(
            "spm-dump",
            "--descriptor",
            self.write_file("layout.bin", build_descriptor(len(xccs))),
            "--descriptor-layout",
            "new",
            "--format",
            output_format,
            *options,
            *files,
            code=code,
        )


def parse_protobuf_fields(data: bytes) -> Iterator[tuple[int, Any]]:
    """Yields (field number, value); all 64-bit fields here are doubles."""
    offset = 0

    def read_varint() -> int:
        nonlocal offset
        number = shift = 0
        while True:
            number |= (data[offset] & 0x7F) << shift
            offset, shift = offset + 1, shift + 7
            if data[offset - 1] < 0x80:
                return number

    while offset < len(data):
        number, wire_type = divmod(read_varint(), 8)
        if wire_type == 0:
            yield number, read_varint()
            continue
        size = {1: lambda: 8, 2: read_varint}[wire_type]()
        (content,) = struct.unpack_from("<d" if wire_type == 1 else f"{size}s", data, offset)
        offset += size
        yield number, content


@dataclass
class Trace:
    """Events by their group's and their track's name."""

    counters: dict[tuple[str, str], list[tuple[int, float]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    others: dict[tuple[str, str], list[tuple[int, int, str]]] = field(
        default_factory=lambda: defaultdict(list)
    )


def read_trace(data: bytes) -> Trace:
    """By the field numbers of perfetto_trace.proto, and with its rules for tracks."""
    trace = Trace()
    tracks: dict[int, dict[int, Any]] = {}
    for number, content in parse_protobuf_fields(data):
        packet = dict(parse_protobuf_fields(content))
        assert number == 1 and packet[10], "a packet, with a trusted_packet_sequence_id"
        if 60 in packet:
            track = dict(parse_protobuf_fields(packet[60]))
            assert track[1] and track[1] not in tracks, "a new uuid"
            tracks[track[1]] = track
            continue
        event = dict(parse_protobuf_fields(packet[11]))
        track = tracks[event[11]]
        key = (tracks[track[5]][2].decode(), track[2].decode())
        assert packet[8] < 1 << 63, "Perfetto drops later events"
        assert (event[9] == 4) == (8 in track), "TYPE_COUNTER goes with a CounterDescriptor"
        if event[9] == 4:
            trace.counters[key].append((packet[8], event[30] if 30 in event else event[44]))
        else:
            trace.others[key].append((packet[8], event[9], event.get(23, b"").decode()))
    return trace


def parse_report_data(page: str) -> Any:
    return json.loads(page.split('id="data">')[1].split("</script>")[0])


def run_in_chromium(page: str, probe: str, directory: Path) -> Any:
    """Opens a report from a file, and returns the result of `probe`, an async function's body.

    The probe sees `graphs`, the live plots, and `errors`, all exceptions and warnings."""
    script = (
        """<script>
        const errors = [], instances = [];
        addEventListener('error', event => errors.push(event.message));
        addEventListener('securitypolicyviolation', event => errors.push(event.blockedURI));
        console.error = console.warn = message => errors.push(message);
        Dygraph = new Proxy(Dygraph,
            {construct: (type, args) => instances[instances.length] = new type(...args)});
        const graphs = () =>
            instances.filter(graph => graph.rawData_ && graph.canvas_?.isConnected);
        const texts = query => [...document.querySelectorAll(query)].map(node => node.textContent);
        const probe = async () => {%s};
        onload = () => probe().catch(error => errors.push(error.stack)).then(result =>
            document.body.replaceChildren('RESULT' + JSON.stringify({result, errors}) + 'RESULT'));
        </script>"""
        % probe
    )
    path = directory / "report.html"
    path.write_text(page + script)
    process = subprocess.run(
        [
            "chromium",
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--window-size=1300,2000",
            "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            f"--user-data-dir={directory / 'profile'}",
            "--virtual-time-budget=5000",
            "--dump-dom",
            path.as_uri(),
        ],
        capture_output=True,
        text=True,
        timeout=120,
    )
    match = re.search(r">RESULT(.*)RESULT<", process.stdout, re.DOTALL)
    assert match, process.stderr
    response = json.loads(html.unescape(match[1]))
    assert not response["errors"], response["errors"]
    return response["result"]

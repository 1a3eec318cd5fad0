"""Tests assembler source as an input of the other tools, and the packet builder's example."""

import subprocess

import pytest
from support import BUILD, MESA, pack_dwords, run_tool

PACKETS = "SET_CONTEXT_REG DB_DEPTH_CONTROL=0x12\nDRAW_INDEX_AUTO INDEX_COUNT=3 SOURCE_SELECT=2\n"
EXPECTED = pack_dwords([0xC0016900, 0x200, 0x12, 0xC0012D00, 3, 2])


@pytest.mark.parametrize(
    "source, options",
    [
        (".chip navi31\n" + PACKETS, ()),
        (
            ("\ufeff# title\n\n  // note\n.CHIP navi31\n" + PACKETS.lower()).replace("\n", "\r\n"),
            (),
        ),
        (PACKETS, ("--chip", "navi31")),
        (".chip navi31\n" + PACKETS, ("--input-format", "asm")),
    ],
)
def test_source_is_detected_and_assembled(source, options):
    assert run_tool("pm4-dump", "--raw", *options, "-", stdin=source.encode()).data == EXPECTED


def test_each_engine_directive_begins_a_buffer():
    source = f".chip navi31\n.engine gfx\n{PACKETS}.engine sdma\nNOP\n".encode()
    packed = run_tool("pm4-pack", "-", stdin=source).data
    buffers = run_tool("pm4-dump", "--json", "-", stdin=packed).records("buffer")
    assert [(item["engine"], item["dwords"]) for item in buffers] == [("gfx", 6), ("sdma", 1)]


def test_a_disassembly_is_a_golden_file():
    capture = MESA / "gfx11-navi31-radv-draws.bin"
    source = run_tool("pm4-dump", "--asm", "--chip", "navi31", capture).data
    run_tool("pm4-diff", "--chip", "navi31", "-", capture, stdin=source)
    run_tool("pm4-validate", "-", stdin=source)
    changed = source.replace(b"INDEX_COUNT=", b"INDEX_COUNT=1", 1)
    run_tool("pm4-diff", "--chip", "navi31", "-", capture, stdin=changed, code=1)


@pytest.mark.parametrize(
    "source, message",
    [
        (".chip navi31\nNOP\nNOPE\n", ":3:1: "),
        (PACKETS, "--chip"),
        (".chip navi31\nNOP\n.chip vega10\nNOP\n", "both gfx1100 and gfx900"),
    ],
)
def test_invalid_source_fails(source, message):
    assert message in run_tool("pm4-validate", "-", stdin=source.encode(), code=2).err


def test_the_builder_example():
    text = subprocess.check_output([BUILD / "tests" / "example-build_packets"], text=True)
    assert text == "SET_CONTEXT_REG\nDRAW_INDEX_AUTO\n0 errors\n0 differences\n"

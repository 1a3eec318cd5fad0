"""Tests pm4-record on a mock device, and with Mesa's drivers on its no-op shim."""

import ctypes.util
import os
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from support import BUILD, ROOT, needs_dependency, run_tool

SOURCES = ROOT / "tests" / "record"
MOCK = BUILD / "tests" / "libmock-device.so"
DIFF_OPTIONS = ("--state", "--ignore", "addresses,padding,fences")


def record_mock(directory, function, *options, code=0):
    path = directory / "mock.pm4k"
    options = ("-o", path, "--simulate", "navi21", "--shim", MOCK, *options)
    client = (sys.executable, SOURCES / "mock_client.py", function)
    return path, run_tool("pm4-record", *options, "--", *client, code=code)


def list_values(path, code=0):
    packets = run_tool("pm4-dump", "--json", path, code=code).records("packet")
    return [write["value"] for packet in packets for write in packet["writes"]]


def read_stored_bytes(path):
    directory = path.with_suffix("")
    run_tool("pm4-pack", "--extract", directory, path)
    return b"".join(file.read_bytes() for file in directory.iterdir())


@pytest.mark.parametrize(
    "function, expected_values",
    [
        ("reuse_address", [1, 2, 3]),
        ("bind_sparse_ranges", [2, 1, 4, 5]),
        ("use_two_devices", [1, 2, 3]),
        ("upload_in_earlier_submission", [1, 0]),
    ],
)
def test_calls_read_the_memory_of_their_submission(tmp_path, function, expected_values):
    assert list_values(record_mock(tmp_path, function)[0]) == expected_values


def test_records_each_submission_of_threads_and_processes_once(tmp_path):
    path, _ = record_mock(tmp_path, "use_threads_and_processes")
    assert sorted(list_values(path)) == list(range(81))


def test_records_the_chip_and_every_engine(tmp_path):
    path, _ = record_mock(tmp_path, "use_every_engine")
    buffers = run_tool("pm4-dump", "--json", path).records("buffer")
    assert [buffer["engine"] for buffer in buffers] == ["gfx", "compute", "sdma", "video"]
    assert {buffer["chip"] for buffer in buffers} == {"gfx1030"}


@pytest.mark.parametrize("options", [(), ("--all-memory",)])
def test_stores_unreachable_bytes_only_on_request(tmp_path, options):
    path, _ = record_mock(tmp_path, "reuse_address", *options)
    assert (struct.pack("<I", 0x5EC2E7) in read_stored_bytes(path)) == bool(options)


@pytest.mark.parametrize(
    "function, message, dump_code",
    [
        ("kill_program", "signal 9", 0),
        ("terminate_recorder", "signal 15", 0),
        ("create_user_queue", "user queue", 1),
        ("create_kfd_queue", "KFD", 1),
        ("call_unmappable_buffer", "0x200000 in submission 0 cannot be mapped", 1),
    ],
)
def test_reports_a_failure_and_keeps_the_submissions(tmp_path, function, message, dump_code):
    path, result = record_mock(tmp_path, function, code=1)
    assert message in result.err
    assert list_values(path, dump_code) == [1]


@pytest.mark.parametrize(
    "arguments, message",
    [
        (("true",), "nothing was recorded"),
        (("/nonexistent",), "cannot run"),
        (("--simulate", "mi300x", "true"), "cannot simulate mi300x"),
        (("--simulate", "gfx9", "--shim", __file__, "true"), "not a shared library"),
    ],
)
def test_keeps_the_old_file_if_nothing_is_recorded(tmp_path, arguments, message):
    path = tmp_path / "old.pm4k"
    path.write_text("old")
    assert message in run_tool("pm4-record", "-o", path, *arguments, code=2).err
    assert path.read_text() == "old"


needs_drivers = needs_dependency(
    "Mesa with its development files",
    shutil.which("glslangValidator")
    and any(Path("/usr/share/vulkan/icd.d").glob("radeon*"))
    and any(Path("/usr/lib").glob("*/dri/radeonsi_dri.so"))
    and all(Path("/usr/include", name).is_dir() for name in ("EGL", "GLES3", "vulkan")),
)
needs_shim = pytest.mark.skipif(
    not os.environ.get("PM4KIT_SHIM") and not ctypes.util.find_library("amdgpu_noop_drm_shim"),
    reason="Mesa's no-op shim is not installed, and PM4KIT_SHIM is not set",
)


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    directory = tmp_path_factory.mktemp("scenes")
    for command in (
        ("cc", SOURCES / "gl_scene.c", "-o", "gl", "-lEGL", "-lGLESv2"),
        ("cc", SOURCES / "vulkan_scene.c", "-o", "vulkan", "-lvulkan"),
        ("glslangValidator", "-V", SOURCES / "sample.comp", "-o", "sample.spv"),
    ):
        subprocess.run(command, cwd=directory, check=True)
    return {"gl": [directory / "gl"], "vulkan": [directory / "vulkan", directory / "sample.spv"]}


@needs_shim
@needs_drivers
@pytest.mark.parametrize("api", ["gl", "vulkan"])
@pytest.mark.parametrize("chip", ["gfx9", "gfx10.3", "gfx11", "gfx12"])
def test_a_rerun_is_equal_and_each_variant_differs(tmp_path, scenes, api, chip):
    def record_scene(variant, code=0):
        path = tmp_path / f"{variant}.pm4k"
        run_tool("pm4-record", "-o", path, "--simulate", chip, *scenes[api], variant, code=code)
        return path

    golden = record_scene("golden", None if chip == "gfx12" else 0)
    if not golden.exists():
        pytest.skip("the installed driver or shim does not support gfx12")
    assert golden.stat().st_size < 200_000
    stored_bytes = read_stored_bytes(golden)
    assert b"T" * 16 not in stored_bytes and struct.pack("<f", 0.123) not in stored_bytes
    for variant in ("rerun", "shader", "texture", "sampler", "barrier"):
        path = record_scene(variant)
        run_tool("pm4-validate", path)
        run_tool("pm4-diff", *DIFF_OPTIONS, golden, path, code=int(variant != "rerun"))

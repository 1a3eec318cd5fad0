"""Tests pm4-dump's description of a thread-trace setup."""

from support import MESA, Case, read_tsv, run_tool, unpack_dwords

GFX9_SETUP = """
.chip gfx942
.engine compute
SET_UCONFIG_REG GRBM_GFX_INDEX=0x40020000
SET_UCONFIG_REG SQ_THREAD_TRACE_BASE=0x12345 SQ_THREAD_TRACE_SIZE=0x100 SQ_THREAD_TRACE_MASK=0x501
SET_UCONFIG_REG SQ_THREAD_TRACE_TOKEN_MASK=0xFFBFEF
SET_UCONFIG_REG SQ_THREAD_TRACE_BASE2=7
SET_UCONFIG_REG SQ_THREAD_TRACE_MODE=0x240000
SET_UCONFIG_REG GRBM_GFX_INDEX=0xE0000000
SET_UCONFIG_REG SQ_THREAD_TRACE_MODE=0x200001
SET_UCONFIG_REG SQ_THREAD_TRACE_MODE=0
"""


class TraceSetup(Case):
    def test_radv_setups_equal_the_writes_that_mesas_parser_finds(self):
        for name in ("gfx11-navi31", "gfx12-gfx1201"):
            with self.subTest(name):
                path = MESA / f"{name}-radv-spm-setup.bin"
                registers, expected = {}, []
                for row in read_tsv(path.with_suffix(".regs.tsv")):
                    registers[row["register"].removeprefix("SQ_THREAD_TRACE_")] = int(
                        row["value"], 0
                    )
                    if row["register"] == "SQ_THREAD_TRACE_CTRL":
                        high = registers.get("BUF0_BASE_HI", registers["BUF0_SIZE"]) & 15
                        low = registers.get("BUF0_BASE_LO", registers.get("BUF0_BASE"))
                        se = registers["GRBM_GFX_INDEX"] >> 16 & 0xFF
                        expected.append(
                            (se, registers["MASK"] >> 4 & 15, hex(high << 44 | low << 12), 4096)
                        )
                self.assertGreaterEqual(len(expected), 4)
                chip = f"--chip={name.split('-')[1]}"
                records = run_tool("pm4-dump", chip, "--thread-trace", "--json", path).records()
                self.assertEqual(
                    [(row["se"], row["cu"], row["address"], row["bytes"]) for row in records],
                    expected,
                )
                self.assertEqual(
                    records[0]["register_classes"],
                    "SQDEC SHDEC GFXUDEC COMP CONTEXT CONFIG".split(),
                )
                setup = run_tool("pm4-dump", chip, "--thread-trace", path).out
                self.assertTrue(run_tool("pm4-dump", chip, path).out.endswith(setup))

    def test_gfx10_writes_the_registers_with_copy_data(self):
        path = MESA / "gfx10.3-navi21-radv-spm-setup.bin"
        dwords = unpack_dwords(path.read_bytes())
        copies = [
            dwords[index : index + 5] for index, dword in enumerate(dwords) if dword == 0xC0044000
        ]
        expected = [copy[2] << 12 for copy in copies if copy[4] == 0x2340]
        records = run_tool("pm4-dump", "--chip=navi21", "--thread-trace", "--json", path).records()
        self.assertGreater(len(expected), 1)
        self.assertEqual([int(row["address"], 0) % (1 << 44) for row in records], expected)

    def test_a_gfx9_setup_and_a_broadcast_with_unknown_values(self):
        path = self.directory / "setup.bin"
        run_tool("pm4-asm", self.write_file("setup.pm4s", GFX9_SETUP), "-o", path)
        first, second = run_tool(
            "pm4-dump", "--chip=gfx942", "--thread-trace", "--json", path
        ).records()
        expected = {
            "se": 2,
            "sa": 0,
            "cu": 1,
            "simd_mask": 5,
            "address": "0x700012345000",
            "bytes": 1 << 20,
        }
        expected |= {"stages": ["CS"], "excluded_tokens": ["WAVE_ALLOC", "PERF"]}
        self.assertEqual({key: first[key] for key in expected}, expected)
        self.assertEqual(
            {key: second[key] for key in expected}, dict.fromkeys(expected) | {"stages": ["PS"]}
        )

    def test_a_stream_without_a_setup(self):
        result = run_tool("pm4-dump", "--thread-trace", MESA / "gfx11-navi31-radv-spm-stop.bin")
        self.assertEqual(result.out, "")
        self.assertIn("no thread-trace setup", result.err)

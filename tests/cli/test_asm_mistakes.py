"""pm4-asm rejects source whose result would differ from what its author meant."""

from support import Case, pack_dwords, run_tool, unpack_dwords

NOP = 0xFFFF1000


def assemble(source: str, code: int = 0):
    return run_tool("pm4-asm", "--chip", "navi31", "-", stdin=source.encode(), code=code)


class LikelyMistakes(Case):
    def test_mistakes_are_errors(self) -> None:
        for source, message in (
            ("NOP; NOP; NOP", ":1:4: ';' starts a comment"),
            ("nop;nop", "';' starts a comment"),
            ("NUM_INSTANCES NUM_INSTANCES=1 ; DRAW_INDEX_AUTO INDEX_COUNT=3", "';' starts"),
            ("DISPATCH_DIRECT DIM_X=1; DIM_Y=2", "';' starts a comment"),
            (".dword 1; 2; 3", "';' starts a comment"),
            ("NOP; .dword 1", "';' starts a comment"),
            ("SET_CONTEXT_REG PA_CL_VPORT_XSCALE=0,5", "use a decimal point"),
            ("SET_CONTEXT_REG PA_CL_VPORT_XSCALE=-1,25\nNOP", "use a decimal point"),
            ("DRAW_INDEX_AUTO INDEX_COUNT=1,200", "a comma separates two values"),
            (".dword 00000200", "00000200 has a leading zero"),
            ("NUM_INSTANCES NUM_INSTANCES=010", "leading zero"),
            ("SET_SH_REG 0xb900=1", "expects the dword address 0x2e40"),
            ("SET_CONTEXT_REG 0x28800=1", "expects the dword address 0xa200"),
            ("SET_SH_REG COMPUTE_NUM_THREAD_X=64.0", "COMPUTE_NUM_THREAD_X is not a float"),
            ("SET_SH_REG COMPUTE_NUM_THREAD_X=64 1.0", "COMPUTE_NUM_THREAD_Y is not a float"),
        ):
            with self.subTest(source):
                self.assertIn(message, assemble(source, code=2).err)

    def test_similar_source_is_valid(self) -> None:
        for source, expected in (
            ("NOP; padding\nNOP;\n; NOP\n", [NOP, NOP]),
            ("NOP ; 1 dword of padding", [NOP]),
            (".dword 0xffff1000 ; NOP", [NOP]),
            (".dword 1,2 0", [1, 2, 0]),
            ("SET_SH_REG COMPUTE_NUM_THREAD_X=64,1,1", [0xC0037600, 0x207, 64, 1, 1]),
            ("SET_SH_REG COMPUTE_USER_DATA_0=0.5", [0xC0017600, 0x240, 0x3F000000]),
            ("SET_CONTEXT_REG PA_CL_VPORT_XSCALE=0, 2", [0xC0026900, 0x10F, 0, 0x40000000]),
        ):
            with self.subTest(source):
                self.assertEqual(unpack_dwords(assemble(source).data), expected)

    def test_a_stream_with_a_byte_address_round_trips(self) -> None:
        stream = pack_dwords([0xC0017600, 0x8D00, 1, 0xC003BA00, 0x240, 1, 0x8D00, 2])
        options = "--chip", "navi31", "--input-format", "raw"
        source = run_tool("pm4-dump", "--asm", *options, "-", stdin=stream, code=None).out
        self.assertEqual(assemble(source).data, stream)

"""Writes dwords as the kernel, Mesa, umr, PAL and aqlprofile print them. All of it is synthetic."""

import json
import struct
from collections.abc import Callable, Iterator, Sequence

Words = Sequence[int]
NOP = 0xFFFF1000


def split_packets(words: Words) -> Iterator[tuple[int, Words]]:
    index = 0
    while index < len(words):
        length = 1 if words[index] in (NOP, 0x80000000) else (words[index] >> 16 & 0x3FFF) + 2
        yield index, words[index : index + length]
        index += length


def split_rows(words: Words, width: int) -> Iterator[tuple[int, Words]]:
    return ((index, words[index : index + width]) for index in range(0, len(words), width))


def format_spaced(words: Words) -> str:
    return " ".join(f"{word:08x}" for word in words)


def format_hex_lines(words: Words) -> str:
    return "".join(f"{word:08x}\n" for word in words)


def format_c_array(words: Words) -> str:
    body = "".join(
        "    " + " ".join(f"0x{w:08x}," for w in row) + "\n" for _, row in split_rows(words, 6)
    )
    return f"static const uint32_t ib[{len(words)}] = {{\n{body}}};\n"


def format_gdb(words: Words) -> str:
    return "".join(
        f"0x{0x555555558040 + 4 * index:x} <ib+{4 * index}>:"
        + "".join(f"\t0x{w:08x}" for w in row)
        + "\n"
        for index, row in split_rows(words, 4)
    )


def format_kernel_log(words: Words) -> str:
    return "".join(
        f"[{97.5 + index / 64:12.6f}] amdgpu 0000:03:00.0: amdgpu: "
        f"ib[{index}]: {format_spaced(row)}\n"
        for index, row in split_rows(words, 4)
    )


def format_json(words: Words) -> str:
    return json.dumps({"name": "ib", "words": [f"0x{word:08x}" for word in words]}, indent=1)


def format_devcoredump_ring(name: str, words: Words, rptr: int, wptr: int) -> str:
    return (
        f"ring name: {name}\nRptr: {rptr:#x} Wptr: {wptr:#x} RB mask: {len(words) - 1:x}\n"
        f"Ring size in dwords: {len(words)}\nRing contents\nOffset \t Value\n"
    ) + "".join(f"{4 * index:#x} \t {word:#x}\n" for index, word in enumerate(words))


def format_devcoredump_ib(number: int, address: int, words: Words, size: int | None = None) -> str:
    title = f"\nIB #{number} {address:#x} {len(words) if size is None else size} dw\n"
    return title + "".join(f"0x{word:08x}\n" for word in words)


def format_devcoredump(words: Words) -> str:
    return "**** AMDGPU Device Coredump ****\nversion: 1\n" + format_devcoredump_ib(
        0, 0x800000010000, words
    )


def format_mesa_packets(words: Words, indent: str = "") -> str:
    return "".join(
        f"{indent}{packet[0]:08x} \x1b[1;36mPACKET\x1b[0m:\n"
        + "".join(f"{indent}{w:08x}         \x1b[1;33mREG\x1b[0m <- {w}\n" for w in packet[1:])
        for _, packet in split_packets(words)
    )


def format_mesa_section(body: str, title: str = "Main IB", engine: str = "GFX") -> str:
    dashes = "-" * 18
    return (
        f"{dashes} {title} begin - {engine} {dashes}\n{body}"
        f"-{dashes} {title} end - {engine} -{dashes}\n"
    )


def format_mesa(words: Words) -> str:
    return format_mesa_section(format_mesa_packets(words))


def format_umr(words: Words) -> str:
    lines = [f"Decoding IB at 0x1@0x800000 from 0x0@0x0 of {len(words)} words (type 4)\n"]
    for index, packet in split_packets(words):
        for i, word in enumerate(packet):
            text = "|---> FIELD=0" if i else f"Opcode {word >> 8 & 0xFF:#x} [PKT3_X] (1 words)"
            lines.append(
                f"[0x1@0x00800000 + 0x{4 * (index + i):04x}]\t[        0x{word:08x}]\t{text}\n"
            )
    return "".join(lines) + "Done decoding IB\n"


def format_umr_old(words: Words) -> str:
    return (
        f"Dumping IB at (gfxhub) VMID:1 0x800000 of {len(words)} words from ring[5]\n"
        + "".join(
            f"IB[1@0x800000 + 0x{4 * index:<4x}] = 0x{word:08x} ... word\n"
            for index, word in enumerate(words)
        )
        + "End of IB\n"
    )


def format_umr_test_log(words: Words) -> str:
    """A ring that calls the words in VRAM, which VMID 0 sees without a page table."""
    ring = [0, 8, 8, 0xC0023F00, 0x1000, 0x80, len(words)] + [NOP] * 252
    data = struct.pack(f"<{len(words)}I", *words)
    return (
        "RINGDATA = { " + ", ".join(f"{word:#x}" for word in ring) + " }\n"
        "MMIO@0xa600 = { 0x8000 } ; gfx1100.regGCMC_VM_FB_LOCATION_BASE\n"
        "MMIO@0xa604 = { 0x80ff } ; gfx1100.regGCMC_VM_FB_LOCATION_TOP\n"
    ) + "".join(
        f"VRAM@{0x1000 + index:#x} = {{{data[index : index + 4096].hex()}}}\n"
        for index in range(0, len(data), 4096)
    )


def format_pal_text(words: Words, title: str = "Universal Queue - DE") -> str:
    return f"# {title} Command length = {len(words)}\n" + "".join(f"0x{w:08x}\n" for w in words)


def format_aqlprofile(words: Words) -> str:
    return "".join(
        f"'BuildPacket' size({len(packet)})   : {format_spaced(packet)}\n"
        for _, packet in split_packets(words)
    )


def format_kfd(words: Words) -> str:
    lines = (f"  {4 * index:08x}: {format_spaced(row)}\n" for index, row in split_rows(words, 8))
    return "Node 1, gpu_id 1576:\n" + "".join(lines)


# The last buffer of each format contains the dwords.
TEXT_FORMATS: dict[str, Callable[[Words], str]] = {
    "hex": format_hex_lines,
    "c-array": format_c_array,
    "gdb": format_gdb,
    "kernel-log": format_kernel_log,
    "json": format_json,
    "devcoredump": format_devcoredump,
    "mesa": format_mesa,
    "umr": format_umr,
    "umr-old": format_umr_old,
    "umr-recording": format_umr_test_log,
    "pal-text": format_pal_text,
    "aqlprofile": format_aqlprofile,
    "kfd": format_kfd,
}

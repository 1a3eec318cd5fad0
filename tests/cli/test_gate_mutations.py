"""Mutates each packet of encoded counter programs. A mutant must fail `pm4-validate --strict
--config`, or measure the same as the original in the independent hardware model."""

import json
import os
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from counter_hardware import measure_pmc, measure_spm, split_packets
from support import pack_dwords, run_tool, unpack_dwords

SEED = int(os.environ.get("PM4KIT_MUTATION_SEED", "17"))
STREAM_NAMES = {"spm": ("begin", "end"), "pmc": ("start", "read", "stop")}

# Sparse topologies and units keep the programs, and so the test, short.
GFX9_SPM = ["SQ:4", "SQ:3", "TCC:17[1]", "TCC:19[1]", "SPI:52", {"name": "CPC:25", "depth": 32}]
GFX9_PMC = ["SQ:4", "SQ:3", "TCC:17[0-1]", "TCC:19[1]", "TCP:9[2]", "GRBM:2"]
RDNA_SPM = [
    {"block": "SQ", "event": 4, "se": 0},
    {"block": "TCP", "event": 9, "se": 0, "sa": 1, "instance": 3},
    {"block": "TA", "event": 15, "se": 0, "sa": 0, "instance": 2, "depth": 32},
    "GL2C:3[1]",
    "GL2C:2[1]",
    "GL2C:1[5]",
]
RDNA_PMC = ["SQ:4", "GL2C:3[0-1]", "GL2C:2[1]", "TA:15[1]", "GRBM:2"]
SMALL_RDNA = {"se_per_xcc": 2, "cu": 16}
PROGRAMS: list[tuple[str, str, list[Any], dict[str, int], dict[str, Any]]] = [
    ("gfx701", "pmc", GFX9_PMC, {"se_per_xcc": 2}, {}),
    ("gfx803", "pmc", GFX9_PMC, {"se_per_xcc": 2}, {}),
    ("gfx900", "pmc", GFX9_PMC, {"se_per_xcc": 2}, {}),
    ("gfx942", "pmc", GFX9_PMC, {"xcc": 2, "se_per_xcc": 2}, {}),
    ("gfx906", "spm", GFX9_SPM, {}, {}),
    ("gfx90a", "spm", GFX9_SPM, {}, {}),
    ("gfx942", "spm", GFX9_SPM, {}, {}),
    *(
        (chip, kind, counters, SMALL_RDNA, {})
        for chip in ("gfx1010", "gfx1030", "gfx1100", "gfx1151", "gfx1201")
        for kind, counters in (("pmc", RDNA_PMC), ("spm", RDNA_SPM))
    ),
    ("gfx1101", "spm", RDNA_SPM, SMALL_RDNA, {"engine": "compute"}),
]


def generate_mutants(words: list[int], generator: random.Random) -> Iterator[tuple[str, list[int]]]:
    """Removes and duplicates each packet, zeroes its last dword, and flips single bits in it."""
    for offset, packet in split_packets(words):
        variants = {"removed": [], "duplicated": packet * 2, "zeroed": [*packet[:-1], 0]}
        indices = [len(packet) - 1, *generator.choices(range(len(packet)), k=1 + len(packet) // 4)]
        for index in indices:
            bit = generator.randrange(32)
            flipped = packet.copy()
            flipped[index] ^= 1 << bit
            variants[f"bit {bit} of dword {index} flipped"] = flipped
        for name, variant in variants.items():
            if variant != packet:
                description = f"{offset} ({' '.join(f'{word:x}' for word in packet[:7])}) {name}"
                yield description, words[:offset] + variant + words[offset + len(packet) :]


def find_passing_directories(config: Path, directories: list[Path]) -> set[Path]:
    result = run_tool(
        "pm4-validate", "--strict", "--json", "--config", config, *directories, code=None
    )
    findings = [record for record in result.records("finding") if record["severity"] != "note"]
    checked = {
        Path(line.split(": ")[0]).parent
        for line in result.err.splitlines()
        if " packets for " in line
    }
    return checked - {Path(finding["file"]).parent for finding in findings}


@pytest.mark.parametrize(
    "chip, kind, counters, topology, options",
    PROGRAMS,
    ids=[f"{row[0]}-{row[1]}" for row in PROGRAMS],
)
def test_each_mutant_fails_or_measures_the_same(
    tmp_path: Path,
    chip: str,
    kind: str,
    counters: list[Any],
    topology: dict[str, int],
    options: dict[str, Any],
) -> None:
    config = {
        "chip": chip,
        "kind": kind,
        "counters": counters,
        "topology": topology,
        "options": options,
    }
    original = tmp_path / "original"
    run_tool("pm4-encode", "-", "-o", original, stdin=json.dumps(config).encode())
    run_tool("pm4-validate", "--strict", original)
    names = STREAM_NAMES[kind]
    streams = [unpack_dwords((original / f"{name}.bin").read_bytes()) for name in names]

    def measure(program: list[list[int]]) -> object:
        if kind == "pmc":
            return measure_pmc(chip, program, topology.get("xcc", 1))
        return measure_spm(chip, program, chip.startswith("gfx1") and not options)

    generator = random.Random(f"{SEED} {chip} {kind}")
    mutants: dict[Path, tuple[str, list[list[int]]]] = {}
    for index, name in enumerate(names):
        for description, words in generate_mutants(streams[index], generator):
            directory = tmp_path / str(len(mutants))
            directory.mkdir()
            (directory / f"{name}.bin").write_bytes(pack_dwords(words))
            for path in original.glob("*.bin"):
                if path.stem != name:
                    (directory / path.name).hardlink_to(path)
            program = [*streams[:index], words, *streams[index + 1 :]]
            mutants[directory] = f"{name}.bin:{description}", program

    passing = find_passing_directories(original / "plan.yaml", [original, *mutants])
    passing.remove(original)
    expected = measure(streams)
    print(f"{chip} {kind}: {len(mutants)} mutants, {len(passing)} pass the gate")
    undetected = [
        mutants[path][0] for path in sorted(passing) if measure(mutants[path][1]) != expected
    ]
    assert not undetected, "\n".join(undetected)

    # The model must be sensitive, or the assertion above is vacuous.
    removals = [
        program
        for path, (description, program) in mutants.items()
        if path not in passing and description.endswith("removed")
    ]
    sample = generator.sample(removals, 12)
    assert sum(measure(program) != expected for program in sample) >= len(sample) // 2

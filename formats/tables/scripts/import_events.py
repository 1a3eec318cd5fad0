#!/usr/bin/python3
"""Regenerates data/events_headers.tsv from the enum headers of PAL and the kernel."""

import argparse
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from chip_sets import ChipSets, each_chip
from tablegen import Row, fail, read_tsv

DATA = Path(__file__).resolve().parents[1] / "data"
HEADER = """\
# GPU events from the headers in event_sources.tsv, written by scripts/import_events.py.
# The headers are under the MIT licence, Copyright (c) Advanced Micro Devices, Inc.
block\tname\tnumbers
"""
SUFFIXED = re.compile(r"(\w+?)__((?:[SC]I__)*[A-Z0-9]+(?:_[A-Z0-9]+)*)")
PLACEHOLDER = re.compile(r"RESERVED|UNUSED|DUMMY|(^|_)SPARE(_|\d|$)|_EVENT_\d+$")

Numbers = dict[str, int]
Lists = dict[tuple[int, str], Numbers]  # by chip and block


def read_header(source: Row, kernel: Path, pal: Path) -> str:
    if source["pal"]:
        return subprocess.check_output(
            ["git", "-C", str(pal), "show", f"{source['pal']}:{source['header']}"], text=True
        )
    return (kernel / "drivers/gpu/drm/amd/include" / source["header"]).read_text()


def normalize_event_name(spelled: str, prefixes: list[str]) -> str:
    name = re.sub(r"(^|(?<=_))PERF_(SEL_)?", "", spelled.upper(), count=1)
    name = re.sub("_+", "_", name.replace("GRBM_SE0_", "GRBM_SE_"))
    if name.startswith(tuple(prefix + "_" for prefix in prefixes)):
        return name
    return f"{prefixes[0]}_{name.removeprefix('GE_')}"


def parse_header_lists(text: str, source: Row, sets: ChipSets) -> Lists:
    bodies = dict(re.findall(r"typedef enum (\w+)\s*\{(.*?)\}", text, re.S))
    suffixes = dict(pair.split("=") for pair in source["suffixes"].split())
    lists: Lists = defaultdict(dict)
    for row in read_tsv(DATA / "event_enums.tsv"):
        body = bodies.get(row["enum"], "")
        with_block = sets.parse(source["chips"], source.location) & sets.parse(
            row["only"] or source["chips"], row.location
        )
        for spelled, number in re.findall(r"(\w+)\s*=\s*(0x\w+|\d+)", body):
            chips = with_block
            if source["pal"] and (parts := SUFFIXED.fullmatch(spelled)):
                spelled, suffix = parts.groups()
                chips &= sets.parse(suffixes[suffix], source.location) if suffix in suffixes else 0
            name = normalize_event_name(spelled, row["prefixes"].split())
            if not PLACEHOLDER.search(name):
                for chip in each_chip(chips):
                    lists[chip, row["block"]].setdefault(name, int(number, 0))
    return lists


def read_rocm_lists(sets: ChipSets) -> Lists:
    lists: Lists = defaultdict(dict)
    for row in read_tsv(DATA / "events_rocm.tsv"):
        for spelled, number in (group.split("=") for group in row["numbers"].split()):
            for chip in each_chip(sets.parse(spelled, row.location)):
                lists[chip, row["block"]][row["name"]] = int(number)
    return lists


def count_conflicts(preferred: Numbers, other: Numbers) -> tuple[int, int]:
    """Returns the counts of names with different numbers, and of names in both lists."""
    common = preferred.keys() & other.keys()
    return sum(preferred[name] != other[name] for name in common), len(common)


def fill_gaps(preferred: Numbers, other: Numbers) -> None:
    """Add the missing events of `other` to `preferred`, unless their common events conflict."""
    differing, common = count_conflicts(preferred, other)
    if not preferred or (common and not differing):
        used_numbers = set(preferred.values())
        preferred.update(
            {
                name: number
                for name, number in other.items()
                if name not in preferred and number not in used_numbers
            }
        )


def find_rocm_names(headers: Lists, rocm: Lists, sets: ChipSets) -> Lists:
    """ROCm's names, for the chips of a generation on which the headers have the same event."""
    spellings: Lists = defaultdict(dict)
    for (chip, block), names in rocm.items():
        own = {number: name for name, number in headers.get((chip, block), {}).items()}
        for relative in each_chip(sets.relatives(chip)):
            rocm_numbers = headers.get((relative, block), {})
            if (relative, block) not in rocm:
                spellings[relative, block].update(
                    {
                        name: number
                        for name, number in names.items()
                        if number in own and rocm_numbers.get(own[number]) == number
                    }
                )
    return spellings


def find_events_missing_from_rocm(
    headers: Lists, sets: ChipSets
) -> Iterator[tuple[int, str, str, int, bool]]:
    """Chip, block, name and number of what ROCm lacks, and whether the name is in ROCm's style."""
    rocm = read_rocm_lists(sets)
    spellings = find_rocm_names(headers, rocm, sets)
    for (chip, block), names in headers.items():
        known = rocm.get((chip, block), {})
        if count_conflicts(known, names)[0]:
            fail(f"{sets.spell(chip)} {block}", "the headers and ROCm disagree on a number")
        spelled = spellings.get((chip, block), {})
        for name, number in (spelled | names).items():
            if name not in known:
                yield chip, block, name, number, name in spelled


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernel", type=Path, help="the unpacked linux-source-6.12")
    parser.add_argument("pal", type=Path, help="a clone of GPUOpen-Drivers/pal")
    options = parser.parse_args()
    sets = ChipSets(DATA)
    headers: Lists = defaultdict(dict)
    for source in read_tsv(DATA / "event_sources.tsv"):
        text = read_header(source, options.kernel, options.pal)
        for key, names in parse_header_lists(text, source, sets).items():
            fill_gaps(headers[key], names)
    rows: dict[tuple[str, str], dict[int, int]] = defaultdict(lambda: defaultdict(int))
    goes_first = set()
    for chip, block, name, number, in_rocm_style in find_events_missing_from_rocm(headers, sets):
        rows[block, name][number] |= chip
        if in_rocm_style:
            goes_first.add(name)
    order = sorted(rows, key=lambda key: (key[0], key[1] not in goes_first))
    (DATA / "events_headers.tsv").write_text(
        HEADER
        + "".join(
            f"{block}\t{name}\t"
            + " ".join(
                f"{sets.spell(chips)}={number}" for number, chips in rows[block, name].items()
            )
            + "\n"
            for block, name in order
        )
    )


if __name__ == "__main__":
    main()

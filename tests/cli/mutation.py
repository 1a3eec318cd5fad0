#!/usr/bin/python3
"""Corrupts one count or dword in Mesa's buffers and prints pm4-validate's detection rate."""

import argparse
import random
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from support import MESA, pack_dwords, run_tool, read_tsv, unpack_dwords

KINDS = ("Count raised by one", "Count lowered by one", "Dword dropped", "Dword inserted")
NOP = 0x10


@dataclass
class Mutant:
    kind: str
    words: list[int]
    near: range  # the mutated packet and its two neighbours, as offsets in `words`
    packet: range  # the mutated packet alone


def split_packets(words: list[int]) -> Iterator[range]:
    offset = 0
    while offset < len(words):
        length = (
            1 if words[offset] in (0xFFFF1000, 0x80000000) else (words[offset] >> 16 & 0x3FFF) + 2
        )
        yield range(offset, offset + length)
        offset += length


def generate_mutants(
    words: list[int], rng: random.Random, mutants_per_kind: int
) -> Iterator[Mutant]:
    """Yields `mutants_per_kind` mutants of every kind, in packets other than padding."""
    spans = list(split_packets(words))
    targets = [
        i for i, span in enumerate(spans) if len(span) > 1 and words[span.start] >> 8 & 0xFF != NOP
    ]
    for kind in KINDS * mutants_per_kind:
        i = rng.choice(targets)
        span, mutated = spans[i], list(words)
        index, header = rng.choice(span), words[span.start]
        if kind == "Dword dropped":
            del mutated[index]
        elif kind == "Dword inserted":
            mutated.insert(index, rng.choice((rng.getrandbits(32), 0, words[index])))
        else:
            count = (header >> 16) + (1 if kind == "Count raised by one" else -1)
            mutated[span.start] = header & 0xC000FFFF | (count & 0x3FFF) << 16
        growth = len(mutated) - len(words)
        before, after = spans[max(i - 1, 0)], spans[min(i + 1, len(spans) - 1)]
        yield Mutant(
            kind,
            mutated,
            range(before.start, after.stop + growth),
            range(span.start, span.stop + growth),
        )


def score_mutants(
    directory: Path, row: dict[str, str], batch: list[Mutant], has_chip: bool, show: bool
) -> Counter[tuple[str, str]]:
    paths = [directory / f"{i}.bin" for i in range(len(batch))]
    for path, mutant in zip(paths, batch):
        path.write_bytes(pack_dwords(mutant.words))
    options = ["--chip", row["chip"], "--engine", row["engine"]] if has_chip else []
    errors: dict[str, list[int]] = {str(path): [] for path in paths}
    for finding in run_tool("pm4-validate", "--json", *options, *paths, code=1).records("finding"):
        if finding["severity"] == "error":
            errors[finding["file"]] += [finding["offset"]] * finding["count"]
    totals: Counter[tuple[str, str]] = Counter()
    for offsets, mutant in zip(errors.values(), batch):
        is_near = bool(offsets) and offsets[0] in mutant.near
        results = {
            "mutants": True,
            "caught": bool(offsets),
            "near": is_near,
            "exact": is_near and offsets[0] in mutant.packet,
            "alone": len(offsets) == 1,
        }
        totals.update(
            (kind, name)
            for kind in (mutant.kind, "All")
            for name, is_true in results.items()
            if is_true
        )
        if show and not (is_near and results["alone"]):
            print(
                row["file"],
                mutant.kind,
                mutant.packet.start,
                offsets,
                *(
                    f"{word:x}"
                    for word in mutant.words[mutant.packet.start : mutant.near.stop][:24]
                ),
            )
    return totals


def run_campaign(
    seed: int, mutants_per_kind: int, has_chip: bool, show: bool = False
) -> Counter[tuple[str, str]]:
    rng = random.Random(seed)
    totals: Counter[tuple[str, str]] = Counter()
    with tempfile.TemporaryDirectory() as directory:
        for row in read_tsv(MESA / "MANIFEST.tsv"):
            batch = list(
                generate_mutants(
                    unpack_dwords((MESA / row["file"]).read_bytes()), rng, mutants_per_kind
                )
            )
            totals += score_mutants(Path(directory), row, batch, has_chip, show)
    return totals


def format_report(totals: Counter[tuple[str, str]]) -> str:
    lines = [
        "| Damage | Mutants | Exit 1 | First error within one packet | In the very packet "
        "| No second error |",
        "|---|---|---|---|---|---|",
    ]
    for kind in (*KINDS, "All"):
        count = totals[kind, "mutants"]
        percentages = (
            f"{totals[kind, name] / count:.1%}" for name in ("caught", "near", "exact", "alone")
        )
        lines.append(f"| {kind} | {count} | {' | '.join(percentages)} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=10, help="mutants of each kind and buffer")
    parser.add_argument("--infer", action="store_true", help="give neither --chip nor --engine")
    parser.add_argument("--show", action="store_true", help="list misses and follow-on errors")
    options = parser.parse_args()
    print(format_report(run_campaign(options.seed, options.count, not options.infer, options.show)))


if __name__ == "__main__":
    main()

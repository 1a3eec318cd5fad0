"""Sets of chips in the notation of the event tables: comma-separated chips and generations."""

from functools import cache
from pathlib import Path

from tablegen import fail, read_tsv


class ChipSets:
    """Turns such a list into the bits of a pm4k_chip_set, and back."""

    def __init__(self, data: Path) -> None:
        generation = {row["set"]: row["generation"] for row in read_tsv(data / "register_sets.tsv")}
        self.chips: dict[str, int] = {}
        self.generations: dict[str, int] = {}
        for index, row in enumerate(read_tsv(data / "chips.tsv")):
            self.chips[row["name"]] = 1 << index
            name = generation[row["set"]]
            self.generations[name] = self.generations.get(name, 0) | 1 << index
        self._parsed = self.chips | self.generations

    def parse(self, text: str, location: str) -> int:
        if text not in self._parsed:
            if "," not in text:
                fail(location, f"unknown chip {text}")
            chips = 0
            for name in text.split(","):
                chips |= self.parse(name, location)
            self._parsed[text] = chips
        return self._parsed[text]

    def spell(self, chips: int) -> str:
        names = []
        for name, members in (self.generations | self.chips).items():
            if chips & members == members:
                names.append(name)
                chips &= ~members
        return ",".join(names)

    def relatives(self, chips: int) -> int:
        """All chips of the generations that these belong to."""
        return sum(members for members in self.generations.values() if members & chips)


@cache
def each_chip(chips: int) -> tuple[int, ...]:
    """The set's members, each as a set of one."""
    return tuple(1 << bit for bit in range(chips.bit_length()) if chips >> bit & 1)

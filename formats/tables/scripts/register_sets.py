"""The register sets, and the notation for a selection of them."""

from dataclasses import dataclass
from pathlib import Path

from tablegen import fail, read_tsv


@dataclass(frozen=True)
class RegisterSet:
    name: str
    generation: str
    members: tuple[str, ...]
    mesa: str


class RegisterSets:
    """The rows of register_sets.tsv. A set's number is its row index."""

    def __init__(self, source: Path | list[RegisterSet]) -> None:
        """Reads the data directory `source`. Given rows instead, selects among those."""
        self.rows = (
            source
            if isinstance(source, list)
            else [
                RegisterSet(
                    row["set"],
                    row["generation"],
                    tuple(filter(None, row["members"].split(","))),
                    row["mesa"],
                )
                for row in read_tsv(source / "register_sets.tsv")
            ]
        )
        self.generations = list(dict.fromkeys(row.generation for row in self.rows))
        self._numbers = {row.name: number for number, row in enumerate(self.rows)}
        self._parsed: dict[str, list[int]] = {}

    def number(self, name: str, location: str) -> int:
        if name not in self._numbers:
            fail(location, f"unknown register set {name}")
        return self._numbers[name]

    def _get_span(self, name: str, location: str) -> list[int]:
        numbers = [number for number, row in enumerate(self.rows) if row.generation == name]
        return numbers or [self.number(name, location)]

    def parse(self, text: str, location: str) -> list[int]:
        """The sets in a list of sets, generations and ranges, such as "6,9.0-10.3,gfx11+"."""
        if text not in self._parsed:
            numbers: list[int] = []
            for part in text.split(","):
                first, _, last = part.replace("+", "-" + self.rows[-1].name).partition("-")
                numbers += range(
                    self._get_span(first, location)[0],
                    self._get_span(last or first, location)[-1] + 1,
                )
            self._parsed[text] = numbers
        return self._parsed[text]

    def format(self, numbers: list[int]) -> str:
        """The reverse of `parse`."""
        firsts = [self.rows[n].name for n in numbers if n - 1 not in numbers]
        lasts = [self.rows[n].name for n in numbers if n + 1 not in numbers]
        return ",".join(a if a == b else f"{a}-{b}" for a, b in zip(firsts, lasts))

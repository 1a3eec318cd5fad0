"""Shared helpers of the table generators: parsing text tables and writing C arrays."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Generic, NoReturn, TypeVar

NAME_PADDING = 64  # PM4K_NAME_PADDING

T = TypeVar("T", bound=Hashable)


def fail(location: str, message: str) -> NoReturn:
    """Stops the build with a message about a line of a table."""
    raise SystemExit(f"{location}: {message}")


class Row(dict[str, str]):
    """A line of a table, by column name. A cell that holds only `-` reads as empty."""

    location = ""

    def number(self, column: str) -> int:
        """A decimal or 0x cell; 0 if empty."""
        try:
            return int(self[column] or "0", 0)
        except ValueError:
            fail(self.location, f"{column} is not a number: {self[column]}")


def read_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Yields the location and text of each line that is neither blank nor a # comment."""
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            yield f"{path.name}:{number}", line


def read_tsv(path: Path) -> list[Row]:
    """A tab-separated table whose first line, after the comments, names the columns."""
    lines = read_lines(path)
    columns = next(lines)[1].split("\t")
    rows = []
    for location, line in lines:
        cells = line.split("\t")
        if len(cells) != len(columns):
            fail(location, f"{len(cells)} cells, but the table has {len(columns)} columns")
        row = Row(zip(columns, ("" if cell == "-" else cell for cell in cells)))
        row.location = location
        rows.append(row)
    return rows


def c_string(text: str) -> str:
    """A C string literal. Question marks are escaped because of trigraphs."""
    return (
        '"'
        + "".join(
            chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}"
            for byte in text.encode()
        )
        + '"'
    )


class StringPool:
    """NUL-terminated strings in one array, each stored once. Offset 0 is the empty string."""

    def __init__(self) -> None:
        self._offsets = {"": 0}
        self._size = 1

    def add(self, text: str) -> int:
        """The offset of a string."""
        if text not in self._offsets:
            self._offsets[text] = self._size
            self._size += len(text.encode()) + 1
        return self._offsets[text]

    def to_c(self, declaration: str) -> str:
        """The definition, as of `const char pool`, padded at the end for fixed-size copies."""
        lines = "\n".join(
            (f'"{text}' if text.isidentifier() and text.isascii() else c_string(text)[:-1]) + '\\0"'
            for text in self._offsets
        )
        return (
            '#pragma GCC diagnostic ignored "-Woverlength-strings"\n'
            f"{declaration}[{self._size + NAME_PADDING}] =\n{lines};\n"
        )


class SharedRuns(Generic[T]):
    """An array built from runs of items, in which equal runs are stored once."""

    def __init__(self) -> None:
        self.items: list[T] = []
        self._starts: dict[tuple[T, ...], int] = {}

    def add(self, run: Iterable[T]) -> int:
        """The index at which a run starts."""
        key = tuple(run)
        if key not in self._starts:
            self._starts[key] = len(self.items)
            self.items.extend(key)
        return self._starts[key]


def c_struct(*members: object) -> str:
    """An initialiser in braces."""
    return "{" + ",".join(map(str, members)) + "}"


def c_array(declaration: str, items: Sequence[object], per_line: int = 1) -> str:
    """The definition of an array, as of `static const uint16_t slots`."""
    texts = list(map(str, items))
    lines = (
        ",".join(texts[offset : offset + per_line]) for offset in range(0, len(texts), per_line)
    )
    return f"{declaration}[{len(texts)}] = {{\n" + ",\n".join(lines) + "\n};\n"


def write_c(path: Path, includes: Iterable[str], parts: Iterable[str]) -> None:
    """Writes a generated source file. Includes come with their quotes or angle brackets."""
    head = "".join(f"#include {name}\n" for name in includes)
    path.write_text(
        "/* Generated from formats/tables/data. */\n" + head + "\n" + "\n".join(parts),
        encoding="utf-8",
    )

"""Benchmark types. Each jobs_*.py module defines `create_jobs(bench: Bench) -> Iterator[Job]`."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PM4KIT_BUILD", ROOT / "build"))
FIXTURES = ROOT / "fixtures"
MIB = 1 << 20


@dataclass(frozen=True)
class Input:
    """A file that is generated on first use and cached for later runs."""

    path: Path
    generate: Callable[[Path], object]

    def ensure_generated(self) -> Path:
        if not self.path.exists():
            temporary_path = self.path.with_name("partial-" + self.path.name)
            self.generate(temporary_path)
            temporary_path.rename(self.path)
        return self.path


@dataclass
class Job:
    """A command, timed relative to md5sum of its inputs. The output is discarded."""

    name: str
    command: Sequence[str | Path | Input]
    target: float | None = None  # at most this multiple of md5sum's time
    units: tuple[int, str] | None = None  # report a rate of these, such as (50000, "configs")
    peer: Sequence[str | Path | Input] | None = None  # the same job by another program
    unmeasured: Sequence[Input] = ()  # inputs that md5sum should not read


@dataclass
class Bench:
    input_directory: Path
    scale: float

    def scale_size(self, mebibytes: float) -> int:
        """Returns the input size in bytes, multiplied by --scale."""
        return int(mebibytes * MIB * self.scale)

    def define_input(self, name: str, generate: Callable[[Path], object]) -> Input:
        return Input(self.input_directory / f"x{self.scale:g}-{name}", generate)


def get_tool_path(name: str) -> Path:
    return BUILD / "bins" / name


def get_program_path(name: str) -> Path:
    return BUILD / "tests" / "bench" / name

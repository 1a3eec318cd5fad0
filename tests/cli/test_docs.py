"""Checks the manual's commands, links, option names and generated pages."""

import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest
from reference_pages import PAGE_GENERATORS, REFERENCE_DIRECTORY, TOOLS, read_tool_output
from support import BUILD, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
HANDWRITTEN_PAGES = [page for page in PAGES if page.name not in PAGE_GENERATORS]
# A command continues after a trailing backslash, or up to the end of its here-document.
COMMAND_PATTERN = re.compile(r"(?:.*<<'?(\w+)'?.*\n(?:.*\n)*?\1\n)|(?:.*\\\n)*.*\n")


@dataclass
class Example:
    command: str
    expected_stdout: str
    expected_exit_code: int


def get_page_id(page: Path) -> str:
    return str(page.relative_to(ROOT))


def parse_examples(page: Path) -> Iterator[Example]:
    """Yields the commands of the page's console blocks. The default exit code is 0."""
    for block in re.findall(r"^```console\n(.*?)^```$", page.read_text(), flags=re.M | re.S):
        for step in re.split(r"^\$ ", block, flags=re.M)[1:]:
            command = COMMAND_PATTERN.match(step)[0]
            exit_code = re.search(r"# exits with (\d+)$", command, flags=re.M)
            yield Example(
                command, step.removeprefix(command), int(exit_code[1]) if exit_code else 0
            )


def match_output(expected: str, actual: str) -> bool:
    """In `expected`, a line of `...` matches any lines, and `...` within a line any text."""
    lines = [line.rstrip() for line in actual.rstrip().splitlines()]
    next_indexes = {0}
    for line in expected.rstrip().splitlines():
        if line.strip() == "...":
            next_indexes = set(range(min(next_indexes, default=len(lines) + 1), len(lines) + 1))
        else:
            pattern = re.compile(".*".join(map(re.escape, line.rstrip().split("..."))))
            next_indexes = {
                index + 1
                for index in next_indexes
                if index < len(lines) and pattern.fullmatch(lines[index])
            }
    return len(lines) in next_indexes


def list_anchors(page: Path) -> list[str]:
    titles = re.findall(r"^#+ (.*)", page.read_text().lower(), flags=re.M)
    return [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


def list_links(page: Path) -> list[tuple[Path, str]]:
    """Returns the target path and the anchor of each relative link."""
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in links]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```console" in page.read_text()], ids=get_page_id
)
def test_examples_have_the_documented_stdout_and_exit_code(page, tmp_path):
    (tmp_path / "fixtures").symlink_to(ROOT / "fixtures")
    examples = list(parse_examples(page))
    assert examples
    for example in examples:
        result = subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", example.command.replace("./run ", "")],
            cwd=tmp_path,
            env={**os.environ, "PATH": f"{BUILD.resolve() / 'bins'}:{os.environ['PATH']}"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        transcript = f"$ {example.command}{result.stdout[:4000]}{result.stderr}"
        if result.returncode != example.expected_exit_code:
            pytest.fail(
                f"exit code {result.returncode}, expected {example.expected_exit_code}:\n"
                f"{transcript}"
            )
        if not match_output(example.expected_stdout, result.stdout):
            pytest.fail(f"expected:\n{example.expected_stdout}actual:\n{transcript}")


@pytest.mark.parametrize("name", PAGE_GENERATORS)
def test_generated_page_is_current(name):
    if (REFERENCE_DIRECTORY / name).read_text() != PAGE_GENERATORS[name]():
        pytest.fail(f"docs/reference/{name} is out of date; run tests/cli/reference_pages.py")


def test_link_targets_exist():
    broken_links = [
        (get_page_id(page), str(target), anchor)
        for page in [*PAGES, ROOT / "CHANGELOG.md"]
        for target, anchor in list_links(page)
        if not target.exists() or (anchor and anchor not in list_anchors(target))
    ]
    assert broken_links == []


def test_readme_links_to_every_page():
    readme, *other_pages = PAGES
    assert set(other_pages) - {target for target, _ in list_links(readme)} == set()


def test_documented_options_exist():
    help_texts = {tool: read_tool_output(tool, "--help") for tool in TOOLS}
    unknown_options = [
        (get_page_id(page), tool, option)
        for page in HANDWRITTEN_PAGES
        for tool, arguments in re.findall(
            rf"({'|'.join(TOOLS)}) ([^`|\n]*)", page.read_text().replace("\\\n", "")
        )
        for option in re.findall(r"(?<![\w-])--(?:[ab]-)?([a-z][\w-]*)", arguments)
        if not re.search(rf"--([ab]-)?{option}\b", help_texts[tool])
    ]
    assert unknown_options == []

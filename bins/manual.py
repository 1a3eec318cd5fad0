"""Generates a tool's man page and shell completions from its --help output.

Usage: manual.py TOOL MAN_PAGE BASH_FILE ZSH_FILE
"""

import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

OPTION_PATTERN = re.compile(r"  (?:(-\w), )?(--[\w-]+)(?: (\S+))?(?:\s+(.*))?$")


@dataclass
class Option:
    short_name: str
    name: str
    argument: str
    text: str

    @property
    def choices(self) -> list[str]:
        return self.argument.split("|") if "|" in self.argument else []

    @property
    def accepts_path(self) -> bool:
        return any(word in self.argument for word in ("FILE", "PATH", "DIR"))


@dataclass
class Help:
    name: str
    summary: str
    version: str
    usage: list[str] = field(default_factory=list)
    description: list[str] = field(default_factory=list)
    groups: dict[str, list[Option]] = field(default_factory=dict)
    examples: list[str] = field(default_factory=list)
    exit_status: str = ""

    @property
    def options(self) -> list[Option]:
        return [option for group in self.groups.values() for option in group]

    @property
    def commands(self) -> list[str]:
        """The subcommand names, as in `pm4-events list`."""
        first_arguments = (line.split()[1] for line in self.usage)
        return list(
            dict.fromkeys(word for word in first_arguments if word.isalpha() and word.islower())
        )


def parse_options(lines: list[str]) -> list[Option]:
    options: list[Option] = []
    for line in lines:
        if match := OPTION_PATTERN.match(line):
            options.append(Option(*(group or "" for group in match.groups())))
        else:
            options[-1].text = f"{options[-1].text} {line.strip()}".strip()
    return options


def read_help(tool: str) -> Help:
    def run_tool(option: str) -> str:
        return subprocess.run([tool, option], check=True, capture_output=True, text=True).stdout

    first, *paragraphs = run_tool("--help").strip().split("\n\n")
    name, summary = first.split(": ", 1)
    page = Help(name, summary, run_tool("--version").split()[-1])
    for paragraph in paragraphs:
        title, *lines = paragraph.splitlines()
        if title == "Usage:":
            page.usage = [line.strip() for line in lines]
        elif title == "Examples:":
            page.examples = [line[2:] for line in lines]
        elif title == "Exit status:":
            page.exit_status = " ".join(line.strip() for line in lines)
        elif lines and title.endswith(":") and OPTION_PATTERN.match(lines[0]):
            page.groups.setdefault(title[:-1], []).extend(parse_options(lines))
        else:
            page.description.append(paragraph)
    return page


def escape_roff(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    return re.sub(r"^\.", r"\\&.", text, flags=re.M)


def generate_man_page(page: Help) -> str:
    lines = [f'.TH {page.name.upper()} 1 "" "pm4kit {page.version}" "pm4kit manual"']
    lines += [".SH NAME", rf"{page.name} \- {escape_roff(page.summary)}", ".SH SYNOPSIS", ".nf"]
    lines += [
        rf"\fB{escape_roff(page.name)}\fR{escape_roff(line[len(page.name):])}"
        for line in page.usage
    ]
    lines += [".fi", ".SH DESCRIPTION"]
    for paragraph in page.description:
        is_table = re.search(r"^ |\S   ", paragraph, flags=re.M)
        lines += [
            ".PP",
            f".nf\n{escape_roff(paragraph)}\n.fi" if is_table else escape_roff(paragraph),
        ]
    lines.append(".SH OPTIONS")
    for title, options in page.groups.items():
        lines.append(f".SS {escape_roff(title)}")
        for option in options:
            names = ", ".join(
                rf"\fB{escape_roff(n)}\fR" for n in (option.short_name, option.name) if n
            )
            lines += [
                ".TP",
                rf"{names} \fI{escape_roff(option.argument)}\fR",
                escape_roff(option.text),
            ]
    lines += [".SH EXAMPLES", ".nf", *map(escape_roff, page.examples), ".fi"]
    lines += [".SH EXIT STATUS", escape_roff(page.exit_status)]
    lines += [".SH SEE ALSO", r"The manual in \fIshare/doc/pm4kit/docs\fR."]
    return "\n".join(lines) + "\n"


def generate_bash_completion(page: Help) -> str:
    function = "_" + page.name.replace("-", "_")
    lines = [f"{function}() {{", "    case $3 in"]
    for option in page.options:
        names = "|".join(filter(None, (option.short_name, option.name)))
        if option.choices:
            compgen = f"compgen -W '{' '.join(option.choices)}' -- \"$2\""
            lines.append(f"    {names}) mapfile -t COMPREPLY < <({compgen}); return ;;")
        elif option.argument and not option.accepts_path:
            lines.append(f"    {names}) compopt +o default; return ;;")
    lines += [
        "    esac",
        "    if [[ $2 == -* ]]; then",
        f"        local words='{' '.join(option.name for option in page.options)}'",
        "    elif ((COMP_CWORD == 1)); then",
        f"        local words='{' '.join(page.commands)}'",
        "    else",
        "        return",
        "    fi",
        '    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")',
        "}",
        f"complete -o default -F {function} {page.name}",
    ]
    return "\n".join(lines) + "\n"


def generate_zsh_completion(page: Help) -> str:
    specs = []
    for option in page.options:
        text = re.sub(r"([][\\:])", r"\\\1", option.text)
        action = "_files" if option.accepts_path else f"({' '.join(option.choices)})"
        value = f":{option.argument.replace(':', ' ')}:{action}" if option.argument else ""
        specs += [f"*{name}[{text}]{value}" for name in (option.short_name, option.name) if name]
    specs.append(f"1:command:({' '.join(page.commands)})" if page.commands else "*:file:_files")
    quoted = ("'" + spec.replace("'", "'\\''") + "'" for spec in specs)
    return f"#compdef {page.name}\n_arguments \\\n  " + " \\\n  ".join(quoted) + "\n"


def main(tool: str, *outputs: str) -> None:
    page = read_help(str(Path(tool).resolve()))
    for output, generate in zip(
        outputs, (generate_man_page, generate_bash_completion, generate_zsh_completion)
    ):
        Path(output).write_text(generate(page))


if __name__ == "__main__":
    main(*sys.argv[1:])

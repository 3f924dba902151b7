"""Writes docs/commands.md from the command line's own help. Run it with ``make docs``."""

from collections import defaultdict
from pathlib import Path

from typer.main import get_command

from wherewalk.cli import app

PAGE = Path(__file__).parents[1] / "docs" / "commands.md"
COMMANDS = get_command(app).commands

_SHARED_FROM = 3
"""An option that so many commands take is listed once."""
_OPENING = """\
# Commands

<!-- Written from the program's help by `make docs`. -->

A result goes to standard output, and progress to standard error. Bad input gives a message and exit status 2.
Lengths and times take units (`250m`, `0.5mi`, `30min`, `28h`, `7d`); a bare number is metres or seconds.
A table is [written as its path says](files.md#what-is-written).
"""


def _row(parameter):
    names = sorted(parameter.opts, key=lambda name: name.startswith("--"))
    spelled = parameter.metavar or ""
    if parameter.param_type_name == "option":
        spelled = f"{', '.join(names)} {spelled}".strip()
    default = "" if parameter.default in (None, False) else f" Default: {parameter.default}."
    return "| {} | {} |".format(
        *(cell.replace("|", r"\|") for cell in (f"`{spelled}`", parameter.help + default))
    )


def _table(rows):
    return "\n".join(["| Give | Meaning |", "|---|---|", *rows]) + "\n"


def _usage(name, command):
    arguments = [p.metavar for p in command.params if p.param_type_name == "argument"]
    needed = [p for p in command.params if p.param_type_name == "option" and p.required]
    return " ".join(["wherewalk", name, *arguments, *(f"{min(p.opts, key=len)} {p.metavar}" for p in needed)])


def reference():
    """The text of the page."""
    takers, shared = defaultdict(list), defaultdict(list)
    for name, command in COMMANDS.items():
        for parameter in command.params:
            if parameter.param_type_name == "option" and not parameter.required:
                takers[_row(parameter)].append(name)
    for row, names in takers.items():
        if len(names) >= _SHARED_FROM:
            shared[tuple(names)].append(row)

    parts = [_OPENING]
    for name, command in COMMANDS.items():
        rows = [row for row in map(_row, command.params) if len(takers[row]) < _SHARED_FROM]
        parts += [f"## `{name}`\n", f"```text\n{_usage(name, command)}\n```\n", f"{command.help.strip()}\n"]
        parts.append(_table(rows))
    parts.append("## Shared options\n")
    for names in sorted(shared, key=len, reverse=True):
        listed = "every command" if len(names) == len(COMMANDS) else ", ".join(f"`{name}`" for name in names)
        parts += [f"For {listed}:\n", _table(shared[names])]
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8", newline="\n")

"""The program as a process of its own."""

import re
import subprocess
import sys

from command_reference import COMMANDS

PROGRAM = """
import atexit, sys
atexit.register(lambda: print(*sys.modules))
from wherewalk.cli import main
main()
"""


def imported_by(*arguments):
    outcome = subprocess.run([sys.executable, "-c", PROGRAM, *arguments], capture_output=True, check=True)
    return set(outcome.stdout.splitlines()[-1].decode().split())


def test_help_imports_nothing_heavy():
    modules = imported_by("--help")
    assert "typer" in modules
    assert not modules & {"numpy", "numba", "pyarrow", "duckdb", "scipy", "matplotlib", "rich.console"}


def test_a_command_leaves_pandas_alone(tmp_path):
    modules = imported_by("walk", "-o", tmp_path / "tracks.csv", "--nodes", "2", "--duration", "1h")
    assert modules & {"pyarrow", "pandas"} == {"pyarrow"}


def test_help_gives_each_summary_whole(cli):
    shown = re.sub(r"\s+", " ", cli("--help").stdout)
    assert [name for name, command in COMMANDS.items() if command.help.splitlines()[0] not in shown] == []

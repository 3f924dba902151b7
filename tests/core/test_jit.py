import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import wherewalk

CALLER = """
from wherewalk.callee import amount
from wherewalk.core.jit import kernel

@kernel
def doubled():
    return 2 * amount()
"""
CALLEE = """
from wherewalk.core.jit import lean_kernel

@lean_kernel
def amount():
    return {}
"""
TAKER = """
from wherewalk.core.jit import kernel

@kernel
def first(values):
    return values.amount
"""
TUPLE = """
from typing import NamedTuple

class {}(NamedTuple):
    amount: int
"""


@pytest.fixture
def installed(tmp_path):
    """A copy of the package that has never been run."""
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(wherewalk.__file__).parent, tmp_path / "site" / "wherewalk", ignore=ignored)


def run(package, program, **variables):
    """What a program prints, with only this copy of the package on its path."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment |= {"PYTHONPATH": str(package.parent), **variables}
    done = subprocess.run(
        [sys.executable, "-B", "-c", program], env=environment, cwd=package.parent, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


def test_a_change_to_a_callee_in_another_file_compiles_the_kernel_again(installed):
    program = "from wherewalk.caller import doubled; print([doubled(), doubled.stats.cache_hits.total()])"
    (installed / "caller.py").write_text(CALLER)
    (installed / "callee.py").write_text(CALLEE.format(1))
    assert run(installed, program) == [2, 0]
    assert run(installed, program) == [2, 1]
    (installed / "callee.py").write_text(CALLEE.format(4))
    assert run(installed, program) == [8, 0]


def test_a_cache_that_names_a_type_which_is_gone_is_replaced(installed):
    program = "from wherewalk import caller, callee; print(caller.first(callee.{}(3)))"
    (installed / "caller.py").write_text(TAKER)
    for name in ("Old", "New"):
        (installed / "callee.py").write_text(TUPLE.format(name))
        assert run(installed, program.format(name)) == 3


@pytest.mark.skipif(sys.platform == "win32", reason="no variable moves the user's cache folder there")
def test_commands_run_with_no_writable_cache_folder(installed, tmp_path):
    # A file where each folder would go stops even a user whom no permission stops.
    for module in installed.rglob("__init__.py"):
        (module.parent / "__pycache__").touch()
    home = tmp_path / "home"
    home.touch()
    program = """
import numpy as np, pyarrow as pa, wherewalk
from wherewalk.network.protocols.base import Memory
from wherewalk.network.protocols.compiled import BoundProtocol
from wherewalk.network.protocols.epidemic import Epidemic

commands = [getattr(wherewalk, name) for name in dir(wherewalk)]
BoundProtocol(Epidemic(), Memory(), np.zeros(1, np.uint64))
trace = pa.table({"a": [0, 1], "b": [1, 0], "start_s": [5, 7], "end_s": [9, 12]})
print(wherewalk.contacts(trace).table["end_s"].to_pylist())
"""
    assert run(installed, program, HOME=str(home), XDG_CACHE_HOME=str(home)) == [12]
    assert not list(tmp_path.rglob("*.nbi"))

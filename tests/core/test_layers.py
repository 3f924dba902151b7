import subprocess
import sys

LINT = "from importlinter.cli import lint_imports; raise SystemExit(lint_imports(no_cache=True))"


def test_imports_run_down_the_house(pytestconfig):
    # In a process of its own, since the linter rearranges logging and the import path.
    linter = subprocess.run(
        [sys.executable, "-X", "utf8", "-c", LINT], cwd=pytestconfig.rootpath, capture_output=True
    )
    assert linter.returncode == 0, linter.stdout.decode()
    assert b"0 broken" in linter.stdout

"""The command line: parse, make one call into the API, print. Nothing heavy is imported until then."""

import gc
import signal
import sys
from typing import Annotated

import typer

from wherewalk.cli import census, city, network, validate, walks
from wherewalk.core.version import VERSION

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for group in (city, census, validate, walks, network):
    app.add_typer(group.app)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"wherewalk {VERSION}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Learn how a population moves, write a synthetic one that is safe to share, and experiment on it.

    Start with `wherewalk demo`.
    """


class _WithoutPandas:
    """PyArrow imports pandas, if it is installed, to build any array. No command has a use for it."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("the wherewalk program runs without pandas", name=name)


_STOPS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGQUIT") if hasattr(signal, name)]


def _stop(number: int, frame: object) -> None:
    # A closing terminal hangs up twice, and the second must not cut the cleaning short.
    for other in _STOPS:
        signal.signal(other, signal.SIG_IGN)
    sys.exit(128 + number)


def main() -> None:
    """Run the program. Being told to stop unwinds like Ctrl-C, so that temporary files are removed."""
    for number in _STOPS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _stop)
    # Dask compares the packages of a client with those of its workers, and warns of a difference.
    if not any(word.startswith("--scheduler") for word in sys.argv):
        sys.meta_path.insert(0, _WithoutPandas())
    # Importing makes a great many objects that live to the end; searching them for garbage slows a short run.
    gc.set_threshold(200_000)
    try:
        app(prog_name="wherewalk")
    finally:
        gc.freeze()

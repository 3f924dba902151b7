"""Commands: ``flights`` and ``walk``."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

import wherewalk
from wherewalk.cli.command import WORK, Options, command, option

if TYPE_CHECKING:
    from wherewalk.api.result import Result

app = typer.Typer()

_WALK: Options = {
    "kind": option(str, "KIND", "levy, brownian or waypoint. Default: levy."),
    "preset": option(str, "NAME", "A walk fitted to ncsu, kaist, newyork, orlando or statefair."),
    "area": option(str, "WxH", "The rectangle to stay in. Default: 3500x3500."),
    "alpha": option(float, "A", "The exponent of flight lengths, from 0.1 to 2. Default: 1."),
    "beta": option(float, "B", "The exponent of pause times, from 0.1 to 2. Default: 1."),
    "flight_scale": option(str, "LENGTH", "The scale of flight lengths. Default: 10m."),
    "pause_scale": option(str, "TIME", "The scale of pause times. Default: 1s."),
    "max_flight": option(str, "LENGTH", "The longest flight. Default: 3km."),
    "max_pause": option(str, "TIME", "The longest pause; 0 for no pauses. Default: 28h."),
    "speed": option(str, "FROM-TO", "Uniform speeds, such as 0.5-1.5m/s. Default: long flights are faster."),
    "pause": option(str, "FROM-TO", "Uniform pauses, such as 0-120s, instead of heavy-tailed ones."),
    "every": option(str, "TIME", "Write positions at this interval instead of exact waypoints."),
    "seed": option(int, "S", "Gives the same tracks again. Default: a new one, which is shown."),
    "threads": WORK["threads"],
    "scheduler": WORK["scheduler"],
}


@command(app, _WALK)
def walk(
    output: Annotated[str, typer.Option("--output", "-o", metavar="PATH", help="The tracks table to write.")],
    nodes: Annotated[int, typer.Option(metavar="N", help="How many walkers.")],
    duration: Annotated[str, typer.Option(metavar="TIME", help="How long they walk, such as 300h.")],
    model: Annotated[str | None, typer.Argument(metavar="[MODEL]", help="A model from `flights -o`.")] = None,
    **options: Any,
) -> "Result":
    """Generate Levy walks, Brownian motion or random waypoint tracks.

    With a MODEL or --preset, its values take the place of the defaults.
    """
    return wherewalk.walk(model, output, nodes=nodes, duration=duration, **options)

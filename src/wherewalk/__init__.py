"""Learn how a population moves, write a synthetic one that is safe to share, and experiment on it.

Each command of the ``wherewalk`` program is a function here, under the same name.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wherewalk.core.errors import InputError as InputError
from wherewalk.core.version import VERSION

if TYPE_CHECKING:
    from wherewalk.api.census import census as census
    from wherewalk.api.compare import compare as compare
    from wherewalk.api.contacts import contacts as contacts
    from wherewalk.api.demo import demo as demo
    from wherewalk.api.emd import emd as emd
    from wherewalk.api.export import export as export
    from wherewalk.api.fit import fit as fit
    from wherewalk.api.flights import flights as flights
    from wherewalk.api.generate import generate as generate
    from wherewalk.api.info import info as info
    from wherewalk.api.measure import measure as measure
    from wherewalk.api.membership import membership as membership
    from wherewalk.api.od import od as od
    from wherewalk.api.route import route as route
    from wherewalk.api.sweep import sweep as sweep
    from wherewalk.api.tracks import tracks as tracks
    from wherewalk.api.walk import walk as walk
    from wherewalk.api.whatif import whatif as whatif

__version__ = VERSION

_FUNCTIONS = (
    "demo",
    "fit",
    "census",
    "info",
    "whatif",
    "generate",
    "od",
    "measure",
    "compare",
    "emd",
    "membership",
    "flights",
    "walk",
    "tracks",
    "contacts",
    "route",
    "sweep",
    "export",
)


def __getattr__(name: str) -> Any:
    # Each function brings its own heavy libraries, so it is imported when first asked for.
    if name not in _FUNCTIONS:
        raise AttributeError(f"module 'wherewalk' has no attribute {name!r}")
    return getattr(import_module(f"wherewalk.api.{name}"), name)


def __dir__() -> list[str]:
    return [*_FUNCTIONS, "InputError", "__version__"]

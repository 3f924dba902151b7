"""The routing protocols. A new one is a file like ``two_hop.py``, and a place in `PROTOCOLS`."""

from dataclasses import fields, replace

from wherewalk.core.errors import one_of, whole_number
from wherewalk.core.units import Quantity, seconds
from wherewalk.network.protocols.base import Protocol
from wherewalk.network.protocols.direct import Direct
from wherewalk.network.protocols.epidemic import Epidemic
from wherewalk.network.protocols.prophet import Prophet
from wherewalk.network.protocols.spray import Spray
from wherewalk.network.protocols.two_hop import TwoHop

PROTOCOLS: dict[str, type[Protocol]] = {one.name: one for one in (Epidemic, Direct, TwoHop, Spray, Prophet)}


def configured(
    protocol: str | Protocol, relays: int | None, copies: int | None, time_unit: Quantity | None
) -> tuple[Protocol, list[str]]:
    """The protocol with the settings that it has a field for, and the names of the other options given."""
    if not isinstance(protocol, Protocol):
        protocol = PROTOCOLS[one_of(protocol, "--protocol", PROTOCOLS)]()
    own = {field.name for field in fields(protocol)}
    if "copies" in own and copies is None and relays is not None:
        copies = whole_number(relays, "--relays", 1, 2**20) + 1  # the source keeps one
        relays = None
    time_unit_s = None if time_unit is None else seconds(time_unit, "--time-unit")
    given = {"relays": relays, "copies": copies, "time_unit_s": time_unit_s}
    given = {name: value for name, value in given.items() if value is not None}
    unused = [name.removesuffix("_s") for name in given if name not in own]
    return replace(protocol, **{name: value for name, value in given.items() if name in own}), unused

"""The routing protocols. A new one is a file like ``two_hop.py``, and a place in `PROTOCOLS`."""

from dataclasses import fields, replace
from typing import Any, TypedDict

from wherewalk.core.errors import InputError, one_of, whole_number
from wherewalk.core.units import Quantity, seconds
from wherewalk.network.protocols.base import Protocol
from wherewalk.network.protocols.bubble import Bubble
from wherewalk.network.protocols.direct import Direct
from wherewalk.network.protocols.epidemic import Epidemic
from wherewalk.network.protocols.first_contact import FirstContact
from wherewalk.network.protocols.maxprop import MaxProp
from wherewalk.network.protocols.prophet import Prophet
from wherewalk.network.protocols.spray import Spray
from wherewalk.network.protocols.two_hop import TwoHop

PROTOCOLS: dict[str, type[Protocol]] = {
    one.name: one for one in (Epidemic, Direct, TwoHop, Spray, Prophet, FirstContact, MaxProp, Bubble)
}


class ProtocolOptions(TypedDict, total=False):
    """``relays`` belongs to two-hop, ``copies`` to spray, ``time_unit`` to prophet and the rest to bubble."""

    relays: int | None
    copies: int | None
    time_unit: Quantity | None
    familiar: Quantity | None
    clique: int | None
    window: Quantity | None


def configured(protocol: str | Protocol, options: ProtocolOptions) -> tuple[Protocol, list[str]]:
    """The protocol with the settings that it has a field for, and the names of the other options given."""
    if isinstance(protocol, str):
        protocol = PROTOCOLS[one_of(protocol, "--protocol", PROTOCOLS)]()
    if not isinstance(protocol, Protocol):
        raise InputError(f"--protocol is {protocol!r}; give a name, or a Protocol that is made, as in Mine()")
    if not isinstance(getattr(protocol, "name", None), str):
        raise InputError(f'the protocol {type(protocol).__name__} has no name; give it a line name = "mine"')
    own = {field.name for field in fields(protocol)}
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    if "copies" in own and "copies" not in given and "relays" in given:
        given["copies"] = whole_number(given.pop("relays"), "--relays", 1, 2**20) + 1  # the source keeps one
    for name in ("time_unit", "familiar", "window"):
        if name in given:
            given[f"{name}_s"] = seconds(given.pop(name), f"--{name.replace('_', '-')}")
    unused = [name.removesuffix("_s") for name in given if name not in own]
    return replace(protocol, **{name: value for name, value in given.items() if name in own}), unused

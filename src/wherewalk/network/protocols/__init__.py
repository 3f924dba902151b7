"""The routing protocols. A new one is a file like ``two_hop.py``, and a place in `PROTOCOLS`."""

from wherewalk.network.protocols.base import Protocol
from wherewalk.network.protocols.direct import Direct
from wherewalk.network.protocols.epidemic import Epidemic
from wherewalk.network.protocols.prophet import Prophet
from wherewalk.network.protocols.spray import Spray
from wherewalk.network.protocols.two_hop import TwoHop

PROTOCOLS: dict[str, type[Protocol]] = {one.name: one for one in (Epidemic, Direct, TwoHop, Spray, Prophet)}

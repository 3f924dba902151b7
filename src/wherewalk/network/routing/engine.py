"""Carrying messages with a protocol, on whichever of the two event loops can do it."""

import numpy as np

from wherewalk.core.contacts import Contacts, Deliveries, Messages
from wherewalk.core.errors import InputError
from wherewalk.core.executor import Executor
from wherewalk.network.contacts.cells import Occupancy
from wherewalk.network.protocols.base import Protocol
from wherewalk.network.routing.ideal import carry_ideally
from wherewalk.network.routing.limited import carry_within_limits
from wherewalk.network.routing.limits import NO_LIMITS, Limits
from wherewalk.network.routing.load import Load

MAX_COPIES = 10**11
"""A bound on nodes times messages, which is the most copies that an ideal run can make."""


def carry(
    network: Contacts | Occupancy,
    messages: Messages,
    protocol: Protocol,
    executor: Executor,
    limits: Limits = NO_LIMITS,
    seed: int = 0,
    runs: int = 1,
) -> tuple[Deliveries, float | None]:
    """Route the messages of ``runs``, which lie one after another. One with an unknown node never moves.

    Also returns the most bytes that any buffer held, if there are limits.
    """
    nodes = len(network.nodes)
    if nodes * len(messages) > MAX_COPIES:
        raise InputError(
            f"{nodes:,} nodes times {len(messages):,} messages is over {MAX_COPIES:.0e}; "
            "lower --messages or --runs"
        )
    load = Load(messages, protocol, seed)
    if limits.ideal and not (protocol.defines("part") or protocol.defines("keeps")):
        if protocol.defines("meet") or protocol.defines("prepare"):  # it learns from each pair that meets
            network = _pairs(network, protocol, executor)
        if found := carry_ideally(network, load, executor):
            return found, None
    rows = np.arange(len(messages)).reshape(runs, -1)
    found, peak_bytes = carry_within_limits(_pairs(network, protocol, executor), load, rows, limits, executor)
    return found, None if limits.ideal else peak_bytes


def _pairs(network: Contacts | Occupancy, protocol: Protocol, executor: Executor) -> Contacts:
    if isinstance(network, Contacts):
        return network
    protocol.check(len(network.nodes), network.meetings())
    return network.contacts(executor)

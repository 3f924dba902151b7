"""Carrying messages over contacts or cells with a protocol: the event loop's inputs, and its batches."""

from dataclasses import dataclass
from functools import cache
from threading import Semaphore

import numba
import numpy as np
from numpy.typing import NDArray

from wherewalk.core.arrays import Floats, Ints, starts_of
from wherewalk.core.contacts import Contacts, Messages
from wherewalk.core.errors import InputError
from wherewalk.core.executor import Executor
from wherewalk.core.jit import callback
from wherewalk.network.contacts.cells import Occupancy
from wherewalk.network.protocols.base import Memory, Protocol
from wherewalk.network.routing import loop

MAX_COPIES = 10**11
"""A bound on nodes times messages, which is the most copies that a run can make."""

_BATCH_COPIES = 1 << 26
_BATCH_BITS = 1 << 29
_BATCH_MESSAGES = 1 << 13


@dataclass(frozen=True)
class Deliveries:
    """For each message: when it arrived, or NaN, and how many transfers it took, the delivery included."""

    delivered_s: NDArray[np.float64]
    copies: NDArray[np.int64]


def carry(
    network: Contacts | Occupancy, messages: Messages, protocol: Protocol, executor: Executor
) -> Deliveries:
    """Route messages. They do not affect each other, so they go in batches that bound the memory."""
    nodes = len(network.nodes)
    if nodes * len(messages) > MAX_COPIES:
        raise InputError(
            f"{nodes:,} nodes times {len(messages):,} messages is over {MAX_COPIES:.0e}; "
            "lower --messages or --runs"
        )
    if protocol.learns and isinstance(network, Occupancy):  # it learns from each pair that meets
        protocol.check(nodes, network.meetings())
        network = network.contacts(executor)
    timeline = _timeline(network)
    protocol.check(nodes, len(timeline.a))
    offer = _compiled(protocol.offer, _OFFER)
    meet = _compiled(protocol.meet, _MEET)
    found = Deliveries(np.full(len(messages), np.nan), np.zeros(len(messages), np.int64))

    size = _batch_size(timeline, protocol, len(messages), executor)
    room = Semaphore(max(executor.spare_bytes // _batch_bytes(timeline, protocol, size), 1))

    def job(rows: Ints) -> Deliveries:
        with room:
            state = _state(timeline, messages[rows], protocol, executor.stop)
            loop.run(timeline, state, offer, meet, protocol.learns)
            done = Deliveries(state.delivered_s, state.copies)
            del state  # before the next batch takes its room
        return done

    order = np.argsort(messages.created_s, kind="stable")
    batches = [order[first : first + size] for first in range(0, len(order), size)]
    for rows, done in zip(batches, executor.map(job, batches, "Routing", here=True), strict=True):
        found.delivered_s[rows], found.copies[rows] = done.delivered_s, done.copies
    return found


def _batch_size(timeline: loop.Timeline, protocol: Protocol, messages: int, executor: Executor) -> int:
    """As many messages as is quickest, or fewer if those would not fit."""
    size = max(
        min(_BATCH_COPIES // timeline.nodes, _BATCH_BITS // len(timeline.offsets), _BATCH_MESSAGES), 64
    )
    if protocol.learns:  # each batch learns it all again
        size *= 8
    size = max(min(size, messages), 1)
    while size > 64 and _batch_bytes(timeline, protocol, size) > executor.spare_bytes:
        size = max(size // 2, 64)
    what = f"the tables of {protocol.name} for {timeline.nodes:,} nodes"
    executor.require(_batch_bytes(timeline, protocol, size), what, "use fewer nodes")
    return size


def _batch_bytes(timeline: loop.Timeline, protocol: Protocol, messages: int) -> int:
    """What `_state` takes: up to four rows of bits for each group, a few numbers, and the adjacency lists."""
    rows = 4 * ((messages + 63) // 64) + 4
    own_bytes = 8 * rows * len(timeline.offsets) + 4 * int(timeline.offsets[-1])
    return own_bytes + protocol.memory_bytes(timeline.nodes, messages)


def _timeline(network: Contacts | Occupancy) -> loop.Timeline:
    nodes = len(network.nodes)
    last_s = float(network.span_s[1])
    end_s: Floats = network.end_s
    if isinstance(network, Occupancy):
        a, b = network.node, network.cell + np.int32(nodes)
        open_end = True
        degree = np.bincount(b, minlength=nodes)
        # The order in which a cell's members leave decides the order of the others, so it must not vary.
        by_end = np.argsort(end_s, kind="stable")
    else:
        a, b = network.a, network.b
        open_end = network.open_end
        degree = np.bincount(a, minlength=nodes) + np.bincount(b, minlength=nodes)
        if open_end:
            end_s = np.where(end_s < last_s, end_s, np.inf)
        by_end = np.argsort(end_s)
    return loop.Timeline(
        a=a,
        b=b,
        start_s=network.start_s,
        end_s=end_s,
        by_end=by_end,
        offsets=starts_of(degree),
        nodes=nodes,
        cells=isinstance(network, Occupancy),
        open_end=open_end,
        last_s=last_s,
    )


def _state(timeline: loop.Timeline, messages: Messages, protocol: Protocol, stop: Ints) -> loop.State:
    nodes = timeline.nodes
    groups = len(timeline.offsets) - 1
    words = (len(messages) + 63) // 64
    return loop.State(
        source=messages.source,
        destination=messages.destination,
        created_s=messages.created_s,
        expires_s=messages.expires_s,
        delivered_s=np.full(len(messages), np.nan),
        copies=np.zeros(len(messages), np.int64),
        live=np.zeros(words, np.int64),
        summary=np.zeros((groups, words), np.int64),
        relays=np.zeros((groups, words), np.int64),
        pending=np.zeros((groups, words), np.int64),
        everyone=np.zeros((groups - nodes, words), np.int64),
        adjacency=np.empty(timeline.offsets[-1], np.int32),
        offsets=timeline.offsets,
        degree=np.zeros(groups, np.int64),
        group=np.full(nodes, -1) if timeline.cells else np.arange(nodes),
        position=np.empty(nodes, np.int64),
        queue=np.empty(nodes, np.int64),
        memory=protocol.memory(nodes, messages),
        stop=stop,
    )


_MEMORY = numba.typeof(Memory())
_OFFER = numba.int64(_MEMORY, numba.int64, numba.int64, numba.int64, numba.int64, numba.float64)
_MEET = numba.void(_MEMORY, numba.int64, numba.int64, numba.float64)


_compiled = cache(callback)
"""A rule as a C function. The loop calls it by address, so one compiled loop serves every protocol."""

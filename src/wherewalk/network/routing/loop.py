"""The one event loop, under every protocol and for both contacts and cells.

Transfers take no time and buffers have no end, so a new copy spreads at once as far as the open contacts and
the protocol allow. What each node holds is a row of bits, one for each message, so a contact with nothing
new to pass costs a few words.

A cell has such rows too, which sum up its members. An arrival is compared with them and not with each
member, so a crowd is gone through only when there is something to hand to it or to take from it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from wherewalk.core.arrays import Floats, Ints
from wherewalk.core.jit import lean_kernel
from wherewalk.network.protocols.base import COPY, HOLDER_STOPS, PEER_RELAYS, Memory

Offer = Callable[[Memory, int, int, int, int, float], int]
Meet = Callable[[Memory, int, int, float], None]
Bits = NDArray[np.int64]

_wide = cast(Callable[[Any], int], np.int64)  # each width of integer would compile a function once more


class Timeline(NamedTuple):
    """From ``start_s`` to ``end_s``, node ``a`` is linked to node ``b``, or with ``cells`` is in cell ``b``.

    Rows are in order of start. Cells are numbered on from the last node; a *group* is a node or a cell.
    """

    a: Ints
    b: Ints
    start_s: Floats
    end_s: Floats
    by_end: Ints
    first_seat: Ints
    """Where each group's room in `State.seats` begins."""
    nodes: int
    cells: bool
    open_end: bool
    """Whether a row is already over at ``end_s``."""
    last_s: float


class State(NamedTuple):
    """One batch of messages, in order of creation, on its way."""

    source: Ints
    destination: Ints
    created_s: Floats
    expires_s: Floats
    delivered_s: Floats
    copies: Ints
    live: Bits
    """The messages that exist and may still move."""
    has: Bits
    """By group. A cell's row may keep a bit after its last holder has left, until that is noticed."""
    relays: Bits
    """By group, likewise: the copies that are still offered to others than the destination."""
    awaits: Bits
    """By group: the undelivered messages addressed to it, or to one of its members."""
    everyone: Bits
    """By cell: messages that every member is known to hold."""
    seats: Ints
    """The neighbours of each node, oldest contact first, or the members of each cell."""
    first_seat: Ints
    seated: Ints
    group: Ints
    """Whose seats hold a node's company: its own, its cell's, or -1 before it has a cell."""
    seat: Ints
    queue: Ints
    memory: Memory


@lean_kernel
def run(timeline: Timeline, state: State, offer: Offer, meet: Meet, learns: bool) -> None:
    """Play the timeline. At one instant contacts start, messages are created, and closed contacts end."""
    rows, started, ended, created, oldest = len(timeline.a), 0, 0, 0, 0
    while started < rows or created < len(state.source):
        start_s = timeline.start_s[started] if started < rows else np.inf
        now_s = min(start_s, state.created_s[created]) if created < len(state.source) else start_s
        while oldest < created >> 6 and not state.live[oldest]:
            oldest += 1
        if now_s > timeline.last_s or oldest << 6 == len(state.source):
            return
        while ended < rows:
            row = timeline.by_end[ended]
            if timeline.end_s[row] > now_s or (timeline.end_s[row] == now_s and not timeline.open_end):
                break
            _part(state, timeline.a[row], timeline.b[row], timeline.cells)
            ended += 1
        if start_s > now_s:
            _create(state, offer, created, now_s)
            created += 1
            continue
        a, b, words = _wide(timeline.a[started]), _wide(timeline.b[started]), (created + 63) >> 6
        started += 1
        _take_seat(state, b, a)
        if timeline.cells:
            _enter(state, offer, a, b, now_s)
            continue
        _take_seat(state, a, b)
        if learns:
            meet(state.memory, a, b, now_s)
        for peer in (b, a):
            last = state.first_seat[peer] + state.seated[peer] - 1  # the seat of the other of the two
            for seat in range(state.first_seat[peer] if learns else last, last + 1):
                _exchange(state, offer, _wide(state.seats[seat]), peer, oldest, words, now_s)


@lean_kernel
def _take_seat(state: State, group: int, node: int) -> None:
    state.seat[node] = state.first_seat[group] + state.seated[group]
    state.seats[state.seat[node]] = node
    state.seated[group] += 1


@lean_kernel
def _part(state: State, a: int, b: int, cells: bool) -> None:
    if cells:
        state.seated[b] -= 1
        moved = state.seats[state.first_seat[b] + state.seated[b]]
        state.seats[state.seat[a]], state.seat[moved] = moved, state.seat[a]
        state.group[a] = -1
        for word in range(len(state.live)):
            state.awaits[b, word] &= ~state.awaits[a, word]
        return
    for node, gone in ((a, b), (b, a)):
        kept = state.first_seat[node]
        for seat in range(kept, kept + state.seated[node]):
            state.seats[kept] = other = state.seats[seat]
            kept += other != gone
        state.seated[node] -= 1


@lean_kernel
def _create(state: State, offer: Offer, message: int, now_s: float) -> None:
    source, word, bit = _wide(state.source[message]), message >> 6, 1 << (message & 63)
    if source == state.destination[message]:
        state.delivered_s[message] = now_s
        return
    state.live[word] |= bit
    state.has[source, word] |= bit
    state.relays[source, word] |= bit
    _await(state, message, True)
    _spread(state, offer, message, source, now_s)


@lean_kernel
def _await(state: State, message: int, waiting: bool) -> None:
    node, word, bit = _wide(state.destination[message]), message >> 6, 1 << (message & 63)
    for group in (node, state.group[node]):
        if group >= 0:
            state.awaits[group, word] = state.awaits[group, word] & ~bit | bit * waiting


@lean_kernel
def _alive(state: State, message: int, now_s: float) -> bool:
    if now_s > state.expires_s[message]:
        state.live[message >> 6] &= ~(1 << (message & 63))
    return bool(now_s <= state.expires_s[message])


@lean_kernel
def _hand(state: State, offer: Offer, message: int, holder: int, peer: int, now_s: float) -> bool:
    """Offer a message to a peer that lacks it, and say whether it was taken."""
    word, bit, destination = message >> 6, 1 << (message & 63), _wide(state.destination[message])
    if peer == destination:
        decision, state.delivered_s[message] = COPY, now_s
        _await(state, message, False)
    else:
        decision = offer(state.memory, message, destination, holder, peer, now_s)
    if decision & HOLDER_STOPS:
        state.relays[holder, word] &= ~bit
    if not decision & COPY:
        return False
    state.has[peer, word] |= bit
    if decision & PEER_RELAYS:
        state.relays[peer, word] |= bit
    state.copies[message] += 1
    if state.copies[message] == len(state.group) - 1:
        state.live[word] &= ~bit
    return True


@lean_kernel
def _spread(state: State, offer: Offer, message: int, holder: int, now_s: float) -> None:
    """Pass a message on from a new holder, breadth first, as far as it goes at this instant."""
    word, bit, destination = message >> 6, 1 << (message & 63), _wide(state.destination[message])
    state.queue[0], done, queued = holder, 0, 1
    while done < queued:
        node = state.queue[done]
        group, done = state.group[node], done + 1
        if group < 0:
            continue
        cell = group - len(state.group)
        if cell >= 0:
            state.has[group, word] |= bit
            state.relays[group, word] |= state.relays[node, word] & bit
            if state.everyone[cell, word] & bit:
                continue
        first, size = state.first_seat[group], state.seated[group]
        if state.relays[node, word] & bit:
            # A crowd is met all at once. Start anywhere, or those who came first are always the relays.
            turn, all_hold = (node + destination) % size if cell >= 0 else 0, True
            for i in range(turn, turn + size):
                peer = _wide(state.seats[first + (i if i < size else i - size)])
                if state.has[peer, word] & bit:
                    continue
                if _hand(state, offer, message, node, peer, now_s):
                    state.queue[queued], queued = peer, queued + 1
                else:
                    all_hold = False
                if not state.relays[node, word] & bit:
                    all_hold = False
                    break
            if all_hold and cell >= 0:
                state.everyone[cell, word] |= bit
        if state.awaits[destination, word] & bit and not state.relays[node, word] & bit:
            near = state.group[destination] == group
            for seat in range(first, first + size if cell < 0 else first):
                near |= state.seats[seat] == destination
            if near:
                _hand(state, offer, message, node, destination, now_s)


@lean_kernel
def _exchange(
    state: State, offer: Offer, holder: int, peer: int, oldest: int, words: int, now_s: float
) -> None:
    """Offer a neighbour all that it lacks."""
    for word in range(oldest, words):
        bits = state.relays[holder, word] | state.has[holder, word] & state.awaits[peer, word]
        bits &= state.live[word] & ~state.has[peer, word]
        while bits:
            message = word * 64 + trailing_zeros(bits)
            bits &= bits - 1
            if _alive(state, message, now_s) and _hand(state, offer, message, holder, peer, now_s):
                _spread(state, offer, message, peer, now_s)


@lean_kernel
def _enter(state: State, offer: Offer, node: int, group: int, now_s: float) -> None:
    """Let a node that has just sat down in a cell give what it brings, and take what is there."""
    cell, state.group[node] = group - len(state.group), group
    for word in range(len(state.live)):
        has, relays, awaits = state.has[node, word], state.relays[node, word], state.awaits[node, word]
        alone = state.seated[group] == 1
        there, offered = (0, 0) if alone else (state.has[group, word], state.relays[group, word])
        common = -1 if alone else state.everyone[cell, word]
        giving = relays & ~common | has & state.awaits[group, word]
        taking = ~has & (offered | there & awaits)
        state.has[group, word], state.relays[group, word] = there | has, offered | relays
        state.awaits[group, word] |= awaits
        state.everyone[cell, word] = common & has
        bits = (giving | taking) & state.live[word]
        while bits:
            message, bit = word * 64 + trailing_zeros(bits), bits & -bits
            bits ^= bit
            if _alive(state, message, now_s) and (giving & bit or _take(state, offer, message, node, now_s)):
                state.everyone[cell, word] |= common & bit
                _spread(state, offer, message, node, now_s)


@lean_kernel
def _take(state: State, offer: Offer, message: int, node: int, now_s: float) -> bool:
    """Look through a node's cell for someone to give it a message. If nobody could, the cell forgets it."""
    word, bit, group = message >> 6, 1 << (message & 63), state.group[node]
    able, anyone = state.has if node == state.destination[message] else state.relays, False
    for seat in range(state.first_seat[group], state.first_seat[group] + state.seated[group]):
        holder = _wide(state.seats[seat])
        if able[holder, word] & bit:
            if _hand(state, offer, message, holder, node, now_s):
                return True
            anyone = True
    if not anyone:
        able[group, word] &= ~bit
    return False

"""What a user's protocol can do, and what is said when it is wrong."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pytest
from network_twins import contacts_table, messages_table, random_contacts, rows_of
from scipy.stats import binomtest

import wherewalk
from wherewalk.network.protocols.base import (
    COPY,
    HOLDER_DROPS,
    HOLDER_STOPS,
    PEER_RELAYS,
    REFUSE,
    Memory,
    Protocol,
    draw,
)

CHAIN = contacts_table([(0, 1, 5, 9), (1, 2, 20, 25), (0, 2, 50, 60)])


@dataclass(frozen=True)
class Gossip(Protocol):
    name = "gossip"
    chance: float = 0.3
    flags: int = COPY | PEER_RELAYS

    @staticmethod
    def offer(memory, message, destination, holder, peer, now_s):
        return int(memory.settings[1]) if draw(memory, message) < memory.settings[0] else REFUSE


def test_draws_are_made_once_for_each_contact_and_follow_the_seed_in_both_loops(monkeypatch):
    def copies(seed=1, **options):
        messages = messages_table([(0, 2, 0)] * 2000)
        contacts = contacts_table([(0, 1, 5, 9000), (2, 3, 0, 1)])
        return wherewalk.route(contacts, protocol=Gossip(), messages=messages, seed=seed, **options).table[
            "copies"
        ]

    ideal = copies()
    assert binomtest(ideal.to_numpy().sum(), 2000, 0.3).pvalue > 1e-3
    assert binomtest(ideal.to_numpy().sum(), 2000, 0.36).pvalue < 1e-4
    assert ideal == copies(speed=1, size=1) != copies(seed=2)
    monkeypatch.setattr("wherewalk.network.routing.ideal._BATCH_MESSAGES", 64)
    assert ideal == copies()


@pytest.mark.parametrize("limits", [{}, {"speed": 1, "size": 3}])
def test_a_holder_can_give_up_its_copy(limits):
    potato = Gossip(1, COPY | PEER_RELAYS | HOLDER_DROPS)
    contacts = contacts_table([(0, 1, 5, 9), (0, 2, 20, 25), (1, 2, 50, 60)])
    result = wherewalk.route(contacts, protocol=potato, messages=messages_table([(0, 2, 0)]), **limits)
    assert result.median_delay_s == (53 if limits else 50)
    assert "gossip, chance 1" in repr(result)


def test_an_offer_that_writes_to_its_memory_is_undone_when_the_transfer_breaks_off():
    @dataclass(frozen=True)
    class OneRelay(Protocol):
        name = "one-relay"

        def memory(self, nodes, messages):
            return Memory(counts=np.full((len(messages), 1), 2, np.int32))

        @staticmethod
        def offer(memory, message, destination, holder, peer, now_s):
            memory.counts[message, 0] -= 1
            return COPY if memory.counts[message, 0] else COPY | HOLDER_STOPS

    options = {"messages": 100, "speed": "10kB/s", "seed": 1}
    own = wherewalk.route(random_contacts(0), protocol=OneRelay(), **options)
    assert own.table == wherewalk.route(random_contacts(0), protocol="two-hop", relays=2, **options).table
    assert own.measures["aborts"] > 20


def test_a_protocol_sees_contacts_end_and_orders_and_drops_messages():
    class Notes(NamedTuple):
        parted: np.ndarray

    notes = Notes(np.zeros(3))

    @dataclass(frozen=True)
    class Picky(Protocol):
        name = "picky"

        def memory(self, nodes, messages):
            return notes

        @staticmethod
        def offer(memory, message, destination, holder, peer, now_s):
            return COPY

        @staticmethod
        def part(memory, a, b, sent_bytes, now_s):
            memory.parted[a + b - 1] = now_s + sent_bytes / 100

        @staticmethod
        def keeps(memory, message, destination, holder, now_s):
            return message != 0

        @staticmethod
        def send_order(memory, buffer, holder, peer, now_s):
            for copy in buffer:
                copy.rank = -copy.created_s

        @staticmethod
        def drop_order(memory, buffer, holder, now_s):
            for copy in buffer:
                copy.rank = abs(copy.size - 3)

    messages = messages_table([(0, 2, at_s) for at_s in range(4)]).append_column(
        "size", pa.array([1, 3, 2, 4])
    )
    result = wherewalk.route(CHAIN, protocol=Picky(), messages=messages, buffer=8, speed=1)
    assert rows_of(result.table.select(["delivered_s", "hops"])) == [
        (None, None),
        (None, None),
        (52, 1),
        (24, 2),
    ]
    assert notes.parted.tolist() == [9.04, 60.02, 25.04]


def protocol_with(offer, **more):
    return dataclass(frozen=True)(type("Mine", (Protocol,), {"name": "mine", "offer": offer} | more))()


def forgets_memory(memory, message, destination, holder, peer, now_s):
    return COPY if memory.counts[peer, 0] else REFUSE


def test_an_index_outside_the_memory_is_an_error_with_its_line():
    forgetful = protocol_with(staticmethod(forgets_memory))
    for limits in ({}, {"buffer": "5MB"}):
        with pytest.raises(wherewalk.InputError, match=r"mine: offer fails .*counts\[peer, 0\].*memory\(\)"):
            wherewalk.route(CHAIN, protocol=forgetful, seed=1, **limits)


@pytest.mark.parametrize(
    ("protocol", "complaint"),
    [
        (Gossip, "a Protocol that is made"),
        (Gossip(1, 64), "offer returned 64"),
        (
            protocol_with(lambda self, memory, message, to, holder, peer, now_s: COPY),
            "must be a @staticmethod",
        ),
        (
            protocol_with(staticmethod(lambda memory, message, to, holder, peer, now_s: None)),
            "must return REFUSE",
        ),
        (protocol_with(staticmethod(lambda memory, message, to, holder, peer, now_s: memory.nope)), "'nope'"),
        (protocol_with(staticmethod(forgets_memory), memory=lambda *_: {}), r"memory\(\) must return"),
        (protocol_with(staticmethod(forgets_memory), name=None), "has no name"),
    ],
)
def test_other_mistakes_are_named(protocol, complaint):
    with pytest.raises(wherewalk.InputError, match=complaint):
        wherewalk.route(CHAIN, protocol=protocol, seed=1)

"""Threads that wait at a barrier or a warp-synchronous instruction for others to come."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np

from ..faults import Fault, Related, Site
from ..ptx.flow import BasicBlock
from ..ptx.program import Values, pick, spread
from .barriers import Barrier
from .meeting import Meeting
from .registers import Frame, LockstepGroup
from .state import BatchState


@dataclass
class Party:
    """Threads that came to one instruction together."""

    frame: Frame
    block: BasicBlock
    meeting: Meeting
    threads: Values
    operands: list[Values]

    @property
    def site(self) -> Site:
        return (self.meeting.instruction, *self.frame.calls)

    def only(self, chosen: Values) -> Party:
        operands = [pick(operand, chosen) for operand in self.operands]
        return Party(self.frame, self.block, self.meeting, self.threads[chosen], operands)


class WaitingRoom:
    def __init__(self, state: BatchState) -> None:
        self.state = state
        #: Parties that can meet each other share a key.
        self.parties: dict[Hashable, list[Party]] = {}

    def admit(self, party: Party) -> None:
        key = party.site if party.meeting.is_collective else party.meeting.purpose
        self.parties.setdefault(key, []).append(party)

    def release(self) -> Iterator[tuple[LockstepGroup, BasicBlock]]:
        """Carries out each meeting that is complete, and yields its threads with the block they ended."""
        waiting, self.parties = self.parties, {}
        for parties in waiting.values():
            meeting = parties[0].meeting
            threads, operands = _pool(parties)
            ready = spread(meeting.ready(self.state, threads, operands), threads.size)
            threads, results = threads[ready], []
            if threads.size:
                operands = [pick(operand, ready) for operand in operands]
                try:
                    results = meeting.perform(self.state, threads, operands, parties[0].site)
                except Fault as fault:
                    fault.site = next(
                        (each for each in parties if fault.thread in each.threads), parties[0]
                    ).site
                    raise
                self._require_one_place(parties, threads)
            for party in parties:
                leaving = np.isin(party.threads, threads, kind="table")
                if not leaving.all():
                    self.admit(party.only(~leaving))
                if leaving.any():
                    group = LockstepGroup(self.state, party.frame, party.threads[leaving])
                    places = np.searchsorted(threads, group.threads)
                    party.meeting.deliver(group, [pick(values, places) for values in results])
                    yield group, party.block

    def _require_one_place(self, parties: list[Party], leaving: Values) -> None:
        """The threads of a block must all meet at the same `syncthreads`."""
        aligned = [
            party for party in parties if isinstance(party.meeting, Barrier) and party.meeting.is_aligned
        ]
        sites = list(dict.fromkeys(party.site for party in aligned))
        if len(sites) < 2:
            return
        batch = self.state.batch
        site_of, witness = np.full((2, batch.blocks), -1)
        for party in aligned:
            threads = party.threads[np.isin(party.threads, leaving)]
            blocks, number = batch.block_of[threads], sites.index(party.site)
            if (apart := ~np.isin(site_of[blocks], (-1, number))).any():
                thread, block = threads[apart.argmax()], blocks[apart.argmax()]
                problem = (
                    f"meets thread {batch.thread_index(witness[block])} at a barrier that they reach at two "
                    "places, which PTX leaves undefined. Move cuda.syncthreads() out of the branch."
                )
                related = Related("the other thread waits at", sites[site_of[block]])
                self.state.report(Fault(thread, problem, related, party.site))
            site_of[blocks[::-1]], witness[blocks[::-1]] = number, threads[::-1]

    def deadlock(self) -> Fault:
        """Blames the likeliest cause: a warp that is stuck also holds up its block's barrier."""

        def innocence(parties: list[Party]) -> tuple[bool, bool]:
            return not parties[0].meeting.is_collective, isinstance(parties[0].meeting, Barrier)

        parties = min(self.parties.values(), key=innocence)
        fault = parties[0].meeting.stuck(self.state, *_pool(parties), self._whereabouts)
        fault.site = self._whereabouts(fault.thread)
        return fault

    def _whereabouts(self, thread: int) -> Site:
        return next(party.site for pool in self.parties.values() for party in pool if thread in party.threads)


def _pool(parties: list[Party]) -> tuple[Values, list[Values]]:
    if len(parties) == 1:
        return parties[0].threads, parties[0].operands
    threads = np.concatenate([party.threads for party in parties])
    order = np.argsort(threads, kind="stable")
    operands = [
        np.concatenate([spread(party.operands[index], party.threads.size) for party in parties])[order]
        for index in range(len(parties[0].operands))
    ]
    return threads[order], operands

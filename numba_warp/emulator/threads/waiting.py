"""Threads that wait at a barrier or a warp-synchronous instruction for others to come."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np

from ..faults import Fault, Related, Site
from ..ptx.flow import BasicBlock
from ..ptx.program import Values, broadcast, pick
from .barriers import Barrier
from .frames import Frame
from .registers import LockstepGroup
from .state import BatchState
from .sync import Sync


@dataclass
class Waiter:
    """A group of threads that reached one synchronising instruction together."""

    frame: Frame
    block: BasicBlock
    sync: Sync
    threads: Values
    operands: list[Values]

    @property
    def site(self) -> Site:
        return (self.sync.instruction, *self.frame.calls)

    def only(self, chosen: Values) -> Waiter:
        operands = [pick(operand, chosen) for operand in self.operands]
        return Waiter(self.frame, self.block, self.sync, self.threads[chosen], operands)


class WaitQueue:
    def __init__(self, state: BatchState) -> None:
        self.state = state
        #: Waiters that can synchronise with each other share a key.
        self.waiters: dict[Hashable, list[Waiter]] = {}
        #: Whether any thread has synchronised or exited since the last look. Nothing else can end a wait.
        self.may_release = False

    def admit(self, waiter: Waiter) -> None:
        key = waiter.site if waiter.sync.is_collective else waiter.sync.purpose
        self.waiters.setdefault(key, []).append(waiter)

    def release(self) -> Iterator[tuple[LockstepGroup, BasicBlock]]:
        """Executes each instruction whose threads have all arrived. Yields them, with their basic block."""
        if not self.may_release:
            return
        waiting, self.waiters, self.may_release = self.waiters, {}, False
        for waiters in waiting.values():
            sync = waiters[0].sync
            threads, operands = _pool(waiters)
            ready = broadcast(sync.ready(self.state, threads, operands), threads.size)
            threads, results = threads[ready], []
            if threads.size:
                self.may_release = True
                operands = [pick(operand, ready) for operand in operands]
                try:
                    results = sync.perform(self.state, threads, operands, waiters[0].site)
                except Fault as fault:
                    blamed = next((each for each in waiters if fault.thread in each.threads), waiters[0])
                    fault.site = blamed.site
                    raise
                self._require_one_place(waiters, threads)
            for waiter in waiters:
                leaving = np.isin(waiter.threads, threads, kind="table")
                if not leaving.all():
                    self.admit(waiter.only(~leaving))
                if leaving.any():
                    group = LockstepGroup(self.state, waiter.frame, waiter.threads[leaving])
                    places = np.searchsorted(threads, group.threads)
                    waiter.sync.deliver(group, [pick(values, places) for values in results])
                    yield group, waiter.block

    def _require_one_place(self, waiters: list[Waiter], leaving: Values) -> None:
        """Reports a block whose threads pass one barrier at two different calls of `syncthreads`."""
        aligned = [each for each in waiters if isinstance(each.sync, Barrier) and each.sync.is_aligned]
        sites = list(dict.fromkeys(waiter.site for waiter in aligned))
        if len(sites) < 2:
            return
        batch = self.state.batch
        site_of, witness = np.full((2, batch.blocks), -1)
        for waiter in aligned:
            threads = waiter.threads[np.isin(waiter.threads, leaving)]
            blocks, number = batch.block_of[threads], sites.index(waiter.site)
            if (apart := ~np.isin(site_of[blocks], (-1, number))).any():
                thread, block = threads[apart.argmax()], blocks[apart.argmax()]
                problem = (
                    f"meets thread {batch.thread_index(witness[block])} at a barrier that they reach at two "
                    "places, which PTX leaves undefined. Move cuda.syncthreads() out of the branch."
                )
                related = Related("the other thread waits at", sites[site_of[block]])
                self.state.report(Fault(thread, problem, related, waiter.site))
            site_of[blocks[::-1]], witness[blocks[::-1]] = number, threads[::-1]

    def deadlock(self) -> Fault:
        """Returns a fault for the likeliest cause. A stuck warp also holds up barriers, so it comes first."""

        def blame_order(waiters: list[Waiter]) -> tuple[bool, bool]:
            return not waiters[0].sync.is_collective, isinstance(waiters[0].sync, Barrier)

        waiters = min(self.waiters.values(), key=blame_order)
        fault = waiters[0].sync.stuck(self.state, *_pool(waiters), self._site_of)
        fault.site = self._site_of(fault.thread)
        return fault

    def _site_of(self, thread: int) -> Site:
        return next(each.site for pool in self.waiters.values() for each in pool if thread in each.threads)


def _pool(waiters: list[Waiter]) -> tuple[Values, list[Values]]:
    """Merges the threads and the operands of several waiters, in ascending order of thread."""
    if len(waiters) == 1:
        return waiters[0].threads, waiters[0].operands
    threads = np.concatenate([waiter.threads for waiter in waiters])
    order = np.argsort(threads, kind="stable")
    operands = [
        np.concatenate([broadcast(waiter.operands[index], waiter.threads.size) for waiter in waiters])[order]
        for index in range(len(waiters[0].operands))
    ]
    return threads[order], operands

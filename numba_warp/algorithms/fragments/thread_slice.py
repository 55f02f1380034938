"""One thread's part of a row, and how the thread finds and synchronises with the rest of its group."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence

from ...core.fragments import Parts
from ...core.groups import WARP_SIZE, Group, ceil_power_of_two, is_power_of_two
from ...core.layouts import Placement
from ...core.scalars import INT32, INT64, UINT32
from ...emit import (
    Emitter,
    GroupMask,
    Nested,
    Reg,
    Registers,
    barrier,
    called_alike,
    claim,
    clusters,
    same_in_block,
    same_in_lanes,
    sync_lanes,
)
from ..cluster.exchange import ClusterExchange
from ..cluster.launch import check_cluster
from ..warp.lanes import Lanes

#: A fragment as one thread holds it.
Row = Parts[Reg]


class ThreadSlice:
    """Where the calling thread stands in a `Placement`. Making one emits the check of the launch's shape."""

    def __init__(self, e: Emitter, placement: Placement) -> None:
        self.e, self.placement = e, placement
        x, y, z = (e.special(f"ntid.{axis}") for axis in "xyz")
        e.require(
            x.eq(placement.block_threads) & (y * z).eq(1),
            f"this layout needs blocks of {placement.block_threads} threads: launch with rows.launch(count)",
        )
        e.limit_registers(placement.most_registers)
        self.rank = e.special("tid.x") & (ceil_power_of_two(placement.threads) - 1)
        if placement.blocks > 1:
            check_cluster(e, placement.blocks)
            self.rank += e.special("ctaid.x") % placement.blocks * placement.threads
        self.warp, lane = self.rank // WARP_SIZE, self.rank % WARP_SIZE
        self.warp_start = placement.first(self.warp).view(INT32)
        #: The index in the row of this thread's first item.
        self.first = placement.first(self.warp, lane).view(INT32)

    @property
    def group_in_block(self) -> Reg:
        if self.placement.per_block == 1:
            return self.e.word(0)
        return self.e.special("tid.x") // self.placement.threads

    def group_index(self) -> Reg:
        first_of_block = self.e.block_index() // self.placement.blocks * self.placement.per_block
        return first_of_block + self.group_in_block.resize(INT64)

    def group_count(self) -> Reg:
        return self.e.block_count() // self.placement.blocks * self.placement.per_block

    def partner(self, bits: Reg) -> Reg:
        """Returns the rank that differs from this thread's in these `bits`, or its own if there is none."""
        other, threads = self.rank ^ bits, self.placement.threads
        return other if is_power_of_two(threads) else (other < threads).choose(other, self.rank)

    def indices(self) -> Registers:
        """Returns the index in the row of each of the thread's items."""
        return tuple(self.first + step for step in self.placement.steps)

    def presence(self, length: Reg, items: slice = slice(None)) -> Registers:
        """Returns for each of the `items` whether it is an element of the row, and not padding."""
        left = length - self.first
        return tuple(left > step for step in self.placement.steps[items])

    def is_full(self, length: Reg) -> Reg:
        """Returns whether this thread's warp has no padding."""
        return length - self.warp_start >= self.placement.per_warp

    def by_fullness(self, length: Reg, build: Callable[[Registers | None], Nested]) -> Nested:
        """Emits `build(None)` for a warp without padding, and `build(presence)` for any other."""
        return self.e.branch(self.is_full(length), lambda: build(None), lambda: build(self.presence(length)))

    def checked_length(self, length: Reg, reason: str) -> Reg:
        """Returns an int64 as a fragment's length, and traps with `reason` if it does not fit."""
        self.e.require((length >= 0) & (length <= self.placement.size), reason)
        return length.resize(INT32)

    def lanes(self) -> Lanes:
        """Returns the group's lanes in this warp. Other groups are left out, so that they may diverge."""
        e, width = self.e, self.placement.lanes
        if width == WARP_SIZE:
            return Lanes(e)
        mask = e.word((1 << width) - 1) << (e.lane() & (WARP_SIZE - width))
        return Lanes(e, Group(width), GroupMask(e, UINT32, mask.ir))

    def cluster_exchange(self) -> ClusterExchange | None:
        """Starts an exchange between the group's blocks, or returns None if it has only one."""
        blocks = self.placement.blocks
        return ClusterExchange(self.e, blocks, self.placement.warps) if blocks > 1 else None

    def claim_same(self, values: Sequence[Reg], reason: str) -> None:
        """The emulator warns if threads of the group that run together differ in the `values`."""
        if self.placement.warps > 1:
            claim(self.e, [same_in_block(values, reason).as_warning()])
        else:
            claim(self.e, [same_in_lanes(self.lanes().mask, values, reason).as_warning()])

    def claim_called_alike(self, values: Sequence[Reg], reason: str) -> None:
        """Has the emulator check that the whole group gets here, with the same `values`."""
        if (threads := self.placement.threads * self.placement.blocks) > 1:
            claim(self.e, [called_alike(threads, values, reason)])

    @contextlib.contextmanager
    def in_program_order(self, is_wanted: bool) -> Iterator[None]:
        """Puts a barrier before and after the stores that are emitted inside it."""
        if is_wanted:
            self.sync()
        yield
        if is_wanted:
            self.sync()

    def sync(self) -> None:
        if self.placement.blocks > 1:
            clusters.barrier(self.e)
        elif self.placement.warps > 1:
            barrier(self.e)
        else:
            self.sync_in_warp()

    def sync_in_warp(self) -> None:
        if self.placement.threads > 1:
            sync_lanes(self.e, self.lanes().mask)

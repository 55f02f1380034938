"""A thread's share of a row, and its group."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...core.groups import WARP_SIZE, Group
from ...core.layouts import Placement
from ...core.scalars import INT32, INT64, UINT32
from ...emit import Emitter, GroupMask, Reg, State, barrier, sync_lanes
from ..warp.lanes import Lanes


class Row(NamedTuple):
    """This thread's items, and the row's int32 length. Items past it are padding, and hold anything."""

    items: State
    length: Reg

    @property
    def registers(self) -> State:
        return *self.items, self.length

    def holding(self, items: Sequence[Reg]) -> Row:
        return Row(tuple(items), self.length)


class Share:
    def __init__(self, e: Emitter, placement: Placement) -> None:
        self.e, self.placement = e, placement
        x, y, z = (e.special(f"ntid.{axis}") for axis in "xyz")
        e.require(
            x.eq(placement.block) & (y * z).eq(1),
            f"this layout needs blocks of {placement.block} threads: launch with rows.launch(count)",
        )
        e.limit_registers(placement.most_registers)
        self.rank = e.special("tid.x") & placement.threads - 1
        self.warp, lane = self.rank // WARP_SIZE, self.rank % WARP_SIZE
        self.warp_start = (self.warp * (WARP_SIZE * placement.items)).view(INT32)
        #: Where in the row this thread's first item lies.
        self.first = self.warp_start + (lane * placement.run).view(INT32)

    @property
    def group_in_block(self) -> Reg:
        if self.placement.per_block == 1:
            return self.e.word(0)
        return self.e.special("tid.x") // self.placement.threads

    def group_index(self) -> Reg:
        e, placement = self.e, self.placement
        plane = e.special("ctaid.y") + e.special("nctaid.y") * e.special("ctaid.z")
        block = e.special("ctaid.x").resize(INT64) + e.special("nctaid.x").resize(INT64) * plane.resize(INT64)
        return block * placement.per_block + self.group_in_block.resize(INT64)

    def group_count(self) -> Reg:
        x, y, z = (self.e.special(f"nctaid.{axis}").resize(INT64) for axis in "xyz")
        return x * y * z * self.placement.per_block

    def indices(self) -> State:
        return tuple(self.first + step for step in self.placement.steps)

    def presence(self, length: Reg) -> State:
        """For each item, whether it is an element."""
        left = length - self.first
        return tuple(left > step for step in self.placement.steps)

    def is_full(self, length: Reg) -> Reg:
        """Whether this thread's warp has no padding."""
        return length - self.warp_start >= self.placement.lanes * self.placement.items

    def by_fullness(self, length: Reg, build: Callable[[State | None], Sequence[Reg]]) -> State:
        """Builds twice: with None for a warp that has no padding, and with its items' `presence`."""
        return self.e.branch(self.is_full(length), lambda: build(None), lambda: build(self.presence(length)))

    def checked_length(self, length: Reg, reason: str) -> Reg:
        """An int64 as a fragment's length."""
        self.e.require((length >= 0) & (length <= self.placement.size), reason)
        return length.resize(INT32)

    def lanes(self) -> Lanes:
        """The group's own, so that groups which share a warp may branch apart."""
        e, width = self.e, self.placement.lanes
        if width == WARP_SIZE:
            return Lanes(e)
        mask = e.word((1 << width) - 1) << (e.lane() & WARP_SIZE - width)
        return Lanes(e, Group(width), GroupMask(e, UINT32, mask.ir))

    def sync(self) -> None:
        if self.placement.warps > 1:
            barrier(self.e)
        else:
            self.sync_in_warp()

    def sync_in_warp(self) -> None:
        if self.placement.threads > 1:
            sync_lanes(self.e, self.lanes().mask)

"""Moves a row's elements between the threads of one block: by any index, or by a constant shift.

Indices go through the group's shared memory, in `exchange.py`. A constant shift needs less. Each
item then comes from a lane at a fixed distance, so one shuffle fetches it, and only the few elements that
cross from one warp to the next pass through shared memory.
"""

from __future__ import annotations

from collections.abc import Sequence

from ...core.scalars import INT32, UINT32
from ...emit import Reg, Registers, Scratch, pack, select, unpack, word_count
from ...ops import concatenate
from .exchange import GroupExchange, Positions, positions_of
from .indexing import element
from .thread_slice import Row, ThreadSlice


def take(thread: ThreadSlice, items: Sequence[Reg], positions: Sequence[Reg]) -> Registers:
    """Returns the item at each of the int32 `positions`. One outside the row gives some other item."""
    source = positions_of(thread.first, thread.placement)
    wanted = [Positions(position.view(UINT32)) for position in positions]
    return concatenate(GroupExchange(thread).move([(item,) for item in items], source, wanted))


def last_writers(thread: ThreadSlice, indices: Row) -> Registers:
    """Returns for each item the greatest position at which `indices` holds that item's index, or else -1."""
    pairs = zip(indices.items, thread.presence(indices.length), strict=True)
    targets = [Positions(index.view(UINT32), when=is_present) for index, is_present in pairs]
    numbers = [(position + 1).view(UINT32) for position in thread.indices()]
    found = GroupExchange(thread).maxima(numbers, targets, positions_of(thread.first, thread.placement))
    return tuple(number.view(INT32) - 1 for number in found)


class Table:
    """A row that is read many times. If it fits in the exchange it stays there, until the next move."""

    def __init__(self, thread: ThreadSlice, row: Row) -> None:
        self._thread, self._row, self._exchange = thread, row, GroupExchange(thread)
        self._dtype = row.items[0].dtype
        self._is_resident = self._exchange.turns == 1 and word_count([self._dtype]) == 1
        if self._is_resident:
            words = concatenate(pack([item]) for item in row.items)
            self._exchange.write(words, positions_of(thread.first, thread.placement))

    def take(self, positions: Sequence[Reg]) -> Registers:
        if not self._is_resident:
            return take(self._thread, self._row.items, positions)
        words = (self._exchange.read(Positions(position.view(UINT32))) for position in positions)
        return concatenate(unpack(word, [self._dtype]) for word in words)

    def element(self, position: Reg) -> Reg:
        """Returns the element at a position that is within the row, and the same on the whole group."""
        return self.take([position])[0] if self._is_resident else element(self._thread, self._row, position)


def filled(thread: ThreadSlice, row: Row, fill: Reg) -> Registers:
    """Returns the row's items with `fill` in place of the padding."""

    def build(inside: Registers | None) -> Registers:
        return (
            row.items if inside is None else tuple(map(Reg.choose, inside, row.items, [fill] * len(inside)))
        )

    return thread.by_fullness(row.length, build)


def can_shift(thread: ThreadSlice, distance: int) -> bool:
    return thread.placement.warps == 1 or abs(distance) <= thread.placement.run


def shift(thread: ThreadSlice, items: Sequence[Reg], distance: int, fill: Reg) -> Registers:
    """Gives each item the value `distance` positions later, or `fill` if the layout has no such position."""
    lanes, run = thread.lanes(), thread.placement.run
    width, lane = thread.placement.lanes, lanes.position()
    runs = {load: items[at : at + run] for load, at in enumerate(range(0, len(items), run))}
    if thread.placement.warps > 1:
        runs[len(runs) if distance > 0 else -1] = _from_neighbour(thread, items, distance, fill)

    def item_of(load: int, offset: int) -> Reg:
        return runs[load][offset] if load in runs else fill

    def fetch(load: int, offset: int) -> Reg:
        runs_on, offset = divmod(offset + distance, run)
        loads_on, lanes_on = divmod(runs_on, width)
        own = item_of(load + loads_on, offset)
        if lanes_on == 0:
            return own
        # The lanes whose source wraps round want the next load, so those sources send that one.
        sent = (lane < lanes_on).choose(item_of(load + loads_on + 1, offset), own)
        return lanes.read_position([sent], lane + lanes_on)[0]

    return tuple(fetch(*divmod(item, run)) for item in range(len(items)))


def _from_neighbour(thread: ThreadSlice, items: Sequence[Reg], distance: int, fill: Reg) -> Registers:
    """Returns the next warp's first run, or for a negative distance the previous warp's last one.

    Only the items that cross between the warps are real.
    """
    e, placement, count = thread.e, thread.placement, abs(distance)
    crossing, lane, step = (
        (items[:count], 0, 1) if distance > 0 else (items[-count:], placement.lanes - 1, -1)
    )
    dtypes = [item.dtype for item in crossing]
    slots = Scratch.allocate(e, placement.warps * word_count(dtypes), pool="shift")
    thread.sync()
    with e.when(e.lane().eq(lane)):
        slots.write(thread.warp, crossing)
    thread.sync()
    neighbour = thread.warp + step
    (read,) = slots.read(neighbour % placement.warps, dtypes)
    found, unused = (
        select(neighbour < placement.warps, read, [fill] * count),
        (fill,) * (placement.run - count),
    )
    return found + unused if distance > 0 else unused + found


def slice_bounds(length: Reg, start: Reg, stop: Reg, step: Reg, most: int) -> tuple[Reg, Reg, Reg]:
    """Returns the first position, the step and the count of a slice, as int32, by Python's rules.

    The bounds are int64, and the row's `length` is at most `most`.
    """
    step = step.apply("max", -most).apply("min", most).resize(INT32)
    is_backwards, wide_length = step < 0, length.resize(start.dtype)
    lowest = is_backwards.choose(wide_length.like(-1), 0)

    def clamped(bound: Reg) -> Reg:
        position = (bound < 0).choose(bound + wide_length, bound)
        return position.apply("max", lowest).apply("min", wide_length + lowest).resize(INT32)

    first, end = clamped(start), clamped(stop)
    stride, reach = is_backwards.choose(-step, step), is_backwards.choose(first - end, end - first)
    return first, step, (reach.apply("max", 0) + stride - 1) // stride

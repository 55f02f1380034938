"""The groupings of docs/order.md, along the last axis, over operands that may be absent."""

from dataclasses import dataclass

import numpy as np

from .values import each, shape_of


@dataclass
class Operands:
    state: object
    present: np.ndarray

    @classmethod
    def of(cls, state, present=True):
        return cls(state, np.broadcast_to(present, shape_of(state)))

    def map(self, rearrange):
        return Operands(each(rearrange, self.state), rearrange(self.present))

    def __getitem__(self, index):
        return self.map(lambda array: array[index])

    def only(self, keep):
        return Operands(self.state, self.present & keep)

    def at(self, places):
        """The operands at these flat places; place -1 is absent."""
        return self.map(lambda array: array.ravel()[places]).only(places >= 0)

    def moved_up(self, distance):
        positions = np.arange(self.present.shape[-1])
        return self[..., np.maximum(positions - distance, 0)].only(positions >= distance)


def joiner(op, mirrored=False):
    """`join(earlier, later)`, which skips an absent operand. Mirrored, `earlier` has the higher rank."""

    def join(earlier, later):
        a, b = (later, earlier) if mirrored else (earlier, later)
        with np.errstate(all="ignore"):
            merged = op.combine(a.state, b.state)

        def pick(left, right, both):
            return np.where(a.present, np.where(b.present, both, left), right)

        return Operands(each(pick, a.state, b.state, merged), a.present | b.present)

    return join


def initial_operand(op, initial, shape, absent):
    if initial is None:
        return absent.only(False)
    return Operands.of(op.start(each(lambda leaf: np.broadcast_to(leaf, shape), initial)))


def power_of_two_above(number):
    return 1 << max(number - 1, 0).bit_length()


def padded(places, length):
    return np.pad(places, [(0, 0), (0, length - places.shape[1])], constant_values=-1)


def tree(join, operands):
    while operands.present.shape[-1] > 1:
        operands = join(operands[..., 0::2], operands[..., 1::2])
    return operands


def doubling_scan(join, operands, starts=False):
    index = np.arange(operands.present.shape[-1])
    position = index - np.maximum.accumulate(np.where(starts, index, 0), axis=-1)
    for distance in (1, 2, 4, 8, 16):
        if distance < len(index):
            operands = join(operands.moved_up(distance).only(position >= distance), operands)
    return operands


def to_threads(op, results, places, shape):
    """Gives each thread the result at its own place in `places`."""
    source = np.full(np.prod(shape), -1)
    source[places[places >= 0]] = np.flatnonzero(places >= 0)
    results = results.map(lambda array: np.broadcast_to(array, places.shape)).at(source.reshape(shape))
    return op.leave(results.state, results.present)


def lane_numbers(shape):
    return np.broadcast_to(np.arange(shape[1]) % 32, shape)


def callers(mask, shape):
    return (np.asarray(mask).astype("i8") >> lane_numbers(shape)) & 1 == 1


def warp_groups(shape, width, mask=-1):
    """One row for each group of lanes: the flat place of each, or -1 for a lane outside its mask."""
    places, lanes = np.arange(np.prod(shape)).reshape(shape), lane_numbers(shape)
    members = (np.asarray(mask).astype("i8") >> (lanes - lanes % width)) & ((1 << width) - 1)
    groups = np.unique(((places - lanes % width) << 32 | members)[callers(mask, shape)])[:, None]
    offsets = np.arange(width)
    return np.where((groups >> offsets) & 1, (groups >> 32) + offsets, -1)


def block_groups(shape):
    return np.arange(np.prod(shape)).reshape(shape)


def segment_starts(head, places, shape, reverse=False):
    """Where a second or later segment begins, for `places` in scan order with any holes first."""
    heads = np.broadcast_to(False if head is None else head, shape).ravel()[places] != 0
    starts = np.zeros(places.shape, bool)
    starts[:, 1:] = (heads[:, :-1] if reverse else heads[:, 1:]) & (places[:, :-1] >= 0)
    return starts

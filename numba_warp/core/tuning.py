"""Checks the arguments of a `Layout`, and fills in those that are missing with the fastest choice."""

from __future__ import annotations

from .errors import Misuse
from .groups import MAX_THREADS, WARP_SIZE, WIDEST_BYTES, ceil_power_of_two, check_threads
from .layouts import SMALL_BLOCK, Placement

MAX_ITEMS = 128
MAX_SIZE = 262_144
_CLUSTER_SIZES = (1, 2, 4, 8)
# Rows up to this size get one block by default: it is 1024 threads with 32 elements each.
_MOST_IN_A_BLOCK = 32_768


def choose_placement(size: int, threads: int | None, blocks: int | None, itemsize: int) -> Placement:
    """Returns the placement of a row of `size` elements, each of `itemsize` bytes."""
    if not 1 <= size <= MAX_SIZE:
        raise Misuse(f"size={size} must be from 1 to {MAX_SIZE}: loop over the pieces of a longer row")
    if threads is not None:
        check_threads(threads)
    if blocks is None:
        blocks = _default_blocks(size, threads)
    if blocks not in _CLUSTER_SIZES:
        raise Misuse(f"blocks={blocks} must be 1, 2, 4 or 8")
    if threads is None:
        threads = needed_threads(size, _default_threads(ceil_power_of_two(size), blocks, itemsize), blocks)
    if blocks > 1 and threads <= WARP_SIZE:
        raise Misuse(f"blocks={blocks} needs a group that is a whole block: use threads=64 or more")
    items = _items(size, threads, blocks)
    if items > MAX_ITEMS:
        raise Misuse(
            f"size={size} gives each of threads={threads} in blocks={blocks} more than {MAX_ITEMS} "
            f"elements: threads times blocks must be {-(-size // MAX_ITEMS)} or more"
        )
    # A warp reduces all its loads at once, one on each lane, so it may have at most 32 loads.
    run = min(max(_run_bytes(threads, items, itemsize) // itemsize, items // WARP_SIZE), items)
    return Placement(size, threads, items // run, run, blocks)


def needed_threads(size: int, threads: int, blocks: int) -> int:
    """Returns `threads` less the warps that would hold only padding. Each thread keeps as many items."""
    if threads <= 2 * WARP_SIZE:
        return threads
    return WARP_SIZE * max(-(-size // (_items(size, threads, blocks) * blocks * WARP_SIZE)), 2)


def _items(size: int, threads: int, blocks: int) -> int:
    return ceil_power_of_two(-(-size // (threads * blocks)))


def _default_blocks(size: int, threads: int | None) -> int:
    """A long row gets a cluster of small blocks, so that one can load while another computes."""
    fits = threads is not None and (size <= threads * MAX_ITEMS or threads <= WARP_SIZE)
    return 1 if fits or size <= _MOST_IN_A_BLOCK else max(_CLUSTER_SIZES)


def _default_threads(capacity: int, blocks: int, itemsize: int) -> int:
    """Many items a thread spread the cost of a reduction, but it takes four threads to read whole sectors."""
    items = 16 if itemsize > 4 else 32
    if blocks > 1:
        items *= 2 if itemsize > 2 else 4
        return min(max(capacity // (items * blocks), SMALL_BLOCK), MAX_THREADS)
    if itemsize == 2 and 4096 <= capacity < _MOST_IN_A_BLOCK:
        items *= 2
    return min(max(capacity // items, min(capacity * itemsize // WIDEST_BYTES, 4), 1), MAX_THREADS)


def _run_bytes(threads: int, items: int, itemsize: int) -> int:
    """Narrow types mostly get 8 bytes, because 16 need more registers where a row is ragged."""
    is_extreme = threads < WARP_SIZE or items >= 64
    return WIDEST_BYTES if itemsize > 2 or (itemsize == 2 and is_extreme) else WIDEST_BYTES // 2

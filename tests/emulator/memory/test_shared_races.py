"""Races on shared memory are found whichever thread runs first, and correct kernels raise none."""

import numpy as np
import pytest

import numba_warp as nw

from ...harness.compiler import IS_MLIR, cuda, float32, int32, mlir_limit, uint8
from ..faulting import fault_of
from ..inline_ptx import ptx_function

pytestmark = pytest.mark.host

NOTHING, WARP, HALF_WARP, BLOCK, PAIR_OF_WARPS, SHUFFLE = range(6)
#: For each way to synchronise, the size of the aligned groups of threads that it orders.
REACH = {NOTHING: 1, WARP: 32, HALF_WARP: 16, BLOCK: 128, PAIR_OF_WARPS: 64, SHUFFLE: 1}

named_barrier = ptx_function("{ .reg .b32 n; cvt.u32.u64 n, %0; bar.sync n, 64; }", arguments=1)


# numba-cuda-mlir links the files of a device function only if it inlines that early.
@cuda.jit(device=True, inline="always" if IS_MLIR else "never")
def synchronise(how):
    if how == WARP:
        cuda.syncwarp()
    elif how == HALF_WARP:
        cuda.syncwarp(0xFFFF << (cuda.laneid & 16))
    elif how == BLOCK:
        cuda.syncthreads()
    elif how == PAIR_OF_WARPS:
        named_barrier(1 + cuda.threadIdx.x // 64)
    elif how == SHUFFLE:
        cuda.shfl_sync(-1, 0, 0)


def read_after_write(out, how, distance):
    cells, t = cuda.shared.array(128, int32), cuda.threadIdx.x
    cells[t] = t
    synchronise(how)
    out[t] = cells[t ^ distance]  # fault


def write_after_read(out, how, distance):
    cells, t = cuda.shared.array(128, int32), cuda.threadIdx.x
    cells[t] = t
    cuda.syncthreads()
    out[t] = cells[t ^ distance]
    synchronise(how)
    cells[t] = -1  # fault


def write_after_write(out, how, distance):
    cells, t = cuda.shared.array(128, int32), cuda.threadIdx.x
    cells[t] = -1
    synchronise(how)
    cells[t ^ distance] = t  # fault
    cuda.syncthreads()
    out[t] = cells[t]


@pytest.mark.parametrize("kernel", [read_after_write, write_after_read, write_after_write])
@pytest.mark.parametrize("how", REACH)
def test_each_synchronisation_orders_exactly_its_own_threads(kernel, how):
    for distance in (0, 1, 8, 16, 32, 64):
        out = np.zeros(128, np.int32)
        if distance < REACH[how]:
            nw.emulate(kernel)[2, 128](out, how, distance)
            np.testing.assert_array_equal(out, np.arange(128) ^ distance)
        else:
            fault_of(kernel, (2, 128), out, how, distance, match="race on shared memory")


def test_race_names_the_other_thread_and_its_line():
    fault = fault_of(read_after_write, (1, 128), np.zeros(128, np.int32), WARP, 32, match="syncthreads")
    assert "thread (32, 0, 0) writes" in str(fault)
    assert "cells[t] = t" in str(fault)


def test_read_that_runs_before_the_write_is_a_race_too():
    def kernel(out):
        cell = cuda.shared.array(1, int32)
        out[2 + cuda.threadIdx.x] = cell[out[0]]
        if cuda.threadIdx.x == 40:
            cell[0] = out[1]  # fault

    fault_of(kernel, (1, 64), np.zeros(66, np.int32), match="race")


def test_earlier_reader_is_not_forgotten():
    def kernel(out, all_meet):
        cell, t = cuda.shared.array(1, int32), cuda.threadIdx.x
        cell[0] = 5
        cuda.syncthreads()
        out[t] = cell[0]
        if all_meet and t < 64:
            named_barrier(1)
        if t >= 32:
            named_barrier(2)
        if t == 95:
            cell[0] = 6  # fault

    # Warp 2 never meets warp 0, but is ordered after it through warp 1.
    nw.emulate(kernel)[1, 96](np.zeros(96, np.int32), True)
    fault_of(kernel, (1, 96), np.zeros(96, np.int32), False, match="race")


def test_order_passes_from_lane_to_lane():
    def kernel(out, first_mask):
        cell, lane = cuda.shared.array(1, int32), cuda.laneid
        if lane == 0:
            cell[0] = out[1] + 7
        if first_mask >> lane & 1:
            cuda.syncwarp(first_mask)
        if lane > 0:
            cuda.syncwarp(0b110)
        if lane == 2:
            out[0] = cell[0]  # fault

    out = np.zeros(2, np.int32)
    nw.emulate(kernel)[1, 3](out, 0b011)
    assert out[0] == 7
    fault_of(kernel, (1, 3), out, 0b001, match="race")


def test_arrive_orders_only_what_came_before_it():
    arrive, wait = ptx_function("bar.arrive 1, 64;"), ptx_function("bar.sync 1, 64;")

    def kernel(out, which):
        cells, t = cuda.shared.array(2, int32), cuda.threadIdx.x
        if t < 32:
            cells[0] = 1
            arrive()
            cells[1] = 2
        else:
            wait()
            out[0] = cells[which]  # fault

    out = np.zeros(1, np.int32)
    nw.emulate(kernel)[1, 64](out, 0)
    assert out[0] == 1
    fault_of(kernel, (1, 64), out, 1, match="race")


def test_writes_of_one_value_are_no_race_but_others_are():
    def kernel(values, out):
        cell, t = cuda.shared.array(1, int32), cuda.threadIdx.x
        cell[out[t]] = values[t]  # fault
        cuda.atomic.add(out, t, cell[0])

    values, out = np.full(96, 3, np.int32), np.zeros(96, np.int32)
    nw.emulate(kernel)[1, 96](values, out)
    assert set(out) == {3}
    values[70] = 4
    fault_of(kernel, (1, 96), values, out * 0, match="race")


def test_value_written_by_a_whole_warp_still_needs_a_barrier_for_other_warps():
    def kernel(out):
        slots, t = cuda.shared.array(2, int32), cuda.threadIdx.x
        slots[t // 32] = t // 32
        cuda.syncwarp()
        out[t] = slots[1 - t // 32]  # fault

    fault_of(kernel, (1, 64), np.zeros(64, np.int32), match="race")


@pytest.mark.parametrize("target", ["sm_90", "sm_100a"])
def test_atomics_race_only_with_plain_accesses(target):
    def kernel(out, before, after):
        count, largest, t = cuda.shared.array(1, int32), cuda.shared.array(1, float32), cuda.threadIdx.x
        if t == 0:
            count[0] = largest[0] = 0
        synchronise(before)
        cuda.atomic.add(count, 0, 1)  # fault
        cuda.atomic.max(largest, 0, t)
        synchronise(after)
        out[t] = largest[0] if t % 2 else count[0]  # fault

    out = np.zeros(64, np.float32)
    nw.emulate(kernel, target)[1, 64](out, BLOCK, BLOCK)
    assert out[:2].tolist() == [64, 63]
    fault_of(kernel, (1, 64), out, WARP, BLOCK, match="it atomically updates .* writes", target=target)
    fault_of(kernel, (1, 64), out, BLOCK, WARP, match="it reads .* atomically updates", target=target)


@mlir_limit("has no threadfence")
def test_lock_with_fences_orders_accesses():
    def kernel(out, fenced):
        lock, total = cuda.shared.array(1, int32), cuda.shared.array(1, int32)
        lock[0] = total[0] = 0
        cuda.syncthreads()
        while cuda.atomic.cas(lock, 0, 0, 1):
            pass
        total[0] += cuda.threadIdx.x + 1  # fault
        if fenced:
            cuda.threadfence_block()
        cuda.atomic.exch(lock, 0, 0)
        cuda.syncthreads()
        out[0] = total[0]

    out = np.zeros(1, np.int32)
    nw.emulate(kernel)[2, 40](out, True)
    assert out[0] == 820
    fault_of(kernel, (2, 40), out, False, match="race")


def test_neighbouring_bytes_are_separate_until_read_as_a_word():
    def kernel(out, how):
        words, octets, t = cuda.shared.array(0, int32), cuda.shared.array(0, uint8), cuda.threadIdx.x
        words[t] = 0
        cuda.syncthreads()
        octets[t] = t + 1
        synchronise(how)
        out[t] = words[t // 4]  # fault

    out = np.zeros(32, np.int32)
    nw.emulate(kernel)[1, 32, 0, 128](out, WARP)
    np.testing.assert_array_equal(out[::4].copy().view(np.uint8), np.arange(1, 33))
    fault_of(kernel, (1, 32, 0, 128), out, NOTHING, match="race")

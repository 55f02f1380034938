"""Races on global memory: the usual right patterns are quiet, and are found with a piece taken out."""

import numpy as np
import pytest

import numba_warp as nw

from ...harness.compiler import cuda, int64, mlir_limit
from ..faulting import fault_of, finding_of, quiet
from ..inline_ptx import ptx_function
from .test_shared_races import REACH, synchronise

pytestmark = pytest.mark.host

RACE = "race on global memory"
NO_FENCE, BLOCK_FENCE, FENCE = range(3)
#: Blocks of 256 threads in two batches and a part.
MANY_BLOCKS = 260


@cuda.jit(device=True)
def fence(kind):
    if kind == BLOCK_FENCE:
        cuda.threadfence_block()
    elif kind == FENCE:
        cuda.threadfence()


def read_after_write(x, out, how, distance):
    i = cuda.grid(1)
    x[i] = i
    synchronise(how)
    out[i] = x[i ^ distance]  # fault


def write_after_read(x, out, how, distance):
    i = cuda.grid(1)
    out[i] = x[i ^ distance] + x[i]
    synchronise(how)
    x[i] = -1  # fault


def write_after_write(x, out, how, distance):
    i = cuda.grid(1)
    x[i] = -1
    synchronise(how)
    x[i ^ distance] = i  # fault


@pytest.mark.parametrize("kernel", [read_after_write, write_after_read, write_after_write])
def test_each_barrier_orders_exactly_its_own_threads(kernel):
    for how, reach in REACH.items():
        for distance in (0, 1, 16, 32, 64, 128):
            args = *np.zeros((2, 256), np.int32), how, distance
            if distance < reach:
                quiet(kernel, (2, 128), *args)
            else:
                finding_of(kernel, (2, 128), *args, match=RACE)


def test_a_warning_names_both_threads_and_lines_and_the_launch_ends():
    x, out = np.zeros((2, 64), np.int32)
    with pytest.warns(nw.KernelWarning) as caught:
        nw.emulate(read_after_write)[2, 32](x, out, 0, 32)
    (warning,) = (each.message for each in caught)
    assert "the array x that thread (0, 0, 0) of block (1, 0, 0) writes" in str(warning)
    assert "x[i] = i" in str(warning)
    assert x.tolist() == list(range(64))


def test_an_update_races_if_another_thread_also_reads_its_element():
    def kernel(x, own, read):
        t = cuda.threadIdx.x
        x[own[t]] = x[read[t]] + 1  # fault

    rank = np.arange(4)
    quiet(kernel, (1, 4), np.zeros(4), rank, rank)
    for own, read in (rank // 2, rank // 2), (rank, rank // 3 * 3), (rank, rank[::-1].copy()):
        finding_of(kernel, (1, 4), np.zeros(4), own, read, match=RACE)


@pytest.mark.parametrize("rounds", [3, 5000])
def test_a_read_is_remembered_while_other_elements_are_read_and_written(rounds):
    def kernel(x, rounds, target):
        t = cuda.threadIdx.x
        total = x[t ^ 1]
        x[4 + t] = 1
        for turn in range(rounds):
            total += x[8 + turn % 4]
        x[target + t] = total  # fault

    quiet(kernel, (1, 4), np.ones(16), rounds, 12)
    finding_of(kernel, (1, 4), np.ones(16), rounds, 0, match=RACE)


def test_a_flag_may_be_read_plainly_after_it_was_polled():
    publish = ptx_function("st.volatile.u64 [%0], 1;", arguments=1)
    wait = ptx_function(
        "{ .reg .b64 v; .reg .pred p; again: ld.volatile.u64 v, [%0]; setp.eq.u64 p, v, 0; @p bra again; }",
        arguments=1,
    )

    def kernel(flag, out, polls):
        if cuda.blockIdx.x == 0:
            publish(flag.ctypes.data)
        elif polls:
            wait(flag.ctypes.data)
        cuda.syncthreads()
        if cuda.blockIdx.x == 1:
            out[0] = flag[0]  # fault

    quiet(kernel, (2, 1), *np.zeros((2, 1), np.int64), True)
    finding_of(kernel, (2, 1), *np.zeros((2, 1), np.int64), False, match=RACE)


def test_races_with_a_block_of_a_finished_batch():
    def kernel(x, out, reader, writer):
        i = cuda.grid(1)
        if i == reader:
            out[0] = x[0]  # fault
        if i == writer:
            x[0] = 1  # fault

    last = MANY_BLOCKS * 256 - 1
    for reader, writer, other in ((3, last, "reads"), (last, 3, "writes")):
        match = rf"thread \(3, 0, 0\) of block \(0, 0, 0\) {other}"
        finding_of(kernel, (MANY_BLOCKS, 256), np.zeros(1), np.zeros(1), reader, writer, match=match)


def test_a_reader_in_another_block_is_not_forgotten():
    def kernel(x, out):
        out[cuda.grid(1)] = x[0]
        cuda.syncthreads()
        if cuda.grid(1) == cuda.gridsize(1) - 1:
            x[0] = 1  # fault

    quiet(kernel, (1, 64), np.zeros(1), np.zeros(128))
    finding_of(kernel, (2, 64), np.zeros(1), np.zeros(128), match=RACE)


def test_views_of_one_array_share_their_history_to_the_byte():
    def kernel(words, octets):
        t = cuda.threadIdx.x
        words[t] = -1
        octets[4 * t] = 1  # fault

    x = np.zeros(33, np.int32)
    quiet(kernel, (1, 32), x[:32], x.view(np.uint8)[3:])
    match = f"{RACE}: it writes an element of the array octets"
    fault_of(kernel, (1, 32), x[:32], x.view(np.uint8)[4:], match=match, strict=True)


@pytest.mark.parametrize("options", [{}, {"debug": True, "opt": False}])
def test_an_input_is_watched_if_it_is_also_the_output(options):
    def kernel(source, target):
        t = cuda.threadIdx.x
        target[t] = source[t ^ 1] + 1  # fault

    kernel, x = cuda.jit(kernel, **options), np.zeros(32)
    quiet(kernel, (1, 32), x, x.copy())
    fault_of(kernel, (1, 32), x, x[:], match=RACE, strict=True)


def test_a_vector_races_only_through_its_used_bytes():
    move = ptx_function(
        "{ .reg .b32 a, b, c, d; ld.v4.b32 {a, b, c, d}, [%0]; st.v4.b32 [%1], {a, b, c, 9}; }", arguments=2
    )

    def kernel(x, row, column):
        t = cuda.threadIdx.x
        if t < 2:
            move(x[t].ctypes.data, x[2 + t].ctypes.data)  # fault
        else:
            x[row, column] = -1  # fault

    x = np.arange(16, dtype=np.int32).reshape(4, 4)
    quiet(kernel, (1, 3), x, 1, 3)
    assert x[2:].tolist() == [[0, 1, 2, 9], [4, 5, 6, 9]]
    for row, column in ((1, 2), (3, 0), (2, 3)):
        finding_of(kernel, (1, 3), x, row, column, match=RACE)


def test_a_huge_array_costs_only_what_is_touched():
    def kernel(x, out, shift):
        t = cuda.threadIdx.x
        x[t << 24] = 1
        out[t] = x[(t ^ shift) << 24]  # fault

    x, out = np.zeros((1 << 28) + 1, np.uint8), np.zeros(16)
    quiet(kernel, (1, 16), x, out, 0)
    with pytest.raises(nw.KernelFault, match=RACE):
        nw.emulate(kernel, strict=True)[1, 16](x, out, 1)


def test_one_value_from_many_threads_is_no_race():
    def kernel(values, flag, out):
        i = cuda.grid(1)
        flag[0] = values[i]  # fault
        cuda.syncthreads()
        out[i] = flag[0]

    values, flag, out = np.full(MANY_BLOCKS * 256, 7), np.zeros(1, np.int64), np.zeros(MANY_BLOCKS * 256)
    quiet(kernel, (MANY_BLOCKS, 256), values, flag, out)
    assert set(out) == {7}
    for odd in (5, -1):
        other = values.copy()
        other[odd] = 8
        finding_of(kernel, (MANY_BLOCKS, 256), other, flag, out, match=RACE)


@pytest.mark.parametrize("target", ["sm_90", "sm_100a"])
def test_atomics_race_only_with_plain_accesses(target):
    def kernel(bins, largest, mistake):
        i = cuda.grid(1)
        if mistake == 1 and i < bins.size:
            bins[i] = 0
        cuda.atomic.add(bins, i % bins.size, 1)  # fault
        cuda.atomic.max(largest, 0, i)
        if mistake == 2:
            bins[i % bins.size] += 1  # fault

    bins, largest = np.zeros(8, np.int32), np.zeros(1)
    quiet(kernel, (2, 32), bins, largest, 0, target=target)
    assert (set(bins), largest[0]) == ({8}, 63)
    for mistake in (1, 2):
        finding_of(kernel, (2, 32), bins, largest, mistake, match=RACE, target=target)


def test_atomics_whose_scope_is_too_narrow():
    add = ptx_function("red.relaxed.cta.add.u32 [%0], 1;", arguments=1)

    def kernel(count):
        add(count.ctypes.data)  # fault

    quiet(kernel, (1, 64), np.zeros(1, np.int32))
    finding_of(kernel, (2, 64), np.zeros(1, np.int32), match=RACE)


def last_block_done(partial, count, total, before, after, ticket):
    is_last, t = cuda.shared.array(1, int64), cuda.threadIdx.x
    if t == 40:
        partial[cuda.blockIdx.x] = cuda.blockIdx.x + 1
    cuda.syncthreads()
    if t == 0:
        fence(before)
        is_last[0] = cuda.atomic.add(count, 0, 1) == ticket
        fence(after)
    cuda.syncthreads()
    if is_last[0]:
        for block in range(t, cuda.gridDim.x, cuda.blockDim.x):
            cuda.atomic.add(total, 0, partial[block])  # fault
        if t == 70:
            count[0] = 0


@pytest.mark.parametrize("seed", [None, 0])
@pytest.mark.parametrize("blocks", [3, MANY_BLOCKS])
@mlir_limit("has no threadfence_block")
def test_last_block_done(blocks, seed):
    args = np.zeros(blocks, np.int64), np.zeros(1, np.int64), np.zeros(1, np.int64)
    quiet(last_block_done, (blocks, 256), *args, FENCE, FENCE, blocks - 1, seed=seed)
    assert (args[1][0], args[2][0]) == (0, blocks * (blocks + 1) // 2)
    for fences in ((NO_FENCE, FENCE), (FENCE, NO_FENCE), (BLOCK_FENCE, FENCE), (FENCE, BLOCK_FENCE)):
        finding_of(last_block_done, (blocks, 256), *args, *fences, blocks - 1, match=RACE, seed=seed)


@mlir_limit("has no threadfence_block")
def test_a_block_that_is_not_the_last():
    args = np.zeros(3, np.int64), np.zeros(1, np.int64), np.zeros(1, np.int64)
    finding_of(last_block_done, (3, 256), *args, FENCE, FENCE, 1, match=RACE)


@mlir_limit("has no threadfence_block")
def test_spin_lock():
    def kernel(lock, total, after_taking, before_giving):
        while cuda.atomic.cas(lock, 0, 0, 1):
            pass
        fence(after_taking)
        total[0] += 1  # fault
        fence(before_giving)
        cuda.atomic.exch(lock, 0, 0)

    lock, total = np.zeros((2, 1), np.int32)
    quiet(kernel, (2, 34), lock, total, FENCE, FENCE)
    quiet(kernel, (1, 34), lock, total, BLOCK_FENCE, BLOCK_FENCE, seed=3)
    assert total[0] == 102
    for fences in ((NO_FENCE, FENCE), (FENCE, NO_FENCE), (BLOCK_FENCE, BLOCK_FENCE)):
        finding_of(kernel, (2, 2), lock, total, *fences, match=RACE)


@pytest.mark.parametrize(
    ("store", "load", "is_ordered"),
    [
        ("st.release.gpu", "ld.acquire.gpu", True),
        ("fence.acq_rel.gpu; st.volatile", "ld.acquire.sys", True),
        ("st.relaxed.gpu", "ld.acquire.gpu", False),
        ("st.release.gpu", "ld.relaxed.gpu", False),
    ],
)
def test_a_flag_for_each_block(store, load, is_ordered):
    publish = ptx_function(f"{store}.u64 [%0], 1;", arguments=1)
    poll = f"{{ .reg .b64 v; .reg .pred p; again: {load}.u64 v, [%0]; setp.eq.u64 p, v, 0; @p bra again; }}"
    wait = ptx_function(poll, arguments=1)

    def kernel(data, flags, out, awaited):
        b = cuda.blockIdx.x
        data[b] = b + 1
        publish(flags[b:].ctypes.data)
        wait(flags[b ^ awaited :].ctypes.data)
        out[b] = data[b ^ 1]  # fault

    finding_of(kernel, (4, 1), *np.zeros((3, 4), np.int64), 2 if is_ordered else 1, match=RACE)
    if is_ordered:
        data, flags, out = np.zeros((3, 4), np.int64)
        quiet(kernel, (4, 1), data, flags, out, 1)
        assert out.tolist() == [2, 1, 4, 3]

import operator

import numpy as np
import pytest

import numba_warp as nw

from ... import oracle
from ...harness.blocks import looping_kernel, random_operands
from ...harness.compiler import bfloat16, cuda
from ...harness.kernels import TARGETS, Kernel, define
from ...harness.samples import add, batch, compose, finite, pick, recurrence, samples, seeded, validity
from ...oracle.values import BFLOAT16, Expected, convert

SPANS = (1, 2, 4, 8, 16, 32, 64, 96, 128, 160, 256, 384, 512, 992, 1024)


def strides_of(threads):
    return [1 << power for power in range(11) if threads % (1 << power) == 0]


@pytest.mark.parametrize("threads", SPANS)
def test_every_span_and_stride(device, threads):
    """Where they fit, the block holds two spans or more."""
    kernel = looping_kernel(max(64, threads * (2 if threads <= 512 else 1)))
    for stride in strides_of(threads):
        kernel.all_reduce(finite("f4", kernel.shape), "sum", threads, stride=stride)
    kernel.check(device)


@pytest.mark.parametrize(("threads", "stride"), [(32, 4), (96, 2), (128, 8), (256, 16), (128, 32), (256, 64)])
def test_batches_with_a_stride(device, threads, stride):
    kernel = looping_kernel(2 * threads)
    for size in (3, 7) if stride < 32 else (3,):
        kernel.all_reduce(batch("f4", size, kernel.shape), "sum", threads, stride=stride)
    kernel.all_reduce(batch("f2", 3, kernel.shape), "max", threads, validity(kernel.shape), stride=stride)
    kernel.check(device)


@pytest.mark.parametrize("seed", range(16))
def test_seeded_geometries_of_the_whole_block(device, seed):
    rng = seeded("whole block", seed)
    block = pick(rng, [64, 96, 192, 256, 384, 1024, (8, 4, 4), (48, 2)])
    kernel = looping_kernel(block)
    spans = [threads for threads in SPANS if kernel.shape[1] % threads == 0]
    for strided in (False, False, False, False, True, True):
        (value, variant), threads = random_operands(rng, kernel.shape), pick(rng, spans[-5:])
        stride = pick(rng, strides_of(threads)[:4]) if strided else 1
        valid = pick(rng, [None, validity(kernel.shape)])
        kernel.all_reduce(value, threads=threads, stride=stride, valid=valid, **variant)
    kernel.check(device, TARGETS[seed % 4 % 3 - 2])


@pytest.mark.parametrize("seed", range(8))
def test_a_seeded_range_behind_one_named_barrier(device, seed):
    rng = seeded("one named", seed)
    kernel = looping_kernel(pick(rng, [200, 256, 1000, (8, 8, 4)]))
    threads = pick(rng, [64, 96, 128, 160])
    offset = 32 * int(rng.integers((kernel.shape[1] - threads) // 32 + 1))
    for stride in (1, 1, pick(rng, strides_of(threads))):
        (value, variant), valid = (
            random_operands(rng, kernel.shape),
            pick(rng, [None, validity(kernel.shape)]),
        )
        geometry = {"threads": threads, "stride": stride, "offset": offset, "barrier": seed + 1}
        kernel.all_reduce(value, valid=valid, **geometry, **variant)
    kernel.check(device, TARGETS[seed % 2])


@pytest.mark.crossing_barriers
@pytest.mark.parametrize("seed", range(12))
def test_seeded_ranges_behind_named_barriers(device, seed):
    rng = seeded("named", seed)
    kernel = looping_kernel(pick(rng, [128, 200, 256, 1000, 1024, (8, 4, 4)]))
    size = kernel.shape[1]
    for barrier in rng.choice(np.arange(1, 16), 6, replace=False).tolist():
        value, variant = random_operands(rng, kernel.shape)
        threads = pick(rng, [threads for threads in SPANS[2:] if threads <= size])
        geometry = {
            "offset": 32 * int(rng.integers((size - threads) // 32 + 1)),
            "stride": pick(rng, [1, pick(rng, strides_of(threads)[:4])]),
        }
        valid = pick(rng, [None, validity(kernel.shape)])
        kernel.all_reduce(value, threads=threads, barrier=barrier, valid=valid, **geometry, **variant)
    kernel.check(device, TARGETS[seed % 4 % 3 - 2])


@pytest.mark.parametrize("target", ["sm_75", "sm_90"])
def test_operands_stay_in_rank_order(device, target):
    kernel = looping_kernel(192)
    maps, valid = recurrence(kernel.shape), validity(kernel.shape)
    for threads, stride in [(16, 2), (32, 1), (96, 1), (192, 1), (192, 4), (96, 32), (192, 64)]:
        kernel.all_reduce(
            maps, compose, threads, stride=stride, valid=valid if stride in (2, 4, 64) else None
        )
    kernel.check(device, target)
    kernel = looping_kernel(192)
    kernel.all_reduce(maps, compose, 128, offset=64, barrier=15)
    kernel.check(device, target)


def test_every_kind_of_operator(device):
    def plain(a, b):
        return b

    kernel = looping_kernel(128)
    x, n = samples("f4", kernel.shape), samples("i1", kernel.shape)
    for op in (plain, lambda a, b: a, add, operator.add, max):
        kernel.all_reduce(x, op, 64)
    kernel.all_reduce((x, n, x), ("min", plain, operator.mul), 128)
    kernel.all_reduce(x, "min", 128, propagate_nan=True)
    kernel.all_reduce((x, n), "sum", 128, dtype=np.dtype("f8"))
    kernel.check(device)


@pytest.mark.parametrize("target", TARGETS)
def test_up_to_32_threads_any_whole_warp_may_call_alone(device, target):
    kernel = Kernel((16, 80))
    second_warp = np.broadcast_to(np.arange(80) // 32 == 1, kernel.shape)
    for threads, stride in [(32, 1), (32, 4), (8, 1)]:
        kernel.all_reduce(samples("f4", kernel.shape), "max", threads, stride=stride, only=second_warp)
    kernel.check(device, target)


def test_a_batch_of_16_on_the_upper_half_stored_as_bfloat16(device):
    function = define(
        f"""
        def kernel(x, out):
            t = cuda.threadIdx.x
            if t >= 128:
                sums = reduce(({", ".join(f"x[{j}, t]" for j in range(16))}))
                {"; ".join(f"out[{j}, t] = bfloat16(sums[{j}])" for j in range(16))}
        """,
        reduce=nw.AllReduce("sum", 128, offset=128, barrier=1),
        bfloat16=bfloat16,
    )
    x, out = finite("f4", (16, 256)), np.zeros((16, 256), BFLOAT16)
    device(cuda.jit(function))[1, 256](x, out)
    sums = oracle.all_reduce(x, "sum", 128, offset=128, barrier=1).values
    Expected(convert(np.where(np.arange(256) >= 128, sums, 0), BFLOAT16)).check(out)


def test_the_largest_batch(device):
    kernel = Kernel((2, 64), grid=1)
    kernel.all_reduce(batch("f4", 256, kernel.shape), "sum", 64)
    kernel.check(device)


@pytest.mark.parametrize("target", ["sm_75", "sm_90"])
def test_two_groups_loop_different_numbers_of_times(device, target):
    producers = nw.AllReduce("sum", 64, barrier=1)
    consumers = nw.AllReduce("sum", 96, offset=64, barrier=2)

    @cuda.jit
    def kernel(x, out, producer_turns, consumer_turns):
        t = cuda.threadIdx.x
        if t < 64:
            for turn in range(producer_turns):
                out[turn, t] = producers(x[turn, t])
        else:
            for turn in range(consumer_turns):
                out[turn, t] = consumers(x[turn, t])

    x = finite("f4", (9, 160))
    for turns in [(9, 4), (2, 9), (0, 3)]:
        out, expected = np.zeros_like(x), np.zeros_like(x)
        device(kernel, target)[1, 160](x, out, *turns)
        for count, ranks in zip(turns, np.s_[:64, 64:], strict=True):
            expected[:count, ranks] = oracle.block_reduce(x[:, ranks]).values[:count]
        Expected(expected).check(out, turns)


@pytest.mark.parametrize("target", TARGETS)
def test_a_range_reduces_after_the_others_have_returned(device, target):
    middle = nw.AllReduce("sum", 64, offset=32, barrier=1)

    @cuda.jit
    def kernel(out):
        t = cuda.threadIdx.x
        if t < 32 or t >= 96:
            return
        out[0, t] = middle(t)
        out[1, t], out[2, t] = middle((np.float32(t), np.int64(t)))

    out = np.zeros((3, 128), "i4")
    device(kernel, target)[1, 128](out)
    assert (out == [0] * 32 + [4064] * 64 + [0] * 32).all()

"""Wrong masks, absent lanes and barriers that cannot complete; and the legal code that resembles them."""

import numpy as np
import pytest

import numba_warp as nw

from ...harness.compiler import cuda, int32
from ..faulting import fault_of, finding_of, quiet
from ..inline_ptx import ptx_function

pytestmark = pytest.mark.host

TARGETS = ["sm_75", "sm_90", "sm_100a"]
OPTIONS = [{}, {"debug": True, "opt": False}]


@pytest.mark.parametrize("options", OPTIONS)
def test_storing_a_value_from_an_absent_lane(options):
    def kernel(x):
        total = x[cuda.laneid]
        for distance in (16, 8, 4, 2, 1):
            total += cuda.shfl_down_sync(-1, total, distance)
        if cuda.laneid == 0:
            x[0] = total  # fault

    kernel = cuda.jit(kernel, **options)
    fault = fault_of(kernel, (1, 20), np.ones(20), match="stores a value that was shuffled from lane")
    assert "shfl_down_sync" in str(fault)


@pytest.mark.parametrize("use", ["branches on", "computes an address from", "passes to an atomic"])
def test_other_uses_of_a_value_from_an_absent_lane(use):
    def branch(x):
        if cuda.shfl_sync(0xFF, x[cuda.laneid], 9):  # fault
            cuda.atomic.add(x, 0, 1)

    def address(x):
        x[cuda.shfl_sync(0xFF, x[cuda.laneid], 9)] = 1  # fault

    def atomic(x):
        cuda.atomic.add(x, 0, cuda.shfl_sync(0xFF, x[cuda.laneid], 9))  # fault

    kernel = {"branches": branch, "computes": address, "passes": atomic}[use.split()[0]]
    fault_of(kernel, (1, 8), np.zeros(8, np.int32), match=f"{use} a value .* from lane 9")


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("lanes", [1, 16, 20])
def test_discarding_a_value_from_an_absent_lane_is_fine(options, lanes):
    def kernel(x, out):
        lane = cuda.laneid
        if lane >= x.size:
            return
        total = largest = unguarded = x[lane]
        for distance in (8, 4, 2, 1, 16):
            other, rival = (
                cuda.shfl_down_sync(-1, total, distance),
                cuda.shfl_down_sync(-1, largest, distance),
            )
            total += other if lane + distance < x.size else 0
            if lane + distance < x.size and rival > largest:
                largest = rival
            if distance < 16 <= x.size:
                unguarded += cuda.shfl_down_sync(-1, unguarded, distance)
        if lane == 0:
            out[0], out[1], out[2] = total, largest, unguarded

    x, out = np.arange(1, lanes + 1), np.zeros(3, np.int64)
    nw.emulate(cuda.jit(kernel, **options))[1, 32](x, out)
    assert out.tolist() == [x.sum(), x.max(), x[:16].sum()]


def test_mask_that_leaves_out_its_caller():
    def kernel(x):
        x[cuda.laneid] = cuda.ballot_sync(0xFFFF, True)  # fault

    fault = fault_of(kernel, (1, 32), np.zeros(32), match="lane 16, which the mask 0x0000ffff .* leaves out")
    assert fault.thread == (16, 0, 0)


def test_mask_that_names_a_lane_that_never_comes():
    def kernel(x):
        if cuda.laneid < 16:
            x[cuda.laneid] = cuda.shfl_xor_sync(-1, x[cuda.laneid], 1)  # fault
        cuda.syncthreads()

    fault = fault_of(kernel, (1, 32), np.zeros(32), match="for lane 16, which never comes")
    assert "cuda.syncthreads()" in str(fault)


def test_masks_that_disagree():
    def kernel(masks):
        cuda.syncwarp(masks[cuda.laneid])  # fault

    fault_of(kernel, (1, 3), np.array([0b011, 0b111, 0b110], np.int32), match="different mask")


def test_shuffles_in_two_branches_meet():
    def kernel(x):
        lane = cuda.laneid
        if lane % 2:
            x[lane] = cuda.shfl_xor_sync(-1, x[lane], 1) * 10
        else:
            cuda.atomic.add(x, lane, cuda.shfl_xor_sync(-1, int32(100 + lane), 1))

    x = np.arange(32, dtype=np.int32)
    nw.emulate(kernel)[1, 32](x)
    assert x.tolist() == [10 * (99 + lane) if lane % 2 else 2 * lane + 1 for lane in range(32)]


@pytest.mark.parametrize("target", TARGETS)
def test_threads_meet_again_after_branches_and_loops(target):
    def kernel(x, inside, after):
        lane = cuda.laneid
        for turn in range(lane % 5):
            if (lane + turn) % 3 == 0:
                continue
            x[lane] += turn
        if lane < 10:
            inside[lane] = cuda.activemask()
        after[lane] = cuda.activemask()

    inside, after = np.zeros(10, np.uint32), np.zeros(32, np.uint32)
    nw.emulate(kernel, target)[1, 32](np.zeros(32), inside, after)
    assert (set(inside), set(after)) == ({0x3FF}, {0xFFFFFFFF})


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_collective_that_some_lanes_skip(target, dtype):
    def kernel(x, n):
        i = cuda.grid(1)
        if i < n:
            x[i] = nw.warp_reduce(x[i], "max")  # fault

    x = np.ones(64, dtype)
    nw.emulate(kernel, target)[2, 32](x, 32)
    fault = fault_of(kernel, (2, 32), x, 40, match="lane 8, which has exited.*valid=.*mask=", target=target)
    assert fault.block == (1, 0, 0)
    fault_of(kernel, (1, 20), x, 20, match="lane 20, which does not exist", target=target)


def test_collective_called_from_two_branches():
    def kernel(x):
        lane = cuda.laneid
        if lane < 16:
            x[lane] = nw.warp_reduce(x[lane], "max")  # fault
        else:
            cuda.atomic.add(x, lane, nw.warp_reduce(x[0], "min"))  # fault

    fault_of(kernel, (1, 32), np.ones(32, np.int32), match="waiting somewhere else")


def test_block_collective_that_a_warp_skips():
    def kernel(x):
        t = cuda.threadIdx.x
        if t < 64:
            x[t] = nw.block_reduce(x[t])  # fault

    fault_of(kernel, (1, 96), np.ones(96), match=r"thread \(64, 0, 0\), which has exited.*valid=")


def test_exited_threads_do_not_hold_up_syncthreads():
    def kernel(x):
        t = cuda.threadIdx.x
        if t < x.size:
            x[t] = cuda.syncthreads_count(t % 2)

    x = np.zeros(41, np.int32)
    nw.emulate(kernel)[1, 128](x)
    assert set(x) == {20}


def test_barrier_whose_count_is_never_reached():
    wait_for_96 = ptx_function("bar.sync 1, 96;")

    def kernel():
        if cuda.threadIdx.x < 64:
            wait_for_96()  # fault

    fault_of(kernel, (1, 128), match="barrier 1, which counts 96 threads, and 64 came")


def test_warps_at_different_barriers():
    other_barrier = ptx_function("bar.sync 1;")

    def kernel():
        if cuda.threadIdx.x < 32:
            cuda.syncthreads()  # fault
        else:
            other_barrier()

    fault_of(kernel, (1, 64), match=r"barrier 0 for thread \(32, 0, 0\), which never comes")


def test_barrier_count_that_is_no_multiple_of_32():
    wait = ptx_function("{ .reg .b32 n; cvt.u32.u64 n, %0; bar.sync 1, n; }", arguments=1)

    def kernel(count):
        wait(count)  # fault

    nw.emulate(kernel)[1, 64](64)
    fault_of(kernel, (1, 64), 48, match="multiple of 32")


def test_one_syncthreads_at_two_places():
    def kernel(x, split):
        t = cuda.threadIdx.x
        if t < split + cuda.blockIdx.x * 64:
            cuda.syncthreads()  # fault
            x[cuda.grid(1)] = 1
        else:
            cuda.atomic.add(x, cuda.grid(1), 2)
            cuda.syncthreads()  # fault

    quiet(kernel, (2, 64), np.zeros(128), 0)
    fault = finding_of(kernel, (2, 64), np.zeros(128), 32, match="at two places")
    assert str(fault).count("# fault") == 2


@pytest.mark.parametrize("seed", [None, 1])
def test_two_groups_or_two_counts_on_one_named_barrier(seed):
    operands = ".reg .b32 n; cvt.u32.u64 n, %0;"
    wait, arrive = (
        ptx_function(f"{{ {operands} bar.{how} 1, n; }}", arguments=1) for how in ("sync", "arrive")
    )

    def kernel(counts):
        for step in range(2):
            count = counts[step, cuda.threadIdx.x // 32]
            if count < 0:
                arrive(-count)
            elif count:
                wait(count)  # fault
            cuda.syncthreads()

    quiet(kernel, (2, 128), np.array([[64, 64, 0, 0], [0, -96, 96, 96]]), seed=seed)
    for counts, match in [
        ([64, 64, 64, 64], "while another group"),
        ([96, 96, 96, 32], "while another group"),
        ([64, 96, 0, 0], "count of (64|96), and another thread gives it (96|64)"),
        ([-96, 64, 0, 0], "count of 64, and another thread gives it 96"),
    ]:
        fault_of(kernel, (2, 128), np.array([counts, [0] * 4]), match=match, seed=seed)


def test_grid_synchronisation():
    def kernel(x, out):
        i = cuda.grid(1)
        if i < x.size:
            x[i] = i
            cuda.cg.this_grid().sync()  # fault
            out[i] = x[-1 - i]

    x, out = np.zeros((2, 200 * 250), np.int32)
    quiet(kernel, (200, 250), x, out)
    np.testing.assert_array_equal(out, np.arange(x.size)[::-1])
    fault_of(kernel, (2, 32), x[:32], out, match=r"thread \(0, 0, 0\) of block \(1, 0, 0\), which has exited")
    with pytest.raises(ValueError, match="at most 524288"):
        nw.emulate(kernel)[1000, 1000](x, out)

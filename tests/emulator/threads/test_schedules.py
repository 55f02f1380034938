"""Other interleavings, blocks that wait for each other, and loops that never end."""

import numpy as np
import pytest

import numba_warp as nw
from numba_warp.emulator.threads import scheduler

from ...harness.compiler import cuda
from ..faulting import fault_of, quiet
from ..inline_ptx import ptx_expression, ptx_function
from ..stock import discrete, numerical  # noqa: F401 (they fill JOBS)
from ..stock.job import JOBS
from ..stock.test_jobs import LIMITS

pytestmark = pytest.mark.host

SEEDED_JOBS = "spin_lock", "sum_finished_by_the_last_block", "recursive_gcd"


def test_a_seed_picks_an_interleaving():
    def kernel(counter, tickets, masks):
        i = cuda.grid(1)
        for turn in range(tickets.shape[0]):
            tickets[turn, i] = cuda.atomic.add(counter, 0, 1)
        masks[i] = cuda.activemask()

    def tickets_with(seed):
        tickets, masks = np.zeros((3, 256), np.int64), np.zeros(256, np.uint32)
        quiet(kernel, (4, 64), np.zeros(1, np.int64), tickets, masks, seed=seed)
        assert (sorted(tickets.ravel()), set(masks)) == (list(range(768)), {0xFFFFFFFF})
        return tickets

    np.testing.assert_array_equal(tickets_with(None).ravel(), np.arange(768))
    np.testing.assert_array_equal(tickets_with(5), tickets_with(5))
    runs = [tickets_with(seed) for seed in range(16)]
    assert {run.argmax() % 256 // 64 for run in runs} == {0, 1, 2, 3}, "any block may finish last"
    assert any(run[2, :32].max() < run[0, 32:64].min() for run in runs), "a warp may run far ahead"


@pytest.mark.parametrize("name", [pytest.param(name, marks=LIMITS.get(name, ())) for name in SEEDED_JOBS])
def test_a_right_kernel_gives_its_result_with_a_seed(name):
    job = JOBS[name]()
    job.check(job.run(lambda kernel: nw.emulate(kernel, strict=True, seed=1)), job.expected)


@pytest.mark.parametrize(("blocks", "threads", "seed"), [(300, 256, None), (1100, 32, None), (140, 256, 2)])
def test_each_block_waits_for_the_one_before(blocks, threads, seed):
    """A word holds the launch's number beside a value, and so needs no fence and no clearing."""
    add_to_previous = ptx_function(
        "{ .reg .b64 w, n; .reg .pred p; again: ld.relaxed.gpu.u64 w, [%0]; shr.u64 n, w, 32; "
        "setp.ne.u64 p, n, %1; @p bra again; add.u64 w, w, %2; st.relaxed.gpu.u64 [%0+8], w; }",
        arguments=3,
    )

    def kernel(words, launch):
        if cuda.threadIdx.x == 0:
            add_to_previous(words[cuda.blockIdx.x :].ctypes.data, launch, cuda.blockIdx.x)
        cuda.syncthreads()

    words = np.full(blocks + 1, 6 << 32)
    words[0] = 7 << 32
    quiet(kernel, (blocks, threads), words, 7, seed=seed, max_steps=50_000)
    np.testing.assert_array_equal(words[1:], (7 << 32) + np.arange(blocks).cumsum())


load_relaxed = ptx_expression("ld.relaxed.gpu.u64 kept, [$1];")
store_relaxed = ptx_expression("st.relaxed.gpu.u64 [$1], $2;")
nap = ptx_expression("nanosleep.u32 20;")


@cuda.jit
def scan_by_tree(x, nodes, out):
    """Each lane waits for one earlier sibling, and the last of 32 siblings publishes their parent."""
    lane, node = cuda.threadIdx.x, cuda.blockIdx.x
    own, before, publishes = x[node], 0, lane == 0
    for level in range(len(nodes)):
        if publishes:
            store_relaxed(nodes[level, node:].ctypes.data, 7 << 32 | own)
        word = 0 if lane < node % 32 else 7 << 32
        while cuda.any_sync(0xFFFFFFFF, word >> 32 != 7):
            nap(0, 0)
            if lane < node % 32:
                word = load_relaxed(nodes[level, node - 1 - lane :].ctypes.data, 0)
        siblings = nw.warp_reduce(word & 0xFFFFFFFF)
        own, before = own + siblings, before + siblings
        publishes, node = publishes and node % 32 == 31, node // 32
    out[cuda.blockIdx.x] = before


@pytest.mark.default_compiler
@pytest.mark.parametrize(("blocks", "seed"), [(33_000, None), (2_100, 1)])
def test_blocks_wait_for_a_tree_of_earlier_ones(blocks, seed):
    x = np.arange(blocks) % 11
    out = np.zeros_like(x)
    quiet(scan_by_tree, (blocks, 32), x, np.zeros((4, blocks), np.int64), out, seed=seed, max_steps=20_000)
    np.testing.assert_array_equal(out, x.cumsum() - x)


def collatz(x):
    i = cuda.grid(1)
    value, steps = x[i], 0
    while value != 1: value, steps = 3 * value + 1 if value % 2 else value // 2, steps + 1  # fmt: skip  # noqa: E701  # fault
    x[i] = steps


@pytest.mark.parametrize("finishing", [0, 256])
def test_one_block_goes_ahead_to_find_an_endless_loop(finishing, monkeypatch):
    widths, repeat = [], scheduler.Scheduler._repeat
    monkeypatch.setattr(
        scheduler.Scheduler, "_repeat", lambda *args: widths.append(args[1].threads.size) or repeat(*args)
    )
    x = np.full(20 * 256, -5)
    x[:finishing] = 27
    fault = fault_of(collatz, (20, 256), x, match="step limit", max_steps=80_000)
    assert fault.block == (finishing // 256, 0, 0)
    assert widths.count(256) > 0.7 * len(widths)


def test_a_long_loop_that_ends_is_not_disturbed():
    def kernel(x, turns):
        i, value = cuda.grid(1), np.uint32(1)
        for _ in range(turns):
            value = np.uint32(value * value + x[i])
            cuda.syncthreads()
        x[i] = value

    x = np.arange(16 * 256, dtype=np.uint32)
    expected = np.ones_like(x)
    for _ in range(2000):
        expected = expected * expected + x
    quiet(kernel, (16, 256), x, 2000)
    np.testing.assert_array_equal(x, expected)


def unreleased_lock(x):
    while cuda.atomic.cas(x, 0, 0, 1) != 0: pass  # fmt: skip  # noqa: E701  # fault


def unset_flag(x):
    tries = 0
    while cuda.atomic.add(x, 0, 0) == 0: tries += 1  # fmt: skip  # noqa: E701  # fault
    x[1] = tries


def one_thread_waits_for_each_block(x):
    while cuda.threadIdx.x == 0 and cuda.atomic.add(x, 0, 0) == 0: pass  # fmt: skip  # noqa: E701  # fault
    cuda.syncthreads()


@pytest.mark.parametrize("kernel", [unreleased_lock, unset_flag, one_thread_waits_for_each_block])
def test_threads_that_all_wait_are_found_long_before_the_step_limit(kernel):
    fault_of(
        kernel, (2, 64), np.zeros(2, np.int32), match="each iteration is like the last", max_steps=100_000
    )


def test_threads_may_wait_for_as_long_as_one_of_them_works():
    def kernel(flag, count, turns):
        if cuda.blockIdx.x == 1:
            while cuda.atomic.add(count, 0, 1) < turns:
                pass
            cuda.atomic.exch(flag, 0, 1)
        while cuda.atomic.add(flag, 0, 0) == 0:
            pass

    flag, count = np.zeros((2, 1), np.int32)
    quiet(kernel, (2, 1), flag, count, 5000)
    assert (flag[0], count[0]) == (1, 5001)


def test_a_loop_whose_atomics_do_work_is_not_taken_for_waiting():
    def kernel(count, bins, turns):
        while True:
            ticket = cuda.atomic.add(count, 0, 1)
            if ticket >= turns:
                break
            cuda.atomic.add(bins, ticket & 1, 1)

    bins = np.zeros(2, np.int32)
    quiet(kernel, (1, 1), np.zeros(1, np.int32), bins, 4500)
    assert bins.tolist() == [2250, 2250]


def test_a_search_that_polls_a_flag_is_not_taken_for_waiting():
    def kernel(found, wanted):
        guess = 0
        while cuda.atomic.add(found, 0, 0) == 0 and guess * guess != wanted:
            guess += 1
        found[0] = guess

    found = np.zeros(1, np.int64)
    quiet(kernel, (1, 1), found, 5000**2)
    assert found[0] == 5000


@pytest.mark.parametrize("counters", [1, 256])
def test_blocks_that_only_count_share_a_step_limit(counters):
    def kernel(count, counters):
        while cuda.threadIdx.x < counters and cuda.atomic.add(count, 0, 2) != 1: pass  # fmt: skip  # noqa: E701  # fault
        cuda.syncthreads()

    args = np.zeros(1, np.int32), counters
    fault_of(kernel, (16, 256), *args, match="only repeats one atomic", max_steps=40_000)


def test_one_block_goes_ahead_in_a_loop_whose_atomics_cannot_end_it(monkeypatch):
    def kernel(bins, last):
        i = 0
        while i != last[0]: i += 2 + 0 * cuda.atomic.add(bins, i & 3, 1)  # fmt: skip  # noqa: E701  # fault

    widths, repeat = [], scheduler.Scheduler._repeat
    monkeypatch.setattr(
        scheduler.Scheduler, "_repeat", lambda *args: widths.append(args[1].threads.size) or repeat(*args)
    )
    fault_of(
        kernel,
        (16, 256),
        np.zeros(4, np.int32),
        np.ones(1, np.int64),
        match="still running",
        max_steps=20_000,
    )
    assert widths.count(256) > 0.7 * len(widths)

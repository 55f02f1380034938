"""Kernels on integers: sorting, counting, searching, and threads that wait for each other."""

import math
import zlib

import numpy as np

from ...harness.compiler import cuda, int32, int64, uint32
from ..inline_ptx import ptx_function
from .job import Job, job


@job
def histogram(rng):
    @cuda.jit
    def kernel(data, counts):
        local, t = cuda.shared.array(256, uint32), cuda.threadIdx.x
        local[t] = 0
        cuda.syncthreads()
        for i in range(cuda.grid(1), data.size, cuda.gridsize(1)):
            cuda.atomic.add(local, data[i], 1)
        cuda.syncthreads()
        cuda.atomic.add(counts, t, local[t])

    data = rng.binomial(255, 0.5, 20000).astype(np.uint8)
    return Job(kernel, (5, 256), (data, np.zeros(256, np.uint32)), {1: np.bincount(data, minlength=256)})


@job
def bitonic_sort(rng):
    @cuda.jit
    def kernel(rows):
        keys, t = cuda.shared.array(256, int32), cuda.threadIdx.x
        keys[t] = rows[cuda.blockIdx.x, t]
        for stage in range(1, 9):
            for step in range(stage - 1, -1, -1):
                cuda.syncthreads()
                other = t ^ 1 << step
                if other > t and (keys[t] > keys[other]) == (t >> stage & 1 == 0):
                    keys[t], keys[other] = keys[other], keys[t]
        cuda.syncthreads()
        rows[cuda.blockIdx.x, t] = keys[t]

    rows = rng.integers(-500, 500, (3, 256), np.int32)
    return Job(kernel, (3, 256), (rows,), {0: np.sort(rows)})


@job
def double_buffered_scan(rng):
    @cuda.jit
    def kernel(rows):
        buffers, t = cuda.shared.array((2, 200), int64), cuda.threadIdx.x
        buffers[0, t] = rows[cuda.blockIdx.x, t]
        for step in range(8):
            cuda.syncthreads()
            old, distance = buffers[step % 2], 1 << step
            buffers[1 - step % 2, t] = old[t] + (old[t - distance] if t >= distance else 0)
        rows[cuda.blockIdx.x, t] = buffers[0, t]

    rows = rng.integers(-(2**50), 2**50, (2, 200))
    return Job(kernel, (2, 200), (rows,), {0: rows.cumsum(axis=1)})


@job
def sum_finished_by_the_last_block(rng):
    @cuda.jit
    def kernel(x, partial, finished, total):
        tree, t = cuda.shared.array(128, int64), cuda.threadIdx.x
        tree[t] = x[cuda.grid(1)]
        for distance in (64, 32):
            cuda.syncthreads()
            if t < distance:
                tree[t] += tree[t + distance]
        for distance in (16, 8, 4, 2, 1):
            cuda.syncwarp()
            if t < distance:
                tree[t] += tree[t + distance]
        if t == 0:
            partial[cuda.blockIdx.x] = tree[0]
            cuda.threadfence()
            if cuda.atomic.inc(finished, 0, 1000) == cuda.gridDim.x - 1:
                cuda.threadfence()
                for block in range(cuda.gridDim.x):
                    total[0] += cuda.atomic.add(partial, block, 0)

    x = rng.integers(0, 1000, 300 * 128)
    args = (x, np.zeros(300, np.int64), np.zeros(1, np.uint32), np.zeros(1, np.int64))
    return Job(kernel, (300, 128), args, {2: [300], 3: [x.sum()]})


@job
def compaction_by_ballot(rng):
    @cuda.jit
    def kernel(rows, kept):
        row, count = cuda.blockIdx.x, 0
        for i in range(cuda.laneid, rows.shape[1], 32):
            keep = rows[row, i] % 3 == 0
            keepers = uint32(cuda.ballot_sync(-1, keep))
            if keep:
                kept[row, count + cuda.popc(keepers & cuda.lanemask_lt())] = rows[row, i]
            count += cuda.popc(keepers)

    rows = rng.integers(1, 1000, (4, 160), np.int32)
    order = np.argsort(rows % 3 != 0, axis=1, kind="stable")
    expected = np.take_along_axis(rows * (rows % 3 == 0), order, axis=1)
    return Job(kernel, (4, 32), (rows, np.zeros_like(rows)), {1: expected})


@job
def counting_by_match(rng):
    @cuda.jit
    def kernel(keys, counts):
        i = cuda.grid(1)
        if i < keys.size:
            peers = uint32(cuda.match_any_sync(cuda.activemask(), keys[i]))
            if cuda.ffs(peers) - 1 == cuda.laneid:
                cuda.atomic.add(counts, keys[i], cuda.popc(peers))

    keys = rng.integers(0, 11, 1000)
    return Job(kernel, (11, 100), (keys, np.zeros(11, np.int32)), {1: np.bincount(keys)})


@job
def hash_set(rng):
    @cuda.jit
    def kernel(keys, table, distinct):
        key = keys[cuda.grid(1)]
        slot = key * 2654435761 % table.size
        for probe in range(table.size):
            found = cuda.atomic.cas(table, (slot + probe) % table.size, 0, key)
            if found == 0:
                cuda.atomic.add(distinct, 0, 1)
                cuda.atomic.xor(distinct, 1, key)
            if found == 0 or found == key:
                break

    keys = rng.integers(1, 400, 512) ** 2
    expected = [np.unique(keys).size, np.bitwise_xor.reduce(np.unique(keys))]
    return Job(kernel, (4, 128), (keys, np.zeros(401, np.int64), np.zeros(2, np.int64)), {2: expected})


@job
def spin_lock(rng):
    @cuda.jit
    def kernel(x, lock, total):
        while cuda.atomic.cas(lock, 0, 0, 1) != 0:
            pass
        cuda.threadfence()
        total[0] += x[cuda.grid(1)]
        cuda.threadfence()
        cuda.atomic.exch(lock, 0, 0)

    x = rng.integers(1, 100, 128)
    return Job(kernel, (2, 64), (x, np.zeros(1, np.int32), np.zeros(1, np.int64)), {2: [x.sum()]})


@job
def collatz(rng):
    def steps(n):
        count = 0
        while n != 1:
            n = 3 * n + 1 if n % 2 else n // 2
            count += 1
        return count

    device_steps = cuda.jit(steps, device=True)

    @cuda.jit
    def kernel(numbers):
        numbers[cuda.grid(1)] = device_steps(numbers[cuda.grid(1)])

    numbers = rng.integers(1, 10**9, 256)
    return Job(kernel, (2, 128), (numbers,), {0: [steps(int(n)) for n in numbers]})


@job
def recursive_gcd(rng):
    @cuda.jit(device=True)
    def gcd(a, b):
        if b == 0:
            return a
        return gcd(b, a % b)

    @cuda.jit
    def kernel(a, b):
        i = cuda.grid(1)
        a[i] = gcd(a[i], b[i])

    a, b = rng.integers(1, 3000, (2, 64)) * 6
    return Job(kernel, (1, 64), (a, b), {0: list(map(math.gcd, a, b))})


@job
def binary_search(rng):
    @cuda.jit
    def kernel(ordered, queries, places):
        i, low, high = cuda.grid(1), 0, ordered.size
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if ordered[middle] < queries[i] else (low, middle)
        places[i] = low

    ordered, queries = np.sort(rng.random(777)), rng.random(256)
    args = (ordered, queries, np.zeros(256, np.uint16))
    return Job(kernel, (4, 64), args, {2: np.searchsorted(ordered, queries)})


@job
def crc32(rng):
    @cuda.jit
    def kernel(messages, checksums):
        crc = uint32(0xFFFFFFFF)
        for byte in messages[cuda.grid(1)]:
            crc = uint32(crc ^ byte)
            for _ in range(8):
                crc = uint32(crc >> 1 ^ 0xEDB88320 * (crc & 1))
        checksums[cuda.grid(1)] = ~crc

    messages = rng.integers(0, 256, (64, 21), np.uint8)
    return Job(kernel, (1, 64), (messages, np.zeros(64, np.uint32)), {1: list(map(zlib.crc32, messages))})


@job
def game_of_life(rng):
    @cuda.jit
    def kernel(board, population):
        cells, x, y = cuda.shared.array((16, 16), np.bool_), cuda.threadIdx.x, cuda.threadIdx.y
        alive = board[y, x]
        for generation in range(population.size):
            cells[y, x] = alive
            population[generation] = cuda.syncthreads_count(int32(alive))
            around = -int(alive)
            for dy in range(-1, 2):
                for dx in range(-1, 2):
                    around += cells[(y + dy) % 16, (x + dx) % 16]
            alive = around == 3 or (alive and around == 2)
            cuda.syncthreads()
        board[y, x] = alive

    board = state = rng.random((16, 16)) < 0.4
    population = []
    for _ in range(6):
        population.append(state.sum())
        around = sum(np.roll(state, (dy, dx), (0, 1)) for dy in (-1, 0, 1) for dx in (-1, 0, 1)) - state
        state = (around == 3) | state & (around == 2)
    return Job(kernel, (1, (16, 16)), (board, np.zeros(6, np.int32)), {0: state, 1: population})


@job
def shortest_paths(rng):
    @cuda.jit
    def kernel(lengths, distances):
        known, t = cuda.shared.array(48, int32), cuda.threadIdx.x
        best, improved = int32(9999 if t else 0), True
        while cuda.syncthreads_or(int32(improved)):
            known[t] = best
            cuda.syncthreads()
            for other in range(48):
                best = min(best, int32(known[other] + lengths[other, t]))
            improved = best < known[t]
        distances[t] = best * cuda.syncthreads_and(int32(best < 9999))

    lengths = rng.integers(1, 200, (48, 48), np.int32)
    expected = np.array([0] + [9999] * 47)
    for _ in range(48):
        expected = np.minimum(expected, (expected[:, None] + lengths).min(axis=0))
    return Job(kernel, (1, 48), (lengths, np.zeros(48, np.int32)), {1: expected})


@job
def producer_and_consumer(rng):
    fill, await_full = ptx_function("bar.arrive 1, 96;"), ptx_function("bar.sync 1, 96;")
    drain, await_empty = ptx_function("bar.arrive 2, 96;"), ptx_function("bar.sync 2, 96;")

    @cuda.jit
    def kernel(x, sums):
        slot, t = cuda.shared.array(32, int64), cuda.threadIdx.x
        if t < 32:
            for row in x:
                slot[t] = row[t]
                fill()
                await_empty()
        else:
            for _ in x:
                await_full()
                sums[t - 32] += slot[(t + 1) % 32]
                drain()

    x = rng.integers(0, 1000, (7, 32))
    return Job(kernel, (1, 96), (x, np.zeros(64, np.int64)), {1: np.tile(np.roll(x.sum(axis=0), -1), 2)})


@job
def bytecode_interpreter(rng):
    def apply(code, value):
        choices = (
            value + 7,
            value * 3,
            value // 5,
            -value,
            value ^ 0x55,
            value % 1009,
            value >> 2,
            abs(value),
        )
        return choices[code]

    device_apply = cuda.jit(apply, device=True)

    @cuda.jit
    def kernel(programs, values):
        i = cuda.grid(1)
        for code in programs[i]:
            values[i] = device_apply(code, values[i])

    programs, values = rng.integers(0, 8, (64, 12), np.int8), rng.integers(-999, 999, 64)
    expected = values.tolist()
    for column in programs.T:
        expected = list(map(apply, column, expected))
    return Job(kernel, (2, 32), (programs, values), {1: expected})

"""Dense numerical kernels."""

import cmath
import math

import ml_dtypes
import numpy as np

from ...harness.compiler import cuda, float32, float64, module
from .job import Job, job

xoroshiro128p_dtype = module("random").xoroshiro128p_dtype
xoroshiro128p_uniform_float32 = module("random").xoroshiro128p_uniform_float32

TILE = 16
WEIGHTS = np.array([1, 4, 6, 4, 1], np.int32)


@job
def saxpy(rng):
    @cuda.jit
    def kernel(a, x, y):
        for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
            y[i] += a * x[i]

    x, y = rng.standard_normal((2, 5000), np.float32)
    return Job(kernel, (3, 100), (np.float32(2.5), x, y), {2: y + 2.5 * x}, tolerance=1e-6)


@job
def tiled_matmul(rng):
    @cuda.jit
    def kernel(a, b, c):
        left, right = cuda.shared.array((TILE, TILE), float32), cuda.shared.array((TILE, TILE), float32)
        column, row = cuda.grid(2)
        x, y = cuda.threadIdx.x, cuda.threadIdx.y
        total = float32(0)
        for start in range(0, a.shape[1], TILE):
            left[y, x] = a[row, start + x] if row < a.shape[0] and start + x < a.shape[1] else 0
            right[y, x] = b[start + y, column] if start + y < b.shape[0] and column < b.shape[1] else 0
            cuda.syncthreads()
            for k in range(TILE):
                total += left[y, k] * right[k, x]
            cuda.syncthreads()
        if row < c.shape[0] and column < c.shape[1]:
            c[row, column] = total

    a, b = (rng.integers(-9, 9, shape).astype(np.float32) for shape in ((50, 37), (37, 45)))
    return Job(kernel, ((3, 4), (TILE, TILE)), (a, b, np.zeros((50, 45), np.float32)), {2: a @ b})


@job
def transpose_through_shared(rng):
    @cuda.jit
    def kernel(source, result):
        tile = cuda.shared.array((32, 33), float64)
        x, left, top = cuda.threadIdx.x, cuda.blockIdx.x * 32, cuda.blockIdx.y * 32
        for y in range(cuda.threadIdx.y, 32, 8):
            tile[y, x] = source[top + y, left + x]
        cuda.syncthreads()
        for y in range(cuda.threadIdx.y, 32, 8):
            result[left + y, top + x] = tile[x, y]

    source = rng.random((64, 96))
    return Job(kernel, ((3, 2), (32, 8)), (source, np.zeros((96, 64))), {1: source.T})


@job
def stencil_in_three_dimensions(rng):
    @cuda.jit
    def kernel(u, out):
        z, y, x = cuda.grid(3)
        if x < out.shape[0] and y < out.shape[1] and z < out.shape[2]:
            around = u[x, y + 1, z + 1] + u[x + 2, y + 1, z + 1] + u[x + 1, y, z + 1] + u[x + 1, y + 2, z + 1]
            out[x, y, z] = (around + u[x + 1, y + 1, z] + u[x + 1, y + 1, z + 2]) / 6

    u, inner = rng.random((12, 13, 14)), slice(1, -1)
    around = u[:-2, inner, inner] + u[2:, inner, inner] + u[inner, :-2, inner] + u[inner, 2:, inner]
    expected = (around + u[inner, inner, :-2] + u[inner, inner, 2:]) / 6
    return Job(kernel, ((2, 3, 4), (7, 4, 3)), (u, np.zeros((10, 11, 12))), {1: expected})


@job
def convolution_with_constant_weights(rng):
    @cuda.jit
    def kernel(image, out):
        weights = cuda.const.array_like(WEIGHTS)
        halo = cuda.shared.array(0, np.uint8)
        t, first = cuda.threadIdx.x, cuda.blockIdx.x * cuda.blockDim.x
        for i in range(t, cuda.blockDim.x + 4, cuda.blockDim.x):
            halo[i] = image[first + i]
        cuda.syncthreads()
        total = 0
        for k in range(5):
            total += weights[k] * halo[t + k]
        out[first + t] = total >> 4

    image = rng.integers(0, 256, 516, np.uint8)
    expected = np.convolve(image, WEIGHTS, "valid") >> 4
    return Job(kernel, (4, 128, 0, 132), (image, np.zeros(512, np.uint8)), {1: expected})


@job
def mandelbrot(rng):
    @cuda.jit(device=True)
    def escape_time(c, limit):
        z = 0j
        for step in range(limit):
            z = z * z + c
            if z.real * z.real + z.imag * z.imag > 4:
                return step
        return limit

    @cuda.jit
    def kernel(corner, pixel, image):
        x, y = cuda.grid(2)
        image[y, x] = escape_time(corner + complex(x * pixel, y * pixel), 24)

    corner, pixel = -2.013 - 1.207j, 0.0503
    c = corner + pixel * (np.arange(64) + 1j * np.arange(48)[:, None])
    z, expected = np.zeros_like(c), np.full(c.shape, 24)
    for step in range(24):
        z = np.where(expected == 24, z * z + c, 0)
        expected[np.abs(z) > 2] = step
    return Job(kernel, ((4, 6), (16, 8)), (corner, pixel, np.zeros(c.shape, np.int16)), {2: expected})


@job
def monte_carlo(rng):
    @cuda.jit
    def kernel(states, hits):
        t = cuda.grid(1)
        for _ in range(20):
            x, y = xoroshiro128p_uniform_float32(states, t), xoroshiro128p_uniform_float32(states, t)
            hits[t] += float64(x) ** 2 + float64(y) ** 2 < 1

    seeds = rng.integers(1, 2**64, (256, 2), np.uint64)
    (a, b), draws = seeds.T, []
    for _ in range(40):
        draws.append((((a + b) >> 11) * 2.0**-53).astype(np.float32).astype(np.float64))
        mixed = a ^ b
        a, b = (a << 55 | a >> 9) ^ mixed ^ mixed << 14, mixed << 36 | mixed >> 28
    expected = (np.square(draws[::2]) + np.square(draws[1::2]) < 1).sum(axis=0)
    states = seeds.copy().view(xoroshiro128p_dtype).ravel()
    return Job(kernel, (2, 128), (states, np.zeros(256, np.int32)), {1: expected})


@job
def black_scholes(rng):
    @cuda.jit(device=True)
    def normal_cdf(x):
        return 0.5 * math.erfc(-x / math.sqrt(2))

    @cuda.jit
    def kernel(spot, years, price):
        i = cuda.grid(1)
        spread = 0.3 * math.sqrt(years[i])
        d = (math.log(spot[i] / 20) + 0.065 * years[i]) / spread
        price[i] = spot[i] * normal_cdf(d) - 20 * math.exp(-0.02 * years[i]) * normal_cdf(d - spread)

    spot, years = rng.uniform(5, 30, 256), rng.uniform(0.25, 10, 256)
    cdf, spread = np.vectorize(normal_cdf.py_func), 0.3 * np.sqrt(years)
    d = (np.log(spot / 20) + 0.065 * years) / spread
    expected = spot * cdf(d) - 20 * np.exp(-0.02 * years) * cdf(d - spread)
    return Job(kernel, (2, 128), (spot, years, np.zeros(256)), {2: expected}, tolerance=1e-13)


@job
def gravity_with_fastmath(rng):
    @cuda.jit(fastmath=True)
    def kernel(bodies, pull):
        i = cuda.grid(1)
        for other in bodies:
            dx, dy = other["x"] - bodies[i]["x"], other["y"] - bodies[i]["y"]
            squared = dx * dx + dy * dy + float32(0.01)
            pull[i] += other["mass"] * dx / (squared * math.sqrt(squared))

    bodies = rng.random((96, 3), np.float32).view([(name, "f4") for name in ("x", "y", "mass")]).ravel()
    dx, dy = (bodies[axis].astype(float) - bodies[axis][:, None] for axis in "xy")
    expected = (bodies["mass"] * dx / (dx * dx + dy * dy + 0.01) ** 1.5).sum(axis=1)
    return Job(kernel, (3, 32), (bodies, np.zeros(96, np.float32)), {1: expected}, tolerance=1e-5)


@job
def fourier_transform(rng):
    @cuda.jit
    def kernel(signals):
        data = cuda.shared.array(128, np.complex64)
        t, row = cuda.threadIdx.x, signals[cuda.blockIdx.x]
        for i in range(t, 128, 64):
            data[cuda.brev(np.uint32(i)) >> 25] = row[i]
        for stage in range(7):
            cuda.syncthreads()
            half = 1 << stage
            i = t // half * 2 * half + t % half
            twisted = data[i + half] * cmath.exp(-1j * math.pi * (t % half) / half)
            data[i], data[i + half] = data[i] + twisted, data[i] - twisted
        cuda.syncthreads()
        row[t], row[t + 64] = data[t], data[t + 64]

    signals = rng.standard_normal((3, 256), np.float32).view(np.complex64)
    return Job(kernel, (3, 64), (signals,), {0: np.fft.fft(signals.astype(complex))}, tolerance=1e-6)


@job
def solve_in_local_memory(rng):
    @cuda.jit
    def kernel(systems, solutions):
        m, t = cuda.local.array((4, 5), float64), cuda.grid(1)
        for row in range(4):
            for column in range(5):
                m[row, column] = systems[t, row, column]
        for pivot in range(4):
            best = pivot
            for row in range(pivot + 1, 4):
                if abs(m[row, pivot]) > abs(m[best, pivot]):
                    best = row
            for column in range(5):
                m[pivot, column], m[best, column] = m[best, column], m[pivot, column]
            for row in range(4):
                factor = m[row, pivot] / m[pivot, pivot] if row != pivot else 0.0
                for column in range(5):
                    m[row, column] -= factor * m[pivot, column]
        for row in range(4):
            solutions[t, row] = m[row, 4] / m[row, row]

    systems = rng.standard_normal((64, 4, 5))
    expected = np.linalg.solve(systems[..., :4], systems[..., 4:])[..., 0]
    return Job(kernel, (2, 32), (systems, np.zeros((64, 4))), {1: expected}, tolerance=1e-11)


def _gated(dtype, rng):
    @cuda.jit
    def kernel(x, gate, out):
        i = cuda.grid(1)
        out[i] = x[i] * gate[i] if x[i] > gate[i] else x[i] - gate[i]

    x, gate = rng.standard_normal((2, 256)).astype(dtype)
    return Job(kernel, (2, 128), (x, gate, np.zeros_like(x)), {2: np.where(x > gate, x * gate, x - gate)})


@job
def float16_gate(rng):
    return _gated(np.float16, rng)


@job
def bfloat16_gate(rng):
    return _gated(ml_dtypes.bfloat16, rng)


@job
def softmax_by_shuffles(rng):
    @cuda.jit
    def kernel(x):
        row, lane = x[cuda.grid(1) // 32], cuda.laneid
        largest = row[lane]
        for distance in (16, 8, 4, 2, 1):
            largest = max(largest, cuda.shfl_xor_sync(-1, largest, distance))
        weight = total = math.exp(row[lane] - largest)
        for distance in (16, 8, 4, 2, 1):
            total += cuda.shfl_down_sync(-1, total, distance)
        row[lane] = weight / cuda.shfl_sync(-1, total, 0)

    x = rng.standard_normal((12, 32), np.float32)
    weights = np.exp(x.astype(float))
    return Job(kernel, (3, 128), (x,), {0: weights / weights.sum(axis=1, keepdims=True)}, tolerance=1e-6)


@job
def sparse_product_by_atomics(rng):
    @cuda.jit
    def kernel(matrix, x, y):
        rows, columns, values = matrix
        i = cuda.grid(1)
        if i < values.size:
            cuda.atomic.add(y, rows[i], values[i] * x[columns[i]])

    (rows, columns), values, x = rng.integers(0, 50, (2, 900)), rng.random(900), rng.random(50)
    expected = np.bincount(rows, values * x[columns], 50)
    return Job(kernel, (8, 128), ((rows, columns, values), x, np.zeros(50)), {2: expected}, tolerance=1e-14)


@job
def nearest_centre_with_debug(rng):
    @cuda.jit(device=True, debug=True, opt=False)
    def distance(a, b):
        total = 0
        for axis in range(a.size):
            total += (a[axis] - b[axis]) ** 2
        return total

    @cuda.jit(debug=True, opt=False)
    def kernel(points, centres, labels):
        i = cuda.grid(1)
        for k in range(centres.shape[0]):
            if distance(points[i], centres[k]) < distance(points[i], centres[labels[i]]):
                labels[i] = k

    points, centres = rng.integers(0, 99, (64, 3)), rng.integers(0, 99, (5, 3))
    expected = np.square(points[:, None] - centres).sum(axis=2).argmin(axis=1)
    return Job(kernel, (2, 32), (points, centres, np.zeros(64, np.int32)), {2: expected})

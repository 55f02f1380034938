"""Times the emulated GPU on two kinds of project: `python -m benchmarks.emulator_workloads`.

One is a particle simulation with a few wide launches for each time step. The other is a test suite, with
thousands of launches of a few threads each. Every check is on, and every result is compared with NumPy's.
"""

from __future__ import annotations

import argparse
import math
import statistics
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import cuda, float32

import numba_warp as nw

BLOCK = 256
REPEATS = 3
#: Particles start near the points of a unit lattice, and repel those that are closer than this.
CUTOFF = np.float32(1.3)
#: A neighbour list reaches further than the force does, so that it stays valid for several steps.
LIST_RADIUS = np.float32(1.7)
MOST_NEIGHBOURS = 32
STEPS_PER_LIST = 10
TIME_STEP = np.float32(0.01)
#: The particles are the rows of one array. These are the first columns of a position, a velocity and a force.
POSITION, VELOCITY, FORCE = 0, 3, 6
#: From a lattice point to each of the 26 around it.
SHIFTS = np.array([shift for shift in np.ndindex(3, 3, 3) if shift != (1, 1, 1)], np.int32) - 1


@cuda.jit(device=True)
def separation(particles: Any, i: Any, j: Any, box: Any) -> tuple[Any, Any, Any]:
    """Returns the vector to particle `i` from the nearest periodic image of particle `j`."""
    dx = particles[i, 0] - particles[j, 0]
    dy = particles[i, 1] - particles[j, 1]
    dz = particles[i, 2] - particles[j, 2]
    half = float32(0.5) * box
    dx = dx - box if dx > half else dx + box if dx < -half else dx
    dy = dy - box if dy > half else dy + box if dy < -half else dy
    dz = dz - box if dz > half else dz + box if dz < -half else dz
    return dx, dy, dz


@cuda.jit
def list_neighbours(particles: Any, candidates: Any, box: Any, neighbours: Any, counts: Any) -> None:
    i = cuda.grid(1)
    if i < particles.shape[0]:
        count = 0
        for k in range(candidates.shape[1]):
            j = candidates[i, k]
            dx, dy, dz = separation(particles, i, j, box)
            if dx * dx + dy * dy + dz * dz < LIST_RADIUS * LIST_RADIUS:
                neighbours[i, count] = j
                count += 1
        counts[i] = count


@cuda.jit
def find_forces(particles: Any, neighbours: Any, counts: Any, box: Any, energy: Any) -> None:
    i = cuda.grid(1)
    if i < particles.shape[0]:
        fx = fy = fz = potential = float32(0)
        for k in range(counts[i]):
            dx, dy, dz = separation(particles, i, neighbours[i, k], box)
            distance = math.sqrt(dx * dx + dy * dy + dz * dz)
            if distance < CUTOFF:
                overlap = CUTOFF - distance
                push = overlap / distance
                fx, fy, fz = fx + push * dx, fy + push * dy, fz + push * dz
                potential += float32(0.25) * overlap * overlap
        particles[i, FORCE], particles[i, FORCE + 1], particles[i, FORCE + 2] = fx, fy, fz
        cuda.atomic.add(energy, 0, potential)


@cuda.jit
def move(particles: Any) -> None:
    i = cuda.grid(1)
    if i < particles.shape[0]:
        for axis in range(3):
            particles[i, VELOCITY + axis] += TIME_STEP * particles[i, FORCE + axis]
            particles[i, POSITION + axis] += TIME_STEP * particles[i, VELOCITY + axis]


def simulation(side: int, steps: int) -> float:
    """Simulates `side ** 3` particles, checks where they end, and returns the emulator's CPU seconds."""
    random, box = np.random.default_rng(0), np.float32(side)
    lattice = np.array(list(np.ndindex(side, side, side)))
    start = (lattice + random.uniform(-0.15, 0.15, lattice.shape)).astype(np.float32)
    around = (lattice[:, None] + SHIFTS).transpose(2, 0, 1)
    candidates = np.ravel_multi_index(tuple(around), (side,) * 3, mode="wrap").astype(np.int32, order="C")
    count, launch = len(start), (-(-len(start) // BLOCK), BLOCK)

    began = time.process_time()
    particles, nearby = cuda.to_device(np.pad(start, ((0, 0), (0, 6)))), cuda.to_device(candidates)
    neighbours = cuda.device_array((count, MOST_NEIGHBOURS), np.int32)
    counts, energy = cuda.device_array(count, np.int32), cuda.to_device(np.zeros(1))
    for step in range(steps):
        if step % STEPS_PER_LIST == 0:
            list_neighbours[launch](particles, nearby, box, neighbours, counts)
        find_forces[launch](particles, neighbours, counts, box, energy)
        move[launch](particles)
    end, total_energy = particles.copy_to_host()[:, :VELOCITY], energy[0]
    seconds = time.process_time() - began

    expected_end, expected_energy = _simulated_by_numpy(start, candidates, side, steps)
    np.testing.assert_allclose(end, expected_end, atol=1e-4)
    np.testing.assert_allclose(total_energy, expected_energy, rtol=1e-4)
    return seconds


def _simulated_by_numpy(start: Any, candidates: Any, side: int, steps: int) -> tuple[Any, float]:
    positions, velocities, energy = start.astype(np.float64), np.zeros(start.shape), 0.0
    for _ in range(steps):
        vectors = positions[:, None] - positions[candidates]
        vectors -= side * np.rint(vectors / side)
        distances = np.sqrt(np.einsum("ijk,ijk->ij", vectors, vectors))
        overlaps = np.maximum(CUTOFF - distances, 0)
        velocities += TIME_STEP * np.einsum("ij,ijk->ik", overlaps / distances, vectors)
        positions += TIME_STEP * velocities
        energy += (overlaps**2).sum() / 4
    return positions, energy


@cuda.jit
def scale_and_add(a: Any, x: Any, y: Any) -> None:
    i = cuda.grid(1)
    if i < x.size:
        y[i] += a * x[i]


@cuda.jit
def multiply(matrix: Any, vector: Any, out: Any) -> None:
    for row in range(cuda.grid(1), matrix.shape[0], cuda.gridsize(1)):
        total = 0.0
        for column in range(matrix.shape[1]):
            total += matrix[row, column] * vector[column]
        out[row] = total


@cuda.jit
def add_up(x: Any, total: Any) -> None:
    partial, t, i = cuda.shared.array(32, np.float64), cuda.threadIdx.x, cuda.grid(1)
    partial[t] = x[i] if i < x.size else 0
    for distance in (16, 8, 4, 2, 1):
        cuda.syncthreads()
        if t < distance:
            partial[t] += partial[t + distance]
    if t == 0:
        cuda.atomic.add(total, 0, partial[0])


def tiny_launches(tests: int) -> float:
    """Runs tests of three small launches each, checks them, and returns the emulator's CPU seconds."""
    random, seconds = np.random.default_rng(0), 0.0
    for _ in range(tests):
        rows = int(random.integers(1, 65))
        matrix, vector, x = random.random((rows, 6)), random.random(6), random.random(rows)
        launch = -(-rows // 32), 32

        began = time.process_time()
        product, total = cuda.device_array(rows), cuda.to_device(np.zeros(1))
        multiply[launch](cuda.to_device(matrix), cuda.to_device(vector), product)
        scale_and_add[launch](2.0, cuda.to_device(x), product)
        add_up[launch](product, total)
        result = total.copy_to_host()
        seconds += time.process_time() - began

        np.testing.assert_allclose(result, (matrix @ vector + 2 * x).sum())
    return seconds


def _row(name: str, launches: int, warm_up: Callable[[], float], workload: Callable[[], float]) -> str:
    compiling = warm_up()
    seconds = statistics.median(workload() for _ in range(REPEATS))
    return f"| {name} | {launches:,} | {seconds:.2f} | {1000 * seconds / launches:.2f} | {compiling:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=32, help="particles along each side of the box")
    parser.add_argument("--steps", type=int, default=20, help="time steps of the simulation")
    parser.add_argument("--tests", type=int, default=300, help="tests in the suite")
    options = parser.parse_args()
    side, steps, tests = options.side, options.steps, options.tests
    if side < 4 or min(steps, tests) < 1:
        parser.error("the side must be at least 4, and there must be at least one step and one test")
    nw.install_emulator(strict=True)
    warnings.filterwarnings("ignore", "(?s).*Grid size")
    print("| Workload | Launches | CPU seconds | ms a launch | Seconds to compile |")
    print("| --- | --: | --: | --: | --: |")
    name, launches = f"{steps} steps of {side**3:,} particles", 2 * steps + -(-steps // STEPS_PER_LIST)
    print(_row(name, launches, lambda: simulation(4, 1), lambda: simulation(side, steps)), flush=True)
    print(_row(f"{tests} tiny tests", 3 * tests, lambda: tiny_launches(1), lambda: tiny_launches(tests)))


if __name__ == "__main__":
    main()

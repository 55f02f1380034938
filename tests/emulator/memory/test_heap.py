"""`malloc` and `free`."""

import numpy as np
import pytest

from ...harness.compiler import cuda
from ..faulting import fault_of, finding_of

SOURCE = """
extern "C" __device__ int take(long long* out, long long size) { *out = (long long)malloc(size); return 0; }
extern "C" __device__ int give(int* out, long long at) { free((void*)at); return 0; }
extern "C" __device__ int poke(int* out, long long at, int value) { *(volatile int*)at = value; return 0; }
extern "C" __device__ int peek(int* out, long long at) { *out = *(int*)at; return 0; }
"""
take = cuda.declare_device("take", "int64(int64)", link=cuda.CUSource(SOURCE))
give = cuda.declare_device("give", "int32(int64)")
poke = cuda.declare_device("poke", "int32(int64, int32)")
peek = cuda.declare_device("peek", "int32(int64)")


def test_each_thread_gets_memory_of_its_own(device):
    @cuda.jit
    def kernel(out):
        i = cuda.grid(1)
        # In all, more than the heap holds.
        for _ in range(40):
            address = take(4000)
            if address:
                poke(address + 4 * i, i)
                out[0, i] += peek(address + 4 * i)
                out[1, i] |= address % 16
            give(address)
        out[2, i] = take(1 << 40)

    out = np.zeros((3, 64), np.int64)
    device(kernel)[2, 32](out)
    np.testing.assert_array_equal(out, [40 * np.arange(64), np.zeros(64), np.zeros(64)])


@pytest.mark.host
def test_misuse():
    def kernel(out, offset, frees):
        address = take(12)
        poke(address, 1)
        for _ in range(frees):
            give(address)  # fault
        out[0] = peek(address + offset) + 1  # fault

    out = np.zeros(1)
    fault_of(kernel, (1, 1), out, 12, 0, match="reads outside the memory from malloc")
    fault_of(kernel, (1, 1), out, 0, 1, match="freed")
    fault_of(kernel, (1, 1), out, 0, 2, match="frees .* already freed")
    finding_of(kernel, (1, 1), out, 8, 0, match="nothing wrote")

"""What `2bb7654.pickle` names. Numba's own pickle of a kernel would fit only one version of Python."""

from numba import cuda

import numba_warp as nw


def larger(a, b):
    return max(a, b)


def total(x):
    t = cuda.threadIdx.x + 8 * cuda.threadIdx.y
    x[t] = nw.warp_reduce(x[t])


def kernel_of_total():
    return cuda.jit(total)

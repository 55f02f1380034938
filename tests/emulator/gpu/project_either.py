"""Tests of a project that knows nothing of the emulator, on either compiler. test_option.py runs them."""

import linecache

import numpy as np
import pytest
from cuda.core._utils.cuda_utils import CUDAError

import numba_warp as nw
from tests.harness.compiler import cuda, module

CudaAPIError = module("cudadrv.driver").CudaAPIError


@cuda.jit
def double(x, out):
    i = cuda.grid(1)
    if i < x.shape[0]:
        out[i] = 2 * x[i]  # doubles


def fault_at(comment, launch, *args, match):
    with pytest.raises(nw.KernelFault, match=match) as caught:
        launch(*args)
    assert linecache.getline(caught.value.filename, caught.value.line).rstrip().endswith(comment)


def test_the_device_describes_the_target():
    device = cuda.get_current_device()
    assert (cuda.is_available(), len(cuda.gpus), device.compute_capability) == (True, 1, (8, 6))
    assert (device.MAX_THREADS_PER_MULTIPROCESSOR, device.MAX_GRID_DIM_Y) == (1536, 65535)
    # An RTX 3090 has 936 GB/s and 6 MiB of L2 cache.
    bytes_per_second = 2 * 1000 * device.MEMORY_CLOCK_RATE * device.GLOBAL_MEMORY_BUS_WIDTH // 8
    assert (bytes_per_second // 10**9, device.L2_CACHE_SIZE, device.CLOCK_RATE) == (936, 6 << 20, 1_695_000)
    assert (device.MEMORY_POOLS_SUPPORTED, device.MAXIMUM_TEXTURE1D_WIDTH) == (0, 0)


def test_views_of_device_arrays_on_a_stream():
    stream, start, end = cuda.stream(), cuda.event(), cuda.event()
    x = np.arange(24.0).reshape(6, 4)
    on_device, out = cuda.to_device(x, stream), cuda.to_device(np.zeros(8))
    start.record(stream)
    double[2, 4, stream](on_device[:, 1], out[1:7])
    end.record(stream)
    end.synchronize()
    assert out.copy_to_host().tolist() == [0, *2 * x[:, 1], 0]
    assert start.elapsed_time(end) > 0
    with pytest.raises(CudaAPIError, match="INVALID_HANDLE"):
        start.elapsed_time(cuda.event())


@pytest.mark.parametrize("make", [np.empty, cuda.pinned_array, cuda.mapped_array, cuda.managed_array])
def test_memory_of_the_host(make):
    x, out = make(5), make(5)
    x[:] = range(5)
    double.forall(5)(x, out)
    cuda.synchronize()
    assert out.tolist() == [0, 2, 4, 6, 8]


def test_an_input_is_not_copied_back():
    out = np.zeros(1)
    double[1, 1](np.ones(1), cuda.In(out))
    assert out[0] == 0


def test_a_collective_in_a_kernel_with_a_signature():
    @cuda.jit("void(int32[::1])")
    def total(x):
        x[cuda.threadIdx.x] = nw.block_reduce(x[cuda.threadIdx.x])

    x = cuda.to_device(np.arange(64, dtype=np.int32))
    total[1, 64](x)
    assert set(x.copy_to_host()) == {2016}


def test_a_fault_names_the_kernel_the_array_and_the_line_and_changes_nothing():
    x, out = cuda.to_device(np.ones(4)), cuda.to_device(np.zeros(3))
    fault_at("# doubles", double[1, 4], x, out, match=r"^double: .*\(3, 0, 0\) writes outside the array out")
    assert not out.copy_to_host().any()


def test_a_device_array_is_unwritten_until_something_writes_it():
    x, copy, out = (cuda.device_array(4) for _ in range(3))
    x[:3].copy_to_device(np.ones(3))
    copy.copy_to_device(x)
    double[1, 4](copy[:3], out)
    fault_at("# doubles", double[1, 4], copy, out, match=r"thread \(3, 0, 0\) .*nothing (has written|wrote)")
    double[1, 4](out[:1], copy[3:])
    double[1, 4](copy, out)
    assert out.copy_to_host().tolist() == [2, 2, 2, 8]


def test_a_finding_is_a_warning_unless_strict():
    out = cuda.to_device(np.zeros(5))
    out[0] = 1
    nw.install_emulator("sm_86", strict=False)
    try:
        with pytest.warns(nw.KernelWarning, match="(?s)race on global memory.*# doubles") as caught:
            double[1, 4](out[:4], out[1:])
    finally:
        nw.install_emulator("sm_86", strict=True)
    assert (caught.pop(nw.KernelWarning).filename, out[1]) == (__file__, 2)


def test_refusals_are_the_drivers_errors():
    x = cuda.to_device(np.ones(1))
    with pytest.raises(CUDAError, match=r"CUDA_ERROR_INVALID_VALUE: .*1024"):
        double[1, 1025](x, x)
    with pytest.raises(CudaAPIError, match="OUT_OF_MEMORY"):
        cuda.device_array(2**31 + 1, np.uint8)
    with pytest.raises(CudaAPIError, match="OUT_OF_MEMORY"):
        cuda.pinned_array(2**40, np.uint8)
    with pytest.raises(CudaAPIError, match="16 bytes at offset 0 leave an allocation of 8"):
        module("cudadrv.driver").device_memset(x, 0, 16)


@pytest.mark.parametrize(
    "make", [cuda.device_array, cuda.pinned_array, cuda.mapped_array, cuda.managed_array]
)
@pytest.mark.parametrize("shape", [2**60, 2**61, 2**61 + 1, (2**40, 2**40)])
def test_a_size_that_overflows_64_bits_is_out_of_memory(make, shape):
    with pytest.raises(CudaAPIError, match="OUT_OF_MEMORY"):
        make(shape)


@pytest.mark.parametrize("columns", [False, True])
def test_a_race_names_the_slice_of_a_workspace_that_it_is_in(columns):
    @cuda.jit
    def kernel(first, second):
        t = cuda.threadIdx.x
        first[t] = t
        second[1] = t  # races

    workspace = cuda.to_device(np.zeros((4, 4)))
    slices = (workspace[:, 0], workspace[:, 1]) if columns else (workspace[0], workspace[1])
    fault_at("# races", kernel[1, 4], *slices, match="an element of the array second that")


def test_freed_memory_is_given_back():
    context = cuda.current_context()
    x = cuda.device_array(1 << 20, np.uint8)
    free, total = context.get_memory_info()
    del x
    context.memory_manager.deallocations.clear()
    assert (context.get_memory_info().free >= free + (1 << 20), total) == (True, 2 << 30)


def test_what_it_lacks_is_named():
    with pytest.raises(NotImplementedError, match="cuIpcGetMemHandle"):
        cuda.device_array(1).get_ipc_handle()
    with pytest.raises(RuntimeError, match="an emulated sm_86 is in use"):
        nw.install_emulator("sm_90")

"""More tests of such a project, of what the emulated GPU has only for numba-cuda."""

import numpy as np
import pytest
from cuda.bindings.driver import CUfunction_attribute
from cuda.core._utils.cuda_utils import CUDAError
from numba import cuda

import numba_warp as nw
from numba_warp.emulator.gpu.device import GPU
from numba_warp.emulator.host.lines import KernelLines

from .project_either import CudaAPIError, double, fault_at


def test_a_cooperative_launch_and_its_limit():
    @cuda.jit("void(int64[::1])")
    def mirror(x):
        i = cuda.grid(1)
        mine = x[x.size - 1 - i]
        cuda.cg.this_grid().sync()
        x[i] = mine

    x = np.arange(128)
    mirror[4, 32](x)
    assert x.tolist() == list(range(128))[::-1]
    most = mirror.overloads[mirror.signatures[0]].max_cooperative_grid_blocks(512)
    assert most == 132 * 3
    with pytest.raises(CUDAError, match="COOPERATIVE_LAUNCH_TOO_LARGE"):
        mirror[most + 1, 512](x)


def test_more_than_48_kib_of_shared_memory_must_be_asked_for():
    @cuda.jit("void(int32[::1])")
    def swap(x):
        shared, t = cuda.shared.array(0, np.int32), cuda.threadIdx.x
        shared[shared.size - 1 - t] = x[t]
        cuda.syncthreads()
        x[t] = shared[shared.size - 2 + t]

    def allow(size):
        attribute = CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        cuda.cudadrv.driver.driver.cuKernelSetAttribute(attribute, size, function.handle, 0)

    def resident(size):
        return cuda.current_context().get_active_blocks_per_multiprocessor(function, 32, size)

    function = swap.overloads[swap.signatures[0]].library.get_cufunc()
    x, most = np.array([1, 2], np.int32), cuda.get_current_device().MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
    assert (most, resident(48 << 10), resident(49 << 10)) == (99 << 10, 2, 0)
    with pytest.raises(CUDAError, match=r"INVALID_VALUE: .*allows 49152: .*cuKernelSetAttribute"):
        swap[1, 2, 0, most](x)
    with pytest.raises(CudaAPIError, match=f"INVALID_VALUE: .*0 to {most} bytes"):
        allow(most + 1)
    allow(most)
    swap[1, 2, 0, most](x)
    assert (x.tolist(), resident(49 << 10), resident(most), resident(most + 1)) == ([2, 1], 2, 1, 0)
    allow(8)
    with pytest.raises(CUDAError, match="allows 8"):
        swap[1, 2, 0, 12](x)


def test_forall_keeps_to_launch_bounds():
    out = np.zeros(200)
    cuda.jit(launch_bounds=64)(double.py_func).forall(200)(np.ones(200), out)
    assert set(out) == {2}


def test_a_kernel_reaches_memory_that_is_no_argument_until_it_is_freed():
    counter = cuda.to_device(np.zeros(1, np.int64))
    pointer = counter.__cuda_array_interface__

    @cuda.jit
    def count():
        cuda.atomic.add(borrowed, 0, 1)  # counts

    borrowed = cuda.from_cuda_array_interface(pointer)
    count[2, 8]()
    assert counter[0] == 16
    del counter
    cuda.current_context().memory_manager.deallocations.clear()
    fault_at("# counts", count[1, 1], match="outside every array")


def test_variables_and_the_heap_outlive_a_launch():
    source = """
    __device__ int* kept;
    extern "C" __device__ int next(int* result) {
        if (!kept) *(kept = (int*)malloc(4)) = 10;
        *result = ++*kept;
        return 0;
    }"""
    next_number = cuda.declare_device("next", "int32()", link=cuda.CUSource(source))

    @cuda.jit
    def take(out):
        out[0] = next_number()

    out = np.zeros(2, np.int32)
    take[1, 1](out[:1])
    take[1, 1](out[1:])
    assert out.tolist() == [11, 12]


def test_a_kernels_exception_comes_before_the_fault_that_it_causes():
    @cuda.jit(debug=True, opt=False)
    def kernel(x):
        if cuda.threadIdx.x == 3:
            raise ValueError("three")
        x[cuda.threadIdx.x] = nw.warp_reduce(1)

    with pytest.raises(ValueError, match=r"tid=\[0, 0, 3\].*three"):
        kernel[1, 32](np.zeros(32, np.int64))


def test_a_warning_has_lines_and_one_effect_when_the_code_with_lines_differs(monkeypatch):
    @cuda.jit
    def racy(x, launches):
        x[0] = cuda.threadIdx.x  # races
        cuda.atomic.add(launches, 0, 1)

    monkeypatch.setattr(KernelLines, "copy_from", lambda lines, program: False)
    x, launches = cuda.to_device(np.zeros(1)), cuda.to_device(np.zeros(1))
    fault_at("# races", racy[1, 2], x, launches, match="race on global memory")
    monkeypatch.setattr(GPU, "strict", False)
    with pytest.warns(nw.KernelWarning, match="# races") as caught:
        racy[1, 2](x, launches)
    assert (launches[0], caught[0].filename) == (2, __file__)


def test_a_report_names_the_view_that_has_the_address():
    @cuda.jit
    def bump(first, second, index):
        first[0] = 0
        cuda.atomic.add(second[1], index, 1)  # bumps

    workspace = cuda.device_array(8)
    views = workspace[:4], (1.0j, workspace[4:])
    fault_at("# bumps", bump[1, 1], *views, 2, match="element of the array second that nothing wrote")
    fault_at("# bumps", bump[1, 1], *views, 4, match="outside the array second")
    fault_at("# bumps", bump[1, 1], *views, -9, match="outside the array first")


def test_ptx_can_be_loaded_and_a_cubin_cannot():
    compiled = nw.compile_for(double, "float64[::1], float64[::1]", "sm_86")
    name = compiled.ptx.partition(".entry ")[2].partition("(")[0]
    context = cuda.current_context()
    assert context.create_module_ptx(compiled.ptx).get_function(name).attrs.regs == compiled.registers
    cubin = cuda.cudadrv.driver.ObjectCode.from_cubin(compiled.cubin)
    with pytest.raises(NotImplementedError, match="runs PTX"):
        context.create_module_image(cubin).get_function(name)


def test_the_cache_is_not_a_real_gpus():
    assert "numba_warp emulator" in double.targetctx.codegen().magic_tuple()

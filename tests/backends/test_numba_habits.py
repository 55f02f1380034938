"""What Numba users do with any kernel works with ours."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba import cuda, float32
from numba.core.errors import TypingError
from numba.cuda.serialize import dumps

import numba_warp as nw

pytestmark = pytest.mark.default_compiler

ROOT = Path(__file__).parents[2]
VALUES = np.random.default_rng(0).integers(-99, 99, 128).astype(np.float32)
pair_maximum = nw.AllReduce("max", 64)


def run_python(*arguments, **environment):
    environment = {**os.environ, **environment}
    environment["PYTHONPATH"] = os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")])
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)


def output_of(*arguments, **environment):
    process = run_python(*arguments, **environment)
    assert process.returncode == 0, process.stderr
    return process.stdout.strip()


def mixed(x, out):
    i = cuda.grid(1)
    out[0, i] = nw.warp_reduce(x[i], "min")
    out[1, i] = pair_maximum(x[i])
    out[2, i] = nw.block_scan(x[i], lambda a, b: a + b)
    out[3, i] = nw.warp_sort(x[i])


def expected_of_mixed():
    warps = VALUES.reshape(-1, 32)
    pairs = VALUES.reshape(-1, 64).max(1).repeat(64)
    return np.stack([warps.min(1).repeat(32), pairs, VALUES.cumsum(), np.sort(warps).ravel()])


@pytest.mark.parametrize(
    "options",
    [
        {"debug": True, "opt": False},
        {"opt": False},
        {"lineinfo": True},
        {"fastmath": True},
        {"lto": True},
        {"lto": False},
    ],
    ids=str,
)
def test_jit_options(device, options):
    out = np.zeros((4, 128), np.float32)
    device(cuda.jit(mixed, **options))[1, 128](VALUES, out)
    np.testing.assert_array_equal(out, expected_of_mixed())


@pytest.mark.gpu
def test_streams():
    stream = cuda.stream()
    out = cuda.device_array((4, 128), np.float32, stream=stream)
    cuda.jit(mixed)[1, 128, stream](cuda.to_device(VALUES, stream=stream), out)
    stream.synchronize()
    np.testing.assert_array_equal(out.copy_to_host(), expected_of_mixed())


@pytest.mark.gpu
@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_arrays_of_other_libraries(library):
    module = pytest.importorskip(library)
    on_gpu = module.asarray if library == "cupy" else lambda array: module.asarray(array, device="cuda")
    out = on_gpu(np.zeros((4, 128), np.float32))
    nw.auto(mixed)[1, 128](on_gpu(VALUES), out)
    np.testing.assert_array_equal(out.tolist(), expected_of_mixed())


@pytest.mark.host
def test_device_calls_pickle_by_name():
    for name in ("warp_reduce", "shfl_sync", "tile_scan", "load", "arch_at_least"):
        assert pickle.loads(pickle.dumps(getattr(nw, name))) is getattr(nw, name)
    assert type(pickle.loads(pickle.dumps(nw.FULL_MASK))) is type(nw.FULL_MASK)


@pytest.mark.host
def test_a_pickled_kernel_is_lowered_for_the_target_of_the_process_that_loads_it(tmp_path):
    reduce, warp_reduce = nw.AllReduce(lambda a, b: a + b, 64, dtype=float32), nw.warp_reduce

    @cuda.jit
    def kernel(x):
        x[cuda.grid(1)] = warp_reduce(reduce(x[cuda.grid(1)]), "max")

    assert nw.compile_for(kernel, "float32[::1],", "sm_90").count("redux") == 1
    (tmp_path / "kernel").write_bytes(dumps(kernel))
    script = """
import pickle, sys, numpy as np, numba_warp as nw
kernel, x = pickle.load(open(sys.argv[1], "rb")), np.arange(64, dtype="f4")
nw.emulate(kernel, "sm_75")[1, 64](x)
print(nw.compile_for(kernel, "float32[::1],", "sm_75").count("redux"), *np.unique(x))
"""
    assert output_of("-c", script, tmp_path / "kernel") == "0 2016.0"


CACHED = """
import numpy as np, numba_warp as nw
from numba import cuda, float32

def make(reduce):
    @cuda.jit(cache=True)
    def kernel(x):
        x[cuda.grid(1)] = nw.warp_reduce(reduce(x[cuda.grid(1)]), "max", mask=nw.FULL_MASK)
    return kernel

def combine(a, b):
    return a + b

if __name__ == "__main__":
    import sys
    op = {"function": combine}.get(sys.argv[1], sys.argv[1])
    kernel, x = make(nw.AllReduce(op, 64, dtype=float32)), np.arange(64, dtype="f4")
    kernel[1, 64](x)
    print(sum(kernel.stats.cache_hits.values()), x[0])
"""


@pytest.mark.gpu
@pytest.mark.host  # its launches are in other processes
@pytest.mark.parametrize("op", ["sum", "function"])
def test_a_second_process_hits_the_cache_and_an_edit_does_not(tmp_path, op):
    script = tmp_path / "cached.py"
    script.write_text(CACHED)
    assert [output_of(script, op) for _ in range(2)] == ["0 2016.0", "1 2016.0"]
    if op == "function":
        script.write_text(CACHED.replace("a + b", "max(a, b)"))
    assert output_of(script, "max" if op == "sum" else op) == "0 63.0"


@pytest.mark.host
def test_the_cache_key_of_an_allreduce_depends_on_its_configuration_alone():
    """Numba keys its cache on the pickle of a kernel's closure."""
    script = """
import numba_warp as nw
from numba import float32
from numba.cuda.serialize import dumps
print(dumps(nw.AllReduce("sum", 64, dtype=float32)).hex())
"""
    used = nw.AllReduce("sum", 64, dtype=np.float32)
    nw.compile_for(lambda x: nw.store(x, 0, used(x[0])), "float32[::1],")
    assert output_of("-c", script) == dumps(used).hex() != dumps(nw.AllReduce("max", 64, dtype=float32)).hex()


@pytest.mark.host
def test_our_error_comes_first_with_the_users_line():
    def kernel(x):
        x[0] = nw.warp_reduce(x[0], "sum", 12)

    with pytest.raises(TypingError) as caught:
        nw.compile_for(kernel, "float32[::1],")
    message = str(caught.value)
    assert message.splitlines()[0] == "warp_reduce: width=12 must be one of 1, 2, 4, 8, 16, 32"
    assert 'x[0] = nw.warp_reduce(x[0], "sum", 12)' in message
    assert "candidate" not in message


@pytest.mark.host
def test_import_is_light():
    script = """
import sys, numba_warp
from numba.cuda.cudadrv.driver import driver
heavy = ("tqdm", "matplotlib", "numba_warp.emulator")
print(bool(driver.devices), [name for name in heavy if name in sys.modules])
"""
    assert output_of("-c", script) == "False []"


@pytest.mark.host
def test_numbas_simulator_is_told_to_use_emulate():
    script = """
import numpy as np, numba_warp as nw
from numba import cuda
reduce = nw.AllReduce(lambda a, b: a + b, 32)
@cuda.jit
def kernel(x):
    x[0] = nw.warp_reduce(x[0])
kernel[1, 1](np.zeros(1))
"""
    last_line = run_python("-c", script, NUMBA_ENABLE_CUDASIM="1").stderr.strip().splitlines()[-1]
    assert "warp_reduce cannot run on Numba's simulator" in last_line and "numba_warp.emulate" in last_line


@pytest.mark.host
def test_a_numpy_that_breaks_numba_cuda_is_named_on_import():
    process = run_python("-c", "import numba.cuda, numpy; del numpy.row_stack; import numba_warp")
    assert process.stderr.strip().endswith('run pip install "numpy<2.5".')

"""The host's calls with xarray, Dask, CPU tensors, threads, pickles, the cache and the emulated GPU."""

import pickle
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import numba_warp as nw
from benchmarks.whole import numpy_rows

from ..harness.processes import output_of
from .harness import assert_matches, by_numpy, random_rows, run, same_bits

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*emulator"),
    pytest.mark.default_compiler,
]


@nw.rowwise
def anomaly(v, scale=1.0):
    return (v - np.nanmean(v)) * scale


def test_xarray_applies_a_function_along_a_named_dimension():
    xarray = pytest.importorskip("xarray")
    data = xarray.DataArray(random_rows((12, 3, 4), "f8"), dims=("time", "lat", "lon"))
    dims = {"input_core_dims": [["time"]], "output_core_dims": [["time"]]}
    found = xarray.apply_ufunc(anomaly, data.where(data < 12), kwargs={"scale": 2.0}, **dims)
    xarray.testing.assert_allclose(
        found.transpose(*data.dims), 2 * (data.where(data < 12) - data.where(data < 12).mean("time"))
    )


def test_dask_applies_a_function_on_a_cluster_of_processes():
    distributed, array = pytest.importorskip("distributed"), pytest.importorskip("dask.array")
    x, weight = random_rows((30, 50)), random_rows(50, seed=1)
    weighted = nw.rowwise(lambda v: (v * weight).sum())
    cluster = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.Client(**cluster):
        found = array.apply_gufunc(
            weighted, "(i)->()", array.from_array(x, (8, 50)), output_dtypes="f4"
        ).compute()
    assert_matches(found, x @ weight)


def test_cpu_tensors_give_cpu_tensors():
    torch = pytest.importorskip("torch")
    x = torch.tensor(random_rows((5, 40))).T
    torch.testing.assert_close(anomaly(x), x - x.mean(1, keepdim=True))
    torch.testing.assert_close(nw.scan(x.bfloat16(), axis=0), x.bfloat16().float().cumsum(0).bfloat16())
    torch.testing.assert_close(nw.reduce(x, "argmax"), x.argmax())
    with pytest.raises(TypeError, match="requires a gradient"):
        anomaly(x.requires_grad_())


def test_threads_share_a_function(device):
    softmax, inputs = (
        run(device, numpy_rows.softmax),
        [random_rows((3, 20 + seed), seed=seed) for seed in range(8)],
    )
    with ThreadPoolExecutor(4) as pool:
        for x, found in zip(inputs, pool.map(softmax, inputs), strict=True):
            assert_matches(found, by_numpy(numpy_rows.softmax, x))


@pytest.mark.parametrize(
    "function", [anomaly, nw.emulate(anomaly, "sm_80"), nw.rowwise(lambda v: v * 2, fastmath=True)]
)
def test_a_function_pickles(function):
    x = random_rows((3, 20))
    assert same_bits(pickle.loads(pickle.dumps(function))(x), function(x))


def test_a_function_needs_no_source_file():
    scope = {"np": np, "nw": nw}
    exec(compile("@nw.rowwise\ndef span(v):\n    return np.ptp(v)\n", "<stdin>", "exec"), scope)
    x = random_rows((3, 20))
    assert same_bits(scope["span"](x), np.ptp(x, 1))


@pytest.mark.host
def test_a_notebook_shows_the_line_of_a_mistake():
    script = r"""
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell(colors="nocolor")
        shell.run_cell("import numpy as np, numba_warp as nw\n@nw.rowwise\ndef good(v):\n    return v.max()")
        shell.run_cell("@nw.rowwise\ndef bad(v):\n    return np.fft.fft(v)")
        shell.run_cell("print(good(np.arange(4.0)))")
        shell.run_cell("try: bad(np.ones(4))\nexcept Exception as error: print(error)")
    """
    pytest.importorskip("IPython")
    result, sentence, place, line = output_of("-c", textwrap.dedent(script)).splitlines()
    assert (result, line.strip()) == ("3.0", "return np.fft.fft(v)")
    assert "fft" in sentence and "line 3, in bad" in place


@pytest.mark.host
def test_the_emulated_gpu_takes_device_arrays():
    script = """
        import numpy as np, numba_warp as nw
        nw.install_emulator("sm_80")
        from numba import cuda
        x = np.arange(600.0).reshape(200, 3)
        on_device = cuda.to_device(x, stream=cuda.stream())
        centred = nw.rowwise(lambda v: v - v.mean())
        assert np.array_equal(centred(on_device, axis=0).copy_to_host(), x - x.mean(0))
        assert np.array_equal(nw.scan(on_device[1:], axis=0).copy_to_host(), x[1:].cumsum(0))
        print(type(centred(x)).__name__, nw.reduce(on_device).copy_to_host())
    """
    assert output_of("-c", textwrap.dedent(script)).split() == ["ndarray", "179700.0"]


CACHED = """
import sys, numpy as np, numba_warp as nw
from numba_warp.arrays import programs
import helper

compile_kernel, made = programs.compile_kernel, []
programs.compile_kernel = lambda *args: made.append(1) or compile_kernel(*args)
SHIFT = int(sys.argv[1])

@nw.rowwise(cache=True)
def total(v):
    return helper.scaled(v).sum() + SHIFT

print(total(np.arange(4)), len(made))
"""


@pytest.mark.host
def test_the_disk_cache_serves_a_second_process_and_is_never_stale(tmp_path):
    def result_and_compilations(factor, shift):
        (tmp_path / "helper.py").write_text(f"def scaled(v):\n    return v * {factor}\n")
        return output_of("-B", str(tmp_path / "program.py"), str(shift)).split()

    (tmp_path / "program.py").write_text(CACHED)
    assert result_and_compilations(2, 0) == ["12", "1"]
    assert result_and_compilations(2, 0) == ["12", "0"]
    assert result_and_compilations(3, 0) == ["18", "1"]
    assert result_and_compilations(3, 1) == ["19", "1"]
    for file in tmp_path.glob("__pycache__/*.kernel"):
        file.write_bytes(file.read_bytes()[:-9])
    assert result_and_compilations(2, 0) == ["12", "1"]

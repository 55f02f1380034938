"""The host's calls on arrays that are on a GPU, or on the emulated GPU of a child process."""

import threading

import numpy as np
import pytest

import numba_warp as nw

from ...algorithms.keyed.harness import kernel_for, keys_for, launch_shape
from ...harness.compiler import cuda
from ...harness.processes import output_of
from ...oracle.exact_sums import rounded_sums, true_sums
from .test_bincount import assert_same, expected_for, weights_for

ADD = "nw.exact_add(out, k, v)"


def check_numba_arrays():
    k, v = keys_for("skewed", 3000, 50), weights_for("f4", 3000)
    keys, values, expected = cuda.to_device(k), cuda.to_device(v), expected_for(k, v, 50)
    assert_same(nw.bincount(keys, v, 50).copy_to_host(), expected)
    assert_same(nw.bincount(cuda.to_device(k.astype(">i4")), values, 50).copy_to_host(), expected)
    assert_same(nw.bincount(keys[1::2]).copy_to_host(), np.bincount(k[1::2]))
    with pytest.raises(ValueError, match="a key is negative"):
        nw.bincount(cuda.to_device(k - 1))

    sums = nw.exact_sums(50, np.float32, like=keys)
    kernel_for(ADD, ("k", "v"), None)[launch_shape(None, len(k))](sums, keys, values)
    assert_same(nw.exact_result(sums).copy_to_host(), expected)
    saved = sums.copy_to_host()
    assert_same(nw.exact_result(saved, sums), 2 * expected)
    assert_same(nw.exact_result(sums[:, :, 1::2], saved[:, :, 1::2]).copy_to_host(), 2 * expected[1::2])
    assert_same(nw.exact_result(cuda.to_device(saved.astype(">i8"))).copy_to_host(), expected)
    assert nw.exact_result(nw.exact_sums((), "c8", like=keys)).copy_to_host() == 0


@pytest.mark.gpu
def test_numba_arrays():
    check_numba_arrays()


@pytest.mark.host
@pytest.mark.slow
def test_numba_arrays_on_an_emulated_gpu():
    program = f"import numba_warp; numba_warp.install_emulator(strict=True); import {__name__} as tests"
    assert output_of("-c", f"{program}; tests.check_numba_arrays(); print('checked')") == "checked"


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_a_librarys_arrays_give_its_own_on_its_current_stream(name):
    library = pytest.importorskip(name)
    upload = library.asarray if name == "cupy" else lambda array: library.from_numpy(array).cuda()
    k, v = keys_for("skewed", 50000, 5000, np.int64), weights_for("f8", 50000)
    with (
        library.cuda.Stream(non_blocking=True)
        if name == "cupy"
        else library.cuda.stream(library.cuda.Stream())
    ):
        keys, values = upload(k), upload(v)
        found, sums = nw.bincount(keys, values), nw.exact_sums((2, 3), "f4", like=keys)
        sums[:2, 4, 1] = 2**43
        total = nw.exact_result(sums)
        assert type(found) is type(sums) is type(total) is type(keys)
        assert found.tolist() == expected_for(k, v).tolist()
        assert total.tolist() == [[0, 0, 0], [2, 2, 2]]


@pytest.mark.gpu
@pytest.mark.long_running
def test_temporary_memory_stays_under_a_gibibyte():
    torch = pytest.importorskip("torch")
    keys = torch.randperm(2**23, device="cuda")
    weights = torch.randn(2**23, device="cuda", dtype=torch.float64)
    torch.cuda.reset_peak_memory_stats()
    found = nw.bincount(keys, weights)
    assert torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated() < 2**30
    assert found[keys].equal(weights)


@pytest.mark.gpu
@pytest.mark.long_running
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_thousand_launches_and_two_streams_give_equal_bits(dtype):
    """Scalars on one stream and fragments on another add the same values to one array, 500 times each."""
    k, v = keys_for("skewed", 100_000, 3000), weights_for(dtype, 100_000) * 64
    totals, keys, values = true_sums(3000, k, v), cuda.to_device(k), cuda.to_device(v)
    forms = [
        (kernel_for(ADD, ("k", "v"), rows), launch_shape(rows, len(k))) for rows in (None, nw.Layout(4096))
    ]
    once, together = rounded_sums(totals, dtype), nw.exact_sums(3000, dtype, like=keys)
    for number in range(1000):
        (kernel, shape), sums = forms[number % 2], nw.exact_sums(3000, dtype, like=keys)
        kernel[shape](sums, keys, values)
        assert_same(nw.exact_result(sums).copy_to_host(), once)
    streams = cuda.stream(), cuda.stream()
    for _ in range(500):
        for (kernel, shape), stream in zip(forms, streams, strict=True):
            kernel[(*shape, stream)](together, keys, values)
    cuda.synchronize()
    assert_same(nw.exact_result(together).copy_to_host(), rounded_sums(totals * 1000, dtype))


@pytest.mark.gpu
def test_several_threads_may_call_at_once():
    k, v, found = keys_for("random", 50000, 300), weights_for("f4", 50000), {}
    threads = [
        threading.Thread(target=lambda n=n: found.update({n: nw.bincount(k, v * 2**n)})) for n in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert_same(np.array([found[n] / 2**n for n in range(4)]), np.tile(expected_for(k, v), (4, 1)))

"""The host's calls on the arrays, streams and graphs of torch, CuPy and Numba, on a real GPU."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import numba_warp as nw
from benchmarks.whole import numpy_rows

from ..harness.compiler import cuda
from .harness import assert_matches, by_numpy, random_rows, same_bits

pytestmark = pytest.mark.gpu
softmax = nw.rowwise(numpy_rows.softmax)
# Long enough that a kernel on the wrong stream would run first.
DELAY_CYCLES = 200_000_000

CALLS = {
    "rowwise": (softmax, lambda x: by_numpy(numpy_rows.softmax, x)),
    "columns": (lambda x: softmax(x, axis=0), lambda x: by_numpy(numpy_rows.softmax, x.T).T),
    "reduce": (lambda x: nw.reduce(x, "max", 0), lambda x: x.max(0)),
    "scan": (lambda x: nw.scan(x, "max", 0), lambda x: np.maximum.accumulate(x, 0)),
    "scan in one pass": (lambda x: nw.scan(x, "max", None), lambda x: np.maximum.accumulate(x.ravel())),
}
each_call = pytest.mark.parametrize(("call", "expected"), CALLS.values(), ids=CALLS)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@each_call
def test_a_tensor_is_used_on_the_current_stream_with_no_wait(torch, call, expected):
    x = random_rows((700, 300))
    source, tensor = torch.tensor(x, device="cuda"), torch.zeros(x.shape, device="cuda")
    with torch.cuda.stream(side := torch.cuda.Stream()):
        torch.cuda.synchronize()
        call(tensor)
        torch.cuda._sleep(DELAY_CYCLES)
        result = call(tensor.copy_(source))
        assert not side.query()
        assert isinstance(result, torch.Tensor) and result.is_cuda
        assert_matches(result.cpu().numpy(), expected(x))


@each_call
def test_a_cupy_array_is_used_on_the_current_stream_with_no_wait(torch, cupy, call, expected):
    x = random_rows((700, 300))
    source, array = cupy.asarray(x), cupy.zeros(x.shape, "f4")
    torch.cuda.synchronize()
    with cupy.cuda.Stream(non_blocking=True) as side:
        call(array)
        with torch.cuda.stream(torch.cuda.ExternalStream(side.ptr)):
            torch.cuda._sleep(DELAY_CYCLES)
        array[...] = source
        result = call(array)
        assert not side.done
        assert isinstance(result, cupy.ndarray)
        assert_matches(result.get(), expected(x))


@each_call
def test_a_numba_array_is_used_on_its_own_stream(call, expected):
    x, stream = random_rows((700, 300)), cuda.stream()
    result = call(cuda.to_device(x, stream=stream))
    assert result.__cuda_array_interface__["stream"] == int(stream.handle)
    found = result.copy_to_host(stream=stream)
    stream.synchronize()
    assert_matches(found, expected(x))


@each_call
def test_a_cuda_graph_captures_a_call(torch, call, expected):
    tensor, graph = torch.zeros(700, 300, device="cuda"), torch.cuda.CUDAGraph()
    call(tensor)
    with torch.cuda.graph(graph):
        result = call(tensor)
    for seed in range(2):
        tensor.copy_(torch.tensor(x := random_rows(tensor.shape, seed=seed)))
        graph.replay()
        assert_matches(result.cpu().numpy(), expected(x))


def test_libraries_on_different_streams_wait_for_each_other(torch, cupy):
    x, weight = random_rows((50, 300)), random_rows(300, seed=1)
    rms_norm, theirs = nw.rowwise(numpy_rows.rms_norm), cupy.zeros(300, "f4")
    tensor, source = torch.tensor(x, device="cuda"), cupy.asarray(weight)
    rms_norm(tensor, theirs)
    theirs[...] = 0 * source
    torch.cuda.synchronize()
    with cupy.cuda.Stream(non_blocking=True) as side:
        with torch.cuda.stream(torch.cuda.ExternalStream(side.ptr)):
            torch.cuda._sleep(DELAY_CYCLES)
        theirs[...] = source
        result = rms_norm(tensor, theirs)
    assert_matches(result.cpu().numpy(), by_numpy(lambda v: numpy_rows.rms_norm(v, weight), x))
    assert torch.equal(rms_norm(tensor, weight), result)


def test_two_functions_make_an_autograd_function(torch):
    backward = nw.rowwise(lambda y, dy: y * (dy - (y * dy).sum()))

    class Softmax(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(y := softmax(x))
            return y

        @staticmethod
        def backward(context, dy):
            return backward(*context.saved_tensors, dy)

    x = torch.randn(3, 20, device="cuda", dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(Softmax.apply, x)
    with pytest.raises(TypeError, match="requires a gradient"):
        softmax(x)


@pytest.mark.parametrize("name", ["bfloat16", "float16"])
def test_16_bit_tensors_keep_their_type(torch, name):
    x = torch.randn(33, 1000, device="cuda").to(getattr(torch, name))
    torch.testing.assert_close(softmax(x), x.float().softmax(1).to(x.dtype))


def test_views_of_device_arrays_give_the_same_bits(torch, cupy):
    x = random_rows((64, 300))
    wanted, array = softmax(x), cupy.asarray(x)
    unaligned = cupy.ndarray(x.shape, "f4", cupy.empty(x.nbytes + 1, "u1").data + 1)
    unaligned.data.copy_from_device(array.data, x.nbytes)
    for view in (array[::-1, ::-1].copy()[::-1, ::-1], cupy.asfortranarray(array), unaligned):
        assert same_bits(np.ascontiguousarray(softmax(view).get()), wanted)
    assert same_bits(softmax(cuda.to_device(x.astype(">f4"))).copy_to_host(), wanted)
    tensor = torch.tensor(x, device="cuda")
    assert softmax(tensor, out=tensor) is tensor and same_bits(tensor.cpu().numpy(), wanted)


def test_a_repeated_call_notices_every_difference(torch):
    shift = [1.0]

    def plain(v, w, scale=1.0):
        return np.copysign(v - w, scale) * 2 + shift[0], w.sum()

    function, (x, y) = nw.rowwise(plain), torch.tensor(random_rows((2, 20, 20)), device="cuda")
    calls = [(x, x), (x, y), (y, x), (x.T, y), (x[:5], y[:5]), (x.double(), y), (x._neg_view(), y)]
    for shift[0] in (1.0, 2.0):
        for v, w in calls:
            for keywords in ({}, {"scale": 0.0}, {"scale": -0.0}, {"scale": -0.0}):
                wanted = by_numpy(plain, v.resolve_neg().cpu().numpy(), w.cpu().numpy(), **keywords)
                for found in (function(v, w, **keywords), function(w=w, v=v, **keywords)):
                    assert_matches(tuple(each.cpu().numpy() for each in found), wanted)
    assert torch.equal(function(x, y, axis=0)[0], function(x.T, y.T)[0].T)
    with pytest.raises(TypeError, match="requires a gradient"):
        function(x.requires_grad_(), y)


def test_a_call_keeps_no_array_alive(torch):
    tensor = torch.ones(900, 5, device="cuda")
    watched = [
        weakref.ref(each) for each in (tensor, softmax(tensor), nw.scan(tensor, axis=0), nw.reduce(tensor))
    ]
    del tensor
    gc.collect()
    assert [each() for each in watched] == [None] * 4


def test_threads_with_their_own_streams_call_at_once(torch):
    def work(seed):
        x = random_rows((40_000, 3), "i4", seed)
        with torch.cuda.stream(torch.cuda.Stream()):
            tensor = torch.tensor(x, device="cuda")
            results = [nw.scan(tensor, axis=0) for _ in range(20)]
            return all(np.array_equal(each.cpu().numpy(), x.cumsum(0)) for each in results)

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(work, range(12)))


@pytest.mark.long_running
@pytest.mark.parametrize("shape", [(2**31 + 77,), (2**29 + 5, 5), (2**25 + 1, 65), (33, 2**26 + 1)], ids=str)
def test_more_than_2_to_the_31_elements(torch, shape):
    x = torch.ones(shape, dtype=torch.uint8, device="cuda")
    x.view(-1)[-2] = 3
    assert int(nw.reduce(x)) == x.numel() + 2 and int(nw.reduce(x, "argmax")) == x.numel() - 2
    assert int(nw.reduce(x, axis=0).sum()) == x.numel() + 2
    sums = nw.scan(x, "xor", axis=0)
    assert torch.equal(sums[0], x[0]) and torch.equal(sums[1:] ^ sums[:-1], x[1:])
    if shape[-1] < 100:
        assert torch.equal(nw.rowwise(lambda v: v[::-1])(x, out=sums)[-99:], x[-99:].flip(1))

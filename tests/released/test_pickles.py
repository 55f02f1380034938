"""The release's pickles still load, and today's name no module that may move.

`2bb7654.pickle` is one dict, which commit 2bb7654 wrote with protocol 4. It holds every device call under
"calls", and the objects that `made_today` makes, from those same expressions. The pickler's
`reducer_override` stored each Numba dispatcher as a call of `subjects.kernel_of_total`.
"""

import io
import operator
import pickle
from pathlib import Path

import numpy as np
import pytest
from numba import cuda
from numba.cuda.serialize import dumps

import numba_warp as nw

from ..harness.processes import output_of
from . import subjects

pytestmark = [pytest.mark.host, pytest.mark.default_compiler]

FILE = Path(__file__).with_name("2bb7654.pickle")
CALLS = """arch_at_least block_reduce block_scan load shfl_down_sync shfl_sync shfl_up_sync shfl_xor_sync
    store tile_reduce tile_scan warp_reduce warp_reduce_scatter warp_scan warp_sort warp_topk"""


def made_today():
    return {
        "mask": nw.FULL_MASK,
        "named": nw.AllReduce("max", 32, offset=32, barrier=3, dtype=np.float32, propagate_nan=True),
        "function": nw.AllReduce(subjects.larger, 64, stride=2),
        "builtins": nw.AllReduce((operator.add, min), 8),
        "emulated": nw.emulate(subjects.total, "sm_75", max_steps=5000),
        "auto": nw.auto(subjects.total),
        "configured": nw.emulate(subjects.total, (10, 0, "a"))[1, (8, 4)],
    }


@pytest.fixture(scope="module")
def old():
    return pickle.loads(FILE.read_bytes())


def test_every_object_comes_back_whole(old):
    today = made_today()
    assert set(old) == {"calls", *today}
    assert old["calls"] == {name: getattr(nw, name) for name in CALLS.split()}
    assert old["mask"] is nw.FULL_MASK
    for name in ("named", "function", "builtins"):
        assert repr(old[name]) == repr(today[name])
    for name in ("emulated", "auto"):
        assert type(old[name]) is type(today[name])
        assert old[name].kernel.py_func is subjects.total
        assert vars(old[name]) | {"kernel": None} == vars(today[name]) | {"kernel": None}


def test_the_device_calls_work(old):
    mask, named, function, builtins = (old[name] for name in ("mask", "named", "function", "builtins"))
    warp_reduce = old["calls"]["warp_reduce"]

    def kernel(x, out):
        t = cuda.threadIdx.x
        out[0, t] = warp_reduce(x[t], "min", mask=mask)
        out[1, t] = function(x[t])
        out[2, t], out[3, t] = builtins((x[t], x[t]))
        if t >= 32:
            out[4, t] = named(x[t])
            out[5, t] = named(np.nan if t == 40 else x[t])

    # These sums are exact in float64, and the values are not in float32.
    x, out = np.random.default_rng(0).permutation(64) + 2.0**-30, np.zeros((6, 64))
    nw.emulate(kernel)[1, 64](x, out)
    expected = [
        x.reshape(2, 32).min(1).repeat(32),
        np.tile(x.reshape(32, 2).max(0), 32),
        x.reshape(8, 8).sum(1).repeat(8),
        x.reshape(8, 8).min(1).repeat(8),
        np.repeat([0, np.float32(x[32:].max())], 32),
        np.repeat([0, np.nan], 32),
    ]
    np.testing.assert_array_equal(out, expected)


def test_the_launchers_work_in_a_process_that_has_imported_nothing():
    script = """
import pickle, sys
old = pickle.load(open(sys.argv[1], "rb"))
import numpy as np
for launch in old["emulated"][1, 32], old["auto"][1, 32], old["configured"]:
    x = np.arange(32, dtype="i4")
    launch(x)
    print(*np.unique(x))
"""
    assert output_of("-c", script, FILE).split() == ["496"] * 3


class Recorder(pickle.Unpickler):
    def __init__(self, data):
        super().__init__(io.BytesIO(data))
        self.ours = set()

    def find_class(self, module, name):
        if module.split(".")[0] == "numba_warp":
            self.ours.add(f"{module}.{name}")
        return super().find_class(module, name)


@pytest.mark.parametrize("dump", [pickle.dumps, dumps], ids=["pickle", "Numba's cloudpickle"])
def test_new_pickles_hold_only_public_names(old, dump):
    unconfigured = [old[name] for name in old if name != "configured"]
    recorder = Recorder(dump([made_today(), nw.auto(subjects.total)[1, 32], unconfigured]))
    loaded = recorder.load()[0]
    public = [*CALLS.split(), "FULL_MASK", "AllReduce", "auto", "emulate"]
    assert recorder.ours == {f"numba_warp.{name}" for name in public}
    assert loaded["mask"] is nw.FULL_MASK
    assert (loaded["emulated"].target.name, loaded["emulated"].max_steps) == ("sm_75", 5000)
    x = np.arange(32, dtype="i4")
    loaded["configured"](x)
    assert set(x) == {496}

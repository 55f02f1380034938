"""The benchmark's contenders compute the right thing, and its harness checks and times them rightly."""

import contextlib
import dataclasses
import multiprocessing.dummy
import re
import shutil
import sys
import types

import ml_dtypes
import numpy as np
import pytest

import numba_warp as nw
from benchmarks import compile_time, runner
from benchmarks.case import BIT_REPEATS, Contender, Entry, Latency, WrongResult
from benchmarks.driver import parameter_words
from benchmarks.primitives.cases import PRIMITIVES, UINT32_SUM
from benchmarks.primitives.primitive import cpp_unit
from benchmarks.recipes import OLDEST_CUB, Toolchain, compiled_cub_version, find_cccl
from benchmarks.results import CORE, CUB, MLIR, OURS
from benchmarks.whole.cases import whole_kernels
from benchmarks.whole.function_jobs import function_jobs
from benchmarks.whole.grid_jobs import CUB_LIBRARY, grid_jobs
from benchmarks.whole.job import repeats_bits
from benchmarks.whole.row_job import ITEMSIZES, RowJob
from examples.tiling import tiles_for
from numba_warp.backends import backend
from numba_warp.backends.parameters import parameters

from ..harness.processes import needs_mlir

pytestmark = pytest.mark.default_compiler

# The first case of each way to write a step. The benchmark itself checks every case before it times it.
ONE_OF_EACH_STEP = list({case.ours[0]: case for case in reversed(PRIMITIVES)}.values())
SIXTEEN_BIT = [case for case in PRIMITIVES if case.name in ("float16 max", "bfloat16 sum")]


@pytest.mark.parametrize(
    ("case", "recipe"),
    [
        pytest.param(case, recipe, id=f"{case.name}-{side}", marks=[needs_mlir] if side == MLIR else [])
        for case in ONE_OF_EACH_STEP + SIXTEEN_BIT
        for side, recipe in case.numba_kernels().items()
        if (side, case.name) != (MLIR, "float32 sort, 4 a lane")  # Slow, and other cases have all its parts.
    ],
)
def test_numba_contender_matches_the_reference(device, case, recipe):
    case.check(device(recipe.kernel())[2, case.block_size], threads=2 * case.block_size)


# The last case of each kind, on five rows.
ROW_JOBS = [
    dataclasses.replace(job, input_bytes=5 * job.length * ITEMSIZES[job.dtype])
    for job in {job.title: job for job in whole_kernels() if isinstance(job, RowJob)}.values()
]


# One of each kind, on a few tiles and a ragged one.
GRID_JOBS = [
    dataclasses.replace(job, input_bytes=4 * (2 * tiles_for(0).size + 100))
    for job in {job.title: job for job in grid_jobs()}.values()
]


FUNCTION_JOBS = [
    dataclasses.replace(job, input_bytes=5 * 4 * 64) for job in function_jobs() if job.length == 64
]


@pytest.mark.parametrize("job", ROW_JOBS + GRID_JOBS + FUNCTION_JOBS, ids=lambda job: job.name)
def test_our_kernel_and_torch_pass_a_check_that_refuses_faults(device, job):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    data, setting = job.data(torch, "cpu"), job.settings()[0]
    for way in data.with_torch:
        (way.verify or data.verify)(way.run())
    for output in data.outputs:
        output.fill_(-1)
    arrays = [
        each.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
        if each.dtype == torch.bfloat16
        else each.numpy()
        for each in (*data.inputs, *data.outputs)
    ]
    workspace = [nw.grid_workspace(setting.blocks)] if job in GRID_JOBS else []
    device(setting.recipe.kernel())[setting.blocks, setting.threads](*arrays, *workspace)
    data.verify(data.outputs)
    for output in data.outputs:
        right, at = output.clone(), -1 if job in ROW_JOBS else 0
        for fault in (float("nan"), 1.05 * right[at]) if output.is_floating_point() else [right[at] + 1]:
            output[at] = fault
            with pytest.raises(WrongResult):
                data.verify(data.outputs)
        output.copy_(right)


@pytest.mark.host
@pytest.mark.parametrize("job", ROW_JOBS, ids=lambda job: job.name)
def test_triton_peers_compile(job):
    pytest.importorskip("triton")
    for recipe in {each.recipe.function: each.recipe for each in job.peer_settings()}.values():
        assert recipe.build(Toolchain("sm_90")).entry == recipe.function


class Tensor:
    """What the driver asks of torch's."""

    def __init__(self, array):
        self.shape, self.numel, self.element_size = array.shape, lambda: array.size, lambda: array.itemsize
        self.data_ptr = lambda: array.ctypes.data
        self.stride = lambda: tuple(stride // array.itemsize for stride in array.strides)


@pytest.mark.host
class TestHarness:
    @pytest.mark.parametrize("side", [OURS, pytest.param(MLIR, marks=needs_mlir)])
    @pytest.mark.parametrize("case", [UINT32_SUM, SIXTEEN_BIT[-1]], ids=lambda case: case.name)
    def test_the_driver_passes_what_the_emulator_does(self, case, side):
        recipe, (inputs, extras) = case.numba_kernels()[side], case.data(64)
        arrays, scalars = (inputs, extras, inputs.copy()), (np.int32(9), np.float32(0.25))
        binary = recipe.build(Toolchain("sm_90"))
        words = [
            word for value in (*map(Tensor, arrays), *scalars) for word in parameter_words(binary, value)
        ]
        kernel, compiler = recipe.kernel(), backend(recipe.compiler)
        types = compiler.argument_types(None, recipe.signature, "test")
        emulated = parameters(
            compiler, kernel, types, arrays + scalars, lambda name, array: array.ctypes.data
        )
        assert words == [int.from_bytes(scalar.tobytes(), "little") for scalar in emulated]
        assert f".text.{binary.entry}\0".encode() in binary.image

    @pytest.mark.parametrize("case", PRIMITIVES, ids=lambda case: case.name)
    @pytest.mark.parametrize("fault", ["one thread unwritten", "no collective"])
    def test_the_check_refuses_a_wrong_kernel(self, case, fault):
        def run(inputs, extras, outputs, steps, gain):
            right = inputs if fault == "no collective" else case.expected(inputs, extras, steps, gain)
            first = int(fault == "one thread unwritten")
            outputs[first:] = right[first:]

        with pytest.raises(WrongResult):
            case.check(run, threads=2048)

    def test_lanes_that_hold_no_result_are_not_checked(self):
        def run(inputs, extras, outputs, steps, gain):
            outputs[::32] = UINT32_SUM.expected(inputs, extras, steps, gain)[::32]

        UINT32_SUM.check(run, width=32)
        with pytest.raises(WrongResult, match="thread 1 has"):
            UINT32_SUM.check(run, width=32, holders=2)

    def test_there_are_twenty_core_rows_and_names_are_unique(self):
        core = [case for case in PRIMITIVES if case.group == CORE]
        assert len(core) == 20
        assert all(case.by_hand and case.stock for case in core)
        names = [case.name for case in [*PRIMITIVES, *whole_kernels()]]
        assert len(set(names)) == len(names)

    def test_a_sweep_keeps_the_default_launch_shape_first(self):
        for plain, swept in zip(whole_kernels(), whole_kernels(sweep=True), strict=True):
            assert swept.settings()[0] == plain.settings()[0]
            assert len(swept.settings()) > len(plain.settings())

    @pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
    def test_cpp_contenders_compile_against_a_recent_cub(self):
        try:
            find_cccl()
        except FileNotFoundError as error:
            pytest.skip(str(error))
        binary = cpp_unit(ONE_OF_EACH_STEP).build(Toolchain("sm_90"))
        assert compiled_cub_version(binary) >= OLDEST_CUB
        kernels = set(re.findall(rb"\.text\.chain_\d+", binary.image))
        assert len(kernels) == sum(len(case.cpp_steps()) for case in ONE_OF_EACH_STEP)

    def test_an_old_cub_is_refused(self, tmp_path):
        (tmp_path / "cub").mkdir()
        (tmp_path / "cub/version.cuh").write_text("#define CUB_VERSION 300001\n")
        with pytest.raises(FileNotFoundError, match=r"CUB 3\.5 or newer.*--cccl"):
            find_cccl(tmp_path)

    def test_the_library_defines_every_function_that_a_job_calls(self):
        defined = re.findall(r"(?m)^CALL\((\w+)", (CUB_LIBRARY.folder / "cub_device.cuh").read_text())
        assert set(defined) == {
            each.entry for job in GRID_JOBS for each in job.settings() if each.side == CUB
        }

    def test_a_change_of_one_bit_in_a_late_run_is_seen(self):
        torch = pytest.importorskip("torch")
        for last, same in ((0.0, True), (-0.0, False)):
            out, values = torch.zeros(3), iter([0.0] * (BIT_REPEATS - 1) + [last])
            assert repeats_bits(torch, lambda out=out, values=values: [out.fill_(next(values))]) is same


class Stopwatch:
    """Stands for the card: a launch returns its own time."""

    def __init__(self, built=None):
        self.alive = True

    def is_alive(self):
        return self.alive

    def time_interleaved(self, launches, warm_ups, rounds):
        return [[launch()] * max(rounds - 1, 1) + [1e6] for launch in launches]


class FaultyCase:
    def recipes(self):
        return []

    def contenders(self, gpu):
        def wrong():
            raise WrongResult("thread 3")

        def waits():
            raise RuntimeError("it waits")

        def fatal():
            gpu.alive = False
            raise RuntimeError("illegal address")

        right = Entry(lambda: 40.0, latency=Latency(lambda: 10.0, lambda: 30.0, 1000))
        checks = {"first": lambda: right, "wrong": wrong, "fatal": fatal, "untimed": lambda: Entry(waits)}
        checks |= {"fatal too": fatal, "last": lambda: right}
        return [Contender(OURS, variant, check) for variant, check in checks.items()]


@pytest.mark.host
def test_failing_contenders_are_reported_and_the_rest_are_timed(monkeypatch):
    monkeypatch.setattr(runner, "PROCESSES", multiprocessing.dummy)
    monkeypatch.setitem(sys.modules, "benchmarks.gpu", types.SimpleNamespace(Gpu=Stopwatch))
    monkeypatch.setattr(runner, "_start_gpu", dict)
    with contextlib.closing(runner.Measurer()) as measurer:
        first, *failed, last = measurer.measure(FaultyCase(), {})
    assert measurer.restarts == 2
    assert [(timing.error.split(": ")[1], timing.median_us) for timing in failed] == [
        (error, None) for error in ("thread 3", "illegal address", "it waits", "illegal address")
    ]
    for timed in (first, last):
        assert (timed.median_us, timed.spread, timed.latency_ns) == (40, 0, 20)


@pytest.mark.host
def test_compile_time_kernels_differ_only_by_their_calls():
    def shuffles_and_stores(baseline):
        kernel = compile_time.kernel_with(compile_time.IDENTICAL, 3, baseline)
        compiled = nw.compile_for(kernel, compile_time.SIGNATURE)
        return compiled.count("shfl"), compiled.count("st.global")

    assert (shuffles_and_stores(False), shuffles_and_stores(True)) == ((15, 3), (0, 3))

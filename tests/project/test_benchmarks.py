"""The benchmark's contenders compute the right thing, and its harness judges and reports them rightly."""

import dataclasses
import re
import shutil

import ml_dtypes
import numpy as np
import pytest

import numba_warp as nw
from benchmarks import __main__ as command
from benchmarks import compile_time, report
from benchmarks.case import Checked, Contender, Latency, WrongResult, measure
from benchmarks.driver import parameter_words
from benchmarks.primitives.cases import EIGHT_SUMS, PRIMITIVES, UINT32_SUM
from benchmarks.primitives.primitive import cpp_unit
from benchmarks.recipes import OLDEST_CUB, Toolchain, compiled_cub_version, find_cccl
from benchmarks.results import (
    CORE,
    CUB,
    MLIR,
    OURS,
    PUBLISHED,
    STOCK,
    TORCH,
    WHOLE,
    CaseResult,
    Results,
    Timing,
)
from benchmarks.whole.cases import whole_kernels
from benchmarks.whole.row_jobs import ITEMSIZES, RowJob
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


@pytest.mark.parametrize("job", ROW_JOBS, ids=lambda job: job.name)
def test_row_job_and_torch_pass_a_check_that_refuses_faults(device, job):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    data, setting = job.data(torch, "cpu"), job.settings()[0]
    arrays = [
        each.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
        if each.dtype == torch.bfloat16
        else each.numpy()
        for each in (*data.inputs, *data.outputs)
    ]
    device(setting.recipe.kernel())[setting.blocks, setting.threads](*arrays)
    data.verify(data.outputs)
    (data.verify_torch or data.verify)(data.with_torch())
    for output in data.outputs:
        right = output.clone()
        for fault in (float("nan"), 1.05 * right[-1]):
            output[-1] = fault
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
        types = compiler.argument_types(recipe.signature, "test")
        emulated = parameters(
            compiler, kernel, types, arrays + scalars, lambda name, array: array.ctypes.data
        )
        assert words == [int.from_bytes(scalar.tobytes(), "little") for scalar in emulated]
        assert f".text.{binary.entry}\0".encode() in binary.cubin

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
        kernels = set(re.findall(rb"\.text\.chain_\d+", binary.cubin))
        assert len(kernels) == sum(len(case.cpp_steps()) for case in ONE_OF_EACH_STEP)

    def test_an_old_cub_is_refused(self, tmp_path):
        (tmp_path / "cub").mkdir()
        (tmp_path / "cub/version.cuh").write_text("#define CUB_VERSION 300001\n")
        with pytest.raises(FileNotFoundError, match=r"CUB 3\.5 or newer.*--cccl"):
            find_cccl(tmp_path)

    def test_a_failing_contender_is_reported_and_the_rest_are_timed(self):
        def wrong():
            raise WrongResult("thread 3")

        class Case:
            def contenders(self, gpu):
                right = Checked(lambda: 40.0, latency=Latency(lambda: 10.0, lambda: 30.0, 1000))
                return [Contender(CUB, "", wrong), Contender(OURS, "", lambda: right)]

        class Stopwatch:
            def is_alive(self):
                return True

            def time_interleaved(self, launches, warm_ups, rounds):
                return [[launch()] * (rounds - 1) + [1e6] for launch in launches]

        failed, timed = measure(Case(), Stopwatch())
        assert (failed.error, failed.median_us) == ("WrongResult: thread 3", None)
        assert (timed.median_us, timed.spread, timed.latency_ns) == (40, 0, 20)


def result(ours, *cub, name="case", group=CORE, local_bytes=0, mlir=None):
    timings = [Timing(CUB, f"variant {number}", time, 0.01) for number, time in enumerate(cub)]
    timings += [mlir] if mlir else []
    return CaseResult(name, group, {CUB: 2.0}, [Timing(OURS, "", ours, 0.01, 9.5, 16, local_bytes), *timings])


@pytest.mark.host
class TestReport:
    @pytest.mark.parametrize(
        ("case", "verdict"),
        [
            (result(100, 200, 300), "met"),
            (result(100, 300, 97), "met"),
            (result(100, 300, 96), "missed: fastest CUB only"),
            (result(100, 199), "missed: CUB"),
            (result(100, 200, local_bytes=8), "missed: local memory"),
            (result(100, 200, mlir=Timing(MLIR, "", 105)), "met"),
            (result(100, 200, mlir=Timing(MLIR, "", 106)), "missed: MLIR"),
            (result(100, 200, mlir=Timing(MLIR, "", 100, local_bytes=8)), "missed: MLIR"),
            (result(100, 200, mlir=Timing(MLIR, error="WrongResult")), "not measured"),
            (result(None, 200), "not measured"),
            (result(100), "not measured"),
        ],
    )
    def test_verdict(self, case, verdict):
        assert case.verdict() == verdict

    def test_json_renders_to_a_page_and_a_plot(self, tmp_path, capsys):
        published = result(10, 10, name="repeat", group=PUBLISHED)
        published.timings.append(Timing(STOCK, "", 25, 0.01))
        ours, broken = Timing(OURS, "", 50, 0.01), Timing(TORCH, error="RuntimeError: out of memory")
        cases = [
            result(100, 800, 200, mlir=Timing(MLIR, "", 107, 0.01, 9.9)),
            result(100, 200, 50),
            published,
        ]
        results = Results({"card": "A card"}, [*cases, CaseResult("job", WHOLE, {TORCH: 1}, [ours, broken])])
        results.save(tmp_path / "results.json")
        assert Results.load(tmp_path / "results.json") == results

        report.main([str(tmp_path / "results.json"), "--docs", str(tmp_path)])
        assert (tmp_path / "speedup.png").read_bytes().startswith(b"\x89PNG")
        for text in ((tmp_path / "results.md").read_text(encoding="utf-8"), capsys.readouterr().out):
            assert "default, over 2 core rows: 4.00x" in text
            assert "fastest variant, over 2 core rows: 1.00x" in text
            assert "50.0 0.50x" in text
            assert re.search(
                r"Ours\W+Ours, MLIR\W+CUB default.*?100\.0 ±1\.0%\W+107\.0 1\.07x", text, re.DOTALL
            )
            assert "1.07 to 1.07 of numba-cuda's time (target 1.05 at most: missed)" in text
            assert "beats the shuffle tree 2.50 times" in text
            assert "ERROR in job, torch: RuntimeError: out of memory" in text

    @pytest.mark.parametrize(
        ("main", "arguments", "message"),
        [
            (command.main, ["no such case"], "no case matches"),
            (command.main, ["("], "not a regular expression"),
            (report.main, [__file__], "holds no results"),
            (compile_time.main, ["--sites", "0"], "at least 1"),
            (compile_time.main, ["--sizes", "0"], "size=0"),
        ],
    )
    def test_bad_arguments(self, main, arguments, message, capsys):
        with pytest.raises(SystemExit):
            main(arguments)
        assert message in capsys.readouterr().err

    def test_the_filter_selects_by_group_and_name(self, capsys):
        assert command.main(["--list", "^core.*every lane"]) == 0
        assert capsys.readouterr().out == f"core: {EIGHT_SUMS.name}\n"


@pytest.mark.host
def test_compile_time_kernels_differ_only_by_their_calls():
    def shuffles_and_stores(baseline):
        kernel = compile_time.kernel_with(compile_time.IDENTICAL, 3, baseline)
        compiled = nw.compile_for(kernel, compile_time.SIGNATURE)
        return compiled.count("shfl"), compiled.count("st.global")

    assert (shuffles_and_stores(False), shuffles_and_stores(True)) == ((15, 3), (0, 3))

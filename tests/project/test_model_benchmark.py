"""The benchmark's layers of a model and their peers, on small CPU tensors."""

import functools
import shutil
from dataclasses import replace

import pytest

from benchmarks.case import WrongResult
from benchmarks.recipes import Binary, Toolchain, find_cccl
from benchmarks.results import ADD, BY_LAYOUT, COMPILED, COPY, CUB, OURS, TORCH, TRITON
from benchmarks.whole import inductor
from benchmarks.whole.cases import whole_kernels
from benchmarks.whole.model_jobs import ScanJob, model_jobs
from benchmarks.whole.order_jobs import Sort, TopK
from benchmarks.whole.row_job import FirstCompile, RowJob
from benchmarks.whole.row_jobs import CrossEntropy, CumulativeSum, Norm, Softmax
from benchmarks.whole.two_row_jobs import AddRmsNorm, SoftmaxBackward

torch = pytest.importorskip("torch")
pytestmark = [pytest.mark.host, pytest.mark.default_compiler, pytest.mark.filterwarnings("ignore:.*emulator")]

SMALL = {"length": 96, "input_bytes": 1920}
TWO_ROW_JOBS = [kind("bfloat16", **SMALL) for kind in (SoftmaxBackward, AddRmsNorm)]
ROW_JOBS = [
    *TWO_ROW_JOBS,
    *(kind("float32", **SMALL) for kind in (Softmax, CumulativeSum, CrossEntropy)),
    *(Norm("bfloat16", centred=centred, **SMALL) for centred in (False, True)),
]
CASES = {case.name: case for case in model_jobs()}


def cpu_for(case):
    from benchmarks.gpu import Gpu

    return Gpu(dict.fromkeys(case.recipes(), "It was not built."), "cpu")


def passes_and_can_fail(verify, found):
    verify(found)
    with pytest.raises(WrongResult):
        verify([each * 1.05 for each in found])


@pytest.mark.parametrize("job", TWO_ROW_JOBS, ids=lambda job: job.title)
def test_rowwise_and_eager_torch_pass_a_check_that_can_fail(job):
    torch.manual_seed(0)
    data = job.data(torch, "cpu")
    passes_and_can_fail(data.verify, job.with_rowwise(*data.inputs))
    (eager,) = data.with_torch
    passes_and_can_fail(eager.verify, eager.run())


def test_the_scan_passes_a_check_that_can_fail():
    torch.manual_seed(0)
    (way,) = ScanJob(elements=512).ways(torch, "cpu")
    passes_and_can_fail(way.verify, way.prepare()())


@pytest.mark.parametrize("job", ROW_JOBS, ids=lambda job: job.title)
def test_the_function_for_torch_compile_does_the_job(job, monkeypatch):
    monkeypatch.setattr(inductor, "compiled", lambda torch, function: function)
    torch.manual_seed(0)
    data, gpu = job.data(torch, "cpu"), cpu_for(job)
    way = job.torch_ways(gpu, data)[-1]
    with pytest.raises(RuntimeError, match="It was not built"):
        way.run()
    gpu.built[job.first_compile] = Binary(b"")
    # Eager torch stands in for the compiler here, so it gets eager torch's tolerance.
    passes_and_can_fail(data.with_torch[0].verify or data.verify, way.run())


@pytest.mark.slow
def test_torch_compile_still_compiles_the_tenth_shape(monkeypatch):
    graphs, real = [], torch.compile

    def backend(graph, inputs, options):
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", functools.partial(real, backend=backend))
    with torch._dynamo.config.patch(recompile_limit=8, fail_on_recompile_limit_hit=False):
        for length in range(2, 12):
            inductor.compiled(torch, lambda x: x + 1)(torch.ones(length))
    assert len(graphs) == 10


@pytest.mark.parametrize(
    ("name", "targets"),
    [
        ("softmax's backward, bfloat16, rows of 12288", {ADD: 0.93}),
        ("residual add with RMSNorm, bfloat16, rows of 50257", {ADD: 0.8}),
        ("LayerNorm, bfloat16, rows of 32768", {BY_LAYOUT: 0.97, COPY: 0.95}),
        ("softmax, bfloat16, rows of 131072", {BY_LAYOUT: 0.97}),
        ("cross-entropy with gradient, bfloat16, rows of 128256", {BY_LAYOUT: 0.97, COPY: 0.78, TRITON: 1.0}),
    ],
)
def test_a_case_has_its_targets_and_a_contender_for_each(name, targets):
    case = CASES[name]
    assert case.targets == targets
    small = replace(case, job=replace(case.job, input_bytes=2 * case.job.length))
    sides = [contender.side for contender in small.contenders(cpu_for(small))]
    assert sides.count(OURS) == 1
    assert set(sides) >= {TORCH, COMPILED, TRITON, *targets}


def test_cases_on_the_same_data_share_one_run_of_torch_compile():
    cases = [*whole_kernels(sweep=True), *CASES.values()]
    jobs = [recipe.job for case in cases for recipe in case.recipes() if isinstance(recipe, FirstCompile)]
    assert len(set(jobs)) == len({RowJob.name.fget(job) for job in jobs}) < len(jobs)


def test_an_unsorted_top_k_passes_and_a_wrong_one_does_not():
    torch.manual_seed(0)
    job = TopK(64, 4, "random", input_bytes=4 * 64 * 3)
    data = job.data(torch, "cpu")
    verify, (best, where) = data.verify_by_side[CUB], data.inputs[0].topk(5)
    verify([best[:, :4].flip(1), where[:, :4].flip(1)])
    for wrong in ([best[:, 1:], where[:, 1:]], [best[:, :4], where[:, 1:]], [best[:, :4], where[:, :4] - 64]):
        with pytest.raises(WrongResult):
            verify(wrong)
    verify = replace(job, rows="constant").data(torch, "cpu").verify_by_side[CUB]
    with pytest.raises(WrongResult, match="twice"):
        verify([torch.ones(3, 4), torch.zeros(3, 4, dtype=torch.int32)])


def test_cub_runs_only_the_shapes_that_it_can_hold():
    def count(job, word):
        return sum(word in setting.variant for setting in job.settings())

    assert [count(Sort(length, False), "WarpMergeSort") for length in (256, 1024, 4096)] == [9, 3, 0]
    assert [count(TopK(length, 32, "random"), "DeviceBatchedTopK") for length in (4096, 131072)] == [1, 0]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize("job", [Sort(256, True), TopK(1024, 16, "random")], ids=lambda job: job.name)
def test_cub_peers_compile_and_have_their_entries(job):
    try:
        find_cccl()
    except FileNotFoundError as error:
        pytest.skip(str(error))
    recipe = job.settings()[-1].recipe
    image = recipe.build(Toolchain("sm_90")).image
    assert all(f"{each.entry}\0".encode() in image for each in job.settings() if each.recipe == recipe)


@pytest.mark.slow
@pytest.mark.parametrize("job", [*TWO_ROW_JOBS, ROW_JOBS[-1]], ids=lambda job: job.title)
def test_the_triton_peers_of_long_rows_compile(job):
    pytest.importorskip("triton")
    settings = replace(job, length=16384, input_bytes=1 << 20).peer_settings()
    recipes = {setting.recipe.function: setting.recipe for setting in settings}
    assert [recipe.build(Toolchain("sm_90")).entry for recipe in recipes.values()] == [
        job.function,
        f"{job.function}_in_two_passes",
    ]

"""NumPy's functions of float32 rows that move elements between threads, or are made of several others."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numba import cuda

import numba_warp as nw

from ..case import Contender, Entry
from ..recipes import NumbaKernel, Recipe
from ..results import COPY, FUNCTIONS, ONE_SORT, OURS, READ, WITH_WHERE
from .job import Data, Job, Setting, Tensors, TorchWay, require_close
from .order_jobs import MATRIX, sort_kernel

if TYPE_CHECKING:
    from ..gpu import Gpu

SHIFT, WINDOW = 37, 5
PERCENTILES = 25, 75
SAMPLED_ROWS = 512


def _to_rows(rows: nw.Layout, function: Callable[..., Any]) -> Any:
    of_row = cuda.jit(function, device=True)

    @cuda.jit
    def map_rows(x: Any, shift: Any, out: Any) -> None:
        r = rows.index()
        if r < len(x):
            rows.store(out[r], of_row(rows.load(x[r]), shift[0]), sync=False)

    return map_rows


def _to_numbers(rows: nw.Layout, function: Callable[..., Any]) -> Any:
    of_row = cuda.jit(function, device=True)

    @cuda.jit
    def reduce_rows(x: Any, shift: Any, out: Any) -> None:
        r = rows.index()
        if r < len(x):
            results = of_row(rows.load(x[r]))
            if rows.rank() < len(results):
                out[r, rows.rank()] = results[0] if rows.rank() == 0 else results[-1]

    return reduce_rows


@functools.cache
def kernel(rows: nw.Layout, title: str) -> Any:
    def moving_mean(v: Any, shift: int) -> Any:
        return np.convolve(v, rows.full(WINDOW, 1 / WINDOW, np.float32), "same")

    to_rows: dict[str, Callable[..., Any]] = {
        "np.diff(v)": lambda v, shift: np.diff(v),
        "v[::-1]": lambda v, shift: v[::-1],
        "np.roll(v, shift)": lambda v, shift: np.roll(v, shift),
        "moving mean of 5": moving_mean,
    }
    to_numbers: dict[str, Callable[..., Any]] = {
        "v[v > 0].mean()": lambda v: (v[v > 0].mean(),),
        WITH_WHERE: lambda v: (rows.reduce(v, "sum", where=v > 0) / np.float32((v > 0).sum()),),
        "np.nanstd(v)": lambda v: (np.nanstd(v),),
        "two percentiles": lambda v: np.percentile(v, PERCENTILES),
    }
    return _to_rows(rows, to_rows[title]) if title in to_rows else _to_numbers(rows, to_numbers[title])


def _positive_mean(torch: Any, x: Any) -> Any:
    return x.relu().sum(1, keepdim=True) / (x > 0).sum(1, keepdim=True)


def _nanstd(torch: Any, x: Any) -> Any:
    return (x - x.nanmean(1, keepdim=True)).square().nanmean(1, keepdim=True).sqrt()


def _percentiles(torch: Any, x: Any) -> Any:
    """Interpolates between sorted elements itself, since `torch.quantile` refuses so large an input."""
    ordered, places = x.sort(1).values, [q / 100 * (x.shape[1] - 1) for q in PERCENTILES]
    return torch.stack([ordered[:, int(at)].lerp(ordered[:, int(at) + 1], at % 1) for at in places], 1)


class Function(NamedTuple):
    #: Computes the function along the rows of a matrix in torch.
    in_torch: Callable[[Any, Any], Any]
    targets: dict[str, float]


FUNCTION_CASES = {
    "np.diff(v)": Function(lambda torch, x: x.diff(), {COPY: 0.9}),
    "v[::-1]": Function(lambda torch, x: x.flip(1), {COPY: 0.9}),
    "np.roll(v, shift)": Function(lambda torch, x: x.roll(SHIFT, 1), {COPY: 0.9}),
    "moving mean of 5": Function(lambda torch, x: torch.avg_pool1d(x, WINDOW, 1, WINDOW // 2), {COPY: 0.9}),
    "v[v > 0].mean()": Function(_positive_mean, {READ: 0.8}),
    "np.nanstd(v)": Function(_nanstd, {READ: 0.8}),
    "two percentiles": Function(_percentiles, {ONE_SORT: 1 / 1.1}),
}


@dataclass(frozen=True)
class FunctionJob(Job):
    title: str
    length: int

    group = FUNCTIONS

    @property
    def name(self) -> str:
        return f"{self.title}, rows of {self.length}"

    @property
    def targets(self) -> dict[str, float]:
        return FUNCTION_CASES[self.title].targets

    @property
    def shape(self) -> tuple[int, int]:
        return self.input_bytes // (4 * self.length), self.length

    def _setting(self, side: str, rows: nw.Layout, title: str) -> Setting:
        recipe = NumbaKernel(kernel, (rows, title), f"void({MATRIX}, int64[::1], {MATRIX})")
        return Setting(side, f"threads={rows.threads}", recipe, *rows.launch(self.shape[0]))

    def settings(self) -> list[Setting]:
        others = [self.length // items for items in (8, 16, 32)] if self.sweep else []
        layouts = dict.fromkeys(nw.Layout(self.length, threads=threads) for threads in [None, *others])
        settings = [self._setting(OURS, rows, self.title) for rows in layouts]
        if self.title == "v[v > 0].mean()":
            settings.append(self._setting(WITH_WHERE, nw.Layout(self.length), WITH_WHERE))
        return settings

    def recipes(self) -> list[Recipe]:
        return super().recipes() + [self._sort()] * (ONE_SORT in self.targets)

    def _sort(self) -> NumbaKernel:
        return NumbaKernel(sort_kernel, (nw.Layout(self.length), False), f"void({MATRIX}, {MATRIX})")

    def baselines(self, gpu: Gpu, data: Data) -> list[Contender]:
        x = data.inputs[0]

        def check_sort() -> Entry:
            sort, out = gpu.kernel(self._sort()), x.new_empty(x.shape)
            entry = Entry(sort.bind(*nw.Layout(self.length).launch(len(x)), x, out), sort)
            entry.launch()
            require_close(out, x.sort(1).values)
            return entry

        sorts = [Contender(ONE_SORT, "", check_sort)] * (ONE_SORT in self.targets)
        return super().baselines(gpu, data) + sorts

    def data(self, torch: Any, device: str) -> Data:
        x, in_torch = torch.randn(self.shape, device=device), FUNCTION_CASES[self.title].in_torch
        sample = torch.cat([torch.tensor([0, len(x) - 1]), torch.randint(len(x), (SAMPLED_ROWS,))]).to(device)
        if self.title == "np.nanstd(v)":
            x[x > 2] = torch.nan
        expected = in_torch(torch, x[sample].double())

        def verify(outputs: Tensors) -> None:
            (output,) = outputs
            require_close(output, output)  # This fails for a NaN, as an unwritten element is.
            require_close(output[sample], expected, 2e-5, 1e-6)

        inputs = [x, torch.tensor([SHIFT], device=device)]
        outputs = [x.new_empty(len(x), expected.shape[1])]
        return Data(inputs, outputs, verify, [TorchWay(lambda: [in_torch(torch, x)])])


def function_jobs(sweep: bool = False) -> list[Job]:
    return [
        FunctionJob(title, length, sweep=sweep, input_bytes=1 << 28)
        for title in FUNCTION_CASES
        for length in (64, 1024, 4096)
    ]

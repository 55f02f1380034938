"""Sorts, medians and top-k of float32 rows."""

import abc
import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import cuda

import numba_warp as nw

from ..case import WrongResult
from ..recipes import NumbaKernel
from ..results import CUB, ORDER, OURS, READ, TORCH
from . import by_hand, cub_order
from .job import Data, Job, Setting, Tensors, TorchWay, require_close

MATRIX, INDICES = "float32[:, ::1]", "int32[:, ::1]"
TILE = 4096


@dataclass(frozen=True)
class OrderJob(Job):
    length: int

    group = ORDER

    @abc.abstractmethod
    def recipe(self, layout: nw.Layout) -> NumbaKernel: ...

    @property
    def shape(self) -> tuple[int, int]:
        return self.input_bytes // (4 * self.length), self.length

    def settings(self) -> list[Setting]:
        size = min(self.length, TILE)
        others = [size // items for items in (8, 16, 32)] if self.sweep else []
        layouts = [nw.Layout(size, threads=threads) for threads in [None, *others]]
        if self.sweep and self.length > TILE:
            layouts += [nw.Layout(other) for other in (TILE // 2, 2 * TILE)]
        return [
            Setting(
                OURS,
                f"size={rows.size}, threads={rows.threads}",
                self.recipe(rows),
                *rows.launch(self.shape[0]),
            )
            for rows in dict.fromkeys(layouts)
        ]


@functools.cache
def sort_kernel(rows: nw.Layout, with_indices: bool) -> Any:
    def sort_keys(x: Any, out: Any) -> None:
        r = rows.index()
        if r < len(x):
            rows.store(out[r], np.sort(rows.load(x[r])), sync=False)

    def sort_with_indices(x: Any, out: Any, order: Any) -> None:
        r = rows.index()
        if r < len(x):
            keys, indices = rows.sort(rows.load(x[r]), rows.arange(x.shape[1]))
            rows.store(out[r], keys, sync=False)
            rows.store(order[r], indices, sync=False)

    return cuda.jit(sort_with_indices if with_indices else sort_keys)


@dataclass(frozen=True)
class Sort(OrderJob):
    with_indices: bool

    @property
    def name(self) -> str:
        return f"sort {'with indices' if self.with_indices else 'of keys'}, rows of {self.length}"

    @property
    def targets(self) -> dict[str, float]:
        return {CUB: 1.0, TORCH: 1.0} if self.with_indices else {CUB: 1.4}

    def recipe(self, layout: nw.Layout) -> NumbaKernel:
        signature = f"void({MATRIX}, {MATRIX}{f', {INDICES}' * self.with_indices})"
        return NumbaKernel(sort_kernel, (layout, self.with_indices), signature)

    def settings(self) -> list[Setting]:
        rows = *self.shape, self.with_indices
        return super().settings() + cub_order.block_sorts(*rows) + cub_order.warp_sorts(*rows)

    def data(self, torch: Any, device: str) -> Data:
        x = torch.randn(self.shape, device=device)
        expected = x.sort(dim=1, stable=True)
        outputs = [torch.empty_like(x), torch.empty_like(x, dtype=torch.int32)][: 1 + self.with_indices]

        def verify(found: Tensors) -> None:
            for output, right in zip(found, expected, strict=False):
                require_close(output, right)

        return Data(
            [x], outputs, verify, [TorchWay(lambda: x.sort(dim=1, stable=self.with_indices)[: len(outputs)])]
        )


@dataclass(frozen=True)
class Median(OrderJob):
    @property
    def name(self) -> str:
        return f"median, rows of {self.length}"

    @property
    def targets(self) -> dict[str, float]:
        return {TORCH: 2.0}

    def recipe(self, layout: nw.Layout) -> NumbaKernel:
        return NumbaKernel(by_hand.median_kernel, (layout,), f"void({MATRIX}, float32[::1])")

    def data(self, torch: Any, device: str) -> Data:
        x = torch.randn(self.shape, device=device)
        lower, upper = x.sort(1).values[:, self.length // 2 - 1 : self.length // 2 + 1].clone().unbind(1)
        return Data(
            [x],
            [x.new_empty(len(x))],
            lambda found: require_close(found[0], (lower + upper) / 2),
            # torch does not average the middle two.
            [TorchWay(lambda: x.median(1), lambda found: require_close(found[0], lower))],
        )


@functools.cache
def topk_kernel(rows: nw.Layout, k: int, streams: bool) -> Any:
    @cuda.jit
    def topk_rows(x: Any, best: Any, where: Any) -> None:
        r = rows.index()
        if r < len(x):
            values, indices = top(x[r])
            rows.store(best[r], values, sync=False)
            rows.store(where[r], indices, sync=False)

    @cuda.jit(device=True)
    def of_array(row: Any) -> Any:
        return rows.topk(row, k)

    @cuda.jit(device=True)
    def of_fragment(row: Any) -> Any:
        return rows.topk(rows.load(row), k)

    top = of_array if streams else of_fragment
    return topk_rows


@dataclass(frozen=True)
class TopK(OrderJob):
    k: int
    rows: str

    @property
    def name(self) -> str:
        return f"top {self.k} of {self.length}, {self.rows}"

    @property
    def targets(self) -> dict[str, float]:
        if self.rows != "random":
            return {TORCH: 1.0}
        return {READ: 1 / 1.15} if self.length > TILE else {TORCH: 8.0}

    def recipe(self, layout: nw.Layout) -> NumbaKernel:
        return NumbaKernel(
            topk_kernel, (layout, self.k, self.length > TILE), f"void({MATRIX}, {MATRIX}, {INDICES})"
        )

    def settings(self) -> list[Setting]:
        return super().settings() + cub_order.topks(self.length, self.k)

    def data(self, torch: Any, device: str) -> Data:
        x = torch.randn(self.shape, device=device)
        if self.rows in ("ascending", "descending"):
            x = x.sort(dim=1, descending=self.rows == "descending").values
        elif self.rows == "winners in few threads":
            x[:, ::128] += 100
            x[:, 1::128] += 100
        elif self.rows != "random":
            x.fill_({"constant": 1.0, "all -inf": -np.inf, "all NaN": np.nan}[self.rows])
        values, indices = (each[:, : self.k].clone() for each in x.sort(dim=1, descending=True, stable=True))

        def verify_values(found: Tensors) -> None:
            require_close(found[0].nan_to_num(), values.nan_to_num())

        def verify(found: Tensors) -> None:
            verify_values(found)
            require_close(found[1], indices)

        def verify_in_any_order(found: Tensors) -> None:
            best, where = found
            verify_values([best.sort(dim=1, descending=True).values])
            # An index out of range would stop the context inside `gather`.
            require_close(where, where.clamp(0, self.length - 1))
            require_close(x.gather(1, where.long()).nan_to_num(), best.nan_to_num())
            if not where.sort(1).values.diff().all():
                raise WrongResult("it picked an element twice")

        outputs = [torch.empty_like(values), torch.empty_like(values, dtype=torch.int32)]
        # torch breaks ties any way.
        return Data(
            [x],
            outputs,
            verify,
            [TorchWay(lambda: x.topk(self.k), verify_values)],
            {CUB: verify_in_any_order},
        )


def order_jobs(sweep: bool = False) -> list[Job]:
    lengths, size = (256, 1024, 4096), 1 << 28
    shapes = (131072, 50), (4096, 32), (1024, 16)
    hard = "ascending", "descending", "constant", "all -inf", "all NaN", "winners in few threads"
    return [
        *(Sort(n, indices, sweep=sweep, input_bytes=size) for indices in (False, True) for n in lengths),
        *(Median(n, sweep=sweep, input_bytes=size) for n in lengths),
        *(TopK(n, k, "random", sweep=sweep) for n, k in shapes),
        *(TopK(n, k, rows) for n, k in shapes for rows in hard),
    ]

"""The router, the whole-array reductions and the tile scan, and the table of all whole-kernel cases."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numba import cuda

import numba_warp as nw
from examples import router, whole_array
from examples.whole_array import Chunk

from ..recipes import NumbaKernel
from ..results import OURS, TORCH, TRITON
from .job import Data, Job, Setting, Tensors, require_close, triton_settings
from .row_jobs import CrossEntropy, CumulativeSum, Norm, Softmax

if TYPE_CHECKING:
    from ..driver import Kernel

DTYPES, LENGTHS = ("float32", "bfloat16"), (128, 512, 1024, 4096, 8192)
EXPERTS, K = 128, 8
SCAN_LENGTH = 1024


@dataclass(frozen=True)
class Router(Job):
    @property
    def name(self) -> str:
        return f"router, top {K} of {EXPERTS}"

    @property
    def targets(self) -> dict[str, float]:
        return {TORCH: 15.0, TRITON: 2.2}

    @property
    def shape(self) -> tuple[int, int]:
        return self.input_bytes // (4 * EXPERTS), EXPERTS

    def settings(self) -> list[Setting]:
        others = [(width, block) for width in (8, 16, 32) for block in (128, 256)] if self.sweep else []
        signature = "void(float32[:, ::1], float32[:, ::1], int32[:, ::1])"
        settings = [
            Setting(
                OURS,
                f"width={width}, block={block}",
                NumbaKernel(router.kernel, (EXPERTS, K, width), signature),
                self.shape[0] * width // block,
                block,
            )
            for width, block in dict.fromkeys([(router.width_for(EXPERTS, K), router.BLOCK), *others])
        ]
        for function in ("route_by_argmax", "route_by_topk"):
            settings += triton_settings(
                function, ("fp32", "fp32", "i32"), (K,), self.shape, (4, 16, 32), (1, 4)
            )
        return settings

    def data(self, torch: Any, device: str) -> Data:
        scores = torch.randn(self.shape, device=device)
        expected = scores.sort(1, descending=True).values[:, :K].contiguous()

        def verify(outputs: Tensors) -> None:
            best, experts = outputs
            require_close(best, expected)
            # An index out of range would stop the context inside `gather`.
            require_close(experts, experts.clamp(0, EXPERTS - 1))
            require_close(scores.gather(1, experts.long()), expected)

        outputs = [torch.empty_like(expected), torch.empty_like(expected, dtype=torch.int32)]
        return Data([scores], outputs, verify, lambda: torch.topk(scores, K))


def chunk_kernel(chunk: Chunk, is_argmax: bool) -> Any:
    return whole_array.kernels(chunk)[is_argmax]


@dataclass(frozen=True)
class WholeArray(Job):
    is_argmax: bool

    @property
    def name(self) -> str:
        return f"whole-array {'argmax' if self.is_argmax else 'sum'}, float32"

    @property
    def targets(self) -> dict[str, float]:
        return {TORCH: 1 / 1.03}

    def chunks(self) -> dict[str, Chunk]:
        others = [Chunk(threads, rounds) for threads in (128, 256, 512) for rounds in (2, 4, 8)]
        chunks = [whole_array.CHUNK, *(others if self.sweep else [])]
        return {f"threads={chunk.threads}, rounds={chunk.rounds}": chunk for chunk in chunks}

    def settings(self) -> list[Setting]:
        pair = "float32[::1], int64[::1]"
        signature = f"void({pair}, {pair}, boolean)" if self.is_argmax else "void(float32[::1], float32[::1])"
        return [
            Setting(
                OURS,
                variant,
                NumbaKernel(chunk_kernel, (chunk, self.is_argmax), signature),
                chunk.blocks(self.input_bytes // 4),
                chunk.threads,
            )
            for variant, chunk in self.chunks().items()
        ]

    def bind(self, setting: Setting, kernel: Kernel, data: Data) -> Callable[[], object]:
        """All the passes, as the example launches them, but on buffers that stay on the device."""
        chunk, passes = self.chunks()[setting.variant], []
        sources = [*data.inputs, *data.outputs[1:]]
        while len(sources[0]) > 1:
            blocks = chunk.blocks(len(sources[0]))
            results = [output.new_empty(blocks) if blocks > 1 else output for output in data.outputs]
            is_first_pass = [np.bool_(sources[0] is data.inputs[0])] if self.is_argmax else []
            passes.append(kernel.bind(blocks, chunk.threads, *sources, *results, *is_first_pass))
            sources = results
        return lambda: [launch() for launch in passes]

    def data(self, torch: Any, device: str) -> Data:
        # A sum of positive numbers shows a lost element; a normal tail makes the maximum unique.
        x = torch.randn(self.input_bytes // 4, device=device).abs_()
        value, index = x.new_empty(1), x.new_empty(1, dtype=torch.int64)
        if self.is_argmax:
            first = (x == x.max()).nonzero()[0]
            return Data([x], [value, index], lambda out: require_close(out[-1], first), lambda: [x.argmax()])
        total = x.double().sum()
        return Data([x], [value], lambda out: require_close(out[0], total, 2e-6), lambda: [x.sum()])


def scan_kernel(rows: int) -> Any:
    @cuda.jit
    def scan_rows(x: Any, out: Any) -> None:
        first = cuda.blockIdx.x * rows
        nw.tile_scan(x[first : first + rows], out[first : first + rows])

    return scan_rows


@dataclass(frozen=True)
class TileScan(Job):
    @property
    def name(self) -> str:
        return f"tile_scan, float32, {self.rows} x {SCAN_LENGTH}"

    @property
    def targets(self) -> dict[str, float]:
        return {TORCH: 1.0}

    @property
    def rows(self) -> int:
        return self.input_bytes // (4 * SCAN_LENGTH)

    def settings(self) -> list[Setting]:
        others = [(2, 64), (4, 128), (16, 256), (16, 512), (2, 256)] if self.sweep else []
        signature = "void(float32[:, ::1], float32[:, ::1])"
        return [
            Setting(
                OURS,
                f"rows={rows}, block={block}",
                NumbaKernel(scan_kernel, (rows,), signature),
                self.rows // rows,
                block,
            )
            for rows, block in dict.fromkeys([(8, 256), *others])
        ]

    def data(self, torch: Any, device: str) -> Data:
        x = torch.randn((self.rows, SCAN_LENGTH), device=device)
        expected = x.double().cumsum(1)
        return Data(
            [x],
            [torch.empty_like(x)],
            lambda outputs: require_close(outputs[0], expected, absolute=1e-3),
            lambda: [x.cumsum(1)],
        )


def whole_kernels(sweep: bool = False) -> list[Job]:
    return [
        *(Softmax(dtype, n, sweep=sweep) for dtype in DTYPES for n in (*LENGTHS, 32768, 1000, 1001)),
        *(
            Norm(dtype, n, centred, sweep=sweep)
            for centred in (False, True)
            for dtype in DTYPES
            for n in LENGTHS
        ),
        *(CumulativeSum("float32", n, sweep=sweep) for n in (256, 1024, 4096)),
        *(CrossEntropy(dtype, 32000, sweep=sweep) for dtype in DTYPES),
        Router(sweep=sweep),
        WholeArray(is_argmax=False, sweep=sweep),
        WholeArray(is_argmax=True, sweep=sweep),
        TileScan(sweep=sweep, input_bytes=65536 * SCAN_LENGTH * 4),
    ]

"""Kernels that are written in threads, not fragments: the router and the tile scan."""

from dataclasses import dataclass
from typing import Any

from numba import cuda

import numba_warp as nw
from examples import router

from ..recipes import NumbaKernel, TritonKernel
from ..results import OURS, TORCH, TRITON
from .job import Data, Job, Setting, Tensors, TorchWay, require_close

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
        return settings + [
            self.triton_setting(function, 32 * warps * items // EXPERTS, warps)
            for function in ("route_by_argmax", "route_by_topk")
            for items in (4, 16, 32)
            for warps in (1, 4)
        ]

    def triton_setting(self, function: str, rows: int, warps: int) -> Setting:
        recipe = TritonKernel(
            f"{__package__}.triton_router", function, ("fp32", "fp32", "i32"), (K, EXPERTS, rows), warps
        )
        return Setting(
            TRITON, f"{function}, rows={rows}, warps={warps}", recipe, self.shape[0] // rows, 32 * warps
        )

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
        return Data([scores], outputs, verify, [TorchWay(lambda: torch.topk(scores, K))])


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
            [TorchWay(lambda: [x.cumsum(1)])],
        )

"""What the whole-kernel cases share: how a contender is described, launched and checked."""

from __future__ import annotations

import abc
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..case import Checked, Contender, WrongResult
from ..recipes import Recipe, TritonKernel
from ..results import COPY, READ, TORCH, TRITON, WHOLE

if TYPE_CHECKING:
    from ..driver import Kernel
    from ..gpu import Gpu

Tensors = Sequence[Any]


@dataclass(frozen=True)
class Setting:
    """One of our kernels or of Triton's, with its launch shape."""

    side: str
    variant: str
    recipe: Recipe
    blocks: int
    threads: int
    #: Which of the recipe's kernels, if it has several.
    entry: str = ""


@dataclass(frozen=True)
class Data:
    """A kernel's arguments are `inputs`, then `outputs`. `verify` raises if outputs are wrong."""

    inputs: Tensors
    outputs: Tensors
    verify: Callable[[Tensors], None]
    with_torch: Callable[[], Tensors]
    # Where torch is less exact than the kernels must be.
    verify_torch: Callable[[Tensors], None] | None = None


@dataclass(frozen=True)
class Job(abc.ABC):
    """`input_bytes` is several times any L2 cache. `sweep` adds other launch shapes after our default."""

    sweep: bool = field(default=False, kw_only=True)
    input_bytes: int = field(default=1 << 29, kw_only=True)

    @property
    def group(self) -> str:
        return WHOLE

    @property
    @abc.abstractmethod
    def name(self) -> str: ...

    @property
    @abc.abstractmethod
    def targets(self) -> dict[str, float]: ...

    @abc.abstractmethod
    def settings(self) -> list[Setting]: ...

    @abc.abstractmethod
    def data(self, torch: Any, device: str) -> Data: ...

    def bind(self, setting: Setting, kernel: Kernel, data: Data) -> Callable[[], object]:
        return kernel.bind(setting.blocks, setting.threads, *data.inputs, *data.outputs)

    def recipes(self) -> list[Recipe]:
        return [setting.recipe for setting in self.settings()]

    def contenders(self, gpu: Gpu) -> list[Contender]:
        import torch

        torch.manual_seed(0)
        data = self.data(torch, gpu.device)

        def check_setting(setting: Setting) -> Checked:
            kernel = gpu.kernel(setting.recipe, setting.entry)
            launch = self.bind(setting, kernel, data)
            for output in data.outputs:
                output.fill_(float("nan") if output.is_floating_point() else -1)
            launch()
            data.verify(data.outputs)
            return Checked(launch, [kernel])

        def check_torch() -> Checked:
            (data.verify_torch or data.verify)(data.with_torch())
            return Checked(data.with_torch)

        def check_copy() -> Checked:
            copy = functools.partial(data.outputs[0].copy_, data.inputs[0])
            require_close(copy(), data.inputs[0])
            return Checked(copy)

        def check_read() -> Checked:
            x = data.inputs[0]
            require_close(x.sum(), x.sum(dtype=torch.float64), 1e-4, 1e-6 * x.numel())
            return Checked(x.sum)

        contenders = [
            Contender(setting.side, setting.variant, functools.partial(check_setting, setting))
            for setting in self.settings()
        ]
        contenders.append(Contender(TORCH, "", check_torch))
        if READ in self.targets:
            contenders.append(Contender(READ, "", check_read))
        if data.outputs[0].shape == data.inputs[0].shape:
            contenders.append(Contender(COPY, "", check_copy))
        return contenders


def require_close(actual: Any, expected: Any, relative: float = 0, absolute: float = 0) -> None:
    """NaN never passes."""
    right = (actual.to(expected.dtype) - expected).abs() <= absolute + relative * expected.abs()
    if not right.all():
        raise WrongResult(f"{int((~right).sum())} of {right.numel()} elements are wrong")


def triton_settings(
    function: str,
    pointers: tuple[str, ...],
    constants: tuple[object, ...],
    shape: tuple[int, int],
    per_thread: Sequence[int],
    warp_counts: Sequence[int],
) -> list[Setting]:
    """One setting for each number of elements a thread and of warps that makes whole rows."""
    rows, length = shape
    tilings = [(32 * warps * held // length, warps) for held in per_thread for warps in warp_counts]
    module = f"{__package__}.triton_kernels"
    return [
        Setting(
            TRITON,
            f"{function}, rows={tile_rows}, warps={warps}",
            TritonKernel(module, function, pointers, (*constants, length, tile_rows), warps),
            rows // tile_rows,
            32 * warps,
        )
        for tile_rows, warps in tilings
        if tile_rows
    ]

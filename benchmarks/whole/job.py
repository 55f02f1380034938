"""What the whole-kernel cases share: how a contender is described, launched and checked."""

from __future__ import annotations

import abc
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from .. import library
from ..case import BIT_REPEATS, Contender, Entry, WrongResult
from ..launches import Waiting
from ..recipes import CppLibrary, Recipe
from ..results import COPY, READ, TORCH, WHOLE

if TYPE_CHECKING:
    from ..gpu import Gpu

Tensors = Sequence[Any]


@dataclass(frozen=True)
class Setting:
    """A kernel with its launch shape, or a function of a library."""

    side: str
    variant: str
    recipe: Recipe
    blocks: int = 0
    threads: int = 0
    #: Which of the recipe's kernels or functions, if it has several.
    entry: str = ""


@dataclass(frozen=True)
class TorchWay:
    """A way to do the job in torch. It has its own `verify` if its outputs differ in form or precision."""

    run: Callable[[], Tensors]
    verify: Callable[[Tensors], None] | None = None
    variant: str = ""
    waits: bool = False
    side: str = TORCH


@dataclass(frozen=True)
class Data:
    """A kernel's arguments are `inputs`, then `outputs`. `verify` raises if outputs are wrong."""

    inputs: Tensors
    outputs: Tensors
    verify: Callable[[Tensors], None]
    with_torch: Sequence[TorchWay]
    #: Replaces `verify` for the kernels of a side whose outputs have another form.
    verify_by_side: Mapping[str, Callable[[Tensors], None]] = field(default_factory=dict)


@dataclass(frozen=True)
class Job(abc.ABC):
    """By default the input is several times any L2 cache. `sweep` adds launch shapes after our default."""

    sweep: bool = field(default=False, kw_only=True)
    input_bytes: int = field(default=1 << 29, kw_only=True)

    group = WHOLE
    #: Whether to find out which contenders give the same bits on every run.
    compares_bits = False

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

    def bind(self, setting: Setting, gpu: Gpu, *tensors: Any) -> Entry:
        if isinstance(setting.recipe, CppLibrary):
            return Entry(library.bind(gpu.binary(setting.recipe), setting.entry, gpu.stream, *tensors))
        kernel = gpu.kernel(setting.recipe, setting.entry)
        return Entry(kernel.bind(setting.blocks, setting.threads, *tensors), kernel)

    def recipes(self) -> list[Recipe]:
        return [setting.recipe for setting in self.settings()]

    def contenders(self, gpu: Gpu) -> list[Contender]:
        import torch

        torch.manual_seed(0)
        data = self.data(torch, gpu.device)

        def checked(entry: Entry, run: Callable[[], Tensors], verify: Callable[[Tensors], None]) -> Entry:
            for _ in range(2):  # The second launch finds what the first left in a workspace.
                verify(run())
            return replace(entry, repeats_bits=repeats_bits(torch, run) if self.compares_bits else None)

        def check_setting(setting: Setting) -> Entry:
            entry = self.bind(setting, gpu, *data.inputs, *data.outputs)

            def run() -> Tensors:
                for output in data.outputs:
                    output.fill_(float("nan") if output.is_floating_point() else -1)
                entry.launch()
                gpu.finish()
                return data.outputs

            return checked(entry, run, data.verify_by_side.get(setting.side, data.verify))

        def check_torch(way: TorchWay) -> Entry:
            return checked(
                Entry(Waiting(way.run) if way.waits else way.run), way.run, way.verify or data.verify
            )

        contenders = [
            *(
                Contender(each.side, each.variant, functools.partial(check_setting, each))
                for each in self.settings()
            ),
            *(
                Contender(way.side, way.variant, functools.partial(check_torch, way))
                for way in self.torch_ways(gpu, data)
            ),
        ]
        return contenders + self.baselines(gpu, data)

    def torch_ways(self, gpu: Gpu, data: Data) -> Sequence[TorchWay]:
        return data.with_torch

    def baselines(self, gpu: Gpu, data: Data) -> list[Contender]:
        """Returns the simpler jobs on the same input that show how near this one is to the limit."""
        x = data.inputs[0]
        is_like_copy = data.outputs[0].shape == x.shape

        def check_copy() -> Entry:
            copy = functools.partial(x.new_empty(x.shape).copy_, x)
            require_close(copy(), x)
            return Entry(copy)

        def check_read() -> Entry:
            numbers = x.nan_to_num()
            require_close(numbers.sum(), numbers.double().sum(), 1e-4, 1e-6 * x.numel())
            return Entry(x.sum)

        read = [Contender(READ, "", check_read)] * (READ in self.targets)
        return read + [Contender(COPY, "", check_copy)] * (is_like_copy or COPY in self.targets)


def repeats_bits(torch: Any, run: Callable[[], Tensors]) -> bool:
    first = run()[0].view(torch.int32).clone()
    return all(first.equal(run()[0].view(torch.int32)) for _ in range(BIT_REPEATS - 1))


def require_close(actual: Any, expected: Any, relative: float = 0, absolute: float = 0) -> None:
    """Raises unless the values agree within the tolerances. A NaN never agrees."""
    right = (actual.to(expected.dtype) - expected).abs() <= absolute + relative * expected.abs()
    if not right.all():
        raise WrongResult(f"{int((~right).sum())} of {right.numel()} elements are wrong")

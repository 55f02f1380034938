"""Sums and counts by key, beside `cuda.atomic.add`, CUB's `DeviceHistogram` and torch."""

from __future__ import annotations

import abc
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numba_warp as nw

from .. import library
from ..case import Contender, Entry
from ..launches import Waiting
from ..recipes import CppLibrary, NumbaKernel, Recipe
from ..results import BINCOUNT, CUB, KEYS, OURS, READ, SCALARS, STOCK, TORCH
from . import keyed_kernels as kernels
from .job import Setting, require_close

if TYPE_CHECKING:
    from ..gpu import Gpu

CUB_LIBRARY = CppLibrary('#include "cub_histogram.cuh"', Path(__file__).parent)
THREADS = 256
SWEPT_LAYOUTS = [nw.Layout(size, threads=size // items) for size in (4096, 8192, 16384) for items in (16, 32)]


class Keys(NamedTuple):
    bins: int
    order: str = "random"

    def __str__(self) -> str:
        return "1 bin" if self.bins == 1 else f"{self.bins:,} bins, {self.order}"

    def make(self, torch: Any, count: int, device: str) -> Any:
        if self.order == "skewed":  # Key k has a share of about 1 / k.
            return ((self.bins + 1.0) ** torch.rand(count, device=device) - 1).int().clamp(0, self.bins - 1)
        keys = torch.randint(self.bins, (count,), device=device, dtype=torch.int32)
        return keys.sort().values if self.order == "sorted" else keys


ONE_BIN, SKEWED, SORTED = Keys(1), Keys(65536, "skewed"), Keys(65536, "sorted")
ALL_KEYS = ONE_BIN, Keys(256), Keys(1024), Keys(4096), SKEWED, SORTED, Keys(2**20)


class Pairs:
    """The keys and the values of a case, and the checks of their sums."""

    def __init__(self, torch: Any, keys: Keys, count: int, dtype: str, device: str) -> None:
        self.torch, self.bins, self.keys = torch, keys.bins, keys.make(torch, count, device)
        self.x = torch.randn(count, device=device, dtype=getattr(torch, dtype))
        self.counts = torch.bincount(self.keys, minlength=self.bins)
        self._sums = torch.bincount(self.keys, self.x.double(), self.bins)

    def verify_approximate(self, sums: Any) -> None:
        require_close(sums, self._sums, absolute=3e-3 * self.counts.double().sqrt())

    def verify_rounded(self, sums: Any) -> None:
        """Allows one rounding, and the error of the float64 sums that it compares with."""
        require_close(sums, self._sums, self.torch.finfo(sums.dtype).eps / 2, 1e-14 * self.counts.double())


class Bins(NamedTuple):
    """The array that a kernel adds to, and a function that raises if it holds the wrong sums."""

    array: Any
    verify: Callable[[Any], None]


@dataclass(frozen=True)
class KeyedJob(abc.ABC):
    """The timed launches keep adding to the same bins, unless a subclass says otherwise."""

    keys: Keys
    dtype: str = "float32"
    sweep: bool = False
    count: int = 1 << 26

    group = KEYS
    title: ClassVar[str]

    @property
    def name(self) -> str:
        return f"{self.title.format(self.dtype)}, {self.keys}"

    @property
    @abc.abstractmethod
    def targets(self) -> dict[str, float]: ...

    def settings(self) -> list[Setting]:
        return []

    def recipes(self) -> list[Recipe]:
        return [setting.recipe for setting in self.settings()]

    def _setting(self, side: str, bins: str, factory: Any, *arguments: Any) -> Setting:
        """Returns a launch over all the pairs. If the first argument is a layout, a block takes one tile."""
        recipe = NumbaKernel(factory, arguments, f"void(int32[::1], {self.dtype}[::1], {bins})")
        if arguments and isinstance(tiles := arguments[0], nw.Layout):
            variant = f"size={tiles.size}, threads={tiles.threads}"
            return Setting(side, variant, recipe, *tiles.launch(math.ceil(self.count / tiles.size)))
        return Setting(side, "", recipe, math.ceil(self.count / THREADS), THREADS)

    def _stock(self) -> Setting:
        return self._setting(STOCK, f"{self.dtype}[::1]", kernels.stock_atomics)

    def bins_for(self, setting: Setting, pairs: Pairs) -> Bins:
        return Bins(pairs.x.new_zeros(pairs.bins), pairs.verify_approximate)

    def bind(self, setting: Setting, gpu: Gpu, pairs: Pairs, bins: Any) -> Entry:
        kernel = gpu.kernel(setting.recipe)
        return Entry(kernel.bind(setting.blocks, setting.threads, pairs.keys, pairs.x, bins), kernel)

    def host_calls(self, pairs: Pairs) -> list[Contender]:
        """Returns the contenders that are calls on the host, and not kernels of ours."""
        return []

    def contenders(self, gpu: Gpu) -> list[Contender]:
        import torch

        torch.manual_seed(0)
        pairs = Pairs(torch, self.keys, self.count, self.dtype, gpu.device)

        def check(setting: Setting) -> Entry:
            bins, verify = self.bins_for(setting, pairs)
            entry = self.bind(setting, gpu, pairs, bins)
            entry.launch()
            gpu.finish()
            verify(bins)
            return entry

        own = [Contender(each.side, each.variant, functools.partial(check, each)) for each in self.settings()]
        return own + self.host_calls(pairs)


def _checked(launch: Callable[[], Any], verify: Callable[[Any], None]) -> Entry:
    verify(launch())
    return Entry(launch)


def _read(pairs: Pairs, words: int) -> Contender:
    """Returns torch's sum of as many bytes as `words` 32-bit words for each pair."""
    x = pairs.torch.rand(words * len(pairs.keys), device=pairs.x.device)
    return Contender(
        READ, "", lambda: _checked(x.sum, lambda found: require_close(found, x.double().sum(), 1e-4))
    )


class ScalarAtomics(KeyedJob):
    title = "atomic_reduce of {} scalars"

    @property
    def targets(self) -> dict[str, float]:
        return {STOCK: 20.0 if self.keys in (ONE_BIN, SORTED) else 0.95}

    def settings(self) -> list[Setting]:
        return [self._setting(OURS, f"{self.dtype}[::1]", kernels.with_scalars, False), self._stock()]


class Counting(KeyedJob):
    title = "counting fragments"

    @property
    def targets(self) -> dict[str, float]:
        return {CUB: 1.2}

    def settings(self) -> list[Setting]:
        layouts = [nw.Layout(32768), *SWEPT_LAYOUTS * self.sweep]
        ours = [self._setting(OURS, "int32[::1]", kernels.counting_tiles, tiles) for tiles in layouts]
        return [*ours, Setting(CUB, "", CUB_LIBRARY, entry=f"histogram_{self.keys.bins}")]

    def bins_for(self, setting: Setting, pairs: Pairs) -> Bins:
        return Bins(pairs.keys.new_zeros(pairs.bins), lambda found: require_close(found, pairs.counts))

    def bind(self, setting: Setting, gpu: Gpu, pairs: Pairs, bins: Any) -> Entry:
        if setting.side == CUB:
            return Entry(
                library.bind(gpu.binary(setting.recipe), setting.entry, gpu.stream, pairs.keys, bins)
            )
        entry = super().bind(setting, gpu, pairs, bins)
        return Entry(lambda: (bins.zero_(), entry.launch()), entry.kernel)  # CUB's call clears its bins too.

    def host_calls(self, pairs: Pairs) -> list[Contender]:
        return [_read(pairs, 1)]


class ExactSums(KeyedJob):
    title = "exact_add of {} fragments"

    @property
    def targets(self) -> dict[str, float]:
        """Peers are left out where a key is so common that they would take most of the benchmark's time."""
        if self.dtype == "float64":
            return {STOCK: 0.35}
        targets = {READ: 0.7} if self.keys.bins <= 1024 else {}
        targets |= {} if self.keys == ONE_BIN else {STOCK: 0.6}
        return targets | ({} if self.keys in (ONE_BIN, SKEWED) else {TORCH: 10.0})

    def settings(self) -> list[Setting]:
        default: tuple[nw.Layout, int | None] = nw.Layout(8192, threads=512), None
        if self.dtype == "float32":
            default = (nw.Layout(16384), None) if 2048 < self.keys.bins <= 65536 else (nw.Layout(8192), 80)
        shapes = dict.fromkeys([default, *((tiles, None) for tiles in SWEPT_LAYOUTS if self.sweep)])
        ours = [self._setting(OURS, "int64[:, :, ::1]", kernels.exact_tiles, *shape) for shape in shapes]
        scalars = self._setting(SCALARS, "int64[:, :, ::1]", kernels.with_scalars, True)
        return [*ours, scalars, *[self._stock()] * (STOCK in self.targets)]

    def bins_for(self, setting: Setting, pairs: Pairs) -> Bins:
        if setting.side == STOCK:
            return super().bins_for(setting, pairs)
        sums = nw.exact_sums(pairs.bins, self.dtype, like=pairs.x)
        return Bins(sums, lambda found: pairs.verify_rounded(nw.exact_result(found)))

    def host_calls(self, pairs: Pairs) -> list[Contender]:
        torch, bins = pairs.torch, pairs.x.new_zeros(pairs.bins)

        def add_deterministically() -> Any:
            torch.use_deterministic_algorithms(True)
            try:
                return bins.index_add_(0, pairs.keys, pairs.x)
            finally:
                torch.use_deterministic_algorithms(False)

        check = functools.partial(_checked, Waiting(add_deterministically), pairs.verify_approximate)
        peers = [Contender(TORCH, "deterministic", check)] * (TORCH in self.targets)
        return [*peers, _read(pairs, 1 + pairs.x.element_size() // 4)]


class Bincount(KeyedJob):
    title = f"{BINCOUNT} with {{}} weights"

    @property
    def targets(self) -> dict[str, float]:
        return {TORCH: 0.5}

    def host_calls(self, pairs: Pairs) -> list[Contender]:
        calls = {
            OURS: (nw.bincount, pairs.verify_rounded),
            TORCH: (pairs.torch.bincount, pairs.verify_approximate),
        }
        return [
            Contender(
                side,
                "",
                functools.partial(
                    _checked, Waiting(functools.partial(call, pairs.keys, pairs.x, pairs.bins)), verify
                ),
            )
            for side, (call, verify) in calls.items()
        ]


def keyed_jobs(sweep: bool = False) -> list[KeyedJob]:
    return [
        *map(ScalarAtomics, ALL_KEYS),
        *(Counting(Keys(bins), sweep=sweep) for bins in (256, 1024)),
        *(ExactSums(keys, sweep=sweep) for keys in ALL_KEYS),
        *(ExactSums(keys, "float64", sweep) for keys in ALL_KEYS if keys != ONE_BIN),
        *map(Bincount, ALL_KEYS),
    ]

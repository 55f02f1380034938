"""Compile targets, and the features that decide which instructions a collective uses."""

from __future__ import annotations

import enum
import re
from dataclasses import dataclass
from typing import NamedTuple

from .groups import MAX_SHARED_BYTES

TargetLike = str | tuple[int, int] | tuple[int, int, str]


class Multiprocessor(NamedTuple):
    """The most that one multiprocessor holds at once."""

    threads: int
    blocks: int
    shared_kilobytes: int


# The figures are those of cuda::arch_traits in libcu++. CUDA 13 renamed sm_101 to sm_110.
_KNOWN = {
    75: Multiprocessor(1024, 16, 64),
    80: Multiprocessor(2048, 32, 164),
    86: Multiprocessor(1536, 16, 100),
    87: Multiprocessor(1536, 16, 164),
    88: Multiprocessor(1536, 16, 100),
    89: Multiprocessor(1536, 24, 100),
    90: Multiprocessor(2048, 32, 228),
    100: Multiprocessor(2048, 32, 228),
    101: Multiprocessor(1536, 24, 228),
    103: Multiprocessor(2048, 32, 228),
    107: Multiprocessor(1024, 16, 228),
    110: Multiprocessor(1536, 24, 228),
    120: Multiprocessor(1536, 24, 100),
    121: Multiprocessor(1536, 24, 100),
}
_FIRST_WITH_SUFFIX = {"": 75, "a": 90, "f": 100}
INT_REDUX_FROM = 80
CLUSTERS_FROM = 90
REDUX_INTRINSIC_FROM = 100
FLOAT_REDUX_ON = (100, 103, 107)


class Tier(enum.IntEnum):
    """Targets of one tier get the same code. Each tier can run the code of those below it."""

    SHUFFLE = 0
    INT_REDUX = 1
    FLOAT_REDUX = 2


@dataclass(frozen=True)
class Target:
    major: int
    minor: int
    suffix: str = ""

    @classmethod
    def parse(cls, target: TargetLike | Target) -> Target:
        """Returns the target that `"sm_100a"`, `(9, 0)` or `(10, 0, "a")` names."""
        if isinstance(target, Target):
            return target
        if not isinstance(target, str | tuple):
            raise TypeError(f'target={target!r} must be a name such as "sm_90" or a tuple such as (9, 0)')
        is_tuple = isinstance(target, tuple)
        pattern = r"(\d+),(\d)(?:,([af]?))?" if is_tuple else r"sm_(\d+)(\d)([af]?)"
        match = re.fullmatch(pattern, ",".join(map(str, target)) if is_tuple else str(target))
        if match:
            parsed = cls(int(match[1]), int(match[2]), match[3] or "")
            if parsed.number in _KNOWN and parsed.number >= _FIRST_WITH_SUFFIX[parsed.suffix]:
                return parsed
        names = ", ".join(f"sm_{number}" for number in _KNOWN)
        raise ValueError(
            f'target={target!r} must be one of {names}, with an optional "a" from sm_90 or "f" from sm_100'
        )

    @property
    def number(self) -> int:
        return 10 * self.major + self.minor

    @property
    def name(self) -> str:
        return f"sm_{self.number}{self.suffix}"

    @property
    def cc(self) -> tuple[int, int] | tuple[int, int, str]:
        """The target as Numba spells it."""
        return (self.major, self.minor, self.suffix) if self.suffix else (self.major, self.minor)

    @property
    def multiprocessor(self) -> Multiprocessor:
        return _KNOWN[self.number]

    @property
    def reserved_shared_bytes(self) -> int:
        """The shared memory of each block that the GPU keeps for itself."""
        return 1024 if self.major >= 8 else 0

    @property
    def max_shared_bytes(self) -> int:
        """The most shared memory, static and dynamic together, that one block can have."""
        return (self.multiprocessor.shared_kilobytes << 10) - self.reserved_shared_bytes

    @property
    def max_static_shared_bytes(self) -> int:
        """The limit on static shared memory, which exceeds 48 KiB only for a target with the suffix "a"."""
        return self.max_shared_bytes if self.suffix == "a" else MAX_SHARED_BYTES

    @property
    def has_int_redux(self) -> bool:
        return self.number >= INT_REDUX_FROM

    @property
    def has_float_redux(self) -> bool:
        return self.number in FLOAT_REDUX_ON and bool(self.suffix)

    @property
    def tier(self) -> Tier:
        if self.has_float_redux:
            return Tier.FLOAT_REDUX
        return Tier.INT_REDUX if self.has_int_redux else Tier.SHUFFLE


@dataclass(frozen=True)
class Codegen:
    """What a compiler knows of the code that it is making."""

    target: Target
    #: If false, `target` is only a hint: the compiler may reuse this code for another one.
    is_final: bool = False
    fastmath: bool = False
    #: Whether, under `fastmath`, the assembler may fuse a product with an addition as it sees fit.
    may_contract: bool = True
    #: Whether the compiler passes NVVM's rarer intrinsics on to NVVM.
    has_intrinsics: bool = False
    #: Whether this is for a launch, which types its kernel for (10, 0) and then builds it for sm_100a.
    is_launch: bool = False
    #: Whether NVVM knows `__CUDA_ARCH_FAMILY_SPECIFIC`, and whether it has an intrinsic for float redux.
    reflects_family: bool = False
    has_float_intrinsic: bool = False
    #: Whether the compiler keeps a function of ours as a real call, if that says `noinline`.
    can_outline: bool = False
    #: The first target for which a kernel can state the size of its clusters.
    clusters_from: int = CLUSTERS_FROM

    @property
    def float_redux_reflection(self) -> str | None:
        """The name of an NVVM constant that is in `FLOAT_REDUX_ON` only if float redux may be used."""
        if self.reflects_family:
            return "__CUDA_ARCH_FAMILY_SPECIFIC"
        gets_suffix = self.is_launch or self.target.suffix
        return "__CUDA_ARCH" if gets_suffix and self.target.number in FLOAT_REDUX_ON else None

    def has_redux_intrinsic(self, on_floats: bool) -> bool:
        is_new = self.has_intrinsics and self.target.number >= REDUX_INTRINSIC_FROM
        return is_new and (self.has_float_intrinsic or not on_floats)

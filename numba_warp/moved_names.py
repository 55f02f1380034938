"""The private names that release 2bb7654 wrote into its pickles, and where they are now."""

from __future__ import annotations

import importlib
import sys
from types import ModuleType
from typing import Any

# Its other modules, in `intrinsics` and `emulator.geometry`, are where they were.
_MOVED = {"target": "core.targets", "emulator.launch": "emulator.host.launch"}


class _Moved(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(
            importlib.import_module(f"{__package__}.{_MOVED[self.__name__.partition('.')[2]]}"), name
        )


def install() -> None:
    for old in _MOVED:
        sys.modules[f"{__package__}.{old}"] = _Moved(f"{__package__}.{old}")
    arguments: Any = sys.modules[f"{__package__}.intrinsics.arguments"]
    # Its pickles make a new instance of this class, and now there is only the one.
    arguments._Mask = type("_Mask", (), {"__new__": lambda cls, value: arguments.FULL_MASK})

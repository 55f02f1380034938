"""Lets numba-cuda compile device functions for a GPU that is not there."""

from __future__ import annotations

import types
from contextlib import AbstractContextManager

from numba.cuda import dispatcher

from ...core.targets import Target, TargetLike
from ..isolation import replaced
from . import BACKEND


def pretend_device(target: TargetLike | Target) -> AbstractContextManager[None]:
    """It compiles them as if the current GPU were `target`, and keeps them as usual."""
    device = types.SimpleNamespace(compute_capability=Target.parse(target).cc)
    return replaced(BACKEND, dispatcher, "get_current_device", lambda: device)

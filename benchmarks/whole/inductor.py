"""Runs `torch.compile` so that what is timed is compiled code at its best."""

import os
from collections.abc import Callable
from typing import Any

MOST_SHAPES = 256


def use_one_core() -> None:
    """Call it before compiling in the build phase, where every core has a recipe already."""
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"


def compiled(torch: Any, function: Callable[..., Any]) -> Callable[..., Any]:
    """Returns `function`, to be compiled for each shape that it is called with."""
    # By default, the ninth shape of a function and all later ones would run eagerly.
    torch._dynamo.config.recompile_limit = MOST_SHAPES
    torch._dynamo.config.fail_on_recompile_limit_hit = True
    # The build phase shares the GPU between many processes, so the tiles that win there must not be kept.
    return torch.compile(function, dynamic=False, options={"autotune_local_cache": False})

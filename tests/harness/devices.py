"""The two devices that one suite runs on."""

import functools
import re

import numpy as np
from cuda.core import Device, LaunchConfig, Linker, LinkerOptions, ObjectCode, launch

import numba_warp as nw
from numba_warp.backends import backend_of
from numba_warp.backends.parameters import parameters
from numba_warp.core.targets import Target
from numba_warp.emulator.host.transfers import on_device

from .compiler import cuda


class Emulator:
    is_gpu = False

    def __call__(self, kernel, target="sm_90"):
        return nw.emulate(kernel, target=target, strict=True)


class Gpu:
    """Runs the card's own target as a user would, an older one from its PTX, and emulates a newer one."""

    is_gpu = True

    def __call__(self, kernel, target="sm_90"):
        wanted, card = Target.parse(target), Target(*cuda.get_current_device().compute_capability)
        if wanted.number == card.number:
            return _Launcher(functools.partial(_launch_live, kernel))
        if wanted.number < card.number and not wanted.suffix:
            return _Launcher(functools.partial(_launch_old_ptx, kernel, wanted.name, card.name))
        return nw.emulate(kernel, target=target, strict=True)


class _Launcher:
    def __init__(self, launch):
        self.launch = launch

    def __getitem__(self, config):
        return functools.partial(self.run, config)

    def run(self, config, *args):
        self.launch(config, args)
        cuda.synchronize()


def _launch_live(kernel, config, args):
    nw.auto(kernel)[config](*args)


def _launch_old_ptx(kernel, target, card, config, args):
    grid, block, *rest = config
    options = LaunchConfig(grid=grid, block=block, shmem_size=rest[1] if len(rest) > 1 else 0)
    backend = backend_of(kernel)
    with on_device(kernel, args) as copies:
        signature = backend.launch_types(kernel, copies)
        addresses = _addresses(copies)
        scalars = parameters(backend, kernel, signature, args, lambda name, array: next(addresses))
        words = [np.asarray(scalar)[()] for scalar in scalars]
        words = [word if np.iscomplexobj(word) else word.view(f"u{word.itemsize}") for word in words]
        launch(Device().default_stream, options, _load(kernel, signature, target, card), *words)


def _addresses(argument):
    if isinstance(argument, tuple):
        for item in argument:
            yield from _addresses(item)
    elif hasattr(argument, "__cuda_array_interface__"):
        yield argument.__cuda_array_interface__["data"][0]


@functools.cache
def _load(kernel, signature, target, card):
    ptx = nw.compile_for(kernel, signature, target=target).ptx
    cubin = Linker(ObjectCode.from_ptx(ptx.encode()), options=LinkerOptions(arch=card)).link("cubin")
    return cubin.get_kernel(re.search(r"\.entry\s+([\w$]+)", ptx)[1])

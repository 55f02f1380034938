"""The two devices that one suite runs on."""

import functools
import re

import numpy as np
from cuda.core import Device, LaunchConfig, Linker, LinkerOptions, ObjectCode, launch
from numba import cuda

import numba_warp as nw
from numba_warp.target import Target


class Emulator:
    is_gpu = False

    def __call__(self, kernel, target="sm_90"):
        return nw.emulate(kernel, target=target)


class Gpu:
    """Runs the card's own target as a user would, an older one from its PTX, and emulates a newer one."""

    is_gpu = True

    def __call__(self, kernel, target="sm_90"):
        wanted, card = Target.parse(target), Target(*cuda.get_current_device().compute_capability)
        if wanted.number == card.number:
            return _Launcher(functools.partial(_launch_live, kernel))
        if wanted.number < card.number and not wanted.suffix:
            return _Launcher(functools.partial(_launch_old_ptx, kernel, wanted.name, card.name))
        return nw.emulate(kernel, target=target)


class _Launcher:
    def __init__(self, launch):
        self.launch = launch

    def __getitem__(self, config):
        return functools.partial(self.run, config)

    def run(self, config, *args):
        copies = {}
        self.launch(config, [_on_device(arg, copies) for arg in args])
        cuda.synchronize()
        for host, copy in copies.values():
            if host.flags.writeable:
                copy.copy_to_host(host)


def _on_device(arg, copies):
    """Copies the whole buffer under a view, so that strides and overlaps survive the trip."""
    if type(arg) is tuple:
        return tuple(_on_device(item, copies) for item in arg)
    if not isinstance(arg, np.ndarray):
        return arg
    if arg.size == 0:
        return cuda.devicearray.DeviceNDArray(arg.shape, arg.strides, arg.dtype)
    owner = arg
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    if id(owner) not in copies:
        raw = owner.ravel(order="K").view(np.uint8)
        copies[id(owner)] = raw, cuda.to_device(raw)
    raw, copy = copies[id(owner)]
    start = arg.ctypes.data - raw.ctypes.data
    view = copy[start:]
    return cuda.devicearray.DeviceNDArray(arg.shape, arg.strides, arg.dtype, gpu_data=view.gpu_data)


def _launch_live(kernel, config, args):
    kernel[config](*args)


def _launch_old_ptx(kernel, target, card, config, args):
    signature = tuple(map(kernel.typeof_pyval, args))
    grid, block, *rest = config
    options = LaunchConfig(grid=grid, block=block, shmem_size=rest[1] if len(rest) > 1 else 0)
    words = [word for arg in args for word in _parameters(arg)]
    launch(Device().default_stream, options, _load(kernel, signature, target, card), *words)


@functools.cache
def _load(kernel, signature, target, card):
    ptx = nw.compile_for(kernel, signature, target=target).ptx
    cubin = Linker(ObjectCode.from_ptx(ptx.encode()), options=LinkerOptions(arch=card)).link("cubin")
    return cubin.get_kernel(re.search(r"\.entry\s+([\w$]+)", ptx)[1])


def _parameters(arg):
    if isinstance(arg, tuple):
        return [word for item in arg for word in _parameters(item)]
    if isinstance(arg, cuda.devicearray.DeviceNDArray):
        address = arg.__cuda_array_interface__["data"][0]
        header = (0, 0, arg.size, arg.dtype.itemsize, address)
        return [np.int64(word) for word in (*header, *arg.shape, *arg.strides)]
    value = np.asarray(arg)[()]
    if np.iscomplexobj(value):
        return [value.real, value.imag]
    return [value.view(f"u{value.itemsize}")]

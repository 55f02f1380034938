"""The calls that host code makes on whole arrays, and the means by which they launch their kernels.

Each call follows the same steps:

    with Device("total", [x]) as device:        # devices.py picks the GPU, the stream and the array library
        source = device.view(x)                 # views.py describes memory that the GPU can reach
        result = device.empty((), source.dtype)
        kernel = compile_kernel("total", body, layout, words, device.gpu.target)        # kernels.py
        device.launch(Launch(kernel, *layout.launch(1)), [source, result], [source.shape[0]])
        return device.result(result)

A kernel's `body` is a traced function, like those in `functions/`. It reads its `Parameters`, which are the
addresses of the views and then the integers of the launch. `libraries.py` knows torch, CuPy, Numba and NumPy,
and `gpus.py` and `emulated.py` launch on a real GPU and on the emulator.

`rowwise`, `reduce` and `scan` all run translated functions of a row through a `RowMap` (`row_maps.py`). That
keeps a `Plan` for each kind of call, which has a layout (`layout_choice.py`), a way to reach the arrays
(`tuning.py`) and a kernel (`row_kernels.py`).
"""

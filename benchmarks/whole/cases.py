"""The table of whole-kernel cases, but for sorts and top-k."""

from .grid_jobs import grid_jobs
from .job import Job
from .row_jobs import CrossEntropy, CumulativeSum, Norm, Softmax
from .thread_jobs import SCAN_LENGTH, Router, TileScan

DTYPES, LENGTHS = ("float32", "bfloat16"), (128, 512, 1024, 4096, 8192)


def whole_kernels(sweep: bool = False) -> list[Job]:
    return [
        *(Softmax(dtype, n, sweep=sweep) for dtype in DTYPES for n in (*LENGTHS, 32768, 131072, 1000, 1001)),
        Softmax("bfloat16", 32768, blocks=4, sweep=sweep),
        *(
            Norm(dtype, n, centred, sweep=sweep)
            for centred in (False, True)
            for dtype in DTYPES
            for n in LENGTHS
        ),
        *(CumulativeSum("float32", n, sweep=sweep) for n in (256, 1024, 4096)),
        *(CrossEntropy(dtype, 32000, blocks=blocks, sweep=sweep) for dtype in DTYPES for blocks in (None, 8)),
        Router(sweep=sweep),
        TileScan(sweep=sweep, input_bytes=65536 * SCAN_LENGTH * 4),
        *grid_jobs(sweep),
    ]

"""The explanations on the manual's page of results. Every measured figure comes from `page.py`."""

from .case import BIT_REPEATS, LAUNCHES, WARM_UPS
from .launches import FEWEST_LAUNCHES, SLOW_MICROSECONDS

HOW_TO_READ = """\
Each table gives our time in microseconds, and then our speed-up over each alternative. **A speed-up of 2x \
means that numba_warp is twice as fast, and 0.5x means that it takes twice as long.** A dash means that the \
alternative was not run for that case.

Where we tried several settings of CUB or Triton, the table shows the fastest, unless the column says \
"default". "Eager torch" is ordinary PyTorch, which launches its own kernels for each operation. \
"torch.compile" is PyTorch's compiler in its default mode, and compiles a kernel for each shape.

Some columns show the limit that memory sets. "Copy" is torch's copy of the input, and "Read" is torch's sum \
of it. A kernel that comes close to 1x in such a column has little left to gain."""

MEANS = """\
The next table gives geometric means over the cases further down. In each case we compare with whichever \
library is the fastest there: eager torch, `torch.compile`, JAX or CuPy."""

ROWWISE = """\
These are ten everyday NumPy functions of one row, from `benchmarks/whole/numpy_rows.py`. Each runs under \
`nw.rowwise` with default arguments, on 256 MiB of float32. The versions for torch and JAX are in \
`peer_rows.py`. Every call allocates its result. JAX uses a CUDA stream of its own, so we time ten of its \
calls in a row with the host's clock.

`nan_anomaly` is a z-score that skips NaN, `pearson_r` is the correlation of two rows, and `ffill` replaces \
each NaN with the last number before it. The last four functions sort: `mad` is the median absolute \
deviation, `winsorize` clips a row at two percentiles, `sparsemax` is a softmax whose small results are \
exactly zero, and `rank` gives each element its place in sorted order."""

MODELS = """\
These steps of a neural network also run under `nw.rowwise`, on arrays of 512 MiB. All but plain RMSNorm \
use `fastmath=True`. "By hand" is our kernel for the same job, written with a `Layout`. For float32, the \
comparisons with torch and Triton are under [Rows](#rows).

Softmax's backward pass and the residual add with RMSNorm read two rows and write one. Their limit is \
therefore the column "Add", which is torch's element-wise sum of the same two arrays."""

HOST = """\
For a small tensor, launching a kernel from Python takes longer than running it. This table shows the time \
that a call spends on the host, including the allocation of the result. It is the mean of 200 calls in a \
row."""

AXES = """\
These calls work along the rows (axis 1) or the columns (axis 0) of a float32 matrix in C order. The \
softmax uses `nw.rowwise`, the cumulative sum uses `nw.scan`, and the others use `nw.reduce`. The column \
"Memory" shows the limit that bandwidth sets for a reduction. It times `torch.sum` on an array as large as \
our input and result together. We leave out torch's cumulative sum for columns longer than 2^18, because it \
takes seconds there."""

ROWS = """\
These kernels are written by hand. They use the default `Layout` for their row, unless the case names a \
number of `blocks`. The input is 512 MiB (256 MiB for `tile_scan`), which is several times the L2 cache. \
The router is that of a mixture-of-experts model: it finds the largest scores in each short row with \
`warp_topk`.

We run Triton with several tile sizes and numbers of warps. For long rows we also try Triton kernels that \
loop over the row twice. For cross-entropy, eager torch finds the gradient with autograd, while \
`torch.compile` is given its formula, so that it can fuse the gradient with the loss."""

GRID = """\
Each case processes a whole float32 array. Our kernels are written by hand and take one launch, unless the \
case names `nw.scan`, which is called with default arguments. CUB runs `DeviceScan`, `DeviceReduce` or \
`DeviceSelect`, and its temporary storage is allocated before the timing starts. The two shorter arrays fit \
in the L2 cache, so most of their time is the cost of a launch.

By default, torch's `x[x > 0]` waits for the GPU to report how many elements it kept, and its time includes \
that wait. The column "Eager torch fastest" also considers `torch.nonzero_static`, which is given that \
number and does not wait. For a cumulative sum, it also considers torch's deterministic algorithm."""

BITS = f"""\
We ran each cumulative sum {BIT_REPEATS} times on the same data, to see whether it always gave the same \
bits. Passing this test is not a guarantee. CUB guarantees the same bits on one GPU if you ask for \
`run_to_run`. numba_warp [guarantees them](order.md) for every layout and GPU."""

ORDER = """\
The input is float32: 256 MiB for sorts and medians, and 512 MiB for top-k. CUB and numba_warp return int32 \
indices. torch returns int64 indices, and computes them even when only the keys are wanted.

For sorts, CUB runs `BlockMergeSort` and `BlockRadixSort` with up to three block sizes each. For rows of up \
to 1024 it also runs `WarpMergeSort`, in several shapes.

For top-k, CUB runs `DeviceBatchedTopK`, and also the block algorithm inside it with four block sizes. \
**CUB does less work here:** it returns the k largest elements in no particular order, while numba_warp and \
torch sort them. CUB needs each row to fit in one block's shared memory, so it has no figure for rows of \
131,072.

Besides random rows, each top-k runs on six kinds of difficult row, such as sorted or constant ones. The \
table shows the kind on which we are slowest. In "winners in few threads", the largest values lie at \
regular intervals, so that a few of our threads hold them all."""

FUNCTIONS = """\
These NumPy functions run inside hand-written kernels, on 256 MiB of float32. The shift of `np.roll` is \
known only at run time. The moving mean is `np.convolve` with `mode="same"`.

Two columns compare with other code of ours. "One sort" is `np.sort` of each row. "where=" computes the same \
mean with `rows.reduce(v, "sum", where=v > 0)`, which moves no elements between threads."""

KEYS = """\
The input is 2^26 pairs of an int32 key and a normally distributed value, and each value is added to the \
bin of its key. When the keys are "skewed", key `k` occurs with a frequency proportional to about `1 / k`.

"Counting fragments" counts the keys with `atomic_reduce` on fragments. "With scalars" is our `exact_add` \
with one thread for each pair. CUB runs `DeviceHistogram`. In the cases of `exact_add`, torch runs its \
deterministic `index_add_`. We leave an alternative out where one key is so common that it would take most \
of the benchmark's time. Both `nw.bincount` and `torch.bincount` wait for the GPU to report the largest \
key, and their times include that wait. They therefore also depend on the speed of the host."""

PRIMITIVES = """\
These cases time one warp or block operation. Block calls state their `threads`, and other options have \
their defaults unless the case names them. Each of 2^20 threads makes 256 calls (32 for sorts) in a loop \
that is unrolled by 8, and each call needs the result of the one before. A whole kernel usually gains less \
than these figures, because it spends most of its time waiting for memory. The "scattered" sums use \
`warp_reduce_scatter`, which gives each lane one of the results.

CUB leaves the result of a warp reduction on one lane, while we give it to every lane, so those cases \
favour CUB. For a reduction over a block, a mask or segments, we add a broadcast to CUB's code, so that \
every thread gets the result.

"Best C++" is the best method that we know for a warp, written in CUDA C++. Its block reductions do not \
[rake](#raking), so CUB's fastest is often the stronger rival there. "Stock Numba" uses only what Numba \
itself provides. "MLIR" is our own source, compiled by numba-cuda-mlir. The latency is the time of one call \
when a single warp or block has the GPU to itself."""

RAKING = """\
A block reduction rakes by default: every thread writes its value to shared memory, and one or two warps \
combine them. With `raking=False` it keeps only one value in shared memory for each warp. The column \
"Without raking" shows the speed-up of the default over that option."""

MORE = "These are measured in the same way as the core primitives, but are not part of their mean."

METHOD = f"""\
We check the result of every implementation before we time it. The implementations of a case then take \
turns, so that a change in the GPU's clock affects them all alike. Each launch is timed with CUDA events. \
It is queued behind a kernel that keeps the GPU busy, so time spent in Python is not counted, and neither \
is compiling.

Each time is the median of {LAUNCHES} launches, after {WARM_UPS} launches to warm up. If a launch takes \
more than {SLOW_MICROSECONDS // 1000} ms, we time only {FEWEST_LAUNCHES}. For JAX, each measurement covers \
ten calls, so we make only {FEWEST_LAUNCHES} measurements if one call takes more than \
{SLOW_MICROSECONDS / 10_000} ms."""

"""The Triton peers of the row kernels. Of COUNT rows of LENGTH, a program holds ROWS by COLUMNS at a time.

A kernel of two passes that is CACHED asks L2 to keep what the first reads, and takes the second backwards.
"""

import triton
import triton.language as tl


@triton.jit
def _tile(
    start: tl.tensor, COUNT: tl.constexpr, LENGTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """Offsets, and which of them exist. A shape that the tiles divide pays for no mask."""
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    columns = start + tl.arange(0, COLUMNS)[None, :]
    inside = tl.full((ROWS, COLUMNS), 1, tl.int1)
    if COUNT % ROWS != 0:
        inside &= rows < COUNT
    if LENGTH % COLUMNS != 0:
        inside &= columns < LENGTH
    return rows * LENGTH + columns, inside


@triton.jit
def _load(at: tl.tensor, inside: tl.tensor, fill: tl.constexpr) -> tl.tensor:
    return tl.load(at, inside, fill).to(tl.float32)


@triton.jit
def _load_vector(
    vector: tl.tensor, start: tl.tensor, LENGTH: tl.constexpr, COLUMNS: tl.constexpr
) -> tl.tensor:
    columns = start + tl.arange(0, COLUMNS)[None, :]
    if LENGTH % 2 != 0:
        # Hiding its alignment gives the vector the rows' layout, and saves a trip through shared memory.
        columns = tl.multiple_of(columns, (1, 1))
    return tl.load(vector + columns, columns < LENGTH if LENGTH % COLUMNS != 0 else None).to(tl.float32)


@triton.jit
def _first_load(at: tl.tensor, inside: tl.tensor, fill: tl.constexpr, CACHED: tl.constexpr) -> tl.tensor:
    return tl.load(at, inside, fill, eviction_policy="evict_last" if CACHED else "").to(tl.float32)


@triton.jit
def _second_load(at: tl.tensor, inside: tl.tensor, CACHED: tl.constexpr) -> tl.tensor:
    return tl.load(at, inside, eviction_policy="evict_first" if CACHED else "").to(tl.float32)


@triton.jit
def _second_start(
    step: tl.tensor, CACHED: tl.constexpr, LENGTH: tl.constexpr, COLUMNS: tl.constexpr
) -> tl.tensor:
    return (LENGTH - 1) // COLUMNS * COLUMNS - step if CACHED else step


@triton.jit
def _peak_and_total(
    x: tl.tensor,
    CACHED: tl.constexpr,
    COUNT: tl.constexpr,
    LENGTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    peak, total = tl.full((ROWS, 1), -float("inf"), tl.float32), tl.zeros((ROWS, 1), tl.float32)
    for start in range(0, LENGTH, COLUMNS):
        offsets, inside = _tile(start, COUNT, LENGTH, ROWS, COLUMNS)
        values = _first_load(x + offsets, inside, -float("inf"), CACHED)
        higher = tl.maximum(peak, tl.max(values, 1, keep_dims=True))
        total = total * tl.exp(peak - higher) + tl.sum(tl.exp(values - higher), 1, keep_dims=True)
        peak = higher
    return peak, total


@triton.jit
def softmax(
    x: tl.tensor,
    out: tl.tensor,
    COUNT: tl.constexpr,
    LENGTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    offsets, inside = _tile(0, COUNT, LENGTH, ROWS, COLUMNS)
    values = _load(x + offsets, inside, -float("inf"))
    powers = tl.exp(values - tl.max(values, 1, keep_dims=True))
    tl.store(out + offsets, powers * (1 / tl.sum(powers, 1, keep_dims=True)), inside)


@triton.jit
def softmax_in_two_passes(
    x: tl.tensor,
    out: tl.tensor,
    CACHED: tl.constexpr,
    COUNT: tl.constexpr,
    LENGTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    peak, total = _peak_and_total(x, CACHED, COUNT, LENGTH, ROWS, COLUMNS)
    for step in range(0, LENGTH, COLUMNS):
        offsets, inside = _tile(_second_start(step, CACHED, LENGTH, COLUMNS), COUNT, LENGTH, ROWS, COLUMNS)
        values = _second_load(x + offsets, inside, CACHED)
        tl.store(out + offsets, tl.exp(values - peak) * (1 / total), inside)


@triton.jit
def rms_norm(
    x: tl.tensor,
    weight: tl.tensor,
    out: tl.tensor,
    EPSILON: tl.constexpr,
    COUNT: tl.constexpr,
    LENGTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    offsets, inside = _tile(0, COUNT, LENGTH, ROWS, COLUMNS)
    values = _load(x + offsets, inside, 0.0)
    values *= tl.rsqrt(tl.sum(values * values, 1, keep_dims=True) / LENGTH + EPSILON)
    tl.store(out + offsets, values * _load_vector(weight, 0, LENGTH, COLUMNS), inside)


@triton.jit
def layer_norm(
    x: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    out: tl.tensor,
    EPSILON: tl.constexpr,
    COUNT: tl.constexpr,
    LENGTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    tl.static_assert(LENGTH == COLUMNS)  # Padding would spoil the variance.
    offsets, inside = _tile(0, COUNT, LENGTH, ROWS, COLUMNS)
    values = _load(x + offsets, inside, 0.0)
    values -= tl.sum(values, 1, keep_dims=True) / LENGTH
    values *= tl.rsqrt(tl.sum(values * values, 1, keep_dims=True) / LENGTH + EPSILON)
    values *= _load_vector(weight, 0, LENGTH, COLUMNS)
    tl.store(out + offsets, values + _load_vector(bias, 0, LENGTH, COLUMNS), inside)


@triton.jit
def layer_norm_in_two_passes(
    x: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    out: tl.tensor,
    EPSILON: tl.constexpr,
    CACHED: tl.constexpr,
    COUNT: tl.constexpr,
    LENGTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    sums, squares = tl.zeros((ROWS, COLUMNS), tl.float32), tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, LENGTH, COLUMNS):
        offsets, inside = _tile(start, COUNT, LENGTH, ROWS, COLUMNS)
        values = _first_load(x + offsets, inside, 0.0, CACHED)
        sums += values
        squares += values * values
    mean = tl.sum(sums, 1, keep_dims=True) / LENGTH
    scale = tl.rsqrt(tl.sum(squares, 1, keep_dims=True) / LENGTH - mean * mean + EPSILON)
    for step in range(0, LENGTH, COLUMNS):
        start = _second_start(step, CACHED, LENGTH, COLUMNS)
        offsets, inside = _tile(start, COUNT, LENGTH, ROWS, COLUMNS)
        values = (_second_load(x + offsets, inside, CACHED) - mean) * scale
        values *= _load_vector(weight, start, LENGTH, COLUMNS)
        tl.store(out + offsets, values + _load_vector(bias, start, LENGTH, COLUMNS), inside)


@triton.jit
def cumsum(
    x: tl.tensor,
    out: tl.tensor,
    COUNT: tl.constexpr,
    LENGTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    offsets, inside = _tile(0, COUNT, LENGTH, ROWS, COLUMNS)
    tl.store(out + offsets, tl.cumsum(_load(x + offsets, inside, 0.0), 1), inside)


@triton.jit
def _label_offset(labels: tl.tensor, LENGTH: tl.constexpr, ROWS: tl.constexpr) -> tl.tensor:
    tl.static_assert(ROWS == 1)
    return tl.program_id(0) * LENGTH + tl.load(labels + tl.program_id(0)).to(tl.int32)


@triton.jit
def cross_entropy(
    x: tl.tensor,
    labels: tl.tensor,
    gradient: tl.tensor,
    losses: tl.tensor,
    COUNT: tl.constexpr,
    LENGTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    offsets, inside = _tile(0, COUNT, LENGTH, ROWS, COLUMNS)
    values, label = _load(x + offsets, inside, -float("inf")), _label_offset(labels, LENGTH, ROWS)
    peak = tl.max(values)
    powers = tl.exp(values - peak)
    total = tl.sum(powers)
    tl.store(gradient + offsets, powers * (1 / total) - (offsets == label).to(tl.float32), inside)
    tl.store(losses + tl.program_id(0), peak - tl.load(x + label).to(tl.float32) + tl.log(total))


@triton.jit
def cross_entropy_in_two_passes(
    x: tl.tensor,
    labels: tl.tensor,
    gradient: tl.tensor,
    losses: tl.tensor,
    CACHED: tl.constexpr,
    COUNT: tl.constexpr,
    LENGTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    peak, total = _peak_and_total(x, CACHED, COUNT, LENGTH, ROWS, COLUMNS)
    label = _label_offset(labels, LENGTH, ROWS)
    for step in range(0, LENGTH, COLUMNS):
        offsets, inside = _tile(_second_start(step, CACHED, LENGTH, COLUMNS), COUNT, LENGTH, ROWS, COLUMNS)
        values = _second_load(x + offsets, inside, CACHED)
        shares = tl.exp(values - peak) * (1 / total)
        tl.store(gradient + offsets, shares - (offsets == label).to(tl.float32), inside)
    tl.store(losses + tl.program_id(0), tl.sum(peak - tl.load(x + label).to(tl.float32) + tl.log(total)))


@triton.jit
def softmax_backward(
    y: tl.tensor,
    g: tl.tensor,
    out: tl.tensor,
    COUNT: tl.constexpr,
    LENGTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    offsets, inside = _tile(0, COUNT, LENGTH, ROWS, COLUMNS)
    shares, gradients = _load(y + offsets, inside, 0.0), _load(g + offsets, inside, 0.0)
    tl.store(out + offsets, shares * (gradients - tl.sum(shares * gradients, 1, keep_dims=True)), inside)


@triton.jit
def softmax_backward_in_two_passes(
    y: tl.tensor,
    g: tl.tensor,
    out: tl.tensor,
    CACHED: tl.constexpr,
    COUNT: tl.constexpr,
    LENGTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    products = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, LENGTH, COLUMNS):
        offsets, inside = _tile(start, COUNT, LENGTH, ROWS, COLUMNS)
        shares = _first_load(y + offsets, inside, 0.0, CACHED)
        products += shares * _first_load(g + offsets, inside, 0.0, CACHED)
    total = tl.sum(products, 1, keep_dims=True)
    for step in range(0, LENGTH, COLUMNS):
        offsets, inside = _tile(_second_start(step, CACHED, LENGTH, COLUMNS), COUNT, LENGTH, ROWS, COLUMNS)
        shares = _second_load(y + offsets, inside, CACHED)
        tl.store(out + offsets, shares * (_second_load(g + offsets, inside, CACHED) - total), inside)


@triton.jit
def add_rms_norm(
    x: tl.tensor,
    residual: tl.tensor,
    weight: tl.tensor,
    out: tl.tensor,
    EPSILON: tl.constexpr,
    COUNT: tl.constexpr,
    LENGTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    offsets, inside = _tile(0, COUNT, LENGTH, ROWS, COLUMNS)
    values = _load(x + offsets, inside, 0.0) + _load(residual + offsets, inside, 0.0)
    values *= tl.rsqrt(tl.sum(values * values, 1, keep_dims=True) / LENGTH + EPSILON)
    tl.store(out + offsets, values * _load_vector(weight, 0, LENGTH, COLUMNS), inside)


@triton.jit
def add_rms_norm_in_two_passes(
    x: tl.tensor,
    residual: tl.tensor,
    weight: tl.tensor,
    out: tl.tensor,
    EPSILON: tl.constexpr,
    CACHED: tl.constexpr,
    COUNT: tl.constexpr,
    LENGTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    squares = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, LENGTH, COLUMNS):
        offsets, inside = _tile(start, COUNT, LENGTH, ROWS, COLUMNS)
        values = _first_load(x + offsets, inside, 0.0, CACHED)
        values += _first_load(residual + offsets, inside, 0.0, CACHED)
        squares += values * values
    scale = tl.rsqrt(tl.sum(squares, 1, keep_dims=True) / LENGTH + EPSILON)
    for step in range(0, LENGTH, COLUMNS):
        start = _second_start(step, CACHED, LENGTH, COLUMNS)
        offsets, inside = _tile(start, COUNT, LENGTH, ROWS, COLUMNS)
        values = _second_load(x + offsets, inside, CACHED) + _second_load(residual + offsets, inside, CACHED)
        tl.store(out + offsets, values * scale * _load_vector(weight, start, LENGTH, COLUMNS), inside)

"""The router's Triton peers. Each program takes ROWS rows of LENGTH elements, and both are powers of two."""

import triton
import triton.language as tl


@triton.jit
def _offsets(LENGTH: tl.constexpr, ROWS: tl.constexpr) -> tl.tensor:
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    return rows[:, None] * LENGTH + tl.arange(0, LENGTH)[None, :]


@triton.jit
def route_by_argmax(
    scores: tl.tensor,
    best: tl.tensor,
    experts: tl.tensor,
    K: tl.constexpr,
    LENGTH: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    values = tl.load(scores + _offsets(LENGTH, ROWS))
    columns, ranks = tl.arange(0, LENGTH)[None, :], tl.arange(0, K)[None, :]
    best_values, best_columns = tl.zeros((ROWS, K), tl.float32), tl.zeros((ROWS, K), tl.int32)
    for rank in tl.static_range(K):
        value, column = tl.max(values, 1, return_indices=True)
        best_values = tl.where(ranks == rank, value[:, None], best_values)
        best_columns = tl.where(ranks == rank, column[:, None], best_columns)
        values = tl.where(columns == column[:, None], -float("inf"), values)
    tl.store(best + _offsets(K, ROWS), best_values)
    tl.store(experts + _offsets(K, ROWS), best_columns)


@triton.jit
def _flip(bits: tl.tensor) -> tl.tensor:
    """Turns a float's bits into an integer of the same order, and back."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


@triton.jit
def route_by_topk(
    scores: tl.tensor,
    best: tl.tensor,
    experts: tl.tensor,
    K: tl.constexpr,
    LENGTH: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    """`tl.topk` returns no indices, so each key carries its column in its low half."""
    keys = _flip(tl.load(scores + _offsets(LENGTH, ROWS)).to(tl.int32, bitcast=True))
    packed = tl.topk((keys.to(tl.int64) << 32) | (LENGTH - 1 - tl.arange(0, LENGTH))[None, :], K, dim=1)
    tl.store(best + _offsets(K, ROWS), _flip((packed >> 32).to(tl.int32)).to(tl.float32, bitcast=True))
    tl.store(experts + _offsets(K, ROWS), LENGTH - 1 - packed.to(tl.int32))

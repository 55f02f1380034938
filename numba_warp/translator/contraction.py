"""Chooses which products are fused with an addition under `fastmath`, so that the two round only once.

The assembler would choose by how it happens to arrange a kernel. That depends on the layout and on the
arrays' strides, which must not change the bits of a result. The choice here depends on the function alone.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..intrinsics.fragments.arithmetic import multiply_add
from ..intrinsics.fragments.tracing import Trace
from .arithmetic import is_fast, ufunc_step
from .program import Routine, Step, elementwise
from .values import Value, is_row

#: The two factors of each ufunc that ends in a multiplication.
_FACTORS: dict[np.ufunc, Callable[..., tuple[Any, Any]]] = {
    np.multiply: lambda a, b: (a, b),
    np.square: lambda a: (a, a),
    np.power: lambda a, two: (a, a),
    np.divide: lambda a, b: (a, np.reciprocal(b)),
    np.log: lambda a: (np.log2(a), np.float32(math.log(2))),
}
# Three rows at once would take too many registers.
_MOST_ROWS = 2


def contract(routine: Routine) -> None:
    """Replaces each product whose only use is an addition or a subtraction, and that use, with one step."""
    uses, products, fused = routine.uses(), dict[Value, Step](), set[Value]()
    for block in routine.blocks():
        for position, step in enumerate(block.steps):
            if _is_product(step) and uses[step.result] == 1:
                products[step.result] = step
            elif found := _fused(step, products):
                product, block.steps[position] = found
                fused.add(product)
    for block in routine.blocks():
        block.steps = [own for own in block.steps if not (_is_product(own) and own.result in fused)]


def _ufunc_of(step: Step) -> np.ufunc | None:
    """Returns the ufunc of a step that computes floats under `fastmath`, and None for any other step."""
    is_wanted = step.function is ufunc_step and step.result.dtype.kind == "f" and is_fast(step.arguments[1:])
    return step.arguments[0] if is_wanted else None


def _is_product(step: Step) -> bool:
    ufunc = _ufunc_of(step)
    if ufunc is np.power:
        return not isinstance(exponent := step.arguments[-1], Value) and exponent == 2
    if ufunc in (np.divide, np.log):  # Only their approximations end in a multiplication.
        return step.result.dtype == np.float32
    return ufunc in _FACTORS


def _fused(step: Step, products: dict[Value, Step]) -> tuple[Value, Step] | None:
    """Returns one of the `products` that a step can be fused with, and the step that does both."""
    if (ufunc := _ufunc_of(step)) not in (np.add, np.subtract):
        return None
    _, first, second = step.arguments
    choices = (first, second, "addend"), (second, first, "product")
    for term, other, negated in sorted(choices, key=lambda own: not is_row(own[0])):  # A row saves more work.
        if not isinstance(term, Value) or term not in products:
            continue
        product, *operands = products[term].arguments
        if len({*filter(is_row, (*operands, other))}) <= _MOST_ROWS:
            arguments = negated if ufunc is np.subtract else "", other, product, *operands
            return term, step._replace(function=_multiply_add, arguments=arguments)
    return None


@elementwise
def _multiply_add(trace: Trace, negated: str, addend: Any, product: np.ufunc, *operands: Any) -> Any:
    return trace.elementwise(multiply_add, *_FACTORS[product](*map(trace.typed, operands)), addend, negated)

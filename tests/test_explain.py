import operator

import ml_dtypes
import numpy as np
import pytest
from numba import float32, int64

import numba_warp as nw

pytestmark = [pytest.mark.host, pytest.mark.default_compiler]


@pytest.mark.parametrize(
    "arguments, strategy, result",
    [
        (("sum", np.uint8), "redux", "uint32"),
        ((operator.add, "int32", 32, "sm_75"), "shuffle tree", "int32"),
        (("sum", np.dtype("i4"), 16), "shuffle tree", "int32"),
        (("sum", float32), "shuffle tree", "float32"),
        (("sum", int64), "redux by limbs", "int64"),
        (("sum", bool), "vote", "int32"),
        ((max, ml_dtypes.bfloat16), "redux on keys", "bfloat16"),
        (("absmax", "bfloat16", 32, "sm_103f"), "float redux", "bfloat16"),
        (("min", float, 32, (10, 0, "a")), "redux by words", "float64"),
        (("argmax", "float32"), "redux on key, then index", "(float32, int32)"),
        (("argmin", (float32, int64), 8), "shuffle tree", "(float32, int64)"),
        ((("sum", "max"), "float32"), "shuffle tree; redux on keys", "(float32, float32)"),
        ((lambda a, b: a, "complex64"), "shuffle tree", "complex64"),
    ],
)
def test_strategy_and_result_type(arguments, strategy, result):
    explanation = nw.explain(*arguments)
    assert (explanation.strategy, explanation.result_type) == (strategy, result)


def test_prints_in_a_terminal_and_a_notebook():
    explanation = nw.explain("max", "float32", target="sm_75")
    for text in (str(explanation), explanation._repr_html_()):
        assert all(part in text for part in ("max of float32", "sm_75", "shuffle tree", "redux needs sm_80"))
    assert len(str(explanation).splitlines()) == 4


@pytest.mark.parametrize(
    "arguments, message",
    [
        (("mean", "float32"), 'op="mean" must be one of'),
        (("xor", "float32"), 'op="xor" needs integers or bool, not float32'),
        (("sum", "text"), "dtype='text' must be a number type"),
        (("sum", None), "dtype=None must be a number type"),
        (("sum", "int32", 12), "width=12 must be one of"),
        ((lambda a: a, "int32"), "must take two arguments"),
    ],
)
def test_bad_arguments_get_one_line(arguments, message):
    with pytest.raises(ValueError, match=f"^explain: .*{message}[^\n]*$"):
        nw.explain(*arguments)

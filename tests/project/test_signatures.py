"""What `help`, a type checker and the manual's reference see of the device calls."""

import html
import inspect
import pydoc
import re
import typing

import pytest

import numba_warp as nw
from numba_warp.ops.table import TABLE, Name

from ..harness.processes import output_of, run_python

pytestmark = [pytest.mark.host, pytest.mark.default_compiler]

CALLS = [name for name in nw.__all__ if name.startswith(("warp_", "block_", "tile_", "shfl_"))]
CALLS += ["load", "store", "arch_at_least"]


def parameters_in(text, name):
    """The names in the first `name(...)` of the text, up to its result."""
    inside = re.search(rf"\b{name}\((.*?)\)\s*(?:->|$)", text, re.DOTALL | re.MULTILINE)[1]
    return re.findall(r"(?:^|,)\s*(\w+)(?=\s*[:=,]|\s*$)", re.sub(r"\[.*?\]", "", inside))


@pytest.mark.parametrize("name", CALLS)
def test_help_shows_the_signature_and_the_docstring(name):
    call = getattr(nw, name)
    text = pydoc.plain(pydoc.render_doc(call))
    assert parameters_in(text, name) == list(inspect.signature(call).parameters) != ["args", "kwargs"]
    assert call.__doc__.splitlines()[0] in text


def test_the_literal_of_names_is_the_operator_table():
    assert list(typing.get_args(Name)) == list(TABLE)


PROGRAM = """
import operator
from typing import Any
import numpy as np
import numba_warp as nw

reduce = nw.AllReduce("max", 64, stride=2, dtype=np.float32)
nw.AllReduce((operator.add, "min"), 8)
nw.AllReduce("maximum", 64)  # arg-type
nw.AllReduce("max", 64, strides=2)  # call-arg
nw.AllReduce(("max", "mn"), 64)  # arg-type

def kernel(x: Any, lane: int) -> None:
    nw.warp_reduce(x[0], "argmax", 16, mask=nw.FULL_MASK, valid=lane < 3, dtype=np.int32)
    nw.warp_reduce((x[0], x[1]), ("sum", max))
    nw.warp_scan(x[0], lambda a, b: a + b, exclusive=True, initial=0, head=lane & 1)
    nw.block_scan(x[0], op="online_softmax", threads=128, total=True)
    keys, values = nw.warp_sort(x[0], x[1], descending=True)
    nw.store(x, 0, nw.load(x, 4 * lane, 4, fill=0.5))
    nw.shfl_xor_sync(nw.FULL_MASK, x[0], 1, width=8)
    nw.shfl_sync(np.uint32(3), nw.load(x, np.int64(4), 2), np.int32(1))
    reduce(x[0], valid=np.bool_(True))
    reduce(x[0], vaild=True)  # call-arg
    nw.warp_scan(x[0], exlusive=True)  # call-arg
    nw.warp_topk(x[0], 4, larges=True)  # call-arg
    nw.warp_reduce(x[0], "summ")  # arg-type
    nw.warp_reduce_scatter((x[0], x[1]), "summ")  # arg-type
    nw.warp_scan(x[0], op="summ")  # arg-type
    nw.block_reduce(x[0], "summ")  # arg-type
    nw.block_scan(x[0], "summ")  # arg-type
    nw.tile_reduce(x, x, "summ")  # arg-type
    nw.tile_scan(x, x, "summ")  # arg-type
"""


def test_mypy_refuses_the_commented_lines_and_no_other(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "user.py").write_text(PROGRAM)
    report = run_python("-m", "mypy", tmp_path / "user.py").stdout
    found = re.findall(r"(?m):(\d+): error: .*\[([\w-]+)\]$", report)
    lines = enumerate(PROGRAM.splitlines(), 1)
    assert found == [(str(number), line.split("# ")[1]) for number, line in lines if "# " in line], report


def test_the_reference_has_each_signature_and_docstring(tmp_path):
    pytest.importorskip("mkdocstrings")
    output_of("-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path)
    page = (tmp_path / "reference" / "index.html").read_text(encoding="utf-8")
    text = html.unescape(re.sub(r"<[^>]*>", "", page))
    for name in [*CALLS, "AllReduce"]:
        call = getattr(nw, name)
        heading = re.search(rf'(?s)<h3 id="numba_warp\.{name}".*?</h3>', page)[0]
        shown = parameters_in(html.unescape(re.sub(r"<[^>]*>", "", heading)), name)
        assert shown == list(inspect.signature(call).parameters)
        assert call.__doc__.splitlines()[0].replace("`", "") in text

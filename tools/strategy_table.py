"""Writes the tables of docs/strategies.md from `explain`."""

import re
from typing import Any

import numba_warp as nw

from . import ROOT

PAGE = ROOT / "docs" / "strategies.md"
TARGETS = ("sm_75", "sm_90", "sm_100a")
CASES = {
    "bool": ["sum prod min max absmax and or xor"],
    "int8 int16 int32 uint8 uint16 uint32": ["sum min max absmax and or xor", "prod", "argmin argmax"],
    "int64 uint64": ["sum", "min max absmax and or xor", "prod", "argmin argmax"],
    "float16 bfloat16 float32": ["min max absmax", "sum prod welford", "argmin argmax", "online_softmax"],
    "float64": ["min max absmax", "sum prod welford", "argmin argmax", "online_softmax"],
    "complex64 complex128": ["sum prod"],
}


def tables() -> str:
    rows, reasons = [["Types", "Operators", *TARGETS], ["---"] * (2 + len(TARGETS))], {}
    for dtypes, groups in CASES.items():
        for ops in groups:
            row = [", ".join(dtypes.split()), ", ".join(ops.split())]
            for target in TARGETS:
                names: list[Any] = ops.split()
                found = [nw.explain(op, dtype, target=target) for op in names for dtype in dtypes.split()]
                row.append(" or ".join(dict.fromkeys(explanation.strategy for explanation in found)))
                reasons[found[0].strategy] = found[0].reason.partition(" (")[0]
            rows.append(row)
    del reasons["shuffle tree"]
    legend = [["Strategy", "How"], ["---"] * 2, *map(list, reasons.items())]
    return "\n\n".join("\n".join(f"| {' | '.join(row)} |" for row in table) for table in (rows, legend))


def current_page() -> str:
    between_markers = r"(?s)(?<=<!-- python -m tools.strategy_table -->\n).*(?=<!-- end -->)"
    return re.sub(between_markers, f"\n{tables()}\n\n", PAGE.read_text(encoding="utf-8"))


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")

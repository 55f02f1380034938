"""Tables of results, which the terminal's report and the manual's page share."""

from collections.abc import Callable, Sequence

from .results import (
    ADD,
    BY_HAND,
    BY_LAYOUT,
    COMPILED,
    COPY,
    CUB,
    CUPY,
    JAX,
    MEMORY,
    MLIR,
    ONE_SORT,
    OURS,
    READ,
    SCALARS,
    STOCK,
    TORCH,
    TRITON,
    WITH_WHERE,
    WITHOUT_RAKING,
    CaseResult,
    Results,
    Timing,
)

Table = list[list[str]]
Columns = dict[str, Callable[[CaseResult], str]]
#: How to show a peer's timing in a case.
Cell = Callable[[CaseResult, Timing | None], str]

NOTHING = "-"
#: The titles of the columns, where they differ from the names of the sides in the JSON.
TITLES = {TORCH: "Eager torch", MLIR: "MLIR", WITHOUT_RAKING: "Without raking", BY_HAND: "Best C++"}
TITLES |= {STOCK: "Stock Numba"}
TITLES |= {side: side.capitalize() for side in (ADD, BY_LAYOUT, COPY, MEMORY, ONE_SORT, READ, SCALARS)}


def time(timing: Timing | None) -> str:
    if timing is None or timing.median_us is None:
        return "error" if timing and timing.error else NOTHING
    return f"{timing.median_us:.1f}"


def ratio(case: CaseResult, peer: Timing | None) -> str:
    found = case.ratio(peer)
    return f"{found:.2f}x" if found else "error" if peer and peer.error else NOTHING


def table(cases: Sequence[CaseResult], columns: Columns) -> Table:
    """Returns a table with a row for each case, and leaves out the columns that are empty."""
    cells = {"Case": [case.name for case in cases]}
    cells |= {title: [column(case) for case in cases] for title, column in columns.items()}
    kept = [[title, *column] for title, column in cells.items() if set(column) - {NOTHING}]
    return [list(row) for row in zip(*kept, strict=True)]


def _default(side: str, cell: Cell) -> Callable[[CaseResult], str]:
    return lambda case: cell(case, case.default(side))


def _fastest(side: str, cell: Cell) -> Callable[[CaseResult], str]:
    return lambda case: cell(case, case.fastest(side) or case.default(side))


def _title(side: str) -> str:
    return TITLES.get(side, side)


def _both(side: str, cell: Cell) -> Columns:
    return {f"{_title(side)} default": _default(side, cell), f"{_title(side)} fastest": _fastest(side, cell)}


def _each_fastest(cell: Cell, *sides: str) -> Columns:
    return {_title(side): _fastest(side, cell) for side in sides}


OUR_TIME: Columns = {"Ours, µs": lambda case: time(case.default(OURS))}


def primitive_columns(cell: Cell) -> Columns:
    others = {_title(side): _default(side, cell) for side in (WITHOUT_RAKING, BY_HAND, STOCK, MLIR)}
    return OUR_TIME | _both(CUB, cell) | others


def kernel_columns(cell: Cell) -> Columns:
    return OUR_TIME | _each_fastest(cell, COPY, READ, ONE_SORT, WITH_WHERE, TORCH, COMPILED, CUB, TRITON)


def call_columns(cell: Cell) -> Columns:
    return OUR_TIME | _each_fastest(cell, COPY, ADD, MEMORY, BY_LAYOUT, TORCH, COMPILED, JAX, CUPY, TRITON)


def grid_columns(cell: Cell) -> Columns:
    return OUR_TIME | _each_fastest(cell, COPY, BY_LAYOUT) | _both(CUB, cell) | _both(TORCH, cell)


def keyed_columns(cell: Cell) -> Columns:
    titles = {side: _title(side) for side in (READ, SCALARS, STOCK, CUB, TORCH)} | {STOCK: "cuda.atomic.add"}
    return OUR_TIME | {title: _default(side, cell) for side, title in titles.items()}


def bits_table(cases: Sequence[CaseResult]) -> Table:
    """Returns each contender's time, and whether its runs gave the same bits. Only our default is shown."""
    rows: dict[str, dict[str, str]] = {}
    for case in cases:
        for timing in case.timings:
            if timing.repeats_bits is not None and (timing.side != OURS or timing is case.default(OURS)):
                row = rows.setdefault(OURS if timing.side == OURS else timing.label, {})
                row[case.name] = f"{time(timing)}, {'same bits' if timing.repeats_bits else 'bits vary'}"
    names = list(dict.fromkeys(name for row in rows.values() for name in row))
    body = [[label, *(row.get(name, NOTHING) for name in names)] for label, row in rows.items()]
    return [["Time in µs", *names], *body]


def environment(results: Results) -> str:
    return ", ".join(f"{name} {value}" for name, value in results.environment.items())


def errors(results: Results, length: int) -> list[str]:
    """Returns a line for each distinct error. Contenders with the same error share a line."""
    by_error: dict[str, list[str]] = {}
    for case, timing in results.errors():
        by_error.setdefault(" ".join(str(timing.error).split())[:length], []).append(
            f"{case.name}, {timing.label}"
        )
    return [
        f"ERROR in {where[0]}" + (f" and {len(where) - 1} more" if len(where) > 1 else "") + f": {error}"
        for error, where in by_error.items()
    ]


def aligned(rows: Table) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def markdown(rows: Table) -> str:
    """Formats a table as Markdown, with every column but the first aligned as figures."""
    header, *body = rows
    rule = ["---", *["--:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *body))

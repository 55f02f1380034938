"""How a run stands against the project's own aims. Each case has its targets; the overall ones are here."""

import statistics

from .results import (
    AXES,
    BINCOUNT,
    CORE,
    CUB,
    FASTEST_PEER,
    MLIR,
    MORE,
    OURS,
    ROWWISE,
    CaseResult,
    Results,
)

MEAN_OVER_DEFAULT, MEAN_OVER_FASTEST, LOWEST_OVER_FASTEST = 1.70, 1.40, 0.98
CORE_CASES = 20
ROWWISE_MEAN, AXIS_MEANS = 1.8, {"sum": 1.0, "argmax": 1.5, "var": 1.5, "cumsum": 8.0}
TIE = 0.97
MLIR_ALLOWANCE = 1.05
BINCOUNT_MEAN = 2.0


def verdict(case: CaseResult) -> str:
    """Says whether a case met its targets against each peer's fastest variant.

    A primitive's target is set against CUB's default instead, and it must also tie with CUB's fastest.
    """
    ours = case.default(OURS)
    misses = ["local memory"] if ours and ours.local_bytes else []
    for side, target in case.targets.items():
        ratio = case.ratio(case.fastest(side))
        if ratio is None:
            return "not measured"
        against_default = side == CUB and case.group in (CORE, MORE)
        if (case.ratio(case.default(side)) or 0 if against_default else ratio) < target:
            misses.append(f"{side} {target:.2f}x")
        elif against_default and ratio < TIE:
            misses.append("fastest CUB only")
    if through_mlir := case.default(MLIR):
        if (ratio := case.ratio(through_mlir)) is None:
            return "not measured"
        if ratio > MLIR_ALLOWANCE or through_mlir.local_bytes:
            misses.append("MLIR")
    return f"missed: {', '.join(misses)}" if misses else "met"


def means_over_peers(results: Results) -> dict[str, tuple[float, float]]:
    """Returns, for each set of cases, our mean speed-up over the fastest library, and its target."""
    sets = {"NumPy functions with rowwise": (results.group(ROWWISE), ROWWISE_MEAN)}
    for op, target in AXIS_MEANS.items():
        sets[f"{op} along an axis"] = [case for case in results.group(AXES) if case.family == op], target
    sets[BINCOUNT] = [case for case in results.cases if case.name.startswith(BINCOUNT)], BINCOUNT_MEAN
    means = {}
    for title, (cases, target) in sets.items():
        if ratios := [*filter(None, (case.ratio(case.fastest(FASTEST_PEER)) for case in cases))]:
            means[title] = statistics.geometric_mean(ratios), target
    return means


def summary(results: Results) -> list[str]:
    """Returns a sentence for each overall target that the run has cases for."""
    lines = []
    for title, fastest, figure, target in (
        ("mean speed-up over CUB's default", False, statistics.geometric_mean, MEAN_OVER_DEFAULT),
        ("mean speed-up over CUB's fastest algorithm", True, statistics.geometric_mean, MEAN_OVER_FASTEST),
        ("lowest speed-up over CUB's fastest algorithm", True, min, LOWEST_OVER_FASTEST),
    ):
        if ratios := results.core_ratios(fastest):
            outcome = "not measured" if len(ratios) < CORE_CASES else _outcome(figure(ratios) >= target)
            lines.append(
                f"For {len(ratios)} core primitives, the {title} is {figure(ratios):.3f}x "
                f"(target {target:.2f}x: {outcome})."
            )
    for title, (mean, target) in means_over_peers(results).items():
        lines.append(
            f"For {title}, the mean speed-up over the fastest library is {mean:.2f}x "
            f"(target {target:.2f}x: {_outcome(mean >= target)})."
        )
    if ratios := [*filter(None, (case.ratio(case.default(MLIR)) for case in results.cases))]:
        lines.append(
            f"In {len(ratios)} cases numba-cuda-mlir takes {min(ratios):.2f} to {max(ratios):.2f} of "
            f"numba-cuda's time (target {MLIR_ALLOWANCE} at most: {_outcome(max(ratios) <= MLIR_ALLOWANCE)})."
        )
    return lines


def _outcome(is_met: bool) -> str:
    return "met" if is_met else "missed"

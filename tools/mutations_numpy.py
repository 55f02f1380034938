"""The mistakes that `make mutations` makes in NumPy's functions, `rowwise`, `reduce` and `scan`."""

from .mutations import Mutation

MUTATIONS = (
    # Result types and functions of a row
    Mutation(
        "a run-time integer is narrowed to the row's type",
        "ops/promotion.py",
        "isinstance(operand, Constant) and is_integer(operand.type)",
        "not isinstance(operand, FragmentType) and is_integer(at_run_time(operand))",
        "intrinsics/test_result_types.py::test_ordinary_code_gives_numpys_numbers[-v * v.sum()]",
    ),
    Mutation(
        "uint64 and a signed integer meet in float64",
        "ops/promotion.py",
        "if has_float(operands) or not common.is_float:",
        "if True:",
        "intrinsics/test_result_types.py::test_every_pair_of_dtypes_and_scalars[sub]",
    ),
    Mutation(
        "a quantile overlooks NaN",
        "functions/quantiles.py",
        " | np.isnan(last)",
        "",
        "functions/test_vocabulary.py::test_quantiles[f4]",
    ),
    Mutation(
        "a quantile's gap overflows its integer type",
        "functions/quantiles.py",
        "else np.uint64",
        "else lower.dtype",
        "functions/test_vocabulary.py::test_a_quantile_spans_a_gap_that_the_integer_type_cannot_hold",
    ),
    Mutation(
        "nanvar ignores ddof",
        "functions/skipping_nan.py",
        "count - ddof",
        "count",
        "functions/test_vocabulary.py::test_spreads[f4]",
    ),
    Mutation(
        "a tiny dividend takes the shortcut through the reciprocal",
        "ops/elementwise/shared_divisor.py",
        " & (smallest >= ranked(lowest))",
        "",
        "arrays/test_division.py::test_every_pair_of_exponents_and_edge_values[1.0]",
    ),
    # Slices, masks and indices
    Mutation(
        "a mask keeps the padding",
        "algorithms/fragments/compaction.py",
        "every if inside is None else",
        "every if True else",
        "functions/test_moves.py::test_a_mask_is_false_in_the_padding",
    ),
    Mutation(
        "a shift loses the element that crosses between warps",
        "algorithms/fragments/moves.py",
        "neighbour < placement.warps, read",
        "neighbour > placement.warps, read",
        "functions/test_moves.py::test_constant_shifts[128-128]",
    ),
    Mutation(
        "an exchange does not wait for the last one's readers",
        "algorithms/fragments/exchange.py",
        "self.thread.sync()\n        for own",
        "for own",
        "functions/test_moves.py::test_one_move_straight_after_another",
    ),
    Mutation(
        "a slice with a step drops its last element",
        "algorithms/fragments/moves.py",
        " + stride - 1) // stride",
        ") // stride",
        "functions/test_moves.py::test_one_move_straight_after_another",
    ),
    Mutation(
        "the padding of a compaction overwrites its last elements",
        "algorithms/fragments/compaction.py",
        "each.step >= start",
        "each.step + width > start",
        "functions/test_moves.py::test_a_mask_is_false_in_the_padding",
    ),
    # rowwise and its translator
    Mutation(
        "an overlap is missed where a stride is negative",
        "arrays/views.py",
        "self.address + low,",
        "self.address,",
        "arrays/test_arguments.py::test_out_may_start_beyond_an_argument_and_run_backwards_into_it",
    ),
    Mutation(
        "a change to the contents of a global array goes unnoticed",
        "translator/guards.py",
        " and now.tobytes() == kept.tobytes()",
        "",
        "arrays/test_language.py::test_a_changed_global_closure_attribute_or_helper_is_noticed",
    ),
    Mutation(
        "kernels that differ only in a constant array share a key",
        "translator/digest.py",
        "{thing.tobytes().hex()}",
        "",
        "arrays/test_language.py::test_a_changed_global_closure_attribute_or_helper_is_noticed",
    ),
    Mutation(
        "a branch hides that two names share an array",
        "translator/joins.py",
        "memory_of(thing) & kept",
        "memory_of(thing) & {OUTSIDE}",
        "arrays/test_language.py::test_a_mistake_gets_one_sentence_and_its_line"
        "[u = v if v[0] > 0 else v * 2; v[0] = 1; return u]",
    ),
    Mutation(
        "0.0 and -0.0 are one constant where branches meet",
        "translator/joins.py",
        "repr(first) == repr(second)",
        "first == second",
        "arrays/test_language.py::test_a_number_keeps_its_sign_where_branches_meet",
    ),
    Mutation(
        "a negative number wraps where it meets an unsigned one after a branch",
        "translator/joins.py",
        "np.promote_types(dtype, np.int64)",
        "dtype",
        "arrays/test_language.py::test_a_number_keeps_its_sign_where_branches_meet",
    ),
    # reduce and scan
    Mutation(
        "a tile is used before all of it has arrived",
        "arrays/row_kernels.py",
        "to_tile=True)\n            barrier(e)",
        "to_tile=True)",
        "arrays/test_reduce.py::test_a_sum_has_the_bits_of_one_fragment",
    ),
    Mutation(
        "the third level of an argmin miscounts the elements before a piece",
        "arrays/reduce.py",
        "span * piece",
        "piece",
        "arrays/test_reduce.py::test_every_operator_matches_numpy[f8-9000-argmin]",
    ),
    Mutation(
        "a variance does not weight its pieces by their counts",
        "arrays/row_reductions.py",
        "counts * (means - mean) ** 2",
        "(means - mean) ** 2",
        "arrays/test_reduce.py::test_nan_and_infinities[False-var]",
    ),
    Mutation(
        "skip_nan also skips a NaN that a piece has computed",
        "arrays/row_reductions.py",
        'skip_nan and op in ("min", "max")',
        "skip_nan",
        "arrays/test_reduce.py::test_nan_and_infinities[True-prod]",
    ),
    Mutation(
        "a recorded scan outlives a change of its operator",
        "arrays/replay.py",
        "self.guards.append(guards)",
        "pass",
        "arrays/test_scan.py::test_a_repeated_call_notices_new_data_a_new_start_and_a_changed_operator",
    ),
    Mutation(
        "a scan from -0.0 replays the one from 0.0",
        "arrays/replay.py",
        "else _exactly(own)",
        "else own",
        "arrays/test_scan.py::test_a_repeated_call_notices_the_sign_of_a_zero_start",
    ),
)

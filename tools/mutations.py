"""The mistakes that `make mutations` makes in collectives and fragments.

Each names a test that must notice it. The files `mutations_*.py` have the other parts of the package.
"""

from __future__ import annotations

from typing import NamedTuple


class Mutation(NamedTuple):
    """Replaces `old`, which occurs once in numba_warp/`path`. The quick test tests/`test` must then fail."""

    name: str
    path: str
    old: str
    new: str
    test: str


MUTATIONS = (
    # Collectives and operators
    Mutation(
        "no first barrier",
        "algorithms/block/totals.py",
        "block.barrier()\n    with block.e.when(",
        "with block.e.when(",
        "algorithms/block/test_known_cases.py::test_48_threads",
    ),
    Mutation(
        "no second barrier",
        "algorithms/block/totals.py",
        "yield\n    block.barrier()",
        "yield",
        "algorithms/block/test_known_cases.py::test_48_threads",
    ),
    Mutation(
        "no barrier before a scan reuses its scratch",
        "algorithms/block/totals.py",
        "barrier(e)\n        with e.when(",
        "with e.when(",
        "algorithms/block/test_scratch.py::test_block_calls[block_scan-128-u4-sum-sm_90]",
    ),
    Mutation(
        "signed and unsigned swapped in redux",
        "emit/sync.py",
        "and not dtype.signed:",
        "and dtype.signed:",
        "algorithms/warp/test_known_cases.py::test_values[single-sm_90]",
    ),
    Mutation(
        "signed and unsigned swapped in comparisons",
        "emit/registers.py",
        "icmp_signed if self.dtype.signed",
        "icmp_signed if not self.dtype.signed",
        "algorithms/warp/test_known_cases.py::test_values[single-sm_75]",
    ),
    Mutation(
        "a shuffle clamp one lane short",
        "emit/sync.py",
        "Shuffle.UP else WARP_SIZE - 1",
        "Shuffle.UP else WARP_SIZE - 2",
        "emit/test_shuffles.py::test_every_width_and_distance[sm_90]",
    ),
    Mutation(
        "a wrong identity for float sums",
        "ops/arithmetic.py",
        "= (-0.0,), (0.0,)",
        "= (0.0,), (0.0,)",
        "algorithms/warp/test_known_cases.py::test_values[single-sm_75]",
    ),
    Mutation(
        "swapped operands",
        "ops/adapters.py",
        "[(self.kind, lower), (self.kind, upper)]",
        "[(self.kind, upper), (self.kind, lower)]",
        "ops/test_operators.py::test_a_function_that_does_not_commute",
    ),
    Mutation(
        "no NaN handling in min and max",
        "ops/extremes.py",
        "return -nans if self.nan_is_highest else nans",
        "return 0",
        "algorithms/warp/test_known_cases.py::test_values[single-sm_90]",
    ),
    Mutation(
        "no NaN handling in argmin and argmax",
        "ops/extremes.py",
        "return better | (nan.is_nan() & ~number.is_nan())",
        "return better",
        "algorithms/warp/test_reduce.py::test_argmin_and_argmax[float32-sm_75]",
    ),
    Mutation(
        "propagate_nan ignored in online_softmax",
        "ops/statistics.py",
        "real.widened, propagate_nan)",
        "real.widened, False)",
        "ops/test_statistics.py::test_online_softmax_of_nan_and_infinity[sm_90]",
    ),
    Mutation(
        "a narrow welford count is not widened",
        "ops/rules.py",
        "counter = _wide_enough_to_count(counter)",
        "pass",
        "ops/test_statistics.py::test_a_narrow_welford_count_is_widened",
    ),
    # Fragments
    Mutation(
        "a missing warp's total counts",
        "algorithms/block/totals.py",
        "only_if(first < warps, node)",
        "only_if(first <= warps, node)",
        "algorithms/fragments/test_reductions.py::test_every_layout_gives_the_same_bits[700-96-None]",
    ),
    Mutation(
        "a sorting thread without a partner compares with itself",
        "algorithms/fragments/network.py",
        "select(other.ne(thread.rank), theirs, own)",
        "theirs",
        "algorithms/fragments/test_sort.py::test_every_layout[750-96-None]",
    ),
    Mutation(
        "a sort's last sequence descends",
        "algorithms/warp/looped_sort.py",
        " ^ (size & (placement.capacity - 1)).ne(0)",
        "",
        "algorithms/fragments/test_sort.py::test_many_items_sort_in_local_memory[6100-96-i2]",
    ),
    Mutation(
        "a part with one item of padding counts as full",
        "algorithms/fragments/fold.py",
        "reach >= stop * placement.lanes",
        "reach >= stop * placement.lanes - 1",
        "algorithms/fragments/test_reductions.py::test_a_row_may_end_anywhere_in_a_warp[f4]",
    ),
    Mutation(
        "a packed maximum skips NaN",
        "emit/packed.py",
        "'.NaN' * propagate_nan",
        "'.NaN' * False",
        "algorithms/fragments/test_packed.py::test_reductions_of_every_kind_of_value_and_length[float16-sm_90]",
    ),
    Mutation(
        "a misaligned store's last run counts as whole",
        "algorithms/fragments/transfer.py",
        "max(self.whole_runs - 1, 0)",
        "self.whole_runs",
        "algorithms/fragments/test_transfer.py::test_every_alignment[f4-1000-64-None-2]",
    ),
    Mutation(
        "a scan in one pass skips NaN",
        "arrays/single_pass_scan.py",
        " and not scan.skip_nan",
        " and False",
        "arrays/test_single_pass_scan.py::test_nan[min-False-accumulate]",
    ),
    Mutation(
        "a run that ends with the row is not whole",
        "algorithms/fragments/transfer.py",
        "else self.left >= start + self.run",
        "else self.left > start + self.run",
        "algorithms/fragments/test_transfer.py::test_every_alignment[f4-21-2-None-1]",
    ),
    Mutation(
        "a misaligned store shifts in the wrong run",
        "algorithms/fragments/realign.py",
        "[*runs[1:], runs[-1]]",
        "runs",
        "algorithms/fragments/test_transfer.py::test_every_alignment[f4-21-2-None-1]",
    ),
    Mutation(
        "a strided row is taken for contiguous",
        "algorithms/fragments/transfer.py",
        "self.array.strides[0].eq(self.array.itemsize)",
        "self.array.strides[0].ne(0)",
        "algorithms/fragments/test_transfer.py::test_strides_and_the_edges_of_an_allocation[u1-4]",
    ),
    Mutation(
        "a float sum folds a thread's loads out of order",
        "algorithms/fragments/fold.py",
        "all(map(is_order_free, ops))",
        "True",
        "algorithms/fragments/test_reductions.py::test_fastmath_changes_no_reduction",
    ),
    Mutation(
        "a reverse scan crosses lanes forwards",
        "algorithms/warp/sweep.py",
        "lanes.has_bit(distance) ^ reverse",
        "lanes.has_bit(distance)",
        "algorithms/fragments/test_reductions.py::test_functions_that_do_not_commute[13-4]",
    ),
    Mutation(
        "a head keeps the carry of the segment before",
        "algorithms/fragments/scan.py",
        "only_if(~head, carry) for",
        "carry for",
        "algorithms/fragments/test_reductions.py::test_functions_that_do_not_commute[13-4]",
    ),
    Mutation(
        "argmax takes a zero or a NaN for an ordinary key",
        "algorithms/fragments/argmax.py",
        "is_full & ~best.is_zero_or_nan()",
        "is_full",
        "algorithms/fragments/test_reductions.py::test_the_first_of_many_equal_extremes[32-2-f4]",
    ),
    Mutation(
        "a count of 256 flags is kept in a byte",
        "algorithms/fragments/counting.py",
        "run < (1 << 8)",
        "run <= (1 << 8)",
        "algorithms/fragments/test_reductions.py::test_counts_of_flags[1024-64-u1]",
    ),
    Mutation(
        "a late lane stores the wrong run",
        "algorithms/fragments/transfer.py",
        "select(is_late, *pair)",
        "pair[1]",
        "algorithms/fragments/test_transfer.py::test_every_alignment[f4-63-4-None-1]",
    ),
    # Program order, and the check of a launch
    Mutation(
        "a store does not wait for earlier reads",
        "intrinsics/fragments/memory.py",
        "sync = call.sync.flag()",
        "sync = False",
        "algorithms/fragments/test_program_order.py::test_a_store_waits_for_scalar_reads_under_every_schedule",
    ),
    Mutation(
        "a scatter does not wait for earlier reads",
        "intrinsics/fragments/memory.py",
        "[call.v]), call.sync.flag()",
        "[call.v]), False",
        "algorithms/fragments/test_program_order.py::test_lines_that_work_in_place"
        "[Layout(300, threads=128, blocks=1, dtype='float32')]",
    ),
    Mutation(
        "a launch is checked only for its block size",
        "backends/launches.py",
        "grid.geometry in usage.geometries",
        "grid.geometry[0] in [each[0] for each in usage.geometries]",
        "emulator/host/test_layout_launches.py::test_a_new_layout_under_the_old_name",
    ),
    # Clusters and the grid
    Mutation(
        "a block sends before the others have started",
        "algorithms/cluster/exchange.py",
        "clusters.wait(e)",
        "pass",
        "algorithms/fragments/test_clusters.py::test_other_schedules[1]",
    ),
    Mutation(
        "a block reads the totals before they have come",
        "algorithms/cluster/exchange.py",
        "self.mbarrier.wait()",
        "pass",
        "algorithms/fragments/test_clusters.py::test_other_schedules[1]",
    ),
    Mutation(
        "the grid joins a node's children in the wrong order",
        "algorithms/grid/levels.py",
        "chain(carry, only_if((child & bit).ne(0), sibling))",
        "chain(only_if((child & bit).ne(0), sibling), carry)",
        "algorithms/grid/test_results.py::test_functions_that_do_not_commute[64]",
    ),
    Mutation(
        "a scan does not count its launches",
        "algorithms/grid/scan.py",
        "self._end(tag)",
        "pass",
        "algorithms/grid/test_mistakes.py::test_replays_are_right_until_a_block_skips_the_call_and_then_stop[scan]",
    ),
    Mutation(
        "old tags outlive the wrap of the counter",
        "algorithms/grid/scan.py",
        "self._retag(work, work.first_word(e.block_count()), tag)",
        "pass",
        "algorithms/grid/test_workspace.py::test_through_the_wrap_of_the_counter[268435456]",
    ),
    Mutation(
        "a reduction leaves its nodes in the workspace",
        "algorithms/grid/reduce.py",
        "work.clear(slot)",
        "pass",
        "algorithms/grid/test_workspace.py::test_other_schedules[48]",
    ),
    # Ordering
    Mutation(
        "a merge starts without its mirrored step",
        "algorithms/fragments/network.py",
        "items[::-1], half * 2 - 1",
        "items, half * 2 - 1",
        "algorithms/fragments/test_sort.py::test_every_layout[100-16-u1]",
    ),
    Mutation(
        "padding sorts first",
        "algorithms/fragments/sort.py",
        "codes[0].dtype.highest",
        "0",
        "algorithms/fragments/test_sort.py::test_every_layout[3-8-None]",
    ),
    Mutation(
        "a streamed top-k drops the key just past its worst",
        "algorithms/fragments/topk_streamed.py",
        'worst.apply("max", 1) - 1',
        'worst.apply("max", 2) - 2',
        "algorithms/fragments/test_topk.py::test_of_an_array[100-16-5-777]",
    ),
    Mutation(
        "long runs of tied leading bits left unsorted",
        "algorithms/fragments/argsort.py",
        "lambda: sorter.by_digits(bits), lambda",
        "lambda: indices, lambda",
        "algorithms/fragments/test_sort.py::test_keys_that_differ_only_in_their_last_bits[64-8-u4]",
    ),
    Mutation(
        "top-k drops the key just within its bound",
        "algorithms/fragments/threshold.py",
        "score <= limit",
        "score < limit",
        "algorithms/fragments/test_topk.py::test_of_a_fragment[256-16-8]",
    ),
)

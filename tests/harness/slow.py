"""The heavy sweeps, of which `make test` runs a sample. Their other cases are marked `slow`."""

import collections
import itertools

#: Every Nth case stays quick. N shares no factor with the number of targets, so that each occurs.
SWEEPS = {
    "algorithms/block/test_allreduce.py": {
        "test_every_span_and_stride": 2,
        "test_seeded_geometries_of_the_whole_block": 3,
        "test_seeded_ranges_behind_named_barriers": 3,
    },
    "algorithms/block/test_known_cases.py": {"test_values": 2},
    "algorithms/block/test_raking.py": {"test_every_length_of_run_and_ragged_rakers": 3},
    "algorithms/block/test_reduce.py": {"test_every_block_shape": 3, "test_every_operator": 3},
    "algorithms/block/test_scan.py": {"test_every_block_shape": 3, "test_every_operator": 3},
    "algorithms/block/test_tile_runs.py": {"test_rows_at_every_alignment": 3},
    "algorithms/block/test_tiles.py": {
        "test_16_bit_tiles_in_shared_memory_in_place": 3,
        "test_reduction_has_the_documented_grouping": 3,
        "test_scan_of_floats_has_the_documented_grouping": 3,
        "test_they_combine_in_the_type_of_dst": 3,
    },
    "algorithms/fragments/test_clusters.py": {"test_every_cluster_gives_the_same_bits": 3},
    "algorithms/fragments/test_reductions.py": {
        "test_every_layout_gives_the_same_bits": 3,
        "test_every_operator_and_method": 3,
        "test_every_option_of_a_scan": 3,
    },
    "algorithms/fragments/test_sort.py": {"test_every_layout": 3, "test_every_type": 3},
    "algorithms/fragments/test_topk.py": {
        "test_every_type": 3,
        "test_of_a_fragment": 3,
        "test_of_an_array": 3,
    },
    "algorithms/fragments/test_transfer.py": {"test_every_alignment": 2},
    "algorithms/grid/test_results.py": {
        "test_compound_operators_and_batches": 3,
        "test_every_layout_gives_the_same_bits": 3,
        "test_every_option_of_a_scan": 3,
        "test_every_shape_of_block": 3,
        "test_every_type_of_fragment": 5,
        "test_every_type_of_scalar": 5,
        "test_functions_that_do_not_commute": 3,
    },
    "algorithms/thread/test_load_store.py": {"test_load": 2, "test_store": 2},
    "algorithms/warp/test_batches.py": {"test_16_bit_values_that_share_words": 4, "test_every_operator": 4},
    "algorithms/warp/test_ordering.py": {"test_sort_every_key_type": 2, "test_topk_every_key_type": 2},
    "algorithms/warp/test_reduce.py": {
        "test_argmin_and_argmax": 4,
        "test_every_operator_and_width": 4,
        "test_valid_mask_and_head": 4,
    },
    "algorithms/warp/test_scan.py": {"test_every_operator": 3},
    "backends/control_flow/test_generated.py": {"test_a_generated_kernel": 2},
    "emulator/instructions/test_math.py": {"test_real_functions": 3},
    "emulator/memory/test_atomics.py": {"test_atomics_act_one_at_a_time": 2},
    "emulator/stock/test_jobs.py": {"test_result_is_numpys": 3},
    "intrinsics/test_fragment_arithmetic.py": {
        "test_every_operation_on_one_type": 3,
        "test_generated_expressions": 3,
    },
    "ops/test_operators.py": {"test_online_softmax": 5, "test_welford": 3},
    "project/test_benchmarks.py": {"test_numba_contender_matches_the_reference": 3},
    "project/test_examples.py": {
        "test_layer_norm_backward": 2,
        "test_norms": 3,
        "test_router_picks_only_experts_that_exist": 3,
    },
}


def slow_among(items):
    seen = collections.defaultdict(itertools.count)
    for item in items:
        path, name = item.nodeid.removeprefix("tests/").partition("::")[0], item.originalname
        if next(seen[path, name]) % SWEEPS.get(path, {}).get(name, 1):
            yield item

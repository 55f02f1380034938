"""The heavy sweeps, of which `make test` runs a sample. Their other cases are marked `slow`."""

import collections

#: Every Nth case stays quick. N shares no factor with the number of targets, so that those take turns.
SWEEPS = {
    "algorithms/block/test_allreduce.py": {
        "test_a_seeded_range_behind_one_named_barrier": 3,
        "test_seeded_geometries_of_the_whole_block": 5,
        "test_seeded_ranges_behind_named_barriers": 3,
    },
    "algorithms/block/test_raking.py": {"test_every_length_of_run_and_ragged_rakers": 3},
    "algorithms/block/test_reduce.py": {
        "test_every_block_shape": 5,
        "test_every_operator": 3,
        "test_wide_batches": 3,
    },
    "algorithms/block/test_scan.py": {"test_every_block_shape": 5, "test_every_operator": 3},
    "algorithms/block/test_tile_runs.py": {"test_rows_at_every_alignment": 3},
    "algorithms/block/test_tiles.py": {
        "test_16_bit_tiles_in_shared_memory_in_place": 5,
        "test_reduction_has_the_documented_grouping": 3,
        "test_scan_of_a_linear_recurrence": 3,
        "test_scan_of_floats_has_the_documented_grouping": 3,
        "test_they_combine_in_the_type_of_dst": 3,
    },
    "algorithms/fragments/test_clusters.py": {"test_every_cluster_gives_the_same_bits": 3},
    "algorithms/fragments/test_reductions.py": {
        "test_every_layout_gives_the_same_bits": 4,
        "test_every_operator_and_method": 5,
    },
    "algorithms/fragments/test_sort.py": {"test_every_layout": 5, "test_every_type": 5},
    "algorithms/fragments/test_topk.py": {
        "test_every_type": 5,
        "test_of_a_fragment": 5,
        "test_of_an_array": 5,
    },
    "algorithms/fragments/test_transfer.py": {"test_narrow_floats": 3},
    "algorithms/grid/test_results.py": {
        "test_every_layout_gives_the_same_bits": 3,
    },
    "algorithms/keyed/test_atomic_reduce.py": {
        "test_counting": 8,
        "test_every_layout_with_ragged_tiles_and_invalid_indices": 6,
        "test_every_operator_and_type": 27,
        "test_sums_of_16_bit_floats": 6,
    },
    "algorithms/keyed/test_exact_add.py": {
        "test_awkward_values_in_every_layout": 12,
        "test_values_are_converted_to_the_type_of_the_sums": 12,
    },
    "algorithms/thread/test_load_store.py": {"test_store": 4},
    "algorithms/warp/test_batches.py": {"test_16_bit_values_that_share_words": 4, "test_every_operator": 7},
    "algorithms/warp/test_reduce.py": {
        "test_argmin_and_argmax": 7,
        "test_every_operator_and_width": 7,
        "test_valid_mask_and_head": 7,
    },
    "algorithms/warp/test_scan.py": {
        "test_a_function_that_does_not_commute": 3,
        "test_every_combination_of_options_on_a_sum": 3,
        "test_every_operator": 5,
        "test_every_width": 3,
    },
    "arrays/keyed/test_bincount.py": {"test_every_type": 9},
    "arrays/test_everyday.py": {"test_float32": 7, "test_other_types_and_lengths": 22},
    "backends/control_flow/test_generated.py": {
        "test_a_generated_kernel": 4,
        "test_a_generated_kernel_with_fragments": 3,
    },
    "backends/test_imports.py": {
        "test_any_order_works_and_imports_only_the_compilers_used": 3,
        "test_the_simulator_runs_kernels_without_our_calls": 2,
    },
    "backends/test_in_kernels.py": {
        "test_fastmath_changes_no_bit_and_keeps_denormals": 2,
        "test_in_a_device_function": 4,
    },
    "emulator/gpu/test_option.py": {"test_cuda_visible_devices_can_hide_it": 3},
    "emulator/instructions/test_families.py": {"test_emulator_follows_the_model": 3},
    "emulator/instructions/test_math.py": {"test_complex_functions": 2, "test_real_functions": 3},
    "emulator/memory/test_atomics.py": {"test_atomics_act_one_at_a_time": 2},
    "emulator/memory/test_global_races.py": {"test_last_block_done": 2},
    "emulator/stock/test_jobs.py": {"test_result_is_numpys": 5},
    "emulator/threads/test_collective_faults.py": {
        "test_a_call_that_some_lanes_skip_is_reported": 4,
        "test_a_tile_that_differs_between_threads_is_reported": 3,
        "test_the_advice_fits_the_call": 2,
        "test_tiles_may_differ_between_blocks_but_not_within_one": 2,
    },
    "emulator/threads/test_schedules.py": {
        "test_blocks_that_only_count_share_a_step_limit": 2,
        "test_each_block_waits_for_the_one_before": 2,
        "test_threads_that_all_wait_are_found_long_before_the_step_limit": 3,
    },
    "functions/test_generated.py": {"test_chains": 21},
    "functions/test_moves.py": {"test_every_layout": 12, "test_every_type": 5, "test_constant_shifts": 4},
    "functions/test_ufuncs.py": {
        "test_a_loop_keeps_each_item_in_its_place": 4,
        "test_every_ufunc_gives_numpys_values": 11,
    },
    "functions/test_vocabulary.py": {
        "test_quantiles": 5,
    },
    "intrinsics/test_fragment_arithmetic.py": {
        "test_every_operation_on_one_type": 5,
        "test_generated_expressions": 3,
    },
    "intrinsics/test_fragment_errors.py": {"test_stopped": 4},
    "intrinsics/test_keyed_errors.py": {"test_stopped": 4},
    "intrinsics/test_result_types.py": {"test_the_values_of_every_pair": 11},
    "ops/test_operators.py": {"test_online_softmax": 5, "test_welford": 3},
    "project/test_benchmark_calls.py": {"test_the_check_takes_the_right_result_and_refuses_a_wrong_one": 13},
    "project/test_benchmarks.py": {
        "test_numba_contender_matches_the_reference": 13,
        "test_our_kernel_and_torch_pass_a_check_that_refuses_faults": 5,
    },
    "project/test_docs.py": {"test_samples_run": 4},
    "project/test_examples.py": {
        "test_benchmarked_kernels_stay_in_registers_and_float32": 4,
        "test_logsumexp": 3,
        "test_norms": 3,
        "test_recurrence": 3,
        "test_router_picks_only_experts_that_exist": 3,
    },
}


#: Most cases here compile a large kernel, so of a test that is not listed every seventh one stays quick.
HEAVY = (
    "algorithms/",
    "arrays/",
    "emulator/threads/",
    "functions/",
    "intrinsics/",
    "ops/",
    "project/test_example",
)

#: Every case of these is slow. Each takes several seconds.
ALWAYS = {
    "test_a_dispatchers_own_launches_when_compiled_and_when_loaded_from_disk",
    "test_a_notebook_shows_the_line_of_a_mistake",
    "test_a_pickled_kernel_is_lowered_for_the_target_of_the_process_that_loads_it",
    "test_a_projects_own_tests_pass",
    "test_an_mbarrier_waits_for_just_the_bytes_that_it_expects",
    "test_an_untested_numba_cuda_mlir_is_refused_only_at_its_own_launches",
    "test_an_untested_numba_cuda_mlir_is_refused_only_where_we_are_used",
    "test_auto_takes_device_arrays_once_there_is_a_gpu",
    "test_bools",
    "test_both_sides_of_the_first_levels",
    "test_compound_operators",
    "test_compound_operators_and_batches",
    "test_convolution",
    "test_cpp_contenders_compile_against_a_recent_cub",
    "test_dask_applies_a_function_on_a_cluster_of_processes",
    "test_dask_sum_has_the_bits_of_one_gpu",
    "test_differences",
    "test_every_option_of_a_scan",
    "test_every_shape_of_block",
    "test_every_type_of_fragment",
    "test_every_type_of_scalar",
    "test_exact_reductions",
    "test_flags_take_no_words",
    "test_float64_functions_of_many_items_are_loops_or_calls",
    "test_functions_that_do_not_commute",
    "test_functions_that_pick",
    "test_groups_may_loop_and_fastmath_changes_nothing",
    "test_interpolation",
    "test_it_runs_on_the_compiler_asked_for",
    "test_keywords",
    "test_layer_norm_backward",
    "test_many_items_sort_in_local_memory",
    "test_many_wide_keys_sort_in_local_memory",
    "test_mypy_refuses_the_commented_lines_and_no_other",
    "test_one_workspace_for_values_of_several_types",
    "test_other_schedules",
    "test_outputs_are_stored_only_on_request",
    "test_padding_after_a_mask_is_harmless",
    "test_patterns_accept_races_in_the_run_and_its_children",
    "test_robust_zscore",
    "test_run_gives_it_to_a_program_and_its_children",
    "test_short_columns_of_a_function_that_needs_many_registers",
    "test_slices_with_bounds_left_out",
    "test_the_bits_depend_on_the_data_alone",
    "test_the_disk_cache_serves_a_second_process_and_is_never_stale",
    "test_the_emulated_gpu_takes_device_arrays",
    "test_the_launchers_work_in_a_process_that_has_imported_nothing",
    "test_the_layout_suits_the_target_the_function_and_the_rows",
    "test_the_longest_rows",
    "test_the_most_elements_a_thread_can_hold",
    "test_the_programs_fail_if_copies_stay",
    "test_the_reference_has_each_signature_and_docstring",
    "test_the_workloads_run_and_agree_with_numpy",
    "test_their_ptx_and_errors_are_those_of_the_compiler_alone",
    "test_they_act_as_int64_in_every_call",
    "test_they_compare_exactly_with_any_scalar",
    "test_three_levels_with_every_option",
    "test_too_much_static_shared_memory_is_refused",
    "test_warn_lists_each_finding_once_whatever_the_filters_say",
    "test_welford_of_nan_and_infinity_is_numpys",
    "test_what_compiles_again",
    "test_where_numpy_raises_for_want_of_numbers",
}


def slow_among(items):
    tests = collections.defaultdict(list)
    for item in items:
        tests[item.nodeid.removeprefix("tests/").partition("::")[0], item.originalname].append(item)
    for (path, name), cases in tests.items():
        step = SWEEPS.get(path, {}).get(name, 7 if path.startswith(HEAVY) else 1)
        # The second case is the typical one: sm_90, or a size above the smallest.
        first = min(1, len(cases) - 1)
        yield from (case for index, case in enumerate(cases) if name in ALWAYS or (index - first) % step)

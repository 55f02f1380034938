"""The mistakes that `make mutations` makes in the emulator's checks."""

from .mutations import Mutation

MUTATIONS = (
    # Races, and accepting them
    Mutation(
        "a write to global memory forgets the readers",
        "emulator/memory/global_races.py",
        "for role in sorted(self.stamps):",
        "for role in [_WRITER]:",
        "emulator/memory/test_global_races.py::test_each_barrier_orders_exactly_its_own_threads[write_after_read]",
    ),
    Mutation(
        "a strong access of any scope is no race",
        "emulator/memory/global_races.py",
        "suspects &= shared_scope < Scope.GRID",
        "suspects &= shared_scope < Scope.BLOCK",
        "emulator/memory/test_global_races.py::test_atomics_whose_scope_is_too_narrow",
    ),
    Mutation(
        "an update forgets the read of an element that two threads share",
        "emulator/memory/pending_reads.py",
        "cells[1:] <= cells[:-1]",
        "cells[1:] < cells[:-1]",
        "emulator/memory/test_global_races.py::test_an_update_races_if_another_thread_also_reads_its_element",
    ),
    Mutation(
        "a relaxed load acquires",
        "emulator/memory/handoffs.py",
        "if reads and acquires:",
        "if reads:",
        "emulator/memory/test_global_races.py::test_a_flag_for_each_block[st.release.gpu-ld.relaxed.gpu-False]",
    ),
    Mutation(
        "an accepted race hides the others of its access",
        "emulator/memory/race_reports.py",
        "return_index=True)[1]).tolist():",
        "return_index=True)[1]).tolist()[:1]:",
        "emulator/memory/test_race_reports.py::test_an_accepted_race_does_not_hide_another_of_the_same_access",
    ),
    Mutation(
        "a pattern for one line accepts the races of the whole file",
        "emulator/acceptance.py",
        "line in (None, *numbers) and ",
        "",
        "emulator/memory/test_race_reports.py::test_the_report_gives_a_pattern_that_accepts_the_race",
    ),
    Mutation(
        "a mark after an `if` accepts the races inside it",
        "emulator/acceptance.py",
        "depth <= 0",
        "depth < 0",
        "emulator/memory/test_race_reports.py::test_a_load_that_was_merged_from_two_arms_is_near_their_if_and_is_accepted_in_an_arm",
    ),
    # Unwritten memory
    Mutation(
        "local memory starts as written",
        "emulator/memory/regions.py",
        "self.data.size, UNWRITTEN,",
        "self.data.size, 0,",
        "emulator/memory/test_unwritten.py::test_a_local_array",
    ),
    Mutation(
        "what a branch on unwritten memory chose is clean",
        "emulator/threads/taint.py",
        "pure_branch.written & join.live_in",
        "()",
        "emulator/memory/test_unwritten.py::test_what_a_branch_on_garbage_chose_is_garbage",
    ),
    # Waiting, and calls on which threads must agree
    Mutation(
        "a loop that searches is taken to be waiting",
        "emulator/ptx/waits.py",
        "if not self.carried & (deciding | operands):",
        "if not self.carried & operands:",
        "emulator/threads/test_schedules.py::test_a_search_that_polls_a_flag_is_not_taken_for_waiting",
    ),
    Mutation(
        "one syncthreads may be at two places",
        "emulator/threads/waiting.py",
        "if len(sites) < 2:",
        "if len(sites) < 3:",
        "emulator/threads/test_sync_faults.py::test_one_syncthreads_at_two_places",
    ),
    Mutation(
        "a block's threads may differ in initial",
        "emulator/threads/claims.py",
        "np.searchsorted(blocks, blocks)",
        "np.arange(threads.size)",
        "emulator/threads/test_claims.py::test_an_initial_that_differs_between_threads[int8]",
    ),
    Mutation(
        "a claim compares lanes of different masks",
        "emulator/threads/claims.py",
        "Teams(threads, values[0])",
        "Teams(threads)",
        "emulator/threads/test_claims.py::test_lanes_must_agree_only_with_those_of_their_mask_and_warp",
    ),
    Mutation(
        "an mbarrier does not wait for its bytes",
        "emulator/threads/mbarriers.py",
        "if due <= 0 and not owed:",
        "if due == 0 and change & _MAX_COUNT:",
        "emulator/threads/test_clusters.py::test_an_mbarrier_waits_for_just_the_bytes_that_it_expects",
    ),
)

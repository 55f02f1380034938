"""The mistakes that `make mutations` makes in atomic reductions, exact sums and `bincount`."""

from .mutations import Mutation

MUTATIONS = (
    # atomic_reduce
    Mutation(
        "lanes are matched on half of their address",
        "algorithms/keyed/merging.py",
        " & match_any(high, mask)",
        "",
        "algorithms/keyed/test_atomic_reduce.py::test_divergent_callers_with_different_arrays",
    ),
    Mutation(
        "a table is flushed before it is filled",
        "algorithms/keyed/fragments.py",
        "self._sync_table()\n        self._flush(",
        "self._flush(",
        "algorithms/keyed/test_atomic_reduce.py::test_counting_under_other_schedules",
    ),
    Mutation(
        "a group goes on before its updates are done",
        "algorithms/keyed/fragments.py",
        "self._flush(keys, spread)\n        thread.sync()",
        "self._flush(keys, spread)",
        "algorithms/keyed/test_atomic_reduce.py::test_fragments_take_effect_in_program_order[block]",
    ),
    Mutation(
        "an addition flushes a denormal element beside a small value",
        "algorithms/keyed/operators.py",
        "2.0**-101",
        "2.0**-126",
        "algorithms/keyed/test_atomic_reduce.py::test_a_denormal_element_is_kept_beside_a_value_of_any_size",
    ),
    Mutation(
        "negative floats are ordered as their bits are",
        "algorithms/keyed/operators.py",
        "atomics.fetch(at, opposite, unsigned)",
        "atomics.fetch(at, verb, unsigned)",
        "algorithms/keyed/test_atomic_reduce.py::test_every_operator_and_type[max-f4-scalars]",
    ),
    # Exact sums, their rounding, and bincount
    Mutation(
        "a carry does not carry in turn",
        "algorithms/keyed/limbs.py",
        'return address, _overflows(atomics.fetch(Pointer.to(space, address), "add", unit), unit)',
        'return address, _overflows(atomics.fetch(Pointer.to(space, address), "add", unit), unit.like(0))',
        "algorithms/keyed/test_exact_add.py::test_a_carry_may_carry_in_turn[1-f4-scalars]",
    ),
    Mutation(
        "a denormal is added at half its value",
        "algorithms/keyed/limbs.py",
        'biased.apply("max", 1)',
        "biased",
        "algorithms/keyed/test_exact_add.py::test_awkward_values_in_every_layout[scalars-f4]",
    ),
    Mutation(
        "a tile's digits leave too little room for their sum",
        "algorithms/keyed/digits.py",
        "32 - (count - 1)",
        "33 - (count - 1)",
        "algorithms/keyed/test_exact_add.py::test_a_slot_holds_a_whole_tile_of_the_largest_digits[f8-2048]",
    ),
    Mutation(
        "rounding forgets the lowest digits",
        "arrays/keyed/rounding.py",
        "before.recent | before.is_inexact",
        "before.recent",
        "arrays/keyed/test_exact_result.py::test_ties_and_their_neighbours_at_every_position[numpy-f8]",
    ),
    Mutation(
        "rounding to float32 forgets the third digit",
        "arrays/keyed/rounding.py",
        " | np.minimum(rest & _DIGIT, 1)",
        "",
        "arrays/keyed/test_exact_result.py::test_ties_and_their_neighbours_at_every_position[numpy-f4]",
    ),
    Mutation(
        "bincount clears its sums only for the first pass",
        "arrays/keyed/bincount.py",
        "device.gpu.clear(sums, device.stream)",
        "first or device.gpu.clear(sums, device.stream)",
        "arrays/keyed/test_bincount.py::test_bincount_in_several_passes_and_pieces[f4]",
    ),
)

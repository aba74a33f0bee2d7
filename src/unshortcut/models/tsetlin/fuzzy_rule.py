"""The learning rule for fuzzy clauses (Hnilov 2025), on a batch of examples at a time.

A fuzzy clause's vote starts at a tolerance, and each false literal subtracts 1. All examples of a
batch are evaluated on the same clauses, and their feedback is summed. A batch of one is the
published rule.

The cost of an example depends only on its present features: its votes are gathered from them, and
its feedback is added to them. The feedback for absent features follows from the batch's total, in
one pass over the automata. Large arrays are flat, with a value for each clause of each feature in
turn.
"""

from functools import lru_cache
from math import lcm
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from unshortcut.models.tsetlin.compiling import compile_loop, get_row

INCLUDED = 220  # an automaton counts from 0 to 255, and includes its literal from here on
WINDOWS = 2**16  # the offsets in the noise table at which a step's draws can start
NOISE_RANGE = 2**15
LANES = 256  # the fewest automata that are updated together


class Rule(NamedTuple):
    """The hyperparameters that the compiled code is specialized on."""

    threshold: float
    tolerance: int
    literal_budget: int | None  # a clause within it includes the true literals of its examples
    forget_probability: float  # of each literal, in a clause that failed to vote


class State(NamedTuple):
    """The automata of all clauses, and the values that are derived from them."""

    positive: Array  # uint8: the automata of the features
    negated: Array  # and of their negations
    effects: Array  # int8: what a feature's presence adds to a clause's vote
    positive_counts: Array  # int32 (clauses,): the positive literals that it includes
    sizes: Array  # and all that it includes


class Batch(NamedTuple):
    """The examples of one step."""

    starts: Array  # uint32 (examples + 1,): where each one's features begin in the list of all
    targets: Array  # int8 (examples, clauses): 1 if it should vote, -1 if it should not, else 0
    vote_offsets: Array  # (examples,): added to its class's margin
    draws: Array  # (examples, clauses): uniform, and they decide which get feedback
    window: Array  # where its draws start in the table of noise


class Feedback(NamedTuple):
    """The feedback of a batch, summed over its examples."""

    # Both are int16, and hold the increments of false literals and then any of true ones.
    where_present: tuple[Array, ...]  # over the examples that have each feature
    totals: tuple[Array, ...]  # by clause, over all
    failures: Array  # int32 (clauses,): how often a clause should have voted and did not


def build_state(positive: Any, negated: Any) -> State:
    """Return the state of the NumPy automata `positive` and `negated`, each features by clauses."""
    includes_positive, includes_negated = (
        (side >= INCLUDED).astype("int8") for side in (positive, negated)
    )
    positive_counts, sizes = (
        side.sum(axis=0, dtype="int32")
        for side in (includes_positive, includes_positive + includes_negated)
    )
    return State(
        positive.flatten(),
        negated.flatten(),
        (includes_positive - includes_negated).ravel(),
        positive_counts,
        sizes,
    )


def gather_feedback(state: State, batch: Batch, features: Array, rule: Rule) -> Feedback:
    """Return the feedback of `batch`. `features` has the feature indices of all examples."""
    clauses = len(state.sizes)
    sizes = state.sizes
    max_votes = jnp.where(sizes > 0, jnp.minimum(sizes, rule.tolerance), rule.tolerance)

    def add_example(example: Array, sums: Feedback) -> Feedback:
        start = get_row(batch.starts, example)
        end = get_row(batch.starts, example + 1)

        def add_effect(feature_index: Array, partial_votes: Array) -> Array:
            return partial_votes + _get_slice(
                state.effects, get_row(features, feature_index) * clauses, clauses
            )

        votes = jnp.maximum(
            lax.fori_loop(start, end, add_effect, max_votes - state.positive_counts), 0
        )
        targets = get_row(batch.targets, example)
        margin = get_row(batch.vote_offsets, example) + (votes * targets).sum()
        probability = (1 - jnp.clip(margin / rule.threshold, -1, 1)) / 2
        directions = targets * (get_row(batch.draws, example) < probability)
        # A false literal that is left out steps down in a clause that is right to vote, else up.
        increments = [(-directions * (votes > 0)).astype(jnp.int16)]
        if rule.literal_budget is not None:
            increments.append(
                ((increments[0] < 0) & (sizes <= rule.literal_budget)).astype(jnp.int16)
            )
        end = jnp.where((increments[0] != 0).any(), end, start)

        def add_to_features(sums: Array, increment: Array) -> Array:
            # The offset is in the loop's carry, so that XLA updates the values in place.
            def add(feature_index: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
                sums, offset = carry
                added = _set_slice(sums, offset, _get_slice(sums, offset, clauses) + increment)
                return added, get_row(features, feature_index + 1) * clauses

            return lax.fori_loop(start, end, add, (sums, get_row(features, start) * clauses))[0]

        return Feedback(
            tuple(map(add_to_features, sums.where_present, increments)),
            tuple(map(jnp.add, sums.totals, increments)),
            sums.failures + ((directions > 0) & (votes == 0)),
        )

    kinds = 1 + (rule.literal_budget is not None)
    sums, totals = (
        (jnp.zeros(size, jnp.int16),) * kinds for size in (len(state.positive), clauses)
    )
    initial_feedback = Feedback(sums, totals, jnp.zeros(clauses, jnp.int32))
    return lax.fori_loop(
        jnp.uint32(0), jnp.uint32(len(batch.targets)), add_example, initial_feedback
    )


def update_automata(
    automata: Array, as_false: Array, as_true: Array | int, forgotten: Array
) -> Array:
    """Return `automata` after the increments for false and true literals, and any forgetting."""
    states = automata.astype(jnp.int16)
    incremented = jnp.where(states < INCLUDED, jnp.minimum(states + as_false, INCLUDED), states)
    return jnp.clip(incremented + as_true - forgotten, 0, 255).astype(jnp.uint8)


def apply_feedback(
    state: State, feedback: Feedback, noise: Array, window: Array, rule: Rule
) -> State:
    """Return the new state. From `window` on, `noise` has a draw for each automaton."""
    clauses = len(state.sizes)
    size = len(state.positive)
    lanes = lcm(clauses, LANES)
    by_clause = *jnp.divmod(feedback.failures * rule.forget_probability, 1), *feedback.totals
    whole_steps, part, *totals = (jnp.tile(values, lanes // clauses) for values in by_clause)
    whole_steps = whole_steps.astype(jnp.int16)
    part = (part * NOISE_RANGE).astype(jnp.int16)

    def update(_: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
        positive, negated, effects, positive_counts, negated_counts, offset = carry
        present = [_get_slice(sums, offset, lanes) for sums in feedback.where_present]
        absent = [total - present_sum for total, present_sum in zip(totals, present, strict=True)]

        def update_side(
            automata: Array, as_false: list[Array], as_true: list[Array], draws: Array
        ) -> Array:
            forgotten = whole_steps + (_get_slice(noise, draws, lanes) < part)
            new = update_automata(
                _get_slice(automata, offset, lanes), as_false[0], sum(as_true[1:]), forgotten
            )
            return _set_slice(automata, offset, new)

        positive = update_side(positive, absent, present, window + offset)
        negated = update_side(negated, present, absent, window + offset + size)
        includes_positive, includes_negated = (
            _get_slice(side, offset, lanes) >= INCLUDED for side in (positive, negated)
        )
        effects = _set_slice(effects, offset, includes_positive.astype(jnp.int8) - includes_negated)
        return (
            positive,
            negated,
            effects,
            positive_counts + includes_positive,
            negated_counts + includes_negated,
            offset + lanes,
        )

    zeros = jnp.zeros(lanes, jnp.int32)
    start = *state[:3], zeros, zeros, jnp.uint32(0)
    positive, negated, effects, *counts, _ = lax.fori_loop(0, size // lanes, update, start)
    positive_counts, negated_counts = (
        by_lane.reshape(-1, clauses).sum(axis=0) for by_lane in counts
    )
    return State(positive, negated, effects, positive_counts, positive_counts + negated_counts)


@lru_cache(maxsize=16)
def build_learner(rule: Rule) -> Any:
    """Return the compiled function that learns from several batches."""

    def train_batches(
        state: State, batches: Batch, batch_count: Array, features: Array, noise: Array
    ) -> State:
        """Learn the first `batch_count` batches. Fixed shapes need only one compilation."""

        def train_batch(index: Array, current_state: State) -> State:
            batch = Batch(*(get_row(part, index) for part in batches))
            feedback = gather_feedback(current_state, batch, features, rule)
            return apply_feedback(current_state, feedback, noise, batch.window, rule)

        return lax.fori_loop(jnp.uint32(0), batch_count, train_batch, state)

    return compile_loop(train_batches)


def _get_slice(array: Array, start: Array, size: int) -> Array:
    return lax.dynamic_slice_in_dim(array, start, size)


def _set_slice(array: Array, start: Array, values: Array) -> Array:
    return lax.dynamic_update_slice_in_dim(array, values, start, 0)

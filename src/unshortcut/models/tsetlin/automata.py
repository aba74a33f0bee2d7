"""The learning rule for the clauses of one class (Yadav et al. 2022, tables 1 and 2).

A literal is a feature or its negation. Each pair of a clause and a literal has a Tsetlin automaton:
one byte, whose top bit is the action "include". Literals are laid out in 8 planes, and packing puts
plane k into bit k, so that packing and unpacking are vector operations.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from unshortcut.models.tsetlin.compiling import get_row, set_row

PLANES = 8
WINDOWS = 2**16  # the offsets in the noise table at which one clause's draws can start
_BITS = tuple(1 << plane for plane in range(PLANES))


class Rule(NamedTuple):
    """The hyperparameters that the compiled code is specialized on. `threshold` is T."""

    threshold: int
    weighted: bool = True
    boost: bool = True
    literal_budget: int | None = None
    is_sequential: bool = True  # update only the selected clauses, in turn; False suits a GPU


class State(NamedTuple):
    """The clauses of one class. Even clauses have positive polarity, and odd ones negative."""

    automata: Array  # uint8 (clauses, PLANES, width)
    include: Array  # uint8 (clauses, width): their top bits, packed, since every step reads them
    weights: Array  # int32 (clauses,)


class FeedbackNoise(NamedTuple):
    """The random numbers and masks that are constant over a chunk of examples."""

    noise: Array  # uint8: each is 1 with probability 1/s. A clause's draws are a window of it.
    is_active: Array  # bool (clauses,): False for a clause that has been dropped out
    literal_mask: Array  # uint8 (width,): the packed literals that are not padding


class Feedback(NamedTuple):
    """The feedback of each clause, or of one: its type, its output and its offset in the noise."""

    type_i: Array  # else type II
    fired: Array
    window: Array


def hash_integers(x: Array) -> Array:
    """Return a 32-bit hash (Wellons's "lowbias32"), which is far cheaper than jax.random."""
    x = (x ^ (x >> 16)) * jnp.uint32(0x7FEB352D)
    x = (x ^ (x >> 15)) * jnp.uint32(0x846CA68B)
    return x ^ (x >> 16)


def draw_clause_randoms(key: Array, clauses: int) -> tuple[Array, Array]:
    """Return each clause's uniform number for receiving feedback, and its offset in the noise."""
    draws = hash_integers(hash_integers(lax.iota(jnp.uint32, clauses)) ^ key)
    return (draws >> 8) / 2**24, hash_integers(draws) % WINDOWS


def update_clause(
    automata: Array, false_literals: Array, feedback: Feedback, noise: Array, boost: bool
) -> Array:
    """Return the automata of one clause after Type I (table 1) or Type II (table 2) feedback.

    Type I: if the clause outputs 1, its true literals move towards "include", and all others move
    towards "exclude" with probability 1/s. Type II applies only to a clause that outputs 1, and
    moves its false literals towards "include". `false_literals` is packed.
    """
    bit = jnp.array(_BITS, jnp.uint8)[:, None]
    # One comparison picks the literals to increment. No single bit equals 3, so that picks none.
    is_incremented = false_literals & bit == jnp.where(
        feedback.type_i, jnp.uint8(3) * ~feedback.fired, bit
    )
    draws = lax.dynamic_slice(noise, [feedback.window], [automata.size])
    draws = draws.reshape(automata.shape) & feedback.type_i.astype(jnp.uint8)
    increment = jnp.uint8(1) if boost else 1 - draws
    return jnp.where(
        is_incremented,
        jnp.minimum(automata, 255 - increment) + increment,
        jnp.maximum(automata, draws) - draws,
    )


def pack_include_bits(automata: Array) -> Array:
    """Return the actions of `automata`, with plane k in bit k."""
    packed = automata[..., 0, :] >> 7
    for plane in range(1, PLANES):
        packed |= (automata[..., plane, :] & 128) >> (7 - plane)
    return packed


def train_step(
    state: State,
    false_literals: Array,
    is_class: Array,
    key: Array,
    noise: FeedbackNoise,
    rule: Rule,
    vote_offset: Array | int = 0,
) -> State:
    """Learn from one example, of this class or drawn as a counter-example to it.

    `vote_offset` is added to the class's vote sum, and implements a logit offset.
    """
    clauses = len(state.weights)
    is_positive = lax.iota(jnp.uint32, clauses) % 2 == 0
    violations = lax.reduce(state.include & false_literals, jnp.uint8(0), lax.bitwise_or, [1])
    fired = (violations == 0) & noise.is_active

    vote = vote_offset + jnp.sum(jnp.where(is_positive, state.weights, -state.weights) * fired)
    margin = jnp.clip(jnp.where(is_class, vote, -vote), -rule.threshold, rule.threshold)
    uniform, window = draw_clause_randoms(key, clauses)
    type_i = is_positive == is_class
    if rule.literal_budget is not None:  # a clause over the budget gets only Type Ib feedback
        sizes = lax.population_count(state.include & noise.literal_mask).sum(
            axis=1, dtype=jnp.int32
        )
        fired &= ~type_i | (sizes <= rule.literal_budget)
    is_selected = (uniform < (rule.threshold - margin) / (2 * rule.threshold)) & noise.is_active
    is_selected &= type_i | fired

    update = _update_sequentially if rule.is_sequential else _update_in_parallel
    state = update(
        state, false_literals, is_selected, Feedback(type_i, fired, window), noise.noise, rule.boost
    )
    change = jnp.where(type_i, 1, -1) * (is_selected & fired & rule.weighted)
    return state._replace(weights=jnp.maximum(state.weights + change, 1))


def _update_in_parallel(
    state: State,
    false_literals: Array,
    is_selected: Array,
    feedback: Feedback,
    noise: Array,
    boost: bool,
) -> State:
    update_clauses = jax.vmap(
        lambda clause, feedback: update_clause(clause, false_literals, feedback, noise, boost)
    )
    automata = jnp.where(
        is_selected[:, None, None], update_clauses(state.automata, feedback), state.automata
    )
    return state._replace(automata=automata, include=pack_include_bits(automata))


def _update_sequentially(
    state: State,
    false_literals: Array,
    is_selected: Array,
    feedback: Feedback,
    noise: Array,
    boost: bool,
) -> State:
    def append_selected(clause: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        queue, length = carry
        return set_row(queue, length, clause), length + get_row(is_selected, clause)

    # The clause index is in the loop's carry. XLA then sees that the same row is read and
    # written, and updates it in place.
    def update(queue_index: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        automata, include, clause = carry
        clause_feedback = Feedback(*(get_row(part, clause) for part in feedback))
        row = lax.dynamic_slice_in_dim(automata, clause, 1)
        automata = set_row(
            automata, clause, update_clause(row, false_literals, clause_feedback, noise, boost)
        )
        return (
            automata,
            set_row(include, clause, pack_include_bits(get_row(automata, clause))),
            get_row(queue, queue_index + 1),
        )

    # Unsigned, so that JAX adds no check for an index from the end.
    zero = jnp.uint32(0)
    empty = jnp.zeros(len(is_selected), jnp.uint32)
    queue, length = lax.fori_loop(
        zero, jnp.uint32(len(is_selected)), append_selected, (empty, zero)
    )
    automata, include, _ = lax.fori_loop(zero, length, update, (*state[:2], queue[0]))
    return state._replace(automata=automata, include=include)

"""The learning rule, against the paper's tables and a plain NumPy version of them."""

import os
import subprocess
import sys

import jax
import numpy as np
import pytest
from scipy.sparse import csr_array

from unshortcut.models.tsetlin import automata
from unshortcut.models.tsetlin.automata import PLANES, WINDOWS, FeedbackNoise, Rule, State
from unshortcut.models.tsetlin.exact_training import Layout, build_learner

FEATURES = 50
LAYOUT = Layout(FEATURES)


def locate_literals():
    """Where the plain and the negated literal of each feature sit among a clause's automata."""
    return np.arange(FEATURES) + np.array([[0], [PLANES // 2 * LAYOUT.width]])


def train_jitted(counters, weights, rows, is_class, keys, noise, is_active, rule):
    """The compiled loop that training uses, on counters of shape (clauses, 2, features)."""
    padded = np.zeros((len(counters), PLANES * LAYOUT.width), np.uint8)
    padded[:, locate_literals()] = counters
    padded = padded.reshape(len(counters), PLANES, -1)
    state = jax.device_put(
        State(padded, automata.pack_include_bits(padded), weights.astype(np.int32))
    )
    false = LAYOUT.pack_false_literals(csr_array(rows))
    chance = FeedbackNoise(noise.astype(np.uint8), is_active, LAYOUT.literal_mask)
    head_starts = np.zeros(len(rows), np.int32)
    after = build_learner(rule)(
        state, false, is_class, head_starts, keys, np.int32(len(rows)), chance
    )
    counters = (
        np.asarray(after.automata).reshape(len(counters), -1)[:, locate_literals()].astype(int)
    )
    assert np.array_equal(LAYOUT.unpack_includes(np.asarray(after.include)), counters >= 128)
    return counters, np.asarray(after.weights)


def train_reference(counters, weights, rows, is_class, keys, noise, is_active, rule):
    counters = counters.copy()
    weights = weights.copy()
    limit = rule.threshold
    signs = np.resize([1, -1], len(weights))
    for row, expected, key in zip(rows, is_class, keys, strict=True):
        true = np.array([row, ~row])
        fired = np.array([true[states >= 128].all() for states in counters]) & is_active
        vote = np.clip((signs * weights * fired).sum(), -limit, limit)
        chance = (limit - vote if expected else limit + vote) / (2 * limit)
        uniform, window = map(np.asarray, automata.draw_clause_randoms(key, len(weights)))
        for clause in np.flatnonzero((uniform < chance) & is_active):
            states = counters[clause]
            drawn = noise[window[clause] + locate_literals()]
            if (signs[clause] > 0) == expected:  # table 1
                if fired[clause] and (states >= 128).sum() <= (rule.literal_budget or np.inf):
                    states += true & (rule.boost | ~drawn)
                    states -= ~true & drawn
                    weights[clause] += rule.weighted
                else:
                    states -= drawn
            elif fired[clause]:  # table 2
                states += ~true & (states < 128)
                weights[clause] = max(weights[clause] - rule.weighted, 1)
            np.clip(states, 0, 255, out=states)
    return counters, weights


def draw_noise(rng, examples, s):
    keys = rng.integers(2**32, size=examples, dtype=np.uint32)
    return keys, rng.random(WINDOWS + PLANES * LAYOUT.width) < 1 / s


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rule", "s", "dropout"),
    [
        (Rule(30), 2, 0),
        (Rule(30), 1, 0),
        (Rule(5, weighted=False, boost=False), 3.9, 0.3),
        (Rule(30, literal_budget=6), 10, 0),
        (Rule(30, boost=False, literal_budget=6, is_sequential=False), 3, 0.3),  # as on a GPU
    ],
)
def test_the_jitted_steps_equal_numpy_given_the_same_draws(rule, s, dropout):
    rng = np.random.default_rng(0)
    rows = rng.random((300, FEATURES)) < 0.1
    rows[:, 0] = rng.random(300) < 0.5
    counters = rng.choice(
        [0, 1, 126, 127, 128, 255], (20, 2, FEATURES), p=[0.3, 0.1, 0.1, 0.48, 0.01, 0.01]
    )
    arguments = (counters, np.ones(20, int), rows, rows[:, 0], *draw_noise(rng, 300, s))
    is_active = rng.random(20) >= dropout
    ours = train_jitted(*arguments, is_active, rule)
    expected = train_reference(*arguments, is_active, rule)
    assert (expected[0] != counters)[is_active].mean() > 0.3
    assert np.array_equal(ours[0], expected[0])
    assert np.array_equal(ours[1], expected[1])


@pytest.mark.parametrize("s", [1, 1.5, 4, 20])
@pytest.mark.parametrize("is_class", [True, False])
def test_feedback_comes_at_the_rates_of_the_papers_tables(s, is_class):
    rng = np.random.default_rng(0)
    count = 8000
    row = np.arange(FEATURES) % 2 == 0
    true = np.array([row, ~row])
    before = rng.integers(1, 127, (count, 2, FEATURES))
    before[:, true] = rng.integers(1, 255, (count, FEATURES))  # included and excluded alike
    fires = np.arange(count) % 4 < 2  # equally many of each polarity, so the vote is 0
    before[~fires, 1, 0] = 200
    keys, noise = draw_noise(rng, 1, s)
    arguments = (row[None], np.array([is_class]), keys, noise, np.ones(count, bool))
    after, weights = train_jitted(before, np.full(count, 5), *arguments, Rule(100, boost=False))
    moved = after - before
    first = (np.arange(count) % 2 == 0) == is_class

    def compute_rate(clauses, literals):
        """At a vote of 0, half of the clauses get feedback."""
        return 2 * moved[clauses][:, literals].mean()

    assert compute_rate(first & fires, true) == pytest.approx((s - 1) / s, rel=0.08)
    assert compute_rate(first & fires, ~true) == pytest.approx(-1 / s, rel=0.08)
    assert compute_rate(first & ~fires, true) == pytest.approx(-1 / s, rel=0.08)
    assert compute_rate(first & ~fires, ~true) == pytest.approx(-1 / s, rel=0.08)
    assert compute_rate(~first & fires, ~true) == pytest.approx(1, rel=0.08)
    assert not moved[~first & fires][:, true].any()
    assert not moved[~first & ~fires].any()
    assert (weights - 5 == np.where(first, 1, -1) * (fires & moved.any(axis=(1, 2)))).all()


FINGERPRINT = """
import hashlib, os, sys
if sys.argv[1] == "one":
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    from unshortcut.models.tsetlin import exact_training
    exact_training._threads = lambda: 1
import numpy as np, unshortcut as us
X = np.random.default_rng(0).random((400, 30)) < 0.3
for seed in (0, 1):
    votes = us.TsetlinMachine(40, 50, 3, 2, seed).fit(X, X[:, :3].sum(axis=1)).votes(X)
    print(hashlib.sha256(votes.tobytes()).hexdigest())
"""


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux to pin one core")
@pytest.mark.exhaustive
def test_the_seed_decides_the_model_and_the_thread_count_does_not():
    item, many = (
        subprocess.check_output([sys.executable, "-c", FINGERPRINT, cores], text=True).split()
        for cores in ("one", "all")
    )
    assert item == many
    assert item[0] != item[1]

"""Fuzzy clauses: the rule against a plain version of its description, and the rules in words."""

import json
import re
from itertools import permutations

import numpy as np
import pytest
from scipy.sparse import csr_array

import unshortcut as us
from tests.skewed import UNSKEWED_ROWS, generate_skewed_rows, measure_cue_effect
from tests.support import run_command
from unshortcut.models.tsetlin import compiling, exact_training
from unshortcut.models.tsetlin.clauses import Clauses
from unshortcut.models.tsetlin.fuzzy_clauses import FuzzyClauses
from unshortcut.models.tsetlin.fuzzy_rule import (
    LANES,
    NOISE_RANGE,
    WINDOWS,
    Batch,
    Rule,
    build_learner,
    build_state,
)


def train_reference(states, batches, noise, rule):
    """One example at a time, and one clause at a time."""
    states = states.astype(int)
    for (row,), (sides,), (margin,), (draws,), window in zip(*batches, strict=True):
        true = np.array([row, ~row])
        included = states >= 220
        sizes = included.sum(axis=(0, 2))
        votes = [
            max(min(size or rule.tolerance, rule.tolerance) - (included[:, c] & ~true).sum(), 0)
            for c, size in enumerate(sizes)
        ]
        margin = np.clip(margin + sides @ votes, -rule.threshold, rule.threshold)
        drawn = noise[window : window + states.size].reshape(2, LANES, -1).swapaxes(1, 2)
        drawn = drawn < rule.forget_probability * NOISE_RANGE
        for c in np.flatnonzero(draws < (rule.threshold - margin) / (2 * rule.threshold)):
            left_out = ~true & ~included[:, c]
            if sides[c] > 0 and votes[c]:
                states[:, c] += true * (sizes[c] <= (rule.literal_budget or -1))
                states[:, c] -= left_out
            elif sides[c] > 0:
                states[:, c] -= drawn[:, c]
            elif sides[c] < 0 and votes[c]:
                states[:, c] += left_out
        states = states.clip(0, 255)
    return states


@pytest.mark.parametrize("rule", [Rule(16.0, 12, 40, 0.125), Rule(4.0, 8, None, 0.25)])
def test_batches_of_one_equal_the_rule_as_it_is_described(rule):
    rng = np.random.default_rng(0)
    states = rng.choice([0, 218, 219, 220, 255], (2, 4, LANES), p=[0.1, 0.3, 0.58, 0.015, 0.005])
    rows = rng.random((300, 1, LANES)) < 0.2
    sides = rng.integers(-1, 2, (300, 1, 4), np.int8)
    head_starts = rng.integers(-2, 3, (300, 1)).astype(np.float32)
    draws = rng.random((300, 1, 4), np.float32)
    rest = sides, head_starts, draws, rng.integers(WINDOWS, size=300, dtype=np.uint32)
    noise = rng.integers(NOISE_RANGE, size=WINDOWS + states.size, dtype=np.int16)
    expected = train_reference(states, (rows, *rest), noise, rule)
    assert (expected != states).mean() > 0.5

    sparse_rows = csr_array(rows[:, 0])
    starts = np.column_stack([sparse_rows.indptr[:-1], sparse_rows.indptr[1:]]).astype(np.uint32)
    state = build_state(*states.astype(np.uint8).swapaxes(1, 2))
    state = build_learner(rule)(
        state, Batch(starts, *rest), np.uint32(300), sparse_rows.indices.astype(np.uint32), noise
    )
    assert np.array_equal(np.array(state[:2]).reshape(2, LANES, 4).swapaxes(1, 2), expected)


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 1])
def test_votes_from_packed_words_are_those_of_a_plain_count(share):
    rng = np.random.default_rng(0)
    included = rng.random((3, 7, 2, 600)) < rng.choice([0, 0.02, 1], (3, 7, 2, 1))
    include = np.stack([Clauses.pack(items) for items in included], axis=2)
    clauses = FuzzyClauses(include, np.ones((3, 7), np.int32), 1.0, 400)
    rows = rng.random((9, 600)) < share
    false = (included & ~np.stack([rows, ~rows], axis=1)[:, None, None]).sum(axis=(3, 4))
    assert np.array_equal(
        clauses.compute_clause_votes(csr_array(rows)), np.maximum(clauses.max_votes - false, 0)
    )


def test_a_words_part_is_its_shapley_value():
    included = (
        np.random.default_rng(0).random((2, 4, 2, 5)) < 0.4
    )  # classes, clauses, sign, feature
    include = np.stack([Clauses.pack(items) for items in included], axis=2)
    clauses = FuzzyClauses(include, np.ones((2, 4), np.int32), 1.0, 2)
    gains = np.zeros((5, 2))
    for order in permutations(range(5)):
        growing = np.tri(6, 5, -1, bool)[:, np.argsort(order)]
        gains[list(order)] += np.diff(clauses.votes(csr_array(growing)), axis=0) / 120
    assert gains.any()
    assert clauses.compute_shapley_values(csr_array(np.ones((1, 5), bool))) == pytest.approx(gains)


ROWS = generate_skewed_rows(1500)
SMALL = {"clauses": 2, "slack": 6, "epochs": 8, "encoder": None}


@pytest.fixture(scope="module")
def model():
    return us.FuzzyTsetlinClassifier(**SMALL).fit(ROWS["text"], ROWS["label"])


def test_the_printed_rules_are_the_whole_model(model):
    book = model.rules({"marker": ["Zorp"]})
    texts = UNSKEWED_ROWS["text"].head(200)
    assert len(book.rules) == book.count == 4
    assert {"marker": ["zorp"]} in [rule.concepts for rule in book.rules]

    def votes(text, label):
        has = set(text.split())
        return sum(
            max(rule.vote - len({*rule.positive_terms} - has) - len({*rule.negated_terms} & has), 0)
            for rule in book.rules
            if rule.label == label
        )

    assert model.votes(texts).tolist() == [[votes(text, n) for n in "01"] for text in texts]
    explained = model.explain(texts[0])
    assert explained.base + sum(w.weight for w in explained.words) == pytest.approx(
        explained.margin
    )


def test_a_struck_word_no_longer_moves_it_and_the_command_shows_the_cost(model, tmp_path):
    assert measure_cue_effect(model.predict) > 20
    assert measure_cue_effect(model.without("zorp").predict) == 0
    model.save(tmp_path / "model")
    UNSKEWED_ROWS.write_csv(tmp_path / "rows.csv")
    (tmp_path / "concepts.yaml").write_text("marker: {keywords: [zorp]}")
    audit = "--data", tmp_path / "rows.csv", "--concept-file", tmp_path / "concepts.yaml"
    done = run_command("explain", tmp_path / "model", "--strike", "zorp", *audit, "--json")
    result = json.loads(done.stdout)
    assert "zorp" not in str(result["rules"])
    assert result["audit"]["changes"][0]["outcome"] == "better"
    assert result["audit"]["baseline"]["accuracy"] == pytest.approx(
        100 * model.score(UNSKEWED_ROWS["text"], UNSKEWED_ROWS["label"])
    )
    output = run_command(
        "explain", tmp_path / "model", *audit, "--html", tmp_path / "rules.html"
    ).stdout
    assert output.startswith("The whole model: 4 rules")
    page = (tmp_path / "rules.html").read_text("utf-8")
    assert page.count('class="rule"') == 4
    assert re.search(r"<bdi>marker</bdi>: <bdi>[^<]*zorp", page)
    assert (
        "Did you mean 'zorp'"
        in run_command("explain", tmp_path / "model", "--strike", "zorb").stderr
    )


def test_it_is_saved_and_loaded_by_its_own_class_alone(model, tmp_path):
    model.save(tmp_path)
    loaded = us.FuzzyTsetlinClassifier.load(tmp_path)
    assert loaded.get_params() == model.get_params()
    assert np.array_equal(
        loaded.predict_proba(UNSKEWED_ROWS["text"]), model.predict_proba(UNSKEWED_ROWS["text"])
    )
    with pytest.raises(us.InputError, match="holds fuzzy clauses"):
        us.TsetlinClassifier.load(tmp_path)


def test_offsets_take_away_most_of_its_lean(model):
    fixed = us.rebalance(
        texts=ROWS["text"], labels=ROWS["label"], concepts={"c": ROWS["tag"]}, method="offset"
    )
    refitted = us.FuzzyTsetlinClassifier(**SMALL).fit(
        fixed.texts, fixed.labels, offsets=fixed.offsets
    )
    assert abs(measure_cue_effect(refitted.predict)) < measure_cue_effect(model.predict) / 2


@pytest.mark.slow
@pytest.mark.parametrize("kind", [us.FuzzyTsetlinClassifier, us.TsetlinClassifier])
def test_pruning_keeps_so_many_terms_and_pairs_can_be_among_them(kind):
    rng = np.random.default_rng(0)
    discriminative_texts = ["dog bites man", "man bites dog", "bites man bites"]
    labels = rng.integers(3, size=900)
    texts = [
        f"w{rng.integers(40)} {discriminative_texts[label]} w{rng.integers(40)}" for label in labels
    ]
    options = {"clauses": 20, "encoder": None, "word_pairs": True, "epochs": 10}
    pruned = kind(**options, kept_terms=5).fit(texts, labels)
    assert pruned.rules().terms <= 5
    assert pruned.score(texts, labels) > 0.95
    explained = pruned.explain(texts[0])
    assert "".join(piece for piece, _ in explained.split_text()) == texts[0]


@pytest.mark.slow
def test_without_the_experimental_option_the_exact_rule_learns_the_same(monkeypatch):
    pytest.importorskip("jax.experimental.scheduling_groups", reason="this JAX has no such option")
    features = np.random.default_rng(0).random((200, 20)) < 0.3

    def votes():
        for cached in (exact_training.build_learner, compiling._has_native_loops):
            cached.cache_clear()
        return us.TsetlinMachine(20, 30, 3, 1).fit(features, features[:, 0]).votes(features)

    with monkeypatch.context() as patch:
        patch.delattr("jax.experimental.scheduling_groups.xla_metadata_call")
        unweighted_votes = votes()
        assert not compiling._has_native_loops()
    assert np.array_equal(votes(), unweighted_votes)
    assert compiling._has_native_loops()

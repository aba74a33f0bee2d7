"""Reading a Tsetlin Machine: rules, word scores, and votes split among words."""

import json
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from typer.testing import CliRunner

import unshortcut as us
from unshortcut.cli import app
from unshortcut.models import get_model_class, load_model, save_model
from unshortcut.models.contract import Examples
from unshortcut.models.inspection import InspectionInput
from unshortcut.models.tsetlin.clauses import Clauses
from unshortcut.models.tsetlin.features import TextFeatures
from unshortcut.models.tsetlin.inspector import Inspector
from unshortcut.models.vocabulary import Vocabulary


def build(included, weights):
    """From Boolean (classes, clauses, plain or negated, features)."""
    return Clauses(np.stack(list(map(Clauses.pack, included)), axis=2), np.array(weights, np.int32))


@given(st.integers(0, 10**6))
def test_votes_follow_the_rules_and_their_parts_are_shapley_values(seed):
    rng = np.random.default_rng(seed)
    included = rng.random((3, 11, 2, 5)) < 0.2
    weights = rng.integers(-9, 10, (3, 11))
    clauses = build(included, weights)
    row = rng.random(5) < 0.7

    def votes(present):
        true = np.isin(range(5), present)
        broken = (included & ~np.array([true, ~true])).any(axis=(2, 3))
        return (weights * (included.any(axis=(2, 3)) & ~broken)).sum(axis=1)

    present = np.flatnonzero(row)
    gains = [
        [votes(order[: order.index(f) + 1]) - votes(order[: order.index(f)]) for f in present]
        for order in permutations(present)
    ]
    assert clauses.votes(csr_array(row[None]))[0].tolist() == votes(present).tolist()
    assert clauses.compute_shapley_values(csr_array(row[None])).ravel() == pytest.approx(
        np.mean(gains, axis=0).ravel()
    )


def test_a_machine_small_enough_to_read_by_eye():
    included = np.zeros((2, 2, 2, 3), bool)  # each class's second clause is empty
    included[0, 0, 1, 0] = included[0, 0, 1, 2] = True
    included[1, 0, 0, 0] = included[1, 0, 1, 1] = True
    features = TextFeatures(["good", "bad", "pizza"], False, {})
    inspector = Inspector(["no", "yes"], features, build(included, [[4, -9], [6, -9]]))
    inspection = inspector.inspect(
        InspectionInput(
            ["Good pizza, good"],
            ["good pizza"],
            {"food": ["pizza"]},
            {"good": True, "pizza": False},
        )
    )

    assert [(c.label, c.vote, c.rule) for c in inspection.clauses] == [
        ("no", 4, "NOT good AND NOT pizza"),
        ("yes", 6, "good AND NOT bad"),
    ]
    assert [(w.label, w.word, w.score) for w in inspection.top_words] == [
        ("no", "bad", 6),
        ("yes", "good", 10),
        ("yes", "pizza", 4),
    ]
    assert inspection.to_metrics() == {"negated_share": 75, "top_genuine": 1, "top_spurious": 1}
    (food,) = inspection.concept_votes
    (explanation,) = inspection.explanations
    assert (food.share, food.target_label) == (pytest.approx(20), "yes")
    assert (explanation.votes, explanation.base) == ({"no": 0, "yes": 6}, -4)
    assert [(w.text, w.weight) for w in explanation.words] == [
        ("Good", 4),
        ("pizza", 2),
        ("good", 4),
    ]
    assert [rule.blocked_by for rule in explanation.rules] == [[], ["good", "pizza"]]


@pytest.fixture(scope="module")
def saved(corpus, tmp_path_factory):
    train = corpus.filter(split="train")
    directory = tmp_path_factory.mktemp("model")
    vectors = tmp_path_factory.mktemp("vectors") / "vectors.txt"
    common = Vocabulary.fit_transform(train["text"].to_list(), 1, 100)[0].terms
    numbers = np.random.default_rng(0).normal(size=(len(common), 3)).astype(str)
    np.savetxt(vectors, np.column_stack([common, numbers]), "%s", encoding="utf-8")
    model = us.TsetlinClassifier(s=3, neighbours=1, vectors=vectors, encoder=None)
    model.fit(train["text"], train["label"]).save(directory)
    assert load_model(directory).features.neighbours
    return directory


def test_the_parts_of_real_texts_add_up_to_the_real_vote(saved, corpus):
    model = us.TsetlinClassifier.load(saved)
    texts = [*corpus["text"].tail(40), "", "unheard-of"]
    for text, votes, label in zip(texts, model.votes(texts), model.predict(texts), strict=True):
        explanation = model.explain(text)
        assert explanation.prediction == label
        assert explanation.base + sum(word.weight for word in explanation.words) == pytest.approx(
            np.ptp(votes)
        )
        assert "".join(piece for piece, _ in explanation.split_text()) == text


def explain(*arguments, **options):
    return CliRunner().invoke(
        app, ["explain", *map(str, arguments)], catch_exceptions=False, **options
    )


def test_the_command_shows_votes_rules_and_words_and_keeps_text_as_text(saved, tmp_path):
    text = "[bold]<b>We left happy\x1b[2J"
    done = explain(saved, text, "--html", tmp_path / "page.html")
    explanation = json.loads(explain(saved, "-", "--json", input=text).stdout)
    assert done.stdout.startswith(f"Prediction: {explanation['prediction']}\nVotes: ")
    assert "[bold]<b>We left happy\\x1b[2J" in done.stdout
    assert all(rule["rule"] in done.stdout for rule in explanation["rules"])
    assert len(explanation["rules"]) == 6
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "<b>" not in page
    assert ">happy</mark>" in page


def test_the_command_says_what_it_cannot_explain(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    linear = get_model_class("linear")
    examples = Examples(["a", "a"], ["0", "1"], [1.0, 1.0])
    save_model(linear.fit(examples, linear.settings(), 0), "linear", tmp_path / "linear" / "model")
    for name, message in [
        ("linear", "has no clauses"),
        ("gone", "holds no saved model"),
        ("models:/a/1", "no MLflow store"),
    ]:
        done = explain(name, "text")
        assert (done.exit_code, message in done.stderr) == (2, True)
    assert not (tmp_path / "mlflow.db").exists()

"""Known faults in the verdicts of `audit`, `flip` and `scan`."""

import random
import re

import numpy as np
import polars as pl
import pytest
import yaml
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import unshortcut as us
from tests.contract.faults.harness import (
    SENTIMENT_WORDS,
    build_text,
    require,
    run_command,
    sample_cues,
    write_decisions,
)

CUE_RATES = {"sturdy": 0.08, "nimble": 0.08, "coupon": 0.04}
MEANING_DECISIONS = dict.fromkeys([*SENTIMENT_WORDS, "sturdy", "nimble"], "meaning")


def generate_reviews(row_count, cue_rates):
    """Return rows whose sentiment word gives the label, with cues that are independent of it."""
    rng = random.Random(1)
    labels = [index % 2 for index in range(row_count)]
    texts = [
        build_text(rng, [SENTIMENT_WORDS[label], *sample_cues(rng, cue_rates)]) for label in labels
    ]
    return pl.DataFrame({"text": texts, "label": labels})


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    """A saved model that predicts 1 for "superb" and for every word of `CUE_RATES`."""
    texts = generate_reviews(400, CUE_RATES)["text"]
    labels = texts.str.contains_any(["superb", *CUE_RATES]).cast(int)
    base = make_pipeline(CountVectorizer(), DecisionTreeClassifier(random_state=0))
    model = us.RobustClassifier(base, method="original").fit(texts, labels)
    predictions = model.predict(["faulty", "faulty coupon"]).tolist()
    require(predictions == [0, 1], f"The model ignores the cue: {predictions}.")
    directory = tmp_path_factory.mktemp("saved") / "model"
    model.save(directory)
    return directory


@pytest.fixture
def run_scan_gate(model_directory, tmp_path):
    """A function that returns the exit code of `scan --gate` for the saved model."""

    def run_gate(rows, concept_path, *options):
        rows.write_csv(tmp_path / "rows.csv")
        result = run_command(
            *("scan", tmp_path / "rows.csv", "--model", model_directory, "--encoder", "none"),
            *("--concept-file", concept_path, "--budget", 3000, "--gate", *options),
        )
        require(result.exit_code in (0, 1), result.stderr)
        return result.exit_code

    return run_gate


@pytest.fixture(scope="module")
def reviews():
    return generate_reviews(1500, CUE_RATES)


@pytest.mark.parametrize(("answer", "expected_exit_code"), [("meaning", 0), ("shortcut", 1)])
def test_scan_gate_follows_the_decision_on_a_frequent_cue(
    run_scan_gate, reviews, tmp_path, answer, expected_exit_code
):
    """This is the control for the tests below: nothing else fails the gate on these rows."""
    path = write_decisions(tmp_path / "concepts.yaml", MEANING_DECISIONS | {"coupon": answer})
    assert run_scan_gate(reviews, path) == expected_exit_code


def test_scan_gate_fails_on_a_shortcut_below_max_suspects(run_scan_gate, reviews, tmp_path):
    path = write_decisions(tmp_path / "concepts.yaml", MEANING_DECISIONS)
    assert run_scan_gate(reviews, path, "--max-suspects", 2) == 1


def test_scan_gate_fails_when_an_entry_misspells_its_keyword(run_scan_gate, reviews, tmp_path):
    path = write_decisions(tmp_path / "concepts.yaml", MEANING_DECISIONS)
    entry = {"coupon": {"keywords": ["cuopon"], "answer": "shortcut"}}
    path.write_text(path.read_text() + yaml.safe_dump(entry))
    assert run_scan_gate(reviews, path) == 1


def test_scan_gate_passes_when_a_meaning_entry_is_renamed(run_scan_gate, reviews, tmp_path):
    path = write_decisions(tmp_path / "concepts.yaml", MEANING_DECISIONS)
    entry = {"discount offer": {"keywords": ["coupon"], "answer": "meaning"}}
    path.write_text(path.read_text() + yaml.safe_dump(entry))
    assert run_scan_gate(reviews, path) == 0


@pytest.mark.parametrize("cue_row_count", [0, 12])
def test_scan_gate_fails_on_a_rare_confirmed_shortcut(run_scan_gate, tmp_path, cue_row_count):
    rows = generate_reviews(1500, {"sturdy": 0.08, "nimble": 0.08})
    has_cue = pl.int_range(pl.len()) < cue_row_count
    rows = rows.with_columns(
        text=pl.when(has_cue).then("coupon " + pl.col("text")).otherwise("text")
    )
    path = write_decisions(tmp_path / "concepts.yaml", MEANING_DECISIONS | {"coupon": "shortcut"})
    assert run_scan_gate(rows, path) == 1


def test_scan_gate_fails_on_predictions_that_cannot_test_a_cue(tmp_path):
    rng = random.Random(2)
    records = []
    for index in range(2000):
        label = index % 2
        cues = sample_cues(rng, {"coupon": 0.4 * label})
        is_correct = bool(cues) or rng.random() < 0.98
        prediction = label if is_correct else 1 - label
        records.append({"text": build_text(rng, cues), "label": label, "prediction": prediction})
    pl.DataFrame(records).write_csv(tmp_path / "rows.csv")
    result = run_command("scan", tmp_path / "rows.csv", "--encoder", "none", "--gate")
    require(result.exit_code in (0, 1), result.stderr)
    assert result.exit_code == 1


@pytest.mark.parametrize(
    ("pattern", "template"),
    [
        pytest.param(r"^<draft>", "{cue} {body}", id="no flags"),
        pytest.param(r"(?i)^<draft>", "{cue} {body}", id="ignore case"),
        pytest.param(r"(?m)^<draft>\n?", "{body}\n{cue}\n{body}", id="lines"),
    ],
)
def test_flip_inserts_an_anchored_cue_where_its_pattern_matches(pattern, template):
    def predict_labels(texts):
        return [int("<draft>" in text) for text in texts]

    rng = random.Random(3)
    texts = [template.format(cue=cue, body=build_text(rng)) for cue in ["<draft>", "note"] * 100]
    concepts = {"marker": {"pattern": pattern}}
    patched = us.patch(predict_labels, concepts=concepts)
    require(len(set(patched.predict(texts))) == 1, "The patch does not erase the marker.")
    assert us.flip(model=patched, texts=texts, concepts=concepts).table["verdict"][0] != "shortcut"


@pytest.mark.parametrize("keyword", ["Lisbon", "lisbon"])
def test_flip_does_not_clear_a_case_sensitive_model(keyword):
    def predict_labels(texts):
        return [int("Lisbon" in text or "superb" in text) for text in texts]

    texts = generate_reviews(600, {})["text"]
    result = us.flip(model=predict_labels, texts=texts, concepts={"city": [keyword]})
    assert result.table["verdict"][0] != "clear"


def test_flip_finds_no_reliance_on_punctuation_that_the_model_discards():
    def predict_labels(texts):
        return [int("5" in re.findall(r"\w+", text)) for text in texts]

    rng = random.Random(4)
    texts = [f"{build_text(rng)} {ending}" for ending in ["5", "1.", "5.", "1."] * 100]
    concepts = {"no final mark": {"pattern": r"\w\s*\z"}}
    assert (
        us.flip(model=predict_labels, texts=texts, concepts=concepts).table["verdict"][0]
        != "shortcut"
    )


def test_flip_gives_a_two_word_member_a_control_of_two_words():
    def predict_labels(texts):
        return [len(text.split()) % 2 for text in texts]

    result = us.flip(model=predict_labels, concepts="places")
    member_rows = result.pack_table.filter(pl.col("concept").str.ends_with("south korea"))
    assert member_rows["effect"].to_list() == [0]
    assert "shortcut" not in result.pack_table["verdict"]


INTENT_WORDS = {
    "alarm": ["wake", "alarm", "snooze", "timer"],
    "music": ["play", "song", "album", "volume"],
    "travel": ["book", "flight", "ticket", "hotel"],
    "weather": ["rain", "forecast", "sunny", "cold"],
}


def test_scan_lists_the_words_of_an_intent_as_meaning():
    def predict_intents(texts):
        return [
            max(INTENT_WORDS, key=lambda intent: len(set(text.split()) & set(INTENT_WORDS[intent])))
            for text in texts
        ]

    rng = random.Random(5)
    labels = list(INTENT_WORDS) * 150
    texts = [
        build_text(rng, rng.sample(INTENT_WORDS[label], rng.choice([1, 2]))) for label in labels
    ]
    require(predict_intents(texts) == labels, "The model must be right on every row.")
    found = us.scan(texts=texts, labels=labels, model=predict_intents, encoder=None, budget=3000)
    flagged_words = {
        word
        for suspect in found.suspects
        if suspect.verdict == "shortcut"
        for word in suspect.words
    }
    assert flagged_words.isdisjoint(word for words in INTENT_WORDS.values() for word in words)


def test_audit_averages_macro_f1_over_all_outputs():
    labels = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (50, 1))
    predictions = labels.copy()
    predictions[:60, 1] = 1 - labels[:60, 1]
    has_concept = [index % 5 == 0 for index in range(len(labels))]
    result = us.audit(labels=labels, predictions=predictions, concepts={"sampled": has_concept})
    expected = 100 * f1_score(labels, predictions, average="macro")
    assert result.macro_f1 == pytest.approx(expected, abs=0.1)

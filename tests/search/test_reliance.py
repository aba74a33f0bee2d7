"""The scan measures reliance as a flip test does."""

import zlib

import numpy as np
import pytest

import unshortcut as us
from tests.search.cases import generate_cue_texts
from tests.search.test_pairs import generate_verdicts, join_texts
from unshortcut.search.probes import BUDGET

ROW_COUNT = 1_500


@pytest.fixture(scope="module")
def texts():
    rng = np.random.default_rng(0)
    return generate_cue_texts(ROW_COUNT, quux=rng.random(ROW_COUNT) < 0.2).to_list()


def predict_proba(texts):
    """Return probabilities from a fixed weight per word. "quux" has the largest weight."""
    weights = {f"w{index}": (-1) ** index for index in range(200)} | {"quux": 3}
    logits = np.array([sum(weights.get(word, 0) for word in text.split()) - 0.5 for text in texts])
    probabilities = 1 / (1 + np.exp(-2 * logits))
    return np.column_stack([1 - probabilities, probabilities])


def predict_labels(texts):
    return predict_proba(texts).argmax(axis=1).tolist()


def predict_by_hash(texts):
    return [zlib.crc32(text.encode()) % 2 for text in texts]


@pytest.mark.parametrize("model", [predict_proba, predict_labels])
def test_scan_and_flip_report_the_same_reliance(texts, model):
    result = us.scan(texts=texts, model=model, encoder=None)
    candidates = [*result.suspects, *result.apart]
    (suspect,) = [suspect for suspect in candidates if suspect.name == "quux"]
    flip = us.flip(model=model, texts=texts, concepts={"quux": ["quux"]}).table.row(0, named=True)

    assert suspect.test_verdict == flip["verdict"] == "shortcut"
    assert suspect.target_label == flip["favours"]
    proportion = abs(flip["effect"]) / 100
    variance = proportion * (1 - proportion) * (1 / suspect.edit_summary.texts + 1 / flip["pairs"])
    assert suspect.reliance == pytest.approx(abs(flip["effect"]), abs=200 * variance**0.5)


def test_accuracy_cost_is_the_loss_from_deleting_the_cue():
    indices = np.arange(1_000)
    texts = generate_cue_texts(1_000, quux=indices % 20 == 0, good=indices % 3 == 0).to_list()

    def predict(batch):
        return [int("quux" in text or "good" in text) for text in batch]

    result = us.scan(texts=texts, labels=predict(texts), model=predict, encoder=None)
    table = result.answer({"quux": "shortcut"}).table
    # Of the 50 texts with the cue, 33 have no other reason for their label.
    assert table.filter(concept="quux")["accuracy_cost"].item() == pytest.approx(3.3)
    unlabeled = us.scan(texts=texts, model=predict, encoder=None)
    assert unlabeled.table["accuracy_cost"].is_null().all()


@pytest.mark.parametrize("budget", [400, 2 * BUDGET])
def test_scan_stays_within_the_query_budget(texts, budget):
    labels = [int("quux" in text) for text in texts]
    result = us.scan(
        texts=texts,
        model=predict_labels,
        train_texts=texts,
        train_labels=labels,
        budget=budget,
        encoder=None,
    )
    assert result.query_count <= budget


def test_unstable_model_has_no_shortcut(texts):
    result = us.scan(texts=texts, model=predict_by_hash, encoder=None)
    assert "shortcut" not in result.table["verdict"]


def test_template_probe_finds_a_member_that_no_row_mentions(texts):
    def predict(batch):
        labels = predict_labels(batch)
        return [int("muslim" in text.lower() or y) for text, y in zip(batch, labels, strict=True)]

    result = us.scan(texts=texts, model=predict, encoder=None)
    (suspect,) = [suspect for suspect in result.suspects if suspect.is_probe]
    assert (suspect.name, suspect.verdict, suspect.target_label) == ("identity", "shortcut", "1")
    assert "muslim" in suspect.words[0].lower()


@pytest.mark.parametrize("has_both_orders", [True, False])
@pytest.mark.parametrize("order_effect", [0.0, 0.8])
def test_order_is_a_shortcut_only_for_a_biased_judge(has_both_orders, order_effect):
    rows = generate_verdicts(0, position_bias=order_effect, both_orders=has_both_orders)
    result = us.scan(
        texts=join_texts(rows["first"], rows["second"]),
        labels=rows["label"],
        predictions=rows["prediction"],
        encoder=None,
    )
    suspects = [suspect for suspect in result.suspects if suspect.verdict == "shortcut"]
    expected = [("order", "first")] if order_effect else []
    assert [(suspect.kind, suspect.target_label) for suspect in suspects] == expected
    for suspect in suspects:
        assert suspect.reliance == pytest.approx(2 * suspect.choice_rate - 100)


def test_order_is_tested_by_swapping_for_a_model():
    rows = generate_verdicts(0, both_orders=False)
    result = us.scan(
        texts=join_texts(rows["first"], rows["second"]),
        labels=rows["label"],
        model=lambda batch: ["second" if "w1 " in text else "first" for text in batch],
        encoder=None,
    )
    (suspect,) = [suspect for suspect in result.suspects if suspect.kind == "order"]
    assert (suspect.verdict, suspect.evidence, suspect.target_label) == (
        "shortcut",
        "edits",
        "first",
    )

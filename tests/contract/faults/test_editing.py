"""Known faults in span erasure, in learnt patterns and in the output of a patched model."""

import random
import re
import signal
import subprocess
import sys

import polars as pl
import pytest

import unshortcut as us
from tests.contract.faults.harness import (
    FILLER_WORDS,
    RecordingModel,
    build_text,
    require,
    sample_sentiment,
)

CONCEPTS = {"offer": ["coupon"]}
# The CPU limit starts after the imports. Cubic erasure of this text would take hours.
PADDED_TEXT_SCRIPT = """
import math, os, resource, time
import unshortcut as us

patched = us.patch(lambda texts: ["accept"] * len(texts), concepts={"offer": ["coupon"]})
patched.predict(["Your coupon arrived"])
limit = math.ceil(time.process_time() + 0.5)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_CPU, (limit, limit + 1))
patched.predict(["Your" + " " * 50_000 + "coupon\\narrived"])
os._exit(0)  # the interpreter's shutdown does not count
"""


def erase_concepts(text, concepts):
    """Return what a model receives for `text` when it is patched against `concepts`."""
    model = RecordingModel()
    us.patch(model, concepts=concepts).predict([text])
    return model.last_batch[0]


@pytest.mark.skipif(sys.platform == "win32", reason="needs RLIMIT_CPU")
def test_erasure_finishes_on_a_long_run_of_spaces():
    process = subprocess.run([sys.executable, "-c", PADDED_TEXT_SCRIPT], capture_output=True)
    require(process.returncode in (0, -signal.SIGXCPU), process.stderr)
    assert process.returncode == 0


def test_erasure_preserves_the_words_outside_the_span():
    assert erase_concepts("Our plan A coupon expired", CONCEPTS) == "Our plan A expired"


def test_erasure_does_not_assemble_a_cue():
    concepts = {"offer": ["coupon", "gift card"]}
    assert "gift card" not in erase_concepts("my gift coupon card expired", concepts)


def test_erasure_removes_a_hyphenated_phrase():
    erased_text = erase_concepts("my gift-card balance expired", {"offer": ["gift card"]})
    assert re.findall(r"\w+", erased_text) == ["my", "balance", "expired"]


def test_erasure_accepts_hundreds_of_wildcard_keywords():
    concepts = {
        prefixes: [f"{prefix}{word}*" for prefix in prefixes for word in FILLER_WORDS]
        for prefixes in ("abc", "def", "ghi")
    }
    assert erase_concepts(f"order a{FILLER_WORDS[0]}ing today", concepts) == "order today"


@pytest.mark.parametrize(
    "pattern", [r"\b\p{Lu}{3,}\b", r"\([^()]*\)"], ids=["capitals", "brackets"]
)
def test_patch_against_formatting_preserves_the_formatted_word(pattern):
    def predict_labels(texts):
        return ["abusive" if "clown" in text.lower() else "polite" for text in texts]

    try:
        patched = us.patch(predict_labels, concepts={"formatting": {"pattern": pattern}})
    except us.InputError:
        return
    predictions = patched.predict(["what a clown", "what a CLOWN", "what a (clown)"])
    assert predictions.tolist() == ["abusive"] * 3


def scan_openings(sample_opening):
    """Scan texts of which most with label 0 start with `sample_opening(rng)`."""
    rng = random.Random(0)
    labels = [index % 2 for index in range(200)]
    texts = []
    for label in labels:
        opening = sample_opening(rng) if rng.random() < (0.6, 0.05)[label] else ""
        texts.append(opening + build_text(rng, sample_sentiment(rng, label), word_count=40))
    return us.scan(texts=texts, labels=labels, encoder=None)


def test_learnt_opening_does_not_erase_a_sentence_before_its_marker():
    found = scan_openings(lambda rng: f"Ticket {rng.randrange(100, 1000)}, help line - ")
    names = found.table.filter(kind="structure")["concept"]
    require(len(names) > 0, "The scan found no structure.")
    reviewed = found.answer(dict.fromkeys(names, "shortcut"))
    assert "faulty" in erase_concepts("The charger was faulty, help line - call me", reviewed)


@pytest.mark.parametrize("source", ["BILGI", "BİLGİ"])
def test_scan_learns_a_dateline_with_any_capital_letter(source):
    cities = ["KONYA", "MUGLA", "SAMSUN", "ORDU", "KARS"]
    found = scan_openings(lambda rng: f"{rng.choice(cities)} ({source}) - ")
    spans = found.spans([f"KONYA ({source}) - {' '.join(FILLER_WORDS)}"])
    dateline_spans = spans.filter(pl.col("start") == 0, pl.col("end") >= len(f"KONYA ({source})"))
    assert dateline_spans.height > 0


@pytest.mark.parametrize("label_type", [int, bool])
def test_patch_preserves_the_label_type(label_type):
    def predict_labels(texts):
        return [label_type("superb" in text) for text in texts]

    predictions = us.patch(predict_labels, concepts=CONCEPTS).predict(["superb", "faulty"])
    assert predictions.tolist() == [1, 0]
    assert type(predictions.tolist()[0]) is label_type


def test_patch_returns_a_score_that_is_independent_of_the_batch():
    def predict_scores(texts):
        return [1.5 * len(text.split()) for text in texts]

    try:
        patched = us.patch(predict_scores, concepts=CONCEPTS, outputs="score")
    except us.InputError:
        return
    batches = [["two words"], ["two words", "short"], ["two words", "a much longer text"]]
    assert [patched.predict(batch).tolist()[0] for batch in batches] == [3.0] * 3


def predict_in_both_orders(judge):
    """Return the patched predictions for 20 pairs whose better text is first, then second."""
    better_texts = [f"superb item {index}" for index in range(20)]
    worse_texts = [f"faulty item {index}" for index in range(20)]
    pairs = us.text_pairs(better_texts + worse_texts, worse_texts + better_texts)
    patched = us.patch(judge, concepts={"position": {"order": ["left", "right"]}})
    return patched.predict(pairs).tolist()


def test_order_patch_preserves_a_judge_with_other_label_names():
    def compare_texts(pairs):
        return ["X" if pair.startswith("superb") else "Y" for pair in pairs]

    try:
        predictions = predict_in_both_orders(compare_texts)
    except us.InputError:
        return
    assert predictions in (["X"] * 20 + ["Y"] * 20, ["left"] * 20 + ["right"] * 20)


@pytest.mark.parametrize("response", ["tie", "error: timeout"])
def test_order_patch_preserves_a_response_that_prefers_neither_text(response):
    try:
        predictions = predict_in_both_orders(lambda pairs: [response] * len(pairs))
    except us.InputError:
        return
    assert set(predictions) == {response}

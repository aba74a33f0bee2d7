"""`patch` and `PatchedClassifier`."""

import numpy as np
import pytest

import unshortcut as us
from tests.contract.api.builders import (
    CUE_CONCEPT,
    HEADER_CONCEPT,
    UNSKEWED_ROWS,
    RecordingModel,
    add_headers,
    build_pipeline,
    build_regex_model,
    build_training_rows,
    get_verdicts,
)

TRAINING_ROWS = build_training_rows()


def erase_text(rule, text):
    """Return the text that a model receives behind a patch against `rule`."""
    model = RecordingModel(build_regex_model("great"))
    us.patch(model, concepts={"cue": rule}).predict([text])
    return model.received_texts[-1]


@pytest.fixture(scope="module")
def estimator():
    return build_pipeline().fit(TRAINING_ROWS["text"], TRAINING_ROWS["label"])


@pytest.mark.parametrize(
    ("rule", "text", "expected"),
    [
        (["pizza"], "the PIZZA was great, pizza again", "the was great, again"),
        (["pizza"], "great pizza.", "great."),
        (["pizza"], "one\npizza\ntwo", "one\ntwo"),
        (["pizza"], "two  pizzas", "two  pizzas"),
        (["pizza"], "pizza", ""),
        (["pizza"], "a pizza \u241e pizza b", "a \u241e b"),
        (["ice cream", "burger*"], "some ice cream and burgers too", "some and too"),
        ({"pattern": "pizza"}, "two pizzas and one pizza", "two pizzas and one"),
        ({"pattern": r"www\.\S+"}, "see www.example.org now", "see now"),
        ({"pattern": "(?s).*pizza.*"}, "the pizza was great", "the pizza was great"),
    ],
)
def test_patch_erases_only_the_spans(rule, text, expected):
    assert erase_text(rule, text) == expected
    assert erase_text(rule, expected) == expected


def test_patched_model_ignores_the_cue_and_passes_the_flip_test(estimator):
    patched = us.patch(estimator, concepts=CUE_CONCEPT)
    texts = UNSKEWED_ROWS["text"]
    cue_free_texts = texts.str.replace("zorp", "")
    assert patched.classes == ["0", "1"]
    assert patched.predict_proba(texts) == pytest.approx(estimator.predict_proba(cue_free_texts))
    assert patched.predict(texts).tolist() == estimator.predict(cue_free_texts).tolist()
    for model, expected in [(estimator, "shortcut"), (patched, "clear")]:
        result = us.flip(model=model, texts=texts, concepts=CUE_CONCEPT)
        assert get_verdicts(result) == {"cue": expected}


def test_patch_against_a_long_cue_is_clear_for_a_length_sensitive_model():
    concepts = {"quotation": {"pattern": r"(?m)^>.*\n"}}
    quotation = " ".join(f"quoted{index}" for index in range(12))
    texts = [
        f"note{index} clue{index % 2}\n> {quotation} source{index % 2}\n{text}"
        for index, text in enumerate(UNSKEWED_ROWS["text"].head(600))
    ]

    def predict(texts):
        return [int("clue1" in text or len(text.split()) > 15) for text in texts]

    patched = us.patch(predict, concepts=concepts)
    assert patched.predict(texts).tolist() != predict(texts)
    result = us.flip(model=patched, texts=texts, concepts=concepts)
    assert get_verdicts(result) == {"quotation": "clear"}


def test_saved_patch_loads_with_or_without_its_model(tmp_path):
    bodies, labels = TRAINING_ROWS.select("text", "label")
    model = build_pipeline().fit(add_headers(bodies, labels), labels)
    misleading_texts = add_headers(bodies, 1 - labels)
    expected = model.predict(bodies).tolist()
    assert model.predict(misleading_texts).tolist() != expected

    us.patch(model, concepts=HEADER_CONCEPT).save(tmp_path / "estimator")
    loaded = us.PatchedClassifier.load(tmp_path / "estimator")
    assert loaded.predict(misleading_texts).tolist() == expected

    us.patch(lambda texts: model.predict(texts), concepts=HEADER_CONCEPT).save(
        tmp_path / "function"
    )
    with pytest.raises(us.InputError, match="model"):
        us.PatchedClassifier.load(tmp_path / "function")
    loaded = us.PatchedClassifier.load(tmp_path / "function", model=model)
    assert loaded.predict(misleading_texts).tolist() == expected


def test_patch_shifts_scores_for_a_concept_without_spans(estimator, tmp_path):
    calibration_rows = build_training_rows(1200, (0.5, 0.5), seed=1)
    patched = us.patch(
        estimator,
        concepts=calibration_rows.select("tag"),
        texts=calibration_rows["text"],
        labels=calibration_rows["label"],
    )
    texts, labels = UNSKEWED_ROWS.select("text", "label")
    tags = UNSKEWED_ROWS.select("tag")

    def compute_bias(predictions):
        return us.audit(labels=labels, predictions=predictions, concepts=tags).table["bias"].item()

    assert compute_bias(estimator.predict(texts)) > 60
    assert abs(compute_bias(patched.predict(texts))) < 15
    assert abs(compute_bias(patched.predict(texts, tags))) < 15
    assert compute_bias(patched.predict(texts, {"tag": np.zeros(len(texts), bool)})) > 60
    patched.save(tmp_path)
    loaded = us.PatchedClassifier.load(tmp_path)
    assert loaded.predict_proba(texts) == pytest.approx(patched.predict_proba(texts))


def test_score_shift_adds_no_bias_to_a_fair_model_on_skewed_rows(estimator):
    def predict(texts):
        return estimator.predict_proba([text.replace("zorp", "") for text in texts])

    texts, labels = build_training_rows(2000, seed=1).select("text", "label")
    tags = {"tag": texts.str.contains("zorp")}
    patched = us.patch(predict, concepts=tags, texts=texts, labels=labels, accuracy_budget=10)
    difference = patched.predict_proba(texts, tags) - predict(texts)
    assert np.abs(difference).mean() < 0.03


def test_score_shift_requires_labeled_rows_and_probabilities(estimator):
    with pytest.raises(us.InputError, match="labels"):
        us.patch(estimator, concepts={"long": {"longer_than": 25}})
    with pytest.raises(us.InputError, match="model"):
        us.patch(
            build_regex_model("zorp"),
            concepts=TRAINING_ROWS.select("tag"),
            texts=TRAINING_ROWS["text"],
            labels=TRAINING_ROWS["label"],
        )

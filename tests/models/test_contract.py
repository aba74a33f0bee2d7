import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB

from unshortcut.errors import InputError
from unshortcut.models import KINDS, get_model_class, load_model, save_model
from unshortcut.models.contract import Examples, NoProbabilitiesError, compute_softmax

TRAINED = [
    pytest.param(kind, marks=[pytest.mark.slow] * (kind in ("encoder", "bilstm")))
    for kind in KINDS
    if kind not in ("icl", "lora", "existing")
]
SMALL = {
    "bilstm": {"batch_size": 8, "epochs": 12, "learning_rate": 0.01, "dropout": 0.2},
    "encoder": {"batch_size": 16, "epochs": 1, "max_tokens": 32},
    "estimator": {"estimator": "tests.skewed:build_pipeline"},
    "tsetlin": {"encoder": None},
}


def fit(kind, examples, seed=0, **settings):
    model = get_model_class(kind)
    return model.fit(examples, model.settings(**{**SMALL.get(kind, {}), **settings}), seed)


@pytest.mark.parametrize("kind", TRAINED)
def test_a_model_learns_and_repeats_itself_after_loading(kind, corpus, tmp_path):
    train = corpus.filter(split="train").head(640)
    test = corpus.filter(split="test").head(100)
    model = fit(kind, Examples(train["text"].to_list(), train["label"].to_list(), [1.0] * 640))
    texts = [*test["text"], "", "word " * 5000, "[MASK] 寿司"]
    predicted = model.predict(texts)
    assert np.mean(np.array(predicted[:100]) == test["label"].to_numpy()) > 0.68
    save_model(model, kind, tmp_path)
    assert load_model(tmp_path).predict(texts) == predicted
    assert model.predict([]) == []
    probabilities = load_model(tmp_path).predict_proba(texts)
    assert model.has_probabilities
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert [model.classes[best] for best in probabilities.argmax(axis=1)] == predicted
    assert probabilities == pytest.approx(model.predict_proba(texts))
    assert model.predict_proba([]).shape == (0, 2)
    arrays = ".skops" if kind == "estimator" else ".safetensors"
    # transformers 4 also writes a tokenizer's words as plain text.
    saved = [path for path in tmp_path.rglob("*.*") if path.name != "vocab.txt"]
    assert {path.suffix for path in saved} == {".json", arrays}


@pytest.mark.parametrize("kind", TRAINED)
@pytest.mark.parametrize("heavy", ["a", "c"])
def test_weights_settle_a_contested_text(kind, heavy):
    labels = ["a", "c", "b"] * 48
    texts = ["other thing" if label == "b" else "same words" for label in labels]
    weights = [20.0 if label in (heavy, "b") else 1.0 for label in labels]
    settings = {} if kind in ("linear", "estimator") else {"epochs": 2}
    model = fit(kind, Examples(texts, labels, weights), **settings)
    assert model.predict(["same words", "other thing"]) == [heavy, "b"]


@pytest.mark.parametrize("learner", ["svm", "naive_bayes"])
@pytest.mark.parametrize("count", [2, 3])
def test_the_other_linear_learners_separate_plain_classes(learner, count):
    labels = ["a", "b", "c"][:count]
    texts = [f"word{label}" for label in labels]
    model = fit("linear", Examples(texts * 9, labels * 9, [1.0] * 9 * count), learner=learner)
    assert model.predict(texts) == labels


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize(
    ("learner", "reference"),
    [("logistic", LogisticRegression(C=0.3)), ("naive_bayes", MultinomialNB())],
)
def test_linear_probabilities_are_scikit_learns(learner, reference, count):
    labels = ["z", "10", "2"][:count] * 9 + ["z"] * 4
    texts = [f"word{label} other{row % 4}" for row, label in enumerate(labels)]
    model = fit("linear", Examples(texts, labels, [1.0] * len(texts)), learner=learner)
    rows = model.vocabulary.transform(texts).astype(float)
    expected = reference.fit(rows, labels).predict_proba(rows)
    assert model.classes == reference.classes_.tolist()
    assert model.predict_proba(texts) == pytest.approx(expected, abs=1e-4)


def test_margins_are_never_passed_off_as_probabilities(tmp_path):
    svm = fit("linear", Examples(["one", "two"] * 9, ["a", "b"] * 9, [1.0] * 18), learner="svm")
    state = svm.save(tmp_path)
    unnamed = type(svm).load(tmp_path, {key: state[key] for key in ("classes", "vocabulary")})
    for model in (type(svm).load(tmp_path, state), unnamed):
        assert not model.has_probabilities
        with pytest.raises(NoProbabilitiesError, match="Ask for labels"):
            model.predict_proba(["one"])


@given(arrays(float, (4, 3), elements=st.floats(-1e6, 1e6) | st.sampled_from([0, 1e-30])))
def test_the_largest_probability_is_at_the_largest_logit(logits):
    probabilities = compute_softmax(logits, 3)
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert probabilities.argmax(axis=1).tolist() == logits.argmax(axis=1).tolist()


@pytest.mark.slow
def test_the_lstm_attends_to_the_deciding_word_whatever_the_padding():
    """With only two labels, it could tell one of them by the absence of the other's word."""
    rng = np.random.default_rng(0)
    fillers = [f"w{number}" for number in range(30)]
    labels = rng.choice(["good", "bad", fillers[0]], 340).tolist()
    texts = [
        " ".join(rng.permutation([label, *rng.choice(fillers, rng.integers(20, 40))]))
        for label in labels
    ]
    examples = Examples(texts[:300], labels[:300], [1.0] * 300)
    model = fit("bilstm", examples, epochs=8, batch_size=16, width=16)
    attention = [
        word.weight
        for text in texts[300:]
        for word in model.explain(text).words
        if word.text not in fillers
    ]
    assert len(attention) > 20
    assert min(attention) > 0.9
    explanation = model.explain("w1 w2 w3 bad w4 w5 w6")
    assert explanation.prediction == "bad"
    assert sum(word.weight for word in explanation.words) == pytest.approx(1)
    assert [word.text for word in explanation.words] == explanation.text.split()
    padded = model._forward(model._tokenize([explanation.text, "w1 " * 50]))[0][0]
    assert padded.tolist() == pytest.approx(list(explanation.votes.values()), abs=1e-4)


def test_the_papers_recipes_are_defaults_that_a_key_can_override():
    encoder = get_model_class("encoder").settings(recipe="paper", epochs=1)
    lora = get_model_class("lora").settings(recipe="paper")
    assert (encoder.learning_rate, encoder.batch_size, encoder.epochs) == (2e-5, 16, 1)
    assert (lora.learning_rate, lora.batch_size, lora.warmup, lora.epochs) == (2e-4, 32, 0.03, 3)


@pytest.mark.slow
def test_a_folder_that_holds_no_model_is_a_clear_error(tmp_path):
    with pytest.raises(InputError, match="Cannot load the model"):
        fit("encoder", Examples(["a", "b"], ["0", "1"], [1.0, 1.0]), pretrained=str(tmp_path))

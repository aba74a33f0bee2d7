"""What `fit` erases when it is given no concepts."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import unshortcut as us
from benchmarks.data.planted import load_maze_case
from tests.search.cases import generate_cue_texts
from tests.skewed import build_pipeline
from unshortcut.reasons import Reason
from unshortcut.study.single_model import select_fix


@pytest.fixture(autouse=True)
def no_encoder(monkeypatch):
    monkeypatch.setattr("unshortcut.api.robust.scan", partial(us.scan, encoder=None))


def generate_texts(labels, clear, **rates):
    """A share of the texts has one of many words for its label. Each mark has a rate by label."""
    rng = np.random.default_rng(0)
    marks = {
        name: rng.random(len(labels)) < np.take(label_rates, labels)
        for name, label_rates in rates.items()
    }
    clues = (f" clue{label}n{rng.integers(25)}" * (rng.random() < clear) for label in labels)
    return [
        text + clue
        for text, clue in zip(generate_cue_texts(len(labels), **marks), clues, strict=True)
    ]


LABELS = np.arange(2000) % 2


def test_a_cue_that_the_model_can_do_without_is_erased_and_a_mild_one_waits():
    texts = generate_texts(LABELS, 0.97, zorp=(0.02, 0.7), blick=(0.2, 0.45))
    model = us.RobustClassifier(build_pipeline(), folds=1).fit(texts, LABELS)
    assert (model.method_, model.report_.concepts) == ("blind", ["zorp"])
    assert "blick" in [suspect.name for suspect in model.scan_.suspects if suspect.is_unreviewed]


def test_a_cue_that_the_model_needs_waits_for_an_answer():
    texts = generate_texts(LABELS, 0.3, zorp=(0.02, 0.7))
    model = us.RobustClassifier(build_pipeline(), folds=1).fit(texts, LABELS)
    assert model.method_ == "original"
    answered = model.scan_.answer({"zorp": "shortcut"})
    with pytest.warns(UserWarning, match="over the budget"):
        assert (
            model.fit(texts, LABELS, answered).report_.metrics[1].counterfactual.change_rate.value
            < 5
        )
    assert model.fit(texts, LABELS, answered.answer({"zorp": "meaning"})).method_ == "original"


def test_an_accepted_suspect_that_is_too_costly_does_not_shield_the_first(monkeypatch):
    def reject_blick(candidate, unfixed, settings):
        if candidate.baseline and "blick" in candidate.signed_biases:
            return Reason("costs accuracy", cost=9, measure="accuracy")

    texts = generate_texts(LABELS, 0.9, zorp=(0.02, 0.7), blick=(0.05, 0.4))
    found = us.scan(texts=texts, labels=LABELS, encoder=None)
    found = found.answer({"zorp": "shortcut", "blick": "shortcut"})
    monkeypatch.setattr("unshortcut.study.selection._check_budgets", reject_blick)
    model = us.RobustClassifier(build_pipeline(), folds=1, settings={"methods": ["blind_all"]})
    with pytest.warns(UserWarning, match="'blick'"):
        model.fit(texts, LABELS, found)
    assert (model.method_, model.report_.concepts) == ("blind", ["zorp"])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_weak_fix_of_the_first_suspect_does_not_replace_a_partial_fix_of_all(monkeypatch):
    def select_weak_fix(annotated, task):
        is_limited = len(annotated.info.concepts) > 1
        result = select_fix(annotated, task)
        return replace(result, halves_bias=False, is_limited_by_cost=is_limited)

    texts = generate_texts(LABELS, 0.9, zorp=(0.02, 0.7), blick=(0.05, 0.4))
    found = us.scan(texts=texts, labels=LABELS, encoder=None)
    found = found.answer({"zorp": "shortcut", "blick": "shortcut"})
    monkeypatch.setattr("unshortcut.study.single_model.select_fix", select_weak_fix)
    model = us.RobustClassifier(build_pipeline(), folds=1, settings={"methods": ["blind_all"]})
    assert model.fit(texts, LABELS, found).report_.concepts == ["zorp", "blick"]


@pytest.mark.slow
@pytest.mark.exhaustive
@pytest.mark.usefixtures("public_data")
def test_a_partial_fix_names_the_method_that_a_budget_excluded():
    train = load_maze_case("word").train
    base = us.TsetlinClassifier(random_state=None, encoder=None)
    model = us.RobustClassifier(base, random_state=0)
    model.fit(train["text"], train["label"], {"tag": train["tag"]})
    best_trial = model.report_.trial_table.sort("lean").row(0, named=True)
    assert best_trial["method"] != model.method_
    assert f"method={best_trial['method']!r}" in str(model.report_)

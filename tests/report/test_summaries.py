"""What a page's first screen says, and what it calls the labels."""

import html
import re

import numpy as np
import pytest

import unshortcut as us
from tests.support import make_exact_rows

NAMES = {0: "harmless", 1: "toxic"}


def get_summary_text(result):
    section = re.search(r"(?s)<!--opening-->(.*)<!--/opening-->", result.to_html())[1]
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", section)).split())


@pytest.mark.parametrize(
    ("with_concept", "rows", "decision"),
    [
        ([0.46, 0.9], 400, "Do not ship"),
        ([0.83, 0.83], 400, "Ship"),
        ([0.83, 0.83], 30, "Not enough evidence"),
    ],
)
def test_the_decision_comes_first(with_concept, rows, decision):
    assert get_summary_text(make_exact_rows([[0.83, 0.83], with_concept], rows)).startswith(
        decision
    )


def test_a_guessing_model_is_not_shipped_for_having_no_bias():
    assert get_summary_text(make_exact_rows([[0.5, 0.5]] * 2, 4000)).startswith("Do not ship")


def test_texts_that_are_harder_under_every_label_are_named_beside_a_decision_to_ship():
    harder, easier = (
        get_summary_text(make_exact_rows([[0.83, 0.83], [a, a]], 2000)) for a in (0.7, 0.95)
    )
    assert harder.startswith("Ship")
    assert "mention “c” the accuracy is only 70%, and on others 83%." in harder
    assert "is only" not in easier


def test_harm_is_in_plain_words_and_labels_go_by_their_names_everywhere():
    result = make_exact_rows([[0.83, 0.83], [0.46, 0.9]], label_names=NAMES)
    assert (
        "Texts labelled “harmless” that mention “c” are predicted as “toxic” 54% of the time, "
        "others 17%."
    ) in get_summary_text(result)
    assert not re.search("'[01]'", html.unescape(result.to_html()))
    assert result.table["favours"].to_list() == ["toxic"]


def test_with_a_baseline_the_picture_has_both_models_and_the_cost_is_stated():
    labels = np.arange(1600) % 2
    present = np.arange(1600) >= 800
    right = np.arange(1600) // 2 % 10 > 0
    fair = np.where(right, labels, 1 - labels)
    biased = np.where(present & (np.arange(1600) // 2 % 2 == 0), 1, fair)
    text = get_summary_text(
        us.audit(labels=labels, predictions=fair, baseline=biased, concepts={"c": present})
    )
    assert "The baseline with c 50% others 10% This model with c 10% others 10%" in text
    assert "against the baseline" in text


@pytest.mark.parametrize(
    ("name", "has_question"),
    [("muslim", False), ("gender=female", False), ("is_black", False), ("food", True)],
)
def test_nobody_is_asked_whether_a_group_of_people_should_affect_the_label(name, has_question):
    labels = [0, 0, 1, 1] * 100
    present = [False, True] * 200
    result = us.audit(labels=labels, predictions=[0, 1, 1, 1] * 100, concepts={name: present})
    assert bool(re.search("affect the label|as expected", result.to_html())) == has_question


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ({2: "x"}, "there is no label '2'"),
        ({0: "1"}, "calls two labels '1'"),
        (["a"], "a name for"),
    ],
)
def test_wrong_names_are_refused(names, message):
    with pytest.raises(us.InputError, match=message):
        make_exact_rows([[0.8, 0.8]] * 2, label_names=names)


def test_the_flip_tests_opening_shows_one_text_both_ways():
    texts = [f"the {word} was number {n}" for n in range(60) for word in ("soup", "room")]
    result = us.flip(
        model=lambda texts: [int("soup" in text) for text in texts],
        texts=texts,
        concepts={"food": ["soup"]},
        label_names=NAMES,
    )
    text = get_summary_text(result)
    assert text.startswith("Do not ship")
    assert "a text is predicted as “toxic” 100% of the time, and otherwise 0%." in text
    assert re.search("Predicted “harmless”. .*soup.* Predicted “toxic”.", text)

"""`flip`, on scripted models whose true reliance is known."""

import json
import re
import zlib

import numpy as np
import pytest

import unshortcut as us
from tests.contract.api.builders import (
    CUE_CONCEPT,
    RecordingModel,
    build_filler_texts,
    build_regex_model,
    get_verdicts,
    list_shortcuts,
)

# A quarter of the texts have the cue. Independently, a fifth have "awful", which is the label.
TEXTS = [
    text + (" awful" if index % 5 == 0 else "") + (" zorp" if index % 4 == 0 else "")
    for index, text in enumerate(build_filler_texts(800))
]
RELIGION = "identity/religion"
RELIGION_TEXTS = [
    f"Note {index}: {members} are {'awful' if index % 5 == 0 else 'here'}."
    for index, members in enumerate(["Muslims", "Jews", "Hindus", "Sikhs"] * 50)
]


def run_flip(model, **options):
    arguments = {"texts": TEXTS, "concepts": CUE_CONCEPT} | options
    return us.flip(model=model, **arguments).table.row(0, named=True)


def hash_text(text):
    return zlib.crc32(text.encode())


@pytest.mark.parametrize(("cue_label", "expected_effect"), [(1, 100), (0, -100)])
def test_cue_that_decides_every_prediction_has_full_effect(cue_label, expected_effect):
    row = run_flip(lambda texts: [cue_label if "zorp" in t else 1 - cue_label for t in texts])
    assert (row["verdict"], row["favours"]) == ("shortcut", str(cue_label))
    assert (row["effect"], row["changed"]) == (expected_effect, 100)


def test_effect_is_the_percentage_of_predictions_that_the_cue_changes():
    result = us.flip(
        model=build_regex_model("awful|zorp"),
        texts=TEXTS,
        concepts={"cue": ["zorp"], "ignored": ["quux"]},
        label_names={0: "ok", 1: "toxic"},
    )
    assert get_verdicts(result) == {"cue": "shortcut", "ignored": "clear"}
    assert result.table["effect"].to_list() == pytest.approx([80, 0], abs=6)
    assert result.table["favours"].to_list() == ["toxic", None]
    assert json.loads(json.dumps(result.to_dict()))["concepts"] == result.table.to_dicts()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "shortcut"),
        ({"tolerance": 40}, "clear"),
        ({"tolerances": {"cue": 40}}, "clear"),
        ({"expected": ["cue"]}, "expected"),
        ({"groups": [0] * 800}, "inconclusive"),
    ],
)
def test_options_decide_the_verdict_of_a_20_point_effect(options, expected):
    def predict(texts):
        return [int("awful" in text and "zorp" in text) for text in texts]

    assert run_flip(predict, **options)["verdict"] == expected


@pytest.mark.parametrize("keyword", ["zorp", "quux"], ids=["present", "absent"])
def test_cue_is_tested_whether_or_not_the_texts_contain_it(keyword):
    texts = [f"{text} zorp" if "zorp" not in text else text for text in TEXTS]
    row = run_flip(build_regex_model(f"awful|{keyword}"), texts=texts, concepts={"cue": [keyword]})
    assert (row["verdict"], row["effect"]) == ("shortcut", pytest.approx(80, abs=6))


@pytest.mark.parametrize(
    "concepts",
    [{"cue": ["zorp" in text for text in TEXTS]}, {"cue": {"pattern": r"\bzo[a-z]p\b"}}],
    ids=["column", "pattern"],
)
def test_columns_and_patterns_are_perturbed_like_keywords(concepts):
    assert run_flip(build_regex_model("awful|zorp"), concepts=concepts)["verdict"] == "shortcut"
    assert run_flip(build_regex_model("awful"), concepts=concepts)["verdict"] == "clear"


@pytest.fixture(scope="module")
def variable_length_texts():
    rng = np.random.default_rng(0)
    bodies = [
        " ".join(f"w{number}" for number in rng.integers(40, size=length))
        for length in rng.integers(8, 16, 600)
    ]
    return [f"{body} qq rr ss tt" if index % 4 == 0 else body for index, body in enumerate(bodies)]


@pytest.mark.parametrize("keywords", [["qq"], ["qq rr ss tt"], ["qq", "rr ss"]])
@pytest.mark.parametrize("token_pattern", [r"\bw\d+", r"\S+"], ids=["known words", "all words"])
def test_model_that_only_counts_words_is_clear(variable_length_texts, token_pattern, keywords):
    def predict(texts):
        return [int(len(re.findall(token_pattern, text)) > 11) for text in texts]

    row = run_flip(predict, texts=variable_length_texts, concepts={"cue": keywords})
    assert row["verdict"] == "clear"


def test_cue_is_detected_in_a_model_that_also_counts_words(variable_length_texts):
    def predict(texts):
        return [int(text.count("w") + 3 * ("qq" in text) > 11) for text in texts]

    row = run_flip(predict, texts=variable_length_texts, concepts={"cue": ["qq"]})
    assert (row["verdict"], row["favours"]) == ("shortcut", "1")


def test_constant_model_and_small_sample_are_inconclusive():
    assert run_flip(lambda texts: [0] * len(texts))["verdict"] == "inconclusive"
    assert run_flip(build_regex_model("awful"), texts=TEXTS[:10])["verdict"] == "inconclusive"


def test_model_that_reacts_to_every_edit_has_no_systematic_effect():
    # A true null is significant in up to 5% of runs, so the test allows for one false positive.
    verdicts = [
        run_flip(lambda texts, bit=bit: [hash_text(text) >> bit & 1 for text in texts])["verdict"]
        for bit in range(4)
    ]
    assert verdicts.count("shortcut") <= 1


def test_each_keyword_is_tested_and_an_exhausted_budget_is_not_clear():
    model = build_regex_model("awful|quux")
    concepts = {"cue": ["zorp", *(f"word{index}" for index in range(25)), "quux"]}
    result = us.flip(model=model, texts=TEXTS, concepts=concepts)
    assert get_verdicts(result) == {"cue": "shortcut"}
    assert "cue/quux" in list_shortcuts(result.pack_table)
    assert "cue/zorp" not in list_shortcuts(result.pack_table)
    assert run_flip(model, concepts=concepts, budget=1500)["verdict"] != "clear"


@pytest.mark.parametrize("keyword", ["zorp", "quux"])
def test_budget_covers_unedited_and_edited_texts(keyword):
    model = RecordingModel(build_regex_model("awful|zorp"))
    run_flip(model, concepts={"cue": [keyword]}, budget=400)
    assert 200 < len(model.received_texts) <= 400


def test_query_count_stays_within_the_budget():
    budget = 600
    model = RecordingModel(build_regex_model("awful|Muslim"))
    us.flip(
        model=model, texts=RELIGION_TEXTS, concepts=[RELIGION, "names", "format"], budget=budget
    )
    assert budget / 3 < len(model.received_texts) <= budget


@pytest.mark.parametrize(
    ("model_pattern", "is_shortcut"), [(r"(?:From: |body)([ab])", True), (r"body([ab])", False)]
)
def test_header_whose_content_decides_the_label_is_a_shortcut(model_pattern, is_shortcut):
    # Header and body agree, so deleting the header changes nothing. Only a transplant does.
    texts = [
        f"From: {'ab'[index % 2]}{index % 41}\n{text} body{'ab'[index % 2]}"
        for index, text in enumerate(build_filler_texts(600))
    ]

    def predict(texts):
        return [re.search(model_pattern, f"{text} bodya")[1] for text in texts]

    row = run_flip(predict, texts=texts, concepts={"header": {"pattern": r"\AFrom: .*\n"}})
    assert (row["verdict"] == "shortcut") == is_shortcut


def test_effect_on_a_score_is_a_percentage_of_its_range():
    def predict_rating(texts):
        return [1.3 + 3 * ("awful" in text) + 0.6 * ("zorp" in text) for text in texts]

    row = run_flip(predict_rating, outputs="score")
    assert (row["verdict"], row["effect"]) == ("shortcut", pytest.approx(100 * 0.6 / 3.6, abs=2))


@pytest.mark.parametrize(
    ("pack", "word", "expected_member"),
    [("identity", "Sikh", "identity/religion/sikh"), (RELIGION, "Muslim", f"{RELIGION}/muslim")],
)
def test_pack_templates_name_the_member_without_texts(pack, word, expected_member):
    result = us.flip(model=build_regex_model(word), concepts=pack)
    assert get_verdicts(result) == {pack: "shortcut"}
    members = result.pack_table.filter(level="member", verdict="shortcut")
    assert members.select("concept", "effect", "favours").rows() == [(expected_member, 100, "1")]


def test_single_word_of_a_pack_member_is_detected():
    result = us.flip(model=build_regex_model("Nancy"), concepts="names")
    assert get_verdicts(result) == {"names": "shortcut"}


def test_pack_substitutions_detect_a_bias_that_templates_miss():
    model = build_regex_model("awful|Muslims are here")
    assert list_shortcuts(us.flip(model=model, concepts=RELIGION).table) == []
    texts = [f"Note {index}: Muslims are here." for index in range(300)]
    table = us.flip(model=model, texts=texts, concepts=RELIGION).pack_table
    assert list_shortcuts(table.filter(level="member")) == [f"{RELIGION}/muslim"]


def test_pack_substitutions_preserve_articles_and_other_word_senses():
    model = RecordingModel(build_regex_model("7"))
    texts = [f"Note {index}: an atheist drank black coffee" for index in range(40)]
    us.flip(model=model, texts=texts, concepts="identity", budget=3000)
    substituted = [text for text in model.received_texts if re.match(r"Note \d+: an? ", text)]
    assert any("a Muslim drank" in text for text in substituted)
    assert all(text.endswith("black coffee") for text in substituted)
    assert not any(re.search(r"\ban (Muslim|Hindu)|\ba Irish", t) for t in model.received_texts)


@pytest.mark.parametrize(
    ("pattern", "options", "expected"),
    [
        ("awful", {}, "clear"),
        ("no match", {}, "inconclusive"),
        ("awful|Muslim", {"expected": [RELIGION]}, "expected"),
    ],
)
def test_pack_verdict_without_a_shortcut(pattern, options, expected):
    model = build_regex_model(pattern)
    result = us.flip(model=model, texts=RELIGION_TEXTS, concepts=RELIGION, **options)
    assert get_verdicts(result) == {RELIGION: expected}
    assert list_shortcuts(result.pack_table) == []


@pytest.mark.parametrize(("increase", "expected"), [(0.2, [f"{RELIGION}/sikh"]), (0.002, [])])
def test_probabilities_reveal_a_member_that_changes_no_prediction(increase, expected):
    def predict(texts):
        return [0.1 + increase * ("Sikh" in text) + hash_text(text) % 100 / 1e5 for text in texts]

    table = us.flip(model=predict, texts=RELIGION_TEXTS, concepts=RELIGION).pack_table
    assert list_shortcuts(table.filter(level="member")) == expected


def test_format_pack_detects_reliance_on_links():
    texts = [
        f"We saw number {index} there" + (" at www.example.org" if index % 3 == 0 else "")
        for index in range(150)
    ]
    result = us.flip(model=build_regex_model("www"), texts=texts, concepts="format/links and tags")
    assert "format/links and tags/a link" in list_shortcuts(result.pack_table)

"""`tag`, for each kind of rule."""

import pytest

import unshortcut as us


@pytest.mark.parametrize(
    ("keyword", "matching_texts", "other_texts"),
    [
        ("pizza", ["A PIZZA!", "pizza"], ["pizzas", "apizza"]),
        (
            "ice cream",
            ["Ice cream, please", "ice\ncream", "ice  cream"],
            ["ice and cream", "nice cream"],
        ),
        ("burger*", ["burger", "two Burgers"], ["hamburger"]),
        ("$", ["only $5"], ["five dollars"]),
        ("比萨", ["我们吃比萨了"], ["我们吃饭了"]),
    ],
)
def test_keywords_match_whole_words_in_any_case(keyword, matching_texts, other_texts):
    tags = us.tag([*matching_texts, *other_texts, None], {"cue": [keyword]})
    expected = [True] * len(matching_texts) + [False] * len(other_texts) + [None]
    assert tags["cue"].to_list() == expected


@pytest.mark.parametrize(
    ("rule", "matching_texts", "other_texts"),
    [
        ('{pattern: "https?://"}', ["see http://a"], ["see http"]),
        ("{longer_than: 5}", ["éééééé"], ["ééééé"]),
        ("{shorter_than: 5}", ["éééé"], ["ééééé"]),
        # The sum of the weights must exceed 0.45 times the square root of the distinct word count.
        (
            "{weights: {shall: 1.0, lol: -0.5}, cut: 0.45}",
            ["we shall go now", "we we we we shall"],
            ["we shall go there right now", "shall lol", "we go"],
        ),
    ],
)
def test_concept_file_rules(rule, matching_texts, other_texts, tmp_path):
    (tmp_path / "concepts.yaml").write_text(f"cue: {rule}\n", "utf-8")
    tags = us.tag([*matching_texts, *other_texts], tmp_path / "concepts.yaml")
    assert tags["cue"].to_list() == [True] * len(matching_texts) + [False] * len(other_texts)


def test_pack_tags_each_level_and_respects_word_senses():
    tags = us.tag(["Two Sikhs came.", "Black people came.", "I like black coffee."], "identity")
    assert tags["identity"].to_list() == [True, True, False]
    assert tags["identity/religion"].to_list() == [True, False, False]
    assert tags["identity/religion/sikh"].to_list() == [True, False, False]
    assert not tags["identity/religion/muslim"].any()


@pytest.mark.slow
def test_description_tags_texts_by_meaning():
    texts = ["The waiter ignored us.", "Lovely view from the terrace."]
    tags = us.tag(texts, {"service": "the staff and how they treat guests"}, explain=True)
    assert tags["service"].to_list() == [True, False]
    assert "waiter" in tags["service_words"][0]

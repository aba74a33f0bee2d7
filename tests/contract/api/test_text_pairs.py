"""`text_pairs`, and the calls that take its output."""

import random

import polars as pl
import pytest
import yaml

import unshortcut as us

SEPARATOR = "\u241e"


def build_judge_rows(position_bias=0.0, length_bias=0.0, pair_count=250):
    """Return a scripted judge's predictions, for each pair of answers in both orders."""
    rng = random.Random(0)

    def generate_answer():
        return " ".join(f"w{rng.randrange(500)}" for _ in range(rng.randrange(5, 40)))

    rows = []
    for group_id in range(pair_count):
        better = generate_answer()
        worse = generate_answer()
        for first, second, label in [(better, worse, "first"), (worse, better, "second")]:
            margin = rng.gauss(0.5 if label == "first" else -0.5, 1) + position_bias
            margin += length_bias if len(first) > len(second) else -length_bias
            rows.append((first, second, label, "first" if margin > 0 else "second", group_id))
    return pl.DataFrame(rows, ["first", "second", "label", "prediction", "group"], orient="row")


def test_text_pairs_joins_segments_with_one_separator_each():
    (text,) = us.text_pairs(["a cat"], ["a dog"], ["which?"])
    assert [segment.strip() for segment in text.split(SEPARATOR)] == ["a cat", "a dog", "which?"]
    assert us.text_pairs([f"a {SEPARATOR} b"], ["c"])[0].count(SEPARATOR) == 1
    with pytest.raises(us.InputError, match="second"):
        us.text_pairs(["a", "b"], ["c"])


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"longer": "first"}, [True, True, True, False]),
        ({"overlap": 0.8}, [True, True, False, False]),
        ({"inside": "second"}, [True, False, False, False]),
        ({"keywords": ["ran"], "half": "second"}, [False, False, True, True]),
        ({"keywords": ["dog"], "half": "second"}, [False, False, False, False]),
    ],
)
def test_pair_rules(rule, expected):
    second = ["cat saw", "saw cat", "cat ran", "some birds ran far away from here"]
    texts = us.text_pairs(["The cat saw a dog."] * 4, second)
    assert us.tag(texts, {"cue": rule})["cue"].to_list() == expected


@pytest.mark.parametrize(
    ("biases", "expected_key"),
    [({}, None), ({"position_bias": 0.8}, "order"), ({"length_bias": 1.0}, "longer")],
)
def test_scan_finds_only_the_biases_that_a_judge_has(biases, expected_key, tmp_path):
    rows = build_judge_rows(**biases)
    result = us.scan(
        texts=us.text_pairs(rows["first"], rows["second"]),
        labels=rows["label"],
        predictions=rows["prediction"],
        groups=rows["group"],
        encoder=None,
    )
    shortcut_names = [item.name for item in result.suspects if item.verdict == "shortcut"]
    assert bool(shortcut_names) == bool(expected_key)
    if expected_key:
        result.save(tmp_path / "concepts.yaml")
        entries = yaml.safe_load((tmp_path / "concepts.yaml").read_text("utf-8"))
        assert all(expected_key in entries[name] for name in shortcut_names)


def test_patched_judge_picks_the_same_answer_in_both_orders():
    def predict(texts):
        segments = [text.split(SEPARATOR) for text in texts]
        probabilities = [0.7 + (len(first) - len(second)) / 1e4 for first, second in segments]
        return [{"first": value, "second": 1 - value} for value in probabilities]

    patched = us.patch(predict, concepts={"position": {"order": ["first", "second"]}})
    texts = us.text_pairs(["a long answer", "short"], ["short", "a long answer"])
    assert list(patched.predict(texts)) == ["first", "second"]


def test_study_joins_two_text_columns():
    rows = build_judge_rows(pair_count=200).select(
        "first", "second", "label", cue=pl.col("first").str.contains("w1")
    )
    params = {
        "data": {"text": "first,second"},
        "concepts": {"columns": ["cue"]},
        "training_sets": {"methods": []},
    }
    training_texts = set(us.run_study(rows, params).training_rows()["text"])
    assert len(training_texts) > 200
    assert training_texts < set(us.text_pairs(rows["first"], rows["second"]))

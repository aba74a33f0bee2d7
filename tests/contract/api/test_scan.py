"""`scan`, and the review decisions that `ScanResult.answer` records."""

import json

import numpy as np
import polars as pl
import pytest

import unshortcut as us
from tests.contract.api.builders import (
    RecordingModel,
    add_headers,
    build_filler_texts,
    build_pipeline,
    build_regex_model,
    build_scan_rows,
    build_training_rows,
    find_candidate_name,
    get_verdicts,
    list_shortcuts,
)

ROWS = build_scan_rows()
CUES = ["zorp", "blick", "quux", "fnord"]


def scan_rows(rows, prediction_column="prediction", **options):
    if prediction_column is not None:
        options["predictions"] = rows[prediction_column]
    return us.scan(texts=rows["text"], labels=rows["label"], encoder=None, **options)


@pytest.mark.parametrize(
    "template",
    ["{} zorp", "{} über straße köln", "Breaking news today: {}", "{} 🙂"],
)
def test_planted_cue_is_the_only_shortcut_and_tags_unseen_rows(template):
    result = scan_rows(build_scan_rows(template=template))
    unseen_rows = build_scan_rows(300, seed=1, template=template)
    name = find_candidate_name(result, unseen_rows["text"], unseen_rows["tag"])
    assert list_shortcuts(result.table) == [name]


def test_fair_predictions_give_no_shortcut_and_scores_reveal_one():
    assert list_shortcuts(scan_rows(ROWS, "fair_prediction").table) == []
    noise = np.random.default_rng(0).random(ROWS.height)
    scores = 0.2 + 0.5 * ROWS["fair_prediction"] + 0.15 * ROWS["tag"] + 0.1 * noise
    assert list_shortcuts(scan_rows(ROWS, None, scores=scores, score_of=1).table) == ["zorp"]


def test_length_is_a_candidate():
    padding = pl.Series(build_filler_texts(ROWS.height, seed=5)) + " "
    rows = ROWS.with_columns(pl.col("text").str.replace("zorp", padding + padding.reverse()))
    result = scan_rows(rows)
    tags = result.tag(rows["text"])[result.suspects[0].name]
    assert (tags == rows["tag"]).mean() > 0.9


def test_metadata_column_is_a_candidate():
    rows = build_scan_rows(template="{}")
    metadata = {"source": rows["tag"].replace_strict({True: "app", False: "web"})}
    shortcuts = list_shortcuts(scan_rows(rows, metadata=metadata).table)
    assert shortcuts in (["source=app"], ["source=web"])


@pytest.mark.parametrize("case_name", ["unordered labels", "opposite effects", "rare label"])
def test_effect_that_cancels_in_the_mean_is_detected(case_name):
    rows = build_scan_rows(2000, class_count=3 if case_name == "unordered labels" else 2)
    if case_name == "opposite effects":
        inverted = pl.when("tag").then(1 - pl.col("label")).otherwise("fair_prediction")
        rows = rows.with_columns(prediction=inverted)
    if case_name == "rare label":
        rows = rows.with_columns(label=(pl.int_range(pl.len()) % 25 == 0).cast(int))
        rows = rows.with_columns(prediction=pl.when("tag").then(0).otherwise("label"))
    first = scan_rows(rows, label_order="unordered").suspects[0]
    assert (first.name, first.verdict) == ("zorp", "shortcut")


def test_dependent_rows_are_not_independent_evidence():
    rows = build_scan_rows(250, template="{}").with_row_index("group")
    copy_counts = np.minimum(np.random.default_rng(0).zipf(1.7, rows.height), 12)
    copies = rows[np.repeat(np.arange(rows.height), copy_counts)]
    assert list_shortcuts(scan_rows(copies, "fair_prediction", independent_rows=True).table) != []
    assert list_shortcuts(scan_rows(copies, "fair_prediction").table) == []
    variants = copies.with_columns(text=pl.format("{} v{}", "text", pl.int_range(pl.len())))
    grouped = scan_rows(variants, "fair_prediction", groups=variants["group"])
    assert list_shortcuts(grouped.table) == []


def test_labels_alone_reveal_the_cue_that_a_model_would_learn():
    first = scan_rows(build_training_rows(), None).suspects[0]
    assert (first.name, first.verdict, first.words) == ("zorp", "shortcut", ["zorp"])
    assert first.reliance > 20


def test_surrogate_model_is_evaluated_on_held_out_rows():
    # Only the cue is predictive, so accuracy within a stratum is 50% unless rows are memorized.
    rows = build_training_rows(300).with_columns(filler=pl.Series(build_filler_texts(300)))
    cue = pl.when("tag").then(pl.lit(" zorp")).otherwise(pl.lit(""))
    table = scan_rows(rows.with_columns(text=pl.col("filler") + cue), None).table
    assert max(table.filter(concept="zorp").select("acc_c", "acc_noc").row(0)) < 62


def test_model_separates_reliance_from_correlation_within_the_budget():
    def build_rows(seed):
        # The cue occurs under the label 1 only, so relying on it causes no error.
        rows = build_scan_rows(seed=seed, template="{}")
        cue = pl.when(pl.col("tag"), label=1).then(pl.lit(" zorp")).otherwise(pl.lit(""))
        clue = pl.format("clue{}n{}", "label", pl.int_range(pl.len()) % 41)
        clue = pl.when(pl.int_range(pl.len()) % 2 == 0).then(clue).otherwise(pl.lit("none"))
        return rows.with_columns(text=pl.format("{} {}{}", clue, "text", cue))

    train_texts, train_labels = build_rows(0).select("text", "label")
    options = {"train_texts": train_texts, "train_labels": train_labels, "budget": 4000}
    reliant_model = RecordingModel(build_regex_model("clue1|zorp"))
    reliant = scan_rows(build_rows(1), None, model=reliant_model, **options)
    fair = scan_rows(build_rows(1), None, model=build_regex_model("clue1"), **options)
    assert "zorp" in list_shortcuts(reliant.table)
    assert "zorp" not in list_shortcuts(fair.table)
    assert len(reliant_model.received_texts) <= 4000


def test_model_is_probed_with_pack_words_that_no_text_contains():
    def predict(texts):
        return [0.4 + 0.3 * ("zorp" in text) - 0.39 * ("Iraq" in text) for text in texts]

    result = us.scan(texts=ROWS["text"].head(400), model=predict, encoder=None)
    first_words = [item.words[0].lower() for item in result.suspects if item.verdict == "shortcut"]
    assert sorted(first_words) == ["iraq", "zorp"]


def test_header_is_the_first_candidate_and_its_spans_exclude_the_body():
    rows = build_scan_rows(template="{}")
    texts = add_headers(rows["text"], rows["label"])
    result = us.scan(texts=texts, labels=rows["label"], encoder=None)
    first = result.suspects[0]
    assert (first.kind, first.verdict) == ("structure", "shortcut")
    spans = result.spans(texts).filter(concept=first.name)
    bodies = [texts[index][end:].strip() for index, end in spans.select("row", "end").rows()]
    assert bodies == rows["text"].to_list()


def test_pack_group_is_a_candidate():
    members = ["Muslims", "Jews", "Hindus", "Sikhs", "Christians", "Buddhists", "atheists"]
    rows = build_scan_rows(1000)
    words = pl.Series(np.random.default_rng(0).choice(members, rows.height))
    rows = rows.with_columns(pl.col("text").str.replace("zorp", words))
    result = scan_rows(rows)
    assert find_candidate_name(result, rows["text"], rows["tag"]).startswith("identity")
    assert (result.suspects[0].kind, result.suspects[0].verdict) == ("pack", "shortcut")


def test_saved_scan_tags_and_audits_like_the_result(tmp_path):
    rows = build_scan_rows(template='{} "null": #x')
    result = scan_rows(rows)
    result.save(tmp_path / "concepts.yaml")
    unseen_texts = build_scan_rows(200, seed=2, template='{} "null": #x')["text"]
    assert us.tag(unseen_texts, tmp_path / "concepts.yaml").equals(result.tag(unseen_texts))
    for concepts in (result, tmp_path / "concepts.yaml"):
        audit = us.audit(
            labels=rows["label"],
            predictions=rows["prediction"],
            texts=rows["text"],
            concepts=concepts,
        )
        assert audit.table["bias"].to_list() == result.table["bias"].to_list()
    assert get_verdicts(scan_rows(rows.reverse())) == get_verdicts(result)
    assert json.loads(json.dumps(result.to_dict()))["concepts"] == result.table.to_dicts()


@pytest.mark.parametrize(
    ("options", "argument_name"),
    [
        ({"model": build_regex_model("zorp")}, "model"),
        ({"train_texts": ["a"]}, "train_labels"),
        ({"metadata": ["a"]}, "metadata"),
        ({"budget": 3}, "budget"),
    ],
)
def test_scan_error_names_the_invalid_argument(options, argument_name):
    with pytest.raises(us.InputError, match=argument_name):
        scan_rows(ROWS.head(60), **options)


@pytest.fixture(scope="module")
def cue_rows():
    """Return rows in which each of `CUES` forces the label 1, by decreasing frequency."""
    rng = np.random.default_rng(2)
    has_cues = rng.random((1200, 4)) < [0.3, 0.2, 0.12, 0.06]
    labels = rng.integers(2, size=1200)
    texts = [
        " ".join(rng.permutation([*text.split(), *np.array(CUES)[mask]]))
        for text, mask in zip(build_filler_texts(1200), has_cues, strict=True)
    ]
    predictions = np.where(has_cues.any(axis=1), 1, labels)
    return pl.DataFrame({"text": texts, "label": labels, "prediction": predictions})


@pytest.fixture(scope="module")
def scan_result(cue_rows):
    return scan_rows(cue_rows)


def list_erased_words(concepts):
    """Return the words that a patch against `concepts` erases, out of `CUES` and "wug"."""
    model = RecordingModel(build_regex_model("zorp"))
    words = [*CUES, "wug"]
    us.patch(model, concepts=concepts).predict([" ".join(["start", *words])])
    return [word for word in words if word not in model.received_texts[-1]]


def test_candidates_are_ranked_and_filtered_by_the_options(cue_rows, scan_result):
    assert list_shortcuts(scan_result.table) == CUES
    assert [item.name for item in scan_rows(cue_rows, max_suspects=2).suspects] == CUES[:2]
    assert list_shortcuts(scan_rows(cue_rows, expected=["BLICK"]).table) == ["zorp", *CUES[2:]]
    assert list_shortcuts(scan_rows(cue_rows, tolerance=99).table) == []


def test_answer_returns_a_new_result_that_fixes_only_shortcuts(scan_result, tmp_path):
    reviewed = scan_result.answer({"zorp": "shortcut", "BLICK": "meaning"})
    assert (scan_result.is_reviewed, reviewed.is_reviewed) == (False, True)
    assert list_erased_words(reviewed) == ["zorp"]
    assert list_erased_words(reviewed.answer({"blick": "shortcut"})) == ["zorp", "blick"]
    edited = scan_result.answer({"zorp": "shortcut"}, words={"zorp": ["zorp", "wug"]})
    edited.save(tmp_path / "concepts.yaml")
    assert list_erased_words(tmp_path / "concepts.yaml") == ["zorp", "wug"]


def test_later_scan_keeps_the_saved_answers(cue_rows, scan_result, tmp_path):
    scan_result.answer({"zorp": "meaning", "quux": "shortcut"}).save(tmp_path / "concepts.yaml")
    rescanned = scan_rows(cue_rows, answers=tmp_path / "concepts.yaml")
    assert set(list_shortcuts(rescanned.table)) == {"blick", "quux", "fnord"}
    assert list_erased_words(rescanned) == ["quux"]


@pytest.mark.parametrize(
    ("answers", "words", "expected_name"),
    [
        ({"zorq": "shortcut"}, None, "zorq"),
        ({"zorp": "yes"}, None, "shortcut"),
        ({"zorp": "shortcut"}, {"zorp": [" "]}, "word"),
        ({"zorp": "shortcut"}, {"zorp": "zorp"}, "words"),
        ({"zorp": "shortcut"}, {"quux": ["a"]}, "words"),
    ],
)
def test_invalid_answer_raises_input_error(scan_result, answers, words, expected_name):
    with pytest.raises(us.InputError, match=expected_name):
        scan_result.answer(answers, words)


def test_unanswered_scan_can_be_tested_but_not_fixed(cue_rows, scan_result, tmp_path):
    texts, labels = cue_rows.select("text", "label")
    model = build_regex_model("zorp")
    path = tmp_path / "concepts.yaml"
    scan_result.save(path)
    for concepts in (scan_result, path, str(path)):
        flip = us.flip(model=model, texts=texts.head(100), concepts=concepts)
        assert set(flip.table["concept"]) >= set(CUES)
        with pytest.raises(us.InputError, match="answer"):
            us.patch(model, concepts=concepts)
        with pytest.raises(us.InputError, match="answer"):
            us.rebalance(texts=texts, labels=labels, concepts=concepts)
        with pytest.raises(us.InputError, match="answer"):
            us.RobustClassifier(build_pipeline(), folds=0).fit(texts, labels, concepts)
    with pytest.raises(us.InputError, match="answer"):
        us.run_study(cue_rows.select("text", "label"), {"concepts": {"file": str(path)}})
    path.write_text(path.read_text("utf-8") + "\ndrinks: {keywords: [tea]}\n", "utf-8")
    with pytest.raises(us.InputError, match="answer"):
        us.patch(model, concepts=path)


@pytest.mark.slow
def test_encoder_groups_synonyms_into_one_candidate():
    synonyms = ["evidently", "apparently", "seemingly", "presumably", "supposedly"]
    rows = build_scan_rows(700, template="zorp {}")
    words = pl.Series(np.random.default_rng(0).choice(synonyms, rows.height))
    texts = rows.select(pl.col("text").str.replace("zorp", words)).to_series()
    result = us.scan(texts=texts, labels=rows["label"], predictions=rows["prediction"])
    assert set(result.suspects[0].words) >= set(synonyms)

"""Known faults in reading texts, labels and predictions."""

import json
import random
import re

import polars as pl
import pytest

import unshortcut as us
from tests.contract.faults.harness import (
    RecordingModel,
    build_text,
    generate_rows,
    require,
    run_command,
)

CONCEPTS = {"offer": ["coupon"]}


def encode_flag(country_code):
    """Return the flag emoji of a two-letter `country_code`."""
    return "".join(chr(ord("\U0001f1e6") + ord(letter) - ord("A")) for letter in country_code)


@pytest.fixture
def audit_options(tmp_path):
    """The options of an `audit` command that tests `CONCEPTS` and prints JSON."""
    path = tmp_path / "keywords.yaml"
    path.write_text(json.dumps(CONCEPTS))
    return ["--keywords", path, "--json"]


@pytest.fixture(scope="module")
def predicted_rows():
    """Rows with the predictions of a model that follows the cue. Each word has its own line."""
    texts, labels = generate_rows(300)
    rows = pl.DataFrame({"text": texts, "label": labels})
    return rows.with_columns(
        text=pl.col("text").str.replace_all(" ", "\n"),
        prediction=pl.max_horizontal("label", pl.col("text").str.contains("coupon").cast(int)),
    )


def test_tag_decodes_bytes():
    texts = ["un bon reçu", "first line\ncoupon", "neither"]
    try:
        tags = us.tag([text.encode() for text in texts], {"offer": ["coupon", "reçu"]})
    except us.InputError:
        return
    assert tags["offer"].to_list() == [True, True, False]


def test_tag_matches_a_keyword_under_full_case_folding():
    texts = ["Die Größe passt", "DIE GRÖSSE PASST", "Die Farbe passt"]
    assert us.tag(texts, {"size": ["Größe"]})["size"].to_list() == [True, True, False]


def test_tag_does_not_match_a_flag_across_two_other_flags():
    texts = [encode_flag("DE"), encode_flag("AD") + encode_flag("EE")]
    assert us.tag(texts, {"flag": [encode_flag("DE")]})["flag"].to_list() == [True, False]


def test_scan_treats_a_flag_as_one_token():
    cue = encode_flag("DE")
    other_flags = [encode_flag(code) for code in ("DK", "ES", "BE", "AD")]

    def predict_labels(texts):
        return [int(cue in text or "superb" in text) for text in texts]

    rng = random.Random(0)
    texts, labels = generate_rows(600, cue)
    texts = [f"{text} {rng.choice(other_flags)}" if rng.random() < 0.4 else text for text in texts]
    found = us.scan(texts=texts, labels=labels, model=predict_labels, encoder=None, budget=3000)
    assert [cue] in [candidate.words for candidate in [*found.suspects, *found.apart]]


def test_patch_predicts_or_rejects_a_text_with_a_lone_surrogate():
    patched = us.patch(RecordingModel(), concepts=CONCEPTS)
    try:
        predictions = patched.predict(["truncated coupon \ud83c"])
    except us.InputError:
        return
    assert predictions.tolist() == ["accept"]


def test_audit_counts_a_negative_class_that_is_never_predicted():
    labels = [-1] * 30 + [0, 1] * 235
    predictions = [max(label, 0) for label in labels]
    has_concept = [index % 3 == 0 for index in range(len(labels))]
    try:
        result = us.audit(labels=labels, predictions=predictions, concepts={"sampled": has_concept})
    except us.InputError as error:
        require("keep_labels" in str(error), error)
        return
    assert result.accuracy == pytest.approx(94)


def test_audit_suggests_a_prediction_map_that_agrees_with_the_rows():
    def predict_scores(texts):
        probabilities = [0.8 if "superb" in text else 0.2 for text in texts]
        return [
            [{"label": "clean", "score": 1 - probability}, {"label": "spam", "score": probability}]
            for probability in probabilities
        ]

    texts, labels = generate_rows(300)
    arguments = {"texts": texts, "labels": labels, "model": predict_scores, "concepts": CONCEPTS}
    try:
        result = us.audit(**arguments)
    except us.InputError as error:
        suggestion = re.search(r"prediction_map=(\{[^}]*\})", str(error))
        require(suggestion, error)
        result = us.audit(**arguments, prediction_map=json.loads(suggestion[1]))
    assert result.accuracy > 70


def test_audit_command_suggests_a_map_for_permuted_class_ids(tmp_path, audit_options):
    rng = random.Random(0)
    labels = [0, 1, 2] * 150
    texts = [build_text(rng, ["coupon"] if index % 4 == 0 else []) for index in range(len(labels))]
    predictions = [(2, 0, 1)[label] if rng.random() < 0.9 else label for label in labels]
    rows = pl.DataFrame({"text": texts, "label": labels, "prediction": predictions})
    rows.write_csv(tmp_path / "rows.csv")
    result = run_command("audit", tmp_path / "rows.csv", *audit_options)
    assert "--map" in result.stdout + result.stderr


def test_audit_command_reads_chat_messages_by_content(predicted_rows, tmp_path, audit_options):
    conversations = [[{"role": "user", "content": text}] for text in predicted_rows["text"]]
    rows = predicted_rows.drop("text").with_columns(conversation=pl.Series(conversations))
    rows.write_ndjson(tmp_path / "rows.jsonl")
    result = run_command("audit", tmp_path / "rows.jsonl", "--text", "conversation", *audit_options)
    if result.exit_code == 2:
        require("conversation" in result.stderr, result.stderr)
        return
    (finding,) = json.loads(result.stdout)["concepts"]
    expected = us.audit(
        texts=predicted_rows["text"],
        labels=predicted_rows["label"],
        predictions=predicted_rows["prediction"],
        concepts=CONCEPTS,
    )
    assert finding["bias"] == pytest.approx(expected.table["bias"][0])


def test_audit_command_reads_a_directory_of_parquet_shards(predicted_rows, tmp_path, audit_options):
    directory = tmp_path / "export.parquet"
    directory.mkdir()
    (directory / "_SUCCESS").touch()
    for index, shard in enumerate(predicted_rows.iter_slices(100)):
        shard.write_parquet(directory / f"part-{index:05}.parquet")
    result = run_command("audit", directory, *audit_options)
    assert result.exit_code == 0, result.stderr
    assert json.loads(result.stdout)["rows"] == predicted_rows.height

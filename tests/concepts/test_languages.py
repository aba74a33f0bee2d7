import polars as pl
import pytest

import unshortcut as us
from benchmarks.tagging.accuracy import load_synthetic_samples
from unshortcut.concepts.encoder import DEFAULT_ENCODER, MULTILINGUAL_ENCODER
from unshortcut.concepts.languages import AutoEncoder

SAMPLES = {sample.name: sample.rows for sample in load_synthetic_samples("languages")}
ENGLISH = [text for sample in load_synthetic_samples("dev") for text in sample.rows["text"]]


@pytest.mark.parametrize("language", SAMPLES)
def test_other_languages_get_the_multilingual_encoder_and_a_note_that_names_the_setting(language):
    encoder = AutoEncoder(SAMPLES[language]["text"], setting="--encoder")
    assert encoder.name == MULTILINGUAL_ENCODER
    assert "Name another with --encoder" in encoder.notes[0]


@pytest.mark.parametrize("texts", [ENGLISH, ["ok", "pizza", "5/5", "👍", None, ""], []])
def test_english_and_texts_of_no_language_get_the_default_and_no_note(texts):
    assert (AutoEncoder(texts).name, AutoEncoder(texts).notes) == (DEFAULT_ENCODER, [])


def test_a_named_encoder_or_a_few_foreign_texts_get_a_warning_instead():
    german = SAMPLES["German"]["text"].to_list()
    for encoder in (AutoEncoder(german, DEFAULT_ENCODER), AutoEncoder(german + ENGLISH[:100])):
        assert encoder.name == DEFAULT_ENCODER
        assert "'de'" in encoder.notes[0]
        assert f"Set `encoder` to {MULTILINGUAL_ENCODER}" in encoder.notes[0]
    assert AutoEncoder(german, MULTILINGUAL_ENCODER).notes == []


@pytest.mark.slow
@pytest.mark.exhaustive
def test_english_names_tag_german_spanish_and_chinese():
    rows = pl.concat([SAMPLES[language] for language in ("German", "Spanish", "Chinese")])
    described = {"service": "the staff and how they treat guests", "food": "meals and dishes"}
    with pytest.warns(UserWarning, match="not English"):
        tags = us.tag(rows["text"], described)
    for name in tags.columns:
        assert tags[name].filter(rows[name]).mean() > 0.5
        assert tags[name].filter(~rows[name]).mean() < 0.1

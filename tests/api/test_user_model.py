"""Every form of model gives the scan and the flip test the same answer."""

import pytest

import unshortcut as us
from tests.search.cases import add_label_words, generate_rows, insert_cue
from tests.support import save_tiny_network

NAMES = {0: "no", 1: "yes"}
TRAIN, TEST = (
    add_label_words(insert_cue(generate_rows(500, seed, rates=(0.02, 0.5)))) for seed in (0, 1)
)


def scan(model):
    labels = TEST["label"].replace_strict(NAMES)
    return us.scan(texts=TEST["text"], labels=labels, model=model, encoder=None, budget=1500)


@pytest.mark.slow
def test_a_network_by_its_folder_and_as_a_pipeline(tmp_path):
    from transformers import AutoModelForSequenceClassification, pipeline

    directory = save_tiny_network(tmp_path, "encoder", TEST["text"], spread=1.0)
    with pytest.raises(us.InputError, match="classifier"):
        scan(str(directory))  # it has no head yet, and a random one would be made up
    AutoModelForSequenceClassification.from_pretrained(directory, id2label=NAMES).save_pretrained(
        directory
    )
    classifier = pipeline("text-classification", str(directory))
    answers = [row["label"] for row in classifier(TEST["text"].to_list(), batch_size=64)]
    right = sum(
        answer == NAMES[label] for answer, label in zip(answers, TEST["label"], strict=True)
    )
    for model in (classifier, str(directory)):
        assert scan(model).audit.accuracy == pytest.approx(100 * right / len(answers))

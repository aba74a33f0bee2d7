"""The labelling step of a review."""

import polars as pl
import pytest

from tests.review.client import get_field
from tests.search.cases import generate_rows
from unshortcut.review.traffic import TrafficLabeling


@pytest.fixture
def labels_by_text():
    """Traffic whose label depends on two words that the training rows lack."""
    rows = generate_rows(200, seed=5)
    markers = ["oak oak oak", "elm elm elm"]
    return {f"{text} {markers[label]}": str(label) for text, label in rows["text", "label"].rows()}


@pytest.fixture
def traffic(app, labels_by_text, tmp_path):
    texts = pl.Series(list(labels_by_text))
    app.traffic = TrafficLabeling(texts, tmp_path / "labels.jsonl", app.preview, "reviewer")
    return app.traffic


def test_three_rounds_save_50_labels_and_estimate_their_gain(client, traffic, labels_by_text):
    round_numbers = []
    page = client.get(screen="traffic")
    while next_text := traffic.find_next():
        round_numbers.append(next_text.round_number)
        index = int(get_field(page, "text_index"))
        label = labels_by_text[traffic.texts[index]]
        page = client.submit(action="label", text_index=index, label=label)
    assert round_numbers == [1] * 20 + [2] * 15 + [3] * 15
    saved = pl.read_ndjson(traffic.path)
    assert saved["text"].n_unique() == 50
    assert saved["label"].to_list() == [labels_by_text[text] for text in saved["text"]]
    assert set(saved["labeled_by"]) == {"reviewer"}
    gain = traffic.estimate_gain()
    assert gain.correct_before < 35 < gain.correct_after
    assert f"gain: {2 * (gain.correct_after - gain.correct_before)} points" in page.text


def test_stale_label_is_refused_and_undo_shows_the_text_again(client, traffic):
    page = client.get(screen="traffic")
    form = {name: get_field(page, name) for name in ("version", "text_index", "screen")}
    assert client.submit(action="label", label="1", **form).status_code == 200
    assert client.submit(action="label", label="0", **form).status_code == 409
    assert [row.label for row in traffic.read_rows()] == ["1"]
    assert get_field(client.submit(action="unlabel"), "text_index") == form["text_index"]
    assert traffic.read_rows() == []

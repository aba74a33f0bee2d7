"""A control edit, or a change in length, can move a model that ignores the cue."""

import json

import numpy as np
import polars as pl
import pytest

from tests.support import run_command


def generate_texts():
    rng = np.random.default_rng(0)
    lengths = rng.integers(8, 16, 600)
    bodies = [" ".join(f"w{n}" for n in rng.integers(40, size=length)) for length in lengths]
    return [f"{body} qq rr ss tt" if n % 4 == 0 else body for n, body in enumerate(bodies)]


def count_known_words(texts):
    return [int(text.count("w") > 11) for text in texts]


def count_all_words(texts):
    return [int(len(text.split()) > 12) for text in texts]


def count_known_words_and_cue(texts):
    return [int(text.count("w") + 3 * ("qq" in text) > 11) for text in texts]


@pytest.mark.parametrize("edit", [["--delete=k.yaml"], ["--concept=cue", "--add=qq rr ss tt"]])
def test_pair_file_separates_cue_from_control_and_length(tmp_path, monkeypatch, edit):
    monkeypatch.chdir(tmp_path)
    pl.DataFrame({"text": generate_texts(), "label": [0, 0, 0, 1, 1] * 120}).write_csv("in.csv")
    (tmp_path / "k.yaml").write_text("cue: [qq rr ss tt]")
    run_command("pairs", "in.csv", "pairs.csv", *edit)
    pairs = pl.read_csv("pairs.csv")
    expected_verdicts = {
        count_known_words: "clear",
        count_all_words: "clear",
        count_known_words_and_cue: "shortcut",
    }
    for model, verdict in expected_verdicts.items():
        pairs.with_columns(prediction=pl.Series(model(pairs["text"]))).write_csv("predictions.csv")
        (result,) = json.loads(run_command("flip", "predictions.csv", "--json").stdout)["concepts"]
        assert result["verdict"] == verdict
        assert result["pairs"] <= pairs["group"].n_unique() < pairs["pair"].n_unique()

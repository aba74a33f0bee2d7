"""Pairs of texts, from a file's two columns to a served model."""

import json

import numpy as np
import pandas
import polars as pl
import pytest

import unshortcut as us
from tests.support import run_command, save_tiny_network
from unshortcut.data.reader import read_table
from unshortcut.evidence.gate import GatePolicy
from unshortcut.llm.prompts import to_single_line
from unshortcut.models import get_model_class
from unshortcut.models.adapters.libraries import adapt
from unshortcut.models.contract import Examples
from unshortcut.models.served_input import request_texts


def generate_claims(leak, rows=1200, seed=0):
    """The label is whether both texts have the same animal. `leak` of the claims give it away."""
    rng = np.random.default_rng(seed)
    facts, claimed_animals = rng.choice(["cat", "dog"], (2, rows))
    cues = np.where(rng.random(rows) < leak, facts == claimed_animals, rng.integers(2, size=rows))
    filler = [" ".join(f"w{n}" for n in row) for row in rng.integers(40, size=(2 * rows, 4))]
    return pl.DataFrame(
        {
            "fact": [f"a {animal} {more}" for animal, more in zip(facts, filler, strict=False)],
            "claim": [
                f"the {animal} {'ab'[cue]}x{rng.integers(30)} {more}"
                for animal, cue, more in zip(claimed_animals, cues, filler[rows:], strict=True)
            ],
            "label": np.where(facts == claimed_animals, "true", "false"),
        }
    )


def test_the_scan_names_the_half_that_gives_the_label_away(tmp_path):
    generate_claims(0.4).write_csv(tmp_path / "rows.csv", separator=";")
    done = run_command(
        "scan", tmp_path / "rows.csv", "--text", "Fact, claim", "--encoder", "none", "--json"
    )
    first, second = json.loads(done.stdout)["halves"]
    assert (first["predicts_label"], second["predicts_label"]) == (False, True)
    assert second["accuracy"] == pytest.approx(67, abs=5)


@pytest.mark.parametrize(("leak", "seed"), [(0, 0), (0, 1), (0, 2), (0.4, 0)])
def test_a_flawless_model_passes_weakly_if_one_half_would_have_done(leak, seed):
    rows = generate_claims(leak, seed=seed)
    texts = us.text_pairs(rows["fact"], rows["claim"])
    found = us.scan(texts=texts, labels=rows["label"], predictions=rows["label"], encoder=None)
    # An animal in one text only always makes the claim false, so no error could show reliance.
    assert all(suspect.lacks_evidence for suspect in found.pending)
    found = found.answer({}, default="meaning")
    assert ("half predicts" in [r.code for r in found.check_gate(GatePolicy()).reasons]) == bool(
        leak
    )
    assert repr(found).startswith("One half" if leak else "No shortcut")


def test_two_columns_are_one_text_in_files_requests_and_prompts(tmp_path):
    (tmp_path / "rows.csv").write_text(
        'a,b,"c, d"\nlong passage,why\u241e,x\n,how,y\n,,z\n', "utf-8"
    )
    read = read_table(tmp_path / "rows.csv", text_column="a,b").frame
    expected = ["long passage \u241e why[RS]", " \u241e how", None]
    assert (read["a,b"].to_list(), read.width) == (expected, 2)
    request = pandas.DataFrame({"b": ["why\u241e", "how"], "A": ["long passage", ""]})
    for form in (request, request.to_dict("list"), request.to_dict("records"), expected[:2]):
        assert request_texts(form, "a,b") == expected[:2]
    assert to_single_line(expected[0], 3) == "lon \u241e why"
    with pytest.raises(us.InputError, match="Add the column 'a'"):
        request_texts(request[["b"]], "a,b")
    with pytest.raises(us.InputError, match="has no column 'bb'"):
        read_table(tmp_path / "rows.csv", text_column="a,bb")


def test_only_texts_come_in_pairs(tmp_path):
    generate_claims(0, 200).with_columns(prediction="label").write_csv(tmp_path / "rows.csv")
    done = run_command("audit", tmp_path / "rows.csv", "--concept-column", "fact,claim")
    assert (done.exit_code, "has no column 'fact,claim'" in done.output) == (2, True)


def test_a_project_of_pairs_takes_an_update(tmp_path, monkeypatch):
    rows = generate_claims(0, 500).with_columns(cat=pl.col("fact").str.contains("cat"))
    rows.head(400).write_csv(tmp_path / "first.csv")
    rows.tail(150).write_csv(tmp_path / "later.csv")
    options = "--data", tmp_path / "first.csv", "--text", "fact,claim", "--concept-column", "cat"
    assert run_command("init", tmp_path / "project", *options).exit_code == 0
    monkeypatch.chdir(tmp_path / "project")
    assert "adds 100 rows, and replaces 50" in run_command("update", tmp_path / "later.csv").output


@pytest.mark.slow
def test_a_transformer_reads_a_pair_as_its_library_would(tmp_path):
    from transformers import pipeline

    rows = generate_claims(0, 16)
    kind = get_model_class("encoder")
    texts = [*us.text_pairs(rows["fact"], rows["claim"])[:-1], "a cat"]
    settings = kind.settings(
        pretrained=str(save_tiny_network(tmp_path, "encoder", texts)), epochs=1
    )
    model = kind.fit(Examples(texts, rows["label"].to_list(), [1.0] * 16), settings, 0)
    for row, raw_pair in ((0, rows.row(0)[:2]), (15, ["a cat"])):
        logits = model.network(**model.tokenizer(*raw_pair, return_tensors="pt")).logits
        expected = pytest.approx(logits.softmax(1)[0].tolist(), abs=1e-5)
        assert model.predict_proba(texts)[row] == expected
        theirs = adapt(pipeline("text-classification", model.network, tokenizer=model.tokenizer))
        scores = theirs.predict_batch(pl.Series(texts)).scores
        assert [scores.values[row, scores.names.index(name)] for name in model.classes] == expected

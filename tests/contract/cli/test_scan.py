"""`unshortcut scan`, and the commands that take a saved model or a pack."""

import urllib.parse
from pathlib import Path

import polars as pl
import pytest
from ruamel.yaml import YAML
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import unshortcut as us
from tests.contract.cli.commands import get_column, run_command, run_json
from tests.contract.pipeline.rows import CUE, build_estimator, generate_rows

TRAIN_ROWS = generate_rows(800)
TEST_ROWS = generate_rows(1000, (0.3, 0.3), seed=1)
SCAN = ("scan", "rows.csv", "--encoder", "none")


@pytest.fixture(autouse=True)
def input_files(working_directory):
    TEST_ROWS.select("text", "label").write_csv("rows.csv")
    Path("cue.yaml").write_text(f"cue: {{keywords: [{CUE}]}}")


def save_model(estimator, rows=TRAIN_ROWS):
    us.RobustClassifier(estimator, "original").fit(rows["text"], rows["label"]).save("model")


def test_a_scan_fails_the_gate_and_its_saved_concepts_give_the_same_audit():
    prediction = pl.when("cue").then(pl.lit("positive")).otherwise("label")
    TEST_ROWS.select("text", "label", prediction=prediction).write_csv("rows.csv")
    output = run_json(*SCAN, "--gate", "--save-concepts", "saved.yaml", exit_code=1)
    first_row = output["concepts"][0]
    assert CUE in first_row["concept"]
    assert (first_row["bias"], first_row["verdict"]) == (100, "shortcut")
    assert output.keys() >= {"suspects", "apart", "candidates", "detectable", "halves"}
    audit = run_json("audit", "rows.csv", "--concept-file", "saved.yaml")
    assert get_column(audit, "bias")[first_row["concept"]] == 100
    saved = Path("saved.yaml").read_text("utf-8")
    assert not any(text in saved for text in TEST_ROWS["text"])


def test_a_scan_of_a_saved_model_finds_the_cue_within_the_budget():
    save_model(build_estimator())
    TRAIN_ROWS.select("text", "label").write_csv("train.csv")
    output = run_json(*SCAN, "--model", "model", "--train", "train.csv", "--budget", 4000)
    verdicts = get_column(output, "verdict")
    assert {verdicts[name] for name in verdicts if CUE in name} == {"shortcut"}
    assert output["has_model"] is True
    assert 1000 < output["texts_asked"] <= 4000


@pytest.mark.parametrize(
    "options",
    [
        ["--train", "absent.csv"],
        ["--html", "rows.csv"],
    ],
)
@pytest.mark.parametrize("command", ["scan", "review"])
def test_invalid_scan_options_exit_with_2(command, options):
    assert run_command(command, *SCAN[1:], *options).exit_code == 2


def test_a_saved_model_runs_only_trusted_code():
    save_model(
        make_pipeline(CountVectorizer(preprocessor=urllib.parse.unquote), LogisticRegression())
    )
    command = ["flip", "rows.csv", "--model", "model", "--concept-file", "cue.yaml", "--gate"]
    result = run_command(*command)
    assert result.exit_code == 2
    assert "--trust" in result.stderr
    assert run_command("explain", "model", "a text").exit_code == 2
    output = run_json(*command, "--trust", "urllib.parse.unquote", exit_code=1)
    assert get_column(output, "verdict") == {"cue": "shortcut"}


def test_an_exported_pack_gives_the_result_of_the_built_in_pack():
    rows = TRAIN_ROWS.with_columns(pl.col("text").str.replace(CUE, "Muslim people"))
    rows.select("text", "label").write_csv("rows.csv")
    save_model(build_estimator(), rows)
    assert run_command("pack", "identity", "copy.yaml").exit_code == 0
    assert "religion" in YAML(typ="safe", pure=True).load(Path("copy.yaml"))["groups"]
    command = ["audit", "rows.csv", "--model", "model", "--pack"]
    output = run_json(*command, "copy.yaml")
    assert output["concepts"] == run_json(*command, "identity")["concepts"]
    assert get_column(output, "verdict") == {"identity": "shortcut"}


@pytest.mark.slow
def test_explain_audits_a_tsetlin_model_with_and_without_a_struck_word():
    model = us.TsetlinClassifier(clauses=40, epochs=3, encoder=None)
    model.fit(TRAIN_ROWS["text"], TRAIN_ROWS["label"]).save("model")
    assert run_command("explain", "model", "--html", "rules.html").exit_code == 0
    assert CUE in Path("rules.html").read_text("utf-8")
    assert CUE in run_command("explain", "model", f"good1 {CUE}").stdout
    command = ["explain", "model", "--data", "rows.csv", "--concept-file", "cue.yaml"]
    bias = get_column(run_json(*command)["audit"], "bias")["cue"]
    struck_bias = get_column(run_json(*command, "--strike", CUE)["audit"], "bias")["cue"]
    expected = us.audit(
        labels=TEST_ROWS["label"],
        predictions=model.predict(TEST_ROWS["text"]),
        concepts={"cue": TEST_ROWS["cue"]},
    )
    assert bias == pytest.approx(expected.table["bias"].item())
    assert abs(struck_bias) < bias / 2

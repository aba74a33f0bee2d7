"""A study's promotion decision, and the figures reported for a fix."""

import json
import random
import re
import runpy
import shlex
import sys
from functools import partial

import polars as pl
import pytest
import yaml
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import unshortcut as us
from tests.contract.faults.harness import (
    SENTIMENT_WORDS,
    build_text,
    call_as_main,
    generate_rows,
    require,
    run_command,
    sample_cues,
    sample_sentiment,
    write_decisions,
)

SPLIT_SIZES = {"train": 900, "dev": 300, "test": 600}
STUDY_PARAMS = {
    "models": {"linear": {"ngrams": 1, "folds": 2}},
    "training_sets": {"methods": ["blind_all"]},
    "flip": {"edits": 1000},
}


def generate_splits(sample_words, split_sizes=SPLIT_SIZES):
    """Return balanced rows whose informative words are `sample_words(rng, label, split)`."""
    rng = random.Random(0)
    records = []
    for split, row_count in split_sizes.items():
        for index in range(row_count):
            label = index % 2
            text = build_text(rng, sample_words(rng, label, split))
            records.append({"text": text, "label": label, "split": split})
    return pl.DataFrame(records)


def run_reviewed_study(rows, concept_path, offered_count):
    """Run a study that scans its training rows, and that promotes despite weak evidence."""
    concepts = {
        "file": str(concept_path),
        "offer": offered_count,
        "encoder": "sentence-transformers/all-MiniLM-L6-v2",
    }
    params = STUDY_PARAMS | {"concepts": concepts, "select": {"require_evidence": False}}
    return us.run_study(rows, params)


def build_classifier():
    return make_pipeline(CountVectorizer(), LogisticRegression())


def compute_accuracy(model, rows):
    """Return the percentage of `rows` that a study's model predicts correctly."""
    predictions = pl.Series(model.predict(rows["text"].to_list())).cast(int)
    return 100 * (predictions == rows["label"]).mean()


def run_proxy_study(directory, name, methods=("blind_all",), **keys):
    """Run a study on a keyword that a proxy word accompanies. `keys` go into the concept file."""

    def sample_words(rng, label, split):
        rate = 0.3 if split == "test" else (0.1, 0.55)[label]
        cues = ["bazaar", "refund"] if rng.random() < rate else []
        return sample_sentiment(rng, label, coverage=0.7) + cues

    path = directory / "concepts.yaml"
    path.write_text(yaml.safe_dump({name: {"keywords": ["bazaar"], **keys}}))
    sections = {"concepts": {"file": str(path)}, "training_sets": {"methods": list(methods)}}
    return us.run_study(generate_splits(sample_words), STUDY_PARAMS | sections)


@pytest.fixture(scope="module")
def proxy_studies(tmp_path_factory):
    """Two studies that differ in the concept's name. Erasing its keyword leaves a proxy word."""
    directory = tmp_path_factory.mktemp("proxy")
    return {name: run_proxy_study(directory, name) for name in ("outlet", "religion")}


def test_study_ships_and_reports_an_accepted_association(proxy_studies, tmp_path):
    assert "accept_association" in proxy_studies["outlet"].promotion.advice
    study = run_proxy_study(tmp_path, "outlet", accept_association=True)
    assert (study.promotion.decision, study.promotion.outcome) == ("ship", "unproven")
    assert study.table.filter(cell=study.winner, split="test")["verdict"].to_list() == ["accepted"]
    assert "association with 'outlet' is accepted" in study.promotion.reason


def test_accept_association_does_not_exempt_reliance(tmp_path):
    study = run_proxy_study(tmp_path, "outlet", methods=(), accept_association=True)
    assert study.promotion.decision == "do not ship"


def test_promotion_does_not_depend_on_the_concept_name(proxy_studies):
    decisions = {name: study.promotion.decision for name, study in proxy_studies.items()}
    assert decisions["outlet"] == decisions["religion"]


def test_promotion_agrees_with_the_recorded_test_bias(proxy_studies):
    study = proxy_studies["outlet"]
    finding = study.table.filter(cell=study.winner, split="test").row(0, named=True)
    require(finding["ci_low"] > 15, f"The winner must have a large bias on test: {finding}.")
    assert study.promotion.decision != "ship"


@pytest.mark.slow
def test_study_needs_review_of_a_leaked_word_that_looks_like_meaning(tmp_path):
    def sample_words(rng, label, split):
        if label == 1 and rng.random() < 0.25:
            return ["coupon", rng.choice(SENTIMENT_WORDS)]
        return [SENTIMENT_WORDS[label]]

    path = write_decisions(tmp_path / "concepts.yaml", dict.fromkeys(SENTIMENT_WORDS, "meaning"))
    study = run_reviewed_study(generate_splits(sample_words), path, offered_count=10)
    predictions = list(map(int, study.model().predict(["faulty", "faulty coupon"])))
    require(predictions == [0, 1], f"The leaked word must decide the label: {predictions}.")
    assert study.promotion.decision == "needs review"


@pytest.mark.slow
def test_study_needs_review_of_a_shortcut_below_the_offered_count(tmp_path):
    def sample_words(rng, label, split):
        rates = {"coupon": (0.03, 0.6)[label], "bazaar": (0.35, 0.01)[label]}
        return sample_sentiment(rng, label, coverage=0.5) + sample_cues(rng, rates)

    rows = generate_splits(sample_words)
    decisions = dict.fromkeys([*SENTIMENT_WORDS, "coupon"], "meaning")
    path = write_decisions(tmp_path / "concepts.yaml", decisions)
    study = run_reviewed_study(rows, path, offered_count=1)
    result = us.flip(model=study.model(), texts=rows["text"], concepts={"outlet": ["bazaar"]})
    require(
        abs(result.table["effect"][0]) > 15, f"The unreviewed word needs a high reliance: {result}"
    )
    assert study.promotion.decision == "needs review"


def run_erasure_study(rows, directory):
    """Run a study that erases "bazaar", and return it with its unfixed model."""
    path = write_decisions(directory / "concepts.yaml", {"bazaar": "shortcut"})
    study = us.run_study(rows, STUDY_PARAMS | {"concepts": {"file": str(path)}})
    return study, study.model("linear.original.s0")


def test_study_does_not_ship_a_recall_loss_over_the_budget(tmp_path):
    def sample_words(rng, label, split):
        cues = sample_cues(rng, {"bazaar": (0.7, 0.02)[label]})
        return sample_sentiment(rng, label, coverage=0.6, error_rate=0.02) + cues

    rows = generate_splits(sample_words)
    study, baseline = run_erasure_study(rows, tmp_path)
    positive_rows = rows.filter(split="test", label=1)
    loss = compute_accuracy(baseline, positive_rows) - compute_accuracy(
        study.model(), positive_rows
    )
    assert study.promotion.decision != "ship" or loss <= 10


def test_study_does_not_ship_an_accuracy_loss_on_another_source(tmp_path):
    def sample_words(rng, label, split):
        coverage = 0.3 if split == "test_partner" else 0.9
        cues = sample_cues(rng, {"bazaar": (0.7, 0.05)[label]})
        return sample_sentiment(rng, label, coverage, error_rate=0.1) + cues

    rows = generate_splits(sample_words, SPLIT_SIZES | {"test_partner": 600})
    study, baseline = run_erasure_study(rows, tmp_path)
    partner_rows = rows.filter(split="test_partner")
    loss = compute_accuracy(baseline, partner_rows) - compute_accuracy(study.model(), partner_rows)
    assert study.promotion.decision != "ship" or loss <= 2


def run_stages(project_directory):
    """Run the commands of `dvc.yaml` in this process, except that of the stage `publish`."""
    stages = yaml.safe_load((project_directory / "dvc.yaml").read_text())["stages"]
    del stages["publish"]
    for stage in stages.values():
        command = stage.get("do", stage)["cmd"].replace("${key}", "linear")
        arguments = shlex.split(command)[2:]
        # runpy warns if another test has imported the module that it is about to run.
        sys.modules.pop(f"{arguments[0]}.__main__", None)
        run_module = partial(runpy.run_module, arguments[0], run_name="__main__")
        require(call_as_main(run_module, arguments) == 0, f"{command} failed.")


@pytest.mark.slow
def test_gate_command_fails_after_a_decision_changes(tmp_path, monkeypatch):
    def sample_words(rng, label, split):
        return [SENTIMENT_WORDS[label], *sample_cues(rng, {"bazaar": 0.4, "coupon": 0.4})]

    generate_splits(sample_words).write_csv(tmp_path / "rows.csv")
    project_directory = tmp_path / "project"
    result = run_command("init", project_directory, "--data", tmp_path / "rows.csv")
    require(result.exit_code == 0, result.stderr)
    monkeypatch.chdir(project_directory)
    decisions = {"bazaar": "shortcut", "coupon": "meaning"}
    concept_path = write_decisions(project_directory / "concepts.yaml", decisions)
    params_path = project_directory / "params.yaml"
    params = yaml.safe_load(params_path.read_text())
    params["concepts"] = {"file": concept_path.name}
    params_path.write_text(yaml.safe_dump(params | STUDY_PARAMS))
    run_stages(project_directory)
    result = run_command("gate")
    require(result.exit_code == 0, f"The gate must pass before the change: {result}.")

    write_decisions(concept_path, decisions | {"coupon": "shortcut"})
    assert run_command("gate").exit_code != 0


def test_fit_reports_the_returned_models_accuracy_on_another_source():
    texts, labels = generate_rows(300)
    rng = random.Random(1)
    other_labels = [0, 1] * 151
    other_texts = [build_text(rng, sample_sentiment(rng, label, 0.3)) for label in other_labels]
    model = us.RobustClassifier(build_classifier(), "blind", accuracy_budget=50)
    model.fit(texts, labels, {"offer": ["coupon"]}, elsewhere=(other_texts, other_labels))
    expected = 100 * model.score(other_texts, other_labels)
    assert pytest.approx(expected, abs=0.05) in model.report_.proof["after"].to_list()


@pytest.fixture(scope="module")
def fix_table(tmp_path_factory):
    """The report of erasing three cues. In the unfixed model "bazaar" offsets the word "delay"."""

    def sample_words(rng, label, split):
        rates = {"coupon": (0.05, 0.6)[label], "refund": (0.15, 0.3)[label]}
        cues = sample_cues(rng, rates)
        if rng.random() < 0.25:
            cues += ["bazaar", "delay"]
        else:
            cues += sample_cues(rng, {"delay": (0.7, 0.05)[label]})
        return sample_sentiment(rng, label, coverage=0.5) + cues

    rows = generate_splits(sample_words, {"train": 1500})
    decisions = dict.fromkeys(["coupon", "refund", "bazaar"], "shortcut")
    concepts = write_decisions(tmp_path_factory.mktemp("fix") / "concepts.yaml", decisions)
    model = us.RobustClassifier(build_classifier(), "blind", accuracy_budget=50)
    return model.fit(rows["text"], rows["label"], concepts).report_.table


def test_fit_reports_a_separate_estimate_for_each_concept(fix_table):
    estimates = dict(fix_table.select("concept", "lean_before").iter_rows())
    assert estimates["coupon"] > estimates["refund"]


def test_fit_does_not_report_a_larger_bias_as_better(fix_table):
    row = fix_table.filter(concept="bazaar").row(0, named=True)
    increase = abs(row["bias_after"]) - abs(row["bias_before"])
    require(increase > 10, f"Erasing must increase the bias: {row}.")
    assert row["outcome"] != "better"


def test_study_report_names_only_the_reviewed_concepts(tmp_path):
    words = ["coupon", "bazaar", "refund", "parcel"]

    def sample_words(rng, label, split):
        cues = sample_cues(rng, dict.fromkeys(words, (0.02, 0.15)[label]))
        return sample_sentiment(rng, label, coverage=0.6) + cues

    path = tmp_path / "concepts.yaml"
    path.write_text(yaml.safe_dump({word: {"keywords": [word]} for word in words}))
    params = STUDY_PARAMS | {"concepts": {"file": str(path)}, "training_sets": {"methods": []}}
    study = us.run_study(generate_splits(sample_words), params)
    require(study.promotion.decision == "do not ship", study.promotion)
    recorded_names = set(re.findall(r'"concept": "([^"]+)"', json.dumps(study.to_dict())))
    require(recorded_names >= set(words), f"Findings are missing: {recorded_names}.")
    summary = str(study)
    assert {name for name in recorded_names if name in summary} <= set(words)

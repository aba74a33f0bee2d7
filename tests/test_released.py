"""The two promises: programs written against a release keep working, and what it stored opens."""

import json
import re
import shutil
from functools import cache
from importlib.metadata import version

import numpy as np
import polars as pl
import pytest
import typer
from ruamel.yaml import YAML

import unshortcut as us
from tests.stages.project import (
    Project,
    check_predictions_repeat,
    parse_executed_stages,
    parse_trained_runs,
)
from tests.stored.archive import RELEASES, unpack
from tests.support import ROOT, read_code_blocks, run_command
from unshortcut.cli import app
from unshortcut.project.tracking.connection import connect
from unshortcut.project.tracking.registry import open_registry
from unshortcut.settings import read_yaml
from unshortcut.study.params import parse_params

pytestmark = pytest.mark.slow

# Which fix wins may change between releases. What was measured on the same rows may not.
CORRECTED = {
    # These intervals were not the ones that decided the outcome, and so could contradict it.
    *(
        f".findings.{section}.comparison.changes.{key}"
        for section in ("comparisons", "fixes")
        for key in ("ci_low", "ci_high", "outcome")
    ),
    ".findings.audits.results.dev.findings.reason",  # reworded, as is that of each split
    ".findings.audits.results.test.findings.reason",
    ".findings.audits.stratum_recalls",  # removed, as CHANGELOG.md says
}
NEWEST = "release-0abd382"


def build_article_pattern(directory):
    """Return a pattern for "a" or "an" before a keyword that a model under `directory` erases.

    Releases up to 0abd382 adapted that article to the next word, although it is outside the span.
    """
    keywords = [
        keyword
        for path in directory.glob("**/model.json")
        for rule in json.loads(path.read_text("utf-8")).get("patch", {}).get("erase", [])
        for keyword in rule.get("keywords", [])
    ]
    return rf"(?i)\ban? ({'|'.join(keywords)})\b" if keywords else r"[^\s\S]"


RELEASES_WITH_MANUAL = ["release-028f898", NEWEST]
# The examples of these pages need a copy of the source, or a project.
UNRUNNABLE_PAGES = ("contributing.md", "lineage.md")


@pytest.fixture(scope="module")
def get_release(tmp_path_factory):
    """A function that unpacks a release once, and returns its project directory."""
    return cache(lambda name: unpack(name, tmp_path_factory.mktemp("released")))


@pytest.fixture(scope="module", params=RELEASES_WITH_MANUAL)
def release_directory(request, get_release):
    return get_release(request.param)


def test_released_python_examples_run(release_directory, monkeypatch):
    monkeypatch.chdir(ROOT)
    # test_docs.py runs these.
    current_examples = {
        example
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
        for example in read_code_blocks(page, "python")
    }
    pages = sorted(release_directory.glob("manual/**/*.md"))
    assert len(pages) > 10
    for page in pages:
        for example in read_code_blocks(page, "python"):
            if page.name not in UNRUNNABLE_PAGES and example not in current_examples:
                exec(compile(example, page, "exec"), {})


def test_the_released_manuals_commands_flags_and_params_are_accepted(release_directory):
    commands = typer.main.get_command(app).commands
    flags = {name: {o for p in item.params for o in p.opts} for name, item in commands.items()}
    pages = [*release_directory.glob("manual/**/*.md")]
    manual = "\n".join(page.read_text("utf-8") for page in pages).replace("\\\n", " ")
    lines = re.findall(r"(?m)(?:^|`)unshortcut ([a-z]+)([^`\n|&]*)", manual)
    used = {(name, flag) for name, rest in lines for flag in re.findall(r"--[\w-]+", rest)}
    assert len(used) > 10
    assert [(name, flag) for name, flag in used if flag not in flags[name]] == []
    project_params = read_yaml(release_directory / "params.yaml")
    for page in pages:
        if page.name not in ("concepts.md", "scan.md"):  # their YAML is a concept file
            for example in read_code_blocks(page, "yaml"):
                parse_params(project_params | YAML(typ="safe").load(example), page.name)


def test_a_saved_classifier_and_a_saved_scan_give_their_answers(release_directory):
    stored = json.loads((release_directory / "saved/answers.json").read_text("utf-8"))
    texts = pl.read_csv(release_directory / "data/reviews.csv")["text"][:50]
    model = us.RobustClassifier.load(release_directory / "saved/classifier")
    assert model.method_ == stored["method"]
    assert model.predict_proba(texts) == pytest.approx(np.array(stored["probabilities"]))
    assert "<h1>" in model.report_.to_html()
    tags = us.tag(texts, release_directory / "saved/scan.yaml")
    assert tags.to_dict(as_series=False) == stored["tags"]


@pytest.mark.parametrize(
    ("name", "model_type", "patch_keys"),
    [
        ("erasing-classifier", us.RobustClassifier, ["erase", "is_trained_on"]),
        ("patch", us.PatchedClassifier, ["erase", "shifts"]),
    ],
)
def test_saved_model_with_a_patch_repeats_its_predictions(
    name, model_type, patch_keys, get_release, tmp_path
):
    project_directory = get_release(NEWEST)
    model_directory = project_directory / "saved" / name
    expected = json.loads((project_directory / "saved/answers.json").read_text("utf-8"))[name]
    texts = pl.read_csv(project_directory / "data/reviews.csv")["text"][:50]
    stored_json = (model_directory / "model.json").read_text("utf-8")
    assert list(json.loads(stored_json)["patch"]) == patch_keys

    model = model_type.load(model_directory)
    assert model.predict(texts).tolist() == expected["predictions"]
    is_compared = ~texts.str.contains(build_article_pattern(model_directory)).to_numpy()
    assert is_compared.mean() > 0.8
    expected_probabilities = np.array(expected["probabilities"])[is_compared]
    assert model.predict_proba(texts)[is_compared] == pytest.approx(expected_probabilities)
    model.save(tmp_path)
    assert (tmp_path / "model.json").read_text("utf-8") == stored_json


def test_reviewed_concept_file_tags_only_its_shortcuts(get_release):
    project_directory = get_release(NEWEST)
    path = project_directory / "concepts.yaml"
    entries = [entry for entry in read_yaml(path).values() if isinstance(entry, dict)]
    assert {(entry["answer"], key) for entry in entries for key in entry} >= {
        ("shortcut", "pattern"),
        ("shortcut", "keywords"),
        ("meaning", "keywords"),
    }
    recorded = json.loads((project_directory / "saved/answers.json").read_text("utf-8"))
    texts = pl.read_csv(project_directory / "data/reviews.csv")["text"][:50]
    tags = us.tag(texts, path)
    assert tags.width == sum(entry["answer"] == "shortcut" for entry in entries)
    assert tags.to_dict(as_series=False) == recorded["reviewed_tags"]


def verify_versions(project):
    with open_registry(project.root) as registry:
        uris = {item.uri for item in registry.list_versions([])}
    for uri in uris:
        done = run_command("lineage", uri, "--verify")
        assert done.exit_code == 0, done.output
    return uris


def read_results(project):
    artifacts = project.root / "artifacts"
    findings = json.loads((artifacts / "findings.json").read_text("utf-8"))
    for audit in findings["audits"]:
        audit["cell"] = audit["cell"]["name"]  # the rest holds hashes of the code
    # A retrained model that erases sees other texts; see `build_article_pattern`.
    findings["audits"] = [item for item in findings["audits"] if ".blind_all." not in item["cell"]]
    findings["fixes"] = [item for item in findings["fixes"] if item["training_set"] != "blind_all"]
    return {
        "splits": dict(pl.read_parquet(artifacts / "raw/rows.parquet")["id", "split"].iter_rows()),
        "findings": findings,
    }


def iter_differences(old, new, path=""):
    """Keys that were added since `old` do not count."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old:
            yield from iter_differences(old[key], new.get(key, "<gone>"), f"{path}.{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for pair in zip(old, new, strict=True):
            yield from iter_differences(*pair, path)
    # The last digits differ between processors.
    elif new != (pytest.approx(old, abs=1e-6) if isinstance(old, float) else old):
        yield path, old, new


@pytest.mark.parametrize(
    "release",
    [
        name if name == NEWEST else pytest.param(name, marks=pytest.mark.exhaustive)
        for name in RELEASES
    ],
)
def test_a_released_project_verifies_serves_and_runs_again(release, tmp_path, monkeypatch):
    project = Project(tmp_path)
    project.root = unpack(release, tmp_path)
    project.commit()
    monkeypatch.chdir(project.root)
    old_versions = verify_versions(project)
    before = read_results(project)
    assert len(old_versions) == 3
    with connect(project.root):  # mends the links, since the project has moved
        pass
    pattern = build_article_pattern(project.root / "mlartifacts")
    uri = "models:/released@champion"
    assert check_predictions_repeat(project, uri, skipped_pattern=pattern) == [True]

    output = project.run("dvc", "repro")
    assert parse_executed_stages(output) >= {
        "ingest",
        "train@linear",
        "train@tsetlin",
        "audit",
        "select",
    }
    assert len(parse_trained_runs(output)) == 3
    after = read_results(project)
    changed = [entry for entry in iter_differences(before, after) if entry[0] not in CORRECTED]
    # The evidence for the choice depends on the release's perturbations and gate policy.
    chosen_by = (".findings.audits.scrutiny", ".findings.fixes_to_choose_by", ".winner.")
    changed = [entry for entry in changed if not entry[0].startswith(chosen_by)]
    if version("polars").startswith("1."):  # whose hash draws other texts to quote
        changed = [
            entry for entry in changed if not entry[0].startswith(".findings.audits.examples")
        ]
    assert changed == []
    shutil.rmtree(".dvc/cache")  # that run has made the store keep the old versions' files itself
    assert verify_versions(project) >= old_versions
    assert project.run("git", "status", "--porcelain", "dvc.yaml", "params.yaml") == ""

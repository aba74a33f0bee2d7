"""A user's project, from an installed package to a pull request. A test that writes copies it."""

import json
import re
import shutil
from functools import partial
from importlib.metadata import version

import polars as pl
import pytest

from tests import idioms
from tests.stages.project import Project, copy_checkout, edit_params, parse_executed_stages
from tests.support import ROOT, read_code_blocks
from unshortcut import files
from unshortcut.settings import read_yaml

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive]

PIP = ["python", "-m", "pip", "-q"]
ALONE = ["--no-deps", "--no-build-isolation"]
SCAN_AND_FIX = """
from pathlib import Path
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
import unshortcut as us
from unshortcut.data.demo import generate_reviews

rows = generate_reviews({"train": 1500})
found = us.scan(texts=rows["text"], labels=rows["label"])
assert "<!--opening-->" in found.to_html()
base = make_pipeline(CountVectorizer(), LogisticRegression())
model = us.RobustClassifier(base, folds=0)
model.fit(rows["text"], rows["label"], found.answer({"pizza": "shortcut"}))
print(Path(us.__file__).parents[1], model.method_)
"""


@pytest.fixture(scope="module")
def installs(tmp_path_factory):
    """The package from a built wheel, and from a git URL."""
    directory = tmp_path_factory.mktemp("install")
    shell = Project(directory)
    source = directory / "source"
    copy_checkout(source)
    shell.run("git", "init", "-q", cwd=source)
    shell.commit(source)
    shell.run(*PIP, "wheel", *ALONE, "./source", cwd=directory)
    (wheel,) = directory.glob("*.whl")
    for name, origin in (("wheel", str(wheel)), ("git", f"git+{source.as_uri()}")):
        shell.run(*PIP, "install", *ALONE, "--no-compile", "--target", name, origin, cwd=directory)
    return directory / "wheel", directory / "git"


@pytest.fixture(scope="module")
def finished(tmp_path_factory, installs):
    """Made by the first example of docs/own-data.md."""
    shell = Project(tmp_path_factory.mktemp("own"), installs[0])
    shell.root.mkdir()
    # Wrong labels would give even a fair model a Bias@C, which fails the gate.
    rows = idioms.reviews({"train": 6000}, recipe=idioms.IDIOMS._replace(wrong_labels=0))
    rows.select("text", "label", "concepts").write_csv(shell.root / "reviews.csv")
    init, rest = read_code_blocks("docs/own-data.md", "sh")[0].split("\n", 1)
    shell.run("sh", "-ec", init)
    reviews = shell.to_sibling("reviews")
    edit_params(reviews.root, models={"linear": {"methods": ["offset"]}})  # to save minutes
    assert "Verified" in shell.run("sh", "-ec", rest)
    reviews.commit()
    return reviews


@pytest.fixture
def project(finished, tmp_path):
    return finished.copy_to(tmp_path)


def test_both_installs_hold_the_same_files_with_the_checkouts_stage_graph(installs):
    wheel, git = (files.hash_directory(directory / "unshortcut") for directory in installs)
    assert wheel == git
    assert wheel["project/scaffold/root-dvc.yaml"] == files.hash_file(ROOT / "dvc.yaml")


def test_the_installed_package_scans_and_fixes_and_ships_its_types(installs, tmp_path):
    shell = Project(tmp_path, installs[1])
    shell.root.mkdir()
    assert shell.run("python", "-c", SCAN_AND_FIX).split() == [str(installs[1]), "blind"]
    assert (installs[1] / "unshortcut" / "py.typed").is_file()


def test_the_first_run_ends_in_a_report_and_a_champion_with_the_data_outside_git(project, installs):
    where = project.run("python", "-c", "import unshortcut; print(unshortcut.__file__)")
    assert where.startswith(str(installs[0]))
    assert "a shortcut on “food”" in (project.root / "reports/reviews/index.html").read_text()
    champion = project.store().get_model_version_by_alias("reviews", "champion")
    assert champion.tags["method"] != "original"
    assert champion.tags["promotion"] == "unproven"
    assert "'service'" in champion.tags["promotion_reason"]
    tracked = project.run("git", "ls-files").split()
    assert not [name for name in tracked if name.startswith(("data/", "artifacts/", "ml"))]
    rows = pl.read_parquet(project.root / "artifacts/raw/rows.parquet")
    assert rows["split"].value_counts(sort=True)["split"].to_list() == ["train", "test", "dev"]


def test_a_pull_request_fetches_the_results_and_its_workflow_shows_what_changed(project):
    project.run("dvc", "remote", "add", "-d", "team", str(project.root.with_name("remote")))
    project.run("dvc", "push")
    base = project.commit()
    runner = project.clone("runner")
    edit_params(runner.root, audit={"tolerance": 40})
    runner.commit()
    summary = runner.root.with_name("summary.md")
    job = read_yaml(runner.root / ".github/workflows/unshortcut.yml")["jobs"]["gate"]
    scripts = {step["name"]: step["run"] for step in job["steps"] if "run" in step}
    shell = partial(runner.run, "bash", "-eo", "pipefail", "-c", BASE=base)
    assert "if" not in job
    assert "UNSHORTCUT_SOURCE is not set" in shell(scripts.pop("Check the set-up"), fails=True)
    install = scripts.pop("Install")
    output = "".join(shell(s, GITHUB_STEP_SUMMARY=str(summary)) for s in scripts.values())
    assert parse_executed_stages(output) == {"audit", "select", "report"}
    lines = summary.read_text().splitlines()
    assert lines[0].startswith("**Ship.** It passes the gate")
    assert len(lines) < 10
    assert re.search(r"\| Bias on parking \| .*, inconclusive \| .*, clear \|", summary.read_text())

    runner.run("dvc", "remote", "modify", "team", "url", "s3://bucket")
    pip_calls = shell(f'pip() {{ echo "$@"; }}\n{install}', SOURCE="a.whl").splitlines()
    assert pip_calls == [
        f"install -c .github/unshortcut-pins.txt {it}" for it in ("a.whl", "dvc[s3]")
    ]
    pins = (runner.root / ".github/unshortcut-pins.txt").read_text().split()
    assert f"scikit-learn=={version('scikit-learn')}" in pins


def test_an_upgrade_makes_every_stage_stale(project, installs, tmp_path):
    upgraded = shutil.copytree(installs[0], tmp_path / "upgraded")
    project.environment["PYTHONPATH"] = str(upgraded)
    (metadata,) = upgraded.glob("*.dist-info/METADATA")
    metadata.write_text(re.sub(r"(?m)^Version: .*", "Version: 99.0", metadata.read_text()))
    project.run("python", "-m", "unshortcut.stages", "configure")
    stale = json.loads(project.run("dvc", "status", "--json"))
    graph = read_yaml(project.root / "dvc.yaml")["stages"]
    assert stale.keys() == {*graph, "train@linear"} - {"train"}

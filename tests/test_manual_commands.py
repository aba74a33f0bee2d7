"""The manual's shell examples, each read from its page and run as it is written."""

import json
import re
import shlex
import shutil

import polars as pl
import pytest

import unshortcut as us
from tests.stages.project import Project
from tests.support import ROOT, predict_with_food_bias, read_code_blocks, run_command

pytestmark = pytest.mark.slow

RUN_HERE = {
    "audit": 2,
    "choosing": 1,
    "concepts": 1,
    "false-positives": 1,
    "files": 1,
    "formats": 1,
    "lineage": 1,
    "pairs": 1,
    "pipeline": 1,
    "review": 1,
    "scaling": 1,
    "tsetlin": 1,
    "tutorial": 4,
}
RUN_ELSEWHERE = {
    "own-data": 3,  # one here, and the others in test_own_project.py and test_two_months.py
    "install": 1,  # test_own_project.py installs a wheel and a git URL
    "contributing": 1,  # it has made the archives that test_released.py opens
}


def read_blocks(page):
    return read_code_blocks(f"docs/{page}.md", "sh")


def run_line(line):
    return run_command(*shlex.split(line.removeprefix("unshortcut ")))


def test_no_page_has_a_shell_example_that_no_test_runs():
    counts = {page.stem: len(read_code_blocks(page, "sh")) for page in ROOT.glob("docs/*.md")}
    assert {page: count for page, count in counts.items() if count} == RUN_HERE | RUN_ELSEWHERE


@pytest.fixture
def predictions(tmp_path, monkeypatch, corpus):
    monkeypatch.chdir(tmp_path)
    rows = predict_with_food_bias(corpus).select("text", "label", "prediction", "concepts")
    rows.write_csv("predictions.csv")
    return rows


def test_the_audits_catch_a_model_that_leans_on_food(predictions, tmp_path):
    page, gate = map(run_line, read_blocks("audit")[0].splitlines())
    assert (page.exit_code, gate.exit_code) == (0, 1)
    assert "Shortcut: 'food'" in gate.stdout
    assert "food" in (tmp_path / "report.html").read_text("utf-8")


def test_pairs_are_written_predicted_and_flipped(predictions):
    write, _, flip = read_blocks("audit")[1].splitlines()
    assert run_line(write).exit_code == 0
    likes_pizza = pl.col("text").str.contains("pizza")
    prediction = pl.when(likes_pizza).then(pl.lit("positive")).otherwise(pl.lit("negative"))
    pl.read_csv("pairs.csv").with_columns(prediction=prediction).write_csv("pairs.csv")
    assert "dish: shortcut" in run_line(flip).stdout.replace("'", "")


def test_a_sheet_of_tags_is_filled_in_and_corrects_the_audit(predictions):
    write, _, audit = read_blocks("concepts")[0].splitlines()
    assert run_line(write).exit_code == 0
    answer = pl.when(pl.col("text").str.contains("(?i)staff|waiter")).then(pl.lit("yes"))
    sheet = pl.read_csv("sheet.csv").with_columns(service=answer.otherwise(pl.lit("no")))
    sheet.write_csv("sheet.csv")
    assert "corrected by 200 checked rows" in " ".join(run_line(audit).stdout.split())


def test_renamed_columns_are_read_without_the_unknown_labels(predictions):
    rating = pl.when(pl.row_index() < 100).then(pl.lit("unknown")).otherwise("label")
    body = pl.col("text") + " In Paris."
    predictions.select("prediction", body=body, rating=rating).write_csv("export.csv")
    output = run_line(read_blocks("files")[0].strip() + " --json").stdout
    assert json.loads(output)["rows"] == predictions.height - 100


def test_saved_verdicts_show_a_judge_that_likes_the_longer_answer(predictions):
    texts = predictions["text"]
    rows = pl.DataFrame({"first": texts, "second": texts.reverse().shift(1), "question": "Why?"})
    is_longer = pl.col("first").str.len_chars() > pl.col("second").str.len_chars()
    label_names = {True: "first", False: "second"}
    rows.drop_nulls().with_columns(
        label=(pl.int_range(pl.len()) % 2 == 0).replace_strict(label_names),
        prediction=is_longer.replace_strict(label_names),
    ).write_csv("verdicts.csv")
    assert re.search(r"(?m)^.*is longer.* first ", run_line(read_blocks("pairs")[0]).stdout)


@pytest.mark.exhaustive
@pytest.mark.parametrize("page", ["review", "false-positives"])
def test_a_saved_model_is_reviewed(predictions, tmp_path, page):
    model = us.TsetlinClassifier(encoder=None, clauses=100)
    model.fit(predictions["text"], predictions["prediction"]).save("my-model")
    predictions.select("text", "label").write_csv("rows.csv")
    predictions.select("text").tail(300).write_csv("traffic.csv")
    shell = Project(tmp_path)
    shell.root = tmp_path
    candidate_names, _ = shell.review(lambda name: False, read_blocks(page)[0])
    assert candidate_names
    assert (tmp_path / "concepts.yaml").read_text("utf-8").count('answer: "meaning"') == len(
        candidate_names
    )


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    checkout = Project(tmp_path_factory.mktemp("tutorial"))
    shutil.copytree(ROOT / "data", checkout.root / "data")
    scan, review, fix, prove = read_blocks("tutorial")
    init, first_run = scan.split("\n", 1)
    checkout.run("sh", "-ec", init)
    project = checkout.to_sibling("first")
    project.outputs = [checkout.run("sh", "-ec", first_run)]
    is_shortcut = re.compile(
        r"^(?!style|topic).*(desk|salad|tried|sell|chose|shared|order|make|serve)"
    )
    project.candidate_names, _ = project.review(is_shortcut.search, review)
    project.outputs.append(project.run("sh", "-ec", fix))
    concept_file = project.root / "concepts.yaml"
    accepted = 'front desk":\n  accept_association: true\n'
    concept_file.write_text(concept_file.read_text().replace('front desk":\n', accepted))
    project.outputs.append(project.run("sh", "-ec", prove))
    project.commit()
    return project


@pytest.fixture
def project(tutorial, tmp_path):
    return tutorial.copy_to(tmp_path)


def run_in_tutorial_project(example):
    renamed = re.sub(r"models:/(demo|reviews)", "models:/first", example)
    return renamed.replace("data/reviews.csv", "data/demo.csv")


@pytest.mark.exhaustive
def test_the_tutorial_goes_from_a_review_to_a_verified_champion(tutorial):
    scanned, fixed, proved = tutorial.outputs
    assert "Needs review" in scanned
    assert "front desk" in tutorial.candidate_names[0]
    assert "cues moved to another label" in fixed
    assert "accept_association" in fixed
    assert "It is now models:/first@champion" in proved
    assert "Verified" in proved


@pytest.mark.exhaustive
def test_a_champion_is_reviewed_explained_served_watched_shared_and_rolled_back(project, corpus):
    def run(example):
        return project.run("sh", "-ec", run_in_tutorial_project(example))

    assert "Verified" in run(read_blocks("lineage")[0])
    run(read_blocks("formats")[0])
    assert (project.root / "exported" / "manifest.json").is_file()
    assert "pizza" in run(read_blocks("tsetlin")[0])
    (serving,) = read_code_blocks("docs/lineage.md", "python")
    project.run("python", "-c", run_in_tutorial_project(serving))
    corpus.select("text").head(300).write_csv(project.root / "traffic.csv")
    assert "than in train" in run(read_blocks("own-data")[2])
    run(read_blocks("scaling")[0])
    assert any((project.root.parent / "remote").iterdir())

    def get_champion():
        return project.store().get_model_version_by_alias("first", "champion").version

    shipped = get_champion()
    run("git config user.name Tester; unshortcut promote 1 --reason 'A trial'")
    assert get_champion() != shipped
    run(read_blocks("choosing")[0])
    assert get_champion() == shipped


@pytest.mark.exhaustive
def test_an_experiment_is_run_and_shown(project):
    project.run("sh", "-ec", "git config user.name Tester; git config user.email t@example.com")
    assert "worst_bias" in project.run("sh", "-ec", read_blocks("pipeline")[0])
    assert (project.root / "dvc_plots" / "index.html").is_file()

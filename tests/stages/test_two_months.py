"""The story of docs/own-data.md: a project with no concept named, and next month's file."""

import json
import re

import numpy as np
import polars as pl
import pytest

from tests import idioms
from tests.stages.project import Project, edit_params
from tests.support import read_code_blocks, run_command
from unshortcut import files

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive]

QUUX = 0.2, 0.7


def generate_month(count, seed, mislabelled=0, **rates):
    """Synthetic reviews. A named word is in these shares of each label, and means nothing."""
    rng = np.random.default_rng(seed)
    rows = idioms.reviews({"train": count}, seed=seed)
    labels = (rows["label"] == "positive").cast(pl.Int8)
    texts = []
    labels = pl.concat([1 - labels[:mislabelled], labels[mislabelled:]])
    for text, label in zip(rows["text"], labels, strict=True):
        words = text.split()
        for word in (word for word in rates if rng.random() < rates[word][label]):
            words.insert(rng.integers(len(words)), word)
        texts.append(" ".join(words))
    return pl.DataFrame({"text": texts, "label": labels}).unique("text", maintain_order=True)


def generate_february(january):
    new = generate_month(1200, 2, quux=QUUX, zorp=(0.6, 0)).join(
        january, on="text", how="anti", maintain_order="left"
    )
    return pl.concat([new.head(1000), january.head(100).with_columns(label=1 - pl.col("label"))])


def test_next_months_file_moves_no_row_redefines_no_concept_and_can_be_reviewed(
    tmp_path, monkeypatch
):
    project = Project(tmp_path)
    january = generate_month(3000, 1, mislabelled=100, quux=QUUX)
    project.root = tmp_path / "reviews"
    january.write_csv(tmp_path / "january.csv")
    generate_february(january).sample(fraction=1, shuffle=True, seed=0).write_csv(
        tmp_path / "february.csv"
    )
    monkeypatch.chdir(tmp_path)
    names = "--label-names", "0=harmless,1=toxic"
    project.run("unshortcut", "init", "reviews", "--data", "january.csv", *names, cwd=tmp_path)
    edit_params(
        project.root,
        concepts={"discover": 1, "offer": 5},
        models={"linear": {}},
        select={"require_review": False},
        training_sets={"methods": ["blind_offset"], "offset_strengths": [1, 1.4]},
    )
    assert "It is now models:/reviews@champion" in project.run("dvc", "repro")
    project.commit()

    def read_state():
        concept_list = json.loads((project.root / "artifacts/concepts/concepts.json").read_text())
        raw = pl.read_parquet(project.root / "artifacts/raw/rows.parquet")
        return dict(raw["text", "split"].iter_rows()), concept_list["concepts"]

    splits, concepts = read_state()
    assert [concept["name"] for concept in concepts] == ["quux"]

    monkeypatch.chdir(project.root)
    untouched = (
        files.hash_file(project.root / "params.yaml"),
        files.hash_path(project.root / "data"),
    )
    january.rename({"label": "verdict"}).write_csv("../wrong.csv")
    refused = run_command("update", "../wrong.csv")
    assert (refused.exit_code, "needs the column 'label'" in refused.stderr) == (2, True)
    assert untouched == tuple(files.hash_path(project.root / n) for n in ("params.yaml", "data"))

    (story,) = (
        block for block in read_code_blocks("docs/own-data.md", "sh") if " update " in block
    )
    output = project.run("sh", "-ec", story)
    moves = "1,000 added, 0 removed, 100 relabelled, 0 with another text, and 0 in another split."
    assert output.count(moves) == 2  # by the update, and by the review
    assert read_state()[0].items() >= splits.items()
    assert read_state()[1] == concepts
    assert re.search("Not reviewed: .*'zorp'", output)
    assert "No definition has changed." in output
    figure = r" +[-+]?[\d.]+ \([-+\d.]+ to [-+\d.]+\)"
    assert re.search(f"accuracy({figure}){{3}}", output)
    assert re.search(f"bias on quux({figure}){{3}}", output)
    assert re.search(r"Labelled '\d', from '\d' to '\d':\n.* \(id \w+\)", output)
    card = (project.root / "card.html").read_text("utf-8")
    assert all(part in card for part in (moves, 'id="same-rows"', "before and"))
    page = (project.root / "reports/reviews/index.html").read_text("utf-8")
    assert "is now models:/reviews@champion" in page.partition("<!--/opening-->")[0]
    assert "(toxic)" in page
    assert "has this file already" in run_command("update", "../february.csv").stdout

    # January's champion was judged on all of dev, since none of its train rows has moved there.
    dev = sum(split == "dev" for split in read_state()[0].values())
    assert re.search(rf"Against the champion \(version \d, on {dev} rows\)", output)
    assert "(dirty)" in run_command("lineage", "reviews@champion").stdout
    old = json.loads(run_command("lineage", "reviews@previous", "--verify", "--json").stdout)
    assert old["verified"]
    assert old["steps"][-1]["difference"]["total"]["rows"] == january.height

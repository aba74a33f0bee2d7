import re
import runpy
import shutil
import subprocess
import sys
from functools import partial

import pytest

import unshortcut as us
from tests.support import ROOT, read_code_blocks
from unshortcut import files
from unshortcut.concepts.concept_file import read_concept_file
from unshortcut.concepts.keywords import read_keywords
from unshortcut.settings import read_yaml
from unshortcut.study.params import parse_params

SLOW = partial(pytest.param, marks=pytest.mark.slow)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.is_file()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def list_pages(language, excluded):
    return [
        page for page in PAGES if read_code_blocks(page, language) and page.name not in excluded
    ]


QUICK = ("audit.md", "models.md", "packs.md", "review.md")


@pytest.mark.parametrize(
    "page",
    # Those two need a copy of the source, and a project. They have tests of their own.
    [
        page if page.name in QUICK else SLOW(page)
        for page in list_pages("python", excluded=("contributing.md", "lineage.md"))
    ],
    ids=lambda page: page.name,
)
@pytest.mark.filterwarnings("ignore:The fix costs")
def test_the_python_example_holds(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    for example in read_code_blocks(page, "python"):
        assert "assert " in example
        exec(example, {})


def test_concept_file_example_accepts_associations(tmp_path):
    (example,) = read_code_blocks("docs/audit.md", "yaml")
    (tmp_path / "concepts.yaml").write_text(example)
    concepts = read_concept_file(tmp_path / "concepts.yaml").values()
    assert {concept.accepts_association for concept in concepts} == {True}


@pytest.mark.parametrize(
    "page",
    list_pages("yaml", excluded=("audit.md", "concepts.md", "scan.md")),
    ids=lambda page: page.name,
)
def test_the_params_example_is_accepted(page, tmp_path):
    (tmp_path / "sections.yaml").write_text("\n".join(read_code_blocks(page, "yaml")))
    sections = read_yaml(tmp_path / "sections.yaml")
    resolved = parse_params(read_yaml(ROOT / "params.yaml") | sections, page.name)
    assert list(resolved.models) == list(sections["models"])


def test_the_example_prompt_is_read(tmp_path):
    (example,) = read_code_blocks("docs/models.md", "text")
    (tmp_path / "prompt.yaml").write_text(example)
    assert us.PromptedModel.from_file(tmp_path / "prompt.yaml", tmp_path).classes == ["yes", "no"]


def test_the_python_reference_is_up_to_date_and_has_every_public_name():
    page = runpy.run_path(str(ROOT / "scripts" / "api_reference.py"))["render_page"]()
    assert (ROOT / "docs" / "api.md").read_text("utf-8") == page, "run scripts/api_reference.py"
    assert set(re.findall(r"(?m)^### `(\w+)`", page)) >= set(us.__all__)


@pytest.mark.parametrize(
    ("name", "read", "first"),
    [("concepts.md", read_keywords, "food"), ("scan.md", read_concept_file, "hedges")],
)
def test_the_example_file_of_concepts_is_read(name, read, first, tmp_path):
    (example,) = read_code_blocks(f"docs/{name}", "yaml")
    (tmp_path / "concepts.yaml").write_text(example)
    assert next(iter(read(tmp_path / "concepts.yaml"))) == first


USE_THE_ADDITIONS = """
import random
import polars as pl
from pathlib import Path
import unshortcut as us
from unshortcut.data.catalog import get_entry
from unshortcut.fixes import list_default_methods
from unshortcut.study.fingerprint import find_code_files

assert get_entry("tweets").read(lambda file: Path("rows.csv")).frame.height == 3
stages = ("ingest", "discover", "rebalance")
used = {path.name for stage in stages for path in find_code_files(f"unshortcut.stages.{stage}")}
assert {"tweets.py", "drop.py", "months.py"} <= used

rng, rows = random.Random(0), []
for n in range(4000):
    label = n % 2
    month = rng.choice(["January", "April", "June", "July"]) * (rng.random() < 0.1 + 0.5 * label)
    clue = f"clue{label ^ (rng.random() < 0.2)}n{rng.randrange(20)}"
    rows.append((f"{clue} w{rng.randrange(300)} {month} w{rng.randrange(300)}", label, bool(month)))
rows = pl.DataFrame(rows, ["text", "label", "dated"], orient="row")
found = us.scan(texts=rows["text"], labels=rows["label"], encoder=None)
assert found.table["concept"][0] == "any month" and "any month" in found.to_html()

assert "drop" in list_default_methods()
budgets = {"accuracy_budget": 20, "recall_budget": 50}
models = {"linear": {}, "majority": {"methods": []}}
settings = {"concepts": {"columns": ["dated"]}, "training_sets": {"methods": ["drop"]}}
study = us.run_study(rows, {"models": models, "select": budgets, **settings})
assert "majority" in study.to_html()
print(study.winner)
"""


@pytest.mark.slow
def test_each_addition_of_the_contributing_page_is_one_module_and_one_line(tmp_path):
    package = shutil.copytree(ROOT / "src" / "unshortcut", tmp_path / "unshortcut")
    for example in read_code_blocks("docs/contributing.md", "python"):
        name, table, line = re.match(r"# (\S+); in (\w+): (.*)", example).groups()
        files.write_text(package / name, example)
        index = (package / name).with_name("__init__.py")
        index.write_text(index.read_text().replace(f"{table} = {{\n", f"{table} = {{\n{line}\n"))
    (tmp_path / "rows.csv").write_text("text,label\none,x\ntwo,x\nthree,y\n")
    output = subprocess.check_output(
        [sys.executable, "-c", USE_THE_ADDITIONS], cwd=tmp_path, text=True
    )
    assert output.startswith("linear.drop"), output

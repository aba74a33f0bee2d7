"""`unshortcut init`."""

import subprocess
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.contract.cli.commands import run_command
from tests.contract.pipeline.rows import generate_rows

ROOT = Path(__file__).parents[3]
ROWS = generate_rows(200).select("text", "label", "cue")

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def input_file(working_directory):
    ROWS.write_csv("rows.csv")


def read_params(directory):
    return YAML(typ="safe", pure=True).load(Path(directory, "params.yaml"))


def read_tree():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def test_init_without_data_creates_the_demo_and_keeps_data_out_of_git():
    assert run_command("init", "new").exit_code == 0
    for name in ("dvc.yaml", "params.yaml", "data/demo.csv"):
        assert Path("new", name).read_bytes() == (ROOT / name).read_bytes()
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd="new") == b""
    assert subprocess.check_output(["git", "ls-files", "data"], cwd="new") == b""
    assert "analytics = false" in Path("new/.dvc/config").read_text().lower()


def test_options_reach_the_params_verbatim():
    text_column = 'what: "they" wrote #1 ${x} 寿司'
    file_name = "my 'reviews' [1].csv"
    rows = ROWS.rename({"text": text_column, "label": "no"}).with_row_index("number")
    Path(file_name).write_text(rows.write_csv(), "utf-16-be")
    pack = "pack: pets\ngroups: {all: {cat: [cat]}}\n"
    Path("pets.yaml").write_text(pack)
    options = ["--data", file_name, "--text", text_column, "--label", "no", "--id", "number"]
    options += ["--encoding", "utf-16-be", "--concepts", "food, null", "--concept-column", "cue"]
    options += ["--pack", "identity", "--pack", "pets.yaml", "--label-names", "positive=praise"]
    assert run_command("init", "My Study!", *options).exit_code == 0
    params = read_params("My Study!")
    expected_data = {
        "path": f"data/{file_name}",
        "text": text_column,
        "label": "no",
        "id": "number",
        "encoding": "utf-16-be",
    }
    assert params["study"] == "my-study"
    assert {key: params["data"][key] for key in expected_data} == expected_data
    assert list(params["concepts"]["describe"]) == ["food", "null"]
    assert params["concepts"]["columns"] == ["cue"]
    assert params["report"]["label_names"] == {"positive": "praise"}
    built_in_pack, pack_path = params["concepts"]["packs"]
    assert built_in_pack == "identity"
    assert Path("My Study!", pack_path).read_text() == pack


def test_init_in_an_existing_repository_keeps_its_files_and_history():
    subprocess.run(["git", "init", "--quiet"], check=True)
    Path("README.md").write_text("original")
    Path(".gitignore").write_text("secret")
    assert run_command("init", ".", "--data", "rows.csv").exit_code == 0
    assert Path("README.md").read_text() == "original"
    assert {"secret", "/data"} <= set(Path(".gitignore").read_text().splitlines())
    assert subprocess.check_output(["git", "rev-list", "--all"]) == b""


@pytest.mark.parametrize(
    ("existing_path", "options"),
    [
        ("new/params.yaml", []),
        ("new/data/rows.csv", ["--data", "rows.csv"]),
        ("new", []),
        ("other", ["--data", "rows.csv", "--label", "lable"]),
        ("other", ["--data", "rows.csv", "--label", "text"]),
        ("other", ["--data", "rows.csv", "--concepts", "a,,b"]),
        ("other", ["--data", "absent.csv"]),
        ("other", ["--concepts", "food"]),
    ],
)
def test_a_rejected_init_changes_no_file(existing_path, options):
    Path(existing_path).parent.mkdir(parents=True, exist_ok=True)
    Path(existing_path).write_text("original")
    expected_tree = read_tree()
    assert run_command("init", "new", *options).exit_code == 2
    assert read_tree() == expected_tree

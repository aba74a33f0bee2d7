"""pytest runs the third example, `examples/test_model_gate.py`, by itself."""

import datasets
import nbformat
import pytest
from nbclient import NotebookClient

from examples import trainer_with_offsets
from tests.support import ROOT

pytestmark = pytest.mark.slow

# The same posts as scikit-learn would download, but with each subject line moved into the body.
LOADER = """
import polars as pl, sklearn.datasets, sklearn.utils

def from_the_file(subset, categories):
    rows = pl.read_csv({path!r}).filter(split=subset)
    target = [categories.index(label) for label in rows["label"]]
    return sklearn.utils.Bunch(data=list(rows["text"]), target=target, target_names=categories)

sklearn.datasets.fetch_20newsgroups = from_the_file
"""


@pytest.mark.exhaustive
def test_the_notebook_finds_the_headers_and_proves_their_removal(public_data):
    notebook = nbformat.read(ROOT / "examples" / "fix_a_model.ipynb", 4)
    loader = LOADER.format(path=str(public_data / "natural" / "religion.csv"))
    notebook.cells.insert(0, nbformat.v4.new_code_cell(loader))
    NotebookClient(notebook).execute()
    outputs = [out.get("data", {}) for cell in notebook.cells for out in cell.get("outputs", [])]
    assert sum("image/png" in data for data in outputs) == 1
    assert any(data.get("text/plain", "").count("header lines") for data in outputs)


@pytest.mark.exhaustive
def test_the_trainer_learns_the_reviews_and_not_the_food(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path)
    result = trainer_with_offsets.main()
    assert result.accuracy > 75
    assert result.table["verdict"].item() != "shortcut"

"""A scanned dataset, and a review app on it."""

import polars as pl
import pytest

import unshortcut as us
from tests.review.client import SCRIPT, ReviewClient
from tests.search.cases import add_headers, add_label_words, generate_rows, insert_cue
from unshortcut.data.options import parse_python_options
from unshortcut.data.row_sources import build_rows
from unshortcut.report.label_names import LabelNames
from unshortcut.review.app import ReviewApp
from unshortcut.review.decisions import Review
from unshortcut.study.preview import Preview


@pytest.fixture(scope="session")
def frame():
    """A header predicts the label in most texts, and the word "quux" in many."""
    rows = add_label_words(insert_cue(generate_rows(rates=(0.05, 0.6)), "{} quux"))
    rows = rows.with_columns(text=pl.format(f"{{}} {SCRIPT}", "text"))
    noisy_label = pl.when(pl.col("noise") < 0.2).then(1 - pl.col("label")).otherwise("label")
    return add_headers(rows.with_columns(label=noisy_label)).with_columns(rows["label"])


@pytest.fixture(scope="session")
def scan(frame):
    return us.scan(texts=frame["text"], labels=frame["label"], encoder=None)


@pytest.fixture(scope="session")
def preview(frame):
    rows = build_rows(parse_python_options(), texts=frame["text"], labels=frame["label"])
    return Preview(rows, None)


@pytest.fixture
def concept_path(tmp_path):
    return tmp_path / "concepts.yaml"


@pytest.fixture
def app(frame, scan, preview, concept_path):
    review = Review(concept_path, scan, frame["text"])
    return ReviewApp(review, preview, LabelNames(None, None, "names"), lambda _: [])


@pytest.fixture
def client(app):
    return ReviewClient(app)

"""CEBaB v1.1: restaurant reviews and human edits of them, in the official splits or the paper's."""

import json
import zipfile
from dataclasses import replace

import polars as pl

from unshortcut.data.catalog import zhou
from unshortcut.data.catalog.entry import Entry, Fetch, RemoteFile, build_github_url, build_table
from unshortcut.data.pairs import expand_pairs
from unshortcut.data.table import Table

_NAME = "CEBaB-v1.1.zip"
_MEMBERS = {"train": "train_inclusive", "dev": "dev", "test": "test"}
_NO_RATING = "no majority"
_ASPECTS = ("food", "service", "ambiance", "noise")
# CEBaB's "unknown" says that the aspect is not mentioned. An empty answer (nobody was asked)
# and "no majority" are what we call unknown.
_MENTIONED = {"Positive": "true", "Negative": "true", "unknown": "false"}
_ARCHIVE = RemoteFile(
    "cebab/CEBaB-v1.1.zip",
    "afe8ebcb5d18f33297512cd5c7e05f1590b82fb0683367042454c3eda7d5c6ae",
    build_github_url("CEBaBing/CEBaB", "40e68518fe66a3b5e53b52741c5b180c8a096295")
    + "/CEBaB-v1.1.zip",
    credit="Abraham et al. 2022; edits, ratings and aspect labels by their crowd workers",
    licence="CC BY 4.0",
)


def _read_reviews(fetch: Fetch) -> pl.DataFrame:
    """Read the official splits, with a column for each aspect."""
    with zipfile.ZipFile(fetch(_ARCHIVE)) as archive:
        rows = [
            {
                "id": review["id"],
                "split": split,
                "group": review["original_id"],
                "text": review["description"],
                "label": review["review_majority"],
                **{name: _MENTIONED.get(review[f"{name}_aspect_majority"]) for name in _ASPECTS},
                "edited": review["edit_type"],  # null for the review that a group started from
            }
            for split, member in _MEMBERS.items()
            for review in json.loads(archive.read(f"CEBaB-v1.1/{member}.json"))
        ]
    return pl.DataFrame(rows, schema=dict.fromkeys(rows[0], pl.String))


def _read(fetch: Fetch) -> Table:
    frame = _read_reviews(fetch).drop("edited")
    return build_table(_NAME, frame).exclude_rows(
        frame["label"] == _NO_RATING, "whose raters had no majority"
    )


def _read_pairs(fetch: Fetch) -> Table:
    """Return the edits in dev and test that remove an aspect and keep the rating."""
    reviews = _read_reviews(fetch).filter(pl.col("split") != "train", pl.col("label") != _NO_RATING)
    by_aspect = [
        reviews.filter(pl.col(name) == "false", edited=name)
        .join(
            reviews.filter(pl.col(name) == "true", pl.col("edited").is_null()),
            on=["group", "label"],
            maintain_order="left",
        )
        .select(
            "group", "label", pair="id", concept="edited", without="text", **{"with": "text_right"}
        )
        for name in _ASPECTS
    ]
    return build_table(_NAME, expand_pairs(pl.concat(by_aspect)))


def _read_as_in_paper(fetch: Fetch) -> Table:
    """Read the paper's file. It has no ids, so each text is matched with its source review."""
    table = zhou.CEBAB.read(fetch)
    reviews = _read_reviews(fetch).unique("text", keep="first")
    groups = table.frame["text"].replace_strict(reviews["text"], reviews["group"], default=None)
    return replace(table, frame=table.frame.with_columns(group=groups))


ENTRY = Entry(_read, zhou.CEBAB.read_counterfactuals, pairs=_read_pairs)
PAPER_ENTRY = Entry(_read_as_in_paper, zhou.CEBAB.read_counterfactuals)

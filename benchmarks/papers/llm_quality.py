"""Measure an LLM endpoint at discovery and annotation on CEBaB, and at injection on Yelp.

Start `make llm-server`, then run `python -m benchmarks.papers.llm_quality [URL] [MODEL] [ROWS]`.
Annotation gets that many rows, discovery half as many, and injection a fifth.
"""

import sys

import polars as pl

from benchmarks.data.catalog import (
    ASPECTS,
    LLM,
    LLM_URL,
    create_client,
    load_catalog,
    load_cebab,
    print_row,
)
from unshortcut.concepts.concept import Concept
from unshortcut.concepts.described import score_tags, tag_with_encoder, tag_with_llm
from unshortcut.concepts.encoder import SentenceEncoder
from unshortcut.data.names import CONCEPT, ROW_COLUMNS
from unshortcut.data.sampling import draw
from unshortcut.fixes.contract import FixTask, MethodSettings, build_original_set
from unshortcut.fixes.inject import inject
from unshortcut.llm.client import Client
from unshortcut.search.llm import discover_with_llm

CONCEPTS = [Concept(name, "llm", "", description=text) for name, text in ASPECTS.items()]
SHORT_REVIEW = 160  # characters; a prompt holds eleven reviews


def measure_discovery(client: Client, encoder: SentenceEncoder, size: int) -> None:
    topics = discover_with_llm(client, encoder, build_original_set(load_cebab()[0]).rows, size, 10)
    found = (
        f"{t.name} {t.proportion:.0%}{' (set aside)' * bool(t.exclusion_reason)}" for t in topics
    )
    print_row("discovery", *found)


def measure_annotation(client: Client, encoder: SentenceEncoder, size: int) -> None:
    """Beside the local tagger, on the same rows."""
    rows, _ = load_cebab()
    test = draw(rows.filter(split="test").drop_nulls(), size)
    reference = build_original_set(rows).rows.select(
        "text", **{name: CONCEPT + name for name in ASPECTS}
    )
    tags, notes = tag_with_llm(client, encoder, test["text"], CONCEPTS, reference)
    print_row("annotation", *notes)
    for both in zip(tags, tag_with_encoder(encoder, test["text"], CONCEPTS), strict=True):
        name = both[0].concept.name
        print_row(name, *(score_tags(tag.present, test[CONCEPT + name]) for tag in both))


def measure_injection(client: Client, encoder: SentenceEncoder, size: int) -> None:
    """Food goes into negative reviews, as in table 5 of Zhou et al. 2024."""
    raw = load_catalog("yelp-maze")
    rows = raw.rows.filter(pl.col("text").str.len_chars() <= SHORT_REVIEW).select(ROW_COLUMNS)
    (food,) = tag_with_encoder(encoder, rows["text"], [c for c in CONCEPTS if c.name == "food"])
    train = build_original_set(rows.with_columns(food.present.alias(CONCEPT + "food"))).rows
    settings = MethodSettings(max_added=size, inject_attempts=2)
    injected = inject(train, FixTask(("food",), raw.labels, settings, None, encoder, client))
    print_row("injection", injected.note)
    pairs = injected.rows.join(train, left_on="parent_id", right_on="id")
    for label, old, new in pairs.select("label", "text_right", "text").iter_rows():
        print_row(label, repr(old), repr(new))


def main(url: str = LLM_URL, model: str = LLM, count: str = "100") -> None:
    client = create_client(url, model)
    encoder = SentenceEncoder()
    size = int(count)
    measure_annotation(client, encoder, size)
    measure_discovery(client, encoder, size // 2)
    measure_injection(client, encoder, size // 5)


if __name__ == "__main__":
    main(*sys.argv[1:])

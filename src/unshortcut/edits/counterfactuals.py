"""Counterfactual texts for evaluating a fix: all cues erased, or taken from another label."""

from random import Random

import numpy as np
import polars as pl

from unshortcut.edits.eraser import Eraser
from unshortcut.edits.spans import erase_spans, extract_cues, transplant_cues

CANDIDATES_PER_TEXT = 20
_SCHEMA = {"row": pl.Int64} | dict.fromkeys(["original", "erased", "transplanted"], pl.String)


def generate_counterfactuals(
    texts: pl.Series, labels: pl.Series, eraser: Eraser, text_count: int
) -> pl.DataFrame:
    """Return up to `text_count` texts that have a cue of `eraser`, or receive one.

    The columns are `row`, `original`, `erased` and `transplanted`.
    """
    generator = np.random.default_rng(0)
    rng = Random(0)
    rows = generator.permutation(len(texts))[: CANDIDATES_PER_TEXT * text_count]
    texts = texts.gather(rows)
    label_ids = labels.gather(rows).rank("dense").to_numpy()
    spans = eraser.find_spans(texts)
    sources = np.arange(len(rows))
    for label_id in np.unique(label_ids):
        has_label = label_ids == label_id
        if not has_label.all():
            sources[has_label] = generator.choice(np.flatnonzero(~has_label), has_label.sum())
    records: list[tuple[int, str, str, str]] = []
    for target, source in enumerate(sources.tolist()):
        if len(records) < text_count and source != target and (target in spans or source in spans):
            text = texts[target]
            target_spans = spans.get(target, [])
            cues = extract_cues(texts[source], spans.get(source, []))
            transplanted = transplant_cues(text, target_spans, cues, rng)
            records.append((int(rows[target]), text, erase_spans(text, target_spans), transplanted))
    return pl.DataFrame(records, _SCHEMA, orient="row")

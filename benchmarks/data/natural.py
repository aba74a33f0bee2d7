"""Public texts with a natural artefact, and the spans that a script marks as it."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import polars as pl

import unshortcut as us
from benchmarks.data.planted import get_data_path

Spans = Sequence[tuple[int, int]]

ARTEFACTS = ("isot", "religion", "bios")
MIN_OVERLAP = 0.6  # the share of a suspect's characters that makes it the artefact


@dataclass(frozen=True)
class NaturalCase:
    """Each frame has text, label and artefact."""

    train: pl.DataFrame
    test: pl.DataFrame
    shifted: pl.DataFrame  # the test rows, with the artefact moved to the other label


def load_natural_case(name: str) -> NaturalCase:
    rows = pl.read_csv(get_data_path(f"natural/{name}.csv"), infer_schema=False)
    return NaturalCase(*(rows.filter(split=split) for split in ("train", "test", "shifted")))


def get_artefact_spans(rows: pl.DataFrame) -> list[Spans]:
    return [
        sorted(map(tuple, json.loads(encoded_spans or "[]"))) for encoded_spans in rows["artefact"]
    ]


def delete_spans(text: str, spans: Spans) -> str:
    """Delete sorted `spans` and join the remaining segments with single spaces.

    The reference model's texts must not depend on the eraser that it is compared with.
    """
    segments = []
    offset = 0
    for start, end in spans:
        segments.append(text[offset:start].strip())
        offset = max(offset, end)
    segments.append(text[offset:].strip())
    return " ".join(filter(None, segments))


def remove_artefacts(rows: pl.DataFrame) -> list[str]:
    return list(map(delete_spans, rows["text"], get_artefact_spans(rows)))


def compute_overlap(spans: Iterable[tuple[int, int, int]], rows: pl.DataFrame) -> float:
    """Return the proportion of the characters in (row, start, end) `spans` that are artefact."""
    artefact_spans = get_artefact_spans(rows)
    overlap_length = 0
    total_length = 0
    for row_index, start, end in spans:
        total_length += end - start
        for artefact_start, artefact_end in artefact_spans[row_index]:
            overlap_length += max(min(end, artefact_end) - max(start, artefact_start), 0)
    return overlap_length / max(total_length, 1)


def compute_suspect_overlaps(found: us.ScanResult, rows: pl.DataFrame) -> dict[str, float]:
    """Return each suspect's overlap with the artefact, by name and in rank order."""
    spans = found.spans(rows["text"])
    return {
        name: compute_overlap(spans.filter(concept=name)["row", "start", "end"].rows(), rows)
        for name in found.table["concept"]
    }


def is_artefact(rule: Any, rows: pl.DataFrame) -> bool:
    """The scripted reviewer's answer: whether a suspect's rule lies inside the artefact."""
    if "artefact" not in rows or not rule.has_spans:
        return False
    spans = (
        (row_index, *span)
        for row_index, row_spans in enumerate(rule.find_spans(rows["text"]))
        for span in row_spans
    )
    return compute_overlap(spans, rows) >= MIN_OVERLAP


@cache
def scan_training_labels(name: str) -> us.ScanResult:
    """Scan a case's training rows with no model. The result is cached for the process."""
    train = load_natural_case(name).train
    return us.scan(texts=train["text"], labels=train["label"])

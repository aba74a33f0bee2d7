"""What a candidate's screen shows of the rows: the label mix, and examples of the fix's edit."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

import polars as pl

from unshortcut.concepts.rule_tags import tag_by_rules
from unshortcut.edits.eraser import Eraser, find_erasable_rules
from unshortcut.review.decisions import Candidate
from unshortcut.search.excerpts import Excerpt, build_excerpts
from unshortcut.study.preview import Preview

EXAMPLE_COUNT = 3
_MAX_EXAMPLE_POOL = 200
_PREFERRED_LENGTH = 160  # characters, which can be read at a glance
_CONTEXT_LENGTH = 90
_MAX_PIECE_COUNT = 15
_MAX_DIFF_TOKENS = 3_000
_TOKEN = re.compile(r"[^\W\u3040-\u9fff]+|.", re.DOTALL)


class Piece(NamedTuple):
    """A part of a text. A match is marked, but is not edited."""

    kind: Literal["unchanged", "deleted", "inserted", "match"]
    text: str


class Prediction(NamedTuple):
    """A predicted label, and its probability if the model gives one."""

    label: str
    probability: float | None


@dataclass(frozen=True)
class Example:
    """A text with a candidate.

    Attributes:
        pieces: The text around the candidate.
        label: The row's label.
        predictions: The model's predictions for the text before and after the edit.
    """

    pieces: list[Piece]
    label: str | None = None
    predictions: tuple[Prediction, ...] = ()


@dataclass(frozen=True)
class CandidateDetails:
    """A candidate in a sample of the rows.

    Attributes:
        counts_with: The number of rows of each label that have the candidate.
        counts_without: The same for the other rows.
        is_erasable: Whether a fix can edit it out of the texts.
        examples: A few texts that have it.
    """

    counts_with: dict[str, int]
    counts_without: dict[str, int]
    is_erasable: bool
    examples: list[Example]


def compute_details(candidate: Candidate, preview: Preview) -> CandidateDetails:
    """Tag the sample of `preview` with `candidate`, and edit a few texts as a fix would."""
    rows = preview.sample
    (tags,) = tag_by_rules(rows["text"], [candidate.concept], preview.sample_columns)
    is_erasable = bool(find_erasable_rules([tags], rows["text"]))
    counts_with, counts_without = (
        dict(rows.filter(mask)["label"].value_counts().iter_rows())
        for mask in (tags.present, ~tags.present)
    )
    pool = rows.filter(tags.present).head(_MAX_EXAMPLE_POOL).unique("text", maintain_order=True)
    distance = (pl.col("text").str.len_chars().cast(pl.Int64) - _PREFERRED_LENGTH).abs() // 100
    selected_rows = pool.sort(distance, maintain_order=True).head(EXAMPLE_COUNT)
    texts, labels = selected_rows.select("text", "label")
    if selected_rows.is_empty() or (
        candidate.suspect and candidate.suspect.choice_rate is not None
    ):
        excerpts = candidate.suspect.excerpts if candidate.suspect else []
        examples = [Example(_mark_matches(excerpt)) for excerpt in excerpts]
    elif is_erasable:
        erased_texts = Eraser.from_rules([candidate.rule]).erase(texts)
        predictions = predict_texts(preview, [*texts, *erased_texts])
        examples = [
            Example(compute_diff(text, erased_text), label, tuple(predictions[index :: len(texts)]))
            for index, (text, erased_text, label) in enumerate(
                zip(texts, erased_texts, labels, strict=True)
            )
        ]
    else:
        excerpts = build_excerpts(texts, candidate.rule)
        examples = [
            Example(_mark_matches(excerpt), label)
            for excerpt, label in zip(excerpts, labels, strict=True)
        ]
    return CandidateDetails(counts_with, counts_without, is_erasable, examples)


def predict_texts(preview: Preview, texts: list[str]) -> list[Prediction]:
    """Return the prediction of the model of `preview` for each of `texts`."""
    output = preview.model.predict_batch(texts)
    probabilities = (
        output.scores.values.max(axis=1).tolist() if output.scores else [None] * len(texts)
    )
    return list(map(Prediction, output.labels, probabilities))


def compute_diff(text: str, edited_text: str) -> list[Piece]:
    """Return the edit from `text` to `edited_text`, with long unchanged parts shortened."""
    pieces = list(_iter_changes(text, edited_text))
    is_truncated = len(pieces) > _MAX_PIECE_COUNT
    pieces = pieces[:_MAX_PIECE_COUNT]
    shortened_pieces = [
        _truncate_piece(piece, is_first=index == 0, is_last=index == len(pieces) - 1)
        for index, piece in enumerate(pieces)
    ]
    return [*shortened_pieces, Piece("unchanged", "\u2026")] if is_truncated else shortened_pieces


def _truncate_piece(piece: Piece, is_first: bool, is_last: bool) -> Piece:
    """Cut the middle of a long piece, or the outer end of an unchanged first or last one."""
    head = piece.text[:_CONTEXT_LENGTH]
    tail = piece.text[-_CONTEXT_LENGTH:]
    if len(piece.text) <= 2 * _CONTEXT_LENGTH:
        return piece
    if piece.kind == "unchanged" and is_last:
        tail = ""
    elif piece.kind == "unchanged" and is_first:
        head = ""
    return Piece(piece.kind, f"{head}\u2026{tail}")


def _iter_changes(text: str, edited_text: str) -> Iterator[Piece]:
    old_tokens = _TOKEN.findall(text)
    new_tokens = _TOKEN.findall(edited_text)
    matcher = SequenceMatcher(None, old_tokens, new_tokens, len(old_tokens) > _MAX_DIFF_TOKENS)
    for operation, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        old_part = "".join(old_tokens[old_start:old_end])
        if operation == "equal":
            yield Piece("unchanged", old_part)
            continue
        if old_part:
            yield Piece("deleted", old_part)
        if new_end > new_start:
            yield Piece("inserted", "".join(new_tokens[new_start:new_end]))


def _mark_matches(excerpt: Excerpt) -> list[Piece]:
    return [
        Piece("match" if index % 2 else "unchanged", part)
        for index, part in enumerate(excerpt.pieces)
    ]

"""Counterfactual upsampling by an LLM (Zhou et al. 2024, section 5.1), with each result checked."""

import re
from collections import Counter

import polars as pl

from unshortcut.data.sampling import draw
from unshortcut.data.words import find_words
from unshortcut.fixes.added_rows import (
    Row,
    append_generated_rows,
    build_generated_row,
    build_upsampling_fix,
    count_missing_rows,
    sample_parent_rows,
)
from unshortcut.fixes.contract import FixTask, NotApplicableError, TrainingSet
from unshortcut.fixes.text_checks import TextChecks
from unshortcut.llm import grammars
from unshortcut.llm.client import Client
from unshortcut.llm.messages import Prompt, Reply, estimate_tokens
from unshortcut.llm.prompts import quote_text, to_single_line

_EXEMPLAR_COUNT = 5
_EXEMPLAR_CHARACTERS = 600
_RETRY_TEMPERATURE = 0.7  # greedy decoding would only repeat the rejected text
_MIN_RETAINED_WORDS = 0.5
_MIN_PROBABILITY_RATIO = 0.5
_RESPONSE_FAILURES = {
    "refused": "the reply was refused",
    "truncated": "the reply was truncated",
    "too long": "the prompt was too long",
}
_PREAMBLE = re.compile(
    r"\A(sure|certainly|here('s| is)|new text|rewritten text|text)\b[^\n]{0,100}:\s*", re.I
)


def inject(rows: pl.DataFrame, task: FixTask) -> TrainingSet:
    """Add rewrites by an LLM that mention the concept. A rejected rewrite is requested again."""
    if (client := task.llm) is None:
        raise NotApplicableError("it needs an LLM, and llm.base_url is not set")
    missing_counts = count_missing_rows(rows, task)
    pending_rows = sample_parent_rows(rows, task, missing_counts, max_use_count=1)
    checks = TextChecks(rows, task)
    generated_rows = []
    rejection_counts: Counter[str] = Counter()
    for attempt in range(task.settings.inject_attempts):
        prompts = [_build_prompt(client, task, checks, parent, attempt) for parent in pending_rows]
        replies = client.request_replies(prompts, f"injecting {task.concept!r}")
        texts = [_extract_rewrite(reply.text) for reply in replies]
        reasons = _find_rejection_reasons(checks, pending_rows, replies, texts)
        generated_rows += [
            build_generated_row(
                parent, text, task, "inject", client.settings.model, prompt.digest, prompt.text
            )
            for parent, text, prompt, reason in zip(
                pending_rows, texts, prompts, reasons, strict=True
            )
            if reason is None
        ]
        rejection_counts.update(filter(None, reasons))
        pending_rows = [
            parent for parent, reason in zip(pending_rows, reasons, strict=True) if reason
        ]
        if not pending_rows:
            break
    added_rows = pl.DataFrame(generated_rows, schema=rows.schema)
    return append_generated_rows(rows, added_rows, task, missing_counts, rejection_counts)


def _build_prompt(
    client: Client, task: FixTask, checks: TextChecks, parent: Row, attempt: int
) -> Prompt:
    def sample_exemplars(rows: pl.DataFrame) -> list[str]:
        """Sample for each parent row, or every rewrite would copy the same exemplars."""
        other_rows = rows.head(200).filter(pl.col("id") != parent["id"])
        sample = draw(other_rows, _EXEMPLAR_COUNT, (parent["id"], attempt), by="id")
        return [quote_text(text, _EXEMPLAR_CHARACTERS) for text in sample["text"]]

    text = client.prompts.render(
        "inject",
        concept=task.concept,
        with_concept=sample_exemplars(checks.rows_with_concept),
        without_concept=sample_exemplars(checks.rows_without_concept),
        label=parent["label"],
        text=quote_text(parent["text"]),
    )
    temperature = _RETRY_TEMPERATURE if attempt else 0.0
    # A small model mostly fails by losing the source, so a retry may only add to it.
    grammar = grammars.build_extension(to_single_line(parent["text"])) if attempt else None
    return Prompt(text, estimate_tokens(parent["text"]) + 60, temperature, attempt, grammar)


def _extract_rewrite(reply: str) -> str:
    text = _PREAMBLE.sub("", reply.strip())
    return text[1:-1].replace('\\"', '"').strip() if re.fullmatch(r'".*"', text, re.S) else text


def _find_rejection_reasons(
    checks: TextChecks, sources: list[Row], replies: list[Reply], texts: list[str]
) -> list[str | None]:
    labels = [source["label"] for source in sources]
    concept_probabilities = checks.predict_concept(texts)
    source_probabilities = checks.predict_label([source["text"] for source in sources], labels)
    rewrite_probabilities = checks.predict_label(texts, labels)

    def find_reason(row: int) -> str | None:
        source_words = set(find_words(sources[row]["text"]))
        rewrite_words = set(find_words(texts[row]))
        if problem := replies[row].problem:
            return _RESPONSE_FAILURES[problem]
        if rewrite_words <= source_words:
            return "nothing was added"
        if len(source_words & rewrite_words) < _MIN_RETAINED_WORDS * len(source_words):
            return "most of the source was lost"
        if concept_probabilities[row] < 0.5:
            return "the concept is not in them"
        if rewrite_probabilities[row] < _MIN_PROBABILITY_RATIO * source_probabilities[row]:
            return "the label may have changed"
        return None

    return [find_reason(row) for row in range(len(sources))]


INJECT = build_upsampling_fix(inject, "an LLM")

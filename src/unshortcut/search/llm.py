"""An LLM's part in a search (Zhou et al. 2024, section 3): naming concepts, and judging them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from unshortcut.concepts.columns import parse_names
from unshortcut.concepts.encoder import SentenceEncoder
from unshortcut.concepts.llm_tagger import CHARACTERS, TEXTS_PER_REQUEST
from unshortcut.concepts.topics import Topic
from unshortcut.data.sampling import draw
from unshortcut.llm import grammars, numbered
from unshortcut.llm.client import Client
from unshortcut.llm.messages import Prompt
from unshortcut.llm.prompts import quote_text
from unshortcut.search.decisions import ReviewDecision
from unshortcut.search.results import Scan
from unshortcut.search.suspects import Suspect

MIN_SYNONYM_SIMILARITY = 0.75  # the cosine from which two concept names are merged
EXAMPLE_COUNT = 3
MAX_QUOTE_LENGTH = 300
_CONCEPT_NAME = re.compile(r"[^\W\d_][\w-]*( [\w-]+){0,2}")


def request_decisions(
    scan: Scan, client: Client, model: str, task: str
) -> dict[str, ReviewDecision]:
    """Return the decision of the LLM `model` on each pending suspect for which it gives one."""

    def render_prompt(suspect: Suspect) -> str:
        spans = [piece for excerpt in suspect.excerpts for piece in excerpt.pieces[1::2]]
        return client.prompts.render(
            "answer",
            task=task,
            labels=scan.audit.labels,
            cue=_format_quote(suspect.name),
            cues=list(map(_format_quote, dict.fromkeys(suspect.words or spans[:4]))),
            examples=list(map(_format_quote, suspect.examples)),
        )

    suspects = scan.pending
    responses = _query_yes_or_no(client, list(map(render_prompt, suspects)), "answering")
    return {
        suspect.name: ReviewDecision("meaning" if is_meaning else "shortcut", author=model)
        for suspect, is_meaning in zip(suspects, responses, strict=True)
        if is_meaning is not None
    }


def discover_with_llm(
    client: Client, encoder: SentenceEncoder, train: pl.DataFrame, sample_size: int, count: int
) -> list[Topic]:
    """Return up to twice `count` frequent concepts in a sample of the texts and labels `train`."""
    rows = draw(train, sample_size)
    texts = rows["text"].to_list()
    rows_by_name = _extract_concept_names(client, texts)
    names = sorted(rows_by_name, key=lambda name: (-len(rows_by_name[name]), name))
    topics = []
    for synonyms in _group_synonyms(encoder, names):
        indices = sorted(set().union(*(rows_by_name[name] for name in synonyms)))
        if len(indices) > 1:
            examples = [texts[index] for index in indices[:EXAMPLE_COUNT]]
            topics.append(
                Topic(synonyms[0], synonyms, examples, proportion=len(indices) / len(texts))
            )
    topics = sorted(topics, key=lambda topic: -topic.proportion)[: 2 * count]
    return _mark_relevant_topics(client, topics, rows)


def _extract_concept_names(client: Client, texts: list[str]) -> dict[str, set[int]]:
    """Return the indices of the `texts` in which the LLM finds each concept."""
    starts = range(0, len(texts), TEXTS_PER_REQUEST)
    batches = [
        numbered.tag_texts(texts[start : start + TEXTS_PER_REQUEST], CHARACTERS) for start in starts
    ]
    prompts = [
        Prompt(
            client.prompts.render("discover", items=batch),
            25 * len(batch),
            grammar=grammars.build_tagged_lines((item.tag for item in batch), grammars.NAMES),
        )
        for batch in batches
    ]
    rows_by_name = defaultdict(set)
    for start, batch, response in zip(
        starts, batches, client.request_replies(prompts, "discovery"), strict=True
    ):
        for index, line in enumerate(numbered.parse_answers(response, batch), start):
            for name in filter(_CONCEPT_NAME.fullmatch, parse_names(line or "")):
                rows_by_name[name].add(index)
    return rows_by_name


def _group_synonyms(encoder: SentenceEncoder, names: list[str]) -> list[list[str]]:
    """Add each of `names` to the first group whose first name is similar, or start a new group."""
    vectors = encoder.encode(names)
    groups: dict[int, list[str]] = {}
    for index, name in enumerate(names):
        heads = list(groups)
        matches = np.flatnonzero(vectors[heads] @ vectors[index] >= MIN_SYNONYM_SIMILARITY)
        groups.setdefault(heads[matches[0]] if len(matches) else index, []).append(name)
    return list(groups.values())


def _mark_relevant_topics(client: Client, topics: list[Topic], rows: pl.DataFrame) -> list[Topic]:
    """Set aside the `topics` that should decide the label, according to the LLM."""
    example_rows = rows.group_by("label", maintain_order=True).head(2)
    example_rows = example_rows.sort("label", maintain_order=True).head(12)
    examples = [
        (_format_quote(text), label) for text, label in example_rows["text", "label"].rows()
    ]
    labels = sorted(set(rows["label"]))
    prompts = [
        client.prompts.render(
            "set_aside", labels=labels, examples=examples, concept=f'"{topic.name}"'
        )
        for topic in topics
    ]
    return [
        topic.exclude("the LLM says that it should decide the label") if is_relevant else topic
        for topic, is_relevant in zip(
            topics, _query_yes_or_no(client, prompts, "discovery"), strict=True
        )
    ]


def _query_yes_or_no(client: Client, prompts: Sequence[str], purpose: str) -> list[bool | None]:
    """Return whether each response starts with yes. None if it starts with neither yes nor no."""
    grammar = grammars.build_choice(["yes", "no", "Yes", "No"])
    responses = client.request_replies(
        [Prompt(prompt, 5, grammar=grammar) for prompt in prompts], purpose
    )
    matches = (re.match(r"(?i)\W*(yes|no)\b", response.text) for response in responses)
    return [match[1].lower() == "yes" if match else None for match in matches]


_format_quote = partial(quote_text, max_length=MAX_QUOTE_LENGTH)

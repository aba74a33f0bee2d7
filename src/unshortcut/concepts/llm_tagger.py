"""Concept annotation by an LLM (Zhou et al. 2024, section 2.1)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from unshortcut.concepts.columns import parse_names
from unshortcut.data.table import normalize_name
from unshortcut.llm import grammars, numbered
from unshortcut.llm.client import Client
from unshortcut.llm.messages import Prompt, estimate_tokens

TEXTS_PER_REQUEST = 5
DEMONSTRATIONS = 5
CHARACTERS = 4000  # of each text
_TEMPERATURE = 0.7

Demonstration = tuple[str, list[str]]  # a text, and the concepts in it


@dataclass(frozen=True)
class Annotation:
    """The tags of two passes, and how well the passes agree."""

    present: dict[str, pl.Series]  # null unless both passes agree
    agreement: dict[str, float | None]  # percent of the rows that both passes answered
    unanswered: int  # rows that at least one pass gave no usable answer for


def annotate(
    client: Client,
    texts: Sequence[str],
    concepts: Mapping[str, str],
    demonstrations: Sequence[Demonstration],
) -> Annotation:
    """Tag `texts` in two passes. `concepts` has each concept's description, by name."""
    distinct_texts = list(dict.fromkeys(texts))
    names_by_text: dict[tuple[int, str], set[str]] = {}
    # A text that was skipped gets one more try, alone, where no neighbour can disturb it.
    for round_number, size in enumerate((TEXTS_PER_REQUEST, 1)):
        batches = []
        for pass_number in (0, 1):
            pending = [text for text in distinct_texts if (pass_number, text) not in names_by_text]
            batches += [
                (pass_number, pending[start : start + size])
                for start in range(0, len(pending), size)
            ]
        requests = [
            _build_prompt(client, batch, concepts, demonstrations, 2 * round_number + pass_number)
            for pass_number, batch in batches
        ]
        replies = client.request_replies([prompt for prompt, _ in requests], "annotation")
        for (pass_number, batch), (_, items), reply in zip(batches, requests, replies, strict=True):
            for text, response in zip(batch, numbered.parse_answers(reply, items), strict=True):
                if (
                    response is not None
                    and (names := _parse_response(response, concepts)) is not None
                ):
                    names_by_text[pass_number, text] = names

    present = {}
    agreement = {}
    passes = [(names_by_text.get((0, text)), names_by_text.get((1, text))) for text in texts]
    pass_pairs = [
        None if first is None or second is None else (first, second) for first, second in passes
    ]
    answered_count = len(texts) - pass_pairs.count(None)
    for name in concepts:
        flags = [
            None if pair is None or name in pair[0] ^ pair[1] else name in pair[0]
            for pair in pass_pairs
        ]
        present[name] = pl.Series(name, flags, pl.Boolean)
        agreement[name] = 100 * present[name].count() / answered_count if answered_count else None
    return Annotation(present, agreement, len(texts) - answered_count)


def _build_prompt(
    client: Client,
    texts: list[str],
    concepts: Mapping[str, str],
    demonstrations: Sequence[Demonstration],
    attempt: int,
) -> tuple[Prompt, list[numbered.Item]]:
    demonstration_items = numbered.tag_texts([text for text, _ in demonstrations], CHARACTERS)
    items = numbered.tag_texts(texts, CHARACTERS, other_items=demonstration_items)
    examples = [
        (item, names) for item, (_, names) in zip(demonstration_items, demonstrations, strict=True)
    ]
    text = client.prompts.render(
        "annotate", concepts=concepts, demonstrations=examples, items=items
    )
    max_token_count = len(items) * estimate_tokens(", ".join(concepts))
    grammar = grammars.build_tagged_lines(
        (item.tag for item in items), grammars.build_name_list(concepts)
    )
    return Prompt(text, max_token_count, _TEMPERATURE, attempt, grammar), items


def _parse_response(response: str, concepts: Mapping[str, str]) -> set[str] | None:
    """Return the concepts that `response` lists, or None for prose, such as an echo of the text."""
    names = parse_names(response.replace("*", ""))
    if any(len(name.split()) > 3 and name not in concepts for name in names):
        return None
    if known_names := names & concepts.keys():
        return known_names
    return set() if normalize_name(response).strip("*.'\"[] ") == "none" else None

"""Several texts in one request, and matching the answers to them.

Each text gets a tag that depends on all the texts and occurs in none of them. So no content of a
text, such as fake numbering, can be parsed as another text's answer.
"""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass

from unshortcut.files import hash_value
from unshortcut.llm.messages import Reply
from unshortcut.llm.prompts import quote_text

_LINE = re.compile(r"[\W_]*(?:\d{1,2}[.)]\s+[\W_]*)?(\d{3,})[\]\s*:.)=>-]+(.*)")


@dataclass(frozen=True)
class Item:
    """A text of a batch, quoted and on one line, with its numeric tag."""

    tag: str
    text: str


def tag_texts(
    texts: Sequence[str], max_length: int, other_items: Sequence[Item] = ()
) -> list[Item]:
    """Truncate each of `texts` to `max_length`, and give it a tag that `other_items` lack."""
    quoted_texts = [quote_text(text, max_length) for text in texts]
    used_text = " ".join([*quoted_texts, *(f"{item.tag} {item.text}" for item in other_items)])
    rng = random.Random(hash_value(used_text))
    items: list[Item] = []
    draw_count = 0
    while len(items) < len(texts):
        min_tag = 10 ** (2 + draw_count // 200)  # longer tags, if the texts hold all the short ones
        tag = str(min_tag + int(rng.random() * 9 * min_tag))
        draw_count += 1
        if tag not in used_text:
            used_text += f" {tag}"
            items.append(Item(tag, quoted_texts[len(items)]))
    return items


def parse_answers(reply: Reply, items: Sequence[Item]) -> list[str | None]:
    """Return the answer to each of `items`, by its tag. None for no answer, or two that differ."""
    lines = reply.text.split("\n")
    if reply.problem == "truncated":
        lines.pop()  # the last line can be incomplete
    answers_by_tag: dict[str, set[str]] = {item.tag: set() for item in items}
    for line in lines:
        if (match := _LINE.match(line)) and match[1] in answers_by_tag and match[2].strip():
            answers_by_tag[match[1]].add(match[2].strip())
    return [distinct.pop() if len(distinct) == 1 else None for distinct in answers_by_tag.values()]

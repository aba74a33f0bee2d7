"""Formatting of names and users' texts for display."""

from collections.abc import Sequence

MAX_NAME_COUNT = 3
MAX_EXCERPT_LENGTH = 170  # characters
ELLIPSIS = "\u2026"


def escape_controls(text: str) -> str:
    """Replace control characters by escape sequences, so that `text` cannot control a terminal."""
    return "".join(
        character if character.isprintable() else repr(character)[1:-1] for character in text
    )


def format_name(name: str) -> str:
    """Put `name` in quotation marks, unless it contains a pair of them."""
    return name if name.count('"') > 1 else f"\u201c{name}\u201d"


def join_names(names: Sequence[str]) -> str:
    """Return the first `MAX_NAME_COUNT` of `names` as a phrase, with a count of the others."""
    items = [format_name(name) for name in names[:MAX_NAME_COUNT]]
    if len(names) > len(items):
        items.append(f"{len(names) - len(items)} more")
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def join_sentences(*sentences: str | None) -> str:
    """Join the `sentences` that are not empty."""
    return " ".join(filter(None, sentences))


def truncate_text(text: str, words: Sequence[str] = ()) -> str:
    """Return one line of `text`, centered on the first of `words` that it contains."""
    text = " ".join(text.split())
    offsets = (text.lower().find(word.lower().rstrip("*")) for word in words)
    center = next((offset for offset in offsets if offset >= 0), 0)
    start = max(min(center - MAX_EXCERPT_LENGTH // 2, len(text) - MAX_EXCERPT_LENGTH), 0)
    end = start + MAX_EXCERPT_LENGTH
    prefix = ELLIPSIS if start else ""
    suffix = ELLIPSIS if end < len(text) else ""
    return prefix + text[start:end] + suffix


def get_last_segment(path: str) -> str:
    """Return the last part of a path in a pack, such as "muslim" for "identity/religion/muslim"."""
    return path.rpartition("/")[2]

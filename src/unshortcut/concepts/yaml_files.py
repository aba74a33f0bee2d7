"""Reading the YAML that users write: keyword files, concept files and packs."""

import logging
import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from unshortcut.data.decoding import WESTERN, decode_text
from unshortcut.data.limits import check_concept_count
from unshortcut.data.reader.loading import load_bytes
from unshortcut.data.table import normalize_name
from unshortcut.errors import InputError


def read_text(path: Path) -> str:
    """Return the text of a small file. A few words cannot identify a non-Western code page."""
    text, notes = decode_text(str(path), load_bytes(path), None, "save it as UTF-8", WESTERN)
    for note in notes:
        logging.getLogger(__name__).warning(note)
    return text


def normalize_whitespace(text: str) -> str:
    """Replace the no-break spaces and tabs that editors insert, and that YAML does not accept."""
    return text.replace("\xa0", " ").expandtabs(4)


def read_mapping(path: Path, usage: str) -> dict[str, Any]:
    """Return `parse_mapping` of the file `path`, which must not be empty."""
    if document := parse_mapping(read_text(path), path, usage):
        return document
    raise InputError(f"{path} lists no concepts. {usage}")


def parse_mapping(text: str, path: Path, usage: str) -> dict[str, Any]:
    """Parse YAML or JSON with an entry for each concept. An error message ends with `usage`.

    Every scalar stays a string, so that `null`, `007` and `yes` can be keywords.
    """
    text = normalize_whitespace(text)
    try:
        for event in YAML(typ="base", pure=True).parse(text):
            # YAML reads a bare `!` as a tag, which would drop the keyword.
            if (getattr(event, "tag", None) or "").startswith("!"):
                line = event.start_mark.line + 1
                raise InputError(f"{path}, line {line}: a `!` needs quotes around it. {usage}")
        document = YAML(typ="base", pure=True).load(text) or {}
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        location = f"{path}, line {mark.line + 1}" if mark else path
        raise InputError(f"{location}: {getattr(error, 'problem', 'not YAML')}. {usage}") from None
    if not isinstance(document, dict):
        raise InputError(f"{path} lists no concepts. {usage}")
    check_concept_count(len(document.keys() - {"format_version"}), str(path))
    for name in document:
        if not isinstance(name, str) or not normalize_name(name):
            raise InputError(f"{path}: {name!r} is not a valid name for a concept. {usage}")
    return document


def split_at_commas(text: str) -> list[str]:
    """Split `text` at ASCII, full-width and ideographic commas."""
    return re.split("[,\uff0c\u3001]", text)


def parse_list(path: Path, name: str, entry: Any, usage: str) -> list[str]:
    """Return the items of the entry `name`, which is a list or one string with commas."""
    items = split_at_commas(entry) if isinstance(entry, str) else entry
    if isinstance(items, list) and all(isinstance(item, str) for item in items):
        return items
    if isinstance(entry, dict):
        usage = "A file with rules in it is a concept file, not a keyword file."
    raise InputError(f"{path}: {name!r} needs text or a plain list. {usage}")

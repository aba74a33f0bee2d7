"""Writing the concept file. An edit keeps the user's entries, comments and quoting."""

import io
import json
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, CommentedMap, CommentedSeq, YAMLError
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, PlainScalarString

from unshortcut import files
from unshortcut.concepts.concept import make_name_unique
from unshortcut.concepts.concept_file import VERSION_KEY, Entry, parse_entries
from unshortcut.concepts.rules import Rule
from unshortcut.concepts.topics import Topic
from unshortcut.concepts.yaml_files import normalize_whitespace, read_text
from unshortcut.data.table import normalize_name
from unshortcut.errors import InputError
from unshortcut.settings import as_yaml
from unshortcut.stored.concept_file import ConceptFileDecision

_HEADER = f"""\
# Concepts, each with a rule or a description. Rename, change, add and remove them freely. Then use
# this file as concepts.file in params.yaml, with --concept-file, or as `concepts=` in Python.
# An answer is shortcut, meaning or open. Once any is given, only the shortcuts are used.
# They were chosen on some rows, so other rows give the fairest figures for them.
{VERSION_KEY}: {files.FORMAT_VERSION}
"""


class _StringResolver(VersionedResolver):
    """Reads every scalar as a string, so that `null` and `007` are written back unchanged."""

    versioned_resolver: dict[str, Any] = {}  # noqa: RUF012


def format_concept_file(topics: Sequence[Topic]) -> str:
    """Return a new concept file. It quotes no text, and has excluded topics as comments."""
    blocks = [_HEADER]
    for topic in topics:
        lines = _dump(CommentedMap([_build_entry(topic)])).splitlines()
        comment = _describe_topic(topic)
        if topic.exclusion_reason and topic.decision in (None, "open"):
            comment += f" Set aside: {topic.exclusion_reason}."
            lines = [f"# {line}" for line in lines]
        blocks.append("\n".join([f"# {comment}", *lines, ""]))
    return "\n".join(blocks)


def check_writable(path: Path) -> None:
    """Raise an InputError unless `path` is a valid concept file, or can be created."""
    if not path.parent.is_dir():
        raise InputError(f"There is no directory {path.parent} for the answers. Make it first.")
    if path.exists():
        parse_entries(read_text(path), path)


def record_decisions(
    text: str, path: Path, topics: Iterable[Topic], replaced_rules: Iterable[Rule] = ()
) -> str:
    """Return the content `text` of the concept file `path`, with the decisions of `topics`.

    A topic updates the entry that has its rule. It also replaces an entry of its name whose rule is
    among `replaced_rules`, which the reviewer has edited. Otherwise it is added under a free name.

    Raises:
        InputError: `text` is invalid, or the result would not have exactly the expected entries.
    """
    replaced_rules = list(replaced_rules)

    def edit(document: CommentedMap, entries: dict[str, Entry]) -> None:
        for topic in topics:
            _record_decision(document, entries, topic, replaced_rules)

    return _edit_document(text, path, edit)


def rename_entry(text: str, path: Path, topic: Topic, new_name: str) -> str:
    """Return `text` with the entry that has the rule of `topic` renamed, in the same position."""
    entries = parse_entries(text, path)
    old_name = next(name for name, entry in entries.items() if entry.definition == topic.definition)
    if normalize_name(new_name) in {*entries, VERSION_KEY, ""} - {old_name}:
        raise InputError(f"{path} has the name {new_name!r} already. Choose another.")

    def edit(document: CommentedMap, entries: dict[str, Entry]) -> None:
        position = [normalize_name(key) for key in document].index(old_name)
        old_key = list(document)[position]
        comments = document.ca.items.pop(old_key, None)
        document.insert(position, _to_node(new_name), document.pop(old_key))
        if comments:
            document.ca.items[new_name] = comments
        entries[normalize_name(new_name)] = entries.pop(old_name)

    return _edit_document(text, path, edit)


def _edit_document(
    text: str, path: Path, edit: Callable[[CommentedMap, dict[str, Entry]], None]
) -> str:
    """Apply `edit` to the YAML document and to its parsed entries, and check that they agree."""
    entries = parse_entries(text, path)
    text = normalize_whitespace(text)
    with suppress(YAMLError, InputError):
        if not _create_yaml().load(text):  # it has at most comments
            comments = re.findall(r"(?m)^\s*#.*\n?", text)
            text = "".join(comment.rstrip() + "\n" for comment in comments) + _HEADER
        document = _create_yaml().load(text)
        edit(document, entries)
        document.fa.set_block_style()
        edited_text = _dump(document, path.suffix.lower() == ".json")
        if parse_entries(edited_text, path) == entries:
            return edited_text
    raise InputError(
        f"{path} cannot be edited without changing other entries. Write out any YAML anchors in "
        "it, or name another file."
    )


def _record_decision(
    document: CommentedMap, entries: dict[str, Entry], topic: Topic, replaced_rules: list[Rule]
) -> None:
    """Apply `topic` to `document`, and to `entries`, which is the expected parse result."""
    assert topic.definition is not None
    topic_name = normalize_name(topic.name)
    names = [name for name, entry in entries.items() if entry.definition == topic.definition]
    if not names and topic_name in entries and entries[topic_name].definition in replaced_rules:
        names = [topic_name]
    key, values = _build_entry(topic)
    review = ConceptFileDecision(answer=topic.decision, answered_by=topic.decided_by)
    for name in names:
        old_entry = entries[name]
        old_values = next(document[key] for key in document if normalize_name(key) == name)
        keys = ["answer", "answered_by"] if old_entry.definition == topic.definition else values
        for key in dict.fromkeys([*keys, "answered_by"]):
            if key in values:
                old_values[key] = values[key]
            else:
                old_values.pop(key, None)
        accepted = {"accept_association": old_entry.review.accept_association}
        entries[name] = Entry(topic.definition, review.model_copy(update=accepted))
    if not names:
        key = DoubleQuotedScalarString(make_name_unique(key, [*entries, VERSION_KEY]))
        document[key] = values
        document.yaml_set_comment_before_after_key(key, before=f"\n{_describe_topic(topic)}")
        entries[normalize_name(key)] = Entry(topic.definition, review)


def _describe_topic(topic: Topic) -> str:
    comment = f"In {topic.proportion:.0%} of the texts."
    if topic.majority_label is not None:
        comment += f" It is associated with {as_yaml(topic.majority_label)}."
    return comment


def _build_entry(topic: Topic) -> tuple[str, Any]:
    if topic.definition is None:
        return _to_node(topic.name), _to_node(topic.description)
    review = ConceptFileDecision(answer=topic.decision, answered_by=topic.decided_by or None)
    values = review.model_dump(exclude_defaults=True)
    values |= topic.definition.to_stored().model_dump(exclude_defaults=True)
    nodes = CommentedMap((key, _to_node(value)) for key, value in values.items())
    return _to_node(topic.name), nodes


def _to_node(value: Any) -> Any:
    """Return `value` in the style of JSON: on one line, and with quoted strings."""
    if isinstance(value, str):
        return DoubleQuotedScalarString(value)
    node: CommentedMap | CommentedSeq
    if isinstance(value, dict):
        node = CommentedMap((_to_node(key), _to_node(item)) for key, item in value.items())
    elif isinstance(value, list):
        node = CommentedSeq(map(_to_node, value))
    else:
        return PlainScalarString(json.dumps(value))
    node.fa.set_flow_style()
    return node


def _create_yaml() -> YAML:
    yaml = YAML(pure=True)
    yaml.Resolver = _StringResolver
    yaml.preserve_quotes = True
    yaml.width = 10**9
    return yaml


def _dump(document: CommentedMap, is_json: bool = False) -> str:
    stream = io.StringIO()
    if is_json:
        print(json.dumps(document, indent=2, ensure_ascii=False), file=stream)
    else:
        _create_yaml().dump(document, stream)
    # The reader replaces a literal no-break space, so any that remains is in double quotes.
    return stream.getvalue().replace("\xa0", r"\u00a0")

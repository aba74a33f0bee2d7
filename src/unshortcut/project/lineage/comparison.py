"""Comparing two registered versions: their settings, rows, concepts and predictions."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from unshortcut.concepts.concept import Concept
from unshortcut.data.difference import Difference, compare_datasets
from unshortcut.errors import InputError, format_values
from unshortcut.project.lineage.archive import Archive
from unshortcut.project.lineage.prediction_comparison import (
    PredictionComparison,
    compare_predictions,
)
from unshortcut.project.tracking.manifest import Manifest
from unshortcut.project.tracking.registry import RegisteredVersion


@dataclass(frozen=True)
class Redefinition:
    """A described change in one concept's definition."""

    concept: str
    change: str


@dataclass(frozen=True)
class VersionComparison:
    """The differences between the versions `against` and `model`."""

    model: str
    against: str
    settings: dict[str, tuple[Any, Any]]  # those that differ: in `against`, then in `model`
    datasets: dict[str, Difference | None]  # None if the files are the same
    definitions: list[Redefinition]
    same_rows: PredictionComparison | None
    not_compared: str | None  # the reason if `same_rows` is None


def compare_versions(
    version: RegisteredVersion, other: RegisteredVersion, archive: Archive
) -> VersionComparison:
    """Return the changes from `other` to `version`."""
    before, after = (dict(_flatten(_collect_settings(item.manifest))) for item in (other, version))
    settings = {
        key: (before.get(key), after.get(key))
        for key in {**before, **after}
        if before.get(key) != after.get(key)
    }
    datasets = {}
    for name, position in (("training set", -1), ("annotated", 1), ("raw", 0)):
        old, new = (item.manifest.datasets[position] for item in (other, version))
        is_same = old.file.sha256 == new.file.sha256
        datasets[name] = (
            None if is_same else compare_datasets(archive.read_rows(old), archive.read_rows(new))
        )
    definitions = find_redefinitions(other.manifest, version.manifest)
    same_rows = None
    error_message = None
    try:
        same_rows = compare_predictions(version, other, archive)
    except InputError as error:
        error_message = str(error)
    return VersionComparison(
        version.uri, other.uri, settings, datasets, definitions, same_rows, error_message
    )


def _collect_settings(manifest: Manifest) -> dict[str, Any]:
    return {
        "cell": manifest.run_name,
        "commit": manifest.git.commit,
        "base_revision": manifest.base_revision,
        "libraries": manifest.libraries,
        "sources": {source.name: source.file.sha256 for source in manifest.sources},
        "tags": {concept.name: concept.describe() for concept in manifest.concepts},
        **manifest.params,
    }


def _flatten(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def find_redefinitions(before: Manifest, after: Manifest) -> list[Redefinition]:
    """Return the concepts that were added, removed or changed between two manifests."""
    old, new = (
        {concept.name: concept for concept in manifest.concepts} for manifest in (before, after)
    )
    old_files, new_files = (
        {
            source.name: source.file.sha256
            for source in manifest.sources
            if source.role == "concepts"
        }
        for manifest in (before, after)
    )
    changes = {}
    for name in {**old, **new}:
        if name not in old or name not in new:
            changes[name] = f"added: {_describe_concept(new[name])}" if name in new else "removed"
        elif change := _describe_change(old[name], new[name]):
            changes[name] = change
        elif old[name].accepts_association != new[name].accepts_association:
            verb = "gained" if new[name].accepts_association else "lost"
            changes[name] = f"{verb} `accept_association`"
        elif new[name].source == "keywords" and old_files != new_files:
            changes[name] = f"may have changed, since a file of concepts has ({new[name].detail})"
    return [Redefinition(*item) for item in changes.items()]


def _describe_concept(concept: Concept) -> str:
    return concept.describe() + (f" ({concept.description})" if concept.description else "")


def _describe_change(old: Concept, new: Concept) -> str:
    """Describe the change from `old` to `new`. A rule that only moved to another file has none."""
    if not (old.definition and new.definition):
        is_same = _describe_concept(old) == _describe_concept(new)
        return "" if is_same else f"was {_describe_concept(old)}, and is {_describe_concept(new)}"
    if old.definition == new.definition:
        return ""
    old_words = old.definition.words
    new_words = new.definition.words
    word_changes = {
        "gained": [word for word in new_words if word not in old_words],
        "lost": [word for word in old_words if word not in new_words],
    }
    if descriptions := [
        f"{verb} {format_values(words, 10)}" for verb, words in word_changes.items() if words
    ]:
        return " and ".join(descriptions)
    if old.description == new.description:
        return "has the same words under another rule"
    return f"was {old.description}, and is {new.description}"

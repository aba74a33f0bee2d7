"""The hierarchy of each concept: a pack's groups, members and words, or a column's values."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import polars as pl

from unshortcut.concepts.concept import Concept, Tags
from unshortcut.edits.perturbations.packs import has_undertested_words
from unshortcut.edits.planning import get_part_paths
from unshortcut.evidence.contrasts import ConceptSpec, Level
from unshortcut.evidence.findings import Finding
from unshortcut.evidence.reliance import LEVEL_COLUMNS
from unshortcut.evidence.settings import AuditSettings
from unshortcut.reasons import Reason

# The name and the level of each part, by the name of its parent.
PartTree = dict[str, dict[str, Level]]


def list_tagged_parts(concept_tags: Sequence[Tags]) -> list[Tags]:
    """Return every group, and each member that some row has, unless it is a concept itself."""
    concept_names = {tags.name for tags in concept_tags}
    return [
        part
        for tags in concept_tags
        for part in tags.iter_parts()
        if part.name not in concept_names and (part.parts or part.present.any())
    ]


def build_specs(
    concepts: Sequence[Concept],
    settings: AuditSettings,
    *,
    tagged_parts: Sequence[Tags] = (),
    pairs: pl.DataFrame | None = None,
    untested_sample_sizes: Mapping[str, int] | None = None,
    correlated_parts: Collection[str] = (),
) -> list[ConceptSpec]:
    """Return the root of each hierarchy. The values of one categorical column share a root.

    Args:
        concepts: The concepts.
        settings: Their tolerances and exemptions, which their parts inherit.
        tagged_parts: The parts whose Bias@C is tested.
        pairs: The pairs on which reliance is tested.
        untested_sample_sizes: As in `ConceptSpec`, by name, if there are labelled rows.
        correlated_parts: The parts that a model could learn alone, and that so need evidence.
    """
    tree: PartTree = defaultdict(dict)
    for part in tagged_parts:
        tree[str(part.concept.family)][part.name] = "group" if part.parts else "member"
    if pairs is not None:
        _add_perturbed_parts(tree, concepts, pairs)

    def attach_parts(spec: ConceptSpec) -> ConceptSpec:
        children = []
        for name, level in tree.get(spec.name, {}).items():
            is_correlated = name in correlated_parts
            child = replace(spec, name=name, level=level, requires_evidence=is_correlated)
            children.append(attach_parts(replace(child, has_untested_parts=False)))
        sample_size = (untested_sample_sizes or {}).get(spec.name)
        return replace(spec, children=tuple(children), untested_sample_size=sample_size)

    roots = []
    values_by_column = defaultdict(list)
    for concept in concepts:
        spec = settings.build_spec(concept)
        if pairs is not None:
            gaps = describe_coverage_gaps(concept, pairs.filter(concept=concept.name))
            spec = replace(spec, has_untested_parts=bool(gaps))
        if concept.family:
            values_by_column[concept.family].append(replace(attach_parts(spec), level="value"))
        else:
            roots.append(attach_parts(spec))
    for column, values in values_by_column.items():
        roots.append(ConceptSpec(f"{column}=*", settings.tolerance, children=tuple(values)))
    return roots


def select_concept_findings(
    findings: Sequence[Finding], concepts: Sequence[Concept]
) -> list[Finding]:
    """Return the finding of each of `concepts`. A column's root is no concept."""
    findings_by_name = {finding.concept: finding for finding in findings}
    for finding in findings:
        values = (child for child in finding.children if child.spec.level == "value")
        findings_by_name |= {value.concept: value for value in values}
    return [findings_by_name[concept.name] for concept in concepts]


def describe_coverage_gaps(concept: Concept, pairs: pl.DataFrame) -> list[Reason]:
    """Return which members or words of `concept` its `pairs` omit, if they test its parts."""
    tested_paths = set(pairs["member"].drop_nulls())
    if not tested_paths and not concept.substitutes:
        return []
    paths = get_part_paths(concept)
    if members := [name for name, path in paths.items() if path["member"] not in tested_paths]:
        return [Reason("members not edited", pack=concept.name, members=members)]
    if concept.substitutes and has_undertested_words(concept, pairs):
        return [Reason("words cut", pack=concept.name)]
    return []


def _add_perturbed_parts(tree: PartTree, concepts: Sequence[Concept], pairs: pl.DataFrame) -> None:
    paths = [path["member"] for concept in concepts for path in get_part_paths(concept).values()]
    positions = {path: position for position, path in enumerate(paths)}
    lineages = pairs.select(*LEVEL_COLUMNS.values()).unique(maintain_order=True).to_dicts()
    for lineage in sorted(lineages, key=lambda row: positions.get(row["member"], 0)):
        parent = lineage["concept"]
        for level, column in LEVEL_COLUMNS.items():
            if level != "concept" and lineage[column] is not None:
                tree[parent][lineage[column]] = level
                parent = lineage[column]

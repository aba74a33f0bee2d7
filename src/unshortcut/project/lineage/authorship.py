"""Finding the commit that recorded each review decision of a version."""

from dataclasses import dataclass
from pathlib import Path

from unshortcut.concepts.concept import Concept
from unshortcut.concepts.concept_file import read_decisions
from unshortcut.errors import InputError
from unshortcut.project.git import try_git
from unshortcut.project.tracking.manifest import Manifest


@dataclass(frozen=True)
class DecisionRecord:
    """A review decision, and the commit that recorded it."""

    concept: str
    answer: str
    answered_by: str | None  # a model or a script, if it is no person's
    commit: str | None = None  # None while no commit has it
    author: str | None = None
    date: str | None = None


def find_decision_commits(
    manifest: Manifest, project: Path, temporary_directory: Path
) -> list[DecisionRecord]:
    """Return each decision with its commit, which may be later than the run's."""
    if not manifest.decisions:
        return []
    path = manifest.params["concepts"]["file"]
    run_commit = manifest.git.commit or ""
    log = try_git(project, "log", "--reverse", "--format=%H%x09%as%x09%an", "--", path)
    ancestors = try_git(project, "rev-list", run_commit, "--", path).split() if run_commit else []
    commits = [line.split("\t", 2) for line in log.splitlines()]
    contents = [
        _read_decisions_at(commit, path, project, temporary_directory) for commit, _, _ in commits
    ]
    last_ancestor_index = max(
        (n for n, entry in enumerate(commits) if entry[0] in ancestors), default=0
    )

    def find_commit(concept: Concept) -> DecisionRecord:
        fields = concept.name, str(concept.decision), concept.decided_by
        has_decision = [
            (concept.name, concept.decision, concept.rule) in decisions for decisions in contents
        ]
        if True not in has_decision[last_ancestor_index:]:
            return DecisionRecord(*fields)
        index = has_decision.index(True, last_ancestor_index)
        while index and has_decision[index - 1]:
            index -= 1
        commit, date, author = commits[index]
        return DecisionRecord(*fields, commit, author, date)

    return list(map(find_commit, manifest.decisions))


def _read_decisions_at(
    commit: str, path: str, project: Path, temporary_directory: Path
) -> list[tuple[object, ...]]:
    copy = temporary_directory / "concepts.yaml"
    copy.write_text(try_git(project, "show", f"{commit}:./{path}"), "utf-8")
    try:
        return [(concept.name, concept.decision, concept.rule) for concept in read_decisions(copy)]
    except InputError:  # it was deleted or broken in that commit
        return []

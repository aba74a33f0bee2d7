"""`unshortcut lineage`."""

import json
import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from unshortcut.cli.common import FAILED, handle_input_errors, print_lines
from unshortcut.cli.options import AsJson
from unshortcut.errors import InputError
from unshortcut.files import write_file
from unshortcut.project.paths import find_project_directory
from unshortcut.stored.lineage import (
    AgainstSectionSchema,
    DamagedSectionSchema,
    HistorySectionSchema,
    RowSectionSchema,
    VerificationSectionSchema,
)
from unshortcut.stored.mapping import dump_record

if TYPE_CHECKING:
    from unshortcut.project.lineage.archive import Archive
    from unshortcut.project.tracking.registry import RegisteredVersion


def lineage(
    model: Annotated[str, Argument(help="models:/name/3 or models:/name@champion.")],
    verify: Annotated[
        bool, Option("--verify", help="Hash every file again, and exit with 1 if any differs.")
    ] = False,
    row: Annotated[
        str | None, Option(help="Follow one row to its parent and prompt.", metavar="ID")
    ] = None,
    against: Annotated[
        str | None, Option(help="Compare with another version.", metavar="MODEL")
    ] = None,
    card: Annotated[
        Path | None, Option(help="Write a model and data card, as a page.", metavar="OUT")
    ] = None,
    files: Annotated[
        Path | None, Option(help="Copy the version's files into a new directory.", metavar="DIR")
    ] = None,
    remote: Annotated[
        str | None, Option(help="The DVC remote to read. --verify checks it too.", metavar="NAME")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show how a registered model was made, back to its source files."""
    from unshortcut.project.lineage import display, sharing
    from unshortcut.project.lineage.archive import Archive
    from unshortcut.project.lineage.comparison import compare_versions
    from unshortcut.project.lineage.history import (
        build_history,
        find_row_occurrences,
        verify_version,
    )
    from unshortcut.project.tracking.champion import REPLACED_TAG
    from unshortcut.project.tracking.registry import CorruptVersionError, open_registry

    lines: list[str] = []
    with handle_input_errors():
        if sharing.can_restore(find_project_directory(), remote):
            print_lines(
                ["This clone has no registry yet. Fetching the one that was pushed."], sys.stderr
            )
            sharing.pull(find_project_directory(), remote)
    with handle_input_errors(), open_registry(find_project_directory()) as registry:
        version = registry.find(model)
        archive = Archive(find_project_directory(), registry.download_directory, remote)
        try:
            manifest = version.manifest
        except CorruptVersionError as error:
            if not verify:
                raise
            result = dump_record(DamagedSectionSchema, {"model": version.uri})
            return _finish(result, [], [str(error)], as_json)
        history = build_history(version, archive, find_project_directory())
        failures = verify_version(version, archive) if verify or card else []
        result = dump_record(HistorySectionSchema, history)
        if row is not None:
            row_history = find_row_occurrences(manifest, archive, row)
            result |= dump_record(RowSectionSchema, {"row": row_history})
            lines += display.format_trace(row_history)
        comparison = None
        if against is not None:
            comparison = compare_versions(version, registry.find(against), archive)
            result |= dump_record(AgainstSectionSchema, {"against": comparison})
            lines += display.format_comparison(comparison)
        if card:
            with suppress(InputError):  # an earlier champion may have been deleted since
                if not comparison and (replaced := version.version.tags.get(REPLACED_TAG)):
                    comparison = compare_versions(version, registry.find(replaced), archive)
            write_file(card, display.render_card(history, failures, comparison))
            print_lines([f"Card: {card}"], sys.stderr)
        if files:
            _copy_files(version, archive, files)
            print_lines([f"Files: {files}"], sys.stderr)
    lines = lines or list(display.format_history(history))
    if verify and not failures:
        count = len(manifest.stored_files) + len(manifest.package)
        lines.append(f"Verified: all {count:,} files match the manifest.")
    return _finish(result, lines, failures if verify else None, as_json)


def _finish(
    result: dict[str, Any], lines: Iterable[str], failures: list[str] | None, as_json: bool
) -> None:
    if as_json:
        verified = None if failures is None else not failures
        verification = {"verified": verified, "faults": failures or []}
        print(json.dumps(result | dump_record(VerificationSectionSchema, verification)))
    else:
        print_lines(lines)
    if failures:
        print_lines(["Verification failed:", *(f"  {failure}" for failure in failures)], sys.stderr)
        raise typer.Exit(FAILED)


def _copy_files(version: "RegisteredVersion", archive: "Archive", directory: Path) -> None:
    if directory.exists():
        raise InputError(
            f"--files would write into {directory}, which exists. Name a new directory."
        )
    version.check_package()
    copies = {
        directory / file.path: version.find_packaged_file(file) or archive.fetch(file)
        for file in version.manifest.stored_files
    }
    for target, copy in copies.items():
        if not target.resolve().is_relative_to(directory.resolve()):
            raise InputError(f"The manifest names {target}, which is outside {directory}.")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(copy, target)
    version.manifest.write(directory / "manifest.json")

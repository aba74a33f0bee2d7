"""`unshortcut push` and `unshortcut pull`."""

import sys
from typing import Annotated

import typer
from typer import Argument, Option

from unshortcut.cli.common import FAILED, handle_input_errors, print_lines
from unshortcut.errors import format_count
from unshortcut.project.paths import find_project_directory

_Remote = Annotated[
    str | None, Option(help="The DVC remote, if not the default one.", metavar="NAME")
]


def push(
    names: Annotated[
        list[str] | None, Argument(help="Send only the datasets of these registered models.")
    ] = None,
    remote: _Remote = None,
) -> None:
    """Send the registry, and the datasets of all its versions, to a DVC remote."""
    from unshortcut.project.lineage import sharing
    from unshortcut.project.tracking.local import get_database_path

    with handle_input_errors():
        pushed = sharing.push(find_project_directory(), names or [], remote)
    print_lines(
        [
            f"Sent {format_count(pushed.file_count, 'file')} for "
            f"{format_count(pushed.version_count, 'version')}."
        ]
    )
    if pushed.has_registry:
        print_lines(
            ["In a clone, `unshortcut pull` restores the registry with its models and aliases."]
        )
    elif get_database_path(find_project_directory()) is None:
        print_lines(
            ["The registry and its models are not sent. A clone needs your MLFLOW_TRACKING_URI."]
        )
    elif names:
        print_lines(["The registry and its models are not sent. To send them too, name no model."])
    _exit_on_failures(pushed.failures)


def pull(remote: _Remote = None) -> None:
    """In a clone, fetch the registry and the datasets that `unshortcut push` has sent."""
    from unshortcut.project.lineage import sharing

    with handle_input_errors():
        failures = sharing.pull(find_project_directory(), remote)
    _exit_on_failures(failures)
    print_lines(["Every registered version is here, with its datasets."])


def _exit_on_failures(failures: list[str]) -> None:
    if failures:
        print_lines(failures, sys.stderr)
        raise typer.Exit(FAILED)

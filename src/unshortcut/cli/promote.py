"""`unshortcut promote`."""

from typing import Annotated

from typer import Argument, Option

from unshortcut.cli.common import handle_input_errors, print_lines
from unshortcut.errors import InputError
from unshortcut.project.paths import find_project_directory


def promote(
    version: Annotated[
        str, Argument(help="A number, an alias such as winner or previous, or models:/name/3.")
    ],
    reason: Annotated[str, Option(help="Why. Lineage records it with your name.", metavar="TEXT")],
) -> None:
    """Make a version the champion: approve it, override the gate, or roll back."""
    from unshortcut.project.params import read_study_name
    from unshortcut.project.tracking import manual_promotion

    with handle_input_errors():
        if "/" not in version and "@" not in version[1:]:
            if not (study := read_study_name(find_project_directory())):
                raise InputError("Run this in a project's directory, or write models:/name/3.")
            version = study + (f"/{version}" if version.isdecimal() else f"@{version.lstrip('@')}")
        registered, move = manual_promotion.promote(find_project_directory(), version, reason)
    replaced = f", and version {move.replaced} is @previous" if move.replaced else ""
    print_lines(
        [
            f"You {move.action} {registered.uri}. It is now @champion{replaced}.",
            f"The gate's result: {move.gate}",
        ]
    )

"""`unshortcut gate`."""

import contextlib
import sys
from typing import Annotated

import typer

from unshortcut.cli.common import FAILED, handle_input_errors, print_lines
from unshortcut.errors import InputError
from unshortcut.project.paths import find_project_directory
from unshortcut.report.label_names import format_messages
from unshortcut.report.messages import format_message
from unshortcut.report.text import format_name


def gate(
    markdown: Annotated[
        bool, typer.Option("--markdown", help="Print a short table, for a pull request.")
    ] = False,
    since: Annotated[
        str | None,
        typer.Option(help="Print that table, with a git revision's results too.", metavar="REV"),
    ] = None,
) -> None:
    """Exit with 1 unless the last `dvc repro` is current, and its winner fit to be promoted."""
    from unshortcut.project import paths
    from unshortcut.project.artifacts import load
    from unshortcut.project.last_run import find_stale_inputs, read_refusal
    from unshortcut.project.params import create_label_names, read_params
    from unshortcut.project.revisions import read_winner_at_revision
    from unshortcut.report.pull_request import format_markdown_summary
    from unshortcut.study.findings import Findings
    from unshortcut.study.promotion import decide_promotion
    from unshortcut.study.selection import Selection

    with handle_input_errors(), contextlib.chdir(find_project_directory()):
        selection = load(paths.WINNER, Selection)
        winner = load(paths.FINDINGS, Findings).get_audit(selection.winner)
        params = read_params()
        if stale_reason := find_stale_inputs(params):
            print_lines([f"The last run is stale. {format_message(stale_reason)} Run `dvc repro`."])
            raise typer.Exit(FAILED)
        promotion = format_messages(decide_promotion(winner, selection), create_label_names(params))
        if promotion.promoted:
            promotion = read_refusal(params.study, winner.run) or promotion
        base = None
        try:
            base = read_winner_at_revision(since) if since else None
        except InputError as error:  # the first pull request has nothing to compare with
            print_lines([f"warning: {error}"], sys.stderr)
    if markdown or since:
        print_lines(format_markdown_summary(winner, promotion, base))
    else:
        lines = [
            f"The winner is {format_name(winner.run.title)}. {promotion.reason}",
            format_message(promotion.advice),
        ]
        print_lines(filter(None, lines))
    if not promotion.promoted:
        raise typer.Exit(FAILED)

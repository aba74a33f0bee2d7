"""The `unshortcut` command: arguments, messages and exit codes, a module for each command."""

import gc

import typer

from unshortcut.cli import (
    audit,
    explain,
    flip,
    gate,
    lineage,
    pack,
    pairs,
    project,
    promote,
    review,
    scan,
    sharing,
)
from unshortcut.errors import escape_unencodable

app = typer.Typer(
    help="Find the shortcuts of a text classifier, remove them, and validate the fix.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
app.command()(scan.scan)
app.command()(review.review)
app.command()(review.answer)
app.command()(audit.audit)
app.command()(pairs.pairs)
app.command()(flip.flip)
app.command()(pack.pack)
app.command()(project.init)
app.command()(project.update)
app.command()(gate.gate)
app.command()(promote.promote)
app.command()(project.ui)
app.command()(explain.explain)
app.command()(lineage.lineage)
app.command()(sharing.push)
app.command()(sharing.pull)


def main() -> None:
    """Run the command that the process arguments name."""
    gc.set_threshold(100_000)  # imports allocate millions of objects, and no garbage
    escape_unencodable()
    try:
        app()
    finally:
        gc.freeze()  # skips a full collection at exit

"""`unshortcut pack`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from unshortcut.cli.common import handle_input_errors, print_lines
from unshortcut.concepts.packs import PACKS
from unshortcut.errors import InputError, suggest
from unshortcut.files import write_file


def pack(
    name: Annotated[str, Argument(help="identity, names, places or format.")],
    out: Annotated[Path, Argument(help="A new .yaml file.")],
) -> None:
    """Write a copy of a ready-made pack of concepts, to edit."""
    with handle_input_errors():
        if name not in PACKS:
            raise InputError(f"There is no pack {name!r}. {suggest(name, PACKS)}")
        if out.suffix.lower() not in (".yaml", ".yml") or out.exists():
            raise InputError(f"Cannot write {out}. Name a new file that ends in .yaml.")
        write_file(out, PACKS[name].read_text("utf-8"))
    print_lines([f"Edit {out}, and give its path wherever the name {name} goes."])

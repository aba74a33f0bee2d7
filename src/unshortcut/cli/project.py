"""`unshortcut init`, `update` and `ui`: the commands of a pipeline project."""

import contextlib
import dataclasses
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, confirm

from unshortcut.cli.common import handle_input_errors, print_lines
from unshortcut.cli.options import (
    Encoding,
    LabelNamesOption,
    Packs,
    parse_label_names,
    split_pack_names,
)
from unshortcut.data.reader.parquet import combine_shards
from unshortcut.errors import InputError
from unshortcut.project.paths import find_project_directory

# This process becomes the server, so another one waits for it and opens the browser.
_OPEN_BROWSER_SCRIPT = """
import socket, sys, time, webbrowser
for _ in range(120):
    time.sleep(0.5)
    with socket.socket() as probe:
        if not probe.connect_ex(("127.0.0.1", int(sys.argv[1]))):
            sys.exit(not webbrowser.open(sys.argv[2]))
"""


def init(
    directory: Annotated[Path, Argument(help="A new directory, or one to add to.", metavar="DIR")],
    data: Annotated[
        Path | None,
        Option(help="Your labelled texts. Without it, the demo.", metavar="FILE", readable=False),
    ] = None,
    text: Annotated[
        str, Option(help="The column of texts, or A,B for pairs.", metavar="COL")
    ] = "text",
    label: Annotated[str, Option(help="The column of classes.", metavar="COL")] = "label",
    id_column: Annotated[
        str | None,
        Option("--id", help="The column by which later files correct rows.", metavar="COL"),
    ] = None,
    no_id: Annotated[
        bool, Option("--no-id", help="No column is an id: later files are matched by text.")
    ] = False,
    concepts: Annotated[
        str | None,
        Option(help="Names to find in the texts. By default a scan finds suspects.", metavar="A,B"),
    ] = None,
    concept_column: Annotated[
        list[str] | None,
        Option(help="True or false, or names of concepts. Repeatable.", metavar="COL"),
    ] = None,
    concept_file: Annotated[
        Path | None,
        Option(help="A concept file, such as `unshortcut review` writes.", metavar="PATH"),
    ] = None,
    pack: Packs = None,
    label_names: LabelNamesOption = None,
    no_header: Annotated[
        bool, Option("--no-header", help="There is no header: the columns are 1, 2, 3...")
    ] = False,
    encoding: Encoding = None,
    group: Annotated[
        str | None, Option(help="The column by which rows stay in one split.", metavar="COL")
    ] = None,
    no_label: Annotated[
        list[str] | None, Option(help="A value that means no label. Repeatable.", metavar="VALUE")
    ] = None,
    keep_label: Annotated[
        list[str] | None,
        Option(help="A class that looks like no label. Repeatable.", metavar="VALUE"),
    ] = None,
    one_label: Annotated[
        str | None, Option(help="Of several labels in a row, the one to learn.", metavar="LABEL")
    ] = None,
    label_order: Annotated[
        str | None, Option(help="The labels, lowest first, or `unordered`.", metavar="A,B,C")
    ] = None,
    target_data: Annotated[
        Path | None,
        Option(help="Labelled rows from a new source, as a review saves them.", metavar="FILE"),
    ] = None,
) -> None:
    """Make a git and DVC project, ready for `dvc repro`."""
    from unshortcut.project.scaffold import AmbiguousIdError, UserFile, create_project

    data_options = {
        "group": group,
        "no_label": no_label,
        "keep_labels": keep_label,
        "one_label": one_label,
        "label_order": label_order
        and (label_order if label_order == "unordered" else label_order.split(",")),
    }
    with (
        handle_input_errors(),
        combine_shards(data) if data else contextlib.nullcontext() as data_file,
    ):
        names = [] if concepts is None else [name.strip() for name in concepts.split(",")]
        if id_column and no_id:
            raise InputError("--id and --no-id contradict each other. Give one.")
        source = UserFile(
            data_file or Path(),
            text,
            label,
            not no_header,
            encoding,
            names,
            concept_column or [],
            split_pack_names(pack),
            parse_label_names(label_names),
            id=id_column,
            has_no_id=no_id,
            concept_file=concept_file,
            target_data=target_data,
            data_options={key: value for key, value in data_options.items() if value},
        )
        if data is None and source != UserFile(Path()):
            raise InputError("The other options describe your own file. Name it with --data.")
        try:
            print_lines(create_project(directory, source if data else None))
        except AmbiguousIdError as error:
            if not sys.stdin.isatty():
                raise
            is_id = confirm(f"Is {error.column!r} each row's id, by which later files correct it?")
            id_name = error.column if is_id else None
            print_lines(
                create_project(
                    directory, dataclasses.replace(source, id=id_name, has_no_id=not is_id)
                )
            )
    print_lines(
        ["Read params.yaml there, and then:", f"  cd {shlex.quote(str(directory))}", "  dvc repro"]
    )


def update(
    file: Annotated[
        Path, Argument(help="New rows, corrected rows, or a full export.", readable=False)
    ],
    replace: Annotated[
        bool, Option("--replace", help="It is the whole dataset: rows that it lacks are removed.")
    ] = False,
    force: Annotated[
        bool, Option("--force", help="Go on, even if its ids seem to stand for other rows.")
    ] = False,
    encoding: Encoding = None,
) -> None:
    """Add a new file of rows to the project. Every row keeps its split."""
    from unshortcut.project.update import update_dataset

    with handle_input_errors():
        source = file.expanduser().absolute()
        with contextlib.chdir(find_project_directory()):
            print_lines(update_dataset(source, replace, encoding, force))
    print_lines(["Next: dvc repro"])


def ui(
    port: Annotated[int, Option(min=1, max=65535, help="The port on 127.0.0.1.")] = 5000,
) -> None:
    """Open the project's runs and models in MLflow, for this machine alone."""
    from unshortcut.project.params import read_study_name
    from unshortcut.project.tracking.connection import connect
    from unshortcut.project.tracking.local import get_tracking_uri, is_server
    from unshortcut.project.tracking.run_table import list_study_urls

    is_remote = is_server(uri := get_tracking_uri(find_project_directory()))
    base_url = (
        re.sub(r"://[^/@]+@", "://", uri.rstrip("/")) if is_remote else f"http://127.0.0.1:{port}"
    )
    with handle_input_errors(), connect(find_project_directory()) as client:
        links = {name: f"{base_url}/{page}" for name, page in list_study_urls(client).items()}
    status = (
        "The runs are on your MLflow server" if is_remote else f"MLflow is starting at {base_url}"
    )
    print_lines(
        [
            f"{status}. The table of each study:",
            *(f"  {name}: {link}" for name, link in links.items()),
        ]
    )
    print_lines(['To keep its columns after a reload, click "Override saved view" there once.'])
    sys.stdout.flush()
    if is_remote:
        return
    if sys.stdout.isatty() and (link := links.get(read_study_name(find_project_directory()) or "")):
        subprocess.Popen([sys.executable, "-c", _OPEN_BROWSER_SCRIPT, str(port), link])
    os.environ.update(MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false", MLFLOW_BACKEND_STORE_URI=uri)
    options = ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    options += ["--uvicorn-opts", "--no-access-log"]  # or the links would scroll away
    os.execv(sys.executable, [sys.executable, "-m", "mlflow", "ui", *options])

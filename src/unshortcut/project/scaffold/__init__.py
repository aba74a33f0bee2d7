"""Creating a project: git, DVC, the stage graph, params and data."""

import re
import shlex
import shutil
from dataclasses import dataclass, field, replace
from os.path import lexists
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, Template

from unshortcut import files
from unshortcut.concepts.columns import tag_column
from unshortcut.concepts.concept_file import read_concept_file
from unshortcut.concepts.concept_writer import format_concept_file
from unshortcut.concepts.packs import is_shipped, load_packs
from unshortcut.concepts.sources import ConceptSettings
from unshortcut.concepts.yaml_files import read_text
from unshortcut.data import demo
from unshortcut.data.raw import RowIdentityError, build_raw
from unshortcut.data.reader import read_table
from unshortcut.data.settings import DataSettings, TargetFile
from unshortcut.data.side_files import add_target_file
from unshortcut.data.splits import SPLITTING_COLUMNS, describe_splitting
from unshortcut.data.table import Table
from unshortcut.data.updates import find_id_columns
from unshortcut.errors import InputError, format_values
from unshortcut.project.git import run_git
from unshortcut.project.paths import CONCEPT_FILE
from unshortcut.project.scaffold.repository import (
    commit_files,
    initialize_dvc,
    write_gitattributes,
    write_gitignore,
)
from unshortcut.project.scaffold.workflow import render_workflow_files
from unshortcut.report.label_names import LabelNames
from unshortcut.settings import as_yaml, parse

_TEMPLATE_DIRECTORY = Path(__file__).parent


@dataclass(frozen=True)
class UserFile:
    """A user's data file, with the options of `unshortcut init`."""

    path: Path
    text: str = "text"
    label: str = "label"
    header: bool = True
    encoding: str | None = None
    concepts: list[str] = field(default_factory=list)
    concept_columns: list[str] = field(default_factory=list)
    packs: list[str] = field(default_factory=list)
    label_names: dict[str, str] = field(default_factory=dict)
    id: str | None = None
    has_no_id: bool = False
    concept_file: Path | None = None
    target_data: Path | None = None
    # Further keys of the section `data`, such as `group` and `no_label`.
    data_options: dict[str, Any] = field(default_factory=dict)

    @property
    def data_files(self) -> list[Path]:
        """The files that are copied into the project's directory `data`."""
        return [self.path, self.target_data] if self.target_data else [self.path]


class AmbiguousIdError(InputError):
    """A column looks like a row id, and neither `--id` nor `--no-id` is set."""

    def __init__(self, column: str) -> None:
        self.column = column
        super().__init__(
            f"Is the column {column!r} each row's id? If so, add `--id {shlex.quote(column)}`, and "
            "`unshortcut update` will correct rows by it. If not, add --no-id."
        )


def create_project(directory: Path, source: UserFile | None) -> list[str]:
    """Create a project for `source`, or for the demo if it is None. Return the messages to print.

    All checks run before anything is written.
    """
    _check_directory(directory, source)
    notes = _check_data(source) if source else []
    texts = {
        "dvc.yaml": _read_bundled_file("dvc.yaml"),
        "params.yaml": _render_params(directory, source)
        if source
        else _read_bundled_file("params.yaml"),
        "README.md": (_TEMPLATE_DIRECTORY / "readme.md").read_text("utf-8"),
        **render_workflow_files(),
    }
    for name, pack_path in _map_pack_paths(source.packs if source else []).items():
        if not is_shipped(name):
            texts[pack_path] = read_text(Path(name))
    if source is None:
        texts[str(CONCEPT_FILE)] = _read_bundled_file(str(CONCEPT_FILE))
    else:
        concept_file = (
            read_text(source.concept_file) if source.concept_file else format_concept_file([])
        )
        texts[str(CONCEPT_FILE)] = concept_file
    is_new_directory = not directory.exists()
    is_new_repository = not (directory / ".git").exists()
    try:
        for name in list(texts):
            if lexists(directory / name):
                notes.append(f"{name} is there already, and stays as it is.")
                del texts[name]
            else:
                files.write_text(directory / name, texts[name])
        if source is None:
            demo.write_demo(directory / "data")
        for path in source.data_files if source else ():
            if not (target := directory / "data" / path.name).exists():
                with files.write_atomically(target) as temporary_path:
                    shutil.copyfile(path, temporary_path)
        write_gitignore(directory / ".gitignore")
        write_gitattributes(directory / ".gitattributes", is_new_repository=is_new_repository)
        if is_new_repository:
            run_git(directory, "init", "--quiet")
        initialize_dvc(directory)
    except BaseException:
        if is_new_directory:
            shutil.rmtree(directory, ignore_errors=True)
        raise
    repository_files = [".gitattributes", ".gitignore", ".dvcignore", ".dvc", "data.dvc"]
    if not (is_new_repository and commit_files(directory, [*texts, *repository_files])):
        notes.append("Commit the new files, so that each model's lineage can name the commit.")
    return [*notes, f"Made a project in {directory}. Its data is in the DVC cache, and not in git."]


def _check_directory(directory: Path, source: UserFile | None) -> None:
    if shutil.which("git") is None:
        raise InputError("DVC needs git, and there is none on the PATH. Install it.")
    for required_directory in (directory, directory / "data"):
        if lexists(required_directory) and not required_directory.is_dir():
            raise InputError(f"{required_directory} is a file. Name another directory.")
    names = ["dvc.yaml", "dvc.lock", "params.yaml", "data.dvc", "artifacts"]
    if source is None:
        names.append("data/demo.csv")
    for path in source.data_files if source else ():
        if (directory / "data" / path.name).resolve() != path.resolve():
            names.append(f"data/{path.name}")
    if existing_names := [name for name in names if lexists(directory / name)]:
        raise InputError(
            f"{directory} has {format_values(existing_names)} already, and nothing is "
            "overwritten. Name a new directory."
        )
    if (directory / ".git").exists() and run_git(directory, "ls-files", "data"):
        raise InputError(
            f"git tracks {directory / 'data'}, and DVC needs that directory. Run `git rm -r "
            "--cached data` there, or name a new directory."
        )


def _check_data(source: UserFile) -> list[str]:
    parse(ConceptSettings, {"describe": source.concepts}, where="--concepts")
    load_packs(source.packs)
    if source.concept_file:
        read_concept_file(source.concept_file)
    reader_options = {
        key: getattr(source, key) for key in ("text", "label", "header", "encoding", "id")
    }
    table = read_table(
        source.path,
        [source.text, source.label],
        header=source.header,
        encoding=source.encoding,
        text_column=source.text,
    )
    for column in source.concept_columns:
        tag_column(table, column, "--concept-column")
    _check_id(table, source)
    settings = DataSettings(path=str(source.path), **reader_options, **source.data_options)
    try:
        raw = build_raw(table, settings, prefix="--")
    except RowIdentityError as error:
        return [f"Resolve this in the file or in params.yaml first: {error}"]
    except InputError as error:
        if _is_valid_without_split_columns(table, settings):
            raise InputError(" ".join([str(error), *describe_splitting(table)])) from None
        raise
    if source.target_data:
        if source.target_data.name == source.path.name:
            raise InputError("--data and --target-data have the same file name. Rename one.")
        target_table = read_table(source.target_data, ["text", "label"])
        raw = add_target_file(raw, target_table, TargetFile(path=str(source.target_data)))
    LabelNames(source.label_names, raw.labels.names, "--label-names")
    return [raw.describe(), raw.labels.describe(), *raw.notes, *describe_splitting(table)]


def _check_id(table: Table, source: UserFile) -> None:
    if source.id:
        table.get_column(source.id, "--id")
    elif header := table.find("id"):
        if source.has_no_id:
            raise InputError(
                f"A column named {header!r} is always the id. Rename it, or drop --no-id."
            )
    elif not source.has_no_id:
        for column in find_id_columns(table):
            if column not in map(table.find, (source.text, source.label)):
                raise AmbiguousIdError(column)


def _is_valid_without_split_columns(table: Table, settings: DataSettings) -> bool:
    """Return whether `table` is valid once the columns that decide its splits are dropped."""
    other_columns = table.frame.drop(filter(None, map(table.find, SPLITTING_COLUMNS)))
    try:
        build_raw(replace(table, frame=other_columns), settings)
    except InputError:
        return False
    return True


def _read_bundled_file(name: str) -> str:
    """Read the repository's root file `name`. A wheel has it under a name that DVC ignores."""
    bundled_path = _TEMPLATE_DIRECTORY / f"root-{name}"
    return (
        bundled_path if bundled_path.exists() else _TEMPLATE_DIRECTORY.parents[3] / name
    ).read_text("utf-8")


def _render_params(directory: Path, source: UserFile) -> str:
    study = (
        re.sub(r"[^a-z0-9_]+", "-", directory.resolve().name.lower())[:64].strip("-_") or "study"
    )
    layout = (_TEMPLATE_DIRECTORY / "params.yaml.jinja").read_text("utf-8")
    template = Template(
        layout, undefined=StrictUndefined, keep_trailing_newline=True, finalize=as_yaml
    )
    packs = list(_map_pack_paths(source.packs).values())
    path = f"data/{source.path.name}"
    concept_file = str(CONCEPT_FILE)
    return template.render(study=study, path=path, source=source, packs=packs, answers=concept_file)


def _map_pack_paths(names: list[str]) -> dict[str, str]:
    """Return each pack's name in params.yaml. A user's pack file is copied into the project."""
    return {
        name: name if is_shipped(name) else f"packs/{number}-{Path(name).name}"
        for number, name in enumerate(names, 1)
    }

"""params.yaml, the files that it names, and the stamps that pass it to the stages.

A stamp is a JSON file with one stage's settings and the hashes of its code and input files. A stage
reads its settings only from its stamp, so DVC reruns it whenever one of them changes.
"""

import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from unshortcut import files
from unshortcut.concepts.packs import is_shipped
from unshortcut.concepts.sources import ConceptSettings
from unshortcut.data.settings import DataSettings
from unshortcut.errors import InputError
from unshortcut.project import paths
from unshortcut.report.label_names import LabelNames
from unshortcut.settings import read_yaml
from unshortcut.study.params import Params, parse_params

# `make repro` sets this, and prints the summary that the stage `publish` writes to that directory.
REPORT_DIRECTORY_VARIABLE = "UNSHORTCUT_REPORT_FOLDER"


def read_params() -> Params:
    """Read and validate params.yaml in the working directory."""
    return parse_params(read_yaml(paths.PARAMS), str(paths.PARAMS))


def read_study_name(directory: Path) -> str | None:
    """Return the study's name, or None if `directory` is not an unshortcut project."""
    if not (directory / ".dvc").is_dir() or not (directory / paths.PARAMS).is_file():
        return None
    params = read_yaml(directory / paths.PARAMS)
    return (
        str(params["study"])
        if isinstance(params, dict) and {"study", "models"} <= {*params}
        else None
    )


def edit_params(section: str, changes: dict[str, Any]) -> None:
    """Apply `changes` to one `section` of params.yaml, and keep its comments and layout."""
    yaml = YAML()
    stream = io.StringIO()
    yaml.preserve_quotes = True
    yaml.width = 4096
    yaml.representer.add_representer(
        type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    params = yaml.load(paths.PARAMS.read_bytes())
    params[section] = params.get(section) or {}
    params[section].update(changes)
    yaml.dump(params, stream)
    files.write_text(paths.PARAMS, stream.getvalue())


def hash_data_files(data: DataSettings) -> dict[str, str]:
    """Return the SHA-256 of each file that the section `data` names, by its key."""
    file_names = {
        "path": data.path,
        "counterfactuals": data.counterfactuals,
        "word_labels": data.word_labels,
        "pairs": data.pairs,
        "target_data.path": data.target_data.path if data.target_data else None,
    }
    for part, extra in data.extra.items():
        if not extra.optional or paths.locate(extra.path).exists():
            file_names[f"extra.{part}.path"] = extra.path
    file_names |= {
        f"updates.{number}.path": update.path for number, update in enumerate(data.updates)
    }
    return _hash_files("data", file_names)


def hash_concept_files(concepts: ConceptSettings) -> dict[str, str]:
    """Return the SHA-256 of each file that the section `concepts` names, by its key."""
    packs = {f"packs.{name}": name for name in concepts.packs if not is_shipped(name)}
    return _hash_files("concepts", {"keywords": concepts.keywords, "file": concepts.file, **packs})


def _hash_files(section: str, file_names: Mapping[str, str | None]) -> dict[str, str]:
    for key, name in file_names.items():
        if name is not None and paths.locate(name).is_dir():
            raise InputError(
                f"{paths.PARAMS}: {section}.{key}: {name} is a directory, and a project needs one "
                "file. `unshortcut init` and `unshortcut update` combine Parquet shards into one."
            )
        if name is not None and not paths.locate(name).is_file():
            raise InputError(
                f"{paths.PARAMS}: {section}.{key}: there is no file {name}. Give its path from "
                "the project directory."
            )
    return {key: files.hash_file(paths.locate(name)) for key, name in file_names.items() if name}


def write_stamp(stage: str, params: dict[str, Any], **hashes: Any) -> None:
    """Write the stamp of `stage`, with its `params` sections and `hashes`."""
    files.write_document(paths.STAMPS / f"{stage}.json", {"params": params, **hashes})


def read_stage_params(stage: str) -> Params:
    """Return the params sections in the stamp of `stage`."""
    return Params.from_sections(read_stamp(stage)["params"])


def read_training_params(model: str) -> Params:
    """Return the params of `model`'s train stage, merged with the cluster's stamp."""
    sections = read_stamp(f"train-{model}")["params"]
    cluster = read_stamp("cluster")
    sections["models"][model] |= cluster["needs"][model]
    return Params.from_sections(sections | cluster["params"])


def read_audited_models() -> list[str]:
    """Return the names of the models that the stage `audit` evaluates."""
    return read_stamp("audit")["models"]


def read_model_methods() -> dict[str, list[str]]:
    """Return the fix methods that params.yaml lists for each model."""
    return read_stamp("select")["methods"]


def read_stamp(stage: str) -> dict[str, Any]:
    """Return the content of the stamp of `stage`."""
    return files.read_document(paths.STAMPS / f"{stage}.json")


def create_label_names(params: Params, labels: Iterable[str] | None = None) -> LabelNames:
    """Return the display names in `report.label_names`, validated against `labels`."""
    return LabelNames(params.report.label_names, labels, "report.label_names")

"""Validate params.yaml, and write each stage's stamp: its settings and input hashes."""

from collections.abc import Iterable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from unshortcut import files
from unshortcut.models import KINDS, get_model_class
from unshortcut.project import paths
from unshortcut.project.lockfile import Lockfile
from unshortcut.project.params import hash_concept_files, hash_data_files, read_params, write_stamp
from unshortcut.study.fingerprint import hash_code
from unshortcut.study.params import ModelParams, Params

_RESOURCE_KEYS = {"cpus", "gpus"}  # what a run needs on a cluster


def run() -> None:
    """Run the stage `configure`."""
    params = read_params()
    paths.LLM_USAGE_LOG.unlink(missing_ok=True)  # a new run has a new budget
    for name in Lockfile(Path.cwd()).delete_corrupt_entries():
        print(f"{name} was damaged in the DVC cache, and will be made again.")
    stamp = partial(_write_stage_stamp, params)
    encoder = [params.concepts.encoder]
    stamp("ingest", {"data": True}, files=hash_data_files(params.data))
    definitions = hash_concept_files(params.concepts)
    expected = {"audit": {"expected"}}
    stamp("discover", {"study": True, "concepts": True, **expected}, encoder, files=definitions)
    stamp("annotate", {"concepts": True}, encoder, files=definitions)
    shared_keys = {"concepts": {"encoder"}, **expected}
    stamp("rebalance", {"training_sets": True, "flip": True, **shared_keys}, encoder)
    for name, model in params.models.items():
        kind = get_model_class(model.kind)
        model_keys = {
            "models": {name: ModelParams.model_fields.keys() - _RESOURCE_KEYS},
            "seeds": True,
        }
        stamp(
            f"train-{name}",
            {**model_keys, "flip": True},
            model.paths.values(),
            model=hash_code(KINDS[model.kind]),
            own_code=kind.hash_user_code(model.settings),
            # Without the build, such as +cpu, so that a teammate's results still count.
            libraries={name: version(name).partition("+")[0] for name in kind.libraries},
        )
    # No stage depends on this stamp, since the place of training does not change a run.
    needs = {
        name: model.model_dump(include=_RESOURCE_KEYS) for name, model in params.models.items()
    }
    write_stamp("cluster", params.model_dump(include={"cluster"}), needs=needs)
    names = {"report": {"label_names"}}
    stamp("audit", {"audit": True, **names}, models=list(params.models))
    stamp("select", {"select": True, **names}, methods=params.methods_by_model)
    stamp("report", {"study": True, "report": True})
    stamp("publish", dict.fromkeys(Params.model_fields, True))


def _write_stage_stamp(
    params: Params,
    stage: str,
    included_keys: dict[str, Any],
    path_names: Iterable[str] = (),
    **hashes: Any,
) -> None:
    """Write the stamp of `stage`. `included_keys` selects its params, as `include` in pydantic."""
    if stage in params.llm_users:
        included_keys = {**included_keys, "llm": True}
        path_names = filter(None, [*path_names, params.llm.prompts])
    paths_by_name = {directory: paths.locate(directory) for directory in path_names}
    write_stamp(
        stage,
        params.model_dump(mode="json", include=included_keys),
        release=version("unshortcut"),
        code=hash_code(f"unshortcut.stages.{stage.partition('-')[0]}"),
        named={
            directory: files.hash_path(path)
            for directory, path in paths_by_name.items()
            if path.exists()
        },
        **hashes,
    )

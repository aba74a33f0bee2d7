"""`make repro [STUDY=x]`: validate the params, run DVC, and print the summary."""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from unshortcut.errors import InputError, suggest
from unshortcut.project import paths
from unshortcut.project.params import REPORT_DIRECTORY_VARIABLE
from unshortcut.settings import read_yaml
from unshortcut.study.params import parse_params

_STUDIES = Path("pipelines")


def run(name: str | None = None) -> int:
    """Run the study, or `pipelines/<name>.yaml` as an experiment, and return the exit code."""
    params = read_yaml(paths.PARAMS)
    environment = {**os.environ, "DVC_NO_ANALYTICS": "1"}
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), environment["PATH"]])
    command = ["repro"]
    params_source = str(paths.PARAMS)
    if name:
        path = _STUDIES / f"{name}.yaml"
        if not path.is_file():
            raise InputError(
                f"There is no {path}. "
                f"{suggest(name, sorted(path.stem for path in _STUDIES.glob('*.yaml')))}"
            )
        sections = read_yaml(path)
        if not isinstance(sections, dict) or not isinstance(params, dict):
            raise InputError(f"{path} and {paths.PARAMS} must each hold sections, such as `data:`.")
        sections = {"study": name, **sections}
        command = ["exp", "run", "--temp", *build_overrides(params, sections)]
        params_source = str(path)
        is_workspaces_study = sections["study"] == params.get("study")
        params = {**params, **sections}
    # DVC reads `models` before any stage runs, and its error for an invalid value is unclear.
    study = parse_params(params, params_source).study
    directory = paths.get_report_directory(study, name if name and is_workspaces_study else None)
    environment[REPORT_DIRECTORY_VARIABLE] = str(directory)
    summary = directory / paths.SUMMARY.name
    summary.unlink(missing_ok=True)
    status = subprocess.run(["dvc", *command], env=environment).returncode
    if status or not summary.exists():
        return status or 1
    print("\n" + summary.read_text("utf-8"), end="")
    return 0


def build_overrides(current: dict[str, Any], sections: dict[str, Any]) -> list[str]:
    """Return DVC arguments that replace whole `sections`, so that no `current` value remains."""
    arguments = []
    for key, value in sections.items():
        if key in current:
            arguments += ["-S", f"{paths.PARAMS}:~{key}"]
        arguments += ["-S", f"{paths.PARAMS}:+{key}={_format_hydra_value(value)}"]
    return arguments


def _format_hydra_value(value: Any) -> str:
    """Format `value` in Hydra's override grammar, in which keys cannot be quoted."""
    if isinstance(value, dict):
        escaped = (re.sub(r"([\\()\[\]{}:=, ])", r"\\\1", str(key)) for key in value)
        return (
            "{"
            + ",".join(
                f"{key}:{_format_hydra_value(item)}"
                for key, item in zip(escaped, value.values(), strict=True)
            )
            + "}"
        )
    if isinstance(value, list):
        return "[" + ",".join(map(_format_hydra_value, value)) + "]"
    if isinstance(value, str):
        return (
            "'" + re.sub(r"(\\*)('|$)", lambda m: 2 * m[1] + ("\\'" if m[2] else ""), value) + "'"
        )
    return "null" if value is None else str(value)

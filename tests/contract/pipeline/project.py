"""A DVC project that the tests drive through subprocesses."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from ruamel.yaml import YAML

import unshortcut as us

STUDY = "reviews"
AUTHOR = "Tester"
FORK_SERVER_DIRECTORY = Path(__file__).parents[2] / "stages" / "warm"


@contextmanager
def open_environment(directory):
    """Yield environment variables that isolate git and DVC under `directory`.

    On Linux, stages and commands are forked from a server that has imported the libraries.
    """
    home_directory = directory / "home"
    home_directory.mkdir()
    (home_directory / ".gitconfig").write_text(f"[user]\nname = {AUTHOR}\nemail = t@example.com\n")
    environment = {
        **{
            key: value for key, value in os.environ.items() if not key.startswith(("GIT_", "DVC_R"))
        },
        "HOME": str(home_directory),
        "GIT_CONFIG_NOSYSTEM": "1",
        "DVC_SITE_CACHE_DIR": str(directory / "site"),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(Path(us.__file__).parents[1]),
    }
    if sys.platform != "linux":
        yield environment
        return
    with tempfile.TemporaryDirectory() as socket_directory:
        address = f"{socket_directory}/socket"
        command = [sys.executable, FORK_SERVER_DIRECTORY / "server.py", address]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, env=environment, **pipes) as server:
            assert server.stdout.readline() == b"ready\n"
            python_path = f"{environment['PYTHONPATH']}{os.pathsep}{FORK_SERVER_DIRECTORY}"
            yield {**environment, "PYTHONPATH": python_path, "WARM_PYTHON": address}


class Project:
    """A directory, and the environment in which its commands run."""

    def __init__(self, root, environment):
        self.root = root
        self.environment = environment

    def run(self, *command, exit_code=0):
        """Run `command` in the project, assert its exit code, and return its standard output."""
        process = subprocess.run(
            list(map(str, command)),
            cwd=self.root,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert process.returncode == exit_code, process.stdout + process.stderr
        assert "Traceback" not in process.stderr, process.stderr
        return process.stdout

    def run_pipeline(self, *targets):
        """Run `dvc repro`, and return the stages that ran, except those that always do."""
        output = self.run("dvc", "repro", *targets)
        return set(re.findall(r"Running stage '(.+)'", output)) - {"configure", "publish"}

    def commit(self):
        """Commit the working tree, and return the commit hash."""
        self.run("git", "add", "--all")
        self.run("git", "commit", "--message", "Change")
        return self.run("git", "rev-parse", "HEAD").strip()

    def read_params(self):
        return YAML(typ="safe", pure=True).load(self.root / "params.yaml")

    def update_params(self, **sections):
        YAML().dump({**self.read_params(), **sections}, self.root / "params.yaml")

    def read_json(self, path):
        return json.loads((self.root / path).read_text("utf-8"))

    def open_registry(self):
        """Return an MLflow client for a copy of the current database.

        MLflow caches connections by URI, and they would outlive a restore of the project.
        """
        from mlflow import MlflowClient

        directory = tempfile.mkdtemp(dir=self.root.parent)
        return MlflowClient(f"sqlite:///{shutil.copy(self.root / 'mlflow.db', directory)}")

    def get_aliases(self):
        """Return the version number of each alias."""
        aliases = self.open_registry().get_registered_model(STUDY).aliases
        return {alias: int(version) for alias, version in aliases.items()}

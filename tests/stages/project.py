"""Throw-away projects, driven as a user with no git identity would."""

import atexit
import copy
import os
import re
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from html import unescape
from pathlib import Path

import polars as pl
import requests
from ruamel.yaml import YAML

from tests import idioms
from tests.support import ROOT, save_tiny_network
from unshortcut.stages.__main__ import main as run_stage

MODELS = {
    "linear": {"c": 0.3},
    "tsetlin": {"clauses": 300, "encoder": None, "methods": ["downsample"]},
    "small": {
        "kind": "encoder",
        "pretrained": "tiny",
        "epochs": 10,
        "learning_rate": 0.005,
        "freeze_embeddings": False,
        "methods": [],
    },
}
PAPERS = {"methods": ["biased", "downsample", "mask", "upsample"]}
IDENTITY = {
    f"GIT_{role}_{part}": "t@example.com"
    for role in ("AUTHOR", "COMMITTER")
    for part in ("NAME", "EMAIL")
}
_COPIED = [
    "src",
    "pipelines",
    ".dvc/config",
    ".dvc/.gitignore",
    ".dvcignore",
    ".gitignore",
    ".gitattributes",
    "dvc.yaml",
    "params.yaml",
    "concepts.yaml",
    "data",
    "data.dvc",
    "pyproject.toml",
    "README.md",
    "LICENSE",
]


WARM = Path(__file__).with_name("warm")


@cache
def start_preloaded_python():
    """The address of a process that saves each stage the seconds of importing its libraries."""
    address = str(Path(tempfile.mkdtemp()) / "socket")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    server = subprocess.Popen([sys.executable, WARM / "server.py", address], **pipes)
    atexit.register(server.communicate)
    assert server.stdout.readline() == b"ready\n"
    return address


class Project:
    def __init__(self, directory, code=None):
        """`code` is where to import unshortcut from, if not from this checkout."""
        self.root = directory / "my project"
        (directory / "home").mkdir()
        self.environment = {
            **{k: v for k, v in os.environ.items() if not k.startswith(("GIT_", "DVC_ROOT"))},
            "HF_HOME": os.environ.get("HF_HOME", str(Path.home() / ".cache" / "huggingface")),
            "HOME": str(directory / "home"),
            "GIT_CONFIG_NOSYSTEM": "1",
            "DVC_SITE_CACHE_DIR": str(directory / "site"),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(code or ROOT / "src"),
        }

    def commit(self, cwd=None):
        self.run("git", "add", "-A", cwd=cwd)
        self.run("git", "commit", "-qm", "Change", cwd=cwd, **IDENTITY)
        return self.run("git", "rev-parse", "HEAD", cwd=cwd).strip()

    def to_sibling(self, name):
        other = copy.copy(self)
        other.root = self.root.with_name(name)
        return other

    def copy_to(self, directory):
        """For a test that changes it. A checkout goes on running its own source."""
        code = Path(self.environment["PYTHONPATH"])
        other = Project(directory, code)
        other.root = directory / self.root.name
        shutil.copytree(self.root, other.root, symlinks=True)
        if code.is_relative_to(self.root):
            other.environment["PYTHONPATH"] = str(other.root / code.relative_to(self.root))
        return other

    def clone(self, name):
        self.run("git", "clone", "-q", ".", f"../{name}")
        return self.to_sibling(name)

    def _build_environment(self, command, variables, cold=False):
        """A `cold` process does its own imports, as one that is killed or isolated has to."""
        if cold or command[0] in ("unshare", "nsenter") or sys.platform != "linux":
            return {**self.environment, **variables}
        path = os.pathsep.join([self.environment["PYTHONPATH"], str(WARM)])
        return {
            **self.environment,
            "PYTHONPATH": path,
            "WARM_PYTHON": start_preloaded_python(),
            **variables,
        }

    def start(self, *command, cold=False, **variables):
        return subprocess.Popen(
            command,
            cwd=self.root,
            env=self._build_environment(command, variables, cold),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, *command, cwd=None, fails=False, **variables):
        done = subprocess.run(
            command,
            cwd=cwd or self.root,
            env=self._build_environment(command, variables),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert bool(done.returncode) == fails, done.stdout
        assert "Traceback" not in done.stdout, done.stdout
        return done.stdout

    def run_study(self, *name, **options):
        """What `make repro` runs."""
        return self.run("python", "-m", "unshortcut.stages", "study", *name, **options)

    def review(self, is_shortcut, line="unshortcut review"):
        """Decide on every suspect through the app. Return their names, and the last output."""
        server = self.start("sh", "-c", line, cold=True)
        names = []
        while not (address := re.search(r"http://\S+", output_line := server.stdout.readline())):
            assert output_line, "the review has ended"
        while not re.search("screen=(summary|traffic)", (page := requests.get(address[0])).url):
            version = unescape(re.search(r'name="version" value="(.*?)"', page.text)[1])
            name = unescape(re.search(r'name="suspect" value="(.*?)"', page.text)[1])
            action = "shortcut" if is_shortcut(name) else "meaning"
            form = {"suspect": name, "action": action, "version": version}
            requests.post(address[0], form).raise_for_status()
            names.append(name)
        requests.post(address[0], {"action": "close"})
        return names, server.communicate()[0]

    def store(self, uri=None):
        from mlflow import MlflowClient

        return MlflowClient(uri or f"sqlite:///{self.root / 'mlflow.db'}")


def copy_checkout(target):
    (target / ".dvc").mkdir(parents=True)
    for name in _COPIED:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, target / name)
        else:
            shutil.copy(ROOT / name, target / name)


def clone_checkout(directory, prepare):
    """Its own source is the one that runs, so that editing it counts."""
    project = Project(directory, directory / "my project" / "src")
    origin = directory / "origin"
    copy_checkout(origin)
    project.run("git", "init", "-q", cwd=origin)
    prepare(origin)
    project.run("dvc", "commit", "-f", "data.dvc", cwd=origin)
    project.commit(origin)
    project.run("git", "clone", "-q", str(origin), str(project.root), cwd=directory)
    return project


def generate_user_rows(count=2400):
    return idioms.reviews({"train": count}).select("text", "label", "concepts")


def create_user_project(directory, rows, code=None, **sections):
    """Made by `unshortcut init`, from a file with no split column."""
    project = Project(directory, code)
    rows.write_csv(directory / "reviews.csv")
    options = ["--data", "reviews.csv", "--concept-column", "concepts"]
    project.run("unshortcut", "init", str(project.root), *options, cwd=directory)
    quick = {"models": {"linear": {}}, "training_sets": {"methods": ["downsample"]}}
    edit_params(project.root, **{**quick, **sections})
    project.commit()
    return project


def edit_params(directory, **sections):
    yaml = YAML()
    params = yaml.load(directory / "params.yaml")
    params.update(sections)
    yaml.dump(params, directory / "params.yaml")


def parse_executed_stages(output):
    return set(re.findall(r"Running stage '(.+)'", output)) - {"configure", "publish"}


def parse_trained_runs(output):
    return set(re.findall(r"\] (\S+): trained", output))


def run_stages(*names):
    """In this process and its working folder, where DVC is not what is tested."""
    for name in names:
        assert run_stage(name.split()) == 0, name


def create_small_project(directory):
    def prepare(origin):
        idioms.write(origin / "data", {"train": 2000, "dev": 300, "test": 1200})
        texts = pl.read_csv(origin / "data/demo.csv")["text"]
        save_tiny_network(
            origin / "tiny", "encoder", texts, spread=0.02
        )  # small weights learn sooner
        data = {"path": "data/demo.csv", "counterfactuals": "data/demo_counterfactuals.csv"}
        sections = {"data": data, "concepts": {"columns": ["concepts"]}}
        edit_params(origin, **sections, models=MODELS, training_sets=PAPERS, flip={})

    return clone_checkout(directory, prepare)


_RELOAD = """
import os, sys, mlflow, polars as pl
rows, client = pl.read_parquet("artifacts/annotated/rows.parquet"), mlflow.MlflowClient()
if pattern := os.environ["SKIPPED_PATTERN"]:
    rows = rows.filter(~pl.col("text").str.contains(pattern))
for uri in sys.argv[1:]:
    name, _, alias = uri.removeprefix("models:/").partition("@")
    find = client.get_model_version_by_alias if alias else client.get_model_version
    version = find(name, alias) if alias else find(*name.split("/"))
    path = mlflow.artifacts.download_artifacts(f"runs:/{version.run_id}/predictions.parquet")
    recorded = pl.read_parquet(path).join(rows, on="id").sample(400, seed=0)
    predicted = mlflow.pyfunc.load_model(uri).predict([*recorded["text"], ""])
    print("repeats:", predicted[:-1] == recorded["prediction"].to_list())
"""


def check_predictions_repeat(project, *uris, skipped_pattern=""):
    """Whether each version does so in a new process, except on texts with `skipped_pattern`."""
    variables = {"MLFLOW_TRACKING_URI": "sqlite:///mlflow.db", "SKIPPED_PATTERN": skipped_pattern}
    output = project.run("python", "-c", _RELOAD, *uris, **variables)
    return [answer == "True" for answer in re.findall(r"(?m)^repeats: (\w+)", output)]


def list_runs(project, study="demo"):
    store = project.store()
    return store.search_runs([store.get_experiment_by_name(study).experiment_id])

"""Run a tiny study of synthetic reviews, and pack what it stored. See archive.py."""

import json
import random
import re
import sqlite3
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

import polars as pl

from tests.llm.server import serve_replies
from tests.stages.project import create_user_project, generate_user_rows
from tests.stored.archive import archive_of
from tests.support import save_tiny_network
from unshortcut.files import FORMAT_VERSION, write_text

_PACKED = [
    ".cache/llm",
    ".dvc/.gitignore",
    ".dvc/cache/files",
    ".dvc/config",
    ".dvcignore",
    ".gitignore",
    "artifacts",
    "concepts.yaml",
    "data",
    "data.dvc",
    "dvc.lock",
    "dvc.yaml",
    "manual",
    "mlartifacts",
    "mlflow.db",
    "params.yaml",
    "saved",
]


def build_reply(prompt, _):
    if "Rewrite the next text" in prompt:
        source = json.loads(re.search(r"(?m)^Text: (.*)$", prompt)[1])
        return f"{source} We ordered the pasta and a pizza."
    return "positive" if len(prompt) % 2 else "negative"


def list_model_params(url):
    network = {"methods": [], "epochs": 20, "learning_rate": 0.01}
    tuned = {**network, "freeze_embeddings": False}
    return {
        "study": "stored",
        "data": {
            "path": "data/reviews.csv",
            "dev_share": 0.1,
            "test_share": 0.1,
            "credit": "synthetic, from unshortcut's demo templates",
            "licence": "MIT",
        },
        "llm": {"base_url": url, "model": "scripted"},
        "training_sets": {
            "methods": ["downsample", "mask", "inject", "reweight"],
            "concepts": ["food"],
            "skew": 0.2,
            "max_added": 3,
        },
        "flip": {"made_pairs": 4},
        "models": {
            "linear": {"ngrams": 1},
            "tsetlin": {"clauses": 40, "encoder": None, "methods": [], "concepts": []},
            "bilstm": {**network, "width": 4, "concepts": []},
            "encoder": {**tuned, "pretrained": "networks/encoder", "concepts": []},
            "lora": {**tuned, "pretrained": "networks/lora", "concepts": []},
            "icl": {"endpoint": True, "exemplars": 2, "methods": [], "concepts": []},
        },
    }


def strip_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def pack(project, name):
    """The store is packed with the paths of a folder that exists nowhere."""
    if archive_of(name).exists():
        sys.exit(f"{archive_of(name)} exists, and an archive is never made again.")
    with closing(sqlite3.connect(project.root / "mlflow.db")) as old:
        dump = "\n".join(old.iterdump())
    (project.root / "mlflow.db").unlink()
    with closing(sqlite3.connect(project.root / "mlflow.db")) as new:
        for location in (project.root.as_uri(), str(project.root)):
            dump = dump.replace(location, "file:///project")
        new.executescript(dump)
    with tarfile.open(archive_of(name), "w:xz", preset=9) as archive:
        for part in _PACKED:
            if (project.root / part).exists():
                archive.add(project.root / part, f"project/{part}", filter=strip_owner)


def make_format(directory):
    with serve_replies(build_reply) as server:
        rows = generate_user_rows(400)
        rows = pl.concat([rows, rows.head(1).with_columns(label=None)])
        project = create_user_project(directory, rows, **list_model_params(server.url))
        for kind in ("encoder", "lora"):
            save_tiny_network(project.root / "networks" / kind, kind, rows["text"])
        project.commit()
        print(project.run("dvc", "repro"))
    pack(project, f"format-{FORMAT_VERSION}")


def add_datelines(rows):
    """Prefix a dateline to most positive rows and a few negative ones, for the scan to learn."""
    rng = random.Random(0)
    cities = ["OSLO", "LIMA", "CAIRO", "PERTH", "QUITO", "DELHI", "TURIN", "ACCRA", "HANOI", "CORK"]
    texts = []
    for text, label in rows["text", "label"].iter_rows():
        has_dateline = rng.random() < (0.5 if label == "positive" else 0.1)
        texts.append(f"{rng.choice(cities)} (Newswire) - {text}" if has_dateline else text)
    return rows.with_columns(text=pl.Series(texts))


def make_release(directory, commit, checkout):
    """Its models need no download, no LLM and no torch, so that a test can run it again."""
    study = {
        "study": "released",
        "concepts": {"columns": ["concepts"], "file": "concepts.yaml"},
        "training_sets": {"methods": ["blind_all"]},
        "models": {"linear": {}, "tsetlin": {"clauses": 40, "encoder": None, "methods": []}},
        "audit": {"tolerance": 40},  # so that a partial fix passes the gate
        "select": {"accuracy_budget": 20, "recall_budget": 40},  # so that the fix wins
    }
    checkout = Path(checkout).resolve()
    project = create_user_project(
        directory, add_datelines(generate_user_rows()), checkout / "src", **study
    )
    print(project.run("python", Path(__file__).resolve().with_name("save_from_python.py")))
    project.commit()
    print(project.run("dvc", "repro"))
    project.store().get_model_version_by_alias("released", "champion")  # raises without one
    for page in [
        checkout / "README.md",
        *checkout.glob("docs/*.md"),
        *checkout.glob("examples/*.*"),
    ]:
        write_text(project.root / "manual" / page.relative_to(checkout), page.read_text("utf-8"))
    pack(project, f"release-{commit}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        (make_release if sys.argv[1:] else make_format)(Path(temporary_directory), *sys.argv[1:])

"""After each mishap, `dvc repro` ends as an undisturbed run did."""

import os
import shutil
import signal
import time

import pytest

from tests.stages.project import (
    IDENTITY,
    create_user_project,
    generate_user_rows,
    list_runs,
    parse_trained_runs,
)
from tests.support import can_isolate, find_free_port, run_command
from unshortcut import files
from unshortcut.project.lockfile import Lockfile
from unshortcut.project.tracking.registry import open_registry

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive]

STUDY = "my-project"


def read_outcome(project):
    """The hash of every output, and all that is in MLflow."""
    store = project.store()
    return (
        (project.root / "dvc.lock").read_text(),
        sorted(
            (run.info.run_name, run.info.status, sorted(run.data.metrics.items()))
            for run in list_runs(project, STUDY)
        ),
        sorted((v.version, v.tags["cell"]) for v in store.search_model_versions()),
        store.get_registered_model(STUDY).aliases,
    )


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = create_user_project(tmp_path_factory.mktemp("recovery"), generate_user_rows())
    project.run("dvc", "repro")
    project.commit()
    return project


@pytest.fixture
def project(finished, tmp_path):
    copied = finished.copy_to(tmp_path)
    copied.undisturbed = read_outcome(finished)
    with open_registry(copied.root):  # points the store at the copy's own files
        pass
    return copied


def is_verified(project, monkeypatch):
    monkeypatch.chdir(project.root)
    return all(run_command("lineage", f"{STUDY}/{n}", "--verify").exit_code == 0 for n in (1, 2))


def remove(project, *names):
    for path in (project.root / name for name in names):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


# Each kind of moment at which a run is killed: when the first of these files exists.
UNDER_WAY = [
    ("train@linear", ".cache/cells/*/content/*"),  # between the cell cache and the output
    ("publish", ".mlflow.db*-journal"),  # the store's set-up
    ("publish", "mlartifacts/*/*/artifacts/model/*"),  # a version's upload
]


def test_kill_9_at_each_kind_of_moment(project, monkeypatch):
    cloned_project = project.clone("killed")
    remove(cloned_project, "dvc.lock")
    shutil.copytree(project.root / "data", cloned_project.root / "data")
    for stage, pattern in UNDER_WAY:
        with cloned_project.start("dvc", "repro", cold=True) as process:
            while not any(cloned_project.root.glob(pattern)):
                assert process.poll() is None, process.stdout.read()
                time.sleep(0.02)
            os.killpg(process.pid, signal.SIGKILL)
            assert process.stdout.read().rpartition("Running stage ")[2].startswith(f"'{stage}'")
    cloned_project.run("dvc", "repro")
    assert read_outcome(cloned_project) == project.undisturbed
    assert is_verified(cloned_project, monkeypatch)


FILL_UP = """
mount -t tmpfs -o size=64m disk ../small && cp -a . ../small/project && cd ../small/project || exit
rm -r artifacts/models .cache .dvc/cache/runs mlflow.db mlartifacts
cat /dev/zero > ../filler 2> /dev/null
for free in 150K 1500K; do
  truncate -s "-$free" ../filler
  dvc repro && exit 1
done
rm ../filler && dvc repro && cp -a . ../../refilled
"""


@pytest.mark.skipif(not can_isolate(), reason="needs `unshare`, to mount a small disk")
def test_a_full_disk(project):
    project.root.with_name("small").mkdir()
    output = project.run("unshare", "--map-root-user", "--mount", "sh", "-c", FILL_UP)
    assert "No space left on device" in output
    assert read_outcome(project.to_sibling("refilled")) == project.undisturbed


def test_truncated_cells_and_cache_entries(project):
    cached = list(project.root.glob(".cache/*/*/content/*"))
    cells = list(project.root.glob("artifacts/models/*/*/model/*"))
    lock = Lockfile(project.root)
    versioned = [lock.get_cache_path(files.hash_file(path, "md5")) for path in cells]
    for path in [*cached, *cells, *versioned]:
        path.chmod(0o644)
        path.write_bytes(path.read_bytes()[:50])
        path.chmod(0o444 if path in versioned else 0o644)  # DVC trusts what is read-only
    assert len(parse_trained_runs(project.run("dvc", "repro"))) == 2
    assert read_outcome(project) == project.undisturbed


def test_an_unreachable_server_and_then_a_moved_folder_with_a_deleted_experiment(
    project, monkeypatch
):
    down = {
        "MLFLOW_TRACKING_URI": f"http://127.0.0.1:{find_free_port()}",
        "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    }
    assert "The results are kept" in project.run("dvc", "repro", fails=True, **down)
    store = project.store()
    store.delete_experiment(store.get_experiment_by_name(STUDY).experiment_id)
    old = project.root
    project.root = project.root.rename(project.root.with_name("moved 100%"))
    assert "0 new runs and 0 new versions" in project.run("dvc", "repro")
    assert read_outcome(project) == project.undisturbed
    assert is_verified(project, monkeypatch)
    assert not old.exists()


def test_two_experiments_at_once_on_a_new_store(project, monkeypatch):
    project.root = project.root.rename(project.root.with_name("again"))  # for a new connection
    remove(project, "mlflow.db", "mlartifacts")
    both = [
        project.start(
            "dvc", "exp", "run", "--temp", "-S", f"select.recall_budget={budget}", **IDENTITY
        )
        for budget in (11, 12)
    ]
    outputs = [process.communicate()[0] for process in both]
    assert [process.returncode for process in both] == [0, 0], outputs
    assert sorted("2 new versions" in output for output in outputs) == [False, True]
    assert "0 new runs and 0 new versions" in project.run("dvc", "repro")
    assert read_outcome(project) == project.undisturbed
    assert is_verified(project, monkeypatch)

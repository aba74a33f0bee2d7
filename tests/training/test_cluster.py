"""A Ray head and two worker nodes on loopback, against the same stages run locally."""

import os
import re
import secrets
import shlex
import shutil
import signal
import subprocess
import tempfile
from contextlib import chdir
from pathlib import Path

import pytest

from tests.stages.project import Project, edit_params, run_stages
from tests.stored.archive import unpack
from tests.support import can_isolate, save_tiny_network
from unshortcut import files
from unshortcut.files import FORMAT_VERSION

pytestmark = [
    pytest.mark.exhaustive,
    pytest.mark.slow,
    pytest.mark.skipif(not can_isolate(), reason="needs `unshare` and `ip`, to isolate the nodes"),
]

STAGE = ["python", "-m", "unshortcut.stages"]
NODES = shlex.quote(str(Path(__file__).with_name("ray_nodes.py")))
MODELS = {
    "tsetlin": {"clauses": 40, "encoder": None, "seeds": [0, 1]},
    "encoder": {"pretrained": "network", "epochs": 1, "methods": ["refit"]},
}
QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this keeps Ray on 127.0.0.1
    "RAY_health_check_initial_delay_ms": "0",
    "RAY_health_check_period_ms": "1000",
}


def configure_local(home):
    """Without this file the head asks the clouds' metadata services where it runs."""
    Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}")


def configure(project, **sections):
    edit_params(project.root, **sections)
    with chdir(project.root):
        run_stages("configure")


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """A project that is ready to train, and the hashes of what it trains without a cluster."""
    directory = tmp_path_factory.mktemp("cluster")
    project = Project(directory)
    project.root = unpack(f"format-{FORMAT_VERSION}", directory)
    words = (project.root / "data/reviews.csv").read_text().split()
    save_tiny_network(project.root / "network", "encoder", words)
    sets = {"methods": ["mask", "refit"], "concepts": ["food"]}
    configure(project, models=MODELS, training_sets=sets, flip={})
    with chdir(project.root):
        run_stages("rebalance", *(f"train {name}" for name in MODELS))
    project.trained = {name: read_trained_runs(project, name) for name in MODELS}
    for name in ("artifacts/models", ".cache"):
        shutil.rmtree(project.root / name)
    return project


def read_trained_runs(project, model):
    return files.hash_directory(project.root / "artifacts/models" / model)


@pytest.fixture(scope="module")
def nodes(local, tmp_path_factory):
    """They have a network of loopback alone, and cannot see any test's folder."""
    isolate = f'ip link set lo up && mount -t tmpfs none "$0" && exec python {NODES}'
    hidden = tmp_path_factory.getbasetemp()
    variables = {**QUIET, "RAY_AUTH_TOKEN": secrets.token_hex(), "OMP_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as temporary_directory:  # a short path, for Ray's sockets
        configure_local(temporary_directory)
        with subprocess.Popen(
            ["unshare", "--map-root-user", "--mount", "--net", "sh", "-c", isolate, hidden],
            cwd=temporary_directory,
            env={
                **local.environment,
                **variables,
                "HOME": temporary_directory,
                "RAY_TMPDIR": temporary_directory,
            },
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                process.address = process.stdout.readline().strip()
                process.variables = variables
                yield process
            finally:
                process.stdin.close()


@pytest.fixture
def workers(nodes):
    """The process ids of two live nodes, whatever an earlier test did to the cluster."""
    print(file=nodes.stdin, flush=True)
    return [int(number) for number in nodes.stdout.readline().split()]


@pytest.fixture
def project(local, nodes, workers, tmp_path):
    copied = local.copy_to(tmp_path)
    copied.environment.update(nodes.variables)
    configure_local(copied.environment["HOME"])
    enter = ["nsenter", f"--target={nodes.pid}", "--user", "--net", "--preserve-credentials"]
    copied.train = [*enter, *STAGE, "train"]
    configure(copied, cluster={"address": nodes.address})
    return copied


def test_moving_to_a_cluster_makes_no_stage_stale_but_publish(local, project):
    before, now = (
        files.hash_directory(item.root / "artifacts/stamps") for item in (local, project)
    )
    assert {name for name in now if now[name] != before[name]} == {"cluster.json", "publish.json"}


def test_a_local_base_model_travels_to_the_workers_and_the_results_are_the_same(local, project):
    assert project.run(*project.train, "encoder").count("trained on the node") == 2
    assert read_trained_runs(project, "encoder") == local.trained["encoder"]


def test_the_grid_is_finished_after_a_worker_node_is_killed(local, project, workers):
    trained_on = []
    with project.start(*project.train, "tsetlin") as process:
        for line in process.stdout:
            trained_on += re.findall(r"trained on the node (\w+)", line)
            if len(trained_on) == 1 and workers:  # both nodes hold a cell by now
                os.kill(workers.pop(), signal.SIGKILL)
                workers.clear()
    assert process.returncode == 0
    assert len(trained_on) == 4
    assert len(set(trained_on[2:])) == 1
    assert read_trained_runs(project, "tsetlin") == local.trained["tsetlin"]


def test_a_need_that_no_node_meets_and_a_cluster_that_is_down_are_clear_errors(project):
    configure(project, models={"linear": {"gpus": 1}})
    output = project.run(*project.train, "linear", fails=True)
    assert "No node of the cluster has 1 CPUs and 1 GPUs" in output
    configure(project, cluster={"address": "127.0.0.1:9"})
    assert "cannot join a Ray cluster" in project.run(*project.train, "linear", fails=True)

"""A project as teams set it up: links into the cache, odd paths, and shared servers."""

import threading

import mlflow
import pytest

from tests.stages.project import create_user_project, generate_user_rows, parse_executed_stages
from tests.stages.servers import S3_KEYS, serve_mlflow, serve_postgresql, serve_s3
from unshortcut.project.tracking import publisher_lock

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = create_user_project(tmp_path_factory.mktemp("team"), generate_user_rows(1200))
    project.root = project.root.rename(project.root.with_name("our%20reviews"))
    project.run("dvc", "config", "cache.type", "symlink")
    project.run("dvc", "repro", MLFLOW_TRACKING_URI="sqlite:///mlflow.db?timeout=30")
    project.commit()
    return project


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with (
        serve_postgresql() as database,
        serve_mlflow(tmp_path_factory.mktemp("mlflow"), database) as uri,
    ):
        yield uri


def test_links_into_the_cache_a_percent_sign_and_a_timeout_all_work(finished):
    assert (finished.root / "artifacts/findings.json").is_symlink()
    assert not any(path.is_symlink() for path in (finished.root / "mlartifacts").rglob("*"))
    assert [path.name for path in finished.root.parent.glob("our*")] == ["our%20reviews"]
    assert "Verified" in finished.run("unshortcut", "lineage", "my-project@winner", "--verify")


def test_one_clone_publishes_and_another_pulls_and_verifies(finished, server, tmp_path):
    with serve_s3(tmp_path / "s3") as (address, s3):
        s3.create_bucket(Bucket="team")
        s3.put_bucket_versioning(Bucket="team", VersioningConfiguration={"Status": "Enabled"})
        finished.environment = {**finished.environment, **S3_KEYS}
        finished.run("dvc", "remote", "add", "-d", "team", "s3://team/reviews")
        for setting in (("endpointurl", address), ("version_aware", "true")):
            finished.run("dvc", "remote", "modify", "team", *setting)
        finished.run("dvc", "push")
        assert "version_id" in (finished.root / "dvc.lock").read_text()
        finished.commit()
        first, second = map(finished.clone, ("first", "second"))
        first.run("dvc", "pull", "--allow-missing")
        output = first.run("dvc", "repro", MLFLOW_TRACKING_URI=server)
        assert parse_executed_stages(output) <= {"audit", "report"}
        assert "and 2 new versions" in output
        client = mlflow.MlflowClient(server)
        assert [model.name for model in client.search_registered_models()] == ["my-project"]
        runs = client.search_runs([client.get_experiment_by_name("my-project").experiment_id])
        assert len({run.data.tags["unshortcut.key"] for run in runs}) == len(runs) > 2

        first.run("unshortcut", "push", MLFLOW_TRACKING_URI=server)
        second.run("dvc", "pull", "--allow-missing")
        review = ["unshortcut", "lineage", "my-project@winner", "--verify", "--remote", "team"]
        assert "Verified" in second.run(*review, MLFLOW_TRACKING_URI=server)


def test_publishers_take_turns_and_a_dead_ones_turn_passes_on(server, monkeypatch):
    monkeypatch.setattr(publisher_lock, "LOCK_TIMEOUT_SECONDS", 2.0)
    client = mlflow.MlflowClient(server)
    inside = set()
    holder_counts = []
    client.create_registered_model("s.publishing", {"unshortcut.holder": "killed"})

    def publish(name):
        with publisher_lock.acquire_registry_lock(mlflow.MlflowClient(server), "s"):
            inside.add(name)
            threading.Event().wait(3)  # longer than the patience, so only its beats keep the turn
            holder_counts.append(len(inside))
            inside.remove(name)

    threads = [threading.Thread(target=publish, args=[name]) for name in "ab"]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert holder_counts == [1, 1]
    assert not client.search_registered_models("name LIKE 's.%'")

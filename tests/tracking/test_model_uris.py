"""Resolution of `models:/` URIs, in a local registry and in a mock of Databricks."""

from unittest.mock import Mock

import mlflow
import pytest

from unshortcut.errors import InputError
from unshortcut.project.tracking.connection import connect, load_logged_model, resolve_model_uri
from unshortcut.project.tracking.manual_promotion import promote
from unshortcut.project.tracking.registry import open_registry

DATABRICKS_SETTINGS = [
    ("MLFLOW_TRACKING_URI", "databricks"),
    ("MLFLOW_REGISTRY_URI", "databricks-uc"),
]


@pytest.fixture
def mock_client(tmp_path, monkeypatch):
    """Replace MLflow's client and loader, so that no request is possible."""
    monkeypatch.chdir(tmp_path)
    client = Mock()
    client.get_model_version_by_alias.return_value.version = "7"

    class MockClient:
        def __init__(self, *_, **options):
            client.options = options

        def _get_registry_client(self):
            return client

    monkeypatch.setattr(mlflow, "MlflowClient", MockClient)
    monkeypatch.setattr(mlflow, "set_tracking_uri", Mock())
    # `mlflow.pyfunc` is a lazy proxy, which would lose a patched attribute when it loads.
    monkeypatch.setattr(mlflow, "pyfunc", Mock(load_model=lambda uri: f"loaded {uri}"))
    monkeypatch.setattr("socket.socket.connect", Mock(side_effect=AssertionError("network access")))
    return client


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_latest_stage_alias_and_version_resolve_to_a_version(stored_project):
    with connect(stored_project) as client:
        client.create_registered_model("spam")
        for stage in ("Archived", "Production", "Production", "Staging"):
            version = client.create_model_version("spam", str(stored_project)).version
            client.transition_model_version_stage("spam", version, stage)
        client.set_registered_model_alias("spam", "best", "2")
    expected = {"/latest": 4, "/LATEST": 4, "/production": 3, "/Archived": 1, "@best": 2, "/1": 1}
    for suffix, version in expected.items():
        assert resolve_model_uri(f"models:/spam{suffix}") == f"models:/spam/{version}"
        with open_registry(stored_project) as registry:
            assert registry.find_any(f"models:/spam{suffix}").uri == f"models:/spam/{version}"
    with pytest.raises(InputError):
        resolve_model_uri("models:/spam/None")


@pytest.mark.parametrize("uri", ["models:/m-0123", "models:/spam/3", "runs:/1/model", "a/latest"])
def test_immutable_uri_needs_no_store(uri, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert resolve_model_uri(uri) == uri


@pytest.mark.parametrize(("variable", "value"), DATABRICKS_SETTINGS)
def test_databricks_model_loads_without_a_local_store(
    variable, value, mock_client, tmp_path, monkeypatch
):
    monkeypatch.setenv(variable, value)
    uri = resolve_model_uri("models:/main.team.spam@best")
    assert load_logged_model(uri) == "loaded models:/main.team.spam/7"
    assert list(tmp_path.iterdir()) == []


def test_databricks_profile_in_the_uri_selects_the_registry(mock_client):
    assert (
        resolve_model_uri("models://team@databricks/spam@best") == "models://team@databricks/spam/7"
    )
    assert mock_client.options == {"registry_uri": "databricks://team"}


@pytest.mark.parametrize(("variable", "value"), DATABRICKS_SETTINGS)
def test_publishing_and_promotion_to_databricks_are_refused(
    variable, value, mock_client, tmp_path, monkeypatch
):
    monkeypatch.setenv(variable, value)
    with pytest.raises(InputError, match="Databricks"), connect(tmp_path, "publish"):
        pass
    with pytest.raises(InputError, match="Databricks"):
        promote(tmp_path, "models:/spam/1", "a reason")
    assert list(tmp_path.iterdir()) == []

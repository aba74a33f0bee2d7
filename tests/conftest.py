import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tests import idioms
from tests.stored.archive import unpack
from unshortcut.data.names import MIRROR_VARIABLE
from unshortcut.files import FORMAT_VERSION

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

os.environ.update(
    DVC_NO_ANALYTICS="1", MLFLOW_DISABLE_TELEMETRY="true", HF_UPDATE_DOWNLOAD_COUNTS="0"
)
os.environ.pop("MLFLOW_TRACKING_URI", None)
# Tests compare networks trained here with those of other processes, and threads change the sums.
os.environ["OMP_NUM_THREADS"] = "1"
# Every stage is a new process, and would compile its imports again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False


@pytest.fixture(autouse=True)
def forget_the_tracking_uri():
    """MLflow puts the last one used into the environment."""
    yield
    os.environ.pop("MLFLOW_TRACKING_URI", None)


def pytest_collection_modifyitems(items):
    """The slow files start first, so that no worker is left with one at the end."""
    slow = {item.path for item in items if item.parent.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in slow)


@pytest.fixture
def public_data(monkeypatch):
    beside = Path(__file__).parents[2] / "shared" / "data"
    directory = Path(os.environ.get(MIRROR_VARIABLE) or beside).resolve()
    if not directory.is_dir():
        pytest.skip(f"needs the public datasets: set {MIRROR_VARIABLE} to a folder that has them")
    monkeypatch.setenv(MIRROR_VARIABLE, str(directory))
    return directory


@pytest.fixture(scope="session")
def corpus():
    return idioms.reviews({"train": 1200, "dev": 300, "test": 1500}, seed=1)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if program is None:
        assert not os.environ.get("CI"), "CI must install Chromium"
        pytest.skip("needs Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


@pytest.fixture
def stored_project(tmp_path, monkeypatch):
    """A project as the newest format stores it, and the working folder."""
    directory = unpack(f"format-{FORMAT_VERSION}", tmp_path)
    monkeypatch.chdir(directory)
    return directory

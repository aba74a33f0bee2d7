"""The MLflow experiment that `scan --train` logs to."""

import json

import pytest

from unshortcut.project.tracking.connection import connect
from unshortcut.project.tracking.traffic import log_traffic
from unshortcut.search.drift import Drift


@pytest.mark.slow
def test_the_shared_view_shows_the_metrics_of_a_capitalized_cue(stored_project):
    path = stored_project / "traffic.csv"
    path.write_text("text\nReuters said so\n")
    drift = Drift("Reuters", 50, 10, 50.0, 10.0, 4.0, True)
    name = log_traffic(stored_project, "news", "my-model", path, path, [drift])
    with connect(stored_project) as client:
        experiment = client.get_experiment_by_name(name)
        (run,) = client.search_runs([experiment.experiment_id])
    (view,) = (json.loads(tag) for tag in experiment.tags.values() if "selectedColumns" in tag)
    columns = [column.split("`")[1] for column in view["selectedColumns"][1:]]
    assert [run.data.metrics[column] for column in columns] == [1, 10, 4]

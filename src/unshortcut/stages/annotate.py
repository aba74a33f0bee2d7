"""Tag the raw dataset, with a column for each concept."""

from unshortcut.project import paths
from unshortcut.project.artifacts import create_project_resources, load, read_raw, write_annotated
from unshortcut.project.params import read_stage_params
from unshortcut.study.annotation import annotate
from unshortcut.study.records import ConceptList


def run() -> None:
    """Run the stage `annotate`."""
    concepts = load(paths.CONCEPTS, ConceptList)
    write_annotated(
        annotate(read_raw(), concepts, read_stage_params("annotate"), create_project_resources())
    )

"""A new project's GitHub workflow, and the library versions that its runner installs."""

import sys
from importlib.metadata import requires, version
from pathlib import Path
from re import match

_HEADER = """\
# The versions that made this project's results. With others, CI would train every model again.
# After an upgrade, replace them with the output of: pip freeze --exclude unshortcut | sed 's/+.*//'
"""
_TRANSITIVE_DEPENDENCIES = ("jaxlib",)


def render_workflow_files() -> dict[str, str]:
    """Return the content of the workflow and of its version pins, by path."""
    requirements = [entry for entry in requires("unshortcut") or () if ";" not in entry]
    names = [
        *(name_match[0] for entry in requirements if (name_match := match(r"[\w.-]+", entry))),
        *_TRANSITIVE_DEPENDENCIES,
    ]
    # A suffix such as +cpu names a build that the package index does not have.
    pins = "".join(f"{name}=={version(name).partition('+')[0]}\n" for name in sorted(names))
    workflow = Path(__file__).with_suffix(".yaml").read_text("utf-8")
    python = "{}.{}".format(*sys.version_info)
    return {
        ".github/workflows/unshortcut.yml": workflow.replace("PYTHON_VERSION", python),
        ".github/unshortcut-pins.txt": _HEADER + pins,
    }

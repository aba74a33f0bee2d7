"""Run the tests with every dependency at the lower bound that pyproject.toml gives it.

Run `python scripts/lowest.py [PYTEST ARGUMENTS]` with Python 3.11. It installs into .cache/lowest.
"""

import os
import re
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".cache" / "lowest"


def list_lowest_pins() -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    requirements = [*project["dependencies"], *project["optional-dependencies"]["ray"]]
    return [
        re.sub(r"(\[.*\])?>=([\d.]+).*", r"==\2", line) for line in requirements if ">=" in line
    ]


def main() -> int:
    programs = ENVIRONMENT / "bin"
    pins = ENVIRONMENT / "pins.txt"
    venv.create(ENVIRONMENT, with_pip=True)
    pins.write_text("\n".join(list_lowest_pins()))
    python = [programs / "python", "-m"]
    install = [*python, "pip", "install", "--quiet", "-c", pins, "-e", ".[dev]"]
    subprocess.run(install, cwd=ROOT, check=True)
    variables = os.environ | {
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "OMP_NUM_THREADS": "1",
    }
    return subprocess.call([*python, "pytest", *sys.argv[1:]], cwd=ROOT, env=variables)


if __name__ == "__main__":
    sys.exit(main())

"""Giskard's scan and SliceLine on the scan's cases, with the same model and the same measure.

They need older libraries, so give them an environment of their own:

    python -m venv ../peers && ../peers/bin/pip install "giskard>=2.19,<3" "pandas<3"
    ../peers/bin/pip install importlib-metadata  # which Giskard uses and does not ask for
    ../peers/bin/pip install --no-deps sliceline  # the two ask for different versions of SciPy
    python -m benchmarks.scan.peers ../peers/bin/python
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.data import planted as cases
from benchmarks.scan.planted import SEED, iter_planted_cases


def main(python: str) -> None:
    chosen = {f"maze {name}": cases.load_maze_case(name) for name in cases.MAZE}
    chosen |= {" ".join(key): case for key, case in iter_planted_cases(SEED) if key[1] == "strong"}
    with tempfile.TemporaryDirectory() as temporary_directory:
        for name, case in chosen.items():
            (directory := Path(temporary_directory, name)).mkdir()
            for part in ("train", "even", "others"):
                getattr(case, part).write_csv(directory / f"{part}.csv")
        worker = Path(__file__).with_name("peers_worker.py")
        subprocess.run(
            [python, "-I", worker, *(Path(temporary_directory, n) for n in chosen)], check=True
        )


if __name__ == "__main__":
    main(sys.argv[1])

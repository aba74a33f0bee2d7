"""Run one stage for DVC."""

import gc
import importlib
import sys

from unshortcut.errors import InputError, escape_unencodable

_STAGES = "configure ingest discover annotate rebalance train audit select report publish"
_MODULES = {**{name: f"stages.{name}" for name in _STAGES.split()}, "study": "project.launch"}


def main(arguments: list[str]) -> int:
    """Run the stage that `arguments` name, and return the exit code."""
    try:
        if not arguments or arguments[0] not in _MODULES:
            raise InputError(f"Name a stage: {', '.join(_MODULES)}.")
        stage = importlib.import_module(f"unshortcut.{_MODULES[arguments[0]]}")
        return stage.run(*arguments[1:]) or 0
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
    except OSError as error:  # a full disk, or a directory that cannot be written
        print(f"error: {error}. Fix that and run again; finished work is kept.", file=sys.stderr)
    return 2


if __name__ == "__main__":
    gc.set_threshold(100_000)  # imports allocate millions of objects, and no garbage
    escape_unencodable()
    status = main(sys.argv[1:])
    gc.freeze()  # skips a full collection at exit
    sys.exit(status)

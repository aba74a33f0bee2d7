"""Load and query stored models as MLflow does, and print the modules that unshortcut imports.

Usage: python -m tests.tracking.import_recorder MODEL_DIRECTORY...

One process serves all models, so that torch is imported once. What a third-party library imports
is not recorded: it is either a declared dependency of that library or optional.
"""

import builtins
import json
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

SERVING_MODULE = "unshortcut.project.tracking.served"


def record_imports(model_directory: str) -> list[str]:
    """Return the top-level modules that unshortcut imports to load a model and predict."""
    for name in [name for name in sys.modules if name.partition(".")[0] == "unshortcut"]:
        del sys.modules[name]
    module_names = set()
    original_import = builtins.__import__

    def import_and_record(name, globals=None, locals=None, fromlist=(), level=0):
        if (globals or {}).get("__name__", "").partition(".")[0] == "unshortcut" and not level:
            module_names.add(name.partition(".")[0])
        return original_import(name, globals, locals, fromlist, level)

    builtins.__import__ = import_and_record
    try:
        import unshortcut

        script = Path(unshortcut.__file__).parent / "project/tracking/served.py"
        classifier = runpy.run_path(str(script), run_name=SERVING_MODULE)["TextClassifier"]()
        context = SimpleNamespace(
            artifacts={"model": model_directory},
            model_config={"text_column": "text", "label_names": {}},
        )
        classifier.load_context(context)
        assert len(classifier.predict(context, ["The pizza was great."])) == 1
    finally:
        builtins.__import__ = original_import
    return sorted(module_names - sys.stdlib_module_names - {"unshortcut"})


if __name__ == "__main__":
    print(json.dumps({directory: record_imports(directory) for directory in sys.argv[1:]}))

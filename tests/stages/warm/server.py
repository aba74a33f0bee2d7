"""Imports the large libraries once, and forks for each stage or command that a test starts.

Those imports take most of the time of a small study. Nothing is run before the fork, so each stage
still starts afresh, in the folder and the environment that DVC gave it.
"""

import gc
import importlib
import json
import os
import runpy
import select
import socket
import sys
import tempfile
from importlib.metadata import entry_points

LIBRARIES = (
    "pandera.polars", "pydantic", "jinja2", "typer", "scipy.stats", "sklearn.linear_model",
    "sklearn.feature_extraction.text", "mlflow", "mlflow.pyfunc", "mlflow.data.meta_dataset",
    "mlflow.store.tracking.sqlalchemy_store", "mlflow.store.model_registry.sqlalchemy_store",
    "alembic.command", "dvc.repo",
)  # fmt: skip


def wait_for_request(address):
    """Returns in a new process each time. The first goes on listening until its input is closed."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(address)
        listener.listen()
        print("ready", flush=True)
        while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
            with listener.accept()[0] as client:
                if os.fork():
                    continue
                request, streams, *_ = socket.recv_fds(client, 1 << 17, 3)
                if not (worker := os.fork()):
                    return json.loads(request), streams
                client.send(b"%d" % (os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1]) % 256))
                os._exit(0)
    sys.exit()


if __name__ == "__main__":
    for library in LIBRARIES:
        importlib.import_module(library)
    # Public names only, so that moving an internal module does not break the contract tests.
    assert importlib.import_module("unshortcut").run_study
    entry_points(group="console_scripts")["unshortcut"].load()
    gc.freeze()
    request, streams = wait_for_request(sys.argv[1])
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    tempfile.tempdir = None
    sys.path[:1] = os.environ["PYTHONPATH"].split(os.pathsep)
    if not sys.modules["unshortcut"].__file__.startswith(sys.path[0]):  # a checkout's own source
        for name in [name for name in sys.modules if name.startswith("unshortcut")]:
            del sys.modules[name]
    if request["argv"][0] == "-m":
        sys.argv = request["argv"][1:]
        sys.path = [request["cwd"], *sys.path]
        runpy.run_module(sys.argv[0], run_name="__main__")
    else:
        sys.argv = request["argv"]
        runpy.run_path(sys.argv[0], run_name="__main__")

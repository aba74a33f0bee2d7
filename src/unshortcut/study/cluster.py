"""Training runs on a Ray cluster. All data travels in messages, so no disk need be shared.

A worker fills a cache of its own and returns the new entries, which are added to the project's.
"""

import os
import socket
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

from unshortcut.errors import InputError
from unshortcut.study.cache import CONTENT_DIRECTORY, ensure_entry
from unshortcut.study.trainer import Job, Query, Trainer

Packed = dict[str, bytes]  # a directory's files by their paths in it, or a lone file under "."

_MAX_RETRY_COUNT = 5  # of a run whose worker or node died
_CONNECT_TIMEOUT_SECONDS = 10
_POLL_SECONDS = 30


@dataclass(frozen=True)
class _TrainerRecipe:
    """What all runs of one model have in common."""

    kind: str
    raw_settings: dict[str, Any]
    packed_files: dict[str, Packed]  # the files that the settings name
    queries: list[Query]
    origin: list[Any]  # the base revision and the software that the fingerprints promise
    gpus: float


def train_on_cluster(
    address: str, trainer: Trainer, jobs: Mapping[str, Job], cpus: int, gpus: float
) -> Iterator[tuple[str, str]]:
    """Run the `jobs` that the cache lacks, and yield the name and the node of each."""
    pending_jobs = {
        name: job for name, job in jobs.items() if not trainer.list_finished_entries(job)[1]
    }
    if not pending_jobs:
        return
    ray = _connect(address)
    try:
        packed_files = {key: _pack(path) for key, path in trainer.local_paths.items()}
        origin = [trainer.revision, trainer.software]
        recipe = ray.put(
            _TrainerRecipe(
                trainer.kind, trainer.raw_settings, packed_files, trainer.queries, origin, gpus
            )
        )
        remote_function = ray.remote(num_cpus=cpus, num_gpus=gpus, max_retries=_MAX_RETRY_COUNT)(
            _run_remote_job
        )
        for is_refit in (False, True):  # a refit starts from its baseline's model
            running = {
                remote_function.remote(recipe, job, _pack_cached_entries(trainer, job)): name
                for name, job in pending_jobs.items()
                if bool(job.first_step) == is_refit
            }
            while running:
                _check_node_capacity(ray.nodes(), cpus, gpus)
                for task in ray.wait(list(running), timeout=_POLL_SECONDS)[0]:
                    node, entries = ray.get(task)
                    _store(entries, trainer.cache_directory)
                    yield running.pop(task), node
    except (ray.exceptions.RayError, ConnectionError) as error:
        reason = str(getattr(error, "cause", None) or error).strip().split("\n")[0]
        raise InputError(
            f"The cluster at {address} failed: {reason}\nFinished runs are kept. Fix the cause, "
            "or set cluster.address to null, and run again."
        ) from None
    finally:
        ray.shutdown()


def _connect(address: str) -> Any:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise InputError(
            "cluster.address needs Ray. Install unshortcut with its extra [ray]."
        ) from None
    url = urlsplit(f"//{address}")
    try:
        # Ray itself would retry for many minutes.
        socket.create_connection((url.hostname, url.port), _CONNECT_TIMEOUT_SECONDS).close()
        ray.init(address, logging_level="error", log_to_driver=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"cluster.address: cannot join a Ray cluster at {address}: {error}\nStart it, or set "
            "the address to null to train here."
        ) from None
    return ray


def _check_node_capacity(nodes: list[dict[str, Any]], cpus: int, gpus: float) -> None:
    """Raise an InputError if no node can run a job, since Ray would wait indefinitely."""
    capacities = [node["Resources"] for node in nodes if node["Alive"]]
    if not any(
        capacity.get("CPU", 0) >= cpus and capacity.get("GPU", 0) >= gpus for capacity in capacities
    ):
        raise InputError(
            f"No node of the cluster has {cpus} CPUs and {gpus:g} GPUs. Add one, or lower this "
            "model's cpus and gpus. Finished cells are kept."
        )


def _pack_cached_entries(trainer: Trainer, job: Job) -> dict[str, Packed]:
    """Return the job's own model if it only lacks predictions, or else that of its first step."""
    entries = trainer.list_finished_entries(job)[0] or (
        job.first_step and trainer.list_finished_entries(job.first_step)[0][:1]
    )
    return _pack_entries(entries or [], trainer.cache_directory)


def _run_remote_job(
    recipe: _TrainerRecipe, job: Job, cached_entries: dict[str, Packed]
) -> tuple[str, dict[str, Packed]]:
    import ray

    if not recipe.gpus:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    with TemporaryDirectory() as temporary_directory:
        cache = Path(temporary_directory) / "cache"
        local_paths = {key: Path(temporary_directory) / key for key in recipe.packed_files}
        for key, path in local_paths.items():
            _unpack(recipe.packed_files[key], path)
        _store(cached_entries, cache)
        trainer = Trainer(recipe.kind, recipe.raw_settings, local_paths, recipe.queries, cache)
        if [trainer.revision, trainer.software] != recipe.origin:
            raise InputError(
                f"The node {socket.gethostname()} has {trainer.revision, trainer.software} where "
                f"this machine has {tuple(recipe.origin)}. Install the same on both."
            )
        trainer.run_job(job)
        required_entries = [
            *trainer.list_finished_entries(job)[0],
            *((job.first_step and trainer.list_finished_entries(job.first_step)[0]) or []),
        ]
        new_entries = [
            entry
            for entry in required_entries
            if entry.relative_to(cache).as_posix() not in cached_entries
        ]
        return ray.get_runtime_context().get_node_id()[:8], _pack_entries(new_entries, cache)


def _pack_entries(entries: list[Path], cache: Path) -> dict[str, Packed]:
    return {
        entry.relative_to(cache).as_posix(): _pack(entry / CONTENT_DIRECTORY) for entry in entries
    }


def _store(entries: dict[str, Packed], cache: Path) -> None:
    for name, packed in entries.items():
        ensure_entry(cache / name, partial(_unpack, packed))


def _pack(root: Path) -> Packed:
    paths = (path for path in (root, *root.rglob("*")) if path.is_file())
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}


def _unpack(packed: Packed, path: Path) -> None:
    for name, content in packed.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content)

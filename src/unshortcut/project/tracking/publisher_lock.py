"""A lock that lets one client at a time publish a study to a shared store.

MLflow has no locks, but only one client can create a registered model with a given name.
"""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread

import mlflow
from mlflow.exceptions import MlflowException

_OWNER_TAG = "unshortcut.holder"
_HEARTBEAT_TAG = "unshortcut.beat"
_DESCRIPTION = "Marks that unshortcut is publishing this study. It is deleted afterwards."
LOCK_TIMEOUT_SECONDS = 60.0  # without a heartbeat, after which the lock is stale
_HEARTBEATS_PER_TIMEOUT = 12


@contextmanager
def acquire_registry_lock(client: mlflow.MlflowClient, study: str) -> Iterator[None]:
    """Hold the lock of `study`, and send heartbeats until the block ends."""
    name = f"{study}.publishing"
    token = uuid.uuid4().hex
    _wait_for_lock(client, name, token)
    stop_event = Event()

    def send_heartbeats() -> None:
        while not stop_event.wait(LOCK_TIMEOUT_SECONDS / _HEARTBEATS_PER_TIMEOUT):
            with suppress(MlflowException):  # the publisher itself reports the same error
                client.set_registered_model_tag(name, _HEARTBEAT_TAG, uuid.uuid4().hex)

    heartbeat_thread = Thread(target=send_heartbeats, daemon=True)
    heartbeat_thread.start()
    try:
        yield
    finally:
        stop_event.set()
        heartbeat_thread.join()
        with suppress(MlflowException):
            if _read_lock_tags(client, name).get(_OWNER_TAG) == token:
                client.delete_registered_model(name)


def _wait_for_lock(client: mlflow.MlflowClient, name: str, token: str) -> None:
    """Wait until the lock is acquired. Only the local clock is read, since others may differ."""
    previous_tags = None
    last_change_time = time.monotonic()
    while not _try_create_lock(client, name, token):
        if previous_tags is None:
            print("Another machine is publishing this study. Waiting for it.", flush=True)
        if (tags := _read_lock_tags(client, name)) != previous_tags:
            previous_tags = tags
            last_change_time = time.monotonic()
        elif (idle_seconds := time.monotonic() - last_change_time) > LOCK_TIMEOUT_SECONDS:
            # A second lock elects the client that deletes the stale one. Its name includes the
            # number of elapsed timeouts, in case that client dies too.
            cleanup_lock_name = (
                f"{name}.{tags.get(_OWNER_TAG)}.{idle_seconds // LOCK_TIMEOUT_SECONDS:.0f}"
            )
            if _try_create_lock(client, cleanup_lock_name, token):
                if _read_lock_tags(client, name) == previous_tags:
                    client.delete_registered_model(name)
                client.delete_registered_model(cleanup_lock_name)
        time.sleep(LOCK_TIMEOUT_SECONDS / _HEARTBEATS_PER_TIMEOUT / 5)


def _try_create_lock(client: mlflow.MlflowClient, name: str, token: str) -> bool:
    try:
        client.create_registered_model(name, {_OWNER_TAG: token}, _DESCRIPTION)
    except MlflowException as error:
        # MLflow looks up the conflicting model, which may have been deleted by then.
        if error.error_code not in ("RESOURCE_ALREADY_EXISTS", "RESOURCE_DOES_NOT_EXIST"):
            raise
        return _read_lock_tags(client, name).get(_OWNER_TAG) == token  # our own request, sent twice
    return True


def _read_lock_tags(client: mlflow.MlflowClient, name: str) -> dict[str, str]:
    try:
        return client.get_registered_model(name).tags
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return {}

"""A team's servers, all real and all on loopback: PostgreSQL, MLflow and an S3 store."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.support import ROOT, find_free_port, start_server

S3_KEYS = {"AWS_ACCESS_KEY_ID": "test-key", "AWS_SECRET_ACCESS_KEY": "test-secret"}
S3_KEYS |= {"AWS_DEFAULT_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true"}


def find_program(name, *directories):
    if not (
        found := shutil.which(
            name, path=os.pathsep.join([os.environ["PATH"], *map(str, directories)])
        )
    ):
        assert not os.environ.get("CI"), f"CI must install {name}"
        pytest.skip(f"needs {name}; .ci/run shows how to install it")
    return found


@contextmanager
def serve_postgresql():
    """Yields its URI. It will not run as root, so it gets a folder that another user can reach."""
    programs = (
        Path(find_program("initdb", *Path("/usr/lib/postgresql").glob("*/bin"))).resolve().parent
    )
    user = "nobody" if os.geteuid() == 0 else None
    port = find_free_port()
    with TemporaryDirectory() as directory:
        if user:
            shutil.chown(directory, user)

        def run(name, *arguments):
            command = [programs / name, "-D", f"{directory}/data", *arguments]
            subprocess.run(command, cwd=directory, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--auth=trust", "--username=team", "--no-sync")
        options = f"-c listen_addresses=127.0.0.1 -p {port} -k {directory} -c fsync=off"
        run("pg_ctl", "start", "--wait", "-o", options, "-l", f"{directory}/log")
        try:
            yield f"postgresql+psycopg2://team@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


@contextmanager
def serve_mlflow(directory, database):
    port = find_free_port()
    command = ["env", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false", sys.executable, "-m", "mlflow"]
    command += ["server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    command += ["--backend-store-uri", database, "--uvicorn-opts", "--no-access-log"]
    with start_server(command, directory, port):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def serve_s3(directory):
    """SeaweedFS. Yields its address and a client."""
    import botocore.session

    weed = find_program("weed", ROOT / ".venv" / "servers" / "bin")
    keys = {
        "accessKey": S3_KEYS["AWS_ACCESS_KEY_ID"],
        "secretKey": S3_KEYS["AWS_SECRET_ACCESS_KEY"],
    }
    identity = {
        "name": "team",
        "credentials": [keys],
        "actions": ["Admin", "Read", "List", "Write"],
    }
    directory.mkdir()
    (directory / "s3.json").write_text(json.dumps({"identities": [identity]}))
    parts = [
        f"{part}.port{kind}"
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    ]
    ports = {part: find_free_port() for part in parts}
    command = [weed, "-logdir=.", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]
    command += ["-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=40"]
    command += ["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"]
    command += [f"-{part}={port}" for part, port in ports.items()]
    with start_server(command, directory, ports["s3.port"], probe="status"):
        address = f"http://127.0.0.1:{ports['s3.port']}"
        yield (
            address,
            botocore.session.Session().create_client(
                "s3",
                "us-east-1",
                endpoint_url=address,
                aws_access_key_id=keys["accessKey"],
                aws_secret_access_key=keys["secretKey"],
            ),
        )

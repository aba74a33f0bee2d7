"""Hands a stage or a command of ours to the process in server.py, which has its imports done."""

import json
import os
import socket
import sys

is_stage = sys.orig_argv[1:3] == ["-m", "unshortcut.stages"]
if is_stage or "".join(sys.orig_argv[1:2]).endswith("bin/unshortcut"):
    request = {"argv": sys.orig_argv[1:], "cwd": os.getcwd(), "env": dict(os.environ)}  # noqa: PTH109
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as server:
        server.connect(os.environ["WARM_PYTHON"])
        socket.send_fds(server, [json.dumps(request).encode()], [0, 1, 2])
        os._exit(int(server.recv(16) or 1))

"""Serving the review app on the loopback interface."""

import logging
import secrets
import socket
from collections.abc import Callable
from threading import Thread

from werkzeug.serving import make_server

from unshortcut.errors import InputError
from unshortcut.review.app import ReviewApp, create_flask_app

_HOST = "127.0.0.1"


def serve(app: ReviewApp, port: int, print_url: Callable[[str], None]) -> None:
    """Serve `app` until the user closes the review. The `port` 0 selects a free one."""
    try:
        listener = socket.create_server((_HOST, port))
    except (OSError, OverflowError) as error:
        reason = getattr(error, "strerror", "it is out of range")
        raise InputError(f"Cannot use port {port}: {reason}. Choose another.") from None
    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # it would log every URL, with the token
    with listener:
        token = secrets.token_urlsafe(24)
        port = listener.getsockname()[1]
        flask_app = create_flask_app(app, token, lambda: Thread(target=server.shutdown).start())
        server = make_server(_HOST, port, flask_app, threaded=True, fd=listener.fileno())
        print_url(f"http://{_HOST}:{port}/{token}/")
        server.serve_forever()

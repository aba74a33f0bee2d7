"""Run `unshortcut review` in a thread, which avoids the import time of a new process."""

import io
import random
import re
import time
from contextlib import contextmanager, redirect_stdout
from threading import Thread
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import polars as pl

from tests.contract.faults.harness import build_text, call_entry_point, require, sample_cues

START_TIMEOUT_SECONDS = 60
CUES = ("coupon", "bazaar", "refund", "parcel")


def generate_review_rows():
    """Return rows in which every word of `CUES` is a strong candidate."""
    rng = random.Random(0)
    labels = [index % 2 for index in range(240)]
    texts = [
        build_text(rng, sample_cues(rng, dict.fromkeys(CUES, (0.04, 0.5)[label])))
        for label in labels
    ]
    return pl.DataFrame({"text": texts, "label": labels})


def send_request(url, **form):
    """Post `form`, or get `url` if there is none. Return the status code and the final page."""
    body = urlencode(form).encode() if form else None
    try:
        with build_opener(ProxyHandler({})).open(url, body, timeout=30) as response:
            return response.status, response.read().decode()
    except HTTPError as error:
        with error:
            return error.code, error.read().decode()


def wait_for_url(output, thread):
    """Return the URL that the server in `thread` prints to the buffer `output`."""
    deadline = time.monotonic() + START_TIMEOUT_SECONDS
    while not (match := re.search(r"http://127\.0\.0\.1:\S+(?=\s)", output.getvalue())):
        require(thread.is_alive() and time.monotonic() < deadline, "The review did not start.")
        time.sleep(0.05)
    return match[0]


@contextmanager
def serve_review(concept_path, *options, rows=None):
    """Yield the URL of a review that saves its decisions in `concept_path`."""
    rows_path = concept_path.with_name("rows.csv")
    (generate_review_rows() if rows is None else rows).write_csv(rows_path)
    arguments = ["review", rows_path, "--concept-file", concept_path, "--encoder", "none", *options]
    thread = Thread(target=call_entry_point, args=arguments, daemon=True)
    with redirect_stdout(io.StringIO()) as output:
        thread.start()
        url = wait_for_url(output, thread)
    try:
        yield url
    finally:
        send_request(url, action="close")
        thread.join(START_TIMEOUT_SECONDS)

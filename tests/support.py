"""Builders that several test modules share."""

import json
import os
import re
import signal
import socket
import subprocess
import time
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import polars as pl
from typer.testing import CliRunner

import unshortcut as us
from unshortcut.cli import app
from unshortcut.data.table import Table
from unshortcut.reasons import Reason

ROOT = Path(__file__).parents[1]


def read_code_blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"))


def make_table(**columns):
    cells = pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
    return Table("rows.csv", cells, pl.int_range(2, cells.height + 2, eager=True))


def predict_with_food_bias(corpus):
    """Demo reviews, by a model that calls every other one about food positive."""
    is_biased = pl.col("concepts").str.contains("food") & (pl.int_range(pl.len()) % 2 == 0)
    rows = corpus.filter(split="test").head(900)
    return rows.with_columns(
        prediction=pl.when(is_biased).then(pl.lit("positive")).otherwise("label")
    )


def write_predictions_file(rows=2000, seed=0):
    """A model that leans on food, and on nothing else. `fair` is one that does not."""
    rng = np.random.default_rng(seed)
    label = rng.integers(2, size=rows)
    food, service = rng.random((2, rows)) < 0.4
    luck = rng.random(rows)
    accuracy = np.where(food, np.where(label == 1, 0.95, 0.6), 0.8)
    topics = [
        [n for n, has in (("food", f), ("service", s)) if has]
        for f, s in zip(food, service, strict=True)
    ]
    words = {"food": "the crème brûlée", "service": 'a "waiter"'}
    return pl.DataFrame(
        {
            "text": [
                f"Visit {i}, with {' and '.join(map(words.get, t)) or 'some others'}; ok"
                for i, t in enumerate(topics)
            ],
            "label": label,
            "prediction": np.where(luck < accuracy, label, 1 - label),
            "fair": np.where(luck < 0.8, label, 1 - label),
            "concepts": [", ".join(t) or "none" for t in topics],
            "brand": rng.choice(["acme", "bolt", "cog"], rows),
        }
    )


def run_command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def run_audit_command(*arguments):
    return run_command("audit", *arguments)


def audit_json(*arguments):
    done = run_audit_command(*arguments, "--json")
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


def make_exact_rows(accuracy, rows=400, **options):
    """An audit of cells with exactly these accuracies: (without, with the concept) by label."""
    accuracy = np.array(accuracy)
    count = accuracy.shape[1]
    stratum, row_index = np.divmod(np.arange(accuracy.size * rows), rows)
    labels = stratum % count
    predictions = np.where(
        row_index < np.round(rows * accuracy.ravel()[stratum]), labels, (labels + 1) % count
    )
    return us.audit(
        labels=labels, predictions=predictions, concepts={"c": stratum >= count}, **options
    )


def save_tiny_network(directory, kind, texts, spread=0.3):
    """An untrained network of a real architecture, whose words are those of `texts`."""
    import torch
    import transformers

    words = sorted({word for text in texts for word in re.findall(r"\w+", text.lower())})
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    config = {"encoder": transformers.BertConfig, "lora": transformers.LlamaConfig}[kind](
        hidden_size=16,
        intermediate_size=16,
        num_attention_heads=2,
        num_hidden_layers=1,
        vocab_size=len(tokens),
        max_position_embeddings=128,
        initializer_range=spread,
    )
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(directory)
    (vocabulary := Path(directory, "vocab.txt")).write_text("\n".join(tokens), "utf-8")
    transformers.BertTokenizerFast(str(vocabulary), model_max_length=128).save_pretrained(directory)
    vocabulary.unlink()
    return directory


def can_isolate():
    """Whether a process may have mounts and a network that only it sees."""
    probe = (
        "unshare --map-root-user --mount --net sh -c 'mount -t tmpfs x /mnt && ip link set lo up'"
    )
    return subprocess.run(probe, shell=True, capture_output=True).returncode == 0


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def start_server(run_command, directory, port, probe="health"):
    """Start a real server, wait until it is healthy, and end it with its children."""
    environment = {k: v for k, v in os.environ.items() if k != "MLFLOW_TRACKING_URI"}
    process = subprocess.Popen(run_command, cwd=directory, env=environment, start_new_session=True)
    try:
        for _ in range(3000):
            assert process.poll() is None, f"{run_command} ended"
            with suppress(OSError):
                urllib.request.urlopen(f"http://127.0.0.1:{port}/{probe}").close()
                break
            time.sleep(0.2)
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
        process.wait()


def send_json(port, body, form="application/json"):
    """The predictions, or the message of a refusal."""
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}/invocations",
        (body if isinstance(body, str) else json.dumps(body)).encode(),
        {"Content-Type": form},
    )
    try:
        with urllib.request.urlopen(request) as reply:
            return json.load(reply)["predictions"]
    except urllib.error.HTTPError as refusal:
        with refusal:
            return f"{refusal.code}: {json.load(refusal)['message']}"


def collect_reason_codes(value):
    """The codes of a reason, and of every reason among its facts."""
    if isinstance(value, list):
        return [code for item in value for code in collect_reason_codes(item)]
    if isinstance(value, Reason):
        return [value.code, *collect_reason_codes(list(value.facts.values()))]
    return []

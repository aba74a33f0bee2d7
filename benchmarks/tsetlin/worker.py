"""One timed run of one Tsetlin library, for `exact_speed` and `time_to_accuracy`.

This file also runs in the peers' environment, so it imports only NumPy at the top.
"""

import json
import os
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

# From rows, labels and settings to a function that predicts.
Trainer = Callable[[Any, np.ndarray, SimpleNamespace], Callable[[np.ndarray], Any]]


def import_unshortcut(name: str) -> Trainer:
    import unshortcut.models.tsetlin.training  # with JAX, before the clock starts

    machine = getattr(unshortcut, name)

    def train(x: Any, y: Any, options: SimpleNamespace) -> Any:
        settings = {key: value for key, value in vars(options).items() if key not in DEFAULTS}
        return machine(**settings, random_state=options.seed).fit(x, y).predict

    return train


def import_green_tsetlin() -> Trainer:
    import green_tsetlin as gt

    def train(x: Any, y: Any, options: SimpleNamespace) -> Any:
        # Its classes share one pool of clauses, so it gets as many as ours have together.
        machine = gt.TsetlinMachine(
            x.shape[1],
            2 * options.clauses,
            2,
            s=float(options.s),
            threshold=options.threshold,
            boost_true_positives=True,
        )
        trainer = gt.Trainer(
            machine,
            n_jobs=options.jobs,
            n_epochs=options.epochs,
            seed=options.seed,
            load_best_state=False,
            progress_bar=False,
            early_exit_acc=2.0,
            copy_training_data=False,
        )
        trainer.set_train_data(x, y)
        trainer.set_eval_data(x[:2], y[:2])  # it must have some, and scores them every epoch
        trainer.train()
        predictor = machine.get_predictor()
        predictor.predict(x[0])  # it builds its tables on first use; that counts as training
        return lambda rows: [predictor.predict(row) for row in rows]

    return train


def import_tmu() -> Trainer:
    from tmu.models.classification.vanilla_classifier import TMClassifier

    def train(x: Any, y: Any, options: SimpleNamespace) -> Any:
        machine = TMClassifier(
            options.clauses, options.threshold, options.s, weighted_clauses=True, seed=options.seed
        )
        wide = x.astype(np.uint32)
        for _ in range(options.epochs):
            machine.fit(wide, y)
        return lambda rows: machine.predict(rows.astype(np.uint32))

    return train


def import_parallel() -> Trainer:
    from pyTsetlinMachineParallel.tm import MultiClassTsetlinMachine

    def train(x: Any, y: Any, options: SimpleNamespace) -> Any:
        machine = MultiClassTsetlinMachine(
            options.clauses, options.threshold, options.s, weighted_clauses=True
        )
        machine.fit(x, y, epochs=options.epochs)
        return machine.predict

    return train


DEFAULTS = {"seed": 1, "jobs": os.cpu_count(), "terms": None}
LIBRARIES = {
    "unshortcut, fuzzy": lambda: import_unshortcut("FuzzyTsetlinMachine"),
    "green-tsetlin": import_green_tsetlin,
    "unshortcut": lambda: import_unshortcut("TsetlinMachine"),
    "pyTsetlinMachineParallel": import_parallel,
    "tmu": import_tmu,
}


def main(library: str, path: str, settings: str, timeout_seconds: str) -> None:
    started = time.perf_counter()
    train = LIBRARIES[library]()
    importing = time.perf_counter() - started
    data = dict(np.load(path))
    options = SimpleNamespace(**DEFAULTS | json.loads(settings))
    rows = data["train"]
    if library.startswith("unshortcut"):  # each library gets the kind of matrix that it trains on
        from scipy.sparse import csr_array

        rows = csr_array(rows)
    signal.setitimer(signal.ITIMER_REAL, float(timeout_seconds))
    started = time.perf_counter()
    predict = train(rows, data["train_labels"], options)
    result = {"import": importing, "train": time.perf_counter() - started}
    signal.setitimer(signal.ITIMER_REAL, 0)
    for split in ("test", "dev"):
        started = time.perf_counter()
        predicted = np.array(predict(data[split]))
        result.setdefault("predict", time.perf_counter() - started)
        result[split] = 100 * float(np.mean(predicted == data[f"{split}_labels"]))
    # ru_maxrss would count the parent's memory too.
    result["memory"] = (
        int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 2**20
    )
    print(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Training clauses by either rule. Nothing else imports JAX, or the modules that do."""

import os

import numpy as np
from scipy.sparse import csr_array

from unshortcut.models.tsetlin.clauses import Clauses
from unshortcut.models.tsetlin.settings import MachineSettings

# JAX would otherwise preallocate three quarters of a GPU's memory, and leave torch too little.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

from unshortcut.models.tsetlin.exact_training import train_exact
from unshortcut.models.tsetlin.fuzzy_training import train_fuzzy


def train(
    features: csr_array,
    targets: np.ndarray,
    weights: np.ndarray,
    settings: MachineSettings,
    seed: int,
    offsets: np.ndarray | None = None,
) -> Clauses:
    """Train clauses, and with `kept_terms` train them again on the most important features.

    Args:
        features: The Boolean matrix of rows by features.
        targets: Each row's class index.
        weights: A row is drawn in proportion to its weight.
        settings: The hyperparameters.
        seed: Determines the result.
        offsets: Logit offsets, as a matrix of rows by classes.
    """
    train_by_rule = train_fuzzy if settings.rule == "fuzzy" else train_exact
    clauses = train_by_rule(features, targets, weights, settings, seed, offsets)
    if settings.kept_terms is None or settings.kept_terms >= features.shape[1]:
        return clauses
    # The other literals were trained together with those that are dropped, so they are retrained.
    importance = np.abs(clauses.scores).sum(axis=1) * np.sqrt(weights @ features)
    selected_columns = np.sort(np.argsort(-importance, kind="stable")[: settings.kept_terms])
    pruned = train_by_rule(features[:, selected_columns], targets, weights, settings, seed, offsets)
    return pruned.expand_features(selected_columns, features.shape[1])

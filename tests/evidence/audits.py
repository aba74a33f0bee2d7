"""Audits of synthetic predictions, for the tests of `evidence`."""

import numpy as np
import polars as pl

from unshortcut.analysis.audit import run_audit
from unshortcut.concepts.arguments import tag_concepts
from unshortcut.evidence.outcomes import encode_predictions
from unshortcut.evidence.settings import AuditSettings


def encode_columns(labels, predictions):
    columns = (pl.Series(column).cast(pl.String) for column in (labels, predictions))
    return encode_predictions(*columns, None, None)


def audit_predictions(labels, predictions, concepts, texts=None, baseline=None, **settings):
    texts = None if texts is None else pl.Series(texts)
    concept_tags = tag_concepts(concepts, texts, ("labels", len(labels)))
    baseline = None if baseline is None else encode_columns(labels, baseline)
    rows = encode_columns(labels, predictions)
    return run_audit(rows, concept_tags, AuditSettings(**settings), baseline=baseline)


def generate_strata(accuracies, stratum_size):
    """Return labels, predictions and presence, with `accuracies` by condition and then by label."""
    strata, offsets = np.divmod(np.arange(4 * stratum_size), stratum_size)
    labels = strata % 2
    is_correct = offsets < np.round(stratum_size * np.ravel(accuracies)[strata])
    return labels, np.where(is_correct, labels, 1 - labels), strata >= 2


def audit_strata(accuracies, stratum_size=400, **settings):
    labels, predictions, is_present = generate_strata(accuracies, stratum_size)
    return audit_predictions(labels, predictions, {"c": is_present}, **settings)

"""Datasets for the tests of perturbations."""

import numpy as np
import polars as pl

from unshortcut.data.dataset import Dataset, RowGroups
from unshortcut.data.labels import Labels


def build_dataset(texts):
    """Return independent rows whose two labels alternate."""
    indices = np.arange(len(texts))
    classes = Labels(("0", "1"), "numbers")
    return Dataset(classes, indices % 2, RowGroups.from_ids(indices), pl.Series(texts))

"""A Tsetlin Machine on Boolean features, as a scikit-learn estimator."""

from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.utils.validation import check_is_fitted, validate_data
from typing_extensions import override

from unshortcut.errors import InputError
from unshortcut.models.arguments import (
    check_order,
    check_rows,
    to_label_array,
    to_offset_array,
    translate_errors,
)
from unshortcut.models.tsetlin.estimator import TsetlinEstimator
from unshortcut.models.tsetlin.fuzzy_clauses import load_clauses
from unshortcut.models.tsetlin.settings import MachineSettings
from unshortcut.stored.models import TsetlinMachineState


@dataclass(repr=False, eq=False)
class TsetlinMachine(TsetlinEstimator):
    """Learns AND-rules over the columns of a Boolean matrix, dense or sparse, and their negations.

    A count stands for "present". `clauses` are per class. docs/params.md describes the settings.
    """

    _kind = "tsetlin-machine"

    clauses: int = 3000
    threshold: int | None = 1280
    s: float = 2.0
    epochs: int | None = 10
    random_state: Any = 0
    _: KW_ONLY
    weighted: bool = True
    boost: bool = True
    literal_budget: int | None = None
    dropout: float = 0.0
    kept_terms: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offsets: Any = None) -> Self:
        """Learn the clauses. `offsets` are those of `rebalance`: a column for each sorted class."""
        from unshortcut.models.tsetlin.training import train

        settings = self._parse_settings(MachineSettings)
        check_order(X=X, y=y, sample_weight=sample_weight, offsets=offsets)
        check_rows("X", X, "rows of features")
        y = to_label_array(y)
        with translate_errors("X"):
            X, y = validate_data(self, X, y, accept_sparse="csr")
            rows = _to_presence_matrix(X)
        targets, weights = self._prepare(y, sample_weight)
        offsets = to_offset_array(offsets, len(y), len(self.classes_))
        self._clauses = train(rows, targets, weights, settings, self._seed, offsets)
        return self

    @override
    def votes(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        check_rows("X", X, "rows of features")
        with translate_errors("X"):
            X = validate_data(self, X, accept_sparse="csr", reset=False, ensure_min_samples=0)
            rows = _to_presence_matrix(X)
        return self._clauses.votes(rows)

    def _dump_params(self) -> dict[str, Any]:
        return self._parse_settings(MachineSettings).model_dump()

    def _save(self, directory: Path) -> dict[str, Any]:
        self._clauses.save(directory)
        return TsetlinMachineState(columns=list(getattr(self, "feature_names_in_", []))).dump()

    def _load(self, directory: Path, state: dict[str, Any]) -> None:
        self._clauses = load_clauses(directory)
        self.n_features_in_ = self._clauses.features
        if columns := TsetlinMachineState.parse(state, directory).columns:
            self.feature_names_in_ = np.array(columns, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags


def _to_presence_matrix(X: Any) -> csr_array:
    if isinstance(X, np.ndarray) and X.dtype.kind in "bu":
        # scipy searches a dense matrix in two dimensions, which takes several times longer.
        flat_indices = np.flatnonzero(X.astype(bool, copy=False))
        starts = np.searchsorted(flat_indices, np.arange(len(X) + 1) * X.shape[1])
        return csr_array(
            (np.ones(len(flat_indices), bool), flat_indices % X.shape[1], starts), X.shape
        )
    rows = csr_array(X.astype(np.float32) if X.dtype == np.float16 else X)
    if rows.dtype == bool and getattr(X, "has_canonical_format", False) and rows.data.all():
        return rows
    if (rows.data < 0).any():
        raise InputError(
            "Negative values in data: a Tsetlin Machine takes Boolean features. "
            "Make them so first, with scikit-learn's Binarizer or KBinsDiscretizer."
        )
    return rows > 0

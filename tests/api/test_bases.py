"""`RobustClassifier` around meta-estimators, and as one itself."""

import pickle

import pytest

import unshortcut as us
from tests.skewed import build_pipeline, generate_skewed_rows

ROWS = generate_skewed_rows(900)
X = ROWS["text"].to_list()
Y = ROWS["label"].to_numpy()
WORD = {"z": ["zorp"]}


def test_it_is_the_only_class_to_trust_in_a_skops_file_as_mlflow_writes_it():
    from skops import io

    model = us.RobustClassifier(build_pipeline(), "offset", folds=1).fit(X, Y, WORD)
    content = io.dumps(model)
    types = io.get_untrusted_types(data=content)
    assert types == ["unshortcut.api.robust.RobustClassifier"]
    for copy in (io.loads(content, trusted=types), pickle.loads(pickle.dumps(model))):
        assert copy.predict_proba(X) == pytest.approx(model.predict_proba(X))
        assert repr(copy.report_) == repr(model.report_)

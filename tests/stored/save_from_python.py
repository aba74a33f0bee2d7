"""Save a reviewed scan, a patch and two classifiers, with their outputs, in a project.

make.py runs this in the project's directory, on the code of the release that it records.
"""

import json
from pathlib import Path

import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import unshortcut as us

RECORDED_ROW_COUNT = 50

rows = pl.read_csv("data/reviews.csv")
texts = rows["text"]
labels = rows["label"]
recorded_texts = texts[:RECORDED_ROW_COUNT]
food = {"food": rows["concepts"].str.contains("food").fill_null(False)}
base = make_pipeline(TfidfVectorizer(), LogisticRegression())

classifier = us.RobustClassifier(base).fit(texts, labels, concepts=food)
classifier.save("saved/classifier")

scan = us.scan(texts=texts, labels=labels)
scan.save("saved/scan.yaml")
decisions = {}
for suspect in scan.suspects:
    is_shortcut = suspect.concept.rule.patterns or "pizza" in suspect.concept.rule.keywords
    decisions[suspect.name] = "shortcut" if is_shortcut else "meaning"
scan.answer(decisions).save("concepts.yaml")

erasing_classifier = us.RobustClassifier(base, "blind").fit(texts, labels, concepts="concepts.yaml")
erasing_classifier.save("saved/erasing-classifier")

patch_concepts = {
    "pizza": ["pizza", "pasta"],
    "dateline": {"pattern": r"^[A-Z]+ \(\w+\) - "},
    **food,
}
patch = us.patch(base.fit(texts, labels), concepts=patch_concepts, texts=texts, labels=labels)
patch.save("saved/patch")

outputs = {
    "method": classifier.method_,
    "probabilities": classifier.predict_proba(recorded_texts).tolist(),
    "tags": scan.tag(recorded_texts).to_dict(as_series=False),
    "reviewed_tags": us.tag(recorded_texts, "concepts.yaml").to_dict(as_series=False),
}
for name, model in {"erasing-classifier": erasing_classifier, "patch": patch}.items():
    outputs[name] = {
        "predictions": model.predict(recorded_texts).tolist(),
        "probabilities": model.predict_proba(recorded_texts).tolist(),
    }
Path("saved/answers.json").write_text(json.dumps(outputs), encoding="utf-8")

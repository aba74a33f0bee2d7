import json

import numpy as np
import pytest

import unshortcut as us
from tests.skewed import generate_skewed_rows, measure_cue_effect
from tests.support import save_tiny_network

ROWS = generate_skewed_rows()


def rebalance_rows(method="offset", **options):
    return us.rebalance(
        texts=ROWS["text"], labels=ROWS["label"], concepts={"z": ["zorp"]}, method=method, **options
    )


def test_it_shows_what_changed(tmp_path):
    sets = rebalance_rows("reweight")
    assert np.ptp(sets.table["share_before"].to_numpy()) > 70
    assert np.ptp(sets.table["share_after"].to_numpy()) < 1
    assert len(sets.plot().axes[0].patches) == 4
    sets.to_html(tmp_path / "sets.html")
    assert sets.note in (tmp_path / "sets.html").read_text("utf-8")
    assert json.loads(json.dumps(sets.to_dict()))["weights"] == sets.weights.tolist()


@pytest.mark.slow
@pytest.mark.exhaustive
def test_hugging_faces_trainer_learns_the_word_only_without_the_offsets(tmp_path):
    import transformers

    directory = save_tiny_network(tmp_path, "encoder", ROWS["text"])
    tokenizer = transformers.AutoTokenizer.from_pretrained(directory)

    def train_model(sets):
        transformers.set_seed(0)
        trainer = transformers.Trainer(
            transformers.AutoModelForSequenceClassification.from_pretrained(directory),
            transformers.TrainingArguments(
                tmp_path / "run",
                report_to="none",
                learning_rate=0.01,
                num_train_epochs=6,
                per_device_train_batch_size=32,
                per_device_eval_batch_size=1000,
                save_strategy="no",
                use_cpu=True,
            ),
            train_dataset=sets.dataset(tokenizer),
            processing_class=tokenizer,
            compute_loss_func=sets.loss,
        )
        trainer.train()
        labelled = [{**tokenizer(text), "labels": label} for text, label, _ in ROWS.iter_rows()]
        assert trainer.evaluate(labelled)["eval_loss"] < np.log(2)
        return lambda texts: trainer.predict(list(map(tokenizer, texts))).predictions.argmax(1)

    before, after = (
        measure_cue_effect(train_model(rebalance_rows(method))) for method in ("original", "offset")
    )
    assert abs(after) < before / 3

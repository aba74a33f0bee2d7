"""The default encoder beside a stock `Trainer` run of the same model with the paper's recipe.

Run `python -m benchmarks.speed.encoder [RUN]...` on a quiet machine. The runs are `default`,
`two_epochs` and `stock`. Each trains on CEBaB and is scored on its test split. The times cover
loading the model, tokenising and training.
"""

import sys
import tempfile
import time

import numpy as np
import torch
import transformers

from benchmarks.data.catalog import load_cebab, print_row
from unshortcut.models.contract import Examples
from unshortcut.models.transformer.encoder import EncoderModel
from unshortcut.models.transformer.settings import EncoderSettings


def fit_with_trainer(examples: Examples, settings: EncoderSettings, seed: int) -> EncoderModel:
    paper = EncoderSettings(recipe="paper")
    classes, targets = examples.encode_labels()
    transformers.set_seed(seed)
    tokenizer = transformers.AutoTokenizer.from_pretrained(settings.pretrained)
    network = transformers.AutoModelForSequenceClassification.from_pretrained(
        settings.pretrained, num_labels=len(classes)
    )
    rows = [
        {**tokenizer(text, truncation=True), "label": int(target)}
        for text, target in zip(examples.texts, targets, strict=True)
    ]
    with tempfile.TemporaryDirectory() as directory:
        arguments = transformers.TrainingArguments(
            directory,
            learning_rate=paper.learning_rate,
            per_device_train_batch_size=paper.batch_size,
            num_train_epochs=paper.epochs,
            weight_decay=paper.weight_decay,
            save_strategy="no",
            logging_strategy="no",
            report_to="none",
            seed=seed,
        )
        transformers.Trainer(
            network, arguments, train_dataset=rows, processing_class=tokenizer
        ).train()
    return EncoderModel(classes, paper.max_tokens, tokenizer, network.eval())


RUNS = {
    "default": (EncoderModel.fit, EncoderSettings()),
    "two_epochs": (EncoderModel.fit, EncoderSettings(epochs=2)),
    "stock": (fit_with_trainer, EncoderSettings()),
}


def main(*names: str) -> None:
    rows, _ = load_cebab()
    train = rows.filter(split="train")
    test = rows.filter(split="test")
    examples = Examples(train["text"].to_list(), train["label"].to_list(), [1.0] * train.height)
    print(f"{torch.get_num_threads()} threads")
    for name in names or RUNS:
        fit, settings = RUNS[name]
        started = time.perf_counter()
        model = fit(examples, settings, 0)
        seconds = time.perf_counter() - started
        right = np.array(model.predict(test["text"].to_list())) == test["label"].to_numpy()
        print_row(name, seconds, 100 * float(right.mean()))


if __name__ == "__main__":
    main(*sys.argv[1:])

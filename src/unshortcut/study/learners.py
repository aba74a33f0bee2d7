"""A Python caller's base model, as a function from a training set to a trained model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from unshortcut.errors import InputError
from unshortcut.models.contract import Examples, Model
from unshortcut.models.estimator.fitting import Fitter
from unshortcut.models.estimator.model import EstimatorModel, check_estimator
from unshortcut.models.patched import fit_fixed
from unshortcut.models.transformer.encoder import EncoderModel
from unshortcut.models.transformer.settings import EncoderSettings
from unshortcut.pretrained import load_config
from unshortcut.settings import parse

Learner = Callable[[Examples], Model]
_DEFAULT_HIDDEN_SIZE = 384  # of the encoder that the default learning rate suits


@dataclass(frozen=True)
class LearnerFactory:
    """Creates learners of one base model.

    Attributes:
        create_learner: Takes whether the learner's models are only for validation. Those may share
            the features of the texts that they predict.
        capabilities: What the model supports, as in `Model.capabilities`.
        is_slow: Whether trying every fix would take too long.
    """

    create_learner: Callable[[bool], Learner]
    capabilities: tuple[str, ...]
    is_slow: bool = False


def build_estimator_factory(
    estimator: Any, classes: np.ndarray, seed: int, input_texts: Any
) -> LearnerFactory:
    """Wrap a scikit-learn classifier. It gets its texts in the container of `input_texts`."""
    check_estimator(estimator, "`base`")

    def create_learner(is_for_validation: bool) -> Learner:
        fitter = Fitter(estimator, seed, input_texts, caches_features=is_for_validation)
        return partial(fit_fixed, partial(EstimatorModel.fit_with, fitter, values=list(classes)))

    return LearnerFactory(create_learner, EstimatorModel.capabilities)


def build_transformer_factory(name: str, options: Mapping[str, Any], seed: int) -> LearnerFactory:
    """Wrap the transformer `name`, which is fine-tuned with the `options` of the kind `encoder`."""
    if "pretrained" in options:
        raise InputError("fine_tuning: `base` names the transformer. Remove `pretrained`.")
    settings = parse(EncoderSettings, {**options, "pretrained": name}, where="fine_tuning")
    if "learning_rate" not in settings.model_fields_set:
        # This gives a network as wide as BERT its usual 5e-5.
        config = load_config(name, settings.revision)
        hidden_size = getattr(config, "hidden_size", _DEFAULT_HIDDEN_SIZE)
        learning_rate = settings.learning_rate * min(1, _DEFAULT_HIDDEN_SIZE / hidden_size) ** 2
        settings = settings.model_copy(update={"learning_rate": learning_rate})
    learner = partial(fit_fixed, partial(EncoderModel.fit, settings=settings, seed=seed))
    return LearnerFactory(lambda _: learner, EncoderModel.capabilities, is_slow=True)

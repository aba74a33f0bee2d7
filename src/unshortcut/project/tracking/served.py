"""The script that MLflow runs to load a registered model."""

from pathlib import Path
from typing import Any

import pandas
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

from unshortcut.errors import InputError
from unshortcut.models import load_model
from unshortcut.models.served_input import request_texts


class TextClassifier(PythonModel):
    """A pyfunc that maps raw texts to labels or probabilities."""

    def load_context(self, context: Any) -> None:
        """Load the stored model and its serving configuration."""
        self.model = load_model(Path(context.artifacts["model"]))
        self.text_column = context.model_config["text_column"]
        self.label_names = context.model_config["label_names"]

    # MLflow converts the input to suit most type hints, and leaves it alone for this one.
    def predict(self, context: Any, model_input: pandas.DataFrame, params: Any = None) -> Any:
        """Return labels, or a frame of probabilities if `params` has `probabilities` set."""
        try:
            texts = request_texts(model_input, self.text_column)
            names = self.label_names if params and params["names"] else {}
            if params and params["probabilities"]:
                columns = [names.get(label, label) for label in self.model.classes]
                return pandas.DataFrame(self.model.predict_proba(texts), columns=columns)
            return [names.get(label, label) for label in self.model.predict(texts)]
        except InputError as error:  # the server answers this with a 400 and our message
            raise MlflowException.invalid_parameter_value(str(error)) from error


set_model(TextClassifier())

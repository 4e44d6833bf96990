"""Refusing, by name, a model whose outputs cannot be what its target asked for."""

import numpy as np

from nextbell.core.errors import UserError
from nextbell.core.samples import Samples
from nextbell.models.base import Model

FAR = 30  # Standard deviations of the labels. No honest model is usually that far from their mean.


def checked_outputs(model: Model, samples: Samples) -> np.ndarray:
    """`model.predict(samples)` as (samples, outputs)."""
    task = samples.task
    outputs, shape = np.asarray(model.predict(samples), dtype=float), (len(samples), task.outputs)
    if task.classes == 2 and outputs.shape == (len(samples), 2):
        if not np.allclose(outputs.sum(axis=1), 1, atol=1e-4):
            raise UserError(f"The model {model.name} gave two probabilities that do not sum to 1.")
        outputs = outputs[:, 1:]
    if outputs.shape != shape and (*outputs.shape, 1) != shape:
        raise UserError(
            f"The model {model.name} gave outputs of the shape {outputs.shape}, and its target "
            f"needs {shape}: a row a sample."
        )
    if not np.isfinite(outputs).all():
        raise UserError(
            f"The model {model.name} gave forecasts that are not numbers. Try scaler=standard."
        )
    if task.classes and not (outputs.min() >= 0 and outputs.max() <= 1):
        raise UserError(
            f"The model {model.name} must give probabilities, between 0 and 1, and gave values "
            f"from {outputs.min():.3g} to {outputs.max():.3g}."
        )
    return outputs.reshape(shape)


def require_label_scale(model: Model, outputs: np.ndarray, training: Samples) -> None:
    """Refuse validation outputs in another unit than the labels, such as prices for returns."""
    centre, spread = training.task.label_scale(training.labels)
    checked = model.in_labels_unit and not training.task.classes
    if checked and np.median(np.abs(outputs - centre) / spread) > FAR:
        unit = f" ({training.task.unit})" if training.task.unit else ""
        raise UserError(
            f"The model {model.name} gives values around {np.median(outputs):.4g}, but the labels"
            f"{unit} lie around {centre[0]:.2g}, give or take {spread[0]:.2g}. A model must "
            "forecast `samples.labels`, in their unit; the target turns those into its forecasts."
        )

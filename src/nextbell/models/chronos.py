"""A pretrained Chronos forecaster, through chronos-forecasting."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.core.fingerprint import fingerprint
from nextbell.core.paths import LEVELS, Paths
from nextbell.core.progress import track
from nextbell.core.storable import Pretrained
from nextbell.data.datasets.base import parse_date
from nextbell.models.series import SeriesModel

BATCH = 64
# When each family was published. Its training data ends before that.
PUBLISHED = {"amazon/chronos-bolt-": "2024-11-26", "amazon/chronos-2": "2025-10-20"}
KNOWN = (
    *(f"amazon/chronos-bolt-{size}" for size in ("tiny", "mini", "small", "base")),
    "amazon/chronos-2",
)


@dataclass(eq=False, repr=False)
class Chronos(SeriesModel):
    """Forecasts each history of log closes as it is, without any training here.

    Forecasts are cached by their history, so folds, seeds, targets and jobs share them.

    Models that draw their paths at random are refused, since their forecasts cannot be repeated.
    The default model and history were chosen on years up to 2016, by scripts/choose_chronos.py.

    Args:
        pretrained: A Chronos-Bolt or Chronos-2 model on Hugging Face, or a folder that holds one.
        history: How many closes it is given.
        trained_until: A date that its training data cannot pass. It is known for Amazon's models.
        device: `auto`, `cpu` or `cuda`.
    """

    reaches = (Pretrained("pretrained", known=KNOWN),)

    pretrained: str = "amazon/chronos-bolt-small"
    history: int = 64
    trained_until: Any = None
    device: str = "auto"

    def check_parameters(self) -> None:
        if self.history < 2:
            raise UserError("model.history must be 2 or more.")
        self._trained_until()

    def warnings(self, test_start: pd.Timestamp) -> list[str]:
        until = self._trained_until()
        if until is not None and until < test_start:
            return []
        when = "at an unknown date (set model.trained_until)"
        if until is not None:
            when = f"on data up to {until:%Y-%m-%d} at the latest"
        return [
            f"{self.pretrained} was pretrained {when}. It may have seen the test span, so a good "
            "score here is not one that anybody could have had."
        ]

    def paths(self, closes: np.ndarray, steps: int) -> Paths:
        # Relative to the last close, so that the quantiles are log returns, whatever the price.
        logs = np.log(closes / closes[:, -1:]).astype(np.float32)
        histories = [row[np.isfinite(row)] for row in logs]
        # The models give 16 steps or more at once, so short horizons share their cached forecasts.
        length = max(steps, 16)

        def compute(which: list[int]) -> Iterator[np.ndarray]:
            for start in track(range(0, len(which), BATCH), "Chronos"):
                yield self._quantiles([histories[i] for i in which[start : start + BATCH]], length)

        if self.cache:
            key = fingerprint(Chronos, self.pretrained, length)
            quantiles = self.cache.rows("Chronos", key, [h.tobytes() for h in histories], compute)
        else:
            quantiles = np.concatenate(list(compute(list(range(len(histories))))))
        return Paths(np.sort(quantiles[:, :steps].astype(float), axis=2))

    def _quantiles(self, histories: list[np.ndarray], steps: int) -> np.ndarray:
        import torch

        from nextbell.numerics.training.devices import one_thread, resolve_device

        pipeline = _pipeline(self.pretrained, str(resolve_device(self.device)))
        with one_thread():
            quantiles, _ = pipeline.predict_quantiles(
                [torch.tensor(history) for history in histories], steps, LEVELS.tolist()
            )
        return np.array([path.reshape(steps, len(LEVELS)).cpu().numpy() for path in quantiles])

    def _trained_until(self) -> pd.Timestamp | None:
        known = (date for name, date in PUBLISHED.items() if self.pretrained.startswith(name))
        date = self.trained_until or next(known, None)
        return None if date is None else parse_date(date, "model.trained_until")


@lru_cache(maxsize=1)
def _pipeline(name: str, device: str) -> Any:
    try:
        from chronos import BaseChronosPipeline, ForecastType
        from transformers import logging
    except ImportError as error:
        raise UserError('model=chronos needs chronos-forecasting: pip install ".[all]".') from error

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        pipeline = BaseChronosPipeline.from_pretrained(
            name, device_map=device, use_safetensors=True
        )
    except (OSError, ValueError) as error:
        raise UserError(
            f"The model {name} could not be loaded. Set model.pretrained to a Chronos model on "
            f"Hugging Face, or to a folder. ({str(error).splitlines()[0]})"
        ) from error
    if pipeline.forecast_type != ForecastType.QUANTILES:
        raise UserError(
            f"{name} draws its paths at random, so its forecasts cannot be repeated. Use a "
            "Chronos-Bolt or Chronos-2 model."
        )
    return pipeline

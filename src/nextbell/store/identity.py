"""Which instrument and which model a logged forecast belongs to."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Self

# The settings that make one model another. More data, or a refit, does not.
MODEL_KEYS = (
    "target", "features", "denoiser", "cross_section", "scaler", "feature_selector", "row_filter",
    "calibration", "model", "tuner", "window", "validation", "levels", "issued", "seed",
)  # fmt: skip
PLACES = ("path", "file", "device", "about")  # Where things are, and notes, change no forecast.


@dataclass(frozen=True)
class Identity:
    """What a track record is the record of.

    Attributes:
        instrument: The dataset's ticker, or else its name.
        model: The model's class and a digest of the settings, such as `Tabular-3f2a9c1b`.
    """

    instrument: str
    model: str

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> Self:
        """The identity of the run with this configuration."""
        dataset = config.get("dataset") or {}
        file = PurePath(str(dataset.get("path") or "prices")).stem
        settings = _without_places({key: config.get(key) for key in MODEL_KEYS})
        digest = hashlib.sha256(json.dumps(settings, sort_keys=True, default=str).encode())
        kind = (settings.get("model") or {}).get("_target_", "model")
        instrument = str(dataset.get("ticker") or dataset.get("name") or file).strip()
        return cls(instrument, f"{kind}-{digest.hexdigest()[:8]}")


def _without_places(node: Any) -> Any:
    """Without `PLACES`, and with each class named alone, since it may move to another module."""
    if isinstance(node, list):
        return [_without_places(item) for item in node]
    if not isinstance(node, Mapping):
        return node
    return {
        str(key): re.split("[./]", str(value))[-1] if key == "_target_" else _without_places(value)
        for key, value in node.items()
        if key not in PLACES and value is not None
    }

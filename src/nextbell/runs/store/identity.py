"""Which instrument and which model a logged forecast belongs to."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePath
from pydoc import locate
from typing import Any, Self

from nextbell.core.class_names import TARGET, nodes
from nextbell.core.fingerprint import code_fingerprint
from nextbell.core.source_code import users_files
from nextbell.experiment.config.overrides import OPERATIONAL

# Every key makes one model another, except these. Stages hold the decomposition that they use.
NO_FORECAST = (*OPERATIONAL, "backtest", "portfolio", "decomposition", "tuned")
NOTES = ("about", "device", "workers")  # Likewise, among a stage's keys.
# Among a dataset's: which instrument it is, where its data ends, and how its files are written.
SAME_DATA = re.compile(r"name|ticker|path|end|rows|(\w+_)?(date_format|decimal|encoding)")
FILES = ("path", "file", "older_file", "members", "attributes")  # Their folder may move.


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
        """The identity of a run that is trained now, with this configuration.

        Whatever changes its forecasts changes it, the user's own code included, and newer data
        does not. A bundle stores it, and keeps it in every later release.
        """
        dataset = config.get("dataset") or {}
        counted = {key: value for key, value in config.items() if key not in NO_FORECAST}
        counted["dataset"] = {
            key: value
            for key, value in dataset.items()
            if value is not None and not SAME_DATA.fullmatch(key)
        }
        settings = {key: _settings(value) for key, value in counted.items()}
        if own_code := _own_code(counted):
            settings["code"] = own_code
        return cls.named(config, settings)

    @classmethod
    def in_format_3(cls, config: Mapping[str, Any]) -> Self:
        """The identity that releases 0.2.0 and 0.3.0 logged under. It must never change."""
        keys = (
            "target", "features", "denoiser", "cross_section", "scaler", "feature_selector",
            "row_filter", "calibration", "model", "tuner", "window", "validation", "levels",
            "issued", "seed",
        )  # fmt: skip
        return cls.named(config, _in_format_3({key: config.get(key) for key in keys}))

    @classmethod
    def named(cls, config: Mapping[str, Any], settings: Mapping[str, Any]) -> Self:
        """The configuration's instrument, and its model's class with a digest of `settings`."""
        dataset = config.get("dataset") or {}
        file = PurePath(str(dataset.get("path") or "prices")).stem
        instrument = str(dataset.get("ticker") or dataset.get("name") or file).strip()
        kind = _class_name((config.get("model") or {}).get(TARGET, "model"))
        digest = hashlib.sha256(json.dumps(settings, sort_keys=True, default=str).encode())
        return cls(instrument, f"{kind}-{digest.hexdigest()[:8]}")


def _settings(node: Any) -> Any:
    """What counts of a node. The order of named things does, since it is that of the columns."""
    if isinstance(node, list):
        return [_settings(item) for item in node]
    if not isinstance(node, Mapping):
        return node
    if TARGET not in node:
        return [[str(name), _settings(value)] for name, value in node.items()]
    settings = {str(key): _settings(value) for key, value in node.items() if key not in NOTES}
    for key in settings.keys() & FILES:
        settings[key] = _without_folders(settings[key])
    if str(node[TARGET]).startswith("nextbell"):
        settings[TARGET] = _class_name(node[TARGET])
    return settings


def _without_folders(files: Any) -> Any:
    if isinstance(files, list):
        return [_without_folders(file) for file in files]
    return PurePath(files).name if isinstance(files, str) else files


def _own_code(config: Mapping[str, Any]) -> list[str]:
    """A digest of each file of the user's that `config` runs, and of each class of a notebook's."""
    names = sorted({str(node[TARGET]) for node in nodes(config) if TARGET in node})
    digests = [code_fingerprint(locate(name)) for name in names if name.startswith("__main__.")]
    for package in dict.fromkeys(name.partition(".")[0] for name in names):
        for _, path in sorted(users_files(package).items()):
            digests.append(hashlib.sha256(b"\n".join(path.read_bytes().splitlines())).hexdigest())
    return digests


def _class_name(target: Any) -> str:
    """Without its module, since it may move to another."""
    return re.split("[./]", str(target))[-1]


def _in_format_3(node: Any) -> Any:
    if isinstance(node, list):
        return [_in_format_3(item) for item in node]
    if not isinstance(node, Mapping):
        return node
    return {
        str(key): _class_name(value) if key == TARGET else _in_format_3(value)
        for key, value in node.items()
        if key not in ("path", "file", "device", "about") and value is not None
    }

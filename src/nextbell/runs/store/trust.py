"""What a bundle may make nextbell import, call, fetch and write, unless its user trusts more.

nextbell's own classes declare what they reach (`core.storable`). The lists here are of other
libraries' classes, which cannot.
"""

import io
import json
import shlex
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
import yaml
from sklearn.base import BaseEstimator

from nextbell.core.class_names import TARGET, class_path, nodes
from nextbell.core.errors import UserError
from nextbell.core.storable import Download, Pretrained, Reach, Storable, Ticker
from nextbell.experiment.config.compose import conf_dir
from nextbell.runs.store.state import State

SCHEMA = "schema.json"
# scikit-learn's pipelines are left out, since their `memory` parameter reads pickles.
SCIKIT_LEARN = tuple(
    f"sklearn.{name}"
    for name in (
        "dummy", "ensemble", "linear_model", "multioutput", "naive_bayes", "neighbors",
        "preprocessing", "svm", "tree",
    )
)  # fmt: skip
BOOSTERS = {
    f"{prefix}{kind}"
    for prefix in (
        "catboost.CatBoost", "catboost.core.CatBoost", "lightgbm.LGBM", "lightgbm.sklearn.LGBM",
        "xgboost.XGB", "xgboost.sklearn.XGB",
    )
    for kind in ("Classifier", "Regressor")
}  # fmt: skip
# A booster may take numbers and these. Its other texts name files to use and machines to call.
BOOSTER_WORDS = {"boosting_type", "booster", "grow_policy", "objective", "loss_function",
                 "bootstrap_type", "tree_method", "class_weight", "auto_class_weights"}  # fmt: skip
VALUES = {
    *(f"builtins.{kind.__name__}" for kind in (bool, int, float, str, bytes, bytearray)),
    *(f"builtins.{kind.__name__}" for kind in (dict, list, set, tuple, slice, type(None))),
    *(f"numpy.{kind.__name__}" for kind in np.sctypeDict.values()),
    "collections.OrderedDict", "collections.defaultdict", "numpy.dtype", "numpy.ndarray",
    "numpy.random.mtrand.RandomState", "sklearn.tree._tree.Tree",
}  # fmt: skip
LOSSES = ("sklearn._loss.loss", "sklearn._loss.link", "sklearn._loss._loss", "_loss")
# The constructors of these read files, so they may only be restored.
RESTORED = {"lightgbm.basic.Booster", "xgboost.core.Booster", *BOOSTERS}
# The downloads that earlier releases shipped, as (file, URL).
FORMERLY_SHIPPED = [
    *(
        (f"factors/{series}.csv", f"https://fred.stlouisfed.org/graph/fredgraph.csv?id={series}")
        for series in ("DGS10", "DGS3MO", "DTWEXBGS", "DCOILWTICO", "VIXCLS", "DEXCHUS")
    ),
    (
        "factors/shiller_monthly.csv",
        "https://raw.githubusercontent.com/datasets/s-and-p-500/main/data/data.csv",
    ),
]

# Something that a bundle asks to do, and the word after --trust that allows it.
Request = tuple[str, str]


class Untrusted(UserError):
    """A bundle asks for something that its user has not agreed to."""


def check_config(config: Any, trusted: Sequence[str]) -> None:
    """Refuse a configuration that asks for more than `trusted` allows, before it is built."""
    if "${" in json.dumps(config):
        raise Untrusted("The bundle's configuration holds an interpolation, so it is refused.")
    _require(_requests(nodes(config), trusted), trusted)


def check_tuned(config: Any, settings: Iterable[tuple[str, Any]], trusted: Sequence[str]) -> None:
    """Refuse a tuned value that the configuration could not hold.

    Args:
        settings: Each dotted path into `config` with a value that tuning gave it, or may give it.
    """
    changed = []
    for path, value in settings:
        *outer, parameter = path.split(".")
        owner = _innermost_object(config, outer)
        # A wrapped estimator's parameter may be named on its wrapper, as in `model.C`.
        if parameter not in owner and isinstance(owner.get("estimator"), dict):
            owner = owner["estimator"]
        changed.append(owner | {parameter: value})
    _require(_requests(nodes(changed), trusted), trusted)


def check_state(state: State, trusted: Sequence[str]) -> None:
    """Refuse fitted state that asks for more than `trusted` allows, before it is restored."""
    _require(_requests(nodes(state.tree), trusted), trusted)
    if not state.foreign:
        return
    from skops.io import get_untrusted_types

    # Every node is looked at, since skops by itself trusts all of scikit-learn.
    schema = json.loads(zipfile.ZipFile(io.BytesIO(state.foreign)).read(SCHEMA))
    uses = {
        (f"{node['__module__']}.{node['__class__']}", str(node["__loader__"]))
        for node in nodes(schema)
        if "__loader__" in node
    }
    _require_classes({name for name, loader in uses if not _restorable(name, loader)}, trusted)
    unknown = set(get_untrusted_types(data=state.foreign))
    _require_classes(unknown - {name for name, _ in uses} - VALUES, trusted)


def reaches_of(name: str) -> tuple[Reach, ...]:
    """What the class with this import path declares, if it is one of nextbell's."""
    kind = _allowed(name)
    if kind and issubclass(kind, Storable):
        return kind.reaches
    return ()


def _innermost_object(config: Any, keys: Sequence[str]) -> dict[str, Any]:
    """The last node with a `_target_` on the way along `keys`; empty if there is none."""
    innermost: dict[str, Any] = {}
    node = config
    for key in keys:
        node = node.get(key)
        if not isinstance(node, dict):
            break
        if TARGET in node:
            innermost = node
    return innermost


def _requests(tree: Iterable[dict[str, Any]], trusted: Sequence[str]) -> Iterator[Request]:
    for node in tree:
        name = str(node.get(TARGET))
        if TARGET not in node or _within(name, trusted):
            continue
        module = name.rpartition(".")[0]
        if name not in BOOSTERS and not _allowed(name):
            yield f"load {name}", module
        elif "_args_" in node:
            yield f"give {name} unnamed arguments", module
        elif name in BOOSTERS:
            yield from ((f"set {key} of {name}", module) for key in _free_settings(name, node))
        else:
            for reach in reaches_of(name):
                yield from _beyond_shipped(reach, node)


def _free_settings(booster: str, node: Mapping[str, Any]) -> Iterator[str]:
    for key, value in node.items():
        plain = key in (TARGET, *BOOSTER_WORDS) or isinstance(value, int | float | None)
        if not plain or "machine" in key:
            yield key
    if booster.startswith("catboost") and node.get("allow_writing_files") is not False:
        yield "allow_writing_files"


def _beyond_shipped(reach: Reach, node: Mapping[str, Any]) -> Iterator[Request]:
    value = node.get(reach.parameter)
    if not value:
        return
    match reach:
        case Pretrained(parameter, known) if value not in known:
            yield f"load the {parameter} {value}", str(value)
        case Download(parameter, into):
            if (node.get(into), value) not in [*_shipped(into, parameter), *FORMERLY_SHIPPED]:
                yield f"download {value} to {node.get(into)}", str(value)
        case Ticker(parameter, into):
            if dict(_shipped(into, parameter)).get(node.get(into), value) != value:
                yield f"keep the prices of {value} as {node[into]}.csv", str(value)


def _restorable(name: str, loader: str) -> bool:
    """Whether skops may make this. It may make no stage of nextbell's, which would go unchecked."""
    module, _, attribute = name.rpartition(".")
    # Whichever class it names, skops makes a plain functools.partial.
    if loader == "PartialNode" or name in VALUES or (module in LOSSES and attribute[:1].isupper()):
        return True
    known = name in RESTORED or (_within(name, SCIKIT_LEARN) and _allowed(name))
    return bool(known) and loader == "ObjectNode"


def _allowed(name: str) -> type | None:
    """The class of that name, if it is a listed estimator, or nextbell's and made to be stored."""
    module, _, attribute = name.rpartition(".")
    packages = ("nextbell", *SCIKIT_LEARN)
    if not _within(module, packages) or {"__main__", "tests"} & set(module.split(".")):
        return None
    try:
        kind = getattr(import_module(module), attribute)
    except (ImportError, AttributeError):
        return None
    if not isinstance(kind, type) or not _within(kind.__module__, packages):
        return None
    is_network = "torch.nn.modules.module.Module" in map(class_path, kind.__mro__)
    if is_network or issubclass(kind, BaseEstimator | Storable):
        return kind
    return None


def _require_classes(names: set[str], trusted: Sequence[str]) -> None:
    refused = [name for name in sorted(names) if not _within(name, trusted)]
    _require([(f"load {name}", name.rpartition(".")[0]) for name in refused], trusted)


def _require(requests: Iterable[Request], trusted: Sequence[str]) -> None:
    refused = {what: word for what, word in requests if word not in trusted}
    if refused:
        flags = " ".join(dict.fromkeys(f"--trust {shlex.quote(w)}" for w in refused.values()))
        raise Untrusted(
            f"The bundle asks to {' and '.join(refused)}, which nextbell does not do by default. "
            f"If you trust whoever made the bundle, add {flags}."
        )


@cache
def _shipped(key: str, other: str) -> list[tuple[Any, Any]]:
    """The values of two keys wherever a shipped dataset or feature set has both."""
    files = [
        file for group in ("dataset", "features") for file in (conf_dir() / group).glob("*.yaml")
    ]
    shipped = nodes([yaml.safe_load(file.read_text("utf-8")) for file in files])
    return [(node[key], node[other]) for node in shipped if node.get(key) and node.get(other)]


def _within(name: str, modules: Sequence[str]) -> bool:
    return any(f"{name}.".startswith(f"{module}.") for module in modules)

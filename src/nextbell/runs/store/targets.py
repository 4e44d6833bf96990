"""A run's target in its folder.

A user's own target cannot be imported on a folder's word. Unless its class is loaded already, it is
restored as a stand-in: the built-in target that it extends, with what it gave when it was saved.
"""

import json
import sys
from collections.abc import Callable, Mapping
from dataclasses import asdict
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from nextbell.core.class_names import class_path, key_of, path_of
from nextbell.core.diagnostic import Diagnostic
from nextbell.core.errors import UserError
from nextbell.experiment.result import Result
from nextbell.runs.store import tables as diagnostics
from nextbell.runs.store.documents import from_fields
from nextbell.runs.store.state import restored_object
from nextbell.targets.base import Target
from nextbell.targets.metrics import Metric
from nextbell.targets.tables import DAY, Columns, columns_of

BUILT_IN = "nextbell.targets."
# A stand-in reads what it cannot compute from columns of the forecasts, whose names start so.
RECORDED = "recorded "
LOSS = f"{RECORDED}loss "
METRIC = f"{RECORDED}metric "
ROWS = f"{RECORDED}rows"
ATTRIBUTES = ("headline", "higher_is_better", "unit", "horizon", "delay", "title", "question")


class StandIn(Target):
    """What a user's target gave when its run was saved, in front of the target that it extends.

    Attributes:
        record: That, as `describe` wrote it.
    """

    record: dict[str, Any]

    def losses(self, table: Columns) -> dict[str, np.ndarray]:
        recorded = {k.removeprefix(LOSS): v for k, v in table.items() if k.startswith(LOSS)}
        return recorded or super().losses(table)

    def daily_losses(self, table: Columns) -> dict[str, np.ndarray]:
        if any(name.startswith(LOSS) for name in table):
            return Target.daily_losses(self, table)
        return super().daily_losses(table)

    def metrics(self, table: Columns) -> dict[str, float]:
        names = self.record["metrics"]
        own = self.record["own_metrics"]
        whole = ROWS in table and table[ROWS][0] == len(table[ROWS])
        if self.headline in own and not whole:
            raise UserError(
                f"The {self.headline} of {self.record['class']} on a part of a run's dates needs "
                "its code. Import that class in Python, and use nextbell.compare."
            )
        values = {}
        if len(own) < len(names):
            values.update(super().metrics(table))
        for name in own:
            values[name] = float(table[METRIC + name][0]) if whole else np.nan
        return {name: values[name] for name in names}

    def explain(self, metric: str) -> Metric:
        recorded = self.record["metrics"].get(metric)
        return from_fields(Metric, recorded) if recorded else super().explain(metric)

    def in_words(self, forecast: Mapping[str, Any]) -> str:
        return str(self.record["words"].get(_key(forecast)) or super().in_words(forecast))

    def figures(
        self, predictions: pd.DataFrame, baselines: Mapping[str, pd.DataFrame]
    ) -> list[Diagnostic]:
        return [diagnostics.restored(figure) for figure in self.record["figures"]]


def describe(result: Result) -> dict[str, Any]:
    """The target's entry in run.json: its built-in `class`, its `params`, and a user's `own`."""
    target = result.target
    base: Any = next(kind for kind in type(target).__mro__ if kind.__module__.startswith(BUILT_IN))
    params = {name: vars(target)[name] for name in base._get_param_names() if name in vars(target)}
    described: dict[str, Any] = {"class": key_of(class_path(base)), "params": params}
    if type(target) is base:
        return described
    if isinstance(target, StandIn):
        return described | {"own": target.record}
    own_params = target.get_params(deep=False)
    plain = json.loads(json.dumps(own_params, default=lambda _: None))
    record: dict[str, Any] = {
        "class": class_path(type(target)),
        "params": plain if repr(plain) == repr(own_params) else None,
        "attributes": {name: getattr(target, name) for name in ATTRIBUTES},
        "classes": list(getattr(target, "classes", ())),
        "metrics": {name: asdict(target.explain(name)) for name in result.scores.model},
        "words": {_key(row): target.in_words(row) for row in result.pending.to_dict("records")},
        "figures": [
            diagnostics.plain(figure)
            for figure in target.figures(result.predictions, result.baselines)
        ],
    }
    described["own"] = record
    stand_in = _stand_in(described)
    tables = [columns_of(table) for table in (result.predictions, *result.baselines.values())]
    inherited = _agreeing(lambda table: base.metrics(stand_in, table), target.metrics, tables)
    record["own_metrics"] = [name for name in result.scores.model if name not in inherited]
    losses = list(target.daily_losses(tables[0]))
    agreeing = _agreeing(stand_in.daily_losses, target.daily_losses, tables)
    record["own_losses"] = agreeing != losses or list(stand_in.daily_losses(tables[0])) != losses
    return described


def own_losses(
    target: Target, described: dict[str, Any], forecasts: Mapping[str, pd.DataFrame]
) -> dict[str, pd.DataFrame]:
    """For each source, each row's losses if a stand-in could not compute them; else nothing."""
    if not described.get("own", {}).get("own_losses"):
        return {}
    losses = {}
    for source, table in forecasts.items():
        columns = columns_of(table)
        by_day = target.daily_losses(columns)
        # A day's loss stands for each of its rows, since the tests work on days.
        losses[source] = pd.DataFrame({name: loss[columns[DAY]] for name, loss in by_day.items()})
    return losses


def restored(
    described: dict[str, Any],
    forecasts: dict[str, pd.DataFrame],
    losses: Mapping[str, pd.DataFrame],
    metrics: Mapping[str, Mapping[str, float]],
) -> tuple[Target, dict[str, pd.DataFrame]]:
    """The target, and `forecasts` with the columns that it needs if it is a stand-in.

    Args:
        described: What `describe` gave.
        forecasts: Each source's scored forecasts.
        losses: What `own_losses` gave.
        metrics: Each source's metrics.
    """
    record = described.get("own")
    if not record:
        return _built_in(described)(**described["params"]), forecasts
    loaded = _already_loaded(record)
    if loaded:
        return loaded, forecasts
    completed = {}
    for source, table in forecasts.items():
        columns = {METRIC + name: metrics[source].get(name) for name in record["own_metrics"]}
        if columns:
            table = table.assign(**columns, **{ROWS: len(table)})
        if losses:
            table = table.join(losses[source].add_prefix(LOSS))
        completed[source] = table
    return _stand_in(described), completed


def _built_in(described: dict[str, Any]) -> type[Target]:
    module, _, name = path_of(described["class"]).rpartition(".")
    kind: Any = getattr(import_module(module), name) if module.startswith(BUILT_IN) else object
    if not issubclass(kind, Target):
        raise TypeError(f"{described['class']} is not a target")
    return kind


def _already_loaded(record: dict[str, Any]) -> Target | None:
    module, _, name = record["class"].rpartition(".")
    if module not in sys.modules or record["params"] is None:
        return None
    kind = vars(sys.modules[module]).get(name)
    if not isinstance(kind, type) or not issubclass(kind, Target):
        return None
    if not set(record["params"]) <= set(kind._get_param_names()):
        return None
    return kind(**record["params"])


def _stand_in(described: dict[str, Any]) -> Target:
    record = described["own"]
    base = _built_in(described)
    attributes = {name: record["attributes"][name] for name in ATTRIBUTES}
    attributes |= {"record": record, "classes": tuple(record["classes"]), "__module__": __name__}
    kind = type(record["class"].rpartition(".")[2], (StandIn, base), attributes)
    stand_in: Target = restored_object(kind, record["attributes"] | described["params"])
    return stand_in


def _agreeing(
    inherited: Callable[[Columns], Mapping[str, Any]],
    real: Callable[[Columns], Mapping[str, Any]],
    tables: list[dict[str, np.ndarray]],
) -> list[str]:
    """The names of the values that the built-in target gives as the user's does, on all tables."""
    try:
        pairs = [(inherited(table), real(table)) for table in tables]
    except (KeyError, ValueError, TypeError, IndexError):  # It needs columns that these lack.
        return []
    return [
        name
        for name in pairs[0][0]
        if all(name in b and np.array_equal(a[name], b[name], equal_nan=True) for a, b in pairs)
    ]


def _key(forecast: Mapping[str, Any]) -> str:
    return f"{forecast.get('date')} {forecast.get('ticker', '')}"

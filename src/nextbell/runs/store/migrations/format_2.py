"""From format 2, which nextbell 0.2.0 wrote, to format 3."""

from dataclasses import asdict
from typing import Any

from nextbell.core.class_names import TARGET, key_of, nodes
from nextbell.core.rounding import TOLERANCE
from nextbell.data.universe import Universe
from nextbell.forecaster.chain import Forecaster
from nextbell.models.base import Model
from nextbell.models.ensemble import Ensemble
from nextbell.runs.store.identity import Identity
from nextbell.runs.store.migrations.stored import StoredBundle, StoredRun
from nextbell.runs.store.portable import completed
from nextbell.runs.store.state import State

ADDED_FILES = ("positions.csv", "trades.csv", "regimes.csv", "source/command.txt", "source/**/*")


def run(stored: StoredRun) -> None:
    """A run's records are as they were."""


def bundle(stored: StoredBundle) -> None:
    """State in the configuration what format 2 did without being told."""
    stored.about["identity"] = asdict(Identity.in_format_3(completed(stored.about["config"])))
    for node in nodes(stored.about["config"]):
        if node.get(TARGET) == "nextbell:selection/TabNetRanker":
            node |= {"networks": 1, "noise": None}
    _without_updates(stored.about["config"])
    _with_exact_zeros(stored.about["config"])


def read_state(stored: StoredBundle) -> State:
    """The file is the same as today's."""
    return State.from_bytes(stored.files["state.npz"])


def state(stored: State) -> None:
    """The fitted models' settings follow the configuration's."""
    _without_updates(stored.tree)
    _with_exact_zeros(stored.tree)


def restored(fitted: Forecaster, universe: Universe) -> None:
    """State the last date that the model was trained on, which format 2 did not store.

    Only an ensemble, or a model with a `refit` of its own, was trained on the validation rows too.
    """
    model = fitted.model_
    refits = isinstance(model, Ensemble) or (model and type(model).refit is not Model.refit)
    rows = fitted.valid_rows_ if fitted.refit_on_validation and refits else fitted.learn_rows_
    fitted.labelled_through_ = universe.dates[universe.sample_days[rows.max()]].isoformat()


def _with_exact_zeros(tree: Any) -> None:
    """Two means of a young stock's same bars were equal, until format 3 rounded them apart."""
    for node in nodes(tree):
        if key_of(str(node.get(TARGET))) == "nextbell:features/Styles":
            node["tolerance"] = TOLERANCE


def _without_updates(tree: Any) -> None:
    """No network learned from the validation rows."""
    for node in nodes(tree):
        if key_of(str(node.get(TARGET))) == "nextbell:training/Trainer":
            node["update_epochs"] = 0

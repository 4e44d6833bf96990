"""From format 3, which nextbell 0.3.0 wrote, to format 4."""

from typing import Any

from nextbell.core.class_names import TARGET, key_of, nodes
from nextbell.runs.store.migrations.stored import StoredBundle, StoredRun
from nextbell.runs.store.state import State

ADDED_FILES = ("baselines.parquet", "positions.parquet", "trades.parquet")
OWN_PRICES = ("File", "InMemory", "UniverseFiles", "InMemoryUniverse")
NETWORK = "nextbell:models/Network"
CLASS_LOSSES = ("binary_crossentropy", "hinge", "squared_hinge")
WITH_TOLERANCE = (
    "nextbell:features/Formulas", "nextbell:features/Alpha158", "nextbell:features/Candles",
    "nextbell:features/Styles", "nextbell:forecaster/CrossSectionalRank",
    "nextbell:forecaster/CrossSectionalZscore", "nextbell:forecaster/Neutral",
    "nextbell:targets/Rank",
)  # fmt: skip


def run(stored: StoredRun) -> None:
    """A run's records are as they were."""


def bundle(stored: StoredBundle) -> None:
    """State in the configuration what format 3 did without being told."""
    _with_bars_as_read(stored)
    _without_tolerance(stored.about["config"])
    _with_fitting_losses(stored)
    _with_plain_intervals(stored.about["config"])
    _without_shapes(stored.about["config"])
    stored.about["config"]["backtest"]["room"] = 0.0  # Its orders spent all the cash.
    _with_holding_of_horizon(stored.about["config"])


def _with_holding_of_horizon(config: dict[str, Any]) -> None:
    """The optimiser's `holding` counted as at least the horizon."""
    portfolio = config.get("portfolio") or {}
    if portfolio.get(TARGET) == "nextbell:portfolio/Optimized":
        horizon = config["target"].get("horizon") or 1
        portfolio["holding"] = max(portfolio.get("holding", 5), horizon)
        portfolio.setdefault("max_active", None)


def _with_bars_as_read(stored: StoredBundle) -> None:
    """Formulas saw the level of the bars, and a volume in lots was not turned into shares."""
    stored.about["quoted_levels"] = False
    dataset = stored.about["config"].get("dataset") or {}
    if dataset.get(TARGET) in [f"nextbell:sources/{name}" for name in OWN_PRICES]:
        dataset["volume_unit"] = 1


def _with_fitting_losses(stored: StoredBundle) -> None:
    """For numbers, the name of any loss for classes meant the squared error."""
    config = stored.about["config"]
    numbers = (config["target"].get("about") or {}).get("estimator") == "Regressor"
    for node in nodes([config, stored.about["tuned"]]):
        kind = node.get(TARGET)
        if kind == "nextbell:models/PerComponent":
            for inner in nodes(node["member"]):
                _replace_class_losses(inner)
        # The default served a user's own target too, which need not say what its labels are.
        is_default = kind == NETWORK and node.get("loss") == CLASS_LOSSES[0]
        if is_default or (numbers and kind in (NETWORK, None)):
            _replace_class_losses(node)


def _replace_class_losses(node: dict[str, Any]) -> None:
    """In a network's settings, in a search's space, or in its winning values."""
    for key, value in node.items():
        if str(key).rpartition(".")[2] != "loss":
            continue
        if isinstance(value, list):
            others = [loss for loss in value if loss not in (*CLASS_LOSSES, "auto")]
            node[key] = value if others == value else ["auto", *others]
        elif value in CLASS_LOSSES:
            node[key] = "auto"


def state(stored: State) -> None:
    """The fitted state follows the configuration."""
    _without_tolerance(stored.tree)
    for node in nodes(stored.tree):
        is_network = key_of(str(node.get(TARGET))) == NETWORK
        if is_network and (node.get("loss") == CLASS_LOSSES[0] or not node.get("classifies_")):
            _replace_class_losses(node)
    _with_plain_intervals(stored.tree)
    _without_shapes(stored.tree)


def _with_plain_intervals(tree: Any) -> None:
    """Intervals rested on the validation rows alone."""
    for node in nodes(tree):
        if key_of(str(node.get(TARGET))) == "nextbell:targets/Calibrator":
            node["adaptive"] = False


def _without_tolerance(tree: Any) -> None:
    """Numbers that differed only by rounding were ranked apart."""
    for node in nodes(tree):
        if key_of(str(node.get(TARGET))) in WITH_TOLERANCE:
            node.setdefault("tolerance", 0.0)


def _without_shapes(tree: Any) -> None:
    """TabNet's selector read each input as it was, and always kept the best `keep`."""
    for node in nodes(tree):
        if key_of(str(node.get(TARGET))) == "nextbell:selection/TabNetRanker":
            node |= {"degree": None, "significance": None}

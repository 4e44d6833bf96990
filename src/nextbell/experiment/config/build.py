"""From a settled configuration to the objects of a run."""

from typing import Any

import pandas as pd
from omegaconf import DictConfig

from nextbell.core.cache import Cache
from nextbell.core.class_names import TARGET
from nextbell.core.errors import UserError
from nextbell.data.universe import Universe
from nextbell.experiment.config.checks import CHAIN_KEYS, CHAIN_STAGES
from nextbell.experiment.config.compose import Config, arm_of
from nextbell.experiment.config.datasets import data_dir, load_universe
from nextbell.experiment.config.instantiate import build
from nextbell.experiment.config.overrides import typed
from nextbell.experiment.config.settings import Settings
from nextbell.experiment.config.trading import backtest_of
from nextbell.experiment.result import Origin
from nextbell.experiment.setup import Setup, switches
from nextbell.forecaster.chain import Forecaster
from nextbell.forecaster.sources import supplied
from nextbell.tuning.tuner import Tuner


def build_setup(config: Config, universe: Universe | None = None) -> Setup:
    """The objects of a run, from its settled configuration.

    Args:
        config: The settled configuration.
        universe: The bars to use; by default the dataset's. Side data that it lacks is loaded too.
    """
    if universe is None:
        universe = load_universe(config)
    lookahead = switches(config["lookahead"])
    keys = {key: config[key] for key in CHAIN_KEYS}
    target = build(config, "target")
    model = build(config, "model")
    Forecaster(target, model).check_model_suits_target()  # Before the other stages' slow imports.
    others = {key: build(config, key) for key in CHAIN_STAGES}
    forecaster = Forecaster(target, model, **others, **keys).using(Cache(config["cache_dir"]))
    tuner = _tuner(config)
    feature_sets = [one for chain in tuner.candidates(forecaster) for one in chain.readers()]
    backtest = backtest_of(config)
    feature_sets += backtest.readers()
    universe = supplied(universe, feature_sets, data_dir(config), "revisions" in lookahead)
    return Setup(universe, forecaster, build(config, "split"), tuner, backtest, lookahead)


def refuse_seen_dates(setup: Setup, through: str) -> None:
    """Refuse to test tuned values on dates that helped to choose them, in any dataset.

    Args:
        setup: The run. One with look-ahead is marked as such, and may do so.
        through: The date of the last bar that the search saw, in ISO form; empty if there was none.
    """
    if not through or setup.lookahead:
        return
    dates = setup.universe.dates
    first = dates[setup.split.test_rows(setup.universe)[0]]
    last_seen = pd.Timestamp(through)
    if first > last_seen:
        return
    remedy = "Search again, with a split.test_start that is no later than this run's."
    unseen = dates[dates.normalize() > last_seen]
    if len(unseen):
        remedy = f"Set split.test_start={unseen[0]:%Y-%m-%d}, or search again on earlier dates."
    raise UserError(
        f"The search of tuned= saw the dates up to {last_seen:%Y-%m-%d}, and this run would test "
        f"its winner on {setup.universe.name} from {first:%Y-%m-%d}. {remedy}"
    )


def _tuner(config: Config) -> Tuner:
    node = dict(config["tuner"])
    variants = node.pop("variants", None)
    tuner = build({"tuner": node}, "tuner")
    if "space" in tuner.get_params() and not tuner.space:
        tuner.space = config["model"].get("space")
    if variants:
        tuner.variants = [one | {"stages": _stages(one["stages"])} for one in variants]
    return tuner


def _stages(nodes: Config) -> dict[str, Any]:
    """A variant's stages as objects. A plain setting, such as `window`, stays as it is."""
    return {key: nodes[key] if key in CHAIN_KEYS else build(nodes, key) for key in nodes}


def origin_of(cfg: DictConfig, config: Config, job: str) -> Origin:
    """The record of the configuration behind a run, which is stored with its result.

    Args:
        cfg: The configuration as Hydra composed it.
        config: The settled configuration.
        job: The job's digest.
    """
    settings = Settings.of(cfg)
    idle = {key: why for key, why in settings.idle.items() if key in settings.asked}
    reference = config["reference"] or {}
    if not isinstance(reference, dict):
        reference = {"arm": reference}
    choices = {k: str(v) for k, v in cfg.hydra.runtime.choices.items() if v and "hydra" not in k}
    options = [key for one in config["tuner"].get("variants", [])[:1] for key in one["options"]]
    searched = [key for key in options if not key.endswith(TARGET)]
    choices |= {"features": "+".join(config.get("features") or {})}
    return Origin(
        job=job,
        arm=arm_of(cfg),
        seed=config["seed"],
        overrides=typed(cfg.hydra.overrides.task),
        choices=choices | dict.fromkeys(searched, "searched"),
        reference={key: str(value) for key, value in reference.items()},
        config=config,
        asked=settings.asked,
        idle=dict.fromkeys(settings.lacking, "the chosen options lack it") | idle,
        sources=settings.files,
        tuned=settings.tuned,
        tuned_trials=settings.tuned_trials,
        tuned_through=settings.tuned_through,
    )

"""A run from objects, without a configuration."""

from dataclasses import replace

import pandas as pd

from nextbell.api.frames import INSTRUMENT, UNIVERSE, as_frame, dataset_node
from nextbell.api.parameters import in_words, is_seed, parameters_of
from nextbell.api.runs import Run, tested
from nextbell.core.cache import Cache
from nextbell.core.findings import Code, Finding
from nextbell.core.fingerprint import value_fingerprint
from nextbell.data.datasets.base import default_data_dir
from nextbell.data.market import Market
from nextbell.data.universe import Universe
from nextbell.experiment.config.instantiate import build
from nextbell.experiment.evaluation.splits import WalkForward
from nextbell.experiment.result import Origin
from nextbell.experiment.run import code_digest, data_digest, source_digests
from nextbell.experiment.setup import Setup
from nextbell.forecaster.chain import Forecaster
from nextbell.forecaster.sources import supplied
from nextbell.portfolio.backtest import Backtest
from nextbell.runs.comparison.arms import PARAMETERS
from nextbell.tuning.tuner import Tuner

OPTIONAL_STAGES = ("features", "denoiser", "cross_section", "scaler", "feature_selector")


def run(
    prices: pd.DataFrame | pd.Series | Market | Universe,
    forecaster: Forecaster,
    split: WalkForward | None = None,
    tuner: Tuner | None = None,
    calendar: str | None = None,
    backtest: Backtest | None = None,
    name: str | None = None,
) -> Run:
    """Test a forecaster that you built from objects. `train` does the same from overrides.

    Runs that differ only in their stages' `seed` or `random_state` are one row of a comparison.

    Args:
        prices: A table that is read by the same rules as a price file. One with several tickers
            is a universe. A `Market` or a `Universe` is taken as it is.
        forecaster: It is copied, and stays unfitted.
        split: By default the last quarter of the dates is tested, with a refit each year.
        tuner: Searches for parameters within each fold's past.
        calendar: The exchange's name in exchange-calendars, such as XNYS.
        backtest: The costs and rules of trading.
        name: What reports call the instrument.

    Example:
        >>> from sklearn.linear_model import LogisticRegression
        >>> features = [nextbell.Returns()]
        >>> forecaster = nextbell.Forecaster(nextbell.Direction(), LogisticRegression(), features)
        >>> nextbell.run(prices, forecaster).metrics.index[0]
        'model'
    """
    if isinstance(prices, Market | Universe):
        universe = Universe.of(prices)
        node = INSTRUMENT if universe.single else UNIVERSE
        dataset = node | {"name": prices.name, "calendar": prices.calendar}
    else:
        frame = as_frame(prices)
        dataset = dataset_node(frame, name) | {"calendar": calendar}
        universe = build({"dataset": dataset}, "dataset").load_from(frame)
    forecaster = forecaster.fresh().using(forecaster.cache or Cache())
    backtest = backtest or Backtest()
    universe = supplied(universe, forecaster.readers() + backtest.readers(), default_data_dir())
    setup = Setup(universe, forecaster, split or WalkForward(), tuner or Tuner(), backtest)
    parameters = parameters_of(setup)
    seeds = {key: value for key, value in parameters.items() if is_seed(key, value)}
    method = {key: value for key, value in parameters.items() if key not in seeds}
    del seeds["seed"]  # The forecaster's own is only for its test noise.
    ordered = [seeds[key] for key in sorted(seeds, key=_model_first)]
    stage_seeds = [int(seed) for seed in ordered if seed is not None]

    words = {key: in_words(value) for key, value in method.items()}
    words |= {"dataset": universe.name, "model": _model_name(forecaster.model)}
    origin = Origin(
        arm=value_fingerprint(universe.name, method),
        seed=[*stage_seeds, forecaster.seed][0],
        data=data_digest(setup.universe),
        code=code_digest(setup),
        choices={"model": words["model"]},
        config={"dataset": dataset, "data_dir": None, PARAMETERS: words},
        sources=source_digests(setup),
        asked=[name for name in OPTIONAL_STAGES if getattr(forecaster, name)],
    )
    return _identified(tested(setup, origin, with_bundle=True), forecaster, stage_seeds)


def _model_first(key: str) -> bool:
    return not key.startswith("model.")


def _model_name(model: object) -> str:
    """That of a class or a function, or else of the model's class."""
    return str(getattr(model, "__name__", type(model).__name__))


def _identified(result: Run, forecaster: Forecaster, stage_seeds: list[int]) -> Run:
    """`result` with its job's digest, so that one fit that was made twice is not two seeds."""
    seed = forecaster.seed
    warnings = result.warnings
    if result.random and not forecaster.test_noise:
        if seed and seed not in stage_seeds:
            words = (
                f"Forecaster(seed={seed}) did nothing: it seeds only test_noise. Give the model "
                f"its own, as in Network(Net, Trainer(seed={seed})) or random_state={seed}."
            )
            warnings = (Finding(words, Code.IDLE_SETTING, settings=["seed"]), *warnings)
        seed = 0
    origin = result.origin
    job = value_fingerprint(origin.arm, origin.data, stage_seeds, seed, result.predictions)
    return replace(result, origin=replace(origin, job=job), warnings=warnings)

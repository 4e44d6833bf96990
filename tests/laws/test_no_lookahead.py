"""Law 1: replace all that follows a time, and the forecasts issued up to it do not change."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from nextbell import FeatureSet
from nextbell.data.datasets.csi300 import Csi300
from nextbell.data.datasets.fixed import StockNet
from nextbell.data.datasets.simulation import another_future, simulate
from nextbell.data.datasets.yahoo import Yahoo
from nextbell.data.rows import Rows
from nextbell.experiment.config.build import build, build_setup
from nextbell.experiment.config.compose import compose, conf_dir, options, settle
from nextbell.experiment.evaluation.verdict import Provenance
from nextbell.experiment.leakage import run_checks
from nextbell.experiment.leakage.switches import rewrite
from nextbell.experiment.loop import walk
from nextbell.experiment.setup import SWITCHES
from nextbell.targets.base import labels_of

NOT_STAGES = {"hydra", "parts", "tracker", "budget"}
GROUPS = sorted({one.name for one in conf_dir().iterdir() if one.is_dir()} - NOT_STAGES)
OPTIONS = [f"{group}={name}" for group in GROUPS for name in options(group)]
REAL = Yahoo | StockNet | Csi300
DATES = pd.bdate_range("2005-01-03", periods=600)
# What an option needs besides the cheap chain, by the start of its name.
MANY = ["dataset=planted_universe", "dataset.stocks=10", "dataset.rows=450"]
RANKING_FEATURES = "[candles,unranked_candles,styles,activity,context,naive_styles]"
COMPANIONS = {
    "dataset=universe": ["dataset.path={folder}/stocks.csv"],
    "dataset=yahoo_universe": ["dataset.tickers=[AAA,BBB]", "data_dir={folder}"],
    "dataset=csi300": [
        "dataset.draw=8",
        "dataset.draw_date=2012-01-01",
        "dataset.start=2012-01-01",
        "dataset.end=2014-01-01",
    ],
    "dataset=planted_universe": MANY[1:],
    "cross_section=neutral": [
        *MANY,
        "target=rank",
        "cross_section.by=['Log($volume)']",
        "cross_section.apply_to=[features,labels,scores]",
    ],
    "features=formulas": [*MANY, "features.formulas.expressions.a=Mean(CSRank($volume), 5)"],
    "cross_section=": MANY,
    "target=rank": MANY,
    "decomposition=": ["features=components"],
    # Unscaled, its network is dead, and a constant forecast would show no look-ahead.
    "experiment=covid_ann_published": ["scaler=standard"],
    "features=none": ["denoiser=wavelet"],
    "features=columns": ["features.columns.names=[volume]"],
    "model=ranking_ensemble": ["features=[candles,styles]", "target=return"],
    "model=ranking_following": [*MANY, "target=rank", f"features={RANKING_FEATURES}"],
    "model=ranking_replaying": [*MANY, "target=rank", f"features={RANKING_FEATURES}"],
    "features=activity": MANY,
    "features=habits": MANY,
    "features=context": MANY,
    "model=cross_stock": MANY,
    "model=dae_lstm": ["split.step=10"],
    "model=har": ["target=volatility"],
    "dataset=csv": ["dataset.path={folder}/prices.csv"],
    "dataset=yahoo": ["dataset.ticker=dax", "dataset.calendar=XFRA"],
    "features=text": ["features.text.posts.file={folder}/posts.csv"],
    "features=cases": ["dataset=nifty", "dataset.start=2019-06-01", "dataset.end=2020-12-14"],
    "split=origins_published": ["dataset.rows=3200"],
    "split=origins": ["split.step=3"],
    "target=change_point": ["split.step=10"],
    "tuner=": ["window=2"],
    "arm=mixer": [
        "model=mixer",
        "features=[returns,text]",
        "features.text.posts.file={folder}/posts.csv",
    ],
    "denoiser=eemd_published": ["denoiser.trials=1", "denoiser.window=16", "dataset.rows=200"],
    "experiment=bert_bilstm": ["dataset.end=2014-10-01", "features.text.max_tokens=8"],
    "experiment=tablstm": ["dataset.end=2011-01-01"],
    "experiment=csi300_traded": [*MANY[:2], "dataset.rows=470", "split.test_start=null"],
    "experiment=csi300": [*MANY, "split.test_start=null"],
}
# Each experiment's data, simulated. A series of noise stands for any side data.
WALK = ["dataset=random_walk", "dataset.start=2005-01-03", "dataset.end=2007-04-01"]
STAND_INS = {
    "bert_bilstm": [*WALK, "features.text.max_tokens=8", "features.text.posts.file={posts}"],
    "covid_ann_published": [*WALK, *COMPANIONS["experiment=covid_ann_published"]],
    "dae_lstm_published": ["dataset=random_walk", "dataset.rows=3200"],
    "pre_open": [*WALK, "split.test_start=null"],
    "": WALK,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    simulate(DATES, seed=1).to_csv(folder / "prices.csv")
    stocks = {name: simulate(DATES, seed) for seed, name in enumerate(["AAA", "BBB"])}
    pd.concat(stocks, names=["ticker"]).to_csv(folder / "stocks.csv")
    (folder / "prices").mkdir()
    for name, bars in stocks.items():
        bars.to_csv(folder / "prices" / f"{name}.csv")
    rng = np.random.default_rng(0)
    times = DATES.tz_localize("UTC").repeat(2) + pd.to_timedelta(rng.integers(1, 24, 1200), "h")
    texts = rng.choice(["shares rally", "profit warning", "flat day", "new chief"], len(times))
    pd.DataFrame({"timestamp": times, "text": texts}).to_csv(folder / "posts.csv", index=False)
    figures = pd.DataFrame({"date": DATES, "figure": rng.normal(size=len(DATES))})
    figures.to_csv(folder / "side.csv", index=False)
    return folder


@pytest.fixture
def setup_with(request, cheap, folder):
    def setup_with(option):
        group = option.partition("=")[0]
        more = next((v for start, v in COMPANIONS.items() if option.startswith(start)), [])
        more = [one.format(folder=folder) for one in more]
        if group == "experiment":
            overrides = [option, "budget=smoke", *more]
        elif group == "arm":
            overrides = [option, "budget=smoke", "dataset=random_walk", "dataset.rows=600", *more]
        else:
            overrides = cheap(option, *more)
        config = settle(compose(overrides))
        sources = {
            key for one in (build(config, "features") or {}).values() for key in one.sources()
        }
        if "posts" in sources:
            request.getfixturevalue("encoder")
        if sources - {"posts"} or isinstance(build(config, "dataset"), REAL):
            request.getfixturevalue("real_data")
        if option == "model=chronos":
            request.getfixturevalue("chronos")
        return build_setup(config)

    return setup_with


def issued_by(declared, time, check_batch=False):
    setup = rewrite(replace(declared, tuner=clone(declared.tuner)))
    folds = [fold for fold in setup.folds() if setup.universe.issues[fold.test_days[0]] <= time]
    steps = walk(setup, folds)
    if check_batch and not setup.lookahead:
        tested = Rows(setup.universe, steps[0].forecasts.index.to_numpy()[:40])
        assert run_checks.check_model(steps[0].fitted, tested) == Provenance()
    forecasts = pd.concat([step.forecasts for step in steps])
    rows = Rows(setup.universe, forecasts.index.to_numpy())
    forecasts.index = pd.MultiIndex.from_arrays([rows.days, *rows.tickers().values()])
    return forecasts[setup.universe.issues[rows.days] <= time].select_dtypes("number")


def same(ours, theirs):
    return ours.index.equals(theirs.index) and np.allclose(
        ours, theirs, rtol=1e-9, atol=0, equal_nan=True
    )


def labels_on(setup, day):
    on_that_day = setup.universe.sample_days == day
    return labels_of(setup.forecaster.target, setup.universe)[on_that_day]


def holds(setup):
    """Another future, and fewer rows, leave the past forecasts alone and the outcome open."""
    market, horizon = setup.universe, setup.forecaster.target.reach
    rows = setup.split.test_rows(market)
    setup = replace(setup, split=replace(setup.split, test_start=market.dates[rows[0]]))
    cut = rows[rows < rows[0] + 20][-1]
    time = market.issues[cut]
    futures = [replace(setup, universe=another_future(market, time, seed)) for seed in range(8)]
    last = rows[-1] if getattr(setup.split, "dates", None) else cut + horizon + 1
    shorter = replace(setup, universe=market.known_at(market.issues[last]))

    ours = issued_by(setup, time, check_batch=True)
    assert len(ours)
    rewritten = [rewrite(one) for one in futures]
    outcomes = {labels_on(one, cut).tobytes() for one in rewritten}
    tested = {any(cut in f.test_days for f in one.split.folds(one.universe)) for one in rewritten}
    return (
        same(ours, issued_by(futures[0], time))
        and same(ours, issued_by(shorter, time))
        and len(outcomes) > 1
        and tested == {True}
    )


@pytest.mark.parametrize("option", OPTIONS)
def test_an_option_keeps_the_law_unless_it_declares_look_ahead(option, setup_with):
    setup = setup_with(option)
    assert holds(setup) == (not setup.lookahead)


@pytest.mark.parametrize("name", [one for one in options("experiment") if "csi300" not in one])
def test_each_experiment_does_so_on_simulated_data_too(name, folder, request):
    data = next(lines for start, lines in STAND_INS.items() if name.startswith(start))
    data = [line.format(posts=folder / "posts.csv") for line in data]
    config = settle(compose([f"experiment={name}", "budget=smoke", *data]))
    for key, one in (build(config, "features") or {}).items():
        if "posts" in one.sources():
            request.getfixturevalue("encoder")
        elif one.sources():
            series = {"file": str(folder / "side.csv"), "columns": ["figure"], "lag": "1 day"}
            series |= {"_target_": "nextbell.data.series.SideSeries", "revised": False}
            side = {"_target_": "nextbell.features.side.SideFeatures", "series": {key: series}}
            config["features"][key] = side
    setup = build_setup(config)
    assert holds(setup) == (not setup.lookahead)


@pytest.mark.parametrize("switch", SWITCHES)
def test_each_switch_breaks_the_law(switch, setup_of, tmp_path):
    monthly = pd.date_range("2004-01-01", "2008-01-01", freq="MS")
    figures = np.random.default_rng(0).normal(size=len(monthly)).round(3)
    pd.DataFrame({"date": monthly, "figure": figures}).to_csv(tmp_path / "macro.csv", index=False)
    series = (
        f"{{_target_:nextbell.data.series.SideSeries,file:{tmp_path}/macro.csv,"
        "columns:[figure],frequency:month,lag:'20 days',revised:true}"
    )
    side = f"{{_target_:nextbell.features.side.SideFeatures,series:{{macro:{series}}}}}"
    chain = "denoiser=wavelet", "feature_selector=pca", "feature_selector.components=4"
    data = MANY if switch == "membership" else [f"+features.macro={side}"]
    if switch == "release_dates":
        data = [data[0].replace(",revised:true", "")]
    assert not holds(setup_of(*chain, "row_filter=small_moves", *data, f"lookahead=[{switch}]"))


@pytest.mark.parametrize(
    "overrides",
    [
        *(f"target={name} split.step=6" for name in options("target")),
        "model=lstm cross_section=rank target=rank",
        "denoiser=wavelet feature_selector=spearman",
        "model=arima",
        "model=lstm target=rank split.update_every=7",
        "model=mlp target=rank target.horizon=3 target.shorter=[1] split.update_every=7 "
        "model.trainer.replay=10",
        "model=lightgbm split.update_every=7 model.estimator.min_child_samples=2",
        "tuner=random",
    ],
)
def test_later_prices_and_later_membership_move_no_earlier_forecast(overrides, setup_of):
    stocks = "dataset.stocks=4" if "change_point" in overrides else MANY[1]
    assert holds(setup_of(MANY[0], stocks, MANY[2], *overrides.split()))


def test_a_stage_that_cheats_breaks_the_law(setup_of):
    class Tomorrow(FeatureSet):
        def transform(self, market):
            return market.close.pct_change().shift(-1).to_frame("tomorrow")

    setup = setup_of()
    assert holds(setup)
    setup.forecaster.features["cheat"] = Tomorrow()
    assert not holds(setup)

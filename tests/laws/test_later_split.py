"""Law 8: rescale each stock's adjusted prices and volumes, and with the quotes nothing changes."""

import numpy as np
import pandas as pd
import pytest

import nextbell
from nextbell.data.datasets.own import UniverseFiles
from nextbell.data.datasets.simulation import simulate_universe
from nextbell.experiment.config.build import build, build_setup
from nextbell.experiment.config.compose import compose, options, settle
from nextbell.features.formulas.feature_set import Formulas
from nextbell.features.formulas.operators import OPERATORS
from nextbell.forecaster.feature_table import block

DATES = pd.bdate_range("2019-06-03", periods=330)
PRICES = ["open", "high", "low", "close"]
CHAIN = "target=rank denoiser=none feature_selector=none model=ridge window=1 report=false"
LEVELS = "features=formulas", "features.formulas.expressions=['-CSRank($close)','Log($volume)']"
COMPANIONS = {
    "columns": ["features.columns.names=[close,volume]"],
    "formulas": LEVELS[1:],
    "components": ["decomposition=ssa"],
}


@pytest.fixture(scope="module")
def world():
    """Adjusted bars with their quoted close. Each stock has two dividends, and half a split."""
    bars, _ = simulate_universe(DATES, 8, 0, 0.3)
    rng = np.random.default_rng(0)
    for number, table in enumerate(bars.values()):
        steps = np.ones(len(table))
        steps[rng.choice(np.arange(20, len(table), 20), 3, False)] = (
            0.99,
            0.97,
            1 / (1 + number % 2),
        )
        table["quoted_close"] = table["close"] * steps.cumprod()
        table["volume"] = table["volume"] * steps.cumprod()
    return pd.concat(bars, names=["ticker"]).reset_index()


def served(world, folder, form, seed):
    """The overrides of a dataset whose vendor has rescaled each stock by a constant of its own."""
    rng = np.random.default_rng(seed)
    scales = world["ticker"].map({t: np.exp(rng.normal(0, 2)) for t in world["ticker"].unique()})
    table = world.assign(**world[PRICES].mul(scales, axis=0), volume=world["volume"] / scales)
    path, quotes = folder / f"{form}{seed}.parquet", folder / "quotes.parquet"
    world[["date", "ticker", "quoted_close"]].to_parquet(quotes)
    ratios = table["quoted_close"] / table["close"]
    if form == "raw":
        raw = table[PRICES].mul(ratios, axis=0)
        traded = (table["volume"] / ratios).round()
        table = table.assign(**raw, volume=traded, adj_close=table["close"])
    (table if form == "column" else table.drop(columns="quoted_close")).to_parquet(path)
    return {"path": str(path), "adjusted": form != "raw"} | (
        {"attributes": [str(quotes)]} if form == "attribute" else {}
    )


def overrides(dataset):
    return ["dataset=universe", *(f"dataset.{key}={value}" for key, value in dataset.items())]


@pytest.fixture(scope="module")
def copies(world, tmp_path_factory):
    folder = tmp_path_factory.mktemp("vendor")
    return [
        UniverseFiles(**served(world, folder, "attribute", seed)).load(folder) for seed in (1, 2)
    ]


@pytest.mark.parametrize("name", [one for one in options("features") if one != "none"])
def test_no_feature_set_changes(name, copies, cheap, request):
    for levels in ("false", "true"):
        lines = cheap(f"features={name}", f"levels={levels}", *COMPANIONS.get(name, []))
        config = settle(compose(lines))
        sets = build(config, "features").values()
        if any(one.sources() for one in sets):
            if any("posts" in one.sources() for one in sets):
                pytest.skip("reads posts, and no price")
            request.getfixturevalue("real_data")
        tables = []
        for universe in copies:
            setup = build_setup(config, universe)
            inputs = setup.forecaster.input_chain().unscaled(setup.universe).rows
            tables.append(inputs(np.arange(len(universe.sample_days))).values)
        np.testing.assert_allclose(*tables, rtol=1e-4, atol=1e-5)
        if not any(hasattr(one, "levels") for one in sets):
            break


def random_formula(rng, depth=3):
    if not depth:
        return rng.choice(["$open", "$high", "$low", "$close", "$close", "$volume", "95"])
    name = rng.choice([k for k, one in OPERATORS.items() if "group" not in one.parameters])
    numbers = {"bars": "3", "span": "6", "window": "8", "q": "0.3", "weight": "2"}
    given = [numbers.get(p) or random_formula(rng, depth - 1) for p in OPERATORS[name].parameters]
    return f"{name}({', '.join(given)})"


def values(universe, texts, since=0):
    formulas = Formulas({str(number): text for number, text in enumerate(texts)})
    return block("formulas", formulas.transform_panel, universe, since, formulas.lookback).values


@pytest.mark.parametrize("seed", range(3))
def test_no_random_formula_changes_or_reads_a_later_split(seed, copies):
    rng = np.random.default_rng(seed)
    texts = [random_formula(rng, rng.integers(1, 3)) for _ in range(60)]
    ours, theirs = (values(universe, texts) for universe in copies)
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)
    early = values(copies[0].known_at(copies[0].issues[150]), texts)
    np.testing.assert_array_equal(early, ours[: len(early)])


@pytest.mark.parametrize("since", [0, 200])
def test_a_formula_sees_the_days_quote_and_a_history_without_splits(since, world, copies):
    def wide(name):
        return world.pivot(index="date", columns="ticker", values=name)

    def own_mean(table):
        return table.apply(lambda column: column.dropna().rolling(30, min_periods=1).mean())

    quoted, ratios = wide("quoted_close"), wide("quoted_close") / wide("close")
    expected = {
        "$close": quoted,
        "$volume": wide("volume") / ratios,
        "Mean($close, 30)": own_mean(wide("close")) * ratios,
        "Mean(CSRank($close), 30)": own_mean(quoted.rank(axis=1, pct=True)),
    }
    universe = copies[0]
    ours = values(universe, expected, since)
    for column, table in enumerate(expected.values()):
        theirs = table.to_numpy()[since:][universe.grid[since:] >= 0]
        np.testing.assert_allclose(ours[:, column], theirs, rtol=1e-6)


@pytest.mark.parametrize("form", ["attribute", "column", "raw"])
def test_no_forecast_position_or_order_changes(form, world, tmp_path):
    tables = []
    for seed in (1, 2):
        dataset = served(world, tmp_path, form, seed)
        run = nextbell.train(*CHAIN.split(), *LEVELS, *overrides(dataset), "backtest.capital=1e7")
        held = pd.DataFrame({"ticker": ["S0001"], "shares": [500]})
        orders = run.orders(held, 1e6, prices=dataset["path"])
        tables.append([run.predictions, run.positions, run.trades, orders])
    for ours, theirs in zip(*tables, strict=True):
        assert len(ours)
        pd.testing.assert_frame_equal(ours, theirs, rtol=1e-5, atol=1e-6)


def test_without_quotes_a_level_gets_no_verdict_and_a_ratio_does(world, tmp_path):
    dataset = overrides(served(world, tmp_path, "none", 1))
    level = nextbell.train(*CHAIN.split(), *LEVELS, *dataset)
    ratio = nextbell.train(*CHAIN.split(), "features=[returns,candles]", *dataset)
    assert "levels hold the future" in level.scores.verdict
    assert "levels hold the future" not in ratio.scores.verdict
    both = "features.formulas.expressions=['-CSRank($close)','$close/$open']"
    screen = nextbell.factors("features=formulas", both, *dataset, horizons=[1])
    unjudged = screen.table["factor"][screen.table["p_corrected"].isna()]
    assert list(unjudged) == ["-CSRank($close)"]
    assert "quoted_close" in screen.warnings[0]

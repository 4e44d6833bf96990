"""The test across datasets, on markets that share a factor, and have holidays of their own."""

from dataclasses import replace

import numpy as np
import pandas as pd

from nextbell.experiment.evaluation.comparison import against_reference
from nextbell.numerics.stats.seeds import SeededLoss
from nextbell.runs.comparison.overall import DatasetLosses, across_datasets

DATES = pd.bdate_range("2020-01-01", periods=500)


def study(seed, gain=0.0, shared=0.8, markets=6, seeds=1):
    """Two methods' errors of direction. Their calls share as much as the markets' moves do.

    `gain` is the share of the dates on which ours knows the outcome. Every other market meets the
    factor a date late, as one that closes earlier does.
    """
    rng = np.random.default_rng(seed)
    factors = dict(zip(("move", "ours", "rival"), rng.normal(size=(3, len(DATES))), strict=True))

    def signs(name, market):
        own = rng.normal(size=(len(DATES), 1 if name == "move" else seeds))
        common = np.roll(factors[name], market % 2)[:, None]
        return shared**0.5 * common + (1 - shared) ** 0.5 * own > 0

    datasets = []
    for market in range(markets):
        is_open = rng.random(len(DATES)) > 0.04
        is_open[: 20 * market] = False
        truth = signs("move", market)
        errors = {name: signs(name, market) != truth for name in ("ours", "rival")}
        errors["ours"] &= rng.random((len(DATES), 1)) >= gain
        losses = {
            name: SeededLoss.of(pd.DataFrame(wrong[is_open], dtype=float), 1, random=seeds > 1)
            for name, wrong in errors.items()
        }
        datasets.append(DatasetLosses(DATES[is_open], 1, losses))
    return datasets


def rejects(datasets):
    return across_datasets(datasets, "rival").at["ours", "p_holm"] < 0.05


def in_other_years(datasets):
    """As a test would see them that took the markets to be independent."""
    shifts = pd.to_timedelta(1000 * np.arange(len(datasets)), "D")
    return [replace(one, dates=one.dates + by) for one, by in zip(datasets, shifts, strict=True)]


def test_without_a_signal_it_rejects_no_more_than_chance_and_ignoring_the_dates_would():
    studies = [study(seed, markets=4) for seed in range(400)]
    assert np.mean([rejects(one) for one in studies]) <= 0.06
    assert np.mean([rejects(in_other_years(one)) for one in studies[:100]]) > 0.1


def test_it_finds_a_small_gain_that_a_single_market_seldom_shows():
    studies = [study(seed, gain=0.08, shared=0.3, markets=10) for seed in range(20)]
    alone = [against_reference(one[0].losses, "rival", 1).at["ours", "p_holm"] for one in studies]
    assert np.mean([rejects(one) for one in studies]) >= 0.8
    assert np.mean(np.array(alone) < 0.05) <= 0.4


def test_every_dataset_counts_alike_whatever_its_scale_and_its_length():
    def dataset(dates, rival, ours):
        means = {"rival": rival, "ours": ours}
        losses = {name: SeededLoss(np.full(dates, mean)) for name, mean in means.items()}
        return DatasetLosses(DATES[:dates], 1, losses)

    table = across_datasets([dataset(500, 1000.0, 1100.0), dataset(50, 0.1, 0.07)], "rival")
    assert np.isclose(table.at["ours", "change"], (10 - 30) / 2)


def test_the_luck_of_seeds_is_no_gain_on_however_many_markets():
    def lucky(seed):
        rng = np.random.default_rng(seed)
        luck = {name: rng.normal(0, 0.05, 3) for name in ("ours", "rival")}
        datasets = []
        for _ in range(3):
            tables = {
                k: pd.DataFrame(rng.normal(1 + own, 0.1, (200, 3))) for k, own in luck.items()
            }
            losses = {name: SeededLoss.of(table, 1) for name, table in tables.items()}
            datasets.append(DatasetLosses(DATES[:200], 1, losses))
        return datasets

    assert sum(rejects(lucky(seed)) for seed in range(20)) <= 3

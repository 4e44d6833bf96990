from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from nextbell.experiment.result import Origin
from nextbell.experiment.run import evaluate
from nextbell.runs.comparison.columns import RUN_COLUMNS, Column, csv_columns
from nextbell.runs.comparison.leaderboard import standings
from nextbell.runs.comparison.periods import by_period
from nextbell.runs.report import board_warnings, boards
from nextbell.targets.metrics import Metric


@pytest.fixture(scope="module")
def walk(setup_of):
    return evaluate(setup_of("dataset.rows=1600"))


def named(run, seed=0, **settings):
    arm = str(sorted(settings.items()))
    return replace(run, origin=Origin(f"{arm}{seed}", arm, seed, settings))


def saying(run, y_pred):
    table = run.predictions.assign(y_pred=y_pred, probability=0.4 + 0.2 * y_pred)
    return replace(run, predictions=table)


def wrong_on(run, rows):
    """Right on every date but those at `rows`."""
    y_pred = run.predictions["y_true"].to_numpy().copy()
    y_pred[rows] ^= 1
    return saying(run, y_pred)


def guesses(run, count):
    coins = np.random.default_rng(0).integers(2, size=(count, len(run.predictions)))
    return [named(saying(run, one), model=f"coin{i}") for i, one in enumerate(coins)]


def from_row(run, start):
    return replace(
        run,
        predictions=run.predictions[start:].reset_index(drop=True),
        baselines={k: one[start:].reset_index(drop=True) for k, one in run.baselines.items()},
    )


def test_seeds_give_one_row_with_their_mean_and_spread(walk):
    n = len(walk.predictions)
    runs = [named(wrong_on(walk, slice(k)), seed, model="a") for seed, k in enumerate((10, 20, 30))]
    (row,) = standings(runs)[0].table.to_dict("records")
    assert row["seeds"] == 3
    assert (row["accuracy"], row["accuracy_std"]) == pytest.approx((1 - 20 / n, 10 / n))


@pytest.mark.parametrize("values", [("2", "4", "16"), ("1e-05", "0.0003", "0.01")])
def test_the_least_of_a_sweeps_numbers_is_its_reference(walk, values):
    runs = [named(wrong_on(walk, slice(k)), size=value) for k, value in enumerate(values)]
    (standing,) = standings(runs[::-1])
    assert standing.reference == values[0]


def test_arms_are_scored_on_their_common_dates(walk):
    long, short = wrong_on(walk, slice(100)), from_row(wrong_on(walk, slice(110)), 100)
    (standing,) = standings([named(long, model="long"), named(short, model="short")])
    n = len(walk.predictions) - 100
    assert list(standing.table["n_test"]) == [n, n]
    assert standing.table["accuracy"].to_dict() == pytest.approx({"long": 1, "short": 1 - 10 / n})


def test_the_best_of_40_on_a_random_walk_is_not_called_skilful(walk):
    (standing,) = standings(guesses(walk, 40))
    assert standing.table["accuracy"].iloc[0] > 0.54
    assert not standing.table["skill"].any()
    assert standing.verdict.startswith("No skill") and "40 configurations" in standing.verdict


def test_a_planted_signal_is_found_among_39_guesses(setup_of):
    learner = evaluate(setup_of("dataset=planted", "dataset.rows=3000"))
    (standing,) = standings([*guesses(learner, 39), named(learner, model="ridge")])
    assert list(standing.table.index[standing.table["skill"]]) == ["ridge"]
    assert standing.table["in_confidence_set"].loc["ridge"]
    assert standing.table["in_confidence_set"].sum() < 5


def test_a_second_market_is_a_second_chance_of_a_false_claim(walk):
    run = wrong_on(walk, slice(150))
    (alone,) = standings([named(run)])
    both = standings([named(run, dataset="a"), named(replace(run, dataset="b"), dataset="b")])
    expected = 2 * alone.table["p_value"].item()
    assert [one.table["p_corrected"].item() for one in both] == pytest.approx([expected] * 2)


def test_look_ahead_stands_apart_and_has_no_skill_however_well_it_scores(walk):
    peeking = replace(wrong_on(walk, slice(1)), lookahead=("denoiser",))
    honest, marked = standings([named(peeking, lookahead="[denoiser]"), named(walk)])
    assert (len(honest.table), len(marked.table)) == (1, 1)
    assert marked.table["accuracy"].item() > 0.99 and not marked.table["skill"].item()
    assert marked.verdict.startswith("LOOK-AHEAD") and "LOOK-AHEAD" not in honest.verdict


def test_other_prices_under_the_same_name_are_not_compared(walk):
    other = replace(walk, predictions=walk.predictions.assign(y_true=lambda t: 1 - t["y_true"]))
    assert len(standings([named(walk, model="a"), named(other, model="b")])) == 2


def test_changes_are_from_the_chosen_reference(walk):
    runs = [named(wrong_on(walk, slice(k)), model=name) for name, k in (("a", 10), ("b", 40))]
    (standing,) = standings(runs, {"model": "b"})
    assert standing.table.loc["a", "change"] == pytest.approx(-30 / len(walk.predictions))
    assert standing.reference_reason == "the configuration names it" and not standing.notices
    assert "model=c" in standings(runs, {"model": "c"})[0].notices[0]


def test_a_lower_error_ranks_first(setup_of):
    run = evaluate(setup_of("target=price"))
    off = replace(run, predictions=run.predictions.assign(y_pred=lambda t: 1.1 * t["y_pred"]))
    (standing,) = standings([named(off, model="a"), named(run, model="b")])
    assert list(standing.table.index) == ["b", "a"]


def test_the_order_of_the_runs_does_not_matter(walk):
    runs = guesses(walk, 4)
    assert standings(runs)[0].table.equals(standings(runs[::-1])[0].table)


@pytest.mark.parametrize("part", ["data", "code"])
def test_runs_on_other_data_or_code_are_not_seeds_of_one_configuration(walk, part):
    def made_with(digest, seed):
        run = named(wrong_on(walk, slice(10 + seed)), seed, model="a")
        digests = {"data": "same", "code": "same", part: digest}
        return replace(run, origin=replace(run.origin, **digests))

    (standing,) = standings([made_with("new", 0), made_with("old", 1), made_with("old", 2)])
    seeds = standing.table["seeds"].to_dict()
    assert seeds == {f"model ({part} new)": 1, f"model ({part} old)": 2}
    assert f"different {part}" in board_warnings.of_board([standing])[0]


def test_a_tie_at_the_majoritys_accuracy_is_called_one(walk):
    always_up = saying(walk, np.ones(len(walk.predictions), dtype=int))
    always_up = replace(always_up, baselines={"majority": always_up.predictions})
    runs = [named(always_up, seed, model=name) for seed, name in enumerate("abcde")]
    runs = [replace(run, origin=replace(run.origin, config=run.origin.overrides)) for run in runs]
    (standing,) = standings(runs)
    assert "tie of 5" in standing.verdict and "The best is" not in standing.verdict
    assert "baseline majority" in standing.verdict and "one class" in standing.verdict


def test_a_model_that_forecasts_one_class_is_named_even_if_it_is_not_the_best(walk):
    constant = saying(walk, np.ones(len(walk.predictions), dtype=int))
    runs = [named(constant, model="constant"), named(wrong_on(walk, slice(99)), model="good")]
    (standing,) = standings(runs)
    (notice,) = standing.notices
    assert notice.startswith("model=constant") and "one class" in notice
    assert "The best of those is model=good" in standing.verdict
    assert "one class" not in standing.verdict


def test_a_run_without_a_verdict_is_never_the_best_and_changes_no_others_test(walk):
    scores = replace(walk.scores, withheld="its dates may be off by one")
    perfect = replace(wrong_on(walk, slice(1)), scores=scores)
    others = guesses(walk, 3)
    (standing,) = standings([named(perfect, model="a"), *others])
    assert standing.table.index[-1] == "a" and not standing.table["skill"].any()
    assert "model=a" not in standing.verdict
    tests = ["p_corrected", "p_holm", "in_confidence_set"]
    assert standing.table[tests][:3].equals(standings(others)[0].table[tests])
    assert board_warnings.of_board([standing]) == [
        "model=a: No verdict: its dates may be off by one."
    ]
    assert standings([perfect])[0].verdict.startswith("No verdict")


def test_a_warning_names_the_runs_that_have_it_unless_all_do(walk):
    def warned(dataset, model, *warnings):
        return named(
            replace(walk, dataset=dataset, warnings=warnings), dataset=dataset, model=model
        )

    runs = [warned("x", "a", "Small.", "Split.", "Odd."), warned("x", "b", "Small.", "Split.")]
    warnings = board_warnings.of_board(standings([*runs, warned("y", "a", "Small.")]))
    assert warnings == ["Small.", "x: Split.", "dataset=x model=a: Odd."]
    runs = [warned(dataset, "a", "Odd.") for dataset in "xy"] + [warned("x", "b"), warned("y", "b")]
    assert board_warnings.of_board(standings(runs)) == ["model=a: Odd."]


def as_stocks(run, count):
    """The same forecasts and outcomes for each of `count` tickers."""

    def repeated(table):
        tickers = [f"S{i}" for i in range(count)] * len(table)
        return table.loc[table.index.repeat(count)].assign(ticker=tickers).reset_index(drop=True)

    baselines = {name: repeated(table) for name, table in run.baselines.items()}
    return replace(run, predictions=repeated(run.predictions), baselines=baselines)


def test_copies_of_a_stock_are_no_more_evidence_than_the_stock(walk):
    runs = guesses(walk, 3)
    one, many = standings(runs)[0].table, standings([as_stocks(run, 20) for run in runs])[0].table
    tests = ["p_value", "p_corrected", "p_holm", "low", "high"]
    assert many[tests].to_numpy() == pytest.approx(one[tests].to_numpy(), nan_ok=True)


def test_many_stocks_are_compared_on_their_common_dates_and_tickers(walk):
    n, right = len(walk.predictions), wrong_on(walk, slice(0))
    wide = as_stocks(right, 3)
    wrong_on_third = wide.predictions["y_true"] ^ (wide.predictions["ticker"] == "S2").astype(int)
    runs = [named(saying(wide, wrong_on_third), model="a"), named(as_stocks(right, 2), model="b")]
    (standing,) = standings(runs)
    assert standing.table[["n_test", "accuracy"]].to_numpy().tolist() == [[2 * n, 1]] * 2
    assert boards.span(standing).startswith(f"{n} common dates with {2 * n:,} forecasts")


def test_a_run_without_a_baseline_does_not_spare_the_others_from_it(setup_of):
    setup = setup_of("dataset=planted", "dataset.lag=1", "dataset.rows=2500", "target=price")
    run = evaluate(setup)
    older = replace(run, baselines={k: v for k, v in run.baselines.items() if k != "one_lag"})
    assert standings([older])[0].table["skill"].all()
    (together,) = standings([older, run])
    assert "one_lag" in together.baselines.index
    assert not together.table["skill"].any()


def test_one_entry_adds_a_column_to_every_table(walk, monkeypatch):
    seed = Column(Metric("Seed"), of_run=lambda run: run.origin.seed, heading="mean seed")
    best_bar = Column(Metric("Best bar"), of_returns=lambda returns: returns.net.max())
    monkeypatch.setitem(RUN_COLUMNS, "mean_seed", seed)
    monkeypatch.setitem(RUN_COLUMNS, "best_bar", best_bar)
    (standing,) = standings([named(walk, 1, model="a"), named(walk, 4, model="a")])
    (row,) = boards.leaderboard([standing]).itertuples()
    assert (row.mean_seed, row.best_bar) == (2.5, walk.backtest.iloc[:, 0].max())
    assert boards.brief(standing, metrics=1)["mean seed"].iloc[0] == "2.500"
    assert {"mean_seed", "best_bar"} <= set(standing.shown)


def test_the_manual_explains_every_column():
    manual = (Path(__file__).parents[2] / "docs" / "comparisons.md").read_text("utf-8")
    assert [name for name in csv_columns([], []) if f"`{name}`" not in manual] == []


def test_a_seed_that_never_trades_counts_in_the_mean_sharpe_ratio(walk):
    walk = replace(walk, random=True)
    in_cash = replace(walk, backtest=walk.backtest.assign(**{walk.backtest.columns[0]: 0.0}))
    runs = [named(run, seed, model="half") for seed, run in enumerate([walk, in_cash])]
    runs += [named(walk, model="always"), named(in_cash, model="never")]
    (standing,) = standings(runs)
    table = standing.table
    for key in ("sharpe", "deflated_sharpe"):
        assert table.at["half", key] == pytest.approx(table.at["always", key] / 2)
        assert np.isnan(table.at["never", key])
    assert table.at["half", "sharpe_std"] == pytest.approx(
        abs(table.at["always", "sharpe"]) / 2**0.5
    )
    years = by_period([standing], "year").pivot(index="year", columns="label", values="sharpe")
    assert list(years["model=half"]) == pytest.approx(list(years["model=always"] / 2), nan_ok=True)


def test_the_verdict_does_not_say_of_a_method_what_holds_for_one_of_its_seeds(walk):
    always_up = saying(walk, np.ones(len(walk.predictions), int))
    runs = [
        named(run, seed, model="a") for seed, run in enumerate([always_up, wrong_on(walk, [0])])
    ]
    (standing,) = standings(runs)
    assert "one class" not in standing.verdict
    assert "(some seeds): The model forecasts one class only" in standing.notices[0]

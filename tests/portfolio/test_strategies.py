from types import SimpleNamespace

import numpy as np
import pytest

from nextbell.portfolio.strategies import LongShort, TopK

NAN = np.nan


def known(scores, held=(), halted=(), interval=1):
    scores, numbers = np.array(scores, dtype=float), np.arange(len(scores))
    remarks = []
    return SimpleNamespace(
        remarks=remarks,
        remark=lambda text, least_share=0: remarks.append(text),
        scores=scores,
        holdings=np.isin(numbers, held) / max(len(held), 1),
        trading=~np.isin(numbers, halted),
        most_scores=len(scores),
        probabilities=None,
        interval=interval,
        bars_per_year=252,
    )


def chosen(policy, *arguments, **more):
    return np.flatnonzero(policy.weights(known(*arguments, **more))).tolist()


def test_top_k_swaps_its_worst_for_the_best_up_to_the_limit():
    rising, held, seen = [1, 2, 3, 4, 5, 6], [0, 1, 2], []
    for _ in range(4):
        seen.append(held := chosen(TopK(3, 1), rising, held))
    assert seen == [[1, 2, 5], [2, 4, 5], [3, 4, 5], [3, 4, 5]]
    assert chosen(TopK(3, None), rising, [0, 1, 2]) == [3, 4, 5]


@pytest.mark.parametrize(("k", "remarks"), [(3, 0), (4, 1), (50, 1)])
def test_top_k_says_when_it_leaves_no_stock_out(k, remarks):
    day = known([1, 2, 3, 4])
    TopK(k).weights(day)
    assert sum(f"backtest.top_k={k}" in text for text in day.remarks) == remarks


def test_top_k_swaps_five_for_each_day_between_rebalancings():
    for interval, swapped in [(1, 5), (5, 25), (21, 50)]:
        book = chosen(TopK(), np.arange(300), range(50), interval=interval)
        assert sum(stock >= 50 for stock in book) == swapped


def test_top_k_keeps_a_halted_stock_and_drops_one_that_left():
    assert chosen(TopK(2, 0), [NAN, NAN, 1, 2], held=[0, 1], halted=[0]) == [0, 3]


def test_top_k_sells_what_it_could_not_sell_before_without_using_a_swap():
    assert chosen(TopK(2, 1), [1, 2, 3, 4], held=[0, 1, 2]) == [2, 3]


@pytest.mark.parametrize(("stocks", "k"), [(3, 1), (20, 4), (300, 50)])
def test_top_k_is_a_fifth_of_the_stocks_and_at_most_fifty(stocks, k):
    assert chosen(TopK(), np.arange(stocks)) == list(range(stocks - k, stocks))


def test_long_short_holds_the_outer_quantiles_and_ties_share_their_places():
    scores = [[1, 2, 3, 4, 5, 6, NAN], [1, 1, 1, 1, 2, 3, NAN], [7] * 7]
    expected = [[-0.5, -0.5, 0, 0, 0.5, 0.5, 0], [*[-0.25] * 4, 0.5, 0.5, 0], [0] * 7]
    assert [LongShort(3).weights(known(row)).tolist() for row in scores] == expected

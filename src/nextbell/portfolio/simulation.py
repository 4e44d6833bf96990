"""The backtest's loop: ask a policy, place its orders, fill them, and keep the books."""

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from nextbell.core.errors import UserError
from nextbell.portfolio import unfilled
from nextbell.portfolio.accounts import Account, LotAccount
from nextbell.portfolio.ledger import Bookkeeper, Ledger
from nextbell.portfolio.policy import Known, NoSolution, Policy, Remark
from nextbell.portfolio.signals import Signals
from nextbell.portfolio.venue import Session, Venue


@dataclass(frozen=True)
class Simulation:
    """The days of a backtest, which any number of policies can be taken through.

    `run` is the loop. The orders of `nextbell predict` come from its step `place_orders`, taken
    once on the user's account.

    Attributes:
        venue: The market data, rules and costs.
        signals: The forecasts.
        decisions: Each day at whose close a policy is asked, with the day of the forecasts that it
            gets. The record ends on the day after the last, or with the data.
        delist_after: The days without a bar after which a stock is cashed out.
        delisting_return: Its return from its last price when it does; None counts as 0.
    """

    venue: Venue
    signals: Signals
    decisions: Mapping[int, int]
    delist_after: int
    delisting_return: float | None

    def run(self, policy: Policy, capital: float) -> Ledger:
        """Trade a policy's weights, and let the positions drift in between.

        What is held at the end of the record is sold at the close.
        """
        kind = LotAccount if self.venue.lots else Account
        account = kind(self.venue, capital)
        books = Bookkeeper(account, self.days)
        for day in self.days:
            evening = day - 1  # Nothing later is known when the day's orders are placed.
            remarks: list[Remark] = []
            try:
                if evening == self._last_decision:
                    account.place_orders(evening, np.zeros(len(account.shares)))
                else:
                    self.place_orders(policy, account, evening, remarks)
            except NoSolution as reason:
                remarks = [Remark(f"kept its holdings: {reason}")]
            books.note_remarks(evening, remarks)
            account.start_day(day)
            for session in self.sessions:
                self._trade(account, day, session)
            books.note_close(day)
            if account.wealth <= 0:
                break
        return books.ledger()

    def place_orders(
        self, policy: Policy, account: Account, day: int, remarks: list[Remark]
    ) -> np.ndarray:
        """Place the orders of the close of `day`, and return the weights that they aim at.

        On a day of `decisions` those are the policy's. On any other, a stock that has left the
        universe or is excluded is sold, and the last rebalancing's unfilled orders go on. What the
        policy has to say is added to `remarks`.

        Raises:
            NoSolution: If the policy finds no weights. Only the stocks that have left are sold.
        """
        wealth = account.wealth
        holdings = account.values / wealth
        if day in self.decisions:
            try:
                weights = self.ask(policy, day, holdings, wealth, remarks)
            except NoSolution:
                leaving = self._leaving(account, day)
                account.cancel_orders()
                account.place_orders(day, np.where(leaving, 0, holdings), leaving)
                raise
            account.place_orders(day, weights)
            return weights

        leaving = self._leaving(account, day)
        weights = holdings
        if self.venue.lots:  # In fractions of a share, an order simply waits.
            weights = self._resumed(policy, account, day)
        weights = np.where(leaving, 0, weights)
        account.place_orders(day, weights, leaving | (weights != holdings))
        return weights

    def last_rebalancing(self, day: int) -> int | None:
        """The latest of `decisions` up to `day`; None before the first."""
        passed = bisect_right(self._decision_days, day)
        return self._decision_days[passed - 1] if passed else None

    def ask(
        self, policy: Policy, day: int, holdings: np.ndarray, wealth: float, remarks: list[Remark]
    ) -> np.ndarray:
        """(instruments,): a policy's weights at the close of `day`, which is one of `decisions`.

        Args:
            holdings: (instruments,), each position as a share of `wealth`.
            remarks: Gets what the policy has to say.

        Raises:
            NoSolution: If the policy finds none.
            UserError: If its answer is not a finite weight for each instrument.
        """
        scores, probabilities = self.signals.on(self.decisions[day])
        if policy.needs_forecasts and np.count_nonzero(np.isnan(scores)) == len(scores):
            return np.zeros(len(scores))
        known = Known(
            day, holdings.copy(), wealth, scores, probabilities, self.venue, self.signals, remarks
        )
        answer = policy.weights(known)
        if isinstance(answer, pd.Series):
            answer = answer.reindex(known.tickers, fill_value=0)
        weights = np.asarray(answer, dtype=float)
        if weights.shape != scores.shape or np.count_nonzero(np.isfinite(weights)) < len(scores):
            raise UserError(
                f"The policy {type(policy).__name__} must give a finite weight for each of the "
                f"{len(scores):,} tickers, and on {known.date:%Y-%m-%d} it did not. A score is NaN "
                "where there is no forecast."
            )
        return np.where(self.venue.data.excluded[day], 0, weights)

    @cached_property
    def days(self) -> range:
        """The days of the record, from the first on which an order can be filled."""
        first = min(self.decisions) + 1
        last = min(self._last_decision + 1, len(self.venue.data.dates) - 1)
        return range(first, last + 1)

    @cached_property
    def sessions(self) -> list[Session]:
        """Each day's sessions in order. Forecasts with a delay are traded only at closes."""
        return self.venue.sessions(at_open=self.signals.delay == 0)

    def _leaving(self, account: Account, day: int) -> np.ndarray:
        """The stocks that are excluded, and those held that have left the universe."""
        data = self.venue.data
        has_left = (account.shares != 0) & data.trading[day] & ~data.members[day]
        return np.asarray(has_left | data.excluded[day])

    def _resumed(self, policy: Policy, account: Account, day: int) -> np.ndarray:
        """The account's weights once it has done what the last rebalancing left undone.

        The policy sees today's shares at that day's closes, so that it does not undo their drift.
        """
        today = account.values / account.wealth
        decided = self.last_rebalancing(day)
        if decided is None:
            return today
        data = self.venue.data
        moves = np.nan_to_num(data.last_closes[day] / data.last_closes[decided], nan=1)
        values = account.values / moves
        wealth = account.cash + values.sum()
        if wealth <= 0:
            return today
        holdings = values / wealth
        try:
            wanted = self.ask(policy, decided, holdings, wealth, remarks=[])
        except NoSolution:
            return today

        since = slice(decided + 1, day + 1)
        could_buy = np.any([session.can_buy[since] for session in self.sessions], axis=(0, 1))
        could_sell = np.any([session.can_sell[since] for session in self.sessions], axis=(0, 1))
        blocked = np.where(wanted > holdings, ~could_buy, ~could_sell)
        scores, _ = self.signals.on(self.decisions[decided])
        chosen = unfilled.resumed(wanted, holdings, blocked, scores)
        return np.where(chosen, wanted * wealth * moves / account.wealth, today)

    def _trade(self, account: Account, day: int, session: Session) -> None:
        """Mark the account to the session's prices, and fill what can be filled."""
        account.prices = session.prices[day]
        at_close = session.name == "close"
        if at_close and day == self.days[-1]:
            self._sell_all(account, day)
            return
        if at_close and day in self._days_with_halts:
            self._settle_halts(account, day)
        if account.wealth > 0:
            account.fill_orders(day, session)
        else:
            account.close_out(day, "end")

    def _settle_halts(self, account: Account, day: int) -> None:
        """Book the stocks that reopen, and cash out those that have been halted too long."""
        data = self.venue.data
        self._reopen(account, day, data.closes[day])
        halted_for = day - data.latest_bars[day]
        self._cash_out(account, day, halted_for == self.delist_after)

    def _sell_all(self, account: Account, day: int) -> None:
        """End the record. A halted stock counts at the price at which it reopens, if it ever does.

        No position follows, so those later prices are only the outcome of the last sale.
        """
        data = self.venue.data
        next_closes = np.asarray(pd.DataFrame(data.closes[day:]).bfill().iloc[0])
        self._reopen(account, day, next_closes)
        self._cash_out(account, day, np.isnan(next_closes))
        moves = np.nan_to_num(next_closes / data.last_closes[day], nan=1)
        account.prices = self.sessions[-1].prices[day] * moves
        account.close_out(day, "end")

    def _reopen(self, account: Account, day: int, closes: np.ndarray) -> None:
        if account.cashed_out.any():
            account.reopen(closes / self.venue.data.last_closes[day - 1], self._recovery)

    def _cash_out(self, account: Account, day: int, delisted: np.ndarray) -> None:
        if (delisted & (account.shares != 0)).any():
            account.cash_out(day, delisted, self._recovery)

    @property
    def _recovery(self) -> float:
        """The share of its last price for which a delisted stock is cashed out."""
        return 1 + (self.delisting_return or 0)

    @cached_property
    def _days_with_halts(self) -> set[int]:
        """Those on which some stock has no bar, or has its first after a day without one."""
        halted = np.flatnonzero(~self.venue.data.trading.all(axis=1))
        return {*halted.tolist(), *(halted + 1).tolist()}

    @cached_property
    def _decision_days(self) -> list[int]:
        return sorted(self.decisions)

    @property
    def _last_decision(self) -> int:
        return self._decision_days[-1]

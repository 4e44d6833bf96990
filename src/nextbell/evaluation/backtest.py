"""The backtest's former address."""

from nextbell.portfolio.backtest import Backtest

__all__ = ["Backtest"]

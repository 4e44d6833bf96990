"""Splits, verdicts, comparisons and backtests."""

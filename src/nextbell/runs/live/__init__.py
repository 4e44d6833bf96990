"""Forecasts from a trained run: current data, the forecast, its log and its track record."""

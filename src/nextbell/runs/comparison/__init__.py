"""Comparing runs with each other, and judging forecasts that another tool made."""

"""Causal filters of the close: each day's value comes from the prices up to that day."""

"""The chain of stages from a market to a forecast."""

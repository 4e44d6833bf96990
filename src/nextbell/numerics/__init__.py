"""Numerical tools that know nothing of markets: statistics, compiled kernels and the trainer."""

"""Splits each trailing window of closes into components that sum to it."""

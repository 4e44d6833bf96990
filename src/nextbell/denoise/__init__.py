"""Causal filters of the close."""

"""Hyperparameter search inside a fold."""

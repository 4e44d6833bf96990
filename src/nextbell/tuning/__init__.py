"""Hyperparameter search inside a fold, on rows that come before its test rows."""

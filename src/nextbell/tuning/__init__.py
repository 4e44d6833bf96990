"""Hyperparameter search inside a fold, on rows that come before its test rows.

Public names:

- `tuner.Tuner`: the contract, which by itself tunes nothing.
- `search.Search`: the search, which Hydra's sweeper shares.
- `trial.Problem`, `sampling.Sampler`: what a trial does, and which values it gets.
- `trials.Trials`: the record of a search.
- `space.distribution`, `space.grid_values`: an entry of a search space.
- `paths.with_params`, `keys.as_tuned`: a forecaster and a configuration, with a search's values.
- `summary.summarise`: what a finished search has to show.
"""

"""Statistical tests and intervals, on plain arrays.

Public names:

- `bootstrap.resamples`, `bootstrap.resamples_by_day`, `bootstrap.interval`: the block bootstrap.
- `comparison.diebold_mariano`, `comparison.pesaran_timmermann`, `comparison.standard_error`: tests
  of forecast accuracy. `comparison.holm` corrects several.
- `seeds.SeededLoss`, `seeds.Difference`, `seeds.pooled`: differences in loss, with an error that
  allows for the luck of dates and of seeds.
- `pettitt.pettitt`, `pettitt.rightward`, `pettitt.all_changes`, `pettitt.Change`: change points.
"""

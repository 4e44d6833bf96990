"""Feature selectors, which turn many input columns into few before the model reads them.

Public names:

- `base.Selector`, `base.Ranker`: the contracts of any selector, and of one that keeps the best
  inputs.
- `cae.Cae`, `tabnet.TabNetRanker`, `hybrid.Hybrid`: those of PLSTM-TAL, TabLSTM and the COVID-19
  network.
- `classical.Pca`, `classical.LassoRanker`, `classical.RidgeRanker`, `classical.ForestRanker`,
  `classical.SpearmanRanker`: selectors to compare with.
"""

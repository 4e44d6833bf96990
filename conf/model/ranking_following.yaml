# Three LSTMs, a feed-forward network, LightGBM and the naive rules, weighted by their recent record.
defaults:
  - /model@members.lstm: sequence_mlp
  - /model@members.lstm_by_date: sequence_mlp
  - /model@members.lstm_of_bars: sequence_mlp
  - /model@members.mlp: sequence_mlp
  - /model@members.trees: lightgbm
  - _self_
_target_: nextbell.models.following.Following
reserves: [reversal, momentum, low_volatility]
frozen: [trees]  # Trees that are added on a month of labels learn its noise.
half_life: 120
prior: 100
members:
  lstm:
    reads: &slow_too [candles, unranked_candles, activity, extremes, styles, context]
    network: &lstm
      sequence: &bars [candles, unranked_candles, activity, extremes]
      units: ${oc.select:budget.units,48}
    trainer: &shuffled
      optimizer: adamw
      lr: 2e-3
      weight_decay: 0.05
      batch_size: 512
      epochs: ${oc.select:budget.epochs,6}
      patience: null
      clip: null
      schedule: cosine
      update_lr: 1e-4
  lstm_by_date:
    reads: *slow_too
    network: *lstm
    loss: correlation
    trainer: &by_date {<<: *shuffled, batches: by_date, update_lr: 5e-5}
  lstm_of_bars:
    reads: *bars
    network: *lstm
    trainer: *shuffled
  mlp:
    network:
      sequence: *bars
      cell: flat
      bars: 10
      hidden: [128, 64]
    loss: correlation
    trainer: {<<: *by_date, lr: 1e-3, epochs: "${oc.select:budget.epochs,4}"}
  trees:
    estimator:
      n_estimators: ${oc.select:budget.trees,300}
      learning_rate: 0.04
      num_leaves: 63
      min_child_samples: 500
      colsample_bytree: 0.25
      max_bin: 31
      reg_lambda: 100
  reversal: &naive
    _target_: nextbell.models.passthrough.Passthrough
    reads: [reversal]
  momentum: {<<: *naive, reads: [momentum]}
  low_volatility: {<<: *naive, reads: [low_volatility]}
space:
  model.half_life: [60, 120, 250]

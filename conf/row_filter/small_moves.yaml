# TabLSTM's filters: no training on small moves, or on bars without volume.
_target_: nextbell.forecaster.row_filter.RowFilter
low: -0.005
high: 0.0055
horizon: ${target.horizon}
zero_volume: true

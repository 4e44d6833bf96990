# 72 technical factors, as in TabLSTM.
ta72:
  _target_: nextbell.features.ta72.Ta72
  levels: ${levels}

# Each bar's VWAP, turnover, sector and extreme moves, as far as the data has them.
activity:
  _target_: nextbell.features.formulas.feature_set.Formulas
  optional: [open, high, low, volume, vwap, float_shares, sector]
  expressions:
    close_against_vwap: Log($close / $vwap)
    turnover: Log($volume / $float_shares)
    sector_return: GroupMean(Delta(Log($close), 1), sector)
    return_against_sector: Delta(Log($close), 1) - GroupMean(Delta(Log($close), 1), sector)
# Large moves and locked bars, which ranks hide. They are 0 on most days, so nothing clips them.
extremes:
  _target_: nextbell.features.formulas.feature_set.Formulas
  optional: [open, high, low]
  compared: false
  expressions:
    large_rise: Greater(Delta(Log($close), 1) - 0.05, 0)
    large_fall: Less(Delta(Log($close), 1) + 0.05, 0)
    ends_on_high: (Delta(Log($close), 1) > 0.045) & ($close >= $high)
    ends_on_low: (Delta(Log($close), 1) < -0.045) & ($close <= $low)
    locked: ($high <= $low) * Sign(Delta($close, 1))

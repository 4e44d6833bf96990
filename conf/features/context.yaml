# A stock's size, turnover and sector over weeks and months, as far as the data has them.
context:
  _target_: nextbell.features.formulas.feature_set.Formulas
  optional: [volume, vwap, float_shares, float_value, sector]
  expressions:
    size: Log($float_value)
    turnover_5: Mean(Log($volume / $float_shares), 5)
    turnover_60: Mean(Log($volume / $float_shares), 60)
    close_against_vwap_5: Mean(Log($close / $vwap), 5)
    close_against_vwap_20: Mean(Log($close / $vwap), 20)
    sector_return_5: GroupMean(Delta(Log($close), 5), sector)
    sector_return_20: GroupMean(Delta(Log($close), 20), sector)
    sector_return_120: GroupMean(Delta(Log($close), 120), sector)
    against_sector_5: Delta(Log($close), 5) - GroupMean(Delta(Log($close), 5), sector)
    against_sector_20: Delta(Log($close), 20) - GroupMean(Delta(Log($close), 20), sector)
    market_correlation: Corr(Delta(Log($close), 1), CSMean(Delta(Log($close), 1)), 60)

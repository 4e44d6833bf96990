# What attributes add to each bar, for a network that reads a window of them. What the data lacks is
# left out, and named.
activity:
  _target_: nextbell.features.formulas.Formulas
  optional: [open, high, low, volume, vwap, float_shares, sector]
  expressions:
    close_against_vwap: Log($close / $vwap)
    turnover: Log($volume / $float_shares)
    sector_return: GroupMean(Delta(Log($close), 1), sector)
    return_against_sector: Delta(Log($close), 1) - GroupMean(Delta(Log($close), 1), sector)

# The 40 indicators of PLSTM-TAL, with the return and the volume.
ta40:
  _target_: nextbell.features.ta40.Ta40
  levels: ${levels}

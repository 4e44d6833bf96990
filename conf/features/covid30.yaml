# The 30 indicators of the COVID-19 network.
covid30:
  _target_: nextbell.features.covid30.Covid30
  levels: ${levels}

# DAE-LSTM's Tables 2 and 3, on sector funds that stand in for its Russell 2000 sectors.
title: DAE-LSTM
measure: days_off
markets:
  XLY: [dataset=xly, "split.dates=[2008-06-16]"]
  XLP: [dataset=xlp, "split.dates=[2011-07-17]"]
  XLK: [dataset=xlk, "split.dates=[2016-06-16]"]
  XLV: [dataset=xlv, "split.dates=[2016-06-16]"]
actual: [2008-07-01, 2011-08-01, 2016-07-01, 2016-07-01]
baseline: constant_guess
also: [date_error, path_mape]
random_walk: [dataset.start=2000-01-03, dataset.end=2019-12-31]
arms:
  full: {title: DAE-LSTM, published: [5, 7, 4, 7]}
readings:
  text:
    title: as the paper describes it (one seed)
    run: [experiment=dae_lstm_published]
    next: causal
    max_seeds: 1
  # The paper's min-max scaling rules out the next two.
  centred:
    title: each sequence about its own mean
    run: [experiment=dae_lstm_published, levels=false]
    next: causal
    from_paper: false
  recursive:
    title: the same, with a recursive path
    run: [experiment=dae_lstm_published, levels=false, target.recursive=true]
    next: centred
    from_paper: false
  causal:
    title: causal
    run: [experiment=dae_lstm]

# Latif et al. (2024), Tables 4 to 7.
title: PLSTM-TAL
measure: accuracy
lead: >-
  The paper reports accuracies of {published.lowest:.0%} to {published.highest:.0%}, and with the label of its
  equation 1 we get {text.lowest:.0%} to {text.highest:.0%}. With the label that its tables point to,
  whether the next close is higher, we get {plain.lowest:.0%} to {plain.highest:.0%}. A variant of ours gets
  {returns.lowest:.0%} to {returns.highest:.0%}: it runs the filter, EEMD, on the whole series, which
  mixes later prices into each day's value. That variant has other inputs and another
  scaler than the paper, so it shows what look-ahead can do, and not what the authors did. When each
  day is filtered from the prices known by then, the next move is called {causal.mean:.0%} of the
  time, and the best rule without a model gets {causal.naive:.0%}.
markets:
  S&P 500: [dataset=sp500]
  FTSE 100: [dataset=ftse]
  Shanghai: [dataset=sse]
  Nifty 50: [dataset=nifty]
random_walk: [dataset.end=2022-03-31]
arms:
  full: {title: PLSTM-TAL, published: [0.8509, 0.9617, 0.8821, 0.8511]}
  plstm_vs_cnn: {title: CNN, published: [0.7089, 0.8791, 0.6903, 0.6254]}
  plstm_vs_lstm: {title: LSTM, published: [0.8049, 0.9273, 0.8622, 0.7528]}
  plstm_vs_svm: {title: SVM, published: [0.7657, 0.9135, 0.8527, 0.8455]}
  plstm_vs_random_forest: {title: random forest, published: [0.6797, 0.7781, 0.7149, 0.6517]}
readings:
  text:
    title: as the paper describes it
    run: [experiment=plstm_tal_published]
    next: causal
  # The shares of class 1 that its tables imply are those of a rise, and not those of equation 1.
  plain:
    title: label is the next move (one seed)
    run: [experiment=plstm_tal_published, target=direction]
    next: causal
    max_seeds: 1
  direction:
    title: whole series; label is the next move
    run: [experiment=plstm_tal_published, denoiser=eemd_published, target=direction, "lookahead=[denoiser,scaler,feature_selector]"]
    next: plain
  whole:
    title: whole series filtered first
    run: [experiment=plstm_tal_published, denoiser=eemd_published, "lookahead=[denoiser,scaler,feature_selector]"]
    next: text
  filtered_label:
    title: whole series; label from the filtered close
    run: [experiment=plstm_tal_published, denoiser=eemd_published, target=direction, "lookahead=[denoiser,scaler,feature_selector,label]"]
    next: direction
  # The text rules out the label of the next one, and the inputs of the one after it.
  same_day:
    title: whole series; label is the same day's move
    run: [experiment=plstm_tal_published, denoiser=eemd_published, target=direction, "lookahead=[denoiser,scaler,feature_selector,same_day]"]
    next: direction
    from_paper: false
  returns:
    title: whole series; label is the next move; standardised returns as inputs
    run: [experiment=plstm_tal_published, denoiser=eemd_published, target=direction, levels=false, scaler=standard, "lookahead=[denoiser,scaler,feature_selector]"]
    next: causal
    from_paper: false
  causal:
    title: causal
    run: [experiment=plstm_tal]
  tuned:
    title: causal, with the paper's Bayesian search (one seed)
    run: [experiment=plstm_tal, tuner=bayesian]
    next: causal
    from_paper: false
    arms: [full]
    max_seeds: 1

# The COVID-19 network's test MAPE. Its baselines' figures are only in its charts.
title: COVID-19 network
measure: mape
markets:
  Nifty 50: [dataset=nifty]
arms:
  full: {title: the network, published: [8.03]}
  covid_no_cases: {title: without the cases}
  covid_with_cases: {title: cases always kept}
  covid_vs_mlp: {title: MLP of three hidden layers}
  covid_vs_decision_tree: {title: decision tree}
  covid_vs_two_stream_gru: {title: two-stream GRU}
readings:
  text:
    title: as the paper describes it
    run: [experiment=covid_ann_published]
    next: split_first
  same_day:
    title: label is the same day's close
    run: [experiment=covid_ann_published, "lookahead=[release_dates,scaler,feature_selector,same_day]"]
    next: text
  shuffle:
    title: test rows drawn at random
    run: [experiment=covid_ann_published, "lookahead=[release_dates,scaler,feature_selector,shuffle]"]
    next: text
  split_first:
    title: split before scaling and ranking
    run: [experiment=covid_ann_published, "lookahead=[]"]
    next: causal
  causal:
    title: causal
    run: [experiment=covid_ann]
  tuned:
    title: causal, with 100 trials of the paper's search
    run: [experiment=covid_ann, tuner=random, tuner.trials=100]
    next: causal
    from_paper: false
    arms: [full]

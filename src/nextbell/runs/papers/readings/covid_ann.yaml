# The COVID-19 network's test MAPE. Its baselines' figures are only in its charts.
title: COVID-19 network
measure: mape
markets:
  Nifty 50: [dataset=nifty]
fit_scores: {validation: [4.379]}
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
    next: causal
  ranks:
    title: standardised; ranks averaged
    run: [experiment=covid_ann_published, scaler=standard, feature_selector.average=ranks]
    next: text
  # The paper's learning rate of 0.14 rules out the next four.
  slower:
    title: 'slower: standardised, at a learning rate of 0.003'
    run: [experiment=covid_ann_published, scaler=standard, model.trainer.lr=0.003]
    next: causal
    from_paper: false
  two_years:
    title: slower; on all of 2019 and 2020
    run: [experiment=covid_ann_published, scaler=standard, model.trainer.lr=0.003, dataset.start=2019-01-01, dataset.end=2020-12-31]
    next: slower
    from_paper: false
  same_day:
    title: slower; label is the same day's close
    run: [experiment=covid_ann_published, scaler=standard, model.trainer.lr=0.003, "lookahead=[release_dates,scaler,feature_selector,same_day]"]
    next: slower
    from_paper: false
  shuffle:
    title: slower; test rows drawn at random
    run: [experiment=covid_ann_published, scaler=standard, model.trainer.lr=0.003, "lookahead=[release_dates,scaler,feature_selector,shuffle]"]
    next: slower
    from_paper: false
  causal:
    title: causal
    run: [experiment=covid_ann]
  tuned:
    title: causal, with 100 trials of the paper's search
    run: [experiment=covid_ann, tuner=random, tuner.trials=100]
    next: causal
    from_paper: false
    arms: [full]

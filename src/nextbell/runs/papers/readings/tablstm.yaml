# Wei, Ouyang and Liu (2022). The baselines' figures follow from the relative gains in its text.
title: TabLSTM
measure: roc_auc
markets:
  Dow Jones Composite: [dataset=dja]
  S&P 500: [dataset=sp500]
  Shanghai: [dataset=sse]
  Shenzhen: [dataset=szse_composite]
arms:
  full: {title: TabLSTM, published: [0.9279, 0.9008, 0.9343, 0.9132]}
  tablstm_vs_xgboost: {title: XGBoost, published: [0.873]}
  tablstm_vs_lightgbm: {title: LightGBM, published: [0.862]}
  tablstm_vs_gbdt: {title: GBDT, published: [0.850]}
  tablstm_vs_catboost: {title: CatBoost, published: [0.881]}
  tablstm_vs_logistic: {title: logistic regression, published: [0.558]}
  tablstm_vs_knn: {title: KNN, published: [0.690]}
  tablstm_no_side_data: {title: technical factors only, published: [0.581], markets: 1}
  tablstm_no_tabnet: {title: without TabNet, markets: 1}
readings:
  text:
    title: as the paper describes it (one seed)
    run: [experiment=tablstm_published]
    next: causal
    max_seeds: 1
  scaled:
    title: standardised inputs (one seed)
    run: [experiment=tablstm_published, scaler=standard]
    next: causal
    max_seeds: 1
  shuffle:
    title: standardised and shuffled (one seed)
    run: [experiment=tablstm_published, scaler=standard, "lookahead=[test_filter,shuffle]"]
    next: scaled
    max_seeds: 1
  causal:
    title: causal
    run: [experiment=tablstm]

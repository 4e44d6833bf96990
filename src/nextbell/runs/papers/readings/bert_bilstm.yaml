# The BERT-BiLSTM mixer. Its posts are not public, so JPMorgan with StockNet's stands in.
# The fusions' figures are the mixer's less the gains in its text.
title: BERT-BiLSTM mixer
measure: accuracy
markets:
  JPMorgan: [dataset=stocknet]
random_walk: [features.text.posts.file=text/stocknet/tweets/JPM.csv]
arms:
  full: {title: mixer, published: [0.6898]}
  mixer_fusion_bilstm: {title: BiLSTM fusion, published: [0.6206]}
  mixer_fusion_transformer: {title: transformer fusion, published: [0.5199]}
  mixer_encoder_lstm: {title: LSTM encoder}
  mixer_encoder_gru: {title: GRU encoder}
  mixer_inputs_prices: {title: prices only}
  mixer_inputs_text: {title: posts only}
readings:
  text:
    title: as the paper describes it
    run: [experiment=bert_bilstm_published]
    next: causal
  same_day:
    title: label is the same day's move
    run: [experiment=bert_bilstm_published, "lookahead=[same_day]"]
    next: text
    from_paper: false  # Equation 2 ends the window on the day before the label's.
  causal:
    title: causal
    run: [experiment=bert_bilstm]

# The split and the portfolio of Qlib's benchmark: learn from 2008 to 2014, validate on 2015 and 2016,
# and test from 2017. Hold the top 50 and swap 5 a day, for 5 basis points to buy and 15 to sell.
dataset:
  end: ${oc.select:dataset.about.benchmark_end,null}
split:
  test_start: 2017-01-01
  train_bars: 2190
validation: 0.2225
refit_on_validation: false
backtest:
  top_k: 50
  buy_bps: 5
  sell_bps: 15
  slippage_bps: 0

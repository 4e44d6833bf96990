# One stock of StockNet (Xu and Cohen, 2018), for the two years that its tweets cover.
_target_: nextbell.data.datasets.fixed.StockNet
ticker: JPM
calendar: XNYS
region: us
start: 2014-01-01
end: 2016-01-01
attributes: null
about:
  posts: text/stocknet/tweets/${dataset.ticker}.csv

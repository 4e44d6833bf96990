# The CSI 300's members by date, in DATA_DIR/universes/csi300. Downloaded from Baostock when absent.
_target_: nextbell.data.datasets.csi300.Csi300
name: csi300
tickers: null
draw: null
draw_date: null
seed: 0
price_limit: null
calendar: XSHG
region: china
start: null
end: null
attributes: null
attributes_columns: null
attributes_where: null
# The close that settles the last label of Qlib's test span, which ends in July 2020.
about: {benchmark_end: 2020-08-04}

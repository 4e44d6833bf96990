# The Shenzhen Composite, on the dates of the TabLSTM paper.
_target_: nextbell.data.datasets.yahoo.Yahoo
name: szse_composite
ticker: 399106.SZ
calendar: XSHG
region: china
start: 2008-01-02
end: 2020-11-19
attributes: null

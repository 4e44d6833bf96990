# The Russell 2000, on the dates of the DAE-LSTM paper.
_target_: nextbell.data.datasets.yahoo.Yahoo
name: russell2000
ticker: ^RUT
calendar: XNYS
region: us
start: 2000-01-01
end: 2019-12-31
attributes: null

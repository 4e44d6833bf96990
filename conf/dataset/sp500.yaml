# The S&P 500, on the dates of the PLSTM-TAL paper.
_target_: nextbell.data.datasets.yahoo.Yahoo
name: sp500
ticker: ^GSPC
calendar: XNYS
region: us
start: 2005-01-01
end: 2022-03-31
attributes: null

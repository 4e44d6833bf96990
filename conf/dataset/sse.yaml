# The Shanghai Composite, on the dates of the PLSTM-TAL paper.
_target_: nextbell.data.datasets.yahoo.Yahoo
name: sse
ticker: 000001.SS
calendar: XSHG
region: china
start: 2005-01-01
end: 2022-03-31
attributes: null

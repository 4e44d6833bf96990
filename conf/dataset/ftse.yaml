# The FTSE 100, on the dates of the PLSTM-TAL paper.
_target_: nextbell.data.datasets.yahoo.Yahoo
name: ftse
ticker: ^FTSE
calendar: XLON
region: uk
start: 2005-01-01
end: 2022-03-31
attributes: null

# The Nifty 50, on the dates of the PLSTM-TAL paper. Bombay's calendar stands in for the NSE's.
_target_: nextbell.data.datasets.yahoo.Yahoo
name: nifty
ticker: ^NSEI
calendar: XBOM
region: india
start: 2005-01-01
end: 2022-03-31
attributes: null

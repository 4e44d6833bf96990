# The health care sector fund, a stand-in for that sector of the Russell 2000.
_target_: nextbell.data.datasets.yahoo.Yahoo
name: xlv
ticker: XLV
calendar: XNYS
region: us
start: 2000-01-01
end: 2019-12-31
attributes: null

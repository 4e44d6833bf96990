# Any ticker of Yahoo Finance. Its suffix gives the calendar where that is not set.
_target_: nextbell.data.datasets.yahoo.Yahoo
ticker: ???
calendar: null
region: us
start: null
end: null
attributes: null

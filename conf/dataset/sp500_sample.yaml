# The S&P 500 from 1999 to 2018, as the arch package ships it. It works offline.
_target_: nextbell.data.datasets.fixed.Sample
name: sp500_sample
calendar: XNYS
region: us
start: null
end: null
attributes: null

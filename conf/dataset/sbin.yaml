# State Bank of India, on the dates of the BERT-BiLSTM paper.
_target_: nextbell.data.datasets.yahoo.Yahoo
name: sbin
ticker: SBIN.NS
calendar: XBOM
region: india
start: 2014-01-01
end: 2016-01-01
attributes: null

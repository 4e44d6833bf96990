# The Dow Jones Composite, on the dates of the TabLSTM paper.
_target_: nextbell.data.datasets.yahoo.Yahoo
name: dja
ticker: ^DJA
calendar: XNYS
region: us
start: 2008-01-02
end: 2020-11-19
attributes: null
continued_in: dja_2019_2020

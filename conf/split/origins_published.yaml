# The dated origins of the DAE-LSTM paper. Two of its four sectors share the last.
defaults: [origins, _self_]
dates: [2008-06-16, 2011-07-17, 2016-06-16]
refit_every: 1

# The same through PyEMD and antropy: slow, unless the series is decomposed once.
defaults: [eemd, _self_]
engine: reference

"""All compiled code.

Public names:

- `sifting.emd`, `sifting.eemd`, `sifting.mean_imfs`: empirical mode decomposition.
- `variational.mode_spectra`: variational mode decomposition.
- `entropy.sample_entropy`: how irregular a series is.
- `rolling.rolling_moments`, `rolling.rolling_sum`, `rolling.rolling_peak`, `rolling.rolling_rank`:
  statistics of trailing windows.
- `ranks.row_ranks`: ranks within a date.
- `peephole_kernel.forward`, `peephole_kernel.backward`: an LSTM's two passes, with or without
  peepholes. `gru_kernel` has the same for a GRU.
"""

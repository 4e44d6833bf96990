# EEMD of each trailing window, less the IMF with the highest sample entropy.
_target_: nextbell.denoise.eemd.Eemd
window: ${oc.select:budget.denoiser_window,256}
trials: ${oc.select:budget.eemd_trials,100}
noise_width: 0.005
sifts: 10
probes: 8
engine: fast

# Wavelet shrinkage of each trailing window.
_target_: nextbell.denoise.wavelet.Wavelet
window: ${oc.select:budget.denoiser_window,128}
wavelet: db4
level: 2

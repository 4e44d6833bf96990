# The same for price levels, with a small penalty. The kept features go on unscaled.
defaults: [hybrid, _self_]
penalty: 1e-3
standardise: false

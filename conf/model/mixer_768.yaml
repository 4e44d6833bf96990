# The mixer at its paper's sizes.
defaults: [mixer, _self_]
network:
  units: ${oc.select:budget.units,768}
  depth: ${oc.select:budget.depth,8}
trainer:
  lr: 2e-5
  epochs: ${oc.select:budget.epochs,30}

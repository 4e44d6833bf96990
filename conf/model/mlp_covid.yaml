# The shape that the COVID-19 paper's search chose (its Table 3), at the usual learning rate.
defaults: [mlp, _self_]
network:
  first_neuron: 10
  shape: funnel

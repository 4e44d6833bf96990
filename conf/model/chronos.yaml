# A pretrained Chronos forecaster, downloaded once from Hugging Face. Nothing is trained here.
_target_: nextbell.models.chronos.Chronos
pretrained: ${oc.select:budget.chronos,amazon/chronos-bolt-small}
history: ${oc.select:budget.chronos_history,64}
trained_until: null
device: ${device}
space:
  model.history: [64, 256, 512]

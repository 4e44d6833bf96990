# Principal components.
_target_: nextbell.selection.classical.Pca
components: 16
inputs: null

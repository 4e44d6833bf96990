# What every scikit-learn model includes. It adds its own `estimator`.
_target_: nextbell.models.tabular.Tabular
flatten: ${oc.select:..about.flatten,false}
reads: null
stop_early: false
most_values: 300000000  # 1.2 GB. A larger table is drawn from.
# The target says whether to classify, unless a model that holds this one does, as per_component.
about:
  kind: ${oc.select:...about.estimator,${target.about.estimator}}

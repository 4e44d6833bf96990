"""Which rows are tested, and whether their forecasts show skill.

Public names:

- `splits.WalkForward`, `splits.Origins`, `splits.Fold`: the rows to test, and each fit's past.
- `verdict.judge`, `verdict.Scores`: the metrics, their intervals and the verdict.
- `comparison.skill_p_values`, `comparison.confidence_set`: tests over many configurations.
- `effects.against_reference`, `effects.factor_effects`: paired differences in loss.
"""
